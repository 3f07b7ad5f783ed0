# yaml-language-server: $schema=../schema.json
version: 2
dialect: ptx

functions: |
  def apply_logic_op(op, p, q):
    return {"and": p & q, "or": p | q, "xor": p ^ q}[op]

  def apply_truth_table(table, a, b, c):
    # Each result bit is bit 4a + 2b + c of `table`. The loop multiplexes on `c`, then `b`, then `a`.
    rows = [0xffffffff * table[row] for row in range(8)]
    for x in (c, b, a):
      rows = [blend(x, rows[row + 1], rows[row]) for row in range(0, len(rows), 2)]
    return rows[0]

instructions:
  - syntax: <op>.<type>
    summary: Bitwise logic.
    choices: {op: [and, or, xor], type: [pred, b16, b32, b64]}
    operands: {d: out type, a: type, b: type}
    body: |
      d = apply_logic_op(op, a, b)
    source: PTX ISA 9.7.8.1-3
    evidence: measured
    chip: H100
    examples:
      - {asm: "xor.b32 d, 0xff00, 0x0ff0;", expect: {d: 0xf0f0}}

  - syntax: <op>.<type>
    summary: not flips every bit. cnot returns 1 for zero, and 0 for anything else.
    choices: {op: [not, cnot], type: [pred, b16, b32, b64]}
    operands: {d: out type, a: type}
    illegal:
      cnot does not support .pred: op == "cnot" and type == "pred"
    body: |
      d = a ^ D.max if op == "not" else a == 0
    source: PTX ISA 9.7.8.4-5
    evidence: measured
    chip: H100
    examples:
      - {asm: "not.b16 d, 0x00ff;", expect: {d: 0xff00}}

  - syntax: lop3.b32
    summary: Any bitwise function of three values. The table is that function of 0xf0, 0xcc and 0xaa.
    operands: {d: out b32, a: b32, b: b32, c: b32, table: b8 constant}
    min_version: {4.3: True}
    body: |
      d = apply_truth_table(table, a, b, c)
    source: PTX ISA 9.7.8.6
    evidence: measured
    chip: H100
    examples:
      - {asm: "lop3.b32 d, 0x12345678, 0x000f000f, 0x64006400, 0xea;", expect: {d: 0x64046408}}

  - syntax: lop3.<logic_op>.b32
    summary: lop3, with a predicate that combines q with whether the result is non-zero. Written d|p.
    choices: {logic_op: [and, or]}
    operands: {dp: out b33 pair, a: b32, b: b32, c: b32, table: b8 constant, q: pred}
    targets: sm >= 70
    min_version: {8.2: True}
    body: |
      d = apply_truth_table(table, a, b, c)
      dp = d | apply_logic_op(logic_op, d != 0, q) << 32
    source: PTX ISA 9.7.8.6
    evidence: measured
    chip: H100
    examples:
      - {asm: "lop3.or.b32 d|p, 6, 3, 0, 0xc0, 0;", expect: {d: 2, p: 1}}

  - syntax: <op>.<type>
    summary: Shifts by b, which is not reduced modulo the width. A signed shr copies the sign.
    choices: {op: [shl, shr], type: [b16, b32, b64, u16, u32, u64, s16, s32, s64]}
    let: {count_qualifier: '"converted" if element(type).width == 64 else None'}
    operands: {d: out type, a: type, b: u32 count_qualifier}
    illegal:
      shl requires .b16, .b32 or .b64: 'op == "shl" and type not in ("b16", "b32", "b64")'
    body: |
      d = a << min(b, D.width) if op == "shl" else a >> min(b, D.width)
    source: PTX ISA 9.7.8.8-9
    evidence: measured
    chip: H100
    examples:
      - {asm: "shr.s32 d, -8, 100;", expect: {d: 0xffffffff}}

  - syntax: shf.<direction>.<mode>.b32
    summary: Shifts the 64 bits of b:a. A left shift keeps the upper word, and a right shift the lower.
    choices: {direction: [l, r], mode: [wrap, clamp]}
    operands: {d: out b32, a: b32, b: b32, c: u32}
    body: |
      shift_count = c[4:0] if mode == "wrap" else min(c, 32)
      d = join([a, b], 32) >> (32 - shift_count if direction == "l" else shift_count)
    source: PTX ISA 9.7.8.7
    evidence: measured
    chip: H100
    examples:
      - {asm: "shf.r.wrap.b32 d, 0x11223344, 0x55667788, 40;", expect: {d: 0x88112233}}
