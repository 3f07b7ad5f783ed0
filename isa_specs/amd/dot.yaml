# yaml-language-server: $schema=../schema.json
version: 2
dialect: amd

functions: |
  def sum_products(a, b, first_format, second_format):
    element_count = 32 // first_format.width
    x, y = split(a, first_format, element_count), split(b, second_format, element_count)
    return sum(x[k] * y[k] for k in range(element_count))

  # AMD's model of gfx1250 ignores `clamp` in the dot products of bytes, which the manual does not mention.
  def saturate_dot_product(T, total, clamp):
    if clamp and family == "cdna5" and open(1, "whether `clamp` applies") == 0:
      return total
    return saturate_integer(T, total, clamp)

instructions:
  - syntax: v_<shape>
    summary: c plus the products of the packed integers in a and b. The sum wraps, or with `clamp` saturates.
    choices: {shape: [dot4_i32_i8, dot4_u32_u8, dot8_i32_i4, dot8_u32_u4]}
    let:
      E: '{"dot4_i32_i8": s8, "dot4_u32_u8": u8, "dot8_i32_i4": s4, "dot8_u32_u4": u4}[shape]'
      sum_type: s32 if E.signed else u32
    encoding: vop3p no_dpp
    operands: {d: out sum_type, a: b32, b: b32, c: sum_type}
    options: {op_sel: None, clamp: False}
    targets: gen == 9 or not E.signed
    body: |
      d = saturate_dot_product(D, c + sum_products(a, b, E, E), clamp)
    source: CDNA4 ISA, V_DOT4_I32_I8; rocjitsu's model of `clamp`
    evidence: manual
    examples:
      - {asm: "v_dot4_i32_i8 v0, v1, v2, 10", given: {v1: 0x80ff0102, v2: 0x01020304}, expect: {v0: 0xffffff93}}
      - {asm: "v_dot8_u32_u4 v0, v1, v1, -16 clamp", given: {v1: 0xf0000000}, expect: {v0: 0xffffffff}}

  - syntax: v_dot2_<types>
    summary: c plus the products of the 16-bit integers in a and b. The sum wraps, or with `clamp` saturates.
    choices: {types: [i32_i16, u32_u16]}
    let: {sum_type: 's32 if types == "i32_i16" else u32', pair_type: '"s16x2" if sum_type == s32 else "u16x2"'}
    encoding: vop3p no_dpp
    operands: {d: out sum_type, a: pair_type no_inline, b: pair_type no_inline, c: sum_type}
    options:
      op_sel: '[0, 0, None] if family == "cdna2" else None'
      op_sel_hi: '[1, 1, 1] if family == "cdna2" else None'
      clamp: False
    targets: gen == 9
    body: |
      x, y = select_dot_factors(a, 0, op_sel, op_sel_hi), select_dot_factors(b, 1, op_sel, op_sel_hi)
      d = saturate_integer(D, c + x[0] * y[0] + x[1] * y[1], clamp)
    source: CDNA4 ISA, V_DOT2_I32_I16; rocjitsu's model of `clamp`
    evidence: manual
    examples:
      - {asm: "v_dot2_i32_i16 v0, v1, v2, 1", given: {v1: 0xfffe0003, v2: 0x00050007}, expect: {v0: 12}}

  - syntax: v_<shape>
    summary: Adds the products of the packed signed integers in a and b to d. The sum wraps.
    choices: {shape: [dot2c_i32_i16, dot4c_i32_i8, dot8c_i32_i4]}
    let:
      E: '{"dot2c_i32_i16": s16, "dot4c_i32_i8": s8, "dot8c_i32_i4": s4}[shape]'
      constant_limits: '"no_inline" if E == s16 else None'
    encoding: vop2 no_sdwa
    operands: {d: inout i32, a: b32 constant_limits, b: b32 constant_limits}
    targets: gen == 9
    body: |
      d = d + sum_products(a, b, E, E)
    source: CDNA4 ISA, V_DOT4C_I32_I8
    evidence: manual
    examples:
      - {asm: "v_dot4c_i32_i8 v0, 0x01010101, v1", given: {v0: 100, v1: 0x7f80ff02}, expect: {v0: 100}}

  - syntax: v_<shape>
    summary: >-
      c plus the products of the packed integers in a and b, each of which is signed if its `neg_lo` entry is 1. The sum
      wraps, or with `clamp` saturates.
    choices: {shape: [dot4_i32_iu8, dot8_i32_iu4]}
    encoding: vop3p no_dpp
    operands: {d: out i32, a: b32, b: b32, c: i32}
    options: {op_sel: None, neg_lo: '[0, 0, None]', clamp: False}
    targets: gen >= 11
    body: |
      formats = [u8, s8] if shape == "dot4_i32_iu8" else [u4, s4]
      d = saturate_dot_product(D, c + sum_products(a, b, formats[neg_lo[0]], formats[neg_lo[1]]), clamp)
    source: RDNA4 ISA, V_DOT4_I32_IU8; rocjitsu's model of `clamp`
    evidence: manual
    examples:
      - {asm: "v_dot4_i32_iu8 v0, v1, v1, 0 neg_lo:[1,0,0]", given: {v1: 0x02ff}, expect: {v0: 0xffffff05}}
