// 32 bf16 are divided by a power of two, the exponent of the scale, and rounded to nearest-even into fp6
// (e2m3). Overflow and NaN produce 7.5 with their sign.
//@ source Composable Kernel (ROCm/composable_kernel), mxf6_utils.hpp: cast_to_f6_scaled<f6x32_t, false>
//@ target gfx950
//@ in  x: bf16[32] = v[0:15]
//@ in  scale: f32 = v16
//@ out y: e2m3[32] = v[20:25]
//@ let e = bits(scale) >> 23 & 255
//@ let limit = e2m3(-7.5) if signbit(x[i]) else e2m3(7.5)
//@ let rounded = e2m3(x[i] / 2 ** (e - 127), saturate=True, nan=limit)
//@ expect y[i] == (limit if e == 255 else rounded)

v_cvt_scalef32_pk32_fp6_bf16 v[20:25], v[0:15], v16
