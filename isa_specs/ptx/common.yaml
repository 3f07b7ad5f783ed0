# yaml-language-server: $schema=../schema.json
version: 2
dialect: ptx

# `specific` marks the a and f targets, which have architecture-specific instructions that later devices may lack.
# `min_version` is the first `.version` that supports the target. An entry has `min_version` only if it needs a later one.
targets:
  sm_50: {sm: 50, specific: false, min_version: 4.0}
  sm_52: {sm: 52, specific: false, min_version: 4.1}
  sm_53: {sm: 53, specific: false, min_version: 4.2}
  sm_60: {sm: 60, specific: false, min_version: 5.0}
  sm_61: {sm: 61, specific: false, min_version: 5.0}
  sm_62: {sm: 62, specific: false, min_version: 5.0}
  sm_70: {sm: 70, specific: false, min_version: 5.1}
  sm_72: {sm: 72, specific: false, min_version: 6.1}
  sm_75: {sm: 75, specific: false, min_version: 6.3}
  sm_80: {sm: 80, specific: false, min_version: 7.0}
  sm_86: {sm: 86, specific: false, min_version: 7.1}
  sm_87: {sm: 87, specific: false, min_version: 7.4}
  sm_88: {sm: 88, specific: false, min_version: 9.0}
  sm_89: {sm: 89, specific: false, min_version: 7.8}
  sm_90: {sm: 90, specific: false, min_version: 7.8}
  sm_90a: {sm: 90, specific: true, min_version: 8.0}
  sm_100: {sm: 100, specific: false, min_version: 8.6}
  sm_100a: {sm: 100, specific: true, min_version: 8.6}
  sm_100f: {sm: 100, specific: true, min_version: 8.8}
  sm_101: {sm: 101, specific: false, min_version: 8.6}
  sm_101a: {sm: 101, specific: true, min_version: 8.6}
  sm_101f: {sm: 101, specific: true, min_version: 8.8}
  sm_103: {sm: 103, specific: false, min_version: 8.8}
  sm_103a: {sm: 103, specific: true, min_version: 8.8}
  sm_103f: {sm: 103, specific: true, min_version: 8.8}
  sm_107: {sm: 107, specific: false, min_version: 9.4}
  sm_107a: {sm: 107, specific: true, min_version: 9.4}
  sm_107f: {sm: 107, specific: true, min_version: 9.4}
  sm_110: {sm: 110, specific: false, min_version: 9.0}
  sm_110a: {sm: 110, specific: true, min_version: 9.0}
  sm_110f: {sm: 110, specific: true, min_version: 9.0}
  sm_120: {sm: 120, specific: false, min_version: 8.7}
  sm_120a: {sm: 120, specific: true, min_version: 8.7}
  sm_120f: {sm: 120, specific: true, min_version: 8.8}
  sm_121: {sm: 121, specific: false, min_version: 8.8}
  sm_121a: {sm: 121, specific: true, min_version: 8.8}
  sm_121f: {sm: 121, specific: true, min_version: 8.8}

types: {pred: b1, label: b32}

sets:
  rnd: [rn, rz, rm, rp]
  integers: [u16, u32, u64, s16, s32, s64]
  floats: [f16, f16x2, bf16, bf16x2, f32, f64]
  words: [b16, b32, b64]
  scalars: [b16, b32, b64, u16, u32, u64, s16, s32, s64, f32, f64]

functions: |
  def get_rounding_mode(rnd):
    return {None: "even", "rn": "even", "rz": "zero", "rm": "down", "rp": "up", "rna": "away",
            "rni": "even", "rzi": "zero", "rmi": "down", "rpi": "up"}[rnd]

  def is_sm107_family():
    return sm == 107 and specific

  def get_canonical_nan(T):
    return frombits(T, 2 ** (T.width - 1) - 1)

  def create_unspecified_nan(T):
    # The NaN's encoding depends on the machine code that ptxas selects.
    x = frombits(T, open(T.width, "NaN payload", get_canonical_nan(T)))
    return x if isnan(x) else get_canonical_nan(T)

  def get_result_nan(T):
    return create_unspecified_nan(T) if T == f64 else get_canonical_nan(T)

  def replace_sign(x, sign):
    x[format_of(x).width - 1 : format_of(x).width - 1] = sign
    return x

  def is_subnormal_or_zero(x):
    T = format_of(x)
    return x[T.width - 2 : T.mantissa_bits] == 0

  def flush_subnormal(x, ftz):
    if not ftz:
      return x
    return mark_copy(replace_sign(format_of(x)(0), signbit(x)) if is_subnormal_or_zero(x) else x, x)

  def round_result(T, exact, rnd, ftz):
    result = T(exact, round=get_rounding_mode(rnd), nan=get_result_nan(T))
    # .ftz detects underflow at full precision, so it flushes a value just below the smallest normal even if
    # subnormal rounding would round it up to that normal. Rounding 2 * `exact` gives the full-precision result.
    if ftz and abs(T(2 * exact, round=get_rounding_mode(rnd))) < 2 * T.min_normal:
      return replace_sign(T(0), signbit(result))
    return result

  def clamp_result(x, sat, relu=False):
    T = format_of(x)
    if sat:
      return T(0) if isnan(x) or signbit(x) else T(1) if bits(x) > bits(T(1)) else x
    return T(0) if relu and signbit(x) else x

  def saturate_integer(T, value):
    return min(max(value, T.min), T.max)
