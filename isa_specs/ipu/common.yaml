# yaml-language-server: $schema=../schema.json
version: 2
dialect: ipu

targets:
  ipu21: {memory_start: 311296, interleaved_start: 524288, memory_end: 950272}  # 0x4c000, 0x80000, 0xe8000

functions: |
  def broadcast_value(value, count):
    return join([value for _ in range(count)], 32 // count)

  def check_float_mode(may_be_stochastic=False):
    if state("FP_CTL.INV") | state("FP_CTL.DIV0") | state("FP_CTL.OFLO") != 0:
      refuse("a trap is enabled in $FP_CTL; this is unsupported, because the inputs that trap are undocumented")
    if state("FP_CTL.RND") != 0:
      refuse("$FP_CTL.RND must be 0: only rounding to nearest even is documented")
    if may_be_stochastic and state("FP_CTL.ESR") != 0:
      refuse("$FP_CTL.ESR must be 0: it enables stochastic rounding, whose random bits are undocumented")

  def create_unspecified_nan(T):
    n = T.mantissa_bits
    unspecified = open(n + 1, "sign and payload of a NaN", 2 ** (n - 1))
    payload = unspecified[n - 1 : 0] if unspecified[n - 1 : 0] != 0 else 1
    return frombits(T, unspecified[n] << T.width - 1 | bits(T(inf)) | payload)

  def convert_non_finite(T, x):
    # An infinite `x` converts to a non-finite value. Whether that value is infinity or NaN is unspecified.
    is_infinite = isinf(x) and open(1, "infinity converts to NaN") == 0
    return T(x) if is_infinite else create_unspecified_nan(T)
