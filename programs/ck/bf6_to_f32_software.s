// The software path from bf6: decode exactly, then multiply once by the E8M0 scale. It produces the same
// value as the gfx950 instruction for every encoding and scale.
//@ source Composable Kernel (ROCm/composable_kernel), mxf6_utils.hpp: to_float<bf6_t>
//@ target gfx950
//@ in  x: e3m2 = v0
//@ in  e: u8 = v6
//@ out y: f32 = v10
//@ out hardware: f32 = v16
//@ expect y == (nan if e == 255 else f32(x * 2 ** (e - 127)))
//@ expect y == hardware

v_and_b32                   v6, 0xff, v6
v_bfe_u32                   v7, v0, 2, 3    // the exponent field
v_min_u32                   v8, 1, v7
v_and_b32                   v9, 3, v0
v_lshl_or_b32               v9, v8, 2, v9   // the significand, with its leading bit
v_cvt_f32_u32               v9, v9
v_max_u32                   v7, 1, v7
v_subrev_u32                v7, 5, v7
v_ldexp_f32                 v9, v9, v7
v_bfe_u32                   v8, v0, 5, 1
v_lshl_or_b32               v9, v8, 31, v9  // the sign; a zero keeps it through the multiply
v_subrev_u32                v7, 127, v6
v_ldexp_f32                 v7, 1.0, v7
v_mul_f32                   v10, v9, v7
v_cmp_ne_u32                vcc, 0xff, v6
v_mov_b32                   v7, 0x7fc00000
s_nop                       0               // vcc needs two wait states after a compare
v_cndmask_b32               v10, v7, v10, vcc

// The hardware instruction, for comparison.
v_lshlrev_b32               v6, 23, v6
v_cvt_scalef32_pk32_f32_bf6 v[16:47], v[0:5], v6
