// Tests whether the product of a bf6 (e3m2) and its scale is NaN. Only the scale has an encoding for NaN.
//@ source Composable Kernel (ROCm/composable_kernel), mxf6_utils.hpp: is_nan<bf6_t>
//@ target gfx950
//@ in  scale: e8m0 = v0
//@ in  x: e3m2 = v1
//@ out y: u1 = v0
//@ expect y == (1 if isnan(x * scale) else 0)

v_and_b32     v0, 0xff, v0
v_cmp_eq_u32  vcc, 0xff, v0
s_nop         1  // vcc needs two wait states after a compare
v_cndmask_b32 v0, 0, 1, vcc
