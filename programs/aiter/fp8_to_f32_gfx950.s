// Two fp8, which is e4m3 on this target, are widened to f32, one at a time. This is exact.
//@ source AITER (ROCm/aiter), vec_convert.h: vec_convert<fp32_t, fp8_t, 2>
//@ target gfx950
//@ in  x: e4m3[2] = v0
//@ out y: f32[2] = v[0:1]
//@ expect y[i] == x[i]

v_cvt_f32_fp8_sdwa v1, v0 src0_sel:BYTE_1
v_cvt_f32_fp8      v0, v0
