# yaml-language-server: $schema=../schema.json
version: 2
dialect: ptx

functions: |
  def select_min_max(op, x, y, propagates_nan):
    # -0 compares less than +0.
    x_is_less = x < y or (x <= y and signbit(x))
    selected = y if isnan(x) else x if isnan(y) else x if x_is_less == (op == "min") else y
    is_nan = (isnan(x) or isnan(y)) if propagates_nan else (isnan(x) and isnan(y))
    return get_result_nan(format_of(x)) if is_nan else selected

instructions:
  - syntax: <op>{.ftz}.<type>
    summary: Clears or flips the sign. A NaN input produces an unspecified NaN.
    choices: {op: [abs, neg], type: floats}
    let: {D: element(type)}
    operands: {d: out type, a: type}
    illegal:
      .ftz requires f16 or f32: 'ftz and D not in (f16, f32)'
    targets: sm >= (80 if D == bf16 else 53 if D == f16 else 50)
    min_version: {5.1: D == f16, 6.5: D == f16 and op == "abs"}
    elementwise: true
    body: |
      d = create_unspecified_nan(D) if isnan(a) else replace_sign(flush_subnormal(a, ftz), 0 if op == "abs" else not signbit(a))
      d = record_range(record_flush(mark_copy(d, a), a, ftz), op, a, None)
    source: PTX ISA 9.7.3.9-10, 9.7.4.5-6
    evidence: measured
    chip: H100
    examples:
      - {asm: "neg.f16x2 d, a;", given: {a: 0x3c008000}, expect: {d: 0xbc000000}}

  - syntax: copysign.<type>
    summary: Copies the sign of a to b.
    choices: {type: [f32, f64]}
    operands: {d: out type, a: type, b: type}
    body: |
      d = replace_sign(b, signbit(a))
    source: PTX ISA 9.7.3.2
    evidence: measured
    chip: H100
    examples:
      - {asm: "copysign.f32 d, -1.0, 2.0;", expect: {d: 0xc0000000}}

  - syntax: <op>{.ftz}{.NaN}{.xorsign.abs}.<type>
    summary: >-
      The minimum or maximum. A single NaN operand is ignored, unless .NaN is present. With .xorsign.abs, magnitudes
      are compared and the signs are multiplied.
    choices: {op: [min, max], type: floats}
    let: {D: element(type)}
    operands: {d: out type, a: type, b: type}
    illegal:
      .ftz requires f16 or f32: ftz and D not in (f16, f32)
      f64 does not support .NaN or .xorsign.abs: D == f64 and (NaN or xorsign_abs)
    targets: sm >= (86 if xorsign_abs else 80 if NaN or D.width == 16 else 50)
    min_version: {7.2: xorsign_abs}
    elementwise: true
    body: |
      x, y = flush_subnormal(a, ftz), flush_subnormal(b, ftz)
      if xorsign_abs:
        d = select_min_max(op, replace_sign(x, 0), replace_sign(y, 0), NaN)
        d = d if isnan(d) else replace_sign(d, signbit(a) ^ signbit(b))
      else:
        d = select_min_max(op, x, y, NaN)
      if isnan(a) and bits(a) == bits(b):  # ptxas turns min(x, x) into a move
        d = create_unspecified_nan(D)
      if is_same_operand(a, b):
        d = record_range(record_flush(d, a, ftz), "copy", a, None)
      if type in ("f16", "f32") and not (NaN or xorsign_abs):
        d = merge_clamp(merge_clamp(d, op, a, b, ftz), op, b, a, ftz)
    source: PTX ISA 9.7.3.11-12, 9.7.4.7-8
    evidence: measured
    chip: H100
    examples:
      - {asm: "max.f32 d, 0f7FC00000, -2.0;", expect: {d: 0xc0000000}}

  - syntax: <op>{.ftz}{.NaN}{.abs}.f32
    summary: The minimum or maximum of three values.
    choices: {op: [min, max]}
    operands: {d: out f32, a: f32, b: f32, c: f32}
    targets: sm >= 100
    min_version: {8.8: True}
    body: |
      x, y, z = [replace_sign(flush_subnormal(v, ftz), 0) if abs else flush_subnormal(v, ftz) for v in (a, b, c)]
      d = select_min_max(op, select_min_max(op, x, y, NaN), z, NaN)
    source: PTX ISA 9.7.3.11-12
    evidence: manual
    examples:
      - {asm: "max.abs.f32 d, 1.0, -4.0, 2.0;", expect: {d: 0x40800000}}
