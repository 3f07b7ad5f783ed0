# yaml-language-server: $schema=../schema.json
version: 2
dialect: ptx

functions: |
  def get_double_width_type(type):
    return f"{'s' if element(type).signed else 'u'}{2 * element(type).width}"

  def has_byte_arithmetic():
    return specific and (sm == 107 or sm >= 120)

instructions:
  - syntax: <op>{.sat}.<type>
    summary: Adds or subtracts. The result wraps, unless .sat is present.
    choices: {op: [add, sub], type: [u16, u32, u64, s16, s32, s64, u16x2, s16x2, u8x4, s8x4]}
    let: {is_recent: count(type) == 4 or (sat and type != "s32")}
    operands: {d: out type, a: type, b: type}
    illegal:
      .sat requires a 32-bit operand: sat and count(type) * element(type).width != 32
      sub does not support .sat for u32: op == "sub" and sat and type == "u32"
      sub has no form for pairs: op == "sub" and count(type) == 2
    targets: has_byte_arithmetic() if is_recent else sm >= 90 or count(type) == 1
    min_version: {8.0: count(type) == 2, 9.2: is_recent}
    elementwise: true
    body: |
      d = a + b if op == "add" else a - b
      if sat:
        d = saturate_integer(D, d)
    source: PTX ISA 9.7.1.1-2
    evidence: measured
    chip: H100
    weaker: {manual: is_recent}
    examples:
      - {asm: "add.sat.s32 d, 0x7fffffff, 1;", expect: {d: 0x7fffffff}}
      - {asm: "sub.sat.s8x4 d, a, b;", given: {a: 0x807f0500, b: 0x01ff0301}, expect: {d: 0x807f02ff}}

  - syntax: <op>{.cc}.<type>
    summary: Multi-word addition or subtraction. addc and subc read the carry flag, and .cc writes it.
    choices: {op: [add, sub, addc, subc], type: [u32, s32, u64, s64]}
    operands: {d: out type, a: type, b: type}
    only: cc or op in ("addc", "subc")
    min_version: {4.3: cc and element(type).width == 64}
    body: |
      # The flag holds the inverse of a borrow: subtraction adds the complement.
      carry = state("CC.CF") if op in ("addc", "subc") else op == "sub"
      d = bits(a) + (bits(b) if op in ("add", "addc") else (~bits(b))[D.width - 1 : 0]) + carry
      if cc:
        set_state("CC.CF", d[D.width])
    source: PTX ISA 9.7.2.1-4
    evidence: measured
    chip: H100
    examples:
      - {asm: "add.cc.u32 lo, -1, 1; addc.u32 hi, 5, 0;", expect: {lo: 0, hi: 6}}
      - {asm: "sub.cc.u32 lo, 0, 1; subc.u32 hi, 5, 0;", expect: {lo: 0xffffffff, hi: 4}}

  - syntax: <op>.<part>{.sat}.<type>
    summary: The low half, the high half or all bits of a product; mad adds c to it.
    choices: {op: [mul, mad], part: [lo, hi, wide], type: integers}
    let:
      result_type: get_double_width_type(type) if part == "wide" else type
      addend_type: result_type if op == "mad" else None
    operands: {d: out result_type, a: type, b: type, c: addend_type}
    illegal:
      .wide requires a 16-bit or 32-bit type: part == "wide" and element(type).width == 64
      .sat is valid only on mad.hi.s32: sat and not (op == "mad" and part == "hi" and type == "s32")
    body: |
      d = (a * b >> A.width if part == "hi" else a * b) + (c if op == "mad" else 0)
      if sat:
        d = saturate_integer(D, d)
    source: PTX ISA 9.7.1.3-4
    evidence: measured
    chip: H100
    examples:
      - {asm: "mul.hi.s32 d, -2, 3;", expect: {d: 0xffffffff}}

  - syntax: <op>.<part>{.sat}.<type>
    summary: Multiplies the low 24 bits, and keeps bits 31:0 or 47:16; mad24 adds c to that.
    choices: {op: [mul24, mad24], part: [lo, hi], type: [u32, s32]}
    let: {addend_type: type if op == "mad24" else None}
    operands: {d: out type, a: type, b: type, c: addend_type}
    illegal:
      .sat is valid only on mad24.hi.s32: sat and not (op == "mad24" and part == "hi" and type == "s32")
    body: |
      x, y = [frombits(s24 if D.signed else u24, v[23:0]) for v in (a, b)]
      d = (x * y >> 16 if part == "hi" else x * y) + (c if op == "mad24" else 0)
      if sat:
        d = saturate_integer(D, d)
    source: PTX ISA 9.7.1.5-6
    evidence: measured
    chip: H100
    examples:
      - {asm: "mul24.lo.u32 d, 0xff000002, 3;", expect: {d: 6}}

  - syntax: <op>.<type>
    summary: The quotient, rounded towards zero, or the remainder. The result of division by zero is unspecified.
    choices: {op: [div, rem], type: integers}
    operands: {d: out type, a: type, b: type}
    body: |
      magnitude = abs(a) // max(abs(b), 1)
      quotient = -magnitude if (a < 0) != (b < 0) else magnitude
      d = open(D.width, "division by zero", -1) if b == 0 else quotient if op == "div" else a - quotient * b
    source: PTX ISA 9.7.1.8-9
    evidence: measured
    chip: H100
    examples:
      - {asm: "div.s32 d, -7, 2; rem.s32 r, -7, 2;", expect: {d: 0xfffffffd, r: 0xffffffff}}

  - syntax: sad.<type>
    summary: Adds the absolute difference of a and b to c.
    choices: {type: integers}
    operands: {d: out type, a: type, b: type, c: type}
    body: |
      d = c + abs(a - b)
    source: PTX ISA 9.7.1.7
    evidence: measured
    chip: H100
    examples:
      - {asm: "sad.s32 d, -2, 3, 10;", expect: {d: 15}}

  - syntax: <op>.<type>
    summary: The absolute value or the negation. The minimum integer is unchanged.
    choices: {op: [abs, neg], type: [s16, s32, s64, s8x4]}
    operands: {d: out type, a: type}
    illegal:
      abs has no packed form: op == "abs" and type == "s8x4"
    targets: type != "s8x4" or has_byte_arithmetic()
    min_version: {9.2: type == "s8x4"}
    elementwise: true
    body: |
      d = abs(a) if op == "abs" else -a
    source: PTX ISA 9.7.1.10-11
    evidence: measured
    chip: H100
    weaker: {manual: type == "s8x4"}
    examples:
      - {asm: "abs.s16 d, -32768;", expect: {d: 0x8000}}
      - {asm: "neg.s8x4 d, a;", given: {a: 0x807f0100}, expect: {d: 0x8081ff00}}

  - syntax: <op>{.relu}.<type>
    summary: The minimum or maximum. With .relu, a negative result becomes 0.
    choices: {op: [min, max], type: [u16, u32, u64, s16, s32, s64, u16x2, s16x2, u8x4, s8x4]}
    operands: {d: out type, a: type, b: type}
    illegal:
      .relu requires s32, s16x2 or s8x4: 'relu and type not in ("s32", "s16x2", "s8x4")'
    targets: has_byte_arithmetic() if count(type) == 4 else sm >= 90 or (count(type) == 1 and not relu)
    min_version: {8.0: count(type) == 2 or relu, 9.2: count(type) == 4}
    elementwise: true
    body: |
      d = min(a, b) if op == "min" else max(a, b)
      if relu:
        d = max(d, 0)
    source: PTX ISA 9.7.1.12-13
    evidence: measured
    chip: H100
    weaker: {manual: count(type) == 4}
    examples:
      - {asm: "min.relu.s32 d, -5, 3;", expect: {d: 0}}
      - {asm: "max.u8x4 d, a, b;", given: {a: 0x807f0500, b: 0x01ff0301}, expect: {d: 0x80ff0501}}
