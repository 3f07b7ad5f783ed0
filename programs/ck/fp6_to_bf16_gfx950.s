// 32 fp6 (e2m3) are multiplied by a power of two, the exponent of the scale, and rounded into bf16. A scale
// of infinity or NaN produces NaN.
//@ source Composable Kernel (ROCm/composable_kernel), mxf6_utils.hpp: cast_from_f6_scaled, from f6x32_t
//@ target gfx950
//@ in  x: e2m3[32] = v[0:5]
//@ in  scale: f32 = v8
//@ out y: bf16[32] = v[10:25]
//@ let e = bits(scale) >> 23 & 255
//@ expect y[i] == (bf16(nan) if e == 255 else bf16(x[i] * 2 ** (e - 127)))

v_cvt_scalef32_pk32_bf16_fp6 v[10:25], v[0:5], v8
