# yaml-language-server: $schema=../schema.json
version: 2
dialect: ptx

functions: |
  def round_to_format(T, x, rnd, relu, satfinite, random=None, random_bits=None):
    # If `T` has no NaN, the canonical NaN's bit pattern encodes its maximum value.
    nan_value = get_canonical_nan(T)
    rounding_mode = "stochastic" if rnd == "rs" else get_rounding_mode(rnd)
    result = T(x, round=rounding_mode, saturate=satfinite, nan=nan_value, random=random, random_bits=random_bits)
    return clamp_result(result, False, relu)

  def get_packed_width(T):
    return 8 if T.width == 6 else T.width

  def unpack_element(T, word, index):
    low_bit = index * get_packed_width(T)
    return frombits(T, word[low_bit + T.width - 1 : low_bit])

  def remove_negative_zero(x, pzo):
    return format_of(x)(0) if pzo and iszero(x) else x

  def has_fp4():
    return sm >= 100 and specific

  def has_stochastic_rounding():
    return target in ("sm_100a", "sm_103a", "sm_107a")

instructions:
  - syntax: cvt.<rnd>{.relu}{.satfinite}{.pzo}.<dtype>.f32
    summary: >-
      From f32 to 16 bits; for a pair, a goes to the upper half. .relu turns negatives into +0, .satfinite turns
      overflow and infinity into the maximum finite value, and .pzo turns a result of -0 into +0.
    choices: {rnd: [rn, rz], dtype: [f16, bf16, f16x2, bf16x2]}
    let:
      b_type: '"f32" if count(dtype) == 2 else None'
      size_qualifier: '"wider" if element(dtype) == f16 else None'
    operands: {d: out dtype size_qualifier, a: f32 size_qualifier, b: b_type size_qualifier}
    only: relu or satfinite or pzo or b_type
    targets: is_sm107_family() if pzo else sm >= (80 if relu or b_type or dtype == "bf16" else 70)
    min_version: {8.1: satfinite}
    body: |
      d = remove_negative_zero(round_to_format(D, a, rnd, relu, satfinite), pzo)
      if b_type:
        d = [remove_negative_zero(round_to_format(D, b, rnd, relu, satfinite), pzo), d]
    source: PTX ISA 9.7.9.21
    evidence: measured
    chip: H100
    weaker: {manual: pzo}
    examples:
      - {asm: "cvt.rn.satfinite.f16x2.f32 d, 1e6, -2.0;", expect: {d: 0x7bffc000}}
      - {asm: "cvt.rn.pzo.f16x2.f32 d, -1e-9, -2.0;", expect: {d: 0x0000c000}}

  - syntax: cvt.<rnd>.pzo.<dtype>.f32
    summary: .pzo with a directed rounding.
    choices: {rnd: [rm, rp], dtype: [f16, bf16]}
    targets: is_sm107_family()
    undefined: >-
      its result is unknown, because the PTX manual defines .pzo only with .rn and .rz, and ptxas 13.5 parses it but fails
      to generate code
    source: ptxas 13.5
    evidence: vendor

  - syntax: cvt.rs{.relu}{.satfinite}.<dtype>.f32
    summary: >-
      From f32 to a 16-bit pair, adding one half of rbits to the discarded bits and truncating. f16 uses
      the low 13 bits of each half, and ignores the others.
    choices: {dtype: [f16x2, bf16x2]}
    let: {size_qualifier: '"wider" if dtype == "f16x2" else None'}
    operands: {d: out dtype size_qualifier, a: f32 size_qualifier, b: f32 size_qualifier, rbits: b32 register}
    targets: has_stochastic_rounding()
    min_version: {8.7: True}
    body: |
      n, halves = 23 - D.mantissa_bits, split(rbits, b16, 2)
      for k in range(2):
        d[k] = round_to_format(D, [b, a][k], "rs", relu, satfinite, halves[k][n - 1 : 0], n)
    source: PTX ISA 6.5.2, 9.7.9.21; the GB300 results that Meta's ptxv publishes
    evidence: measured
    chip: GB300
    examples:
      - {asm: "cvt.rs.bf16x2.f32 d, a, a, r;", given: {a: 0x3f808000, r: 0x80007fff}, expect: {d: 0x3f813f80}}
      - {asm: "cvt.rs.f16x2.f32 d, a, a, r;", given: {a: 0x3f801000, r: 0x1000efff}, expect: {d: 0x3c013c00}}

  - syntax: cvt.rs{.relu}{.satfinite}.<dtype>.f32
    summary: >-
      From four f32 values {a, b, e, f} to 8, 6 or 4 bits; a goes to the top. Each adds 16 random bits below its last bit
      and truncates. b uses the high half of rbits and f the low half; a and e use the same halves with their bits
      reversed. For e2m1, the high half consists of bytes 3 and 1, and the low half of bytes 2 and 0.
    choices: {dtype: [e4m3x4, e5m2x4, e2m3x4, e3m2x4, e2m1x4]}
    let: {T: element(dtype), quad_type: 'f"b{4 * get_packed_width(T)}"'}
    operands: {d: out quad_type, a: f32x4 vector, rbits: b32 register}
    illegal:
      .satfinite is required: not satfinite
    targets: has_stochastic_rounding()
    min_version: {8.7: True}
    body: |
      high, low, encodings = rbits[31:16], rbits[15:0], []
      if T == e2m1:
        high, low = join([rbits[15:8], rbits[31:24]], 8), join([rbits[7:0], rbits[23:16]], 8)
      for k in [3, 2, 1, 0]:
        half = high if k < 2 else low
        random = half if k % 2 == 1 else join([half[15 - n] for n in range(16)], 1)
        encodings += [round_to_format(T, a[k], "rs", relu, True, random, 16)]
      d = join(encodings, get_packed_width(T))
    source: PTX ISA 9.4, section 9.7.10.24; the GB300 results that Meta's ptxv publishes
    evidence: measured
    chip: GB300
    examples:
      - {asm: "cvt.rs.satfinite.e4m3x4.f32 d, {a, a, a, a}, r;", given: {a: 0x3f880000, r: 0x00018000}, expect: {d: 0x39383839}}
      - {asm: "cvt.rs.satfinite.e2m1x4.f32 d, {a, a, a, a}, r;", given: {a: 0x3fa00000, r: 0x80000001}, expect: {d: 0x2332}}

  - syntax: cvt.<rnd>{.relu}{.satfinite}{.pzo}.tf32.f32
    summary: >-
      From f32 to tf32, whose low 13 bits are zero. .rna works on the bits: it truncates a NaN, which can leave an
      infinity, and with .satfinite steps any such result down by one ULP.
    choices: {rnd: [rn, rz, rna]}
    operands: {d: out tf32, a: f32 wider}
    illegal:
      .rna supports neither .relu nor .pzo: rnd == "rna" and (relu or pzo)
    targets: is_sm107_family() if pzo else sm >= (80 if rnd == "rna" else 100 if satfinite else 90)
    min_version: {8.1: satfinite}
    body: |
      d = remove_negative_zero(round_to_format(tf32, a, rnd, relu, satfinite), pzo)
      if rnd == "rna" and isnan(a):
        d = frombits(tf32, (bits(a) - (0x2000 if satfinite else 0))[31:0])
      d[12:0] = 0
    source: PTX ISA 9.7.9.21
    evidence: measured
    chip: H100
    weaker: {manual: pzo or (satfinite and rnd != "rna")}
    examples:
      - {asm: "cvt.rna.tf32.f32 d, 0f3F801000;", expect: {d: 0x3f802000}}

  - syntax: cvt.<rnd>{.satfinite}{.relu}{.pzo}{.scaled::n1::ue8m0}.<dtype>.<atype>
    summary: >-
      To a pair of 8, 6 or 4 bits; a goes to the upper half. It always saturates. NaN becomes 0x7f in fp8, and the
      maximum finite value in fp6 and fp4. An fp6 value occupies one byte. With a scale, which is a power of two, subnormal
      inputs are flushed and both inputs are divided by it.
    choices:
      rnd: [rn, rz]
      dtype: [e4m3x2, e5m2x2, e2m3x2, e3m2x2, e2m1x2]
      atype: [f32, f16x2, bf16x2]
    let:
      T: element(dtype)
      pair_type: f"b{2 * get_packed_width(T)}"
      b_type: '"f32" if atype == "f32" else None'
      scale_type: '"b8x1" if scaled_n1_ue8m0 else None'
      needs_sm107: rnd == "rz" or pzo or scaled_n1_ue8m0
      is_hopper: T.width == 8 and atype != "bf16x2"
    operands: {d: out pair_type, a: atype, b: b_type, scale: scale_type register}
    illegal:
      .satfinite is required: not satfinite
    targets: is_sm107_family() if needs_sm107 else sm >= 89 if is_hopper else has_fp4()
    min_version: {8.1: sm == 89, 9.1: not is_hopper and not b_type}
    body: |
      encodings = []
      for x in [b, a] if b_type else a:
        exact = divide_by_shared_scale(x, scale if scale_type else None)
        encodings += [remove_negative_zero(round_to_format(T, exact, rnd, relu, True), pzo)]
      d = join(encodings, get_packed_width(T))
    source: PTX ISA 9.7.9.21; cuda_fp8.h, cuda_fp6.h and cuda_fp4.h; the tests of cuDNN's frontend, for the scale
    evidence: measured
    chip: H100
    weaker:
      vendor: not is_hopper
      manual: pzo or scaled_n1_ue8m0 or (rnd == "rz" and T.width == 8) or (not is_hopper and relu)
    examples:
      - {asm: "cvt.rn.satfinite.e4m3x2.f32 d, 1000.0, -1.0;", expect: {d: 0x7eb8}}
      - {asm: "cvt.rn.satfinite.e2m1x2.f32 d, 2.5, -0.5;", expect: {d: 0x49}}
      - {asm: "cvt.rz.satfinite.pzo.e2m1x2.f32 d, 2.9, -0.4;", expect: {d: 0x40}}
      - {asm: "cvt.rn.satfinite.scaled::n1::ue8m0.e4m3x2.f32 d, 0f04800000, 0f80400000, s;", given: {s: 0}, expect: {d: 0x7e80}}

  - syntax: cvt.rn{.relu}.f16x2.<atype>
    summary: >-
      From a pair of 8, 6 or 4 bits, exactly, except that ue5m3 can overflow. The two bits above an fp6 value are ignored.
    choices: {atype: [e4m3x2, e5m2x2, e2m3x2, e3m2x2, e2m1x2, ue5m3x2]}
    let: {T: element(atype), pair_type: 'f"b{2 * get_packed_width(T)}"'}
    operands: {d: out f16x2, a: pair_type register}
    illegal:
      ue5m3 does not support .relu: relu and atype == "ue5m3x2"
    targets: is_sm107_family() if atype == "ue5m3x2" else sm >= 89 if T.width == 8 else has_fp4()
    min_version: {8.1: sm == 89}
    body: |
      d = [round_to_format(f16, unpack_element(T, a, k), "rn", relu, False) for k in range(2)]
    source: PTX ISA 9.7.9.21; cuda_fp8.h, cuda_fp6.h and cuda_fp4.h; the GB300 results that Meta's ptxv publishes
    evidence: measured
    chip: H100
    weaker: {vendor: T.width < 8 or atype == "ue5m3x2"}
    examples:
      - {asm: "cvt.rn.f16x2.e2m1x2 d, a;", given: {a: 0x7a}, expect: {d: 0x4600bc00}}

  - syntax: cvt.<rnd>{.satfinite}.ue8m0x2.<atype>
    summary: >-
      To a pair of powers of two, from the magnitudes. Zero and values below 2^-127 produce encoding 0. Overflow and
      infinity produce NaN, or with .satfinite 2^127.
    choices: {rnd: [rz, rp], atype: [f32, bf16x2]}
    let: {b_type: '"f32" if atype == "f32" else None'}
    operands: {d: out b16, a: atype, b: b_type}
    targets: has_fp4()
    body: |
      encodings = []
      for x in [b, a] if b_type else a:
        magnitude = max(abs(x), 2 ** -127)
        encodings += [e8m0(magnitude, round=get_rounding_mode(rnd), saturate=satfinite, overflow=None if satfinite else nan)]
      d = join(encodings, 8)
    source: PTX ISA 9.7.9.21; cuda_fp8.h
    evidence: vendor
    examples:
      - {asm: "cvt.rp.ue8m0x2.f32 d, 3.0, -1.0;", expect: {d: 0x817f}}

  - syntax: cvt.rn.bf16x2.ue8m0x2
    summary: From a pair of powers of two, exactly.
    operands: {d: out bf16x2, a: b16 register}
    targets: has_fp4()
    body: |
      d = [round_to_format(bf16, x, "rn", False, False) for x in split(a, e8m0, 2)]
    source: PTX ISA 9.7.9.21; cuda_fp8.h
    evidence: vendor
    examples:
      - {asm: "cvt.rn.bf16x2.ue8m0x2 d, a;", given: {a: 0x007f}, expect: {d: 0x00403f80}}
