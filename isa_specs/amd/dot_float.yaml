# yaml-language-server: $schema=../schema.json
version: 2
dialect: amd

# RDNA does not follow the manuals' pseudocode. It truncates each term to a multiple of a common power of two, the quantum,
# adds the integers and rounds once. rocjitsu derived the rules from gfx1100 and gfx1201 results. MODE's rounding and denormal
# fields have no effect. A term is a list [sign, significand, exponent], with the value ±significand * 2 ** exponent.
functions: |
  # Return the two elements that `op_sel` and `op_sel_hi` select from `pair`, which is source number `index`.
  def select_dot_factors(pair, index, op_sel, op_sel_hi):
    return pair if op_sel == None else [pair[op_sel[index]], pair[op_sel_hi[index]]]

  def flip_sign(x, is_negated):
    return frombits(format_of(x), bits(x) ^ is_negated << format_of(x).width - 1)

  # `neg_hi` takes the absolute value of the addend `c` on RDNA. The CDNA manuals do not say whether its modifiers apply.
  def modify_dot_addend(c, neg_lo, neg_hi):
    if gen == 9 and neg_lo[2] + neg_hi[2] > 0:
      return flip_sign(c, open(1, "the sign of the addend", neg_lo[2]))
    return flip_sign(frombits(f32, get_magnitude_bits(c)) if neg_hi[2] else c, neg_lo[2])

  def are_finite(values):
    return not any(isnan(value) or isinf(value) for value in values)

  def decompose_float(x):
    T = format_of(x)
    biased_exponent = x[T.width - 2 : T.mantissa_bits]
    significand = x[T.mantissa_bits - 1 : 0] | (0 if biased_exponent == 0 else 1 << T.mantissa_bits)
    return [signbit(x), significand, max(biased_exponent, 1) - T.bias - T.mantissa_bits]

  def multiply_terms(x, y):
    return [x[0] ^ y[0], x[1] * y[1], x[2] + y[2]]

  # Return `exponent`, or a value below all exponents if `term` is zero.
  def ignore_zero_term(term, exponent):
    return -400 if term[1] == 0 else exponent

  def get_leading_exponent(term):
    return ignore_zero_term(term, term[2] + bit_length(term[1]) - 1)

  # Return floor(`value` * 2 ** `shift`). The quanta keep the `shift` of a nonzero `value` below 32.
  def shift_to_quantum(value, shift):
    return (value << 32) >> min(max(32 - shift, 0), 63)

  def align_term(term, quantum):
    return shift_to_quantum(-term[1] if term[0] else term[1], term[2] - quantum)

  # Each of these two returns [sum, quantum]. `min_exponent` is that of the result format's smallest normal.
  def sum_terms_rdna3(products, product_quantum, addend, min_exponent):
    exponents = [get_leading_exponent(term) for term in products + [addend]]
    quantum = max(product_quantum, max(exponents + [-14 if min_exponent == -14 else -400]) - 26)
    magnitudes = [shift_to_quantum(term[1], term[2] - quantum) for term in products + [addend]]
    # A product whose sign differs from the addend's is added as a ones' complement, even if it is zero.
    total = magnitudes[2] + sum(magnitudes[k] if products[k][0] == addend[0] else -1 - magnitudes[k] for k in range(2))
    return [-total if addend[0] else total, quantum]

  def sum_terms_rdna4(products, product_quantum, addend, min_exponent):
    quantum = max(product_quantum, max(get_leading_exponent(addend), min_exponent) - 26)
    total = (sum(align_term(term, product_quantum) for term in products)) >> min(quantum - product_quantum, 63)
    is_dropped = get_leading_exponent(addend) < quantum and quantum > min_exponent
    return [total + (0 if is_dropped else align_term(addend, quantum)), quantum]

  # Return the result in format `T` for the lists of factors `x` and `y` and the addend `c`, which are all finite.
  def compute_finite_rdna_dot(T, x, y, c):
    S = format_of(x[0])
    if gen == 11 and S == bf16:
      x, y = [flush_denormal(factor) for factor in x], [flush_denormal(factor) for factor in y]
    addend = decompose_float(flush_denormal(c) if gen == 11 and T != f16 else c)
    products = [multiply_terms(decompose_float(x[k]), decompose_float(y[k])) for k in range(len(x))]
    fraction_bits = S.mantissa_bits + format_of(y[0]).mantissa_bits
    product_quantum = max([ignore_zero_term(term, term[2] + fraction_bits - 24) for term in products])
    total, quantum = (sum_terms_rdna3 if gen == 11 else sum_terms_rdna4)(products, product_quantum, addend, 1 - T.bias)
    exact = total * 2 ** quantum
    result = round_to_format(f16, exact, "even", None) if T == f16 else f32(exact)
    if gen == 11 and T != f16 and (is_denormal_or_zero(result) or has_full_precision_underflow(result, f32(2 * exact))):
      return T(0)
    if iszero(result) or all(term[1] == 0 for term in products + [addend]):
      return T(0)
    return frombits(bf16, bits(result) >> 16) if T == bf16 else result

  def compute_rdna_dot(T, x, y, c):
    factors, has_fp8_factors = x + y, format_of(x[0]).width == 8
    if are_finite(factors + [c]):
      return compute_finite_rdna_dot(T, x, y, c)
    # Only the sign of a finite factor, and whether it is zero, can affect a result that is not finite.
    if gen == 11 and format_of(x[0]) == bf16:
      factors = [flush_denormal(factor) for factor in factors]
    units = [f16(v) if isnan(v) or isinf(v) or iszero(v) else f16(-1) if signbit(v) else f16(1) for v in factors]
    products = f16(sum(units[k] * units[len(x) + k] for k in range(len(x))))
    factor_nan = frombits(T, {"f32": 0xffc00a3d, "f16": 0xfe3d, "bf16": 0xfffd}[T.name])
    invalid_nan = factor_nan if has_fp8_factors else T(-nan)
    if isnan(products):
      return factor_nan if any(isnan(factor) for factor in factors) else invalid_nan
    if isnan(c):
      return set_quiet_bit(c)
    if isinf(c) and isinf(products) and signbit(c) != signbit(products):
      return invalid_nan
    return c if isinf(c) else T(products)

  # The manuals' pseudocode: f32 operations, with denormal operands and results flushed as the CDNA manuals state.
  def compute_documented_dot(T, x, y, c):
    keeps_denormals = open(1, "whether denormal operands are preserved", 0 if gen == 9 else 1) == 1
    x0, x1, y0, y1, addend = [value if keeps_denormals else flush_denormal(value) for value in x + y + [c]]
    products = [f32(x0 * y0), f32(x1 * y1)]
    result = T(f32(f32(addend + products[0]) + products[1]), nan=create_unspecified_nan(T))
    finite_terms = [products[0] if are_finite([x0, y0]) else f32(0), products[1] if are_finite([x1, y1]) else f32(0),
                    f32(addend) if are_finite([addend]) else f32(0)]
    magnitude = f32(f32(abs(finite_terms[0]) + abs(finite_terms[1])) + abs(finite_terms[2]))
    return [result if keeps_denormals else flush_denormal(result), magnitude]

  # Without device results, any value near the pseudocode's is allowed. The tolerance covers every order of the additions,
  # fused or not, and flushing. If a partial sum can overflow, the result is entirely unspecified.
  def compute_dot_product(T, x, y, c):
    if family in ("rdna3", "rdna4"):
      return compute_rdna_dot(T, x, y, c)
    documented, magnitude = compute_documented_dot(T, x, y, c)
    default = documented if gen == 9 else compute_rdna_dot(T, x, y, c)
    deviation = open(T.width, "the internal rounding of the dot product")
    result = frombits(T, bits(default) ^ deviation)
    tolerance = T(magnitude * 2 ** (2 - T.mantissa_bits) + 4 * T.min_normal, round="up")
    if deviation == 0 or magnitude >= T.max / 2 or abs(T(result - documented, round="zero")) <= tolerance:
      return result
    return documented

instructions:
  - syntax: v_dot2_f32_<type>
    summary: >-
      c plus the products of the two elements of a and b. It is exact to the bit on gfx1100 and RDNA4, which ignore `clamp`.
      On the other targets, the internal rounding is unspecified.
    choices: {type: [f16, bf16]}
    let: {pair_type: 'f"{type}x2"', has_op_sel: 'gen >= 11 or family == "cdna2"'}
    encoding: vop3p no_dpp
    operands: {d: out f32, a: pair_type no_inline, b: pair_type no_inline, c: f32}
    options:
      op_sel: '[0, 0, None] if has_op_sel else None'
      op_sel_hi: '[1, 1, 1] if has_op_sel else None'
      neg_lo: '[0, 0, 0]'
      neg_hi: '[0, 0, 0]'
      clamp: False
    targets: family != "cdna5" and (type == "f16" or gen >= 11 or family == "cdna4")
    body: |
      x, y = select_dot_factors(a, 0, op_sel, op_sel_hi), select_dot_factors(b, 1, op_sel, op_sel_hi)
      x, y = [flip_sign(x[0], neg_lo[0]), flip_sign(x[1], neg_hi[0])], [flip_sign(y[0], neg_lo[1]), flip_sign(y[1], neg_hi[1])]
      d = compute_dot_product(f32, x, y, modify_dot_addend(c, neg_lo, neg_hi))
      if clamp and family not in ("rdna3", "rdna4") and open(1, "whether `clamp` applies") == 1:
        d = clamp_result(d, True)
    source: CDNA4 ISA, V_DOT2_F32_F16; rocjitsu's model and its gfx1100 and gfx1201 results
    evidence: vendor
    weaker: {inferred: 'family not in ("rdna3", "rdna4")'}
    examples:
      - {asm: "v_dot2_f32_f16 v0, v1, v2, -1.0", target: gfx1201, given: {v1: 0x48004200, v2: 0x44004800}, expect: {v0: 0x425c0000}}
      - {asm: "v_dot2_f32_f16 v0, v1, v2, -1.0", target: gfx1100, given: {v1: 0x48004200, v2: 0x44004800}, expect: {v0: 0x425c0001}}

  - syntax: v_<op>_f32_<type>
    summary: Adds the products of the two elements of a and b to d, as v_dot2_f32_f16 does.
    choices: {op: [dot2c, dot2acc, dual_dot2acc], type: [f16, bf16]}
    let: {pair_type: 'f"{type}x2"', encoding_limits: 'None if op == "dot2c" else "no_e64"'}
    encoding: vop2 no_sdwa encoding_limits
    operands: {d: inout f32, a: pair_type no_inline, b: pair_type no_inline}
    only: op != "dot2acc" or type == "f16"
    targets: >-
      {"dot2c": gen == 9 and (type == "f16" or family == "cdna4"), "dot2acc": gen == 11,
      "dual_dot2acc": gen >= 11 and family != "cdna5" and wave == 32}[op]
    body: |
      d = compute_dot_product(f32, a, b, d)
    source: CDNA4 ISA, V_DOT2C_F32_F16; RDNA3 ISA, V_DOT2ACC_F32_F16; rocjitsu's model
    evidence: vendor
    weaker: {inferred: 'family not in ("rdna3", "rdna4")'}
    examples:
      - {asm: "v_dot2acc_f32_f16 v0, 0x3c003c00, v1", target: gfx1100, given: {v0: 0, v1: 0x40003c00}, expect: {v0: 0x40400000}}
      - {asm: "v_dot2c_f32_f16 v0, 0x3c003c00, v1", given: {v0: 0, v1: 0xfc003c00}, expect: {v0: 0xff800000}}

  - syntax: v_dot2_<types>
    summary: As v_dot2_f32_f16, with a 16-bit addend and result. f16 is rounded to nearest-even, and bf16 is truncated from f32.
    choices: {types: [f16_f16, bf16_bf16]}
    let: {T: 'f16 if types == "f16_f16" else bf16', pair_type: 'f"{T.name}x2"'}
    encoding: vop3 op_sel no_dpp
    operands: {d: out T, a: pair_type no_inline, b: pair_type no_inline, c: T neg}
    targets: gen >= 11 and family != "cdna5"
    body: |
      d = compute_dot_product(T, a, b, c)
    source: RDNA4 ISA, V_DOT2_F16_F16; rocjitsu's model and its gfx1100 and gfx1201 results
    evidence: vendor
    weaker: {inferred: family == "rdna35"}
    examples:
      - {asm: "v_dot2_f16_f16 v0, v1, v2, v3", target: gfx1201, given: {v0: 0, v1: 0x3e006400, v2: 0x3c003c00, v3: 0x8001},
         expect: {v0: 0x6401}}
      - {asm: "v_dot2_f16_f16 v0, v1, v2, v3", target: gfx1100, given: {v0: 0, v1: 0x3e006400, v2: 0x3c003c00, v3: 0x8001},
         expect: {v0: 0x6402}}

  - syntax: v_dot4_f32_<first>_<second>
    summary: c plus the products of the four elements of a and b. `neg_hi` takes the absolute value of c.
    choices: {first: fp8s, second: fp8s}
    encoding: vop3p no_dpp
    operands: {d: out f32, a: b32 no_inline, b: b32 no_inline, c: f32}
    options: {op_sel: None, neg_lo: '[None, None, 0]', neg_hi: '[None, None, 0]'}
    targets: family == "rdna4"
    body: |
      x, y = split(a, get_narrow_format(first), 4), split(b, get_narrow_format(second), 4)
      d = compute_rdna_dot(f32, x, y, modify_dot_addend(c, neg_lo, neg_hi))
    source: RDNA4 ISA, V_DOT4_F32_FP8_FP8; rocjitsu's model and its gfx1201 results
    evidence: vendor
    examples:
      - {asm: "v_dot4_f32_fp8_bf8 v0, v1, v2, v3", given: {v1: 0xfaa13c0c, v2: 0x793a811c, v3: 0x0a3ba790}, expect: {v0: 0xcb480001}}
