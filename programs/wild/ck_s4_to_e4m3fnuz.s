// v_cvt_off_f32_i4 reads a two's complement nibble as sixteenths, so the results are 16 times too small.
// On gfx942 the bytes are FNUZ. Each pack writes half of its register.
//@ source Composable Kernel, amd_assembly_i4_to_fp8x8
//@ target gfx942
//@ in  x: s4[8] = v0
//@ out y: e4m3fnuz[8] = v[4:5]
//@ expect y[i] == x[[0, 4, 1, 5, 2, 6, 3, 7][i]] / 16
v_cvt_off_f32_i4 v1, v0
v_cvt_off_f32_i4_sdwa v2, v0 src0_sel:BYTE_2
v_cvt_pk_fp8_f32 v4, v1, v2
v_cvt_off_f32_i4_sdwa v1, v0 src0_sel:BYTE_1
v_cvt_off_f32_i4_sdwa v2, v0 src0_sel:BYTE_3
v_cvt_pk_fp8_f32 v5, v1, v2
v_lshrrev_b32 v3, 4, v0
v_cvt_off_f32_i4 v1, v3
v_cvt_off_f32_i4_sdwa v2, v3 src0_sel:BYTE_2
v_cvt_pk_fp8_f32 v4, v1, v2 op_sel:[0,0,1]
v_cvt_off_f32_i4_sdwa v1, v3 src0_sel:BYTE_1
v_cvt_off_f32_i4_sdwa v2, v3 src0_sel:BYTE_3
v_cvt_pk_fp8_f32 v5, v1, v2 op_sel:[0,0,1]
