# yaml-language-server: $schema=../schema.json
version: 2
dialect: amd

functions: |
  def convert_to_normalized(T, x):
    scaled = flush_input(x) * T.max
    result = T(scaled, saturate=True, nan=0)
    if state("MODE.FP_ROUND") != 0 and open(1, "whether the rounding mode applies") == 1:
      is_up = open(1, "the rounding direction") == 1
      result = T(scaled, round="up", saturate=True, nan=0) if is_up else T(scaled, round="down", saturate=True, nan=0)
    return max(result, -T.max)

  def convert_float(T, x, clamp=False, omod=0):
    result = compute_float_result(T, flush_input(x), [x], clamp, "exact" if T.width > format_of(x).width else "modeled", omod)
    return result if clamp or omod else widened(result, flush_input(x))

  def truncate_to_f16(x):
    return flush_output(round_to_format(f16, flush_input(x), "zero", create_unspecified_nan(f16, [x])))

instructions:
  - syntax: v_cvt_<types>
    summary: Converts between float formats, rounding according to MODE.
    choices: {types: [f32_f16, f16_f32, f64_f32, f32_f64]}
    let:
      dtype: '{"f32_f16": f32, "f16_f32": f16, "f64_f32": f64, "f32_f64": f32}[types]'
      atype: '{"f32_f16": f16, "f16_f32": f32, "f64_f32": f32, "f32_f64": f64}[types]'
      encoding_limits: '"no_sdwa no_dpp" if f64 in (dtype, atype) else None'
    encoding: vop1 encoding_limits
    operands: {d: out dtype, a: atype neg}
    options: {clamp: False, omod: 0}
    body: |
      d = convert_float(D, a, clamp, omod)
    source: CDNA4 ISA 12.8; rocjitsu's gfx1201 results for underflow
    evidence: manual
    examples:
      - {asm: "v_cvt_f16_f32 v0, v1", given: {v1: 0x3f803000}, expect: {v0: 0x3c02}}
      - {asm: "v_cvt_f32_f16_sdwa v0, v1 src0_sel:WORD_1", given: {v1: 0xc0000000}, expect: {v0: 0xc0000000}}

  - syntax: v_cvt_f32_bf16
    summary: Puts the bits in the high half of an f32.
    let: {half_selection: '"op_sel" if gen == 12 else None'}
    encoding: vop1 half_selection
    operands: {d: out f32, a: bf16}
    targets: family in ("cdna4", "cdna5")
    body: |
      d = create_unspecified_nan(f32, [a]) if isnan(a) else maybe_flush_denormal(frombits(f32, bits(a) << 16), "out")
      if is_signaling_nan(a) and open(1, "whether a NaN is quieted") == 0:
        d = frombits(f32, bits(a) << 16)
    source: CDNA4 ISA, V_CVT_F32_BF16
    evidence: manual
    examples:
      - {asm: "v_cvt_f32_bf16 v0, v1", given: {v1: 0x12343fc0}, expect: {v0: 0x3fc00000}}

  - syntax: v_cvt_pk_<dtype>_f32
    summary: Rounds two f32 to nearest-even, regardless of MODE; a goes to the low half.
    choices: {dtype: [f16, bf16]}
    let: {pair_type: 'f"{dtype}x2"'}
    encoding: vop3
    operands: {d: out pair_type, a: f32 neg, b: f32 neg}
    targets: family in ("cdna4", "cdna5")
    body: |
      d = []
      for x in [a, b]:
        result = round_to_format(D, flush_input(x), "even", create_unspecified_nan(D, [x]))
        if not preserves_denormals(D, "out") or (D == bf16 and not preserves_denormals(f32, "out")):
          if is_denormal_or_zero(result) or has_full_precision_underflow(result, D(2 * flush_input(x))):
            result = frombits(D, signbit(result) << 15) if open(1, "whether MODE flushes this denormal") == 1 else result
        d += [result]
    source: CDNA4 ISA, V_CVT_PK_F16_F32 and V_CVT_PK_BF16_F32
    evidence: manual
    examples:
      - {asm: "v_cvt_pk_bf16_f32 v0, v1, -2.0", given: {v1: 0x3f818000}, expect: {v0: 0xc0003f82}}

  - syntax: v_cvt_<name>_f16_f32
    summary: Rounds two f32 towards zero; a goes to the low half.
    choices: {name: [pkrtz, pk_rtz]}
    let: {base_encoding: '"vop2" if gen >= 11 else "vop3"'}
    encoding: base_encoding
    operands: {d: out f16x2, a: f32 neg, b: f32 neg}
    targets: name == "pkrtz" or gen >= 11
    body: |
      d = [truncate_to_f16(x) for x in [a, b]]
    source: CDNA4 ISA, V_CVT_PKRTZ_F16_F32
    evidence: manual
    examples:
      - {asm: "v_cvt_pkrtz_f16_f32 v0, v1, v2", given: {v1: 0x3f803fff, v2: 0x7f000000}, expect: {v0: 0x7bff3c01}}

  - syntax: v_cvt_<float>_<integer>
    summary: From an integer, rounding according to MODE.
    choices: {float: [f64, f32, f16], integer: [i32, u32, i16, u16]}
    let: {encoding_limits: get_encoding_limits(float)}
    encoding: vop1 encoding_limits
    operands: {d: out float, a: integer}
    options: {clamp: False, omod: 0}
    only: min(element(float).width, 32) == element(integer).width
    body: |
      d = apply_output_modifiers(widened(round_by_mode(D, a, None), a), omod, clamp)
    source: CDNA4 ISA 12.8
    evidence: manual
    examples:
      - {asm: "v_cvt_f32_i32_sdwa v0, sext(v1) src0_sel:BYTE_1", given: {v1: 0xfe00}, expect: {v0: 0xc0000000}}

  - syntax: v_cvt_<integer>_<float>
    summary: To an integer, towards zero. It saturates, and NaN produces 0.
    choices: {integer: [i32, u32, i16, u16], float: [f64, f32, f16]}
    let: {encoding_limits: get_encoding_limits(float)}
    encoding: vop1 encoding_limits
    operands: {d: out integer, a: float neg}
    only: min(element(float).width, 32) == element(integer).width
    body: |
      d = D(a, round="zero", saturate=True, nan=0)
    source: CDNA4 ISA 12.8; tinygrad's device tests
    evidence: manual
    examples:
      - {asm: "v_cvt_i32_f32 v0, v1", given: {v1: 0xc02ccccd}, expect: {v0: 0xfffffffe}}

  - syntax: v_cvt_<op>_i32_f32
    summary: >-
      floor(a) for flr and floor, and floor(a + 0.5) for rpi and nearest. It saturates. The result for NaN is unspecified, as is
      whether the sum is rounded to f32.
    choices: {op: [flr, rpi, floor, nearest]}
    encoding: vop1
    operands: {d: out i32, a: f32 neg}
    targets: op in ("flr", "rpi") or gen >= 11
    body: |
      x = flush_input(a)
      d = s32(x, round="down", saturate=True, nan=0)
      if op in ("rpi", "nearest"):
        d = s32(x + 0.5, round="down", saturate=True, nan=0)
        if open(1, "whether the sum is rounded", 1) == 1:
          d = s32(f32(x + 0.5), round="down", saturate=True, nan=0)
      d = frombits(s32, open(32, "the result for NaN")) if isnan(a) else d
    source: CDNA4 ISA, V_CVT_FLR_I32_F32 and V_CVT_RPI_I32_F32. LLVM selects them only if NaN is excluded
    evidence: manual
    examples:
      - {asm: "v_cvt_flr_i32_f32 v0, -0.5", expect: {v0: 0xffffffff}}
      - {asm: "v_cvt_rpi_i32_f32 v0, 0x40200000", expect: {v0: 3}}

  - syntax: v_cvt_pk_<integer>_f32
    summary: Two conversions to an integer, towards zero; a goes to the low half. It saturates, and NaN produces 0.
    choices: {integer: [i16, u16]}
    let: {pair_type: 'f"{integer}x2"'}
    encoding: vop3
    operands: {d: out pair_type, a: f32 neg, b: f32 neg}
    targets: gen >= 11
    body: |
      d = [D(x, round="zero", saturate=True, nan=0) for x in [a, b]]
    source: RDNA4 ISA, V_CVT_PK_I16_F32, which refers to a scalar conversion that it does not define
    evidence: inferred
    examples:
      - {asm: "v_cvt_pk_i16_f32 v0, v1, v2", given: {v1: 0xc02ccccd, v2: 0x7f000000}, expect: {v0: 0x7ffffffe}}

  - syntax: v_cvt_<op>_<integer>_<float>
    summary: >-
      Multiplies a and b by 32767 or 65535, and rounds each to nearest-even; a goes to the low half. It saturates, a signed
      result at -32767, and NaN produces 0.
    choices: {op: [pknorm, pk_norm], integer: [i16, u16], float: [f32, f16]}
    let: {pair_type: 'f"{integer}x2"', half_selection: '"op_sel" if float == "f16" else None'}
    encoding: vop3 half_selection
    operands: {d: out pair_type, a: float neg, b: float neg}
    targets: op == "pknorm" or gen >= 11
    body: |
      d = [convert_to_normalized(D, a), convert_to_normalized(D, b)]
    source: CDNA4 ISA, V_CVT_PKNORM_I16_F32, which names no rounding; rocjitsu's model
    evidence: inferred
    examples:
      - {asm: "v_cvt_pknorm_i16_f32 v0, 0.5, -2.0", expect: {v0: 0x80014000}}

  - syntax: v_cvt_norm_<integer>_f16
    summary: One conversion of v_cvt_pknorm.
    choices: {integer: [i16, u16]}
    encoding: vop1
    operands: {d: out integer, a: f16 neg}
    body: |
      d = convert_to_normalized(D, a)
    source: CDNA4 ISA, V_CVT_NORM_I16_F16; tinygrad's device tests; rocjitsu's model
    evidence: inferred
    examples:
      - {asm: "v_cvt_norm_i16_f16 v0, -1.0", expect: {v0: 0x8001}}

  - syntax: v_cvt_<types>
    summary: Extends a 16-bit integer.
    choices: {types: [i32_i16, u32_u16]}
    let: {source_type: 's16 if types == "i32_i16" else u16'}
    encoding: vop1
    operands: {d: out i32, a: source_type}
    targets: gen >= 11
    body: |
      d = a
    source: RDNA4 ISA, V_CVT_I32_I16
    evidence: manual
    examples:
      - {asm: "v_cvt_i32_i16 v0, v1", given: {v1: 0x1234fffe}, expect: {v0: 0xfffffffe}}

  - syntax: v_cvt_f32_ubyte<byte>
    summary: From one unsigned byte, exactly.
    choices: {byte: ["0", "1", "2", "3"]}
    encoding: vop1
    operands: {d: out f32, a: b32}
    options: {clamp: False, omod: 0}
    body: |
      n = split(a, u8, 4)[{"0": 0, "1": 1, "2": 2, "3": 3}[byte]]
      d = apply_output_modifiers(widened(f32(n), n), omod, clamp)
    source: CDNA4 ISA 12.8
    evidence: manual
    examples:
      - {asm: "v_cvt_f32_ubyte2 v0, v1", given: {v1: 0xff0000}, expect: {v0: 0x437f0000}}

  - syntax: v_cvt_off_f32_i4
    summary: The low four bits, as a signed number of sixteenths.
    encoding: vop1
    operands: {d: out f32, a: b32}
    options: {clamp: False, omod: 0}
    body: |
      d = apply_output_modifiers(f32(frombits(s4, a[3:0]) / 16), omod, clamp)
    source: CDNA4 ISA, V_CVT_OFF_F32_I4
    evidence: manual
    examples:
      - {asm: "v_cvt_off_f32_i4 v0, 9", expect: {v0: 0xbee00000}}

  - syntax: v_cvt_pk_u8_f32
    summary: >-
      Converts a to a byte, saturating, and puts it in byte b of c. RDNA4 rounds according to MODE. On other targets
      it is unspecified whether it does so, rounds to nearest-even or truncates.
    encoding: vop3
    operands: {d: out b32, a: f32 neg, b: b32, c: b32}
    body: |
      mode = state("MODE.FP_ROUND")[1:0]
      if family != "rdna4":
        mode = [mode, 0, 3, 3][open(2, "the rounding mode: from MODE (0), nearest-even (1) or toward zero")]
      byte = [u8(flush_input(a), round=rounding_mode, saturate=True, nan=0)
              for rounding_mode in ["even", "up", "down", "zero"]][mode]
      d = join([byte if b[1:0] == k else split(c, u8, 4)[k] for k in range(4)], 8)
    source: CDNA4 ISA, V_CVT_PK_U8_F32, which names no rounding; rocjitsu's gfx1201 and gfx1100 results
    evidence: vendor
    weaker: {inferred: family != "rdna4"}
    examples:
      - {asm: "v_cvt_pk_u8_f32 v0, 4.0, 1, -1", expect: {v0: 0xffff04ff}}

  - syntax: v_cvt_pk_<types>
    summary: Saturates two 32-bit integers to 16 bits; a goes to the low half.
    choices: {types: [i16_i32, u16_u32]}
    let: {T: 's32 if types == "i16_i32" else u32', pair_type: '"s16x2" if T == s32 else "u16x2"'}
    encoding: vop3
    operands: {d: out pair_type, a: T, b: T}
    body: |
      d = [saturate_integer(D, a), saturate_integer(D, b)]
    source: CDNA4 ISA, V_CVT_PK_I16_I32
    evidence: manual
    examples:
      - {asm: "v_cvt_pk_i16_i32 v0, v1, -2", given: {v1: 0x12345}, expect: {v0: 0xfffe7fff}}

  - syntax: v_ashr_pk_<byte>_i32
    summary: Shifts two integers right, and saturates each to a byte.
    choices: {byte: [i8, u8]}
    encoding: vop3 op_sel no_halves
    operands: {d: out b16, a: i32, b: i32, count: b32}
    targets: family in ("cdna4", "cdna5")
    body: |
      d = join([saturate_integer(element(byte), n >> count[4:0]) for n in [a, b]], 8)
    source: CDNA4 ISA, V_ASHR_PK_I8_I32
    evidence: manual
    examples:
      - {asm: "v_ashr_pk_i8_i32 v0, v1, -4, 1", given: {v0: 0, v1: 1000}, expect: {v0: 0xfe7f}}

  - syntax: v_sat_pk_u8_i16
    summary: Saturates two signed halves to unsigned bytes.
    encoding: vop1 no_sdwa
    operands: {d: out b16, a: b32}
    body: |
      d = join([saturate_integer(u8, n) for n in split(a, s16, 2)], 8)
    source: CDNA4 ISA, V_SAT_PK_U8_I16
    evidence: manual
    examples:
      - {asm: "v_sat_pk_u8_i16 v0, v1", given: {v0: 0, v1: 0x0100ffff}, expect: {v0: 0xff00}}

  - syntax: v_sat_pk4_<types>
    summary: Saturates four bytes to four bits each.
    choices: {types: [i4_i8, u4_u8]}
    encoding: vop1
    operands: {d: out b16, a: b32}
    targets: family == "cdna5"
    body: |
      T, S = [s4, s8] if types == "i4_i8" else [u4, u8]
      d = join([saturate_integer(T, n) for n in split(a, S, 4)], 4)
    source: CDNA5 ISA, V_SAT_PK4_I4_I8
    evidence: manual
    examples:
      - {asm: "v_sat_pk4_i4_i8 v0, v1", given: {v0: 0, v1: 0x7f80ff02}, expect: {v0: 0x78f2}}

  - syntax: v_pack_b32_f16
    summary: Packs two f16; a goes to the low half. Whether it quiets a signaling NaN is unspecified.
    encoding: vop3 op_sel
    operands: {d: out f16x2, a: f16 neg, b: f16 neg}
    body: |
      d = [maybe_flush_denormal(maybe_flush_denormal(x, "in"), "out") for x in [a, b]]
      d = [set_quiet_bit(x) if is_signaling_nan(x) and open(1, "whether a NaN is quieted") == 1 else x for x in d]
    source: CDNA4 ISA, V_PACK_B32_F16
    evidence: manual
    examples:
      - {asm: "v_pack_b32_f16 v0, v1, -v1 op_sel:[1,0,0]", given: {v1: 0x3c004000}, expect: {v0: 0xc0003c00}}
