// 16 f32 are divided by a power of two, the exponent of the scale, and rounded to nearest-even into bf6
// (e3m2). Overflow and NaN produce 28 with their sign.
//@ source Composable Kernel (ROCm/composable_kernel), mxf6_utils.hpp: cast_to_f6_scaled<bf6x16_t, false>
//@ target gfx1250
//@ in  x: f32[16] = v[0:15]
//@ in  scale: f32 = v16
//@ out y: e3m2[16] = v[20:22]
//@ let e = bits(scale) >> 23 & 255
//@ let limit = e3m2(-28) if signbit(x[i]) else e3m2(28)
//@ let rounded = e3m2(x[i] / 2 ** (e - 127), saturate=True, nan=limit)
//@ expect y[i] == (limit if e == 255 else rounded)

v_cvt_scalef32_pk16_bf6_f32 v[20:22], v[0:15], v16
