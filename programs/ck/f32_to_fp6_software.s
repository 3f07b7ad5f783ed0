// The software path to fp6, in integers: it rounds to nearest-even and saturates. It produces the same
// encoding as the gfx950 instruction with a scale of 1, for every input.
//@ source Composable Kernel (ROCm/composable_kernel), mxf6_utils.hpp: sat_convert_to_type<f6_t>
//@ target gfx950
//@ in  x: f32 = v0
//@ out y: e2m3 = v42
//@ out hardware: e2m3 = v34
//@ let limit = e2m3(-7.5) if signbit(x) else e2m3(7.5)
//@ expect y == e2m3(x, saturate=True, nan=limit)
//@ expect y == hardware

v_and_b32                     v40, 0x7fffffff, v0
v_lshrrev_b32                 v41, 23, v40          // the exponent field
v_and_b32                     v42, 0x7fffff, v0
v_or_b32                      v42, 0x800000, v42    // the significand; an f32 denormal is shifted out in any case
v_sub_u32                     v43, 127, v41
v_max_i32                     v43, 0, v43           // binades below the smallest normal of fp6
v_add_u32                     v43, 20, v43
v_min_u32                     v43, 31, v43          // the number of bits to discard
v_bfe_u32                     v44, v42, v43, 1      // the last bit kept, which breaks a tie
v_bfm_b32                     v45, v43, 0
v_lshrrev_b32                 v45, 1, v45           // just under half an ulp
v_add3_u32                    v42, v42, v44, v45
v_lshrrev_b32                 v42, v43, v42
v_subrev_u32                  v41, 127, v41
v_max_i32                     v41, 0, v41
v_lshl_add_u32                v42, v41, 3, v42      // the leading bit, and any carry, add to the exponent
v_cmp_ge_u32                  vcc, 0x40f00000, v40  // false above 7.5, and for infinity and NaN
s_nop                         1                     // vcc needs two wait states after a compare
v_cndmask_b32                 v42, 31, v42, vcc
v_lshrrev_b32                 v40, 31, v0
v_lshl_or_b32                 v42, v40, 5, v42

// The hardware instruction, for comparison.
v_cvt_scalef32_2xpk16_fp6_f32 v[34:39], v[0:15], v[16:31], 1.0
