# yaml-language-server: $schema=../schema.json
version: 2
dialect: ptx

instructions:
  - syntax: <op>.<part>{.cc}.<type>
    summary: >-
      Multi-word multiply-add: adds c to half of a product. madc reads the carry flag, and .cc writes it.
    choices: {op: [mad, madc], part: [lo, hi], type: [u32, s32, u64, s64]}
    operands: {d: out type, a: type, b: type, c: type}
    only: cc or op == "madc"
    min_version: {4.3: cc and element(type).width == 64}
    body: |
      half = a * b >> D.width if part == "hi" else a * b
      d = half[D.width - 1 : 0] + bits(c) + (state("CC.CF") if op == "madc" else 0)
      if cc:
        set_state("CC.CF", d[D.width])
    source: PTX ISA 9.7.2.5-6
    evidence: measured
    chip: H100
    examples:
      - {asm: "mad.lo.cc.u32 lo, -1, -1, -1; madc.hi.u32 hi, -1, -1, 0;", expect: {lo: 0, hi: 0xffffffff}}

  - syntax: fns.b32
    summary: >-
      The position of the n-th set bit of the mask, counting up from the base or, for a negative n, down. With n = 0,
      only the base itself counts. All ones if there is none.
    operands: {d: out b32, mask: b32, base: u32, n: s32}
    min_version: {5.1: True}
    body: |
      d, set_bit_count = -1, 0
      for step in range(32):
        position = base[4:0] + (step if n > 0 else -step)
        is_set = 0 <= position < 32 and mask[position[4:0]] == 1
        set_bit_count += is_set
        if is_set and (set_bit_count == abs(n) or (n == 0 and step == 0)):
          d = position
      if n == -2 ** 31:  # the measured result, for every mask
        d = 0
      if base > 31:
        d = open(32, "a base above 31", -1)
    source: PTX ISA 9.7.1.17
    evidence: measured
    chip: H100
    examples:
      - {asm: "fns.b32 d, 0xcdd0846b, 28, 0x80000000;", expect: {d: 0}}
      - {asm: "fns.b32 up, 0xaaaaaaaa, 2, 1; fns.b32 down, 0xaaaaaaaa, 2, -1;", expect: {up: 3, down: 1}}
      - {asm: "fns.b32 far, 0xaaaaaaaa, 3, 3; fns.b32 none, 0xaaaaaaaa, 2, 0;", expect: {far: 7, none: 0xffffffff}}

  - syntax: clmad.<part>.u64
    summary: The low or the high half of the carryless product of a and b, with c added by exclusive or.
    choices: {part: [lo, hi]}
    operands: {d: out u64, a: u64, b: u64, c: u64}
    targets: sm >= 80
    min_version: {9.3: True}
    body: |
      product = 0
      for k in range(64):
        product = product ^ (b << k if a[k] else 0)
      d = (product[63:0] if part == "lo" else product[127:64]) ^ c
    source: PTX ISA 9.4, section 9.7.1.5
    evidence: manual
    examples:
      - {asm: "clmad.lo.u64 d, 3, 7, 1; clmad.hi.u64 e, 6, 0x8000000000000000, 0;", expect: {d: 8, e: 3}}
