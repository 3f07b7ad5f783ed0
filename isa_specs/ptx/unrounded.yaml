# yaml-language-server: $schema=../schema.json
version: 2
dialect: ptx

# The rewrites that ptxas's optimizer may apply to float instructions without a rounding modifier. See docs/hardware.md.
functions: |
  def is_same_operand(a, b):
    return is_constant(bits(a) ^ bits(b)) and bits(a) == bits(b)

  def is_constant_one(x):
    return is_constant(x) and x == 1

  def flush_value(T, x, ftz):
    # Like `flush_subnormal`, for an exact value `x` of format `T` that has no encoding attached.
    return copysign(0, x) if ftz and abs(x) < T.min_normal else x

  def record_flush(result, source, ftz):
    # An f32 instruction that only flushes `source`, or changes its sign, may be removed if its consumer has .ftz.
    if ftz and format_of(result) == f32:
      source = restore_factor(source, True)
      return record_operands(result, "flush", source, source)
    return result

  def restore_factor(x, ftz):
    # Return the value that a multiply may read instead of `x`. It matters if a later merge removes the .ftz.
    if ftz:
      is_flushed, _, source, _ = find_operands(x, "flush")
      if is_flushed:
        if open(1, "the preceding flush is removed"):
          return copysign(source, x)
    return x

  def merge_scale(result, product, scale, ftz):
    # `product` times a small power of two `scale` may become one FMUL with a scale modifier.
    # That instruction rounds once, and takes .ftz from the second multiply only.
    for product_ftz in (False, True):
      is_product, is_negated, a, b = find_operands(product, f"mul {product_ftz}")
      if is_product:
        x, y = flush_value(f32, a, ftz), flush_value(f32, b, ftz)
        # In all other cases the scaling is exact and the merge changes nothing. Excluding them keeps proofs fast.
        underflows = product[30:23] < 5 and not (iszero(x) or iszero(y))
        overflows = isinf(product) and not (isinf(x) or isinf(y))
        if product_ftz != ftz or (abs(scale) != 1 and (underflows or overflows)):
          if open(1, "merged with the multiply before it"):
            exact = x * y * (-scale if is_negated else scale)
            merged = round_result(f32, exact, None, ftz)
            result = fusable(merged, exact) if abs(scale) == 1 else merged
    return result

  def multiply_by_constant(result, value, factor, rnd, ftz, is_scalar):
    T = format_of(result)
    exponent = factor[T.width - 2 : T.mantissa_bits] - T.bias
    if factor[T.mantissa_bits - 1 : 0] != 0 or not -3 <= exponent <= 3:
      return result
    if exponent == 0 and (not rnd or T == f32):
      # A multiply by 1 or -1 may be removed, so that its producer and its consumer are merged.
      result = mark_copy(create_unspecified_nan(T) if is_scalar and not (rnd or ftz) and isnan(result) else result, value)
      result = record_flush(result, value, ftz)
    if T == f32 and (exponent != 0 or rnd == "rn"):
      result = merge_scale(result, value, factor, ftz)
    if exponent == 1 and is_scalar and not rnd:
      result = record_operands(result, "doubled", value, value)
    return result

  def cancel_doubling(result, doubled, other_operand, is_negated, op, ftz):
    # 2 * x - x may become x, even if x is infinite or -0. With `is_negated`, the expression is x - 2 * x.
    is_doubled, _, x, _ = find_operands(doubled, "doubled")
    if is_doubled and is_copy(other_operand, x):
      if isnan(other_operand) or (signbit(doubled) == signbit(other_operand)) == (op == "sub"):
        if open(1, "2 * x - x is simplified to x"):
          copy = replace_sign(flush_subnormal(other_operand, ftz), signbit(doubled) ^ is_negated)
          return mark_copy(create_unspecified_nan(format_of(other_operand)) if isnan(other_operand) else copy,
                           other_operand)
    return result

  def record_addends(result, op, a, b):
    # If either exponent field is 26 or more, flushing `a` and `b` cannot change a comparison of the sum with zero.
    if a[30:23] < 26 and b[30:23] < 26:
      return record_operands(result, "add", a, b if op == "add" else -b)
    return result

  def flush_comparison_operand(test, value, other_operand, ftz):
    # a + b > 0 may become a > -b, so that .ftz flushes the addends instead of their sum.
    if ftz and format_of(value) == f32 and test in ("lt", "gt", "ne", "leu", "geu", "equ") and is_constant(other_operand):
      is_sum, is_negated, a, b = find_operands(value, "add")
      if is_sum and iszero(other_operand):
        if open(1, "merged with the addition before it"):
          total = flush_value(f32, a, True) + flush_value(f32, b, True)
          return -total if is_negated else total
    return flush_subnormal(value, ftz)

  def merge_clamp(result, op, value, bound, ftz):
    # A min with 1 and a max with 0, in either order, may become .sat, which returns +0 for NaN and for -0.
    if not (is_constant_one(bound) if op == "min" else is_constant(bound) and iszero(bound)):
      return result
    T = format_of(value)
    is_clamp, is_negated, x, _ = find_operands(value, "max" if op == "min" else "min")
    if is_clamp and not is_negated:
      if open(1, "merged into a saturation"):
        result = clamp_result(T(flush_value(T, x, ftz)), True)
    return record_operands(result, op, value, value)

  def has_range(x):
    # ptxas infers ranges of f32 values from abs and from squares, and ignores that these can be NaN.
    return find_operands(x, "range")[0]

  def get_range(x):
    is_inferred, is_negated, a, b = find_operands(x, "range")
    if not is_inferred:
      return [x, x] if is_constant(x) else [-inf, inf]
    return [-max(a, b), -min(a, b)] if is_negated else [min(a, b), max(a, b)]

  def record_range(result, op, a, b):
    # `b` is None if `op` is "neg", "abs" or "copy".
    if format_of(result) != f32:
      return result
    if op == "abs" or (op == "mul" and is_same_operand(a, b)):
      return record_operands(result, "range", 0, inf)
    if not (has_range(a) or (op in ("add", "sub", "mul") and has_range(b))):
      return result
    if op == "mul" and not (is_constant(a) or is_constant(b)):
      return result
    x, y = get_range(a), get_range(b if op in ("add", "sub", "mul") else f32(-1 if op == "neg" else 1))
    bounds = [x[k] + y[k] if op == "add" else x[k] - y[1 - k] if op == "sub" else x[k] * y[k] for k in range(2)]
    return record_operands(result, "range", f32(bounds[0]), f32(bounds[1]))

  def fold_comparison(result, test, a, b):
    # A comparison that is true over the whole inferred range may be folded to true, even if the value is NaN.
    if format_of(a) != f32 or test not in ("lt", "le", "gt", "ge") or not (is_constant(a) or is_constant(b)):
      return result
    if has_range(a) or has_range(b):
      lower_range, upper_range = [get_range(x) for x in ([a, b] if test in ("lt", "le") else [b, a])]
      if lower_range[1] < upper_range[0] if test in ("lt", "gt") else lower_range[1] <= upper_range[0]:
        return result or open(1, "the range of a value is inferred without NaN") == 1
    return result

  def saturate_in_range(x, sat):
    # If the inferred range of `x` starts at 1 or above, .sat may be folded to 1, even if `x` is NaN.
    if sat and format_of(x) == f32 and has_range(x) and get_range(x)[0] >= 1:
      if open(1, "the range of a value is inferred without NaN"):
        return f32(1)
    return clamp_result(x, sat)
