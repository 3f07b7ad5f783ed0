// Two f16 are widened to f32, one at a time. Every f16 is an f32, so this is exact.
//@ source AITER (ROCm/aiter), vec_convert.h: vec_convert<fp32_t, fp16_t, 2>
//@ target gfx950
//@ in  x: f16[2] = v0
//@ out y: f32[2] = v[0:1]
//@ expect y[i] == x[i]

v_cvt_f32_f16_sdwa v1, v0 src0_sel:WORD_1
v_cvt_f32_f16      v0, v0
