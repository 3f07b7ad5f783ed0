# yaml-language-server: $schema=../schema.json
version: 2
dialect: amd

sets:
  compared: [i16, u16, i32, u32, i64, u64]

functions: |
  # Both keys are integers that sort like the non-NaN float `x`. The comparison key makes -0 equal to +0, and the
  # total-order key makes -0 less than +0.
  def get_comparison_key(x):
    return -get_magnitude_bits(x) if signbit(x) else get_magnitude_bits(x)

  def get_total_order_key(x):
    return -1 - get_magnitude_bits(x) if signbit(x) else get_magnitude_bits(x)

  def compare_values(op, x, y):
    return {"lt": x < y, "eq": x == y, "le": x <= y, "gt": x > y, "ne": x != y, "lg": x != y, "ge": x >= y}[op]

  def compare_floats(op, a, b):
    base_tests = {"nlt": "lt", "neq": "eq", "nle": "le", "ngt": "gt", "nlg": "lg", "nge": "ge", "u": "o"}
    is_negated = op in ("nlt", "neq", "nle", "ngt", "nlg", "nge", "u")
    test = base_tests[op] if is_negated else op
    result = not isnan(a) and not isnan(b) and (
      test == "o" or compare_values(test, get_comparison_key(flush_input(a)), get_comparison_key(flush_input(b))))
    return not result if is_negated else result

  def has_class(x, class_mask):
    offset = 3 if isinf(x) else 0 if iszero(x) else 1 if is_denormal_or_zero(x) else 2
    return class_mask[0 if is_signaling_nan(x) else 1 if isnan(x) else 5 - offset if signbit(x) else 6 + offset] == 1

  def is_greater(x, y):
    return get_total_order_key(x) > get_total_order_key(y) if format_of(x).is_float else x > y

  def is_equal(x, y):
    return get_comparison_key(x) == get_comparison_key(y) if format_of(x).is_float else x == y

  def select_max(x, y):
    return x if is_greater(x, y) else y

  def select_min_max(op, x, y):
    result = select_max(x, y) if op in ("max", "maximum") else x if is_greater(y, x) else y
    if not format_of(x).is_float:
      return result
    if op in ("maximum", "minimum"):
      # The manuals propagate a signaling NaN before a quiet one, but AMD's gfx1201 results propagate the first NaN.
      if isnan(x) and not is_signaling_nan(x) and is_signaling_nan(y):
        return x if open(1, "which NaN is returned", 1 if family == "rdna4" else 0) == 1 else set_quiet_bit(y)
      return set_quiet_bit(x) if isnan(x) else set_quiet_bit(y) if isnan(y) else result
    result = y if isnan(x) else x if isnan(y) else result
    if gen == 12:
      return set_quiet_bit(x) if isnan(x) and isnan(y) else result
    if gen == 11 and isnan(x) and isnan(y):  # RDNA3's manual returns the first NaN, and CDNA's the second
      result = x if open(1, "which NaN is returned", 1) == 1 else y
    if state("MODE.IEEE") == 1:
      result = set_quiet_bit(x) if is_signaling_nan(x) else set_quiet_bit(y) if is_signaling_nan(y) else result
    return result

  def select_median(x, y, z):
    if format_of(x).is_float and (isnan(x) or isnan(y) or isnan(z)):
      return select_min_max("min", select_min_max("min", x, y), z)
    # A clamp to nonzero constants has the same result as the general case, with a third of the operations.
    if format_of(x).is_float and is_constant(y) and is_constant(z) and not iszero(y) and not iszero(z) and is_greater(z, y):
      return z if is_greater(x, z) else y if is_greater(y, x) else x
    maximum = select_max(select_max(x, y), z)
    result = select_max(y, z) if is_equal(maximum, x) else select_max(x, z) if is_equal(maximum, y) else select_max(x, y)
    if not format_of(x).is_float:
      return result
    # If the maximum is +0, the manuals' pseudocode treats a -0 source as the maximum, and returns +0. AMD's gfx1201
    # results and LLVM's constant folder return the median of the total order, which is -0.
    if bits(result) == 0 and signbit(x) + signbit(y) + signbit(z) == 2:
      return frombits(format_of(x), open(1, "the sign of a zero median", 1 if gen >= 11 else 0) << format_of(x).width - 1)
    return result

  def apply_ternary_min_max(op, x, y, z):
    if op == "med3":
      return select_median(x, y, z)
    inner_op, outer_op = {"max3": ["max", "max"], "min3": ["min", "min"], "maxmin": ["max", "min"], "minmax": ["min", "max"],
                          "maximum3": ["maximum", "maximum"], "minimum3": ["minimum", "minimum"],
                          "maximumminimum": ["maximum", "minimum"], "minimummaximum": ["minimum", "maximum"]}[op]
    return select_min_max(outer_op, select_min_max(inner_op, x, y), z)

  # Return `condition`. If `kind` is "cmpx", also clear the EXEC bits of the lanes in which it is false.
  def apply_comparison_result(kind, condition):
    if kind == "cmpx":
      set_state("exec", ballot(condition and is_active()))
    return condition

instructions:
  - syntax: v_<kind>_<op>_<type>
    summary: Compares integers. Each active lane sets its bit of the mask, and inactive lanes clear theirs.
    choices: {kind: [cmp, cmpx], op: [lt, eq, le, gt, ne, ge], type: compared}
    let: {mask_type: 'None if kind == "cmpx" and gen >= 11 else "b1"', encoding_limits: get_encoding_limits(type)}
    encoding: vopc encoding_limits
    operands: {d: out mask_type mask implied, a: type, b: type}
    body: |
      d = apply_comparison_result(kind, compare_values(op, a, b))
    source: CDNA4 ISA 12.9
    evidence: manual
    examples:
      - {asm: "v_cmp_lt_i32 vcc, -1, v0", given: {v0: 0}, expect: {vcc: 0xffffffffffffffff}}

  - syntax: v_<kind>_<op>_<type>
    summary: Compares floats. With a NaN, only `u` and the negated tests (nlt, neq ...) hold.
    choices: {kind: [cmp, cmpx], op: [lt, eq, le, gt, lg, ge, o, u, nlt, neq, nle, ngt, nlg, nge], type: [f32, f16, f64]}
    let: {mask_type: 'None if kind == "cmpx" and gen >= 11 else "b1"', encoding_limits: get_encoding_limits(type)}
    encoding: vopc encoding_limits
    operands: {d: out mask_type mask implied, a: type neg, b: type neg}
    body: |
      d = apply_comparison_result(kind, compare_floats(op, a, b))
    source: CDNA4 ISA 12.9
    evidence: manual
    examples:
      - {asm: "v_cmp_u_f32 s[0:1], v0, v0", given: {v0: 0x7fc00000}, expect: {s1: 0xffffffff}}

  - syntax: v_<kind>_class_<type>
    summary: >-
      Tests the bit of b for a's class. From bit 0: signaling NaN, quiet NaN, -infinity, -normal, -denormal, -0, +0,
      +denormal, +normal, +infinity.
    choices: {kind: [cmp, cmpx], type: [f32, f16, f64]}
    let:
      mask_type: 'None if kind == "cmpx" and gen >= 11 else "b1"'
      class_mask_type: 'b16 if type == "f16" else b32'
      encoding_limits: get_encoding_limits(type)
    encoding: vopc encoding_limits
    operands: {d: out mask_type mask implied, a: type neg, b: class_mask_type}
    body: |
      d = apply_comparison_result(kind, has_class(a, b))
    source: CDNA4 ISA, V_CMP_CLASS_F32
    evidence: manual
    examples:
      - {asm: "v_cmp_class_f32 vcc, v0, 4", given: {v0: 0xff800000}, expect: {vcc_lo: 0xffffffff}}

  - syntax: v_cndmask_<type>
    summary: b where the lane's bit of the mask is set, else a.
    choices: {type: [b32, b16]}
    let: {base_encoding: '"vop2" if type == "b32" else "vop3"'}
    encoding: base_encoding
    operands: {d: out type, a: type neg, b: type neg, condition: b1 mask implied}
    targets: type == "b32" or gen >= 11
    body: |
      d = select_or_recognize_square_root(condition, a, b)
    source: CDNA4 ISA, V_CNDMASK_B32
    evidence: manual
    examples:
      - {asm: "v_cndmask_b32 v0, 1, 2, s[0:1]", given: {"s[0:1]": 0xffffffffffffffff}, expect: {v0: 2}}

  - syntax: v_<op><num>_<type>
    summary: >-
      The maximum or minimum float; -0 is below +0. max and min ignore a NaN operand, except that before gfx12, in IEEE mode,
      a signaling NaN is returned as a quiet NaN. maximum and minimum propagate any NaN operand.
    choices: {op: [max, min, maximum, minimum], num: ["", _num], type: [f32, f16, f64]}
    let: {base_encoding: 'get_binary_encoding(type) if op in ("max", "min") else "vop3"'}
    encoding: base_encoding
    operands: {d: out type, a: type neg, b: type neg}
    options: {clamp: False, omod: 0}
    only: op in ("max", "min") or not num
    targets: gen == 12 or (op in ("max", "min") and not num)
    body: |
      d = apply_output_modifiers(select_min_max(op, flush_input(a), flush_input(b)), omod, clamp)
    source: CDNA4 ISA, V_MAX_F32; CDNA5 ISA, V_MAX_NUM_F32 and V_MAXIMUM_F32
    evidence: manual
    examples:
      - {asm: "v_max_f32 v0, v1, -2.0", given: {v1: 0x7fc00000}, expect: {v0: 0xc0000000}}

  - syntax: v_pk_<op><num>_<type>
    summary: The maximum or minimum float in each half.
    choices: {op: [max, min, maximum, minimum], num: ["", _num], type: [f16, bf16]}
    let: {pair_type: 'f"{type}x2"'}
    encoding: vop3p
    operands: {d: out pair_type, a: pair_type, b: pair_type}
    options: {clamp: False}
    only: (op in ("max", "min") or not num) and (type == "f16" or num)
    targets: family == "cdna5" if type == "bf16" else gen == 12 or (op in ("max", "min") and not num)
    elementwise: true
    body: |
      d = clamp_result(select_min_max(op, flush_input(a), flush_input(b)), clamp)
    source: CDNA4 ISA, V_PK_MAX_F16; CDNA5 ISA 7.7
    evidence: manual
    examples:
      - {asm: "v_pk_max_f16 v0, v1, 0", given: {v1: 0xbc003c00}, expect: {v0: 0x3c00}}

  - syntax: v_<op><num>_<type>
    summary: >-
      The median, maximum or minimum of three floats; maxmin is min(max(a, b), c). With a NaN, med3 returns the
      minimum, so clamping with it turns NaN into the lower bound. Where the median is -0 and the maximum is +0, the
      references disagree on the sign of the result.
    choices:
      op: [med3, max3, min3, maxmin, minmax, maximum3, minimum3, maximumminimum, minimummaximum]
      num: ["", _num]
      type: [f32, f16]
    let: {half_selection: '"op_sel" if type == "f16" else None', is_gfx9_op: 'op in ("med3", "max3", "min3")'}
    encoding: vop3 half_selection
    operands: {d: out type, a: type neg, b: type neg, c: type neg}
    options: {clamp: False, omod: 0}
    only: is_gfx9_op or op in ("maxmin", "minmax") or not num
    targets: >-
      gen == 12 or (not num and (is_gfx9_op or (gen == 11 and op in ("maxmin", "minmax"))
      or (family == "cdna4" and type == "f32" and op in ("maximum3", "minimum3"))))
    body: |
      d = apply_output_modifiers(apply_ternary_min_max(op, flush_input(a), flush_input(b), flush_input(c)), omod, clamp)
    source: CDNA4 ISA, V_MED3_F32; CDNA5 ISA, V_MED3_NUM_F32; tinygrad's device tests; rocjitsu's gfx1201 results
    evidence: manual
    examples:
      - {asm: "v_med3_f32 v0, v1, 4.0, -4.0", given: {v1: 0x7fc00000}, expect: {v0: 0xc0800000}}
      - {asm: "v_med3_f32 v0, v1, 4.0, -4.0", given: {v1: 0x7f800000}, expect: {v0: 0x40800000}}

  - syntax: v_pk_<op><num>_f16
    summary: The maximum or minimum of three floats in each half.
    choices: {op: [max3, min3, maximum3, minimum3], num: ["", _num]}
    encoding: vop3p
    operands: {d: out f16x2, a: f16x2, b: f16x2, c: f16x2}
    options: {clamp: False}
    only: (op in ("max3", "min3")) == (num == "_num")
    targets: family == "cdna5" or (family == "cdna4" and not num)
    elementwise: true
    body: |
      d = clamp_result(apply_ternary_min_max(op, flush_input(a), flush_input(b), flush_input(c)), clamp)
    source: CDNA4 ISA, V_PK_MAXIMUM3_F16; CDNA5 ISA, V_PK_MAX3_NUM_F16
    evidence: manual
    examples:
      - {asm: "v_pk_maximum3_f16 v0, v1, v2, 0", given: {v1: 0x7e00bc00, v2: 0x3c00c000}, expect: {v0: 0x7e000000}}

  - syntax: v_pk_<op>_<type>
    summary: The maximum or minimum of three integers in each half.
    choices: {op: [max3, min3], type: [i16, u16]}
    let: {pair_type: 'f"{type}x2"'}
    encoding: vop3p
    operands: {d: out pair_type, a: pair_type, b: pair_type, c: pair_type}
    targets: family == "cdna5"
    elementwise: true
    body: |
      d = apply_ternary_min_max(op, a, b, c)
    source: CDNA5 ISA, V_PK_MAX3_I16
    evidence: manual
    examples:
      - {asm: "v_pk_min3_i16 v0, v1, v2, 0", given: {v1: 0x0001fffe, v2: 0x0002ffff}, expect: {v0: 0xfffe}}

  - syntax: v_<op>_<type>
    summary: The maximum or minimum integer.
    choices: {op: [max, min], type: compared}
    let: {base_encoding: '"vop3" if gen >= 11 and element(type).width != 32 else "vop2"'}
    encoding: base_encoding
    operands: {d: out type, a: type, b: type}
    targets: element(type).width < 64 or family == "cdna5"
    body: |
      d = max(a, b) if op == "max" else min(a, b)
    source: CDNA4 ISA 12.7
    evidence: manual
    examples:
      - {asm: "v_min_i32 v0, -3, v1", given: {v1: 2}, expect: {v0: 0xfffffffd}}

  - syntax: v_pk_<op>_<type>
    summary: The maximum or minimum integer in each half.
    choices: {op: [max, min], type: [i16, u16]}
    let: {pair_type: 'f"{type}x2"'}
    encoding: vop3p
    operands: {d: out pair_type, a: pair_type, b: pair_type}
    elementwise: true
    body: |
      d = max(a, b) if op == "max" else min(a, b)
    source: CDNA4 ISA 12.10
    evidence: manual
    examples:
      - {asm: "v_pk_min_u16 v0, v1, 7 op_sel_hi:[1,0]", given: {v1: 0x00090002}, expect: {v0: 0x00070002}}

  - syntax: v_<op>_<type>
    summary: The median, maximum or minimum of three integers; maxmin is min(max(a, b), c).
    choices: {op: [med3, max3, min3, maxmin, minmax], type: [i32, u32, i16, u16]}
    let: {half_selection: '"op_sel" if element(type).width == 16 else None'}
    encoding: vop3 half_selection
    operands: {d: out type, a: type, b: type, c: type}
    only: op not in ("maxmin", "minmax") or not half_selection
    targets: op not in ("maxmin", "minmax") or gen >= 11
    body: |
      d = apply_ternary_min_max(op, a, b, c)
    source: CDNA4 ISA 12.11
    evidence: manual
    examples:
      - {asm: "v_med3_i32 v0, v1, -8, 7", given: {v1: 100}, expect: {v0: 7}}
