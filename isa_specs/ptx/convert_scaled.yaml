# yaml-language-server: $schema=../schema.json
version: 2
dialect: ptx

functions: |
  def apply_scale(x, scale, exponent_sign):
    # Multiply `x` exactly by the ue8m0 `scale`, or with an `exponent_sign` of -1 divide it.
    return nan if scale == 255 else x * 2 ** (exponent_sign * (scale - 127))

  def divide_by_shared_scale(x, scale):
    # The preprocessing of .scaled::n1::ue8m0, which `scale` is None without.
    return x if scale == None else apply_scale(flush_subnormal(x, True), scale[0], -1)

  def has_s2f6():
    return target in ("sm_100a", "sm_103a", "sm_107a", "sm_110a", "sm_120a", "sm_121a")

instructions:
  - syntax: cvt.rn{.relu}{.satfinite}{.scaled::n2::ue8m0}.bf16x2.<atype>
    summary: >-
      From a pair of 8, 6 or 4 bits. Each element is multiplied by its byte of the scale, a power of two, and rounded
      once. The scale 0xff produces NaN. The two bits above an fp6 value are ignored. An s2f6 value is an s8 divided by 64.
    choices: {atype: [e4m3x2, e5m2x2, e2m3x2, e3m2x2, e2m1x2, s2f6x2, ue5m3x2]}
    let:
      T: s8 if atype == "s2f6x2" else element(atype)
      pair_type: f"b{2 * get_packed_width(T)}"
      scale_type: '"b8x2" if scaled_n2_ue8m0 else None'
    operands: {d: out bf16x2, a: pair_type register, scale: scale_type register}
    illegal:
      ue5m3 does not support .relu: relu and atype == "ue5m3x2"
    targets: has_s2f6() if T == s8 else is_sm107_family() if atype == "ue5m3x2" else has_fp4()
    min_version: {9.1: True, 9.2: T != s8}
    body: |
      for k in range(2):
        x = unpack_element(T, a, k)
        x = x / 64 if T == s8 else x
        d[k] = round_to_format(bf16, apply_scale(x, scale[k], 1) if scale_type else x, "rn", relu, satfinite)
    source: PTX ISA 9.4, section 9.7.10.24; the GB300 results that Meta's ptxv publishes; cuda_fp8.h
    evidence: measured
    chip: GB300
    weaker:
      vendor: atype == "ue5m3x2"
      manual: scaled_n2_ue8m0 and T != s8 and (satfinite or atype == "ue5m3x2")
    examples:
      - {asm: "cvt.rn.bf16x2.e2m1x2 d, a;", given: {a: 0x7a}, expect: {d: 0x40c0bf80}}
      - {asm: "cvt.rn.satfinite.bf16x2.e5m2x2 d, a;", given: {a: 0xfc7c}, expect: {d: 0xff7f7f7f}}
      - {asm: "cvt.rn.scaled::n2::ue8m0.bf16x2.e4m3x2 d, a, s;", given: {a: 0x3838, s: 0xff80}, expect: {d: 0x7fff4000}}
      - {asm: "cvt.rn.scaled::n2::ue8m0.bf16x2.s2f6x2 d, a, s;", given: {a: 0x8020, s: 0xfe7f}, expect: {d: 0xff803f00}}

  - syntax: cvt.<rnd>{.satfinite}{.relu}{.scaled::n2::ue8m0}.s2f6x2.<atype>
    summary: >-
      To a pair of s8 values in units of 1/64, after dividing each element by its byte of the scale; a goes to the upper
      half. NaN produces 127. The manual leaves open whether negative values saturate at -127 or -128, so the choice is
      unspecified.
    choices: {rnd: [rn, rz], atype: [f32, bf16x2]}
    let:
      b_type: '"f32" if atype == "f32" else None'
      scale_type: '"b8x2" if scaled_n2_ue8m0 else None'
    operands: {d: out b8x2, a: atype, b: b_type, scale: scale_type register}
    illegal:
      .satfinite is required: not satfinite
    targets: has_s2f6() and (rnd == "rn" or sm == 107)
    min_version: {9.1: True}
    body: |
      for k in range(2):
        x = ([b, a] if b_type else a)[k]
        x = apply_scale(x, scale[k], -1) if scale_type else x
        value = s8(x * 64, round=get_rounding_mode(rnd), saturate=True, nan=127)
        d[k] = max(value, 0) if relu else -127 - open(1, "the negative limit of s2f6", 1) if value == -128 else value + 0
    source: PTX ISA 9.4, sections 5.2.4 and 9.7.10.24
    evidence: manual
    examples:
      - {asm: "cvt.rn.satfinite.s2f6x2.f32 d, 3.0, -0.5;", expect: {d: 0x7fe0}}
      - {asm: "cvt.rn.satfinite.scaled::n2::ue8m0.s2f6x2.f32 d, 3.0, 3.0, s;", given: {s: 0x8081}, expect: {d: 0x6030}}

  - syntax: cvt.<rnd>{.satfinite}{.scaled::n1::ue8m0}.ue5m3x2.<atype>
    summary: >-
      To a pair of unsigned 8-bit floats, from the magnitudes; a goes to the upper half. Infinity, and overflow except
      with .rz, produce NaN, or with .satfinite the maximum finite value. With a scale, subnormal inputs are flushed and
      both inputs are divided by it.
    choices: {rnd: [rn, rz, rp], atype: [f32, f16x2, bf16x2]}
    let:
      b_type: '"f32" if atype == "f32" else None'
      scale_type: '"b8x1" if scaled_n1_ue8m0 else None'
    operands: {d: out b16, a: atype, b: b_type, scale: scale_type register}
    illegal:
      a scale requires .rn or .rz: scale_type and rnd == "rp"
    targets: is_sm107_family()
    body: |
      encodings = []
      for x in [b, a] if b_type else a:
        magnitude = abs(divide_by_shared_scale(x, scale if scale_type else None))
        magnitude = ue5m3.max if rnd == "rz" and ue5m3.max < magnitude < inf else magnitude
        encodings += [ue5m3(magnitude, round=get_rounding_mode(rnd), saturate=satfinite, overflow=None if satfinite else nan)]
      d = join(encodings, 8)
    source: PTX ISA 9.4, section 9.7.10.24; cuda_fp8.h of CUDA 13.5
    evidence: vendor
    weaker: {manual: scaled_n1_ue8m0}
    examples:
      - {asm: "cvt.rn.satfinite.ue5m3x2.f32 d, 1e6, -1.0;", expect: {d: 0xfe78}}
