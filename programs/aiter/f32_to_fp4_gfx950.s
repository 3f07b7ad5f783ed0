// Two f32 become two fp4 in one instruction, which divides by a power of two: the exponent of the scale. It
// saturates, and NaN becomes 6 with the same sign.
//@ source AITER (ROCm/aiter), vec_convert.h: fp32x2_t_to_fp4x2_t
//@ target gfx950
//@ in  x: f32[2] = v[0:1]
//@ in  scale: f32 = v2
//@ out y: e2m1[2] = v3
//@ let e = bits(scale) >> 23 & 255
//@ let limit = e2m1(-6) if signbit(x[i]) else e2m1(6)
//@ let rounded = e2m1(x[i] / 2 ** (e - 127), saturate=True, nan=limit)
//@ expect y[i] == (limit if e == 255 else rounded)
// The argument is named `inverted_scale`, and multiplies for fp8 and int8. Here it divides.
//@ let is_power_of_two = 0 < scale < inf and bits(scale) & 0x7fffff == 0
//@ refute not is_power_of_two or isnan(x[i]) or y[i] == e2m1(x[i] * scale, saturate=True)

v_cvt_scalef32_pk_fp4_f32 v3, v0, v1, v2
