# yaml-language-server: $schema=../schema.json
version: 2
dialect: ptx

sets:
  test: [eq, ne, lt, le, gt, ge, lo, ls, hi, hs, equ, neu, ltu, leu, gtu, geu, num, nan]
  how: [and, or, xor]
  comparable: [b16, b32, b64, u16, u32, u64, s16, s32, s64, f16, f16x2, bf16, bf16x2, f32, f64]

functions: |
  def is_comparison_supported(type, test):
    if type in ("b16", "b32", "b64"):
      return test in ("eq", "ne")
    if test in ("lo", "ls", "hi", "hs"):
      return type in ("u16", "u32", "u64")
    return element(type).is_float or test in ("eq", "ne", "lt", "le", "gt", "ge")

  def compare_values(test, a, b, ftz):
    x, y = flush_comparison_operand(test, a, b, ftz), flush_comparison_operand(test, b, a, ftz)
    unordered, less, greater = isnan(x) or isnan(y), x < y, y < x
    equal = not (less or greater or unordered) if format_of(a).is_float else x == y
    result = {
      "eq": equal, "ne": not (equal or unordered), "lt": less, "gt": greater, "le": x <= y, "ge": x >= y,
      "lo": less, "hi": greater, "ls": x <= y, "hs": x >= y,
      "equ": equal or unordered, "neu": not equal, "ltu": less or unordered, "gtu": greater or unordered,
      "leu": not greater, "geu": not less, "num": not unordered, "nan": unordered,
    }[test]
    return fold_comparison(result, test, a, b)

instructions:
  - syntax: setp.<test>{.<logic_op>}{.ftz}.<type>
    summary: >-
      Compares, and optionally combines the result with c. In p|q, q receives the negated result or, for a packed
      type, the result for the upper halves. The tests that end in u are true for NaN.
    choices: {logic_op: how, type: comparable}
    let:
      T: element(type)
      c_type: '"pred" if logic_op else None'
      pair_qualifier: '"pair" if not T.is_float or T.width * count(type) > 16 else "single"'
    operands: {pq: out b2 pair_qualifier, a: type, b: type, c: c_type}
    illegal:
      the type does not support this comparison operator: not is_comparison_supported(type, test)
      .ftz requires f16 or f32: ftz and T not in (f16, f32)
    targets: sm >= (90 if T == bf16 else 53 if T == f16 else 50)
    body: |
      if count(type) == 2:
        results = [compare_values(test, a[k], b[k], ftz) for k in range(2)]
      else:
        results = [compare_values(test, a, b, ftz), not compare_values(test, a, b, ftz)]
      pq = join([apply_logic_op(logic_op, result, c) if logic_op else result for result in results], 1)
    source: PTX ISA 9.7.6.2, 9.7.7.2
    evidence: measured
    chip: H100
    examples:
      - {asm: "setp.ltu.f32 p|q, 0f7FC00000, 1.0;", expect: {p: 1, q: 0}}

  - syntax: set.<test>{.<logic_op>}{.ftz}.<dtype>.<type>
    summary: Compares like setp. True is 1.0 in a float type, and all ones in an integer type.
    choices: {logic_op: how, dtype: [u16, s16, u32, s32, f16, f16x2, bf16, bf16x2, f32], type: comparable}
    let:
      T: element(type)
      c_type: '"pred" if logic_op else None'
      is_half: T.is_float and T.width == 16
      guard_qualifier: '"leaky" if element(dtype).is_float else None'
    operands: {d: out dtype guard_qualifier, a: type, b: type, c: c_type}
    illegal:
      the type does not support this comparison operator: not is_comparison_supported(type, test)
      .ftz requires f16 or f32: ftz and (T not in (f16, f32) or dtype == "bf16")
      a packed source requires a result of the same type, u32 or s32: count(type) == 2 and dtype not in (type, "u32", "s32")
      a packed result requires a packed source: count(dtype) > count(type)
      a 16-bit integer result requires a 16-bit float source: dtype in ("u16", "s16") and not is_half
      this pair of types is unsupported: (dtype == "f32" and is_half) or (type == "bf16" and dtype == "f16")
    targets: sm >= (90 if bf16 in (T, element(dtype)) else 53 if f16 in (T, element(dtype)) else 50)
    min_version: {6.5: is_half and not element(dtype).is_float}
    body: |
      xs, ys = (a, b) if count(type) == 2 else ([a], [b])
      width, words = D.width * count(dtype) // len(xs), []
      for k in range(len(xs)):
        result = compare_values(test, xs[k], ys[k], ftz)
        result = apply_logic_op(logic_op, result, c) if logic_op else result
        words += [(bits(D(1)) if D.is_float else 2 ** width - 1) if result else 0]
      d = split(join(words, width), D, count(dtype))
      d = d if count(dtype) == 2 else d[0]
    source: PTX ISA 9.7.6.1, 9.7.7.1
    evidence: measured
    chip: H100
    examples:
      - {asm: "set.gt.u32.f16x2 d, a, b;", given: {a: 0x40003c00, b: 0x3c003c00}, expect: {d: 0xffff0000}}

  - syntax: testp.<kind>.<type>
    summary: Tests a float's class. Zero counts as normal.
    choices:
      kind: [finite, infinite, number, notanumber, normal, subnormal]
      type: [f32, f64]
    operands: {p: out pred leaky, a: type}
    body: |
      finite, subnormal = not (isnan(a) or isinf(a)), is_subnormal_or_zero(a) and not iszero(a)
      p = {"finite": finite, "infinite": isinf(a), "number": not isnan(a), "notanumber": isnan(a),
           "normal": finite and not subnormal, "subnormal": subnormal}[kind]
    source: PTX ISA 9.7.3.1
    evidence: measured
    chip: H100
    examples:
      - {asm: "testp.subnormal.f32 p, 0f00000001;", expect: {p: 1}}

  - syntax: selp.<type>
    summary: a if c, else b.
    choices: {type: scalars}
    operands: {d: out type, a: type, b: type, c: pred}
    body: |
      d = a if c else b
    source: PTX ISA 9.7.6.3
    evidence: measured
    chip: H100
    examples:
      - {asm: "selp.b32 d, 5, 7, !p;", given: {p: 1}, expect: {d: 7}}

  - syntax: slct{.ftz}.<type>.<ctype>
    summary: a if c >= 0, else b.
    choices: {type: scalars, ctype: [s32, f32]}
    operands: {d: out type, a: type, b: type, c: ctype}
    illegal:
      .ftz requires an f32 operand `c`: ftz and ctype == "s32"
    body: |
      d = a if fold_comparison(flush_subnormal(c, ftz) >= 0, "ge", c, C(0)) else b
    source: PTX ISA 9.7.6.4
    evidence: measured
    chip: H100
    examples:
      - {asm: "slct.b32.f32 d, 5, 7, 0f80000000;", expect: {d: 5}}

  - syntax: set.<test>.<type>
    summary: Compares each byte or half. True is all ones.
    choices: {test: [eq, ne, lt, le, gt, ge, lo, ls, hi, hs], type: [u8x4, s8x4, u16x2, s16x2]}
    operands: {d: out type, a: type, b: type}
    illegal:
      the type does not support this comparison operator: element(type).signed and test in ("lo", "ls", "hi", "hs")
    targets: is_sm107_family()
    elementwise: true
    body: |
      d = -1 if compare_values(test, a, b, False) else 0
    source: PTX ISA 9.4, section 9.7.7.1
    evidence: manual
    examples:
      - {asm: "set.lt.s8x4 d, a, b;", given: {a: 0x807f0500, b: 0x01ff0301}, expect: {d: 0xff0000ff}}
