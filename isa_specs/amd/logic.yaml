# yaml-language-server: $schema=../schema.json
version: 2
dialect: amd

functions: |
  def apply_logic_op(op, a, b, all_ones):
    if op in ("andn2", "and_not1", "orn2", "or_not1"):
      b = b ^ all_ones
    result = a & b if op in ("and", "nand", "andn2", "and_not1") else a ^ b if op in ("xor", "xnor") else a | b
    return result ^ all_ones if op in ("nand", "nor", "xnor") else result

  def apply_truth_table(table, a, b, c, all_ones):
    rows = [all_ones if table[k] == 1 else 0 for k in range(8)]
    for x in [c, b, a]:
      rows = [blend(x, rows[2 * k + 1], rows[2 * k]) for k in range(len(rows) // 2)]
    return rows[0]

  def shift_bits(op, x, count):
    count = bits(count) & format_of(x).width - 1
    return x << count if op == "lshl" else x >> count

  def extract_field(x, low_bit, width):
    mask = (1 << width) - 1
    field = x >> low_bit & mask
    return field - 2 * (field & (mask + 1 >> 1)) if format_of(x).signed else field

  def reverse_bits(x, width=32):
    return join([x[width - 1 - k] for k in range(width)], 1)

  # Return the number of leading or trailing zeros of `x`, or -1 if `x` is 0.
  def count_zero_bits(x, is_leading):
    width = format_of(x).width
    return -1 if x == 0 else width - bit_length(x if is_leading else reverse_bits(x, width))

  def count_sign_bits(x):
    return -1 if x == 0 or x == -1 else format_of(x).width - bit_length(-1 - x if x < 0 else x)

instructions:
  - syntax: v_mov_<type>
    summary: Copies.
    choices: {type: [b32, b64, b16]}
    let: {encoding_limits: 'None if type == "b32" else "no_sdwa no_dpp named_halves"'}
    encoding: vop1 encoding_limits
    operands: {d: out type, a: type}
    targets: '{"b32": True, "b64": family in ("cdna3", "cdna4", "cdna5"), "b16": gen >= 11}[type]'
    body: |
      d = a
    source: CDNA4 ISA 12.8
    evidence: manual
    examples:
      - {asm: "v_mov_b32 v0, 448.0", expect: {v0: 0x43e00000}}
      - {asm: "v_mov_b32_sdwa v0, v1 dst_sel:BYTE_2 src0_sel:BYTE_1", given: {v0: 0x11111111, v1: 0xab00}, expect: {v0: 0x11ab1111}}

  - syntax: v_pk_mov_b32
    summary: Gathers one word of a and one of b, as selected by `op_sel`.
    encoding: vop3p
    operands: {d: out b32x2, a: b32x2, b: b32x2}
    options: {op_sel: '[0, 0]'}
    targets: gen == 9
    body: |
      d = [a[op_sel[0]], b[op_sel[1]]]
    source: CDNA4 ISA, V_PK_MOV_B32
    evidence: manual
    examples:
      - {asm: "v_pk_mov_b32 v[0:1], v[0:1], v[0:1] op_sel:[1,0]", given: {v0: 1, v1: 2}, expect: {v0: 2, v1: 1}}

  - syntax: v_swap_<type>
    summary: Exchanges two registers, or two register halves.
    choices: {type: [b32, b16]}
    let: {half_selection: '"named_halves" if type == "b16" else None'}
    encoding: vop1 no_e64 no_sdwa no_dpp half_selection
    operands: {d: inout type, e: inout type}
    targets: type == "b32" or gen >= 11
    body: |
      d, e = e, d
    source: CDNA4 ISA, V_SWAP_B32
    evidence: manual
    examples:
      - {asm: "v_swap_b32 v0, v1", given: {v0: 1, v1: 2}, expect: {v0: 2, v1: 1}}

  - syntax: v_<op>_<type>
    summary: Bitwise logic.
    choices: {op: [and, or, xor, xnor], type: [b32, b16]}
    let: {base_encoding: '"vop2" if type == "b32" else "vop3"'}
    encoding: base_encoding
    operands: {d: out type, a: type, b: type}
    only: op != "xnor" or type == "b32"
    targets: type == "b32" or gen >= 11
    body: |
      d = apply_logic_op(op, a, b, D.max)
    source: CDNA4 ISA 12.7
    evidence: manual
    examples:
      - {asm: "v_and_b32 v0, 0xf000f, v1", given: {v1: 0x76543210}, expect: {v0: 0x00040000}}

  - syntax: v_<op>_<type>
    summary: Inverts the bits, or reverses their order.
    choices: {op: [not, bfrev], type: [b32, b16]}
    encoding: vop1
    operands: {d: out type, a: type}
    only: op == "not" or type == "b32"
    targets: type == "b32" or gen >= 11
    body: |
      d = a ^ D.max if op == "not" else reverse_bits(a)
    source: CDNA4 ISA 12.8
    evidence: manual
    examples:
      - {asm: "v_bfrev_b32 v0, 60", expect: {v0: 0x3c000000}}

  - syntax: v_<op>_b32
    summary: "Logic on three sources. bfi is b where a is set, else c; lshl_or is a << b | c."
    choices: {op: [and_or, or3, xor3, bfi, lshl_or]}
    encoding: vop3
    operands: {d: out b32, a: b32, b: b32, c: b32}
    targets: op != "xor3" or gen >= 11
    body: |
      if op == "bfi":
        d = blend(a, b, c)
      elif op == "lshl_or":
        d = (a << b[4:0])[31:0] | c
      else:
        d = a & b | c if op == "and_or" else a | b | c if op == "or3" else a ^ b ^ c
    source: CDNA4 ISA 12.11
    evidence: manual
    examples:
      - {asm: "v_and_or_b32 v0, v1, s0, v2", given: {v1: 0x76543210, s0: 0xf000f, v2: 0x64006400}, expect: {v0: 0x64046400}}
      - {asm: "v_bfi_b32 v0, 15, v1, -1", given: {v1: 0x12}, expect: {v0: 0xfffffff2}}

  - syntax: v_bitop3_<type>
    summary: Any function of three bits. `bitop3` is its value for a = 0xf0, b = 0xcc and c = 0xaa.
    choices: {type: [b32, b16]}
    let: {half_selection: '"op_sel" if type == "b16" else None'}
    encoding: vop3 half_selection
    operands: {d: out type, a: type, b: type, c: type}
    options: {bitop3: 0}
    targets: family in ("cdna4", "cdna5")
    body: |
      d = apply_truth_table(bitop3, a, b, c, D.max)
    source: CDNA4 ISA, V_BITOP3_B32
    evidence: manual
    examples:
      - {asm: "v_bitop3_b32 v0, v1, 15, 64 bitop3:0xea", given: {v1: 0x35}, expect: {v0: 0x45}}

  - syntax: v_dual_bitop2_b32
    summary: v_bitop3_b32 with c = 0, for the second slot of a dual-issue pair.
    encoding: vop3
    operands: {d: out b32, a: b32, b: b32}
    options: {bitop3: 0}
    targets: family == "cdna5"
    body: |
      d = apply_truth_table(bitop3, a, b, 0, D.max)
    source: CDNA5 ISA 7.8.1
    evidence: manual
    examples:
      - {asm: "v_dual_mov_b32 v0, 1 :: v_dual_bitop2_b32 v1, 6, v3 bitop3:0x40", given: {v3: 3}, expect: {v0: 1, v1: 2}}

  - syntax: v_<op>rev_<type>
    summary: Shifts b by the low bits of a. The count comes first.
    choices: {op: [lshl, lshr, ashr], type: [b16, b32, b64, i16, i32, i64]}
    let:
      T: element(type)
      count_type: b16 if T.width == 16 else b32
      has_vop2: 'T.width == 32 or (gen == 9 and T.width == 16) or (gen == 12 and T.width == 64 and op == "lshl")'
      base_encoding: '"vop2" if has_vop2 else "vop3"'
      encoding_limits: '"no_dpp one_scalar" if T.width == 64 else None'
    encoding: base_encoding encoding_limits
    operands: {d: out type, a: count_type, b: type}
    only: T.signed == (op == "ashr")
    body: |
      d = shift_bits(op, b, a)
    source: CDNA4 ISA 12.7, 12.11
    evidence: manual
    examples:
      - {asm: "v_lshrrev_b32 v0, 36, v1", given: {v1: 0x120}, expect: {v0: 0x12}}
      - {asm: "v_ashrrev_i16 v0, 8, v1", given: {v1: 0x8000}, expect: {v0: 0xff80}}

  - syntax: v_pk_<op>rev_<type>
    summary: Shifts each half of b by the low four bits of that half of a.
    choices: {op: [lshl, lshr, ashr], type: [b16, i16]}
    let: {pair_type: 'f"{type}x2"'}
    encoding: vop3p
    operands: {d: out pair_type, a: b16x2, b: pair_type}
    only: element(type).signed == (op == "ashr")
    elementwise: true
    body: |
      d = shift_bits(op, b, a)
    source: CDNA4 ISA 12.10
    evidence: manual
    examples:
      - {asm: "v_pk_lshlrev_b16 v0, 8, v1 op_sel_hi:[0,1]", given: {v1: 0x01020304}, expect: {v0: 0x02000400}}

  - syntax: v_bfe_<type>
    summary: The c bits of a from bit b up, extended. Only the low five bits of b and c count.
    choices: {type: [u32, i32]}
    encoding: vop3
    operands: {d: out type, a: type, b: b32, c: b32}
    body: |
      d = extract_field(a, b[4:0], c[4:0])
    source: CDNA4 ISA, V_BFE_U32 and V_BFE_I32
    evidence: manual
    examples:
      - {asm: "v_bfe_i32 v0, v1, 4, 4", given: {v1: 0x1a0}, expect: {v0: 0xfffffffa}}

  - syntax: v_bfm_b32
    summary: A mask of a bits, from bit b up.
    encoding: vop3
    operands: {d: out b32, a: b32, b: b32}
    body: |
      d = (1 << a[4:0]) - 1 << b[4:0]
    source: CDNA4 ISA, V_BFM_B32
    evidence: manual
    examples:
      - {asm: "v_bfm_b32 v0, 8, 23", expect: {v0: 0x7f800000}}

  - syntax: v_align<unit>_b32
    summary: Shifts the 64 bits a:b right by c bits or bytes. a is the high word.
    choices: {unit: [bit, byte]}
    let: {count_type: b16 if gen >= 11 else b32, half_selection: '"op_sel" if gen >= 11 else None'}
    encoding: vop3 half_selection
    operands: {d: out b32, a: b32, b: b32, c: count_type}
    body: |
      d = join([b, a], 32) >> (c[4:0] if unit == "bit" else 8 * c[1:0])
    source: CDNA4 ISA, V_ALIGNBIT_B32 and V_ALIGNBYTE_B32
    evidence: manual
    examples:
      - {asm: "v_alignbit_b32 v0, 1, v1, 16", given: {v1: 0xabcd0000}, expect: {v0: 0x0001abcd}}

  - syntax: v_perm_b32
    summary: >-
      Each byte of the selector selects a byte. 0-3 are those of b and 4-7 those of a; 8-11 replicate the sign of byte
      1, 3, 5 or 7; 12 is 0x00, and the rest are 0xff.
    encoding: vop3
    operands: {d: out b32, a: b32, b: b32, selector: b32}
    body: |
      table = [bits(byte) for byte in split(join([b, a], 32), b8, 8)]
      signs = [0xff * table[k][7] for k in [1, 3, 5, 7]]
      d = join([table[k[2:0]] if k < 8 else signs[k[1:0]] if k < 12 else 0 if k == 12 else 0xff
                for k in split(selector, u8, 4)], 8)
    source: CDNA4 ISA, V_PERM_B32; tinygrad's device tests
    evidence: manual
    examples:
      - {asm: "v_perm_b32 v0, v1, v2, v3", given: {v1: 0x87654321, v2: 0xaabbccdd, v3: 0x0b0c0400}, expect: {v0: 0xff0021dd}}

  - syntax: v_<op>
    summary: Counts the zeros above the highest set bit (ffbh, clz) or below the lowest (ffbl, ctz); -1 for 0.
    choices: {op: [ffbh_u32, clz_i32_u32, ffbl_b32, ctz_i32_b32]}
    encoding: vop1
    operands: {d: out b32, a: b32}
    targets: op in ("ffbh_u32", "ffbl_b32") or gen >= 11
    body: |
      d = count_zero_bits(a, op in ("ffbh_u32", "clz_i32_u32"))
    source: CDNA4 ISA, V_FFBH_U32 and V_FFBL_B32
    evidence: manual
    examples:
      - {asm: "v_ffbh_u32 v0, 5", expect: {v0: 29}}

  - syntax: v_<op>_i32
    summary: Counts the top bits that equal the sign bit; -1 if all do.
    choices: {op: [ffbh, cls]}
    encoding: vop1
    operands: {d: out b32, a: i32}
    targets: op == "ffbh" or gen >= 11
    body: |
      d = count_sign_bits(a)
    source: CDNA4 ISA, V_FFBH_I32
    evidence: manual
    examples:
      - {asm: "v_ffbh_i32 v0, 0xffff0000", expect: {v0: 16}}
      - {asm: "v_ffbh_i32 v0, 0x40000000", expect: {v0: 1}}

  - syntax: v_bcnt_u32_b32
    summary: The number of set bits in a, plus b.
    encoding: vop3
    operands: {d: out b32, a: b32, b: b32}
    body: |
      d = sum(split(a, u1, 32)) + b
    source: CDNA4 ISA, V_BCNT_U32_B32
    evidence: manual
    examples:
      - {asm: "v_bcnt_u32_b32 v0, 7, 1", expect: {v0: 4}}
