# yaml-language-server: $schema=../schema.json
version: 2
dialect: amd

instructions:
  - syntax: s_bitcmp<value>_<type>
    summary: Sets SCC to whether bit b of a is 0, or 1.
    choices: {value: ["0", "1"], type: [b32, b64]}
    encoding: sop
    operands: {a: type, b: b32}
    body: |
      set_state("scc", a[b & A.width - 1] == (1 if value == "1" else 0))
    source: CDNA4 ISA 12.4
    evidence: manual
    examples:
      - {asm: "s_bitcmp1_b32 4, 34", expect: {scc: 1}}

  - syntax: s_bitset<value>_<type>
    summary: Clears or sets bit a of d.
    choices: {value: ["0", "1"], type: [b32, b64]}
    encoding: sop
    operands: {d: inout type, a: b32}
    body: |
      mask = 1 << (a & D.width - 1)
      d = d | mask if value == "1" else d & (mask ^ D.max)
    source: CDNA4 ISA 12.3
    evidence: manual
    examples:
      - {asm: "s_bitset0_b32 s0, 31", given: {s0: 0xbf800000}, expect: {s0: 0x3f800000}}

  - syntax: s_bfm_<type>
    summary: A mask of a bits, from bit b up.
    choices: {type: [b32, b64]}
    encoding: sop
    operands: {d: out type, a: b32, b: b32}
    body: |
      d = (1 << (a & D.width - 1)) - 1 << (b & D.width - 1)
    source: CDNA4 ISA 12.1
    evidence: manual
    examples:
      - {asm: "s_bfm_b32 s0, 8, 23", expect: {s0: 0x7f800000}}

  - syntax: s_bcnt<value>_i32_<type>
    summary: The number of bits that are 0, or 1. SCC indicates whether the result is not zero.
    choices: {value: ["0", "1"], type: [b32, b64]}
    encoding: sop
    operands: {d: out b32, a: type}
    body: |
      one_count = sum(split(a, u1, A.width))
      d = update_scc(D, one_count if value == "1" else A.width - one_count)
    source: CDNA4 ISA 12.3
    evidence: manual
    examples:
      - {asm: "s_bcnt1_i32_b64 s0, -1", expect: {s0: 64, scc: 1}}

  - syntax: s_<op>_i32_<type>
    summary: Counts the zeros above the highest set bit (flbit, clz) or below the lowest (ff1, ctz); -1 for 0.
    choices: {op: [flbit, clz, ff1, ctz], type: [b32, b64, u32, u64]}
    encoding: sop
    operands: {d: out b32, a: type}
    only: (op == "clz") == (type in ("u32", "u64"))
    targets: op in ("flbit", "ff1") or gen >= 11
    body: |
      d = count_zero_bits(a, op in ("flbit", "clz"))
    source: CDNA4 ISA 12.3
    evidence: manual
    examples:
      - {asm: "s_ff1_i32_b64 s0, s[2:3]", given: {s2: 0, s3: 4}, expect: {s0: 34}}

  - syntax: s_<op>_i32<suffix>
    summary: Counts the top bits that equal the sign bit; -1 if all do.
    choices: {op: [flbit, cls], suffix: ["", _i64]}
    let: {T: s64 if suffix else s32}
    encoding: sop
    operands: {d: out b32, a: T}
    targets: op == "flbit" or gen >= 11
    body: |
      d = count_sign_bits(a)
    source: CDNA4 ISA 12.3
    evidence: manual
    examples:
      - {asm: "s_flbit_i32 s0, 0xffff3333", expect: {s0: 16}}
