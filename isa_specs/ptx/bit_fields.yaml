# yaml-language-server: $schema=../schema.json
version: 2
dialect: ptx

functions: |
  def build_mask(bit_count):
    return (1 << bit_count) - 1

  def extend_field(x, length, is_signed):
    # Return the low `length` bits of `x`, sign-extended if `is_signed`.
    sign = x[max(length, 1) - 1] if is_signed and length > 0 else 0
    return (x & build_mask(length)) - (sign << length)

instructions:
  - syntax: bfe.<type>
    summary: Extracts c bits of a, starting at bit b. A signed type sign-extends the field.
    choices: {type: [u32, u64, s32, s64]}
    operands: {d: out type, a: type, b: u32 byte, c: u32 byte}
    body: |
      start, length = (b[7:0], c[7:0]) if D.width == 32 else (b, c)
      d = extend_field(a >> min(start, D.width), min(length, D.width), D.signed)
    source: PTX ISA 9.7.1.19
    evidence: measured
    chip: H100
    examples:
      - {asm: "bfe.s32 d, 0x00000f80, 4, 8;", expect: {d: 0xfffffff8}}

  - syntax: bfi.<type>
    summary: Inserts the low `length` bits of a into b, starting at bit `start`.
    choices: {type: [b32, b64]}
    operands: {d: out type, a: type, b: type, start: u32 byte, length: u32 byte}
    body: |
      if D.width == 32:
        start, length = start[7:0], length[7:0]
      start = min(start, D.width)
      d = blend(build_mask(min(length, D.width)) << start, a << start, b)
    source: PTX ISA 9.7.1.20
    evidence: measured
    chip: H100
    examples:
      - {asm: "bfi.b32 d, 0xab, 0x11111111, 8, 8;", expect: {d: 0x1111ab11}}

  - syntax: szext.<mode>.<type>
    summary: Extends the low b bits of a.
    choices: {mode: [wrap, clamp], type: [u32, s32]}
    operands: {d: out type, a: type, b: u32}
    targets: sm >= 70
    min_version: {7.6: True}
    body: |
      d = extend_field(a, b[4:0] if mode == "wrap" else min(b, 32), D.signed)
    source: PTX ISA 9.7.1.21
    evidence: measured
    chip: H100
    examples:
      - {asm: "szext.wrap.s32 d, 0x18, 4;", expect: {d: 0xfffffff8}}

  - syntax: bmsk.<mode>.b32
    summary: A mask of b bits, from bit a.
    choices: {mode: [wrap, clamp]}
    operands: {d: out b32, a: u32, b: u32}
    targets: sm >= 70
    min_version: {7.6: True}
    body: |
      start, length = [v[4:0] if mode == "wrap" else min(v, 32) for v in (a, b)]
      d = build_mask(length) << start
    source: PTX ISA 9.7.1.22
    evidence: measured
    chip: H100
    examples:
      - {asm: "bmsk.clamp.b32 d, 4, 8;", expect: {d: 0xff0}}

  - syntax: bfind{.shiftamt}.<type>
    summary: >-
      The index of the most significant bit that differs from the sign or, with .shiftamt, its distance from the top
      bit; -1 if there is none.
    choices: {type: [u32, u64, s32, s64]}
    operands: {d: out u32, a: type}
    body: |
      length = bit_length(~a if a < 0 else a)
      d = -1 if length == 0 else A.width - length if shiftamt else length - 1
    source: PTX ISA 9.7.1.16
    evidence: measured
    chip: H100
    examples:
      - {asm: "bfind.u32 d, 0x00012345;", expect: {d: 16}}

  - syntax: <op>.<type>
    summary: Counts the bits that are set, or the leading zeros.
    choices: {op: [popc, clz], type: [b32, b64]}
    operands: {d: out u32, a: type}
    body: |
      d = sum(split(a, b1, A.width)) if op == "popc" else A.width - bit_length(a)
    source: PTX ISA 9.7.1.14-15
    evidence: measured
    chip: H100
    examples:
      - {asm: "popc.b32 d, 0xf0f1; clz.b32 z, 0xf0f1;", expect: {d: 9, z: 16}}

  - syntax: brev.<type>
    summary: Reverses the bits.
    choices: {type: [b32, b64]}
    operands: {d: out type, a: type}
    body: |
      d = join([a[A.width - 1 - k] for k in range(A.width)], 1)
    source: PTX ISA 9.7.1.18
    evidence: measured
    chip: H100
    examples:
      - {asm: "brev.b32 d, 6;", expect: {d: 0x60000000}}
