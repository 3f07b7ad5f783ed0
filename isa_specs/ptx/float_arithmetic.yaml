# yaml-language-server: $schema=../schema.json
version: 2
dialect: ptx

sets:
  arithmetic_floats: [f16, f16x2, bf16, bf16x2, f32, f32x2, f64]

instructions:
  - syntax: <op>{.<rnd>}{.ftz}{.sat}.<type>
    summary: >-
      Adds, subtracts or multiplies, and rounds once. ptxas may merge an instruction without a rounding modifier into
      the instruction that uses its result. For f32x2, ptxas 13.0 does so even with a rounding modifier.
    choices: {op: [add, sub, mul], type: arithmetic_floats}
    operands: {d: out type, a: type, b: type}
    illegal:
      16-bit arithmetic supports only .rn: D.width == 16 and rnd not in (None, "rn")
      .ftz and .sat require f16 or f32: (ftz or sat) and D not in (f16, f32)
      f32x2 does not support .sat: sat and type == "f32x2"
    targets: sm >= (100 if type == "f32x2" else 90 if D == bf16 else 53 if D == f16 else 50)
    let:
      D: element(type)
      is_scalar: count(type) == 1 or D == f32  # ptxas splits f32x2 on some targets
      is_rounded: rnd != None and type != "f32x2"
    elementwise: true
    body: |
      x, y = flush_subnormal(a, ftz), flush_subnormal(b, ftz)
      if op == "mul":
        d = round_result(D, x * y, rnd, ftz)
        if not (is_rounded or sat):
          if D == f32:
            d = record_operands(d, f"mul {ftz}", restore_factor(a, ftz), restore_factor(b, ftz))
          d = fusable(d, x * y)
        if rnd in (None, "rn") and is_constant(b):
          d = multiply_by_constant(d, a, b, rnd if is_rounded else None, ftz, is_scalar)
        if rnd in (None, "rn") and is_constant(a):
          d = multiply_by_constant(d, b, a, rnd if is_rounded else None, ftz, is_scalar)
      else:
        if not is_rounded:
          x, y = maybe_fused([a, b], [x, y])
        d = round_result(D, x + y if op == "add" else x - y, rnd, ftz)
        if D == f32 and not (is_rounded or ftz or sat):
          d = record_addends(d, op, a, b)
        if is_scalar and not is_rounded:
          d = cancel_doubling(cancel_doubling(d, a, b, False, op, ftz), b, a, op == "sub", op, ftz)
      d = saturate_in_range(d if is_rounded else record_range(d, op, a, b), sat)
    source: PTX ISA 9.7.3.3-5, 9.7.4.1-3
    evidence: measured
    chip: H100
    weaker: {manual: type == "f32x2"}
    examples:
      - {asm: "sub.f16x2 d, a, b;", given: {a: 0x640f6400, b: 0x64086408}, expect: {d: 0x4700c800}}
      - {asm: "mul.ftz.f32 d, 0f3F7FFFFF, 0f00800000;", expect: {d: 0}}
      - {asm: "add.rm.f32 d, 1.0, -1.0;", expect: {d: 0x80000000}}
      - {asm: "mul.rn.f32x2 d, a, a;", given: {a: 0x40400000bfc00000}, expect: {d: 0x4110000040100000}}

  - syntax: <op>.<rnd>{.ftz}{.sat}{.relu}.<type>
    summary: >-
      Multiplies and adds exactly, and rounds once. For f32x2, ptxas 13.0 treats it as mul if c is the constant -0, and as
      add if a factor is the constant 1.
    choices: {op: [fma, mad], type: arithmetic_floats}
    operands: {d: out type, a: type, b: type, c: type}
    only: op == "mad" or D != bf16 or rnd == "rn" or ftz or sat
    illegal:
      mad requires f32 or f64: op == "mad" and type not in ("f32", "f64")
      16-bit arithmetic supports only .rn: D.width == 16 and rnd != "rn"
      .ftz and .sat require f16 or f32: (ftz or sat) and D not in (f16, f32)
      .relu requires a 16-bit type and excludes .sat: relu and (sat or D.width > 16)
      f32x2 does not support .sat: sat and type == "f32x2"
    targets: sm >= (100 if type == "f32x2" else 80 if relu or D == bf16 else 53 if D == f16 else 50)
    let: {D: element(type)}
    elementwise: true
    body: |
      x, y, z = [flush_subnormal(operand, ftz) for operand in (a, b, c)]
      if type == "f32x2" and is_constant_one(b):
        x, z = maybe_fused([a, c], [x, z])
      elif type == "f32x2" and is_constant_one(a):
        y, z = maybe_fused([b, c], [y, z])
      d = clamp_result(round_result(D, x * y + z, rnd, ftz), sat, relu)
      if type == "f32x2" and is_constant(c) and bits(c) == 0x80000000:
        d = fusable(d, x * y)
    source: PTX ISA 9.7.3.6-7, 9.7.4.4
    evidence: measured
    chip: H100
    weaker: {manual: type == "f32x2"}
    examples:
      - {asm: "fma.rn.f16 d, a, b, c;", given: {a: 0x39c0, b: 0xc3fe, c: 0x07fe}, expect: {d: 0xc1bf}}

  - syntax: fma.<rnd>{.relu}.<type>
    summary: >-
      The manual has only .rn for bf16. ptxas 13.0 accepts the other roundings and does not implement them. For bf16x2
      it rounds to nearest. For bf16 it reads the operands as f16, rounds to f32 and then to f16, and drops .relu.
    choices: {rnd: [rz, rm, rp], type: [bf16, bf16x2]}
    operands: {d: out type, a: type, b: type, c: type}
    targets: sm >= 80
    elementwise: true
    body: |
      if type == "bf16x2":
        d = clamp_result(round_result(D, a * b + c, "rn", False), False, relu)
      else:
        x, y, z = [frombits(f16, bits(v)) for v in (a, b, c)]
        d = frombits(D, bits(round_result(f16, round_result(f32, x * y + z, rnd, False), "rn", False)))
    source: Observed on the device; not documented in the manual
    evidence: measured
    chip: H100
    weaker: {inferred: sm != 90}
    examples:
      - {asm: "fma.rz.bf16 d, a, a, a;", target: sm_90, given: {a: 0x3c00}, expect: {d: 0x4000}}

  - syntax: fma.rn.oob{.sat}{.relu}.<type>
    summary: >-
      Like fma, but the result is +0 if an operand is the NaN with which a tensor copy fills out-of-bounds elements. The
      manual does not give that NaN's encoding, so it is unspecified whether a NaN operand has this effect.
    choices: {type: [f16, f16x2, bf16, bf16x2]}
    operands: {d: out type, a: type, b: type, c: type}
    illegal:
      .sat requires f16 and excludes .relu: sat and (relu or element(type) != f16)
    targets: sm >= 90
    min_version: {8.1: True}
    elementwise: true
    body: |
      d = clamp_result(round_result(D, a * b + c, "rn", False), sat, relu)
      if isnan(a) or isnan(b) or isnan(c):
        if open(1, "the operand is the out-of-bounds NaN"):
          d = D(0)
    source: PTX ISA 9.4, section 9.7.4.4
    evidence: manual
    examples:
      - {asm: "fma.rn.oob.f16 d, a, a, a;", given: {a: 0x4000}, expect: {d: 0x4600}}

  - syntax: <op>.<rnd>{.ftz}.<type>
    summary: Divides, or takes the reciprocal, and rounds once.
    choices: {op: [div, rcp], type: [f32, f64]}
    let: {dividend_type: type if op == "div" else None}
    operands: {d: out type, a: dividend_type, b: type}
    illegal:
      div.ftz requires f32: ftz and type == "f64" and op == "div"
    body: |
      flush = ftz and D == f32
      d = round_result(D, (flush_subnormal(a, flush) if op == "div" else 1) / flush_subnormal(b, flush), rnd, flush)
    source: PTX ISA 9.7.3.8, 9.7.3.13
    evidence: measured
    chip: H100
    examples:
      - {asm: "div.rn.f32 d, 1.0, 3.0;", expect: {d: 0x3eaaaaab}}

  - syntax: sqrt.<rnd>{.ftz}.<type>
    summary: Takes the square root, and rounds once.
    choices: {type: [f32, f64]}
    operands: {d: out type, a: type}
    illegal:
      sqrt.ftz requires f32: ftz and type == "f64"
    body: |
      d = D(sqrt(flush_subnormal(a, ftz)), round=get_rounding_mode(rnd), nan=get_result_nan(D))
    source: PTX ISA 9.7.3.15
    evidence: measured
    chip: H200
    examples:
      - {asm: "sqrt.rn.f32 d, 2.0;", expect: {d: 0x3fb504f3}}
      - {asm: "sqrt.rp.f32 d, 2.0;", expect: {d: 0x3fb504f4}}
