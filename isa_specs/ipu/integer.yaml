# yaml-language-server: $schema=../schema.json
version: 2
dialect: ipu

functions: |
  def apply_logic_op(op, x, y):
    return {"and": x & y, "andc": x & ~y, "or": x | y, "xor": x ^ y, "xnor": ~(x ^ y)}[op]

instructions:
  - syntax: <op>
    summary: Wrapping arithmetic. min and max are signed, and cmpeq returns 1 or 0.
    choices: {op: [add, min, max, cmpeq]}
    operands: {d: out s32 m, x: s32 m, y: s32 m z16 s16}
    body: |
      d = {"add": x + y, "min": min(x, y), "max": max(x, y), "cmpeq": x == y}[op]
    source: Tile Vertex ISA, add, min, max and cmpeq
    evidence: manual
    examples:
      - {asm: "add $m0, $m1, -2", given: {$m1: 1}, expect: {$m0: 0xffffffff}}
      - {asm: "min $m0, $m1, 65535; max $m2, $m1, 5", given: {$m1: 0x80000000}, expect: {$m0: 0x80000000, $m2: 5}}
      - {asm: "cmpeq $m0, $m1, -1", given: {$m1: 0xffffffff}, expect: {$m0: 1}}

  - syntax: sub
    summary: x minus y. With a constant y it is the assembler's macro for adding -y.
    operands: {d: out s32 m, x: s32 m, y: s32 m minus_s16}
    body: |
      d = x - y
    source: Tile Vertex ISA, sub; Colossus LLVM, sub_immediate.s
    evidence: manual
    examples:
      - {asm: "sub $m0, $m1, 32768", given: {$m1: 0x8008}, expect: {$m0: 8}}

  - syntax: sub
    summary: A constant minus a register.
    operands: {d: out s32 m, x: s32 z16 s16, y: s32 m}
    body: |
      d = x - y
    source: Tile Vertex ISA, sub
    evidence: manual
    examples:
      - {asm: "sub $m0, 8, $m1", given: {$m1: 9}, expect: {$m0: 0xffffffff}}

  - syntax: <op>
    summary: The low word of the signed product; or 1 if x is less than y as signed numbers.
    choices: {op: [mul, cmpslt]}
    operands: {d: out s32 m, x: s32 m, y: s32 m s16}
    body: |
      d = x * y if op == "mul" else x < y
    source: Tile Vertex ISA, mul and cmpslt
    evidence: manual
    examples:
      - {asm: "mul $m0, $m1, -48; cmpslt $m2, $m0, 0", given: {$m1: 2}, expect: {$m0: 0xffffffa0, $m2: 1}}

  - syntax: <op>
    summary: 1 if x is less than y as unsigned numbers; or 1 if they differ.
    choices: {op: [cmpult, cmpne]}
    let: {immediate_qualifier: '"z16" if op == "cmpult" else None'}
    operands: {d: out u32 m, x: u32 m, y: u32 m immediate_qualifier}
    body: |
      d = x < y if op == "cmpult" else x != y
    source: Tile Vertex ISA, cmpult and cmpne
    evidence: manual
    examples:
      - {asm: "cmpult $m0, $m1, 7; cmpne $m2, $m1, $mzero", given: {$m1: 0xffffffff}, expect: {$m0: 0, $m2: 1}}

  - syntax: abs
    summary: The magnitude of a signed word.
    operands: {d: out s32 m, x: s32 m}
    body: |
      d = open(32, "abs of the minimum integer", 2 ** 31) if x == s32.min else abs(x)
    source: Tile Vertex ISA, abs
    evidence: manual
    examples:
      - {asm: "abs $m0, $m1", given: {$m1: 0xfffffffb}, expect: {$m0: 5}}

  - syntax: <op>
    summary: Shifts left, right, or right with the sign. The result of a count above 31 is unspecified.
    choices: {op: [shl, shr, shrs]}
    let: {type: '"s32" if op == "shrs" else "u32"'}
    operands: {d: out u32 m, x: type m, count: u32 m z12}
    body: |
      d = (x << count[4:0] if op == "shl" else x >> count[4:0])[31:0]
      if count > 31:
        d = open(32, "a shift by more than 31")
    source: Tile Vertex ISA, shl, shr and shrs
    evidence: manual
    examples:
      - asm: "shl $m0, $m3, 1; shr $m1, $m3, 4; shrs $m2, $m3, 4"
        given: {$m3: 0x80000010}
        expect: {$m0: 0x20, $m1: 0x08000001, $m2: 0xf8000001}

  - syntax: <op>
    summary: Bitwise logic on $m registers. andc is x & ~y.
    choices: {op: [and, andc, or, xor, xnor]}
    let:
      low_qualifier: 'None if op in ("xor", "xnor") else "z12"'
      high_qualifier: '"top12" if op == "or" else None'
    operands: {d: out b32 m, x: b32 m, y: b32 m low_qualifier high_qualifier}
    body: |
      d = apply_logic_op(op, x, y)
    source: Tile Vertex ISA, and, andc, or, xor and xnor
    evidence: manual
    examples:
      - {asm: "or $m0, $m1, 0xabc00000; andc $m0, $m0, 3", given: {$m1: 0xf}, expect: {$m0: 0xabc0000c}}
      - {asm: "xnor $m0, $m1, $m2", given: {$m1: 0xc, $m2: 0xa}, expect: {$m0: 0xfffffff9}}

  - syntax: <op>{<wide>}
    summary: Bitwise logic on $a registers or pairs. andc is x & ~y.
    choices: {op: [and, andc, or], wide: ["64"]}
    let:
      type: '"b64" if wide else "b32"'
      low_qualifier: 'None if wide else "z12"'
      high_qualifier: 'None if wide else "top12"'
    operands: {d: out type a, x: type a, y: type a low_qualifier high_qualifier}
    body: |
      d = apply_logic_op(op, x, y)
    source: Tile Vertex ISA, and, andc, or and their 64-bit forms
    evidence: manual
    examples:
      - {asm: "and $a0, $a1, 0x7f800000", given: {$a1: 0xbfc00000}, expect: {$a0: 0x3f800000}}
      - {asm: "andc64 $a0:1, $a0:1, $a2:3", given: {"$a0:1": 0xf0000000f, "$a2:3": 0x100000008}, expect: {"$a0:1": 0xe00000007}}

  - syntax: not{<wide>}
    summary: Flips every bit of an $a register or pair.
    choices: {wide: ["64"]}
    let: {type: '"b64" if wide else "b32"'}
    operands: {d: out type a, x: type a}
    body: |
      d = ~x
    source: Tile Vertex ISA, not and not64
    evidence: manual
    examples:
      - {asm: "not $a0, $azero", expect: {$a0: 0xffffffff}}
