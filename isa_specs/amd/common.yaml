# yaml-language-server: $schema=../schema.json
version: 2
dialect: amd

# `initial_mode` is the MODE value that compilers set: nearest-even, denormals preserved, and before gfx12 IEEE and DX10_CLAMP.
# An example uses the first target that supports its instruction.
targets:
  gfx942: {family: cdna3, gen: 9, wave: 64, sgprs: 102, initial_mode: "0x3f0",
           even_ranges: true, long_literals: false, long_pairs: false}
  gfx950: {family: cdna4, gen: 9, wave: 64, sgprs: 102, initial_mode: "0x3f0",
           even_ranges: true, long_literals: false, long_pairs: false}
  gfx1200: {family: rdna4, gen: 12, wave: 32, sgprs: 106, initial_mode: "0xf0",
            even_ranges: false, long_literals: false, long_pairs: false}
  gfx1201: {family: rdna4, gen: 12, wave: 32, sgprs: 106, initial_mode: "0xf0",
            even_ranges: false, long_literals: false, long_pairs: false}
  gfx1200:wave64: {family: rdna4, gen: 12, wave: 64, sgprs: 106, initial_mode: "0xf0",
                   even_ranges: false, long_literals: false, long_pairs: false}
  gfx1201:wave64: {family: rdna4, gen: 12, wave: 64, sgprs: 106, initial_mode: "0xf0",
                   even_ranges: false, long_literals: false, long_pairs: false}
  gfx1100: {family: rdna3, gen: 11, wave: 32, sgprs: 106, initial_mode: "0x3f0",
            even_ranges: false, long_literals: false, long_pairs: false}
  gfx1100:wave64: {family: rdna3, gen: 11, wave: 64, sgprs: 106, initial_mode: "0x3f0",
                   even_ranges: false, long_literals: false, long_pairs: false}
  gfx1151: {family: rdna35, gen: 11, wave: 32, sgprs: 106, initial_mode: "0x3f0",
            even_ranges: false, long_literals: false, long_pairs: false}
  gfx1151:wave64: {family: rdna35, gen: 11, wave: 64, sgprs: 106, initial_mode: "0x3f0",
                   even_ranges: false, long_literals: false, long_pairs: false}
  gfx90a: {family: cdna2, gen: 9, wave: 64, sgprs: 102, initial_mode: "0x3f0",
           even_ranges: true, long_literals: false, long_pairs: false}
  gfx1250: {family: cdna5, gen: 12, wave: 32, sgprs: 106, initial_mode: "0xf0",
            even_ranges: true, long_literals: true, long_pairs: true}

types: {label: b32, i8: s8, i16: s16, i32: s32, i64: s64, fp6: e2m3, bf6: e3m2, fp4: e2m1}

sets:
  fp8s: [fp8, bf8]
  fp6s: [fp6, bf6]
  floats: [f32, f16, bf16]
  # The opcodes that can follow `v_dual_` in the 64-bit dual-issue encoding, and in gfx1250's 96-bit encoding.
  short_pair_rdna3: [fmac_f32, fmaak_f32, fmamk_f32, mul_f32, add_f32, sub_f32, subrev_f32, mov_b32,
                     cndmask_b32, max_f32, min_f32, dot2acc_f32_f16, dot2acc_f32_bf16]
  short_pair_rdna3_second: [add_nc_u32, lshlrev_b32, and_b32]
  short_pair_rdna4: [fmac_f32, fmaak_f32, fmamk_f32, mul_f32, add_f32, sub_f32, subrev_f32, mov_b32,
                     cndmask_b32, max_num_f32, min_num_f32, dot2acc_f32_f16, dot2acc_f32_bf16]
  short_pair_rdna4_second: [add_nc_u32, lshlrev_b32, and_b32]
  short_pair_cdna5: [fmac_f32, fmaak_f32, fmamk_f32, mul_f32, add_f32, sub_f32, subrev_f32, mov_b32,
                     cndmask_b32, max_num_f32, min_num_f32]
  short_pair_cdna5_second: [add_nc_u32, lshlrev_b32, sub_nc_u32, lshrrev_b32, ashrrev_i32, max_i32, min_i32]
  long_pair_cdna5: [fmac_f32, fma_f32, mul_f32, add_f32, sub_f32, subrev_f32, mov_b32, cndmask_b32,
                    max_num_f32, min_num_f32, add_nc_u32, lshlrev_b32, sub_nc_u32, lshrrev_b32, ashrrev_i32]
  long_pair_cdna5_first: [fma_f64, add_f64, mul_f64, max_num_f64, min_num_f64]
  long_pair_cdna5_second: [bitop2_b32, max_i32, min_i32]

functions: |
  def is_active():
    return own_bit(state("exec")) == 1

  def is_lane_active(lane_index):
    return state("exec") == 2 ** wave - 1 or state("exec")[lane_index] == 1

  def saturate_integer(T, value, clamp=True):
    return min(max(value, T.min), T.max) if clamp else value

  def insert_element(word, index, width, value):
    word[width * index + width - 1 : width * index] = value
    return word

  def get_magnitude_bits(x):
    return x[format_of(x).width - 2 : 0]

  def get_max_finite(T, sign):
    return T(-T.max) if sign else T.max

  def is_denormal_or_zero(x):
    return get_magnitude_bits(x) >> format_of(x).mantissa_bits == 0

  def flush_denormal(x):
    return frombits(format_of(x), signbit(x) << format_of(x).width - 1) if is_denormal_or_zero(x) else x

  # `direction` is "in" or "out". f32 has two MODE.FP_DENORM bits; f16 and f64 share the other two.
  def preserves_denormals(T, direction):
    return state("MODE.FP_DENORM")[(0 if T == f32 else 2) + (1 if direction == "out" else 0)] == 1

  def flush_input(x):
    return x if format_of(x) == bf16 or preserves_denormals(format_of(x), "in") else flush_denormal(x)

  # Use this where the manuals do not specify whether MODE.FP_DENORM applies to `x`.
  def maybe_flush_denormal(x, direction):
    T = format_of(x)
    if preserves_denormals(T, direction) and (T != bf16 or preserves_denormals(f32, direction)):
      return x
    return flush_denormal(x) if open(1, "whether MODE flushes this denormal") == 1 else x

  def set_quiet_bit(x):
    return frombits(format_of(x), bits(x) | bits(format_of(x)(nan)))

  def is_signaling_nan(x):
    return isnan(x) and x[format_of(x).mantissa_bits - 1] == 0

  # The manuals specify a quiet NaN, but not its encoding. The default, which `run` uses, propagates the first NaN in
  # `sources`, or is a negative NaN if there is none. With `function_name`, equal first sources give equal results.
  def create_unspecified_nan(T, sources=[], function_name=None):
    default_bits = bits(T(-nan))
    for k in range(len(sources) - 1, -1, -1):
      x, S = sources[k], format_of(sources[k])
      if isnan(x):
        payload = x[S.mantissa_bits - 1 : 0] << T.mantissa_bits >> S.mantissa_bits
        default_bits = signbit(x) << T.width - 1 | payload
    unspecified_bits = open_function(T.width, function_name, sources[0]) if function_name else open(T.width, "NaN bits")
    return set_quiet_bit(frombits(T, default_bits ^ unspecified_bits))

  # gfx950's manual specifies FP16_OVFL for f16 arithmetic, but not for bf16 or the scaled conversions.
  def round_to_format(T, exact, rounding_mode, nan_value, is_scaled=False):
    result = T(exact, round=rounding_mode, nan=nan_value)
    if T.width == 16 and state("MODE.FP16_OVFL") == 1 and isinf(result) and not isinf(exact):
      is_specified = gen == 12 or (T == f16 and not is_scaled)
      return get_max_finite(T, signbit(result)) if is_specified or open(1, "whether FP16_OVFL applies", 1) == 1 else result
    return result

  def round_by_mode(T, exact, nan_value):
    mode = state("MODE.FP_ROUND")[1:0] if T == f32 else state("MODE.FP_ROUND")[3:2]
    if T == bf16 or mode == 0:
      return round_to_format(T, exact, "even", nan_value)
    if mode == 1:
      return round_to_format(T, exact, "up", nan_value)
    return round_to_format(T, exact, "down", nan_value) if mode == 2 else round_to_format(T, exact, "zero", nan_value)

  def clamp_result(x, clamp):
    T = format_of(x)
    if not clamp:
      return x
    if isnan(x):
      return T(0) if gen == 12 or state("MODE.DX10_CLAMP") == 1 else x
    return T(0) if signbit(x) else T(1) if bits(x) > bits(T(1)) else x

  # `omod` is the output modifier: 0 for none, 1 for `mul:2`, 2 for `mul:4` and 3 for `div:2`.
  def is_omod_active(T, omod):
    return omod != 0 and (gen >= 12 or (state("MODE.IEEE") == 0 and not preserves_denormals(T, "out")))

  # Scale the rounded result `x` by `omod`, and then clamp it.
  def apply_output_modifiers(x, omod, clamp):
    T = format_of(x)
    if is_omod_active(T, omod) and not isnan(x):
      if is_denormal_or_zero(x):
        x = T(0)
      elif omod == 3 and get_magnitude_bits(x) >> T.mantissa_bits == 1:
        keeps_sign = family == "rdna4" or open(1, "the sign of a zero from `div:2`", 1) == 1
        x = frombits(T, (signbit(x) if keeps_sign else 0) << T.width - 1)
      else:
        x = round_by_mode(T, x * [1, 2, 4, 0.5][omod], T(nan))
    return clamp_result(x, clamp)

  def flush_output(x):
    return x if format_of(x) == bf16 or preserves_denormals(format_of(x), "out") else flush_denormal(x)

  # AMD's model detects underflow at full precision, with an unbounded exponent, so it also flushes some values that
  # denormal rounding rounds up to the smallest normal. `x` is the rounded value; `doubled` is twice the exact value, rounded.
  def has_full_precision_underflow(x, doubled):
    min_normal = bits(format_of(x).min_normal)
    return get_magnitude_bits(x) == min_normal and get_magnitude_bits(doubled) < 2 * min_normal

  # Round, flush, scale and clamp `exact`. `underflow` is "exact" if no denormal result needs rounding, "modeled" if AMD's model of
  # RDNA4 applies `has_full_precision_underflow` to the instruction, and "unknown" otherwise.
  def compute_float_result(T, exact, sources, clamp, underflow="unknown", omod=0):
    result = round_by_mode(T, exact, create_unspecified_nan(T, sources))
    if underflow != "exact" and T != bf16 and (not preserves_denormals(T, "out") or is_omod_active(T, omod)):
      if has_full_precision_underflow(result, round_by_mode(T, 2 * exact, T(nan))):
        is_modeled = underflow == "modeled" and family == "rdna4" and not preserves_denormals(T, "out")
        if is_modeled or open(1, "whether a value that rounds up to the smallest normal is flushed", 1) == 1:
          result = frombits(T, signbit(result) << T.width - 1)
    return apply_output_modifiers(flush_output(result), omod, clamp)
