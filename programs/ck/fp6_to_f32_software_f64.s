// The software path from fp6, with upstream's precision at each step: the significand and both powers of two
// are computed in f64, rounded to f32 and then multiplied. Upstream calls `pow` where this has `v_ldexp_f64`.
//@ source Composable Kernel (ROCm/composable_kernel), mxf6_utils.hpp: to_float<f6_t>
//@ target gfx950
//@ in  x: e2m3 = v1
//@ in  e: u8 = v0
//@ out y: f32 = v0
//@ expect y == (nan if e == 255 else f32(x * 2 ** (e - 127)))

v_bfe_u32     v2, v1, 3, 2                // the exponent field
v_min_u32     v3, 1, v2
v_cvt_f64_u32 v[4:5], v3                  // the leading bit of the significand
v_bfe_u32     v3, v1, 0, 1
v_cvt_f64_u32 v[6:7], v3
v_fmac_f64    v[4:5], 0x3fc00000, v[6:7]  // adds mantissa bit 0, whose weight is 1/8
v_bfe_u32     v3, v1, 1, 1
v_cvt_f64_u32 v[6:7], v3
v_fmac_f64    v[4:5], 0x3fd00000, v[6:7]  // adds mantissa bit 1, whose weight is 1/4
v_bfe_u32     v3, v1, 2, 1
v_cvt_f64_u32 v[6:7], v3
v_fmac_f64    v[4:5], 0.5, v[6:7]         // adds mantissa bit 2, whose weight is 1/2
v_cvt_f32_f64 v4, v[4:5]

v_max_u32     v2, 1, v2
v_subrev_u32  v2, 1, v2
v_ldexp_f64   v[6:7], 1.0, v2
v_cvt_f32_f64 v2, v[6:7]                  // the power of two of the exponent
v_bfe_u32     v3, v1, 5, 1
v_lshl_or_b32 v3, v3, 31, 1.0             // 1 or -1
v_mul_f32     v2, v3, v2
v_mul_f32     v2, v2, v4

v_and_b32     v0, 0xff, v0
v_cmp_ne_u32  vcc, 0xff, v0
v_min_u32     v0, 0xfe, v0
v_subrev_u32  v0, 127, v0
v_ldexp_f64   v[6:7], 1.0, v0
v_cvt_f32_f64 v0, v[6:7]                  // the scale; 2^-127 is a denormal
v_mul_f32     v0, v2, v0
v_mov_b32     v1, 0x7fc00000
v_cndmask_b32 v0, v1, v0, vcc
