// 32 bf6 (e3m2) are multiplied by a power of two, the exponent of the scale, and rounded into f32. A scale of
// infinity or NaN produces NaN.
//@ source Composable Kernel (ROCm/composable_kernel), mxf6_utils.hpp: cast_from_f6_scaled, from bf6x32_t
//@ target gfx950
//@ in  x: e3m2[32] = v[0:5]
//@ in  scale: f32 = v8
//@ out y: f32[32] = v[10:41]
//@ let e = bits(scale) >> 23 & 255
//@ expect y[i] == (f32(nan) if e == 255 else f32(x[i] * 2 ** (e - 127)))

v_cvt_scalef32_pk32_f32_bf6 v[10:41], v[0:5], v8
