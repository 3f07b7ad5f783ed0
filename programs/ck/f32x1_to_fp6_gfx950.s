// One f32 is divided by a power of two, the exponent of the scale, and rounded to nearest-even into fp6
// (e2m3). Overflow and NaN produce 7.5 with their sign. The wrapper converts a whole vector and keeps its
// first element; the claim holds for any other elements.
//@ source Composable Kernel (ROCm/composable_kernel), mxf6_utils.hpp: cast_to_f6_scaled<f6_t, false>
//@ target gfx950
//@ in  x: f32[1] = v0
//@ in  scale: f32 = v32
//@ out y: e2m3[1] = v36
//@ let e = bits(scale) >> 23 & 255
//@ let limit = e2m3(-7.5) if signbit(x[i]) else e2m3(7.5)
//@ let rounded = e2m3(x[i] / 2 ** (e - 127), saturate=True, nan=limit)
//@ expect y[i] == (limit if e == 255 else rounded)

// The instruction interleaves its sources, so the even and odd elements are separated first.
v_mov_b32                     v48, v0
v_cvt_scalef32_2xpk16_fp6_f32 v[36:41], v[48:63], v[64:79], v32
v_and_b32                     v36, 63, v36
