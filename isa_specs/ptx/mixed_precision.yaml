# yaml-language-server: $schema=../schema.json
version: 2
dialect: ptx

sets:
  fp8_quads: [e4m3x4, e5m2x4]
  narrow_quads: [e4m3x4, e5m2x4, e2m3x4, e3m2x4, e2m1x4, e2m1p4x4, ue8m0x4]

functions: |
  def get_quad_register_type(type):
    return "b4x4" if type == "e2m1x4" else "b8x4"

  def decode_quad_element(type, x):
    T = e2m1 if type == "e2m1p4x4" else element(type)
    return frombits(T, x[T.width - 1 : 0])

  def round_quad_element(T, exact, satfinite):
    result = T(exact, saturate=satfinite, nan=get_canonical_nan(T), overflow=nan if T == e4m3 and not satfinite else None)
    return create_unspecified_nan(T) if isnan(result) else result

instructions:
  - syntax: <op>{.<rnd>}{.sat}.f32.<type>
    summary: Arithmetic in f32, with 16-bit first operands.
    choices: {op: [add, sub, fma], type: [f16, bf16]}
    let: {factor_type: type if op == "fma" else None}
    operands: {d: out f32, a: type, b: factor_type, c: f32}
    illegal:
      fma requires a rounding modifier such as .rn: op == "fma" and not rnd
    targets: sm >= 100
    body: |
      if op == "fma":
        exact = a * b + c
      else:
        x, z = [a, c] if rnd else maybe_fused([a, c], [a, c])
        exact = x + z if op == "add" else x - z
      d = clamp_result(round_result(f32, exact, rnd, False), sat)
    source: PTX ISA 9.7.5
    evidence: manual
    examples:
      - {asm: "add.rn.f32.f16 d, a, 1.0;", given: {a: 0x3800}, expect: {d: 0x3fc00000}}

  - syntax: <op>{.<rnd>}.f32x2.<type>.f32x2
    summary: Adds or subtracts pairs in f32, with a 16-bit first operand.
    choices: {op: [add, sub], type: [f16x2, bf16x2]}
    operands: {d: out f32x2, a: type, c: f32x2}
    targets: is_sm107_family()
    elementwise: true
    body: |
      x, z = [a, c] if rnd else maybe_fused([a, c], [a, c])
      d = round_result(f32, x + z if op == "add" else x - z, rnd, False)
    source: PTX ISA 9.4, sections 9.7.5.1-2
    evidence: manual
    examples:
      - {asm: "sub.rn.f32x2.f16x2.f32x2 d, a, c;", given: {a: 0x38004000, c: 0x3f8000003f800000}, expect: {d: 0xbf0000003f800000}}

  - syntax: fma.<rnd>.f32x2.<type>.f32x2.f32x2
    summary: Multiplies and adds pairs exactly, with a 16-bit first operand, and rounds once.
    choices: {type: [f16x2, bf16x2]}
    operands: {d: out f32x2, a: type, b: f32x2, c: f32x2}
    targets: is_sm107_family()
    elementwise: true
    body: |
      d = round_result(f32, a * b + c, rnd, False)
    source: PTX ISA 9.4, section 9.7.5.3
    evidence: manual
    examples:
      - {asm: "fma.rn.f32x2.bf16x2.f32x2.f32x2 d, a, b, b;", given: {a: 0x40003f00, b: 0x3f8000003f800000}, expect: {d: 0x404000003fc00000}}

  - syntax: <op>.rz{.ftz}.<type>.f32x2.f32x2
    summary: >-
      Adds, subtracts or multiplies pairs of f32, and truncates the results to 16 bits. The manual does not say what .ftz
      flushes, so it is unspecified whether subnormal operands are flushed, and whether subnormal results are.
    choices: {op: [add, sub, mul], type: [f16x2, bf16x2]}
    operands: {d: out type, a: f32x2, c: f32x2}
    illegal:
      .ftz is required for f16x2 and invalid for bf16x2: ftz != (type == "f16x2")
    targets: is_sm107_family()
    elementwise: true
    body: |
      x, z = a, c
      if ftz:
        if open(1, ".ftz flushes the operands", 1):
          x, z = flush_subnormal(a, True), flush_subnormal(c, True)
      d = round_result(D, {"add": x + z, "sub": x - z, "mul": x * z}[op], "rz", False)
      if ftz:
        if open(1, ".ftz flushes the result", 1):
          d = flush_subnormal(d, True)
    source: PTX ISA 9.4, section 9.7.5
    evidence: manual
    examples:
      - {asm: "add.rz.bf16x2.f32x2.f32x2 d, a, a;", given: {a: 0x3f80ffffbf80ffff}, expect: {d: 0x4000c000}}

  - syntax: <op>{.ftz}.<type>.f32x2.f32x2
    summary: The preceding instructions without .rz.
    choices: {op: [add, sub], type: [f16x2, bf16x2]}
    only: ftz == (type == "f16x2")
    targets: is_sm107_family()
    undefined: >-
      its result is unknown, because the PTX manual defines it only with .rz, and ptxas 13.5 parses it but fails to
      generate code
    source: ptxas 13.5
    evidence: vendor

  - syntax: mul.<types>
    summary: Multiplies a pair by a pair of the other 16-bit type.
    choices: {types: [f16x2.f16x2.bf16x2, bf16x2.bf16x2.f16x2]}
    targets: is_sm107_family()
    undefined: its result is unknown, because the PTX manual does not say how the second operand is rounded when it is converted
    source: PTX ISA 9.4, section 9.7.5.4
    evidence: manual

  - syntax: <op>{.rn}{.satfinite}.<dtype>.<atype>
    summary: >-
      Adds or subtracts four elements, and rounds each once to fp8. c has the type of d. Overflow produces infinity in
      e5m2, NaN in e4m3, and with .satfinite the maximum finite value. The encoding of a NaN is unspecified.
    choices: {op: [add, sub], dtype: fp8_quads, atype: narrow_quads}
    let: {a_type: get_quad_register_type(atype)}
    operands: {d: out dtype, a: a_type register, c: dtype}
    targets: target in ("sm_100a", "sm_103a")
    min_version: {9.4: True}
    elementwise: true
    body: |
      x = decode_quad_element(atype, a)
      x, z = [x, c] if rn else maybe_fused([x, c], [x, c])
      d = round_quad_element(D, x + z if op == "add" else x - z, satfinite)
    source: PTX ISA 9.4, sections 9.7.6.1-2
    evidence: manual
    examples:
      - {asm: "sub.rn.e4m3x4.e2m1x4 d, a, c;", given: {a: 0x7420, c: 0x38383838}, expect: {d: 0x4a3800b8}}

  - syntax: <op>{.rn}{.satfinite}.<dtype>.<atype>.<btype>
    summary: Multiplies four elements, and rounds each once to fp8 like add. fma first adds c, which has the type of d.
    choices: {op: [mul, fma], dtype: fp8_quads, atype: narrow_quads, btype: narrow_quads}
    let:
      a_type: get_quad_register_type(atype)
      b_type: get_quad_register_type(btype)
      c_type: dtype if op == "fma" else None
    operands: {d: out dtype, a: a_type register, b: b_type register, c: c_type}
    targets: target in ("sm_100a", "sm_103a")
    min_version: {9.4: True}
    elementwise: true
    body: |
      product = decode_quad_element(atype, a) * decode_quad_element(btype, b)
      d = round_quad_element(D, product + c if c_type else product, satfinite)
      d = d if rn or c_type else fusable(d, product)
    source: PTX ISA 9.4, sections 9.7.6.3-4
    evidence: manual
    examples:
      - {asm: "mul.rn.satfinite.e4m3x4.e2m1x4.e4m3x4 d, a, b;", given: {a: 0x7a21, b: 0x7e404040}, expect: {d: 0x7ec04038}}
