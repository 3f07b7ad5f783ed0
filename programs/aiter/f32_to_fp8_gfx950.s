// Two f32 are multiplied by the scale, clamped to the range of e4m3 and rounded into it. The clamp is needed
// because the conversion itself does not saturate.
//@ source AITER (ROCm/aiter), vec_convert.h: fp32x2_t_to_fp8x2_t
//@ target gfx950
//@ in  x: f32[2] = v[0:1]
//@ in  scale: f32 = v2
//@ out y: e4m3[2] = v6
//@ let product = f32(x[i] * scale)
//@ expect y[i] == e4m3(product, saturate=True, nan=-448)
// v_med3_f32 returns the minimum of its sources if one is NaN, so NaN becomes -448.
//@ refute isnan(y[i]) == isnan(product)

v_mov_b32        v3, v2
v_pk_mul_f32     v[0:1], v[0:1], v[2:3]
v_mov_b32        v4, 0x43e00000  // 448
v_mov_b32        v5, 0xc3e00000  // -448
v_med3_f32       v0, v0, v4, v5
v_med3_f32       v1, v1, v4, v5
v_cvt_pk_fp8_f32 v6, v0, v1
