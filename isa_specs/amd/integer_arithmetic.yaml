# yaml-language-server: $schema=../schema.json
version: 2
dialect: amd

functions: |
  def truncate_to_24_bits(x):
    return frombits(s24 if format_of(x).signed else u24, x[23:0])

instructions:
  - syntax: v_<op><nc>_<type>
    summary: Adds or subtracts, with no carry out. It wraps, or with `clamp` saturates. subrev is b - a.
    choices: {op: [add, sub, subrev], nc: ["", _nc], type: [u32, i32, u16, i16, u64]}
    let:
      has_vop2: type in ("u32", "u64") or (type == "u16" and gen == 9)
      base_encoding: >-
        "vop2 no_dpp" if type == "u64" else "vop2" if has_vop2 else "vop3 op_sel" if type in ("u16", "i16") else "vop3"
    encoding: base_encoding
    operands: {d: out type, a: type, b: type}
    options: {clamp: False}
    only: op != "subrev" or type == "u32" or (type == "u16" and not nc)
    targets: >-
      (family == "cdna5" and nc == "_nc") if type == "u64" else
      not nc if gen == 9 else nc == "_nc" or type in ("u32", "i32")
    body: |
      d = saturate_integer(D, apply_arithmetic_op(op, a, b), clamp)
    source: CDNA4 ISA 12.7, 12.11
    evidence: manual
    examples:
      - {asm: "v_sub_u32 v0, 1, v1", given: {v1: 2}, expect: {v0: 0xffffffff}}
      - {asm: "v_sub_u32 v0, 1, v1 clamp", given: {v1: 2}, expect: {v0: 0}}

  - syntax: v_pk_<op>_<type>
    summary: Adds or subtracts each half. It wraps, or with `clamp` saturates.
    choices: {op: [add, sub], type: [u16, i16]}
    let: {pair_type: 'f"{type}x2"'}
    encoding: vop3p
    operands: {d: out pair_type, a: pair_type, b: pair_type}
    options: {clamp: False}
    elementwise: true
    body: |
      d = saturate_integer(D, apply_arithmetic_op(op, a, b), clamp)
    source: CDNA4 ISA 12.10
    evidence: manual
    examples:
      - {asm: "v_pk_sub_i16 v0, v1, 8 op_sel_hi:[1,0]", given: {v1: 0x000f0000}, expect: {v0: 0x0007fff8}}

  - syntax: v_<op>_co_u32
    summary: Adds or subtracts, and sets the lane's bit of a mask to the carry or borrow.
    choices: {op: [add, sub, subrev]}
    let: {base_encoding: '"vop2" if gen == 9 else "vop3"'}
    encoding: base_encoding
    operands: {d: out u32, carry: out b1 mask, a: u32, b: u32}
    body: |
      d = apply_arithmetic_op(op, a, b)
      carry = d[32]
    source: CDNA4 ISA 12.7
    evidence: manual
    examples:
      - {asm: "v_add_co_u32 v0, vcc, -1, v1", given: {v1: 2}, expect: {v0: 1, vcc_lo: 0xffffffff}}

  - syntax: v_<name>_u32
    summary: Adds or subtracts with a carry or borrow, in and out.
    choices: {name: [addc_co, subb_co, subbrev_co, add_co_ci, sub_co_ci, subrev_co_ci]}
    encoding: vop2
    operands: {d: out u32, carry: out b1 mask, a: u32, b: u32, carry_in: b1 mask}
    targets: (name in ("addc_co", "subb_co", "subbrev_co")) == (gen == 9)
    body: |
      if name in ("addc_co", "add_co_ci"):
        d = a + b + carry_in
      else:
        d = (a - b if name in ("subb_co", "sub_co_ci") else b - a) - carry_in
      carry = d[32]
    source: CDNA4 ISA 12.7
    evidence: manual
    examples:
      - {asm: "v_addc_co_u32 v0, vcc, 1, v1, vcc", given: {v1: 2, vcc: 0xffffffffffffffff}, expect: {v0: 4, vcc: 0}}

  - syntax: v_<op>_u32
    summary: "a + b + c (add3), (a << b) + c, (a + b) << c, (a ^ b) + c (xad), or a * b + c."
    choices: {op: [add3, lshl_add, add_lshl, xad, mad]}
    let: {encoding_limits: '"no_dpp" if op == "mad" else None'}
    encoding: vop3 encoding_limits
    operands: {d: out u32, a: u32, b: u32, c: u32}
    targets: op != "mad" or family == "cdna5"
    body: |
      if op == "add_lshl":
        d = (a + b)[31:0] << c[4:0]
      else:
        d = (a + b if op == "add3" else a << b[4:0] if op == "lshl_add" else a ^ b if op == "xad" else a * b) + c
    source: CDNA4 ISA 12.11
    evidence: manual
    examples:
      - {asm: "v_add3_u32 v0, v1, 1, s0", given: {v1: 0x3f818000, s0: 0x7fff}, expect: {v0: 0x3f820000}}

  - syntax: v_lshl_add_u64
    summary: (a << b) + c, for b from 0 to 4.
    encoding: vop3
    operands: {d: out u64, a: u64, b: u32, c: u64}
    targets: family in ("cdna3", "cdna4", "cdna5")
    body: |
      if b[2:0] > 4:
        refuse("the device supports only a shift count `b` from 0 to 4")
      d = (a << b[2:0]) + c
    source: CDNA4 ISA, V_LSHL_ADD_U64
    evidence: manual
    examples:
      - {asm: "v_lshl_add_u64 v[0:1], v[0:1], 1, 1", given: {v0: 0x80000000, v1: 0}, expect: {v0: 1, v1: 1}}

  - syntax: v_mul_<types>
    summary: The low or high part of a product. The 24-bit forms read only 24 bits of each source.
    choices: {types: [lo_u32, hi_u32, hi_i32, lo_u16, u32_u24, i32_i24, hi_u32_u24, hi_i32_i24, u64]}
    let:
      T: 'u16 if types == "lo_u16" else u64 if types == "u64" else s32 if types in ("hi_i32", "i32_i24", "hi_i32_i24") else u32'
      is_24_bit: types in ("u32_u24", "i32_i24", "hi_u32_u24", "hi_i32_i24")
      base_encoding: '"vop2" if is_24_bit or T == u64 or (T == u16 and gen == 9) else "vop3" if T == u16 else "vop3 no_dpp"'
    encoding: base_encoding
    operands: {d: out T, a: T, b: T}
    targets: T != u64 or family == "cdna5"
    body: |
      product = truncate_to_24_bits(a) * truncate_to_24_bits(b) if is_24_bit else a * b
      d = product >> 32 if types in ("hi_u32", "hi_i32", "hi_u32_u24", "hi_i32_i24") else product
    source: CDNA4 ISA 12.7, 12.11
    evidence: manual
    examples:
      - {asm: "v_mul_u32_u24 v0, 0x01010101, v1", given: {v1: 2}, expect: {v0: 0x020202}}

  - syntax: v_mad_<types>
    summary: a * b + c, wrapping. The 24-bit forms read only 24 bits of a and b.
    choices: {types: [u32_u24, i32_i24, u16, i16, legacy_u16, u32_u16, i32_i16]}
    let:
      T: '{"u32_u24": u32, "i32_i24": s32, "u16": u16, "i16": s16, "legacy_u16": u16, "u32_u16": u16, "i32_i16": s16}[types]'
      sum_type: u32 if types == "u32_u16" else s32 if types == "i32_i16" else T
      half_selection: '"clears" if types == "legacy_u16" else "op_sel" if T.width == 16 else None'
    encoding: vop3 half_selection
    operands: {d: out sum_type, a: T, b: T, c: sum_type}
    targets: types != "legacy_u16" or gen == 9
    body: |
      d = (a * b if T.width == 16 else truncate_to_24_bits(a) * truncate_to_24_bits(b)) + c
    source: CDNA4 ISA 12.11
    evidence: manual
    examples:
      - {asm: "v_mad_i32_i24 v0, v1, 2, 1", given: {v1: 0x00ffffff}, expect: {v0: 0xffffffff}}

  - syntax: v_pk_<op>_<type>
    summary: a * b, or a * b + c, in each half, wrapping.
    choices: {op: [mul_lo, mad], type: [u16, i16]}
    let: {pair_type: 'f"{type}x2"', c_type: pair_type if op == "mad" else None}
    encoding: vop3p
    operands: {d: out pair_type, a: pair_type, b: pair_type, c: c_type}
    only: op == "mad" or type == "u16"
    elementwise: true
    body: |
      d = a * b + (c if c_type else 0)
    source: CDNA4 ISA 12.10
    evidence: manual
    examples:
      - {asm: "v_pk_mul_lo_u16 v0, v1, v1", given: {v1: 0x01000003}, expect: {v0: 9}}

  - syntax: v_mad_<kind><types>
    summary: a * b + c in 64 bits, with the carry unless it is `nc`.
    choices: {kind: ["", co_, nc_], types: [u64_u32, i64_i32]}
    let:
      carry_type: 'None if kind == "nc_" else "b1"'
      T: s32 if types == "i64_i32" else u32
      sum_type: '"i64" if T.signed else "u64"'
    encoding: vop3
    operands: {d: out sum_type, carry: out carry_type mask, a: T, b: T, c: sum_type}
    targets: '{"": True, "co_": gen == 12, "nc_": family == "cdna5"}[kind]'
    body: |
      d = a * b + c
      carry = d[64]
    source: CDNA4 ISA, V_MAD_U64_U32
    evidence: manual
    examples:
      - {asm: "v_mad_u64_u32 v[0:1], s[0:1], v2, 16, 1", given: {v2: 0x30000000}, expect: {v0: 1, v1: 3}}
      - {asm: "v_mad_i64_i32 v[0:1], s[0:1], -3, 16, 1", expect: {v0: 0xffffffd1, v1: 0xffffffff}}

  - syntax: v_sad_<type>
    summary: c plus the sum of the absolute differences of the elements of a and b.
    choices: {type: [u8, u16, u32]}
    encoding: vop3
    operands: {d: out u32, a: b32, b: b32, c: u32}
    body: |
      element_count = 32 // element(type).width
      x, y = split(a, element(type), element_count), split(b, element(type), element_count)
      d = sum([abs(x[k] - y[k]) for k in range(element_count)]) + c
    source: CDNA4 ISA, V_SAD_U8, V_SAD_U16 and V_SAD_U32
    evidence: manual
    examples:
      - {asm: "v_sad_u8 v0, v1, v2, 1", given: {v1: 0x01ff0005, v2: 0x02000007}, expect: {v0: 259}}

  - syntax: v_lerp_u8
    summary: The mean of each byte of a and b. The low bit of that byte of c selects whether it rounds up.
    encoding: vop3
    operands: {d: out b32, a: b32, b: b32, c: b32}
    body: |
      d = join([split(a, u8, 4)[k] + split(b, u8, 4)[k] + c[8 * k] >> 1 for k in range(4)], 8)
    source: CDNA4 ISA, V_LERP_U8
    evidence: manual
    examples:
      - {asm: "v_lerp_u8 v0, v1, v2, 1", given: {v1: 0xff0101, v2: 0xff0202}, expect: {v0: 0xff0102}}

  - syntax: v_cvt_<types>
    summary: Zero-extends or sign-extends 16 bits.
    choices: {types: [u32_u16, i32_i16]}
    let: {T: u16 if types == "u32_u16" else s16}
    encoding: vop1
    operands: {d: out b32, a: T}
    targets: gen >= 11
    body: |
      d = a + 0
    source: RDNA4 ISA, V_CVT_U32_U16 and V_CVT_I32_I16
    evidence: manual
    examples:
      - {asm: "v_cvt_i32_i16 v0, v1.h", given: {v1: 0x80001234}, expect: {v0: 0xffff8000}}
