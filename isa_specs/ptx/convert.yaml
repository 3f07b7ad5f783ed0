# yaml-language-server: $schema=../schema.json
version: 2
dialect: ptx

sets:
  whole: [u8, u16, u32, u64, s8, s16, s32, s64]
  real: [f16, bf16, f32, f64]
  irnd: [rni, rzi, rmi, rpi]

functions: |
  def get_register_qualifier(dtype, atype):
    return None if "bf16" in (dtype, atype) else "wider"

  def convert_nan(D, x):
    # The f64 unit preserves the sign and the high payload bits of `x`, and sets the quiet bit.
    A = format_of(x)
    if f64 not in (D, A):
      return get_canonical_nan(D)
    payload = x[A.mantissa_bits - 1 : 0] << D.mantissa_bits >> A.mantissa_bits
    return replace_sign(frombits(D, bits(D(nan)) | payload), signbit(x))

instructions:
  - syntax: cvt{.sat}.<dtype>.<atype>
    summary: From one integer type to another. The value wraps, unless .sat is present.
    choices: {dtype: whole, atype: whole}
    let: {D: element(dtype), A: element(atype)}
    operands: {d: out dtype wider, a: atype wider}
    illegal:
      .sat is invalid if the destination type contains the source range: sat and D.min <= A.min and A.max <= D.max
    body: |
      d = saturate_integer(D, a) if sat else a
    source: PTX ISA 9.7.9.21
    evidence: measured
    chip: H100
    examples:
      - {asm: "cvt.sat.u8.s32 d, 300;", expect: {d: 255}}

  - syntax: cvt{.<rnd>}{.ftz}{.sat}.<dtype>.<atype>
    summary: From an integer to a float. With .sat, the result is clamped to [0, 1].
    choices: {dtype: real, atype: whole}
    let: {size_qualifier: "get_register_qualifier(dtype, atype)"}
    operands: {d: out dtype size_qualifier, a: atype size_qualifier}
    illegal:
      a rounding modifier such as .rn is required: not rnd
      .ftz requires an f32 operand: ftz and dtype != "f32"
      bf16 does not support .sat: dtype == "bf16" and sat
    targets: sm >= 90 or dtype != "bf16"
    body: |
      d = clamp_result(D(a, round=get_rounding_mode(rnd)), sat)
    source: PTX ISA 9.7.9.21
    evidence: measured
    chip: H100
    examples:
      - {asm: "cvt.rn.f16.s32 d, 2049;", expect: {d: 0x6800}}

  - syntax: cvt{.<irnd>}{.ftz}{.sat}.<dtype>.<atype>
    summary: >-
      From a float to an integer, always saturating. NaN produces 0, or only the top bit if either type has 64 bits.
    choices: {dtype: whole, atype: real}
    let: {size_qualifier: "get_register_qualifier(dtype, atype)"}
    operands: {d: out dtype size_qualifier, a: atype size_qualifier}
    illegal:
      an integer rounding modifier such as .rni is required: not irnd
      .ftz requires an f32 operand: ftz and atype != "f32"
      bf16 does not support .sat: atype == "bf16" and sat
    targets: sm >= 90 or atype != "bf16"
    body: |
      nan_value = frombits(D, 2 ** (D.width - 1) if 64 in (D.width, A.width) else 0)
      d = D(flush_subnormal(a, ftz), round=get_rounding_mode(irnd), saturate=True, nan=nan_value)
    source: PTX ISA 9.7.9.21
    evidence: measured
    chip: H100
    examples:
      - {asm: "cvt.rni.s32.f32 d, 2.5;", expect: {d: 2}}

  - syntax: cvt{.<irnd>}{.ftz}{.sat}.<dtype>.<atype>
    summary: Within one float type, optionally rounding to an integer. A NaN input produces an unspecified NaN.
    choices: {dtype: real, atype: real}
    let: {size_qualifier: "get_register_qualifier(dtype, atype)"}
    operands: {d: out dtype size_qualifier, a: atype size_qualifier}
    only: dtype == atype
    illegal:
      .ftz requires an f32 operand: ftz and dtype != "f32"
      bf16 does not support .sat: sat and dtype == "bf16"
    targets: sm >= 90 or dtype != "bf16"
    body: |
      x = flush_subnormal(a, ftz)
      if irnd and abs(x) < 2 ** D.mantissa_bits:
        x = replace_sign(D(s64(x, round=get_rounding_mode(irnd), saturate=True, nan=0)), signbit(x))
      d = create_unspecified_nan(D) if isnan(a) and not sat else x
      d = saturate_in_range(d if irnd else record_range(record_flush(d, a, ftz and not sat), "copy", a, None), sat)
    source: PTX ISA 9.7.9.21
    evidence: measured
    chip: H100
    examples:
      - {asm: "cvt.rpi.f32.f32 d, -0.5;", expect: {d: 0x80000000}}

  - syntax: cvt{.<rnd>}{.ftz}{.sat}.<dtype>.<atype>
    summary: From one float type to another. .ftz flushes f32 subnormals, and .sat clamps to [0, 1].
    choices: {dtype: real, atype: real}
    let:
      size_qualifier: get_register_qualifier(dtype, atype)
      width_change: element(dtype).width - element(atype).width
    operands: {d: out dtype size_qualifier, a: atype size_qualifier}
    only: dtype != atype
    illegal:
      narrowing requires a rounding modifier such as .rn: width_change < 0 and not rnd
      widening is exact and accepts no rounding modifier: width_change > 0 and rnd and atype != "bf16"
      .ftz requires an f32 operand: ftz and "f32" not in (dtype, atype)
      bf16 does not support .sat: sat and "bf16" in (dtype, atype)
    targets: sm >= (50 if size_qualifier else 80 if atype == "f32" or (dtype == "f32" and not ftz) else 90)
    min_version: {7.1: atype == "bf16"}
    body: |
      if A == bf16 and D == f32 and not ftz:
        d = frombits(D, bits(a) << 16)  # a NaN keeps its bits, which the manual does not guarantee
      else:
        x = a
        # Flushing is an f32 operation, so it makes a NaN canonical. A conversion to f16 does not flush.
        if ftz and A in (f32, bf16) and D != f16:
          x = get_canonical_nan(A) if isnan(a) else flush_subnormal(a, True)
        d = D(x, round=get_rounding_mode(rnd), nan=convert_nan(D, x))
        if ftz and D == f32 and not isnan(x):
          d = round_result(D, x, rnd, True)
      d = clamp_result(d, sat)
    source: PTX ISA 9.7.9.21
    evidence: measured
    chip: H100
    examples:
      - {asm: "cvt.rz.f16.f32 d, 1e6;", expect: {d: 0x7bff}}
