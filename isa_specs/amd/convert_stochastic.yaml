# yaml-language-server: $schema=../schema.json
version: 2
dialect: amd

functions: |
  # Round `x` to one of its two neighbors in format `T`. The default is the result of adding the high bits of the `random` word
  # to the discarded bits, as AMD's model does.
  def round_in_unspecified_direction(T, x, random):
    x, nan_value = maybe_flush_denormal(x, "in"), create_unspecified_nan(T, [x])
    result = truncated = round_to_narrow_format(T, f32, x, [0], nan_value)
    if not isnan(x) and not isinf(truncated) and bits(f32(truncated)) != bits(x):
      default_increment = bits(round_to_narrow_format(T, f32, x, [random], nan_value)) - bits(truncated)
      result = frombits(T, bits(truncated) + (default_increment & 1 ^ open(1, "the rounding direction")))
    if isinf(result):
      return round_to_format(T, 2 * x, "even", nan_value, True)  # applies FP16_OVFL
    return maybe_flush_denormal(result, "out")

  # gfx1250's pseudocode adds `addend` to the bits of any `x`, whereas AMD's model ignores it for a NaN, an infinity or an overflow.
  def convert_with_addend(T, x, addend):
    total = frombits(f32, (bits(x) + addend)[31:0])
    result = frombits(bf16, total[31:16]) if T == bf16 else round_in_unspecified_direction(f16, total, 0)
    if isnan(x) or isinf(x) or (T == f16 and isnan(total)):
      if open(1, "whether the addend is ignored") == 1:
        return round_to_format(T, x, "even", create_unspecified_nan(T, [x]))
      return result
    if T == bf16 and isinf(result) and state("MODE.FP16_OVFL") == 1 and open(1, "whether FP16_OVFL applies") == 1:
      return get_max_finite(T, signbit(x))
    return result

instructions:
  - syntax: v_cvt_sr_<dtype>_f32
    summary: >-
      Rounds stochastically into one half of the destination. The manual does not say how the random word is used, so the
      direction of an inexact result is unspecified.
    choices: {dtype: [f16, bf16]}
    encoding: vop3 op_sel
    operands: {d: out dtype, a: f32 neg, random: b32}
    targets: family == "cdna4"
    body: |
      d = round_in_unspecified_direction(D, a, random)
    source: CDNA4 ISA, V_CVT_SR_F16_F32; rocjitsu's model for the default direction
    evidence: manual
    examples:
      - {asm: "v_cvt_sr_bf16_f32 v0, -v1, v2 op_sel:[0,0,1]", given: {v0: 7, v1: 0x3fc00000, v2: 0xffffffff}, expect: {v0: 0xbfc00007}}

  - syntax: v_cvt_sr_pk_<dtype>_f32
    summary: >-
      Adds a half of the random word to the bits of each f32. bf16 keeps the high 16 bits of the sum. f16 rounds the sum in an
      unspecified direction, so an addend of more than 13 bits can move the result past a neighbor of the source.
    choices: {dtype: [bf16, f16]}
    let: {pair_type: 'f"{dtype}x2"'}
    encoding: vop3
    operands: {d: out pair_type, a: f32 neg, b: f32 neg, random: u16x2}
    targets: family == "cdna5"
    body: |
      d = [convert_with_addend(D, a, random[0]), convert_with_addend(D, b, random[1])]
    source: CDNA5 ISA, V_CVT_SR_PK_BF16_F32 and V_CVT_SR_PK_F16_F32; rocjitsu's model
    evidence: manual
    examples:
      - {asm: "v_cvt_sr_pk_bf16_f32 v0, v1, v1, v2", given: {v1: 0x3f808000, v2: 0x80007fff}, expect: {v0: 0x3f813f80}}
      - {asm: "v_cvt_sr_pk_f16_f32 v0, v1, v1, v2", given: {v1: 0x3f801000, v2: 0x30001000}, expect: {v0: 0x3c023c01}}
