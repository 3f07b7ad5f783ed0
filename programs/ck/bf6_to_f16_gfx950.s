// 32 bf6 (e3m2) are multiplied by a power of two, the exponent of the scale, and rounded into f16. A scale of
// infinity or NaN produces NaN.
//@ source Composable Kernel (ROCm/composable_kernel), mxf6_utils.hpp: cast_from_f6_scaled, from bf6x32_t
//@ target gfx950
//@ in  x: e3m2[32] = v[0:5]
//@ in  scale: f32 = v8
//@ out y: f16[32] = v[10:25]
//@ let e = bits(scale) >> 23 & 255
//@ expect y[i] == (f16(nan) if e == 255 else f16(x[i] * 2 ** (e - 127)))

v_cvt_scalef32_pk32_f16_bf6 v[10:25], v[0:5], v8
