# yaml-language-server: $schema=../schema.json
version: 2
dialect: amd

# These instructions give the results of their vector counterparts. An f16 result clears the high half of its SGPR.
functions: |
  def has_scalar_floats():
    return family == "rdna35" or gen == 12

instructions:
  - syntax: s_<op>_<type>
    summary: Adds, subtracts or multiplies, and rounds once according to MODE.
    choices: {op: [add, sub, mul], type: [f32, f16]}
    encoding: sop
    operands: {d: out type, a: type, b: type}
    targets: has_scalar_floats()
    body: |
      d = compute_arithmetic_op(D, op, a, b, False)
    source: RDNA4 ISA 6.8
    evidence: manual
    examples:
      - {asm: "s_mul_f32 s0, 0x43e00000, 0.5", expect: {s0: 0x43600000}}
      - {asm: "s_sub_f16 s0, 1.0, s0", given: {s0: 0xffff4000}, expect: {s0: 0xbc00}}

  - syntax: s_fmac_<type>
    summary: a * b + d, rounded once.
    choices: {type: [f32, f16]}
    encoding: sop
    operands: {d: inout type, a: type, b: type}
    targets: has_scalar_floats()
    body: |
      d = compute_fma(D, a, b, d, False)
    source: RDNA4 ISA 6.8
    evidence: manual
    examples:
      - {asm: "s_fmac_f32 s0, 2.0, 4.0", given: {s0: 0x3f800000}, expect: {s0: 0x41100000}}

  - syntax: s_<op>_f32
    summary: a * b + c, rounded once, where c (fmaak) or b (fmamk) is a literal.
    choices: {op: [fmaak, fmamk]}
    let: {b_qualifier: '"literal" if op == "fmamk" else None', c_qualifier: '"literal" if op == "fmaak" else None'}
    encoding: sop
    operands: {d: out f32, a: f32, b: f32 b_qualifier, c: f32 c_qualifier}
    targets: has_scalar_floats()
    body: |
      d = compute_fma(D, a, b, c, False)
    source: RDNA4 ISA 6.8
    evidence: manual
    examples:
      - {asm: "s_fmamk_f32 s0, 2.0, 0x40400000, 1.0", expect: {s0: 0x40e00000}}

  - syntax: s_<op><num>_<type>
    summary: The maximum or minimum float, as in v_max_f32 and v_maximum_f32.
    choices: {op: [max, min, maximum, minimum], num: ["", _num], type: [f32, f16]}
    encoding: sop
    operands: {d: out type, a: type, b: type}
    only: op in ("max", "min") or not num
    targets: gen == 12 or (has_scalar_floats() and op in ("max", "min") and not num)
    body: |
      d = select_min_max(op, flush_input(a), flush_input(b))
    source: RDNA4 ISA 6.8
    evidence: manual
    examples:
      - {asm: "s_max_num_f32 s0, 0x7fc00000, -2.0", expect: {s0: 0xc0000000}}

  - syntax: s_<op>_<type>
    summary: Rounds to an integer, and keeps the sign.
    choices: {op: [rndne, trunc, floor, ceil], type: [f32, f16]}
    encoding: sop
    operands: {d: out type, a: type}
    targets: has_scalar_floats()
    body: |
      d = apply_rounding_op(op, a)
    source: RDNA4 ISA 6.8
    evidence: manual
    examples:
      - {asm: "s_rndne_f32 s0, 0x40200000", expect: {s0: 0x40000000}}

  - syntax: s_cmp_<op>_<type>
    summary: Compares floats into SCC. A test that starts with n, and u, are true if an operand is NaN.
    choices: {op: [lt, eq, le, gt, lg, ge, o, u, nlt, neq, nle, ngt, nlg, nge], type: [f32, f16]}
    encoding: sop
    operands: {a: type, b: type}
    targets: has_scalar_floats()
    body: |
      set_state("scc", compare_floats(op, a, b))
    source: RDNA4 ISA 6.8
    evidence: manual
    examples:
      - {asm: "s_cmp_nlt_f32 0x7fc00000, 1.0", expect: {scc: 1}}

  - syntax: s_cvt_<dtype>_<atype>
    summary: >-
      Converts to a float, rounding according to MODE; or to an integer, towards zero, with saturation, and with 0 for NaN.
    choices: {dtype: [f32, f16, i32, u32], atype: [f32, f16, i32, u32]}
    encoding: sop
    operands: {d: out dtype, a: atype}
    only: (dtype == "f32") != (atype == "f32")
    targets: has_scalar_floats()
    body: |
      if not D.is_float:
        d = D(a, round="zero", saturate=True, nan=0)
      else:
        d = convert_float(D, a) if A.is_float else widened(round_by_mode(D, a, None), a)
    source: RDNA4 ISA 6.8
    evidence: manual
    examples:
      - {asm: "s_cvt_f16_f32 s0, 0x3f803000", expect: {s0: 0x3c02}}
      - {asm: "s_cvt_f32_i32 s0, -2", expect: {s0: 0xc0000000}}
      - {asm: "s_cvt_u32_f32 s0, -2.0", expect: {s0: 0}}

  - syntax: s_cvt_hi_f32_f16
    summary: Widens the f16 in the high half of a.
    encoding: sop
    operands: {d: out f32, a: b32 register}
    targets: has_scalar_floats()
    body: |
      d = convert_float(f32, split(a, f16, 2)[1])
    source: RDNA4 ISA 6.8
    evidence: manual
    examples:
      - {asm: "s_cvt_hi_f32_f16 s0, s1", given: {s1: 0xc0003c00}, expect: {s0: 0xc0000000}}

  - syntax: s_cvt_pk_rtz_f16_f32
    summary: Rounds two f32 towards zero; a goes to the low half.
    encoding: sop
    operands: {d: out f16x2, a: f32, b: f32}
    targets: has_scalar_floats()
    body: |
      d = [truncate_to_f16(x) for x in [a, b]]
    source: RDNA4 ISA 6.8
    evidence: manual
    examples:
      - {asm: "s_cvt_pk_rtz_f16_f32 s0, 0x3f803fff, 2.0", expect: {s0: 0x40003c01}}
