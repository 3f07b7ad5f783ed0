// Tests whether the product of an fp6 (e2m3) and its scale is a zero of either sign. The scale has no
// encoding for zero, but a NaN scale makes the product NaN.
//@ source Composable Kernel (ROCm/composable_kernel), mxf6_utils.hpp: is_zero<f6_t>
//@ target gfx950
//@ in  scale: e8m0 = v0
//@ in  x: e2m3 = v1
//@ out y: u1 = v0
//@ expect y == (1 if abs(x * scale) == 0 else 0)

v_and_b32     v0, 0xff, v0
v_and_b32     v1, 31, v1  // the magnitude
v_cmp_ne_u32  vcc, 0xff, v0
v_cmp_eq_u32  s[0:1], 0, v1
s_and_b64     vcc, vcc, s[0:1]
v_cndmask_b32 v0, 0, 1, vcc
