// 16 bf16 are divided by a power of two, the exponent of the scale, and rounded stochastically into bf6
// (e3m2). Overflow and NaN produce 28 with their sign. Upstream, the seed is the clock times the thread
// number plus 1; here it is an input, and the claim states the exact result for each seed.
//@ source Composable Kernel (ROCm/composable_kernel), mxf6_utils.hpp: cast_to_f6_scaled<bf6x16_t, true>
//@ target gfx1250
//@ in  x: bf16[16] = v[0:7]
//@ in  scale: f32 = v8
//@ in  seed: u32 = v10
//@ out y: e3m2[16] = v[12:14]
//@ let step(r) = (r << 1 & 0xffffffff) ^ (0xc5 if r >> 31 == 1 else 0)
//@ let word(k) = step(seed if k == 0 else word(k - 1))
//@ let half = word(i // 2) >> 16 * (i % 2) & 0xffff
//@ let noise = half >> 11
//@ let e = bits(scale) >> 23 & 255
//@ let limit = e3m2(-28) if signbit(x[i]) else e3m2(28)
//@ let exact = x[i] / 2 ** (e - 127)
//@ let rounded = e3m2(exact, round="stochastic", random=noise, random_bits=5, saturate=True, nan=limit)
//@ expect y[i] == (limit if e == 255 else rounded)

v_prng_b32                      v10, v10
v_cvt_scalef32_sr_pk16_bf6_bf16 v[12:14], v[0:7], v10, v8
