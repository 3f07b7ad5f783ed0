# yaml-language-server: $schema=../schema.json
version: 2
dialect: amd

functions: |
  def get_input_value(x):
    return value_of(flush_input(x))

  def apply_arithmetic_op(op, x, y):
    return x + y if op == "add" else x * y if op == "mul" else x - y if op == "sub" else y - x

  def compute_arithmetic_op(T, op, a, b, clamp, omod=0):
    underflow = "exact" if op != "mul" else "modeled" if T == f32 else "unknown"
    exact = apply_arithmetic_op(op, get_input_value(a), get_input_value(b))
    return compute_float_result(T, exact, [a, b], clamp, underflow, omod)

  def compute_fma(T, a, b, c, clamp, omod=0):
    exact = get_input_value(a) * get_input_value(b) + get_input_value(c)
    return compute_float_result(T, exact, [a, b, c], clamp, "unknown" if T == f64 else "modeled", omod)

  # Return the encoding words that `type` adds: there is no SDWA or DPP with an f64 operand.
  def get_encoding_limits(type):
    return "no_sdwa no_dpp" if element(type).width == 64 else None

  def get_binary_encoding(type):
    return "vop2" if type != "f64" else "vop2 no_dpp" if gen >= 12 else "vop3"

  def has_packed_arithmetic(type):
    return type == "f16" or family == "cdna5" or (type == "f32" and gen == 9)

instructions:
  - syntax: v_<op>_<type>
    summary: Adds, subtracts or multiplies, and rounds once according to MODE. subrev is b - a.
    choices: {op: [add, sub, subrev, mul], type: [f32, f16, f64]}
    let: {base_encoding: get_binary_encoding(type)}
    encoding: base_encoding
    operands: {d: out type, a: type neg, b: type neg}
    options: {clamp: False, omod: 0}
    only: type != "f64" or op in ("add", "mul")
    body: |
      d = compute_arithmetic_op(D, op, a, b, clamp, omod)
    source: CDNA4 ISA 6.2.2, 6.4, 12.7; RDNA4 ISA 7.2.3; rocjitsu's model of the output modifiers
    evidence: manual
    examples:
      - {asm: "v_add_f32 v0, 0xcb000008, v1", given: {v1: 0x4b000003}, expect: {v0: 0xc0a00000}}
      - {asm: "v_mul_f16 v0, -|v1|, 2.0", given: {v0: 0xffffffff, v1: 0xbc00}, expect: {v0: 0xc000}}
      - {asm: "v_mul_f64 v[0:1], -v[0:1], 0.5", given: {v0: 1, v1: 0x40080000}, expect: {v0: 1, v1: 0xbff80000}}
      - {asm: "v_add_f32 v0, 1.0, 0.5 mul:4", target: gfx1201, expect: {v0: 0x40c00000}}

  - syntax: v_mul_<name>_f32
    summary: Multiplies, but the result is +0 if a or b is zero.
    choices: {name: [legacy, dx9_zero]}
    let: {base_encoding: '"vop2" if gen >= 11 else "vop3"'}
    encoding: base_encoding
    operands: {d: out f32, a: f32 neg, b: f32 neg}
    options: {clamp: False, omod: 0}
    targets: name == "legacy" or gen >= 11
    body: |
      d = compute_float_result(D, get_input_value(a) * get_input_value(b), [a, b], clamp, omod=omod)
      d = f32(0) if iszero(flush_input(a)) or iszero(flush_input(b)) else d
    source: CDNA4 ISA, V_MUL_LEGACY_F32
    evidence: manual
    examples:
      - {asm: "v_mul_legacy_f32 v0, v1, 0", given: {v1: 0xff800000}, expect: {v0: 0}}

  - syntax: v_pk_<op>_<type>
    summary: >-
      Two additions or multiplications. `op_sel` selects each source's half for the low result and `op_sel_hi` that
      for the high one; `neg_lo` and `neg_hi` negate.
    choices: {op: [add, mul], type: floats}
    let: {pair_type: 'f"{type}x2"'}
    encoding: vop3p
    operands: {d: out pair_type, a: pair_type, b: pair_type}
    options: {clamp: False}
    targets: has_packed_arithmetic(type)
    elementwise: true
    body: |
      d = compute_float_result(D, apply_arithmetic_op(op, get_input_value(a), get_input_value(b)), [a, b], clamp,
                               "unknown" if op == "mul" else "exact")
    source: CDNA4 ISA 6.7, CDNA5 ISA 7.7. That packed f32 follows MODE is inferred
    evidence: manual
    weaker: {inferred: type == "f32"}
    examples:
      - {asm: "v_pk_add_f16 v0, v1, s0 op_sel_hi:[1,0]", given: {v1: 0x640f6400, s0: 0xe408}, expect: {v0: 0x4700c800}}
      - {asm: "v_pk_mul_f32 v[0:1], v[0:1], 2.0 op_sel_hi:[1,0] neg_hi:[1,0]", given: {v0: 0x3f800000, v1: 0x40400000},
         expect: {v0: 0x40000000, v1: 0xc0c00000}}

  - syntax: v_<op>_<type>
    summary: a * b + c, rounded once. fma_legacy clears the high half of the destination.
    choices: {op: [fma, fma_legacy], type: [f32, f16, f64]}
    let: {half_selection: 'None if type != "f16" else "op_sel" if op == "fma" else "clears"'}
    encoding: vop3 half_selection
    operands: {d: out type, a: type neg, b: type neg, c: type neg}
    options: {clamp: False, omod: 0}
    only: op == "fma" or type == "f16"
    targets: op == "fma" or gen == 9
    body: |
      d = compute_fma(D, a, b, c, clamp, omod)
    source: CDNA4 ISA, V_FMA_F32
    evidence: manual
    examples:
      - {asm: "v_fma_f16 v0, v1, v2, v3", given: {v0: 0x12340000, v1: 0x39c0, v2: 0xc3fe, v3: 0x07fe}, expect: {v0: 0x1234c1bf}}

  - syntax: v_pk_fma_<type>
    summary: Two of a * b + c, each rounded once.
    choices: {type: floats}
    let: {pair_type: 'f"{type}x2"'}
    encoding: vop3p
    operands: {d: out pair_type, a: pair_type, b: pair_type, c: pair_type}
    options: {clamp: False}
    targets: has_packed_arithmetic(type)
    elementwise: true
    body: |
      d = compute_fma(D, a, b, c, clamp)
    source: CDNA4 ISA 6.7, CDNA5 ISA 7.7. That packed f32 follows MODE is inferred
    evidence: manual
    weaker: {inferred: type == "f32"}
    examples:
      - {asm: "v_pk_fma_f16 v0, v1, s0, v2 op_sel_hi:[1,0,0]", given: {v1: 0x64f06400, s0: 0x2c00, v2: 0xd480},
         expect: {v0: 0x4700c800}}

  - syntax: v_pk_fmac_f16
    summary: Two of d = a * b + d, each rounded once.
    encoding: vop2 no_e64 no_sdwa no_dpp
    operands: {d: inout f16x2, a: f16x2 no_inline, b: f16x2}
    elementwise: true
    body: |
      d = compute_fma(D, a, b, d, False)
    source: CDNA4 ISA, V_PK_FMAC_F16
    evidence: manual
    examples:
      - {asm: "v_pk_fmac_f16 v0, v0, v0", given: {v0: 0x40003c00}, expect: {v0: 0x46004000}}

  - syntax: v_fmac_<type>
    summary: d = a * b + d, rounded once.
    choices: {type: [f32, f16, f64]}
    let: {encoding_limits: get_encoding_limits(type)}
    encoding: vop2 no_sdwa encoding_limits
    operands: {d: inout type, a: type neg, b: type neg}
    options: {clamp: False, omod: 0}
    targets: 'gen >= 11 if type == "f16" else type == "f32" or gen == 9 or family == "cdna5"'
    body: |
      d = compute_fma(D, a, b, d, clamp, omod)
    source: CDNA4 ISA, V_FMAC_F32
    evidence: manual
    examples:
      - {asm: "v_fmac_f32 v0, 2.0, v0", given: {v0: 0x3f800000}, expect: {v0: 0x40400000}}

  - syntax: v_<op>_<type>
    summary: a * b + c, rounded once, with a literal as c (fmaak) or b (fmamk).
    choices: {op: [fmaak, fmamk], type: [f32, f16, f64]}
    let: {b_qualifier: '"literal" if op == "fmamk" else None', c_qualifier: '"literal" if op == "fmaak" else None'}
    encoding: vop2 no_e64 no_sdwa no_dpp
    operands: {d: out type, a: type, b: type b_qualifier, c: type c_qualifier}
    targets: '{"f32": family != "cdna2", "f16": gen >= 11, "f64": family == "cdna5"}[type]'
    body: |
      d = compute_fma(D, a, b, c, False)
    source: CDNA4 ISA, V_FMAAK_F32 and V_FMAMK_F32
    evidence: manual
    examples:
      - {asm: "v_fmamk_f32 v0, v1, 0x40400000, v1", given: {v1: 0x3f800000}, expect: {v0: 0x40800000}}

  - syntax: v_fma_<kind>
    summary: >-
      a * b + c, where a source is f32 or, if its `op_sel_hi` is 1, the half that `op_sel` selects. mixlo and mixhi
      write one half; whether they first round to f32 is unspecified.
    choices: {kind: [mix_f32, mixlo_f16, mixhi_f16, mix_f32_bf16, mixlo_bf16, mixhi_bf16]}
    let:
      H: 'f16 if kind in ("mix_f32", "mixlo_f16", "mixhi_f16") else bf16'
      direction: '"out" if kind in ("mix_f32", "mix_f32_bf16") else "inout"'
      constant_limits: '"no_inline" if H == bf16 else None'
    encoding: vop3p
    operands:
      d: direction b32
      a: f32 neg mixed constant_limits
      b: f32 neg mixed constant_limits
      c: f32 neg mixed constant_limits
    options: {op_sel: '[0, 0, 0]', op_sel_hi: '[0, 0, 0]', clamp: False}
    targets: H == f16 or family == "cdna5"
    body: |
      terms = [split([a, b, c][k], H, 2)[op_sel[k]] if op_sel_hi[k] else [a, b, c][k] for k in range(3)]
      x, y, z = [maybe_flush_denormal(term, "in") for term in terms]
      if direction == "out":
        d = compute_float_result(f32, x * y + z, terms, clamp)
      else:
        half = compute_float_result(H, x * y + z, terms, clamp)
        if open(1, "whether it rounds to f32 first") == 1:
          half = compute_float_result(H, compute_float_result(f32, x * y + z, terms, False), terms, clamp)
        if H == bf16:
          half = maybe_flush_denormal(half, "out")
          if state("MODE.FP_ROUND") != 0:
            refuse("the manual does not say whether MODE.FP_ROUND applies to a bf16 result")
        d = insert_element(d, 1 if kind in ("mixhi_f16", "mixhi_bf16") else 0, 16, half)
    source: CDNA4 ISA, V_MAD_MIX_F32; CDNA5 ISA 7.7
    evidence: manual
    examples:
      - {asm: "v_fma_mixhi_f16 v0, v1, v2, 0 op_sel:[1,0,0] op_sel_hi:[1,0,0]", given: {v0: 7, v1: 0x42000000, v2: 0x40000000},
         expect: {v0: 0x46000007}}
