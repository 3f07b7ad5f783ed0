# yaml-language-server: $schema=../schema.json
version: 2
dialect: amd

functions: |
  def has_fp8_conversions():
    return family in ("cdna3", "cdna4") or gen == 12

  def get_narrow_format(name):
    if family == "cdna3" and name in ("fp8", "bf8"):
      return {"fp8": e4m3fnuz, "bf8": e5m2fnuz}[name]
    return {"fp8": e4m3, "bf8": e5m2, "fp6": e2m3, "bf6": e3m2, "fp4": e2m1}[name]

  def advance_prng(word):
    return (word << 1)[31:0] ^ (0xc5 if word[31] == 1 else 0)

  def get_fp8_nan(T):
    return frombits(T, {"e4m3": 0xff, "e5m2": 0xfe, "e4m3fnuz": 0x80, "e5m2fnuz": 0x80}[T.name])

  # Stochastic rounding adds the high bits of the `random` word to the mantissa bits of format `S` that `T` discards.
  def round_to_narrow_format(T, S, exact, random, nan_value, saturate=False, overflow=None):
    if random == None:
      return T(exact, nan=nan_value, saturate=saturate, overflow=overflow)
    discarded_bits = S.mantissa_bits - T.mantissa_bits
    return T(exact, round="stochastic", random=random[0] >> 32 - discarded_bits, random_bits=discarded_bits,
             nan=nan_value, saturate=saturate, overflow=overflow)

  # `random` is None, or a list of one 32-bit word.
  def convert_to_fp8(T, x, exact, random, is_scaled=False):
    S = format_of(x)
    overflow_value = T(nan) if family == "cdna3" else T(-nan) if signbit(x) else T(nan)
    if T.has_infinity:
      overflow_value = T(-inf) if signbit(x) else T(inf)
    if state("MODE.FP16_OVFL") == 0:
      return round_to_narrow_format(T, S, exact, random, get_fp8_nan(T), overflow=None if T.has_infinity else overflow_value)
    if isinf(x) and family == "rdna4":
      return overflow_value
    if isinf(x) and family == "cdna5" and is_scaled:
      return get_fp8_nan(T) if T.has_infinity else overflow_value
    return round_to_narrow_format(T, S, exact, random, get_fp8_nan(T), saturate=True)

  def convert_from_fp8(T, x):
    return widened(T(x, nan=T(-nan) if family == "rdna4" else create_unspecified_nan(T)), x)

  def reject_e5m3(clamp):
    if clamp:
      refuse("`clamp` selects the unsigned E5M3 format, which is not emulated")

instructions:
  - syntax: v_cvt_pk_<narrow>_f32
    summary: >-
      Rounds two f32 to nearest-even, into one half of the destination; a goes to the low byte, and the other half is
      kept. The format is FNUZ on gfx942 and OCP elsewhere. Overflow produces NaN or infinity, or with FP16_OVFL the
      maximum finite value.
    choices: {narrow: fp8s}
    let: {T: get_narrow_format(narrow), sign_qualifier: '"neg" if gen == 9 else None'}  # gfx12's manuals forbid neg and abs
    encoding: vop3 op_sel
    operands: {d: out b16, a: f32 sign_qualifier, b: f32 sign_qualifier}
    options: {clamp: False if family == "cdna5" and narrow == "fp8" else None}
    targets: has_fp8_conversions()
    body: |
      reject_e5m3(clamp)
      d = join([convert_to_fp8(T, x, x, None) for x in [a, b]], 8)
    source: CDNA3 ISA 7.2, CDNA4 ISA 7.3, CDNA5 ISA 7.6.2; rocjitsu's RDNA4 results. The NaN code elsewhere is inferred
    evidence: vendor
    weaker: {manual: family == "cdna3", inferred: 'family in ("cdna4", "cdna5")'}
    examples:
      - {asm: "v_cvt_pk_fp8_f32 v0, 1.0, -2.0", target: gfx942, given: {v0: 0x12345678}, expect: {v0: 0x1234c840}}
      - {asm: "v_cvt_pk_fp8_f32 v0, 1.0, -2.0 op_sel:[0,0,1]", target: gfx950, given: {v0: 0x12345678},
         expect: {v0: 0xc0385678}}

  - syntax: v_cvt_sr_<narrow>_<wide>
    summary: >-
      Adds the top bits of the random word to the discarded bits, truncates, and writes one byte. A word of 0 always
      truncates.
    choices: {narrow: fp8s, wide: [f32, f16]}
    let: {T: get_narrow_format(narrow), half_selection: '"op_sel" if wide == "f16" else None'}
    encoding: vop3 half_selection
    operands: {d: inout b32, a: wide neg, random: b32}
    options:
      op_sel: '[None, None, 0, 0] if gen == 9 else None'
      byte_sel: 0 if gen == 12 else None
    targets: has_fp8_conversions() if wide == "f32" else family == "cdna5"
    body: |
      byte = byte_sel if gen == 12 else op_sel[2] + 2 * op_sel[3]
      d = insert_element(d, byte, 8, convert_to_fp8(T, a, a, [random]))
    source: CDNA4 ISA 7.3, CDNA5 ISA 7.6.1 (the prose; the pseudocode drops the carry); rocjitsu's RDNA4 results
    evidence: vendor
    weaker: {manual: family == "cdna3", inferred: 'family in ("cdna4", "cdna5")'}
    examples:
      - {asm: "v_cvt_sr_fp8_f32 v0, v1, v2 byte_sel:1", target: gfx1201, given: {v0: 0, v1: 0x3f880000, v2: 0x80000000},
         expect: {v0: 0x3900}}

  - syntax: v_cvt_pk_<narrow>_f16
    summary: Rounds a pair of f16 to nearest-even, into one half of the destination.
    choices: {narrow: fp8s}
    let: {T: get_narrow_format(narrow)}
    encoding: vop3 op_sel
    operands: {d: out b16, a: f16x2 register}
    targets: family == "cdna5"
    body: |
      d = join([convert_to_fp8(T, x, maybe_flush_denormal(x, "in"), None) for x in a], 8)
    source: CDNA5 ISA 7.6.2; the NaN code is inferred
    evidence: inferred
    examples:
      - {asm: "v_cvt_pk_fp8_f16 v0, v1", given: {v0: 0, v1: 0xc0003c00}, expect: {v0: 0xc038}}

  - syntax: v_cvt_f32_<narrow>
    summary: Widens one byte, exactly. gfx9 selects the byte with SDWA, and gfx12 with `byte_sel`.
    choices: {narrow: fp8s}
    encoding: vop1
    operands: {d: out f32 whole, a: b32}
    options: {byte_sel: 0 if gen == 12 else None, clamp: False if family == "cdna5" and narrow == "fp8" else None}
    targets: has_fp8_conversions()
    body: |
      reject_e5m3(clamp)
      d = convert_from_fp8(f32, split(a, get_narrow_format(narrow), 4)[byte_sel if gen == 12 else 0])
    source: CDNA3 ISA 7.2, RDNA4 ISA 7.6.2
    evidence: manual
    examples:
      - {asm: "v_cvt_f32_fp8_sdwa v0, v1 src0_sel:BYTE_1", target: gfx942, given: {v1: 0x7f00}, expect: {v0: 0x43700000}}
      - {asm: "v_cvt_f32_fp8_e64 v0, v1 byte_sel:1", target: gfx1201, given: {v1: 0x7e00}, expect: {v0: 0x43e00000}}

  - syntax: v_cvt_pk_<wide>_<narrow>
    summary: Widens the two bytes of one half of a register, exactly.
    choices: {wide: [f32, f16], narrow: fp8s}
    let: {pair_type: 'f"{wide}x2"', half_selection: '"op_sel" if gen == 12 else None'}
    encoding: vop1 no_dpp half_selection
    operands: {d: out pair_type whole, a: b16 register}
    targets: has_fp8_conversions() if wide == "f32" else family == "cdna5"
    body: |
      d = [convert_from_fp8(D, x) for x in split(a, get_narrow_format(narrow), 2)]
      if D == f16:
        d = [maybe_flush_denormal(x, "out") for x in d]
    source: CDNA3 ISA 7.2, RDNA4 ISA 7.6.2
    evidence: manual
    examples:
      - {asm: "v_cvt_pk_f32_bf8 v[0:1], v2", target: gfx950, given: {v2: 0xc03c}, expect: {v0: 0x3f800000, v1: 0xc0000000}}

  - syntax: v_cvt_f16_<narrow>
    summary: Widens one byte, exactly.
    choices: {narrow: fp8s}
    encoding: vop1 no_dpp
    operands: {d: out f16, a: b32}
    options: {byte_sel: 0}
    targets: family == "cdna5"
    body: |
      d = maybe_flush_denormal(convert_from_fp8(f16, split(a, get_narrow_format(narrow), 4)[byte_sel]), "out")
    source: CDNA5 ISA, V_CVT_F16_FP8
    evidence: manual
    examples:
      - {asm: "v_cvt_f16_fp8 v0, v1 byte_sel:2", given: {v0: 0, v1: 0x380000}, expect: {v0: 0x3c00}}

  - syntax: v_prng_b32
    summary: One step of the shift register that stochastic conversions use. Zero stays zero.
    encoding: vop1
    operands: {d: out b32, a: b32}
    targets: family in ("cdna4", "cdna5")
    body: |
      d = advance_prng(a)
    source: CDNA4 ISA, V_PRNG_B32
    evidence: manual
    examples:
      - {asm: "v_prng_b32 v0, v1", given: {v1: 0x80000001}, expect: {v0: 0xc7}}
