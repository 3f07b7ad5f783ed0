// The software path to bf6, in integers: it rounds stochastically and saturates. It produces the same
// encoding as the gfx950 instruction with a scale of 1, for every input and seed.
//@ source Composable Kernel (ROCm/composable_kernel), mxf6_utils.hpp: sat_convert_to_type_sr<bf6_t>
//@ target gfx950
//@ in  x: f32 = v0
//@ in  seed: u32 = v32
//@ out y: e3m2 = v42
//@ out hardware: e3m2 = v34
//@ let limit = e3m2(-28) if signbit(x) else e3m2(28)
//@ expect y == e3m2(x, round="stochastic", random=seed >> 11, random_bits=21, saturate=True, nan=limit)
//@ expect y == hardware

v_and_b32                      v40, 0x7fffffff, v0
v_lshrrev_b32                  v41, 23, v40          // the exponent field
v_and_b32                      v42, 0x7fffff, v0
v_or_b32                       v42, 0x800000, v42    // the significand; an f32 denormal is shifted out in any case
v_sub_u32                      v43, 125, v41
v_max_i32                      v43, 0, v43           // binades below the smallest normal of bf6
v_min_u32                      v43, 31, v43
v_lshrrev_b32                  v42, v43, v42         // bits that are shifted out are discarded
v_lshrrev_b32                  v44, 11, v32
v_add_u32                      v42, v42, v44         // the top 21 bits of the seed, below the last kept bit
v_lshrrev_b32                  v42, 21, v42
v_subrev_u32                   v41, 125, v41
v_max_i32                      v41, 0, v41
v_lshl_add_u32                 v42, v41, 2, v42      // the leading bit, and any carry, add to the exponent
v_cmp_ge_u32                   vcc, 0x41e00000, v40  // false above 28, and for infinity and NaN
s_nop                          1                     // vcc needs two wait states after a compare
v_cndmask_b32                  v42, 31, v42, vcc
v_lshrrev_b32                  v40, 31, v0
v_lshl_or_b32                  v42, v40, 5, v42

// The hardware instruction, for comparison.
v_cvt_scalef32_sr_pk32_bf6_f32 v[34:39], v[0:31], v32, 1.0
