# yaml-language-server: $schema=../schema.json
version: 2
dialect: amd

functions: |
  # Only the exponent field of the f32 `scale` is used: its sign and mantissa are ignored.
  def get_scale_exponent(scale):
    return scale[30:23]

  # Divide `x` by the scale, whose biased exponent is `exponent`, and round it to `T`.
  # `random` is None, or a list of one 32-bit word.
  def narrow_with_scale(T, x, exponent, random=None):
    exact = (flush_input(x) if format_of(x) == f32 else maybe_flush_denormal(x, "in")) / 2 ** (exponent - 127)
    if T.width == 8:
      return get_fp8_nan(T) if exponent == 255 else convert_to_fp8(T, x, exact, random, True)
    limit = get_max_finite(T, signbit(x))
    return limit if exponent == 255 else round_to_narrow_format(T, format_of(x), exact, random, limit, saturate=True)

  # Multiply `x` by the scale, whose biased exponent is `exponent`, and round it to `T`.
  def widen_with_scale(T, x, exponent):
    nan_value = create_unspecified_nan(T)
    return (nan_value if exponent == 255 else
            maybe_flush_denormal(round_to_format(T, x * 2 ** (exponent - 127), "even", nan_value, True), "out"))

  # gfx950 advances `seed` for each element. gfx1250 advances it for each pair, whose elements use one half of it each.
  def narrow_elements_with_scale(T, elements, scale, seed):
    encodings = []
    for k in range(len(elements)):
      random = None
      if seed != None:
        random = [seed[0] if gen == 9 else split(seed[0], b16, 2)[k % 2] << 16]
        seed = [advance_prng(seed[0])] if gen == 9 or k % 2 == 1 else seed
      encodings += [narrow_with_scale(T, elements[k], get_scale_exponent(scale), random)]
    return join(encodings, T.width)

  def get_byte_index(selector_bits):
    return selector_bits[0] + 2 * selector_bits[1]

instructions:
  - syntax: v_cvt_scalef32_pk_<narrow>_f32
    summary: >-
      Divides two f32 by the scale's power of two and rounds to nearest-even; a goes lowest. `op_sel` selects the byte
      (fp4) or half (fp8) that is written, and the rest is kept. fp4 saturates; fp8 only does with FP16_OVFL.
    choices: {narrow: [fp4, fp8, bf8]}
    let: {T: get_narrow_format(narrow)}
    encoding: vop3
    operands: {d: inout b32, a: f32 neg, b: f32 neg, scale: f32 neg}
    options: {op_sel: '[None, None, 0 if narrow == "fp4" else None, 0]'}
    targets: family == "cdna4"
    body: |
      element_index = get_byte_index([op_sel[2], op_sel[3]]) if narrow == "fp4" else op_sel[3]
      d = insert_element(d, element_index, 2 * T.width, narrow_elements_with_scale(T, [a, b], scale, None))
    source: CDNA4 ISA 6.7.1, 7.3; MI350X results in rocjitsu; Composable Kernel's device tests
    evidence: vendor
    examples:
      - {asm: "v_cvt_scalef32_pk_fp4_f32 v0, v1, -1.0, 2.0 op_sel:[0,0,1,0]", given: {v0: 0xffffffff, v1: 0x41400000},
         expect: {v0: 0xffff97ff}}

  - syntax: v_cvt_scalef32_pk_<narrow>_<wide>
    summary: As from f32, for a pair of 16-bit values in one register.
    choices: {narrow: [fp4, fp8, bf8], wide: [f16, bf16]}
    let: {T: get_narrow_format(narrow), pair_type: 'f"{wide}x2"'}
    encoding: vop3
    operands: {d: inout b32, a: pair_type register, scale: f32 neg}
    options: {op_sel: '[None, None, 0, 0] if narrow == "fp4" else [None, None, 0]'}
    targets: family == "cdna4"
    body: |
      element_index = get_byte_index([op_sel[2], op_sel[3]]) if narrow == "fp4" else op_sel[2]
      d = insert_element(d, element_index, 2 * T.width, narrow_elements_with_scale(T, a, scale, None))
    source: CDNA4 ISA 6.7.1, 7.3; rocjitsu's model; Composable Kernel's device tests
    evidence: vendor
    examples:
      - {asm: "v_cvt_scalef32_pk_fp8_f16 v0, v1, 2.0 op_sel:[0,0,1]", given: {v0: 1, v1: 0xc4004000}, expect: {v0: 0xc0380001}}

  - syntax: v_cvt_scalef32_sr_<packing><narrow>_<wide>
    summary: >-
      Divides by the scale's power of two and rounds stochastically, into the byte that `op_sel` selects: one fp8, or
      two fp4. The second fp4 takes the seed after one step of v_prng_b32.
    choices: {packing: ["", pk_], narrow: [fp4, fp8, bf8], wide: floats}
    let:
      T: get_narrow_format(narrow)
      source_type: 'f"{wide}x2" if packing else wide'
      source_qualifier: '"vector" if packing and wide == "f32" else "register" if packing or wide == "bf16" else "neg"'
      overlap_qualifier: '"apart" if packing else None'
    encoding: vop3
    operands: {d: inout b32 overlap_qualifier, a: source_type source_qualifier, seed: b32, scale: f32 neg}
    options: {op_sel: '[None, None, 0, 0]'}
    only: (packing == "pk_") == (narrow == "fp4")
    targets: family == "cdna4"
    body: |
      encodings = narrow_elements_with_scale(T, a if packing else [a], scale, [seed])
      d = insert_element(d, get_byte_index([op_sel[2], op_sel[3]]), 8, encodings)
    source: CDNA4 ISA 7.3; rocjitsu's model and its MI350X results
    evidence: vendor
    examples:
      - {asm: "v_cvt_scalef32_sr_pk_fp4_f32 v0, v[2:3], v1, 1.0", given: {v0: 0, v1: 0x40000000, v2: 0x3fa00000, v3: 0x3fa00000},
         expect: {v0: 0x32}}

  - syntax: v_cvt_scalef32_<packing><wide>_<narrow>
    summary: >-
      Widens one value or a pair, from the part that `op_sel` selects, and multiplies by the scale's power of two.
      Exponent 255 produces NaN.
    choices: {packing: ["", pk_], wide: floats, narrow: [fp4, fp8, bf8]}
    let:
      T: get_narrow_format(narrow)
      result_type: 'f"{wide}x2" if packing else "b32"'
    encoding: vop3
    operands: {d: out result_type, a: b32, scale: f32 neg}
    options: {op_sel: '[0, None if packing and narrow != "fp4" else 0, None]'}
    only: packing or (narrow != "fp4" and wide == "f32")
    targets: family == "cdna4"
    body: |
      encodings, element_index = split(a, T, 32 // T.width), get_byte_index(op_sel)
      if packing:
        d = [widen_with_scale(D, encodings[2 * element_index + k], get_scale_exponent(scale)) for k in range(2)]
      else:
        d = widen_with_scale(f32, encodings[element_index], get_scale_exponent(scale))
    source: CDNA4 ISA 6.7.1; Composable Kernel's and hip-fpsan's device tests
    evidence: vendor
    examples:
      - {asm: "v_cvt_scalef32_pk_f16_fp4 v0, v1, 2.0 op_sel:[1,0,0]", given: {v1: 0xa700}, expect: {v0: 0xc0004a00}}
      - {asm: "v_cvt_scalef32_f32_fp8 v0, v1, 0.5 op_sel:[0,1,0]", given: {v1: 0x380000}, expect: {v0: 0x3f000000}}

  - syntax: v_cvt_scalef32_f16_<narrow>
    summary: Widens and scales the byte that `op_sel` selects, into the half that its last entry names.
    choices: {narrow: fp8s}
    encoding: vop3
    operands: {d: inout b32, a: b32, scale: f32 neg}
    options: {op_sel: '[0, 0, 0]'}
    targets: family == "cdna4"
    body: |
      encoding = split(a, get_narrow_format(narrow), 4)[get_byte_index(op_sel)]
      d = insert_element(d, op_sel[2], 16, widen_with_scale(f16, encoding, get_scale_exponent(scale)))
    source: CDNA4 ISA 6.7.1; hip-fpsan's device tests
    evidence: vendor
    examples:
      - {asm: "v_cvt_scalef32_f16_fp8 v0, v1, 2.0 op_sel:[1,0,1]", given: {v0: 7, v1: 0x3800}, expect: {v0: 0x40000007}}

  - syntax: v_cvt_scalef32_pk32_<wide>_<narrow>
    summary: Widens 32 six-bit values and multiplies by the scale's power of two. Exponent 255 produces NaN.
    choices: {wide: floats, narrow: fp6s}
    let: {result_type: 'f"{wide}x32"', source_type: 'f"{narrow}x32"'}
    encoding: vop3
    operands: {d: out result_type apart, a: source_type, scale: f32}
    targets: family == "cdna4"
    elementwise: true
    body: |
      d = widen_with_scale(D, a, get_scale_exponent(scale))
    source: CDNA4 ISA 6.7.1; Composable Kernel's device tests
    evidence: vendor
    examples:
      - {asm: "v_cvt_scalef32_pk32_f16_fp6 v[0:15], v[16:21], 2.0", given: {"v[16:21]": 0xa1f}, expect: {v0: 0xc0004b80}}

  - syntax: v_cvt_scalef32_2xpk16_<narrow>_f32
    summary: >-
      Divides 32 f32 by the scale's power of two and rounds to nearest-even, saturating. The sources are
      interleaved: result 2k is a[k], and result 2k + 1 is b[k].
    choices: {narrow: fp6s}
    encoding: vop3
    operands: {d: out b192 apart, a: f32x16, b: f32x16, scale: f32}
    targets: family == "cdna4"
    body: |
      d = narrow_elements_with_scale(get_narrow_format(narrow), [[a, b][k % 2][k // 2] for k in range(32)], scale, None)
    source: CDNA4 ISA 6.7.1; Composable Kernel's and hip-fpsan's device tests. Exponent 255 is inferred from fp4
    evidence: inferred
    examples:
      - {asm: "v_cvt_scalef32_2xpk16_fp6_f32 v[32:37], v[0:15], v[16:31], 1.0",
         given: {"v[0:15]": 0x3f800000, "v[16:31]": 0xc2000000}, expect: {v32: 0xfc8}}

  - syntax: v_cvt_scalef32_<rounding>pk<n>_<narrow>_<wide>
    summary: >-
      Divides 8, 16 or 32 values by the scale's power of two and rounds them, in order: to nearest-even, or with `sr`
      stochastically. fp4 and fp6 saturate, and NaN becomes the maximum finite value of its sign.
    choices: {rounding: ["", sr_], n: ["8", "16", "32"], narrow: [fp4, fp6, bf6, fp8, bf8], wide: floats}
    let:
      T: get_narrow_format(narrow)
      source_type: 'f"{wide}x{n}"'
      result_type: 'f"b{T.width * count(source_type)}"'
      seed_type: '"b32" if rounding else None'
    encoding: vop3
    operands: {d: out result_type apart, a: source_type, seed: seed_type, scale: f32}
    only: (n != "8") == (narrow in ("fp6", "bf6")) and (rounding or n != "32" or wide != "f32")
    targets: family == ("cdna4" if n == "32" else "cdna5")
    body: |
      d = narrow_elements_with_scale(T, a, scale, [seed] if rounding else None)
    source: >-
      CDNA4 ISA 6.7.1, CDNA5 ISA 7.6.3; rocjitsu's model; Composable Kernel's device tests. Inferred: exponent 255
      for fp6, and on gfx1250 exponents 0 and 255, negative NaN, and where the 16 random bits are added
    evidence: inferred
    examples:
      - {asm: "v_cvt_scalef32_pk32_bf6_f16 v[16:21], v[0:15], 0.5", given: {"v[0:15]": 0xfc003c00}, expect: {v16: 0xfd0}}
      - {asm: "v_cvt_scalef32_sr_pk8_fp4_f16 v4, v[0:3], v5, 1.0", target: gfx1250, given: {"v[0:3]": 0x3d003d00, v5: 0x80007fff},
         expect: {v4: 0x32}}

  - syntax: v_cvt_scale_pk<n>_<wide>_<narrow>
    summary: >-
      Widens 8 or 16 values and multiplies by an E8M0 scale, which is a byte of `scales` in another lane. Lane L reads
      lane L % 16, or that plus 16 if `scale_sel` is odd; the other bits of `scale_sel` select the byte.
    choices: {n: ["8", "16"], wide: floats, narrow: [fp4, fp6, bf6, fp8, bf8]}
    let:
      T: get_narrow_format(narrow)
      result_type: 'f"{wide}x{n}"'
      source_type: 'f"{T.name}x{n}"'
    encoding: vop3
    operands: {d: out result_type apart, a: source_type vector, scales: b32}
    options: {scale_sel: 0}
    only: (n == "16") == (narrow in ("fp6", "bf6"))
    targets: family == "cdna5"
    body: |
      if T.width == 8 and scale_sel >= 8:
        refuse("`scale_sel` must be below 8 for fp8: the scale that higher values select is undocumented")
      # Each pair holds the byte index for lanes 0-15 and the byte index for lanes 16-31.
      byte_indices = [[0, 0], [2, 2], [1, 1], [3, 3]] if T.width == 8 else [[0, 1], [2, 3], [0, 2], [1, 3]]
      low, high = byte_indices[scale_sel // 2 % 4]
      scale_lane = (lane() & 15) + 16 * (scale_sel % 2)
      word = from_lane(scales, scale_lane) if is_lane_active(scale_lane) else open(32, "the scale of an inactive lane")
      exponent = bits(split(word, b8, 4)[low] if lane() < 16 else split(word, b8, 4)[high])
      d = [widen_with_scale(D, x, exponent) for x in a]
    source: >-
      CDNA5 ISA 7.6.3, tables 36 and 37 (the pseudocode disagrees); Composable Kernel's device tests. The bytes of
      fp8's `scale_sel` 2, 3, 6 and 7 are inferred
    evidence: vendor
    weaker: {inferred: T.width == 8}
    examples:
      - {asm: "v_cvt_scale_pk8_f16_fp4 v[0:3], v4, v5", given: {v4: 0xa7, v5: 0x80808080}, expect: {v0: 0xc0004a00}}
