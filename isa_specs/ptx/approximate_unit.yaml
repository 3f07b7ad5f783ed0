# yaml-language-server: $schema=../schema.json
version: 2
dialect: ptx

# The special function unit, which executes the MUFU machine instructions. See docs/approximate.md.
# Each `compute_` function maps f32 to f32. Each `approximate_` function adds the error bound that proofs use.
functions: |
  def compute_truncated_square(t):
    # The square of the 17-bit `t` in units of 2^19. The squarer omits the partial products below that weight.
    return (t[16:9] * t[16:9] >> 1) + sum([t >> 18 - k if t[k] else 0 for k in range(2, 9)])

  def evaluate_quadratic(table, segment, offset, weights, bias):
    c0, c1, c2 = [read_table([row[k] for row in table], segment) for k in range(3)]
    total = weights[0] * c0 + bias
    for term in [[weights[1], c1 * offset], [weights[2], c2 * compute_truncated_square(offset)]]:
      total = total + term[0] * term[1] if term[0] > 0 else total - abs(term[0]) * term[1]
    return total

  def truncate_sum(total, fraction_bits):
    # `total` is a fixed-point value from 1/2 to 2, so f32 drops all but 25 of its bits.
    return f32((total >> fraction_bits - 24)[24:0] / 2 ** 24, round="zero")

  def compute_rcp(x):
    return truncate_sum(interpolate_rcp(x[22:16], x[15:0] << 1), 40)

  def get_root_segment(x):
    # The first 64 segments cover [1, 2), and the others cover [2, 4).
    return (x[23] ^ 1) << 6 | x[22:17]

  def compute_sqrt(x):
    return truncate_sum(interpolate_sqrt(get_root_segment(x), x[16:0]), 40)

  def compute_rsqrt(x):
    return f32(1) if bits(x) == bits(f32(1)) else truncate_sum(interpolate_rsqrt(get_root_segment(x), x[16:0]), 40)

  def compute_ex2(x):
    # abs(x) is truncated to 23 fraction bits. For a negative `x`, a nonzero fraction is complemented.
    fixed = ((1 << 23 | x[22:0]) << 8 >> min(max(135 - x[30:23], 0), 32))[31:0]
    is_complemented = signbit(x) and fixed[22:0] != 0
    fraction = fixed[22:0] ^ 0x7fffff if is_complemented else fixed[22:0]
    exponent = (-fixed[31:23] if signbit(x) else fixed[31:23]) - is_complemented
    encoding = bits(truncate_sum(interpolate_ex2(fraction[22:17], fraction[16:0]), 38)) + (exponent << 23)
    if isnan(x):
      return get_canonical_nan(f32)
    return f32(0) if exponent < -126 else f32(inf) if exponent > 127 else frombits(f32, encoding[30:0])

  def compute_lg2(x):
    if isnan(x) or (signbit(x) and not is_subnormal_or_zero(x)):
      return get_canonical_nan(f32)
    if is_subnormal_or_zero(x) or isinf(x) or bits(x) == bits(f32(1)):
      return f32(-inf) if is_subnormal_or_zero(x) else f32(inf) if isinf(x) else f32(0)
    # A negative sum is negated by complementing it, and the magnitude keeps 36 fraction bits.
    total = interpolate_lg2(x[22:17], x[16:0]) + (x[30:23] - 127 << 38)
    magnitude = (~total if total < 0 else total)[45:2]
    return replace_sign(f32(magnitude / 2 ** 36, round="zero"), total < 0)

  def compute_tanh(x):
    # Each binade from 2^-8 to 8 has its own number of segments, and its own scale of the sum.
    binade = x[30:23] - 119
    index_bits = read_table([0, 0, 0, 1, 1, 2, 2, 2, 3, 4, 3], binade)
    position = x[22:0] >> 6 - index_bits
    segment = read_table([0, 1, 2, 3, 5, 7, 11, 15, 19, 27, 43], binade) + (position >> 17)
    magnitude = f32(interpolate_tanh(segment, position[16:0])[39:0] * 2 ** (min(max(binade, 0), 7) - 46), round="zero")
    if isnan(x):
      return get_canonical_nan(f32)
    return x if binade < 0 else replace_sign(f32(1) if binade > 10 else magnitude, signbit(x))

  def approximate_rcp(x):
    return approximate_function("rcp", compute_rcp, x, relative_error=9.83e-8)

  def approximate_sqrt(x):
    return approximate_function("sqrt", compute_sqrt, x, relative_error=1.001e-7)

  def approximate_rsqrt(x):
    return approximate_function("rsqrt", compute_rsqrt, x, relative_error=1.247e-7)

  def approximate_ex2(x):
    return approximate_function("exp2", compute_ex2, x, relative_error=2.2e-7, absolute_error=2 ** -126)

  def approximate_lg2(x):
    return approximate_function("log2", compute_lg2, x, relative_error=2 ** -23, absolute_error=1.53e-7)

  def approximate_tanh(x):
    return approximate_function("tanh", compute_tanh, x, relative_error=1.113e-5)
