// 32 f32 are divided by a power of two, the exponent of the scale, and rounded stochastically into fp6
// (e2m3). Overflow and NaN produce 7.5 with their sign. Upstream, the seed is the clock times the thread
// number plus 1; here it is an input, and the claim states the exact result for each seed.
//@ source Composable Kernel (ROCm/composable_kernel), mxf6_utils.hpp: cast_to_f6_scaled<f6x32_t, true>
//@ target gfx950
//@ in  x: f32[32] = v[0:31]
//@ in  scale: f32 = v32
//@ in  seed: u32 = v34
//@ out y: e2m3[32] = v[36:41]
//@ let step(r) = (r << 1 & 0xffffffff) ^ (0xc5 if r >> 31 == 1 else 0)
//@ let word(k) = step(seed if k == 0 else word(k - 1))
//@ let noise = word(i) >> 12
//@ let e = bits(scale) >> 23 & 255
//@ let limit = e2m3(-7.5) if signbit(x[i]) else e2m3(7.5)
//@ let exact = x[i] / 2 ** (e - 127)
//@ let rounded = e2m3(exact, round="stochastic", random=noise, random_bits=20, saturate=True, nan=limit)
//@ expect y[i] == (limit if e == 255 else rounded)

v_prng_b32                     v34, v34
v_cvt_scalef32_sr_pk32_fp6_f32 v[36:41], v[0:31], v34, v32
