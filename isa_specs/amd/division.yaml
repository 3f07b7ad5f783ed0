# yaml-language-server: $schema=../schema.json
version: 2
dialect: amd

# The manuals' pseudocode for v_div_scale and v_div_fmas does not compute a quotient. These definitions follow the behavior
# of AMD's rocjitsu emulator, whose authors checked it on gfx1100 and gfx1201.
functions: |
  def get_exponent_field(x):
    return get_magnitude_bits(x) >> format_of(x).mantissa_bits

  def get_division_scale(T):
    return 64 if T == f32 else 128

  # Return `a`, which is the denominator `b` or the numerator `c`, scaled so that no step of c / b overflows or
  # underflows. The second result is whether only one of the two is scaled.
  def scale_for_division(a, b, c):
    T, x, denominator, numerator = format_of(a), flush_input(a), flush_input(b), flush_input(c)
    exponent, scale, limit = get_exponent_field(denominator), get_division_scale(T), 96 if T == f32 else 768
    distance, is_denominator = get_exponent_field(numerator) - exponent, bits(x) == bits(denominator)
    is_huge_quotient, is_tiny_quotient = distance >= limit, distance <= -limit
    is_huge_denominator = exponent >= 2 * T.bias - 1
    if is_huge_quotient:
      shift = scale if is_denominator else 0
    elif is_tiny_quotient:
      shift = (-scale if is_denominator else 0) if is_huge_denominator else (0 if is_denominator else scale)
    elif is_huge_denominator:
      shift = -scale
    else:
      shift = scale if exponent == 0 or get_exponent_field(numerator) <= T.mantissa_bits + 1 else 0
    result = flush_output(round_by_mode(T, x * 2 ** shift, set_quiet_bit(x)))
    return [T(-nan) if iszero(denominator) or iszero(numerator) else result, is_huge_quotient or is_tiny_quotient]

  def compute_scaled_fma(a, b, c, is_scaled):
    T = format_of(a)
    factor = 2 ** ((-get_division_scale(T) if abs(c) < 2 else get_division_scale(T)) if is_scaled else 0)
    exact = a * b * factor + c * factor
    return create_unspecified_nan(T, [a, b, c]) if isnan(exact) else flush_output(round_by_mode(T, exact, T(nan)))

  def get_division_nan(denominator, numerator):
    T = format_of(numerator)
    return set_quiet_bit(numerator) if isnan(numerator) else set_quiet_bit(denominator) if isnan(denominator) else T(-nan)

  def fix_quotient(quotient, denominator, numerator):
    T, sign = format_of(quotient), signbit(denominator) ^ signbit(numerator)
    if isnan(numerator / denominator):
      return get_division_nan(denominator, numerator)
    if iszero(denominator) or isinf(numerator):
      magnitude = T(inf)
    elif iszero(numerator) or isinf(denominator):
      magnitude = T(0)
    elif T != f16 and get_exponent_field(numerator) - get_exponent_field(denominator) < -T.bias - T.mantissa_bits:
      magnitude = flush_output(round_by_mode(T, (-T.min_normal if sign else T.min_normal) * T.min_normal, T(nan)))
    elif isnan(quotient) or isinf(quotient):
      magnitude = round_by_mode(T, (-T.max if sign else T.max) * 2, T(nan))
    else:
      magnitude = quotient
    return frombits(T, sign << T.width - 1 | get_magnitude_bits(magnitude))

  def round_step(T, exact):
    return T(exact, nan=T(nan))

  # Return the first operand that LLVM's expansion of a / b passes to v_div_fixup_f32 or v_div_fixup_f64.
  def expand_division(a, b):
    T, denominator = format_of(a), scale_for_division(b, b, a)[0]
    numerator, is_scaled = scale_for_division(a, b, a)
    reciprocal = compute_approximation("rcp", denominator)
    for _ in range(1 if T == f32 else 2):
      reciprocal = round_step(T, round_step(T, -denominator * reciprocal + 1) * reciprocal + reciprocal)
    quotient = round_step(T, numerator * reciprocal)
    if T == f32:
      quotient = round_step(T, round_step(T, -denominator * quotient + numerator) * reciprocal + quotient)
    return compute_scaled_fma(round_step(T, -denominator * quotient + numerator), reciprocal, quotient, is_scaled)

  # Return whether `quotient` is what LLVM's expansion of a / b passes to v_div_fixup_f16. A step can be NaN only for
  # operands for which v_div_fixup ignores `quotient`.
  def is_expanded_f16_division(quotient, a, b):
    reciprocal = compute_approximation("rcp", widened(f32(b), b))
    estimate = round_step(f32, a * reciprocal)
    estimate = round_step(f32, round_step(f32, -b * estimate + a) * reciprocal + estimate)
    correction = round_step(f32, -b * estimate + a) * reciprocal
    total = frombits(f32, round_step(f32, correction)[31:23] << 23) + estimate
    premises = [not isnan(a) and not isnan(b), not isnan(correction), not isnan(total)]
    return is_same_computation(quotient, round_step(f16, round_step(f32, total)), is_active(), premises)

  def is_expanded_division(quotient, a, b):
    if format_of(a) == f16:
      return is_expanded_f16_division(quotient, a, b)
    return is_same_computation(quotient, expand_division(a, b), is_active())

  # The f64 expansion has one correction step fewer, so it can round a tie between two denormals to odd.
  def may_misround(denominator, numerator):
    if format_of(numerator) != f64 or iszero(numerator):
      return False
    exponent, denominator_exponent = get_exponent_field(numerator), get_exponent_field(denominator)
    return (exponent if exponent > 0 else bit_length(numerator[51:0]) - 52) - denominator_exponent < -1021

  def has_default_rounding():
    return state("MODE.FP_ROUND") == 0

instructions:
  - syntax: v_div_scale_<type>
    summary: >-
      Scales a, which is the denominator b or the numerator c, for the steps of c / b. `is_scaled` is whether
      v_div_fmas must scale the quotient back.
    choices: {type: [f32, f64]}
    encoding: vop3 no_dpp no_abs
    operands: {d: out type, is_scaled: out b1 mask, a: type neg, b: type neg, c: type neg}
    body: |
      d, is_scaled = scale_for_division(a, b, c)
    source: rocjitsu's division model; CDNA4 ISA, V_DIV_SCALE_F32
    evidence: vendor
    examples:
      - {asm: "v_div_scale_f32 v0, vcc, v1, v1, v2", given: {v1: 0x3f800000, v2: 0x7f000000},
         expect: {v0: 0x5f800000, vcc_lo: 0xffffffff}}
      - {asm: "v_div_scale_f64 v[0:1], vcc, 1.0, 2.0, 1.0", expect: {v0: 0, v1: 0x3ff00000, vcc_lo: 0}}

  - syntax: v_div_fmas_<type>
    summary: >-
      a * b + c, rounded once. Where VCC is set, it is first scaled by 2 ** 64 (2 ** 128 for f64) if |c| >= 2, and by
      the inverse otherwise. Denormal operands are never flushed.
    choices: {type: [f32, f64]}
    encoding: vop3 no_dpp reads_vcc
    operands: {d: out type, a: type neg, b: type neg, c: type neg}
    options: {clamp: False, omod: 0}
    body: |
      d = apply_output_modifiers(compute_scaled_fma(a, b, c, own_bit(state("vcc")) == 1), omod, clamp)
    source: rocjitsu's division model; CDNA4 ISA, V_DIV_FMAS_F32
    evidence: vendor
    examples:
      - {asm: "v_div_fmas_f32 v0, 1.0, 2.0, 2.0", given: {vcc: 0xffffffffffffffff}, expect: {v0: 0x60800000}}
      - {asm: "v_div_fmas_f32 v0, 1.0, 2.0, 2.0", given: {vcc: 0}, expect: {v0: 0x40800000}}

  - syntax: v_div_fixup_<type>
    summary: >-
      The quotient a of c / b, with the correct sign and special cases. If a comes from LLVM's expansion of c / b, the
      result is the correctly rounded quotient, except that a tie between two f64 denormals can round to odd.
    choices: {type: [f32, f16, f64]}
    let: {half_selection: '"op_sel" if type == "f16" else None', encoding_limits: '"no_dpp" if type != "f16" else None'}
    encoding: vop3 half_selection encoding_limits
    operands: {d: out type, a: type neg, b: type neg, c: type neg}
    options: {clamp: False, omod: 0}
    body: |
      denominator, numerator = flush_input(b), flush_input(c)
      if has_default_rounding() and is_expanded_division(a, c, b) and not may_misround(denominator, numerator):
        exception = ", except for a denormal quotient, which it can misround" if D == f64 else ""
        add_note(f"assuming that LLVM's {type} division sequence is correctly rounded{exception}")
        d = D(value_of(numerator) / value_of(denominator), nan=get_division_nan(denominator, numerator))
        d = d if D == f16 else flush_output(d)  # as v_div_fmas does
      else:
        d = fix_quotient(a, denominator, numerator)
      d = apply_output_modifiers(d, omod, clamp)
    source: CDNA4 ISA, V_DIV_FIXUP_F32; rocjitsu's division model, for a quotient that is not finite
    evidence: vendor
    examples:
      - {asm: "v_div_fixup_f32 v0, 0.5, -2.0, 1.0", expect: {v0: 0xbf000000}}
      - {asm: "v_div_fixup_f32 v0, 1.0, 0, 0", expect: {v0: 0xffc00000}}
      - {asm: "v_div_fixup_f16 v0, v1, 0, v2", given: {v0: 0x12340000, v1: 0, v2: 0xbc00}, expect: {v0: 0x1234fc00}}
