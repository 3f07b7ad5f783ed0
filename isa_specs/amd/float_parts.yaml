# yaml-language-server: $schema=../schema.json
version: 2
dialect: amd

functions: |
  def get_frexp_exponent(x):
    T = format_of(x)
    if isnan(x) or isinf(x) or iszero(x):
      return 0
    if is_denormal_or_zero(x):
      return bit_length(x[T.mantissa_bits - 1 : 0]) - T.mantissa_bits - T.bias + 1
    return x[T.width - 2 : T.mantissa_bits] - T.bias + 1

  # Round `x` to an integer in its own format, and keep its sign. An infinity or a NaN is returned unchanged.
  def round_to_integral(x, rounding_mode):
    T = format_of(x)
    if get_magnitude_bits(x) >= bits(T(2 ** T.mantissa_bits)):
      return x
    return T(copysign((s64 if T == f64 else s32)(x, round=rounding_mode, saturate=True, nan=0), x))

  def apply_rounding_op(op, x):
    rounding_mode = {"rndne": "even", "trunc": "zero", "floor": "down", "ceil": "up"}[op]
    return create_unspecified_nan(format_of(x), [x]) if isnan(x) else round_to_integral(flush_input(x), rounding_mode)

instructions:
  - syntax: v_ldexp_<type>
    summary: a * 2 ** b, rounded once.
    choices: {type: [f32, f16, f64]}
    let: {base_encoding: '"vop2 no_sdwa" if type == "f16" else "vop3"', exponent_type: 's16 if type == "f16" else s32'}
    encoding: base_encoding
    operands: {d: out type, a: type neg, b: exponent_type}
    options: {clamp: False, omod: 0}
    body: |
      limit = 2200 if D == f64 else 300  # clamping `b` to [-limit, limit] changes no result
      d = compute_float_result(D, flush_input(a) * 2 ** min(max(b, -limit), limit), [a], clamp, omod=omod)
    source: CDNA4 ISA, V_LDEXP_F32
    evidence: manual
    examples:
      - {asm: "v_ldexp_f32 v0, 1.0, v1", given: {v1: 0xffffff81}, expect: {v0: 0x00400000}}
      - {asm: "v_ldexp_f64 v[0:1], 1.0, v2", given: {v2: 0xfffffbce}, expect: {v0: 1, v1: 0}}

  - syntax: v_<op>_<type>
    summary: Rounds to an integer, and keeps the sign.
    choices: {op: [rndne, trunc, floor, ceil], type: [f32, f16, f64]}
    let: {encoding_limits: get_encoding_limits(type)}
    encoding: vop1 encoding_limits
    operands: {d: out type, a: type neg}
    options: {clamp: False, omod: 0}
    body: |
      d = apply_output_modifiers(apply_rounding_op(op, a), omod, clamp)
    source: CDNA4 ISA 12.8
    evidence: manual
    examples:
      - {asm: "v_rndne_f32 v0, v1", given: {v1: 0x40200000}, expect: {v0: 0x40000000}}
      - {asm: "v_ceil_f32 v0, -0.5", expect: {v0: 0x80000000}}
      - {asm: "v_floor_f64 v[0:1], 0xc0040000", expect: {v0: 0, v1: 0xc0080000}}

  - syntax: v_fract_<type>
    summary: a - floor(a), rounded according to MODE, and at most the largest value below 1.
    choices: {type: [f32, f16, f64]}
    let: {encoding_limits: get_encoding_limits(type)}
    encoding: vop1 encoding_limits
    operands: {d: out type, a: type neg}
    options: {clamp: False, omod: 0}
    body: |
      d = compute_float_result(D, flush_input(a) - round_to_integral(flush_input(a), "down"), [a], False, "exact")
      d = apply_output_modifiers(frombits(D, bits(D(1)) - 1) if bits(d) == bits(D(1)) else d, omod, clamp)
    source: CDNA4 ISA, V_FRACT_F32 and V_FRACT_F64; LLVM's lowering for the upper limit of f16
    evidence: manual
    weaker: {inferred: type == "f16"}
    examples:
      - {asm: "v_fract_f32 v0, 0xbfa00000", expect: {v0: 0x3f400000}}
      - {asm: "v_fract_f32 v0, 0x80800000", expect: {v0: 0x3f7fffff}}

  - syntax: v_frexp_mant_<type>
    summary: a, scaled by a power of two to a magnitude from 0.5 up to 1. Zero and infinity are kept.
    choices: {type: [f32, f16, f64]}
    let: {encoding_limits: get_encoding_limits(type)}
    encoding: vop1 encoding_limits
    operands: {d: out type, a: type neg}
    options: {clamp: False, omod: 0}
    body: |
      d = D(flush_input(a) / 2 ** get_frexp_exponent(flush_input(a)), nan=create_unspecified_nan(D, [a]))
      if is_signaling_nan(a) and open(1, "whether a NaN is quieted") == 0:
        d = a
      d = apply_output_modifiers(d, omod, clamp)
    source: CDNA4 ISA, V_FREXP_MANT_F32, which defines it as C's frexp
    evidence: manual
    examples:
      - {asm: "v_frexp_mant_f32 v0, 0xc0c00000", expect: {v0: 0xbf400000}}

  - syntax: v_frexp_exp_<integer>_<type>
    summary: The e for which |a| is from 2 ** (e - 1) up to 2 ** e; 0 for zero, infinity and NaN.
    choices: {integer: [i32, i16], type: [f32, f16, f64]}
    let: {encoding_limits: get_encoding_limits(type)}
    encoding: vop1 encoding_limits
    operands: {d: out integer, a: type neg}
    only: (integer == "i16") == (type == "f16")
    body: |
      d = get_frexp_exponent(flush_input(a))
    source: CDNA4 ISA, V_FREXP_EXP_I32_F32, which defines it as C's frexp
    evidence: manual
    examples:
      - {asm: "v_frexp_exp_i32_f32 v0, 4.0", expect: {v0: 3}}
      - {asm: "v_frexp_exp_i32_f64 v0, 1", expect: {v0: 0xfffffbcf}}
