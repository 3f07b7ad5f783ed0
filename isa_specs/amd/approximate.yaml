# yaml-language-server: $schema=../schema.json
version: 2
dialect: amd

sets:
  approximated: [rcp, rsq, sqrt, exp, log]

functions: |
  def compute_exact_function(op, x):
    if op in ("exp", "log"):
      return compute_function(f"{op}2", f32(x))
    return 1 / x if op == "rcp" else sqrt(x if op == "sqrt" else 1 / x)

  # Return the value of `op` at `x` if `direction` is "nearest", and otherwise the first value of the format whose
  # magnitude is "above" or "below" the exact result. Special results are exact.
  def round_function(op, direction, x):
    T, exact = format_of(x), compute_exact_function(op, x)
    nearest, truncated = T(exact), T(exact, round="zero")
    if op == "rsq":
      nearest = T(1 / x) if iszero(x) else nearest
    if direction == "nearest":
      return nearest
    is_exact = bits(T(exact, round="up")) == bits(T(exact, round="down"))
    neighbor = bits(truncated) + 1 if direction == "above" else bits(truncated) - (1 if is_exact else 0)
    is_special = isnan(nearest) or isinf(nearest) or (is_exact and iszero(nearest))
    return nearest if is_special else frombits(T, neighbor[T.width - 1 : 0])

  def round_f32_function(op, direction, x):
    result = round_function(op, direction, x)
    # The manuals promise that one Newton-Raphson step rounds a reciprocal correctly, which excludes one neighbor.
    if op == "rcp" and direction == "below" and x[22:0] == 0x7fffff:
      return round_function(op, "nearest", x)
    return f32.min_normal if op == "exp" and x == -126 and direction == "below" else flush_denormal(result)

  def approximate_in_direction(op, direction, x):
    if format_of(x) != f32:
      return round_function(op, direction, x)
    name, flush_error = {"rsq": "rsqrt", "exp": "exp2", "log": "log2", "rcp": "rcp", "sqrt": "sqrt"}[op], 2 ** -126
    return f32(approximate_function(name, round_f32_function, x, op, direction, relative_error=2 ** -23,
                                    absolute_error=flush_error if op == "exp" else 0))

  # Return `op` of the flushed operand `x`, within 1 ulp. The manuals' functional examples are exact.
  def approximate_to_one_ulp(op, x, starts_division):
    T = format_of(x)
    if starts_division:
      add_note("assuming that LLVM's integer division sequence corrects the error of its reciprocal")
      return approximate_in_direction(op, "nearest", x)
    choice = open_function(2, f"the error of {op}_{T.name}", x)
    choice = 0 if iszero(x) or x == {"rcp": -2, "rsq": 4, "sqrt": 4, "exp": 0, "log": 1}[op] else choice
    nearest, above, below = [approximate_in_direction(op, item, x) for item in ("nearest", "above", "below")]
    return nearest if choice == 0 else above if choice == 1 else below

  # Return `op` of the flushed f64 `x`, within 2 ** 29 ulp.
  def approximate_f64(op, x):
    nearest = round_function(op, "nearest", x)
    error = min(max(frombits(s32, open_function(32, f"the error of {op}_f64", x)), -2 ** 29), 2 ** 29)
    magnitude = f64(abs(nearest) + error * 2 ** (max(nearest[62:52], 1) - 1075))
    if error == 0 or iszero(nearest) or isinf(nearest) or isnan(nearest):
      return nearest
    return frombits(f64, signbit(nearest) << 63 | (0 if signbit(magnitude) else bits(magnitude)))

  # f32 denormals are always flushed. The other formats follow MODE. The assembler sets `starts_division` for the
  # reciprocal of a compiler's integer division.
  def compute_approximation(op, a, starts_division=False):
    T = format_of(a)
    x = flush_denormal(a) if T == f32 else flush_input(a)
    result = approximate_f64(op, x) if T == f64 else approximate_to_one_ulp(op, x, starts_division)
    result = flush_denormal(result) if T == f32 else flush_output(result)
    if T == f16 and state("MODE.FP16_OVFL") == 1 and isinf(result) and not isinf(x):
      # An exact infinity is not an overflow according to the manuals, but AMD's model clamps it.
      if not iszero(x) or open(1, "whether FP16_OVFL applies", 1) == 1:
        result = get_max_finite(T, signbit(result))
    is_invalid = isnan(x) or (op in ("rsq", "sqrt", "log") and x < 0)
    return create_unspecified_nan(T, [a], f"NaN bits of {op}_{T.name}") if is_invalid else result

instructions:
  - syntax: v_<op>_<type>
    summary: >-
      1 / a (rcp), 1 / sqrt(a) (rsq), sqrt(a), 2 ** a (exp) or log2(a) (log). The result is an unspecified function
      of a within 1 ulp, or within 2 ** 29 ulp for f64.
    choices: {op: approximated, type: [f32, f16, f64]}
    let: {encoding_limits: get_encoding_limits(type), starts_division: False}
    encoding: vop1 encoding_limits
    operands: {d: out type, a: type neg}
    options: {clamp: False, omod: 0}
    only: type != "f64" or op not in ("exp", "log")
    body: |
      d = apply_output_modifiers(compute_approximation(op, a, starts_division), omod, clamp)
    source: CDNA4 ISA 12.8, whose functional examples are the examples here
    evidence: manual
    examples:
      - {asm: "v_rcp_f32 v0, -2.0", expect: {v0: 0xbf000000}}
      - {asm: "v_rsq_f32 v0, v1", given: {v1: 0x80000000}, expect: {v0: 0xff800000}}
      - {asm: "v_sqrt_f16 v0, 4.0", given: {v0: 0}, expect: {v0: 0x4000}}
      - {asm: "v_exp_f32 v0, v1", given: {v1: 0x80000000}, expect: {v0: 0x3f800000}}
      - {asm: "v_log_f32 v0, 1.0", expect: {v0: 0}}
      - {asm: "v_rcp_f64 v[0:1], 0", expect: {v0: 0, v1: 0x7ff00000}}

  - syntax: v_rcp_iflag_f32
    summary: The result of v_rcp_f32. It raises other exceptions, and begins an integer division.
    let: {starts_division: False}
    encoding: vop1
    operands: {d: out f32, a: f32 neg}
    options: {clamp: False, omod: 0}
    body: |
      d = apply_output_modifiers(compute_approximation("rcp", a, starts_division), omod, clamp)
    source: CDNA4 ISA, V_RCP_IFLAG_F32, which gives no error bound. LLVM substitutes it for V_RCP_F32
    evidence: inferred
    examples:
      - {asm: "v_rcp_iflag_f32 v0, 0", expect: {v0: 0x7f800000}}

  - syntax: v_s_<op>_<type>
    summary: The result of the vector instruction, for one scalar and regardless of EXEC.
    choices: {op: approximated, type: [f32, f16]}
    let: {starts_division: False}
    encoding: vop3
    operands: {d: out b32 scalar data, a: type neg scalar}
    options: {clamp: False, omod: 0}
    targets: gen == 12
    body: |
      d = bits(apply_output_modifiers(compute_approximation(op, a, starts_division), omod, clamp))
    source: RDNA4 ISA 7.10. rocjitsu reports that gfx12's scalar and vector results are equal
    evidence: manual
    examples:
      - {asm: "v_s_sqrt_f32 s0, s1", given: {s1: 0x40800000}, expect: {s0: 0x40000000}}
      - {asm: "v_s_rcp_f16 s0, s0", given: {s0: 0x1234c000}, expect: {s0: 0xb800}}

  - syntax: v_<op>_<type>
    summary: Approximate functions without an error bound.
    choices: {op: [rcp, rsq, sqrt, exp, log, sin, cos, tanh], type: floats}
    only: type == "bf16" or op in ("sin", "cos", "tanh")
    targets: family == "cdna5" or (type != "bf16" and op != "tanh")
    undefined: it is an approximation for which the manual gives no error bound
    source: CDNA4 ISA 12.8; CDNA5 ISA, V_TANH_F32 and V_RCP_BF16
    evidence: manual
