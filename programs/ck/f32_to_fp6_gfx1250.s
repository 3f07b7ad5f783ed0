// 16 f32 are divided by a power of two, the exponent of the scale, and rounded to nearest-even into fp6
// (e2m3). Overflow and NaN produce 7.5 with their sign.
//@ source Composable Kernel (ROCm/composable_kernel), mxf6_utils.hpp: cast_to_f6_scaled<f6x16_t, false>
//@ target gfx1250
//@ in  x: f32[16] = v[0:15]
//@ in  scale: f32 = v16
//@ out y: e2m3[16] = v[20:22]
//@ let e = bits(scale) >> 23 & 255
//@ let limit = e2m3(-7.5) if signbit(x[i]) else e2m3(7.5)
//@ let rounded = e2m3(x[i] / 2 ** (e - 127), saturate=True, nan=limit)
//@ expect y[i] == (limit if e == 255 else rounded)

v_cvt_scalef32_pk16_fp6_f32 v[20:22], v[0:15], v16
