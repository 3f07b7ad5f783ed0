# yaml-language-server: $schema=../schema.json
version: 2
dialect: ptx

sets:
  signs: [u32, s32]

functions: |
  def split_elements(x, width, count):
    return split(x, format(f"{'s' if format_of(x).signed else 'u'}{width}"), count)

instructions:
  - syntax: dp4a.<atype>.<btype>
    summary: Adds the dot product of four bytes to c.
    choices: {atype: signs, btype: signs}
    operands: {d: out u32, a: atype, b: btype, c: u32}
    targets: sm >= 61
    body: |
      x, y = split_elements(a, 8, 4), split_elements(b, 8, 4)
      d = c + sum(x[k] * y[k] for k in range(4))
    source: PTX ISA 9.7.1.23
    evidence: measured
    chip: H100
    examples:
      - {asm: "dp4a.s32.u32 d, 0x01ff0203, 0x01010101, 100;", expect: {d: 105}}

  - syntax: dp2a.<half>.<atype>.<btype>
    summary: Adds the dot product of the two halves of a and two bytes of b to c.
    choices: {half: [lo, hi], atype: signs, btype: signs}
    operands: {d: out u32, a: atype, b: btype, c: u32}
    targets: sm >= 61
    body: |
      x, y = split_elements(a, 16, 2), split_elements(b, 8, 4)
      d = c + sum(x[k] * y[k + (2 if half == "hi" else 0)] for k in range(2))
    source: PTX ISA 9.7.1.24
    evidence: measured
    chip: H100
    examples:
      - {asm: "dp2a.hi.u32.u32 d, 0x00020003, 0x0a010000, 0;", expect: {d: 23}}

  - syntax: v<op><n>.<dtype>.<atype>.<btype>{.sat}{.add}
    summary: >-
      Works on each half or byte. With .add, the results are summed onto c. The selectors and masks that the
      operands can carry, such as a.b0123, are not supported.
    choices:
      op: [add, sub, avrg, absdiff, min, max]
      n: ["2", "4"]
      dtype: signs
      atype: signs
      btype: signs
    let: {guard_qualifier: '"leaky" if add and n == "4" else None'}
    operands: {d: out dtype guard_qualifier, a: atype register, b: btype register, c: b32 register}
    illegal:
      .sat and .add are mutually exclusive: sat and add
    body: |
      width = 16 if n == "2" else 8
      x, y, results = split_elements(a, width, 32 // width), split_elements(b, width, 32 // width), []
      for k in range(32 // width):
        total = x[k] + y[k]
        result = {"add": total, "sub": x[k] - y[k], "avrg": total + (total >= 0) >> 1,
             "absdiff": abs(x[k] - y[k]), "min": min(x[k], y[k]), "max": max(x[k], y[k])}[op]
        results += [saturate_integer(format(f"{'s' if D.signed else 'u'}{width}"), result) if sat else result]
      d = c + sum(results) if add else join(results, width)
    source: PTX ISA 9.7.18.2
    evidence: measured
    chip: H100
    examples:
      - asm: vsub4.u32.u32.u32.sat d, a, b, a;
        given: {a: 0x10080400, b: 0x08080808}
        expect: {d: 0x08000000}

  - syntax: vset<n>.<atype>.<btype>.<test>{.add}
    summary: Compares each half or byte, which produces 1 or 0. With .add, the results are summed onto c.
    choices: {n: ["2", "4"], atype: signs, btype: signs, test: [eq, ne, lt, le, gt, ge]}
    operands: {d: out u32, a: atype register, b: btype register, c: b32 register}
    body: |
      width = 16 if n == "2" else 8
      x, y, results = split_elements(a, width, 32 // width), split_elements(b, width, 32 // width), []
      for k in range(32 // width):
        results += [{"eq": x[k] == y[k], "ne": x[k] != y[k], "lt": x[k] < y[k], "le": x[k] <= y[k], "gt": x[k] > y[k],
                     "ge": x[k] >= y[k]}[test]]
      d = c + sum(results) if add else join(results, width)
    source: PTX ISA 9.4, SIMD video instructions
    evidence: manual
    examples:
      - {asm: "vset4.s32.u32.lt d, a, b, a;", given: {a: 0x80057f00, b: 0x0005ff01}, expect: {d: 0x01000101}}
      - {asm: "vset2.u32.u32.ne.add d, a, b, b;", given: {a: 0x00010002, b: 0x00000003}, expect: {d: 5}}

  - syntax: cvt.pack.sat.<narrow_type>.s32{.b32}
    summary: >-
      Saturates two integers and packs them, b lowest. Types below 16 bits fill the remaining bits with c, shifted
      left.
    choices: {narrow_type: [u16, s16, u8, s8, u4, s4, u2, s2]}
    let: {c_type: '"b32" if b32 else None'}
    operands: {d: out u32 wider, a: s32 wider, b: s32 wider, c: c_type wider}
    illegal:
      .b32 is required for types below 16 bits and invalid for 16-bit types: b32 != (element(narrow_type).width < 16)
    targets: sm >= (75 if element(narrow_type).width < 8 else 72)
    min_version: {6.5: True}
    body: |
      T = element(narrow_type)
      d = join([saturate_integer(T, b), saturate_integer(T, a)], T.width) | (c << 2 * T.width if b32 else 0)
    source: PTX ISA 9.7.9.22
    evidence: measured
    chip: H100
    examples:
      - {asm: "cvt.pack.sat.s4.s32.b32 d, 100, -3, 0xab;", expect: {d: 0xab7d}}
