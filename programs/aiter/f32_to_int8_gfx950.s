// Two f32 are multiplied by the scale and cast to int8. C++ leaves a cast out of range undefined; clang
// converts to int32 and keeps the low byte.
//@ source AITER (ROCm/aiter), vec_convert.h: fp32x2_t_to_int8x2_t
//@ target gfx950
//@ in  x: f32[2] = v[0:1]
//@ in  scale: f32 = v2
//@ out y: s8[2] = v0
//@ let product = f32(x[i] * scale)
//@ expect y[i] == s8(s32(product, round="zero", saturate=True, nan=0), wrap=True)
// It truncates, where a quantizer would round.
//@ refute not abs(product) < 127 or y[i] == s8(product)
// It wraps, where a quantizer would saturate: 128 becomes -128.
//@ refute y[i] == s8(product, round="zero", saturate=True, nan=0)

v_mov_b32     v3, v2
v_pk_mul_f32  v[0:1], v[0:1], v[2:3]
v_cvt_i32_f32 v0, v0
v_cvt_i32_f32 v1, v1
v_and_b32     v0, 0xff, v0
v_lshl_or_b32 v0, v1, 8, v0
