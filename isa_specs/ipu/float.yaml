# yaml-language-server: $schema=../schema.json
version: 2
dialect: ipu

functions: |
  def flush_subnormal(x, should_flush):
    if x[30:23] == 0 and x[22:0] != 0:
      return frombits(f32, x[31] << 31) if should_flush else x
    return x

  def should_flush_subnormals():
    return open(1, "a subnormal f32 is flushed to zero", 1) == 1

instructions:
  - syntax: f32{v2}<op>
    summary: Arithmetic in f32, rounded to nearest even. Whether subnormals are flushed to zero is unspecified.
    choices: {op: [add, sub, mul]}
    let: {type: '"f32x2" if v2 else "f32"', broadcast_qualifier: '"B" if v2 else None'}
    operands: {d: out type a, x: type a broadcast_qualifier, y: type a}
    elementwise: true
    body: |
      check_float_mode()
      should_flush = should_flush_subnormals()
      x, y = flush_subnormal(x, should_flush), flush_subnormal(y, should_flush)
      exact = x + y if op == "add" else x - y if op == "sub" else x * y
      d = flush_subnormal(f32(exact, nan=create_unspecified_nan(f32)), should_flush_subnormals())
    source: Tile Vertex ISA, f32add, f32sub, f32mul and their vector forms
    evidence: manual
    examples:
      - {asm: "f32mul $a0, $a1, $a2", given: {$a1: 0x40400000, $a2: 0xbf000000}, expect: {$a0: 0xbfc00000}}
      - asm: f32v2sub $a0:1, $a2:B, $a4:5
        given: {$a2: 0x40400000, "$a4:5": 0x400000003f800000}
        expect: {"$a0:1": 0x3f80000040000000}

  - syntax: f32{v2}cmp<op>
    summary: All ones if the comparison holds, else zero. With a NaN only `ne` holds.
    choices: {op: [eq, ne, lt, le, gt, ge]}
    let: {type: '"f32x2" if v2 else "f32"', mask_type: '"b32x2" if v2 else "b32"', broadcast_qualifier: '"B" if v2 else None'}
    operands: {d: out mask_type a, x: type a broadcast_qualifier, y: type a}
    elementwise: true
    body: |
      check_float_mode()
      should_flush = should_flush_subnormals()
      x, y = flush_subnormal(x, should_flush), flush_subnormal(y, should_flush)
      equal = x <= y and x >= y
      result = {"eq": equal, "ne": not equal, "lt": x < y, "le": x <= y, "gt": x > y, "ge": x >= y}[op]
      d = 0xffffffff if result else 0
    source: Tile Vertex ISA, f32cmpeq and related instructions; poplibs for the mask; IEEE 754 for NaN
    evidence: inferred
    examples:
      - {asm: "f32cmpgt $a0, $a1, $a2", given: {$a1: 0x3f800000, $a2: 0xbf800000}, expect: {$a0: 0xffffffff}}
      - {asm: "f32cmpne $a0, $a1, $azero", given: {$a1: 0x80000000}, expect: {$a0: 0}}
