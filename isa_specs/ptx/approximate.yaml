# yaml-language-server: $schema=../schema.json
version: 2
dialect: ptx

# Each body equals the machine code that ptxas generates around the unit of approximate_unit.yaml. The scaling of
# extreme operands is implicit for powers, because their approximations have an unbounded exponent.
functions: |
  def round_to_f32(exact):
    return f32(exact, nan=get_canonical_nan(f32))

  def evaluate_foldable(evaluate, x):
    # The optimizer replaces the unit's result for a constant by the correctly rounded one: `evaluate(x, True)`.
    # The assembler sets `literal` if `x` is a copy of an immediate, and `is_argument` if it is a copy or a
    # conversion of an argument.
    if literal == None and (is_argument or not is_constant(x)):
      return evaluate(x, False)
    constant = x if literal == None else frombits(f32, literal)
    if bits(x) != bits(constant):
      return evaluate(x, False)
    is_folded = open(1, "folded by ptxas", literal != None, uniform=True)
    return evaluate(constant, True) if is_folded else evaluate(constant, False)

  def has_subnormal_reciprocal(x):
    return x[30:0] > bits(f32(2 ** 126))

  def get_reciprocal_scale(x, ftz):
    # The factor that moves `x` into the range in which both it and its reciprocal are normal.
    return f32(0.25) if has_subnormal_reciprocal(x) else f32(2 ** 24) if not ftz and is_subnormal_or_zero(x) else f32(1)

  def flush_reciprocal_operand(x):
    return replace_sign(f32(inf), signbit(x)) if has_subnormal_reciprocal(x) and not isnan(x) else x

  def evaluate_reciprocal(x, is_folded):
    x = flush_subnormal(x, ftz)
    x = flush_reciprocal_operand(x) if flushes_reciprocal else x
    if not is_constant(x):
      return approximate_rcp(x)
    scale = get_reciprocal_scale(x, False)
    return round_to_f32((1 / x if is_folded else approximate_rcp(x)) / scale) * scale

  def evaluate_root(x, is_folded):
    x = flush_subnormal(x, ftz)
    result = round_to_f32(approximate_sqrt(x) if op == "sqrt" else approximate_rsqrt(x))
    return round_to_f32(sqrt(x if op == "sqrt" else 1 / x)) if is_folded and 0 < x < inf else result

  def evaluate_ex2(x, is_folded):
    is_halved = not ftz and x < -126
    x = round_to_f32(x / 2) if is_halved else x
    y = flush_subnormal(round_to_f32(fold_function("exp2", x)), True) if is_folded else round_to_f32(approximate_ex2(x))
    return round_to_f32(y * y) if is_halved else y

  def evaluate_lg2(x, is_folded):
    is_scaled = not ftz and is_subnormal_or_zero(x)
    x = round_to_f32(x * 2 ** 24) if is_scaled else flush_subnormal(x, ftz)
    y = round_to_f32(fold_function("log2", x) if is_folded else approximate_lg2(x))
    return round_to_f32(y - 24) if is_scaled else y

  def cancel_reciprocal(result, x, flushes):
    # Between .ftz instructions, rcp(rcp(y)) may become y, and rcp(ex2(y)) may become ex2(-y).
    for label in ("rcp", "ex2"):
      is_result, is_negated, y, _ = find_operands(x, label)
      if is_result and not is_negated:
        if open(1, f"merged with the {label} before it", uniform=True):
          result = flush_value(f32, y, flushes) if label == "rcp" else approximate_ex2(round_to_f32(-y))
    return result

  def record_product(result, x, y, ftz):
    # The expansion ends with an ordinary multiply, which may be merged with its consumer and lose its .ftz.
    return fusable(record_operands(result, f"mul {ftz}", x, y), flush_subnormal(x, ftz) * y)

instructions:
  - syntax: rcp.approx{.ftz}.f32
    summary: Approximates the reciprocal.
    operands: {d: out f32, a: f32}
    let: {literal: None, is_argument: False, flushes_reciprocal: ftz}
    body: |
      reciprocal = evaluate_foldable(evaluate_reciprocal, a)
      if ftz:
        d = round_to_f32(cancel_reciprocal(reciprocal, a, False))
        if find_operands(a, "rcp")[0] and isnan(d):
          d = create_unspecified_nan(f32)
        d = d if is_constant(d) else record_operands(d, "rcp", a, a)
      else:
        scale = get_reciprocal_scale(a, False)
        d = record_product(round_to_f32(reciprocal), scale, reciprocal / scale, False)
    source: PTX ISA 9.7.3.13
    evidence: measured
    chip: H200
    weaker: {inferred: sm != 90}
    examples:
      - {asm: "rcp.approx.ftz.f32 d, a;", given: {a: 0x40800000}, expect: {d: 0x3e800000}}

  - syntax: div.<precision>{.ftz}.f32
    summary: >-
      Multiplies `a` by the approximate reciprocal of `b`. With .approx, that reciprocal is 0 if it would be subnormal.
    choices: {precision: [approx, full]}
    operands: {d: out f32, a: f32, b: f32}
    let: {literal: None, is_argument: False, flushes_reciprocal: precision == "approx"}
    body: |
      reciprocal, scale = evaluate_foldable(evaluate_reciprocal, b), get_reciprocal_scale(b, ftz)
      if flushes_reciprocal:
        reciprocal = cancel_reciprocal(reciprocal, b, True) if ftz else reciprocal
        scale = f32(1) if has_subnormal_reciprocal(b) else scale
      d = round_result(f32, flush_subnormal(a, ftz) * reciprocal, None, ftz)
      d = record_product(d, round_to_f32(restore_factor(a, ftz) * scale), reciprocal / scale, ftz)
      if is_constant(b) and not is_argument:
        factor = round_to_f32(reciprocal)
        d = record_range(multiply_by_constant(d, a, factor, None, ftz, True), "mul", a, factor)
    source: PTX ISA 9.7.3.8
    evidence: measured
    chip: H200
    weaker: {inferred: sm != 90}
    examples:
      - {asm: "div.full.f32 d, a, b;", given: {a: 0x7f000000, b: 0x7f000000}, expect: {d: 0x3f800000}}
      - {asm: "div.approx.f32 d, a, b;", given: {a: 0x7f000000, b: 0x7f000000}, expect: {d: 0}}

  - syntax: <op>.approx{.ftz}.f32
    summary: Approximates the square root or its reciprocal.
    choices: {op: [sqrt, rsqrt]}
    operands: {d: out f32, a: f32}
    let: {literal: None, is_argument: False}
    body: |
      d = evaluate_foldable(evaluate_root, a)
    source: PTX ISA 9.7.3.15-16
    evidence: measured
    chip: H200
    weaker: {inferred: sm != 90}
    examples:
      - {asm: "rsqrt.approx.f32 d, a;", given: {a: 0x40000000}, expect: {d: 0x3f3504f2}}

  - syntax: ex2.approx{.ftz}.f32
    summary: Approximates 2 to the power `a`. A subnormal result is the square of the result for `a` / 2.
    operands: {d: out f32, a: f32}
    let: {literal: None, is_argument: False}
    body: |
      d = evaluate_foldable(evaluate_ex2, a)
      d = record_operands(record_operands(d, "ex2", a, a) if ftz else d, "range", 0, inf)
    source: PTX ISA 9.7.3.21
    evidence: measured
    chip: H200
    weaker: {inferred: sm != 90}
    examples:
      - {asm: "ex2.approx.f32 d, a;", given: {a: 0xc3150000}, expect: {d: 1}}

  - syntax: lg2.approx{.ftz}.f32
    summary: Approximates the logarithm to base 2.
    operands: {d: out f32, a: f32}
    let: {literal: None, is_argument: False}
    body: |
      d = evaluate_foldable(evaluate_lg2, a)
    source: PTX ISA 9.7.3.20
    evidence: measured
    chip: H200
    weaker: {inferred: sm != 90}
    examples:
      - {asm: "lg2.approx.f32 d, a;", given: {a: 0x3f800001}, expect: {d: 0x3495f600}}

  - syntax: tanh.approx.<type>
    summary: Approximates the hyperbolic tangent. A 16-bit result is truncated from the f32 result.
    choices: {type: [f32, f16, f16x2, bf16, bf16x2]}
    operands: {d: out type, a: type}
    targets: sm >= (90 if D == bf16 else 75)
    min_version: {7.0: True}
    let: {D: element(type)}
    elementwise: true
    body: |
      d = D(approximate_tanh(a if D == f32 else round_to_f32(a)), round="zero", nan=get_canonical_nan(D))
      if D == f32:
        d = record_operands(d, "range", -1, 1)
    source: PTX ISA 9.7.3.22, 9.7.4.9
    evidence: measured
    chip: H200
    weaker: {inferred: sm != 90}
    examples:
      - {asm: "tanh.approx.f32 d, a;", given: {a: 0x3f800000}, expect: {d: 0x3f42f848}}

  - syntax: ex2.approx{.ftz}.<type>
    summary: Approximates 2 to the power `a` in f32, and truncates the result.
    choices: {type: [f16, f16x2, bf16, bf16x2]}
    operands: {d: out type, a: type}
    illegal:
      .ftz is required for bf16, and illegal for f16: ftz != (D == bf16)
    targets: sm >= (90 if D == bf16 else 75)
    min_version: {7.0: True}
    let: {D: element(type)}
    elementwise: true
    body: |
      d = D(approximate_ex2(round_to_f32(a)), round="zero", overflow=inf, nan=get_canonical_nan(D))
    source: PTX ISA 9.7.4.10
    evidence: measured
    chip: H200
    weaker: {inferred: sm != 90}
    examples:
      - {asm: "ex2.approx.f16 d, a;", given: {a: 0x4000}, expect: {d: 0x4400}}

  - syntax: <op>.approx.ftz.f64
    summary: >-
      Approximates the reciprocal or the reciprocal square root of the high word of `a`. The significand is that of
      the f32 result, truncated to 20 fraction bits.
    choices: {op: [rcp, rsqrt]}
    operands: {d: out f64, a: f64}
    body: |
      exponent, sign = a[62:52], a[63] << 31
      scale = exponent - 1023 if op == "rcp" else exponent - 1023 >> 1
      x = frombits(f32, (127 if op == "rcp" else 128 - exponent[0]) << 23 | a[51:32] << 3)
      estimate = round_to_f32(approximate_rcp(x) if op == "rcp" else approximate_rsqrt(x))
      high = (bits(estimate) >> 3) + (1023 - 127 - scale << 20)
      if exponent == 0:
        high = sign | 0x7ff00000
      elif a[62:32] > 0x7ff00000 or (op == "rsqrt" and sign != 0):
        high = 0x7fffffff
      else:
        high = sign | (0 if exponent == 2047 or high < 1 << 20 else high[30:0])
      d = frombits(f64, high << 32)
    source: PTX ISA 9.7.3.14, 9.7.3.17
    evidence: measured
    chip: H100
    weaker: {inferred: sm != 90}
    examples:
      - {asm: "rcp.approx.ftz.f64 d, a;", given: {a: 0x0018000000000000}, expect: {d: 0x7fc5555500000000}}
      - {asm: "rsqrt.approx.ftz.f64 d, a;", given: {a: 0x0018000000000000}, expect: {d: 0x5fda20bd00000000}}

  - syntax: <op>.approx{.ftz}.<type>
    summary: The other approximate functions.
    choices: {op: [sin, cos, rcp, rsqrt], type: [f32, f64]}
    only: (op in ("sin", "cos")) == (type == "f32") and (type == "f32" or not ftz)
    illegal:
      rcp.approx.f64 requires .ftz: op == "rcp" and not ftz
    undefined: NVIDIA specifies only an error bound, and the result bits have not been modeled
    source: PTX ISA 9.7.3.14, 9.7.3.16-19
    evidence: manual
