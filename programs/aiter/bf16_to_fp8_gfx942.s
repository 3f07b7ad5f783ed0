// Two bf16 are widened to f32, multiplied by the scale, clamped to the range of e4m3fnuz and rounded into it.
// The clamp is needed because the conversion itself does not saturate.
//@ source AITER (ROCm/aiter), vec_convert.h: vec_convert<fp8_t, bf16_t, 2>
//@ target gfx942
//@ in  x: bf16[2] = v0
//@ in  scale: f32 = v2
//@ out y: e4m3fnuz[2] = v6
//@ let product = f32(x[i] * scale)
//@ expect y[i] == e4m3fnuz(product, saturate=True, nan=-240)
// v_med3_f32 returns the minimum of its sources if one is NaN, so NaN becomes -240.
//@ refute isnan(y[i]) == isnan(product)

v_and_b32        v1, 0xffff0000, v0
v_lshlrev_b32    v0, 16, v0
v_mov_b32        v3, v2
v_pk_mul_f32     v[0:1], v[0:1], v[2:3]
v_mov_b32        v4, 0x43700000  // 240
v_mov_b32        v5, 0xc3700000  // -240
v_med3_f32       v0, v0, v4, v5
v_med3_f32       v1, v1, v4, v5
v_cvt_pk_fp8_f32 v6, v0, v1
