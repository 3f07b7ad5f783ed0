// Tests whether the product of an fp6 (e2m3) and its scale is infinite. Neither format has an infinity, so
// the exact product never is, although it can overflow when it is rounded to f32.
//@ source Composable Kernel (ROCm/composable_kernel), mxf6_utils.hpp: is_inf<f6_t>
//@ target gfx950
//@ in  scale: e8m0 = v0
//@ in  x: e2m3 = v1
//@ out y: u1 = v0
//@ expect y == (1 if isinf(x * scale) else 0)

v_mov_b32 v0, 0
