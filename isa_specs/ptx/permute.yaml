# yaml-language-server: $schema=../schema.json
version: 2
dialect: ptx

instructions:
  - syntax: prmt.b32
    summary: >-
      Selects four of eight bytes: 0-3 are a's and 4-7 are b's. Each nibble of c selects one byte of d. If the
      nibble's bit 3 is set, the byte's sign fills the result.
    operands: {d: out b8x4, a: b32, b: b32, c: b32}
    body: |
      source = split(a, b8, 4) + split(b, b8, 4)
      for k in range(4):
        selector = c[4 * k + 3 : 4 * k]
        byte = source[selector[2:0]]
        d[k] = (0xff if byte[7] else 0) if selector[3] else bits(byte)
    source: PTX ISA 9.7.9.7
    evidence: measured
    chip: H100
    examples:
      - {asm: "prmt.b32 d, 0x33221100, 0x64646464, 0x5150;", expect: {d: 0x64116400}}
      - {asm: "prmt.b32 d, 0x00008000, 0, 0x9991;", expect: {d: 0xffffff80}}

  - syntax: prmt.b32.<mode>
    summary: Selects four of eight bytes by a fixed pattern, which the low two bits of c shift.
    choices: {mode: [f4e, b4e, rc8, ecl, ecr, rc16]}
    operands: {d: out b8x4, a: b32, b: b32, c: b32}
    body: |
      source, n = split(a, b8, 4) + split(b, b8, 4), c[1:0]
      for k in range(4):
        d[k] = source[{"f4e": n + k, "b4e": (n - k) & 7, "rc8": n, "ecl": max(n, k), "ecr": min(n, k),
                       "rc16": 2 * n[0] + k % 2}[mode]]
    source: PTX ISA 9.7.9.7
    evidence: measured
    chip: H100
    examples:
      - {asm: "prmt.b32.f4e d, 0x33221100, 0x77665544, 1;", expect: {d: 0x44332211}}
