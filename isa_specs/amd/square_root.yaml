# yaml-language-server: $schema=../schema.json
version: 2
dialect: amd

# LLVM computes a correctly rounded f32 square root by scaling a small operand, and selecting the result of v_sqrt_f32 or one
# of its neighbors. The last step is a v_cndmask_b32, which recognizes the sequence.
functions: |
  def is_small_radicand(x):
    return compare_floats("gt", f32(2 ** -96), x)

  # Return whether `root` is what LLVM's expansion computes from `scaled`, unless that is zero or +infinity.
  def is_expanded_square_root(root, scaled, is_small):
    estimate = compute_approximation("sqrt", scaled)
    lower, upper = [frombits(f32, (bits(estimate) + distance)[31:0]) for distance in (2 ** 32 - 1, 1)]
    lower_residual, upper_residual = -lower * estimate + scaled, -upper * estimate + scaled
    result = lower if compare_floats("ge", f32(0), round_step(f32, lower_residual)) else estimate
    result = upper if compare_floats("lt", f32(0), round_step(f32, upper_residual)) else result
    result = round_step(f32, result * 2 ** -16) if is_small else result
    # Either both residuals are NaN or neither is.
    nan_flags = [isnan(lower_residual), isnan(upper_residual)]
    return (is_same_computation(root, result, is_active(), nan_flags) and
            is_same_computation(root, result, is_active(), [not flag for flag in nan_flags]))

  # Return `b if condition else a`, as one square root if this selection completes LLVM's expansion.
  def select_or_recognize_square_root(condition, a, b):
    result = b if condition == 1 else a
    if format_of(b).width != 32 or not has_open_function("the error of sqrt_f32"):
      return result
    scaled, simplified = frombits(f32, b), result
    if not is_same_computation(condition, 1 if has_class(scaled, 0x260) else 0, is_active()):
      return result
    for arm in list_selected_values(b, is_active()):
      x = frombits(f32, arm)
      if is_same_computation(scaled, round_step(f32, value_of(x) * 2 ** 32) if is_small_radicand(x) else x, is_active()):
        if is_expanded_square_root(frombits(f32, a), scaled, is_small_radicand(x)):
          add_note("assuming that LLVM's f32 square root sequence is correctly rounded")
          simplified = frombits(b32, bits(f32(sqrt(value_of(x)), nan=create_unspecified_nan(f32, [x]))))
    return simplified if has_default_rounding() and state("MODE.FP_DENORM")[1:0] == 3 else result
