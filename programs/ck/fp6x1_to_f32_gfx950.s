// One fp6 (e2m3) is multiplied by a power of two, the exponent of the scale, and rounded into f32. A scale of
// infinity or NaN produces NaN. The wrapper converts a whole vector and keeps its first element; the claim
// holds for any other elements.
//@ source Composable Kernel (ROCm/composable_kernel), mxf6_utils.hpp: cast_from_f6_scaled, from f6_t
//@ target gfx950
//@ in  x: e2m3[1] = v0
//@ in  scale: f32 = v8
//@ out y: f32[1] = v10
//@ let e = bits(scale) >> 23 & 255
//@ expect y[i] == (f32(nan) if e == 255 else f32(x[i] * 2 ** (e - 127)))

v_and_b32                   v0, 63, v0
v_cvt_scalef32_pk32_f32_fp6 v[10:41], v[0:5], v8
