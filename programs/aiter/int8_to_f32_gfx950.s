// Two int8 are sign-extended and converted to f32, one at a time. This is exact.
//@ source AITER (ROCm/aiter), vec_convert.h: vec_convert<fp32_t, int8_t, 2>
//@ target gfx950
//@ in  x: s8[2] = v0
//@ out y: f32[2] = v[0:1]
//@ expect y[i] == x[i]

v_cvt_f32_i32_sdwa v1, sext(v0) src0_sel:BYTE_1
v_cvt_f32_i32_sdwa v0, sext(v0) src0_sel:BYTE_0
