# yaml-language-server: $schema=../schema.json
version: 2
dialect: amd

sets:
  words: [b32, b64]

functions: |
  # Set SCC to whether `value`, truncated to `T`, is nonzero, and return `value`.
  def update_scc(T, value):
    set_state("scc", value[T.width - 1 : 0] != 0)
    return value

  def is_logic_op_supported(op):
    return gen >= 11 or op not in ("and_not1", "or_not1")

instructions:
  - syntax: s_mov_<type>
    summary: Copies.
    choices: {type: words}
    encoding: sop
    operands: {d: out type, a: type}
    body: |
      d = a
    source: CDNA4 ISA 12.3
    evidence: manual
    examples:
      - {asm: "s_mov_b32 s0, 0x64006400", expect: {s0: 0x64006400}}

  - syntax: s_movk_i32
    summary: Sign-extends a 16-bit constant.
    encoding: sop
    operands: {d: out i32, a: i16 immediate}
    body: |
      d = a + 0
    source: CDNA4 ISA 12.2
    evidence: manual
    examples:
      - {asm: "s_movk_i32 s0, 0xff80", expect: {s0: 0xffffff80}}

  - syntax: s_<op>_i32
    summary: Adds a sign-extended 16-bit constant, with the overflow in SCC; or multiplies by one.
    choices: {op: [addk, addk_co, mulk]}
    encoding: sop
    operands: {d: inout i32, a: i16 immediate}
    targets: op != "addk_co" or gen == 12
    body: |
      d = d * a if op == "mulk" else d + a
      if op != "mulk":
        set_state("scc", saturate_integer(s32, d) != d)
    source: CDNA4 ISA 12.2
    evidence: manual
    examples:
      - {asm: "s_addk_i32 s0, 0xffff", given: {s0: 3}, expect: {s0: 2, scc: 0}}

  - syntax: s_<op>_<type>
    summary: Bitwise logic; n2 and not1 invert b first. SCC indicates whether the result is not zero.
    choices: {op: [and, or, xor, nand, nor, xnor, andn2, orn2, and_not1, or_not1], type: words}
    encoding: sop
    operands: {d: out type, a: type, b: type}
    targets: is_logic_op_supported(op)
    body: |
      d = update_scc(D, apply_logic_op(op, a, b, D.max))
    source: CDNA4 ISA 12.1
    evidence: manual
    examples:
      - {asm: "s_andn2_b32 s0, 7, 2", expect: {s0: 5, scc: 1}}

  - syntax: s_<op>_saveexec_<type>
    summary: Saves EXEC in d, then sets it to `a op EXEC`. SCC indicates whether any lane is active.
    choices: {op: [and, or, xor, nand, nor, xnor, andn2, orn2, and_not1, or_not1], type: words}
    encoding: sop
    operands: {d: out type data, a: type}
    targets: is_logic_op_supported(op) and element(type).width == wave
    body: |
      d = state("exec")
      set_state("exec", update_scc(D, apply_logic_op(op, a, d, D.max)))
    source: CDNA4 ISA 12.3
    evidence: manual
    examples:
      - {asm: "s_and_saveexec_b64 s[0:1], 5", expect: {s1: 0xffffffff, exec: 5}}

  - syntax: s_not_<type>
    summary: Inverts the bits.
    choices: {type: words}
    encoding: sop
    operands: {d: out type, a: type}
    body: |
      d = update_scc(D, a ^ D.max)
    source: CDNA4 ISA 12.3
    evidence: manual
    examples:
      - {asm: "s_not_b32 s0, -1", expect: {s0: 0, scc: 0}}

  - syntax: s_<op>
    summary: Reverses the bits, or sign-extends the low byte or half.
    choices: {op: [brev_b32, brev_b64, sext_i32_i8, sext_i32_i16]}
    let: {T: b64 if op == "brev_b64" else b32}
    encoding: sop
    operands: {d: out T, a: T}
    body: |
      d = reverse_bits(a, T.width) if op in ("brev_b32", "brev_b64") else split(a, s8 if op == "sext_i32_i8" else s16, 1)[0] + 0
    source: CDNA4 ISA 12.3
    evidence: manual
    examples:
      - {asm: "s_brev_b32 s0, -2", expect: {s0: 0x7fffffff}}

  - syntax: s_<op>_<type>
    summary: Shifts a by the low bits of b.
    choices: {op: [lshl, lshr, ashr], type: [b32, b64, i32, i64]}
    encoding: sop
    operands: {d: out type, a: type, b: b32}
    only: element(type).signed == (op == "ashr")
    body: |
      d = update_scc(D, shift_bits(op, a, b))
    source: CDNA4 ISA 12.1
    evidence: manual
    examples:
      - {asm: "s_lshl_b32 s0, 3, 23", expect: {s0: 0x01800000}}

  - syntax: s_bfe_<type>
    summary: A field of a, extended. b has the first bit in its low half, and the width in its high half.
    choices: {type: [u32, i32, u64, i64]}
    encoding: sop
    operands: {d: out type, a: type, b: b32}
    body: |
      d = update_scc(D, extract_field(a, b & D.width - 1, min(b[22:16], D.width)))
    source: CDNA4 ISA, S_BFE_U32
    evidence: manual
    examples:
      - {asm: "s_bfe_u32 s0, s1, 0x80017", given: {s1: 0xbf800000}, expect: {s0: 127}}

  - syntax: s_pack_<halves>_b32_b16
    summary: Packs the low or high half of a, under the low or high half of b.
    choices: {halves: [ll, lh, hh, hl]}
    encoding: sop
    operands: {d: out b32, a: b32, b: b32}
    targets: halves != "hl" or gen >= 11
    body: |
      d = join([a >> (16 if halves in ("hh", "hl") else 0), b >> (16 if halves in ("lh", "hh") else 0)], 16)
    source: CDNA4 ISA 12.1
    evidence: manual
    examples:
      - {asm: "s_pack_ll_b32_b16 s0, 1, 2", expect: {s0: 0x00020001}}

  - syntax: s_<op><co>_<type>
    summary: Adds or subtracts. SCC is the carry or borrow (u32), or the overflow (i32).
    choices: {op: [add, sub], co: ["", _co], type: [u32, i32]}
    encoding: sop
    operands: {d: out type, a: type, b: type}
    targets: not co or gen == 12
    body: |
      d = apply_arithmetic_op(op, a, b)
      set_state("scc", saturate_integer(D, d) != d)
    source: CDNA4 ISA 12.1
    evidence: manual
    examples:
      - {asm: "s_add_u32 s0, -1, 2", expect: {s0: 1, scc: 1}}

  - syntax: s_<name>_u32
    summary: Adds or subtracts with SCC as the carry or borrow, in and out.
    choices: {name: [addc, subb, add_co_ci, sub_co_ci]}
    encoding: sop
    operands: {d: out u32, a: u32, b: u32}
    targets: name in ("addc", "subb") or gen == 12
    body: |
      d = a + b + state("scc") if name in ("addc", "add_co_ci") else a - b - state("scc")
      set_state("scc", d[32])
    source: CDNA4 ISA 12.1
    evidence: manual
    examples:
      - {asm: "s_addc_u32 s0, 1, 2", given: {scc: 1}, expect: {s0: 4, scc: 0}}

  - syntax: s_<name>
    summary: Multiplies, or adds or subtracts 64 bits; SCC is kept.
    choices: {name: [mul_i32, add_nc_u64, sub_nc_u64, mul_u64]}
    let: {T: u32 if name == "mul_i32" else u64}
    encoding: sop
    operands: {d: out T, a: T, b: T}
    targets: name == "mul_i32" or gen == 12
    body: |
      d = a + b if name == "add_nc_u64" else a - b if name == "sub_nc_u64" else a * b
    source: CDNA4 ISA 12.1; CDNA5 ISA, S_ADD_NC_U64
    evidence: manual
    examples:
      - {asm: "s_mul_i32 s0, -3, 2", expect: {s0: 0xfffffffa}}

  - syntax: s_mul_hi_<type>
    summary: The high 32 bits of a product; SCC is kept.
    choices: {type: [u32, i32]}
    encoding: sop
    operands: {d: out type, a: type, b: type}
    body: |
      d = a * b >> 32
    source: CDNA4 ISA, S_MUL_HI_U32 and S_MUL_HI_I32
    evidence: manual
    examples:
      - {asm: "s_mul_hi_i32 s0, -3, 2", expect: {s0: 0xffffffff}}

  - syntax: s_lshl<shift>_add_u32
    summary: (a << shift) + b. SCC indicates whether the result overflows.
    choices: {shift: ["1", "2", "3", "4"]}
    encoding: sop
    operands: {d: out u32, a: u32, b: u32}
    body: |
      d = a * {"1": 2, "2": 4, "3": 8, "4": 16}[shift] + b
      set_state("scc", d > D.max)
    source: CDNA4 ISA, S_LSHL1_ADD_U32
    evidence: manual
    examples:
      - {asm: "s_lshl2_add_u32 s0, 0x80000001, 3", expect: {s0: 7, scc: 1}}

  - syntax: s_<op>_<type>
    summary: >-
      The minimum or maximum. SCC indicates whether a is selected; the manuals disagree on it for the maximum of equal
      values.
    choices: {op: [min, max], type: [i32, u32]}
    encoding: sop
    operands: {d: out type, a: type, b: type}
    body: |
      d = min(a, b) if op == "min" else max(a, b)
      set_state("scc", a < b if op == "min" else a > b or (a == b and open(1, "SCC for equal operands", uniform=True) == 1))
    source: CDNA4 ISA and RDNA3 ISA, S_MIN_I32 and S_MAX_I32
    evidence: manual
    examples:
      - {asm: "s_min_i32 s0, -3, 2", expect: {s0: 0xfffffffd, scc: 1}}

  - syntax: s_<op>_i32
    summary: The absolute value of a, or of the wrapped difference a - b. SCC indicates whether the result is not zero.
    choices: {op: [abs, absdiff]}
    let: {b_type: '"i32" if op == "absdiff" else None'}
    encoding: sop
    operands: {d: out i32, a: i32, b: b_type}
    body: |
      d = update_scc(D, abs(frombits(s32, (a - b)[31:0]) if b_type else a))
    source: RDNA4 ISA, S_ABS_I32 and S_ABSDIFF_I32
    evidence: manual
    examples:
      - {asm: "s_abs_i32 s0, 0x80000001", expect: {s0: 0x7fffffff}}
      - {asm: "s_absdiff_i32 s0, 0x80000000, 1", expect: {s0: 0x7fffffff}}

  - syntax: s_cmp_<op>_<type>
    summary: Compares into SCC; lg is "not equal".
    choices: {op: [lt, eq, le, gt, lg, ge], type: [i32, u32, u64]}
    encoding: sop
    operands: {a: type, b: type}
    only: type != "u64" or op in ("eq", "lg")
    body: |
      set_state("scc", compare_values(op, a, b))
    source: CDNA4 ISA 12.4
    evidence: manual
    examples:
      - {asm: "s_cmp_lt_i32 -1, 0", expect: {scc: 1}}

  - syntax: s_cmpk_<op>_<type>
    summary: Compares with a 16-bit constant, into SCC.
    choices: {op: [lt, eq, le, gt, lg, ge], type: [i32, u32]}
    let: {immediate_type: s16 if type == "i32" else u16}
    encoding: sop
    operands: {a: type register, b: immediate_type immediate}
    targets: gen < 12
    body: |
      set_state("scc", compare_values(op, a, b))
    source: CDNA4 ISA 12.2
    evidence: manual
    examples:
      - {asm: "s_cmpk_eq_i32 s0, 0xff", given: {s0: 255}, expect: {scc: 1}}

  - syntax: s_cselect_<type>
    summary: a if SCC is set, else b.
    choices: {type: words}
    encoding: sop
    operands: {d: out type, a: type, b: type}
    body: |
      d = a if state("scc") == 1 else b
    source: CDNA4 ISA 12.1
    evidence: manual
    examples:
      - {asm: "s_cselect_b32 s0, 1, 2", given: {scc: 0}, expect: {s0: 2}}

  - syntax: s_cmov_<type>
    summary: Copies a if SCC is set.
    choices: {type: words}
    encoding: sop
    operands: {d: inout type, a: type}
    body: |
      d = a if state("scc") == 1 else d
    source: CDNA4 ISA, S_CMOV_B32
    evidence: manual
    examples:
      - {asm: "s_cmov_b32 s0, 1", given: {scc: 0, s0: 2}, expect: {s0: 2}}
