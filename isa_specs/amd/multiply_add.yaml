# yaml-language-server: $schema=../schema.json
version: 2
dialect: amd

functions: |
  # The unfused instructions flush denormals regardless of MODE. Compilers use the f16 ones only if MODE flushes them too.
  def flush_unfused(x, direction):
    if format_of(x) == f16 and preserves_denormals(f16, direction) and open(1, "whether MODE preserves this denormal") == 1:
      return x
    return flush_denormal(x)

  def round_unfused(T, exact, sources, can_round_up_to_normal):
    result = round_by_mode(T, exact, create_unspecified_nan(T, sources))
    if can_round_up_to_normal and has_full_precision_underflow(result, round_by_mode(T, 2 * exact, T(nan))):
      if open(1, "whether a value that rounds up to the smallest normal is flushed") == 1:
        result = frombits(T, signbit(result) << T.width - 1)
    return flush_unfused(result, "out")

  def compute_unfused_multiply_add(T, a, b, c, clamp, omod):
    product = round_unfused(T, flush_unfused(a, "in") * flush_unfused(b, "in"), [a, b], True)
    return apply_output_modifiers(round_unfused(T, product + flush_unfused(c, "in"), [product, c], False), omod, clamp)

  def has_unfused_multiply_add(type):
    return gen == 9 if type == "f16" else family == "cdna2"

instructions:
  - syntax: v_<op>_<type>
    summary: >-
      a * b + c, with the product rounded before the addition, and denormals flushed. mad_legacy clears the high half of the
      destination.
    choices: {op: [mad, mad_legacy], type: [f32, f16]}
    let: {half_selection: 'None if type == "f32" else "op_sel" if op == "mad" else "clears"'}
    encoding: vop3 half_selection
    operands: {d: out type, a: type neg, b: type neg, c: type neg}
    options: {clamp: False, omod: 0}
    only: op == "mad" or type == "f16"
    targets: has_unfused_multiply_add(type)
    body: |
      d = compute_unfused_multiply_add(D, a, b, c, clamp, omod)
    source: CDNA2 ISA, V_MAD_F32, which states only an accuracy of 1 ULP; LLVM's lowering; rocjitsu's model
    evidence: inferred
    examples:
      - {asm: "v_mad_f32 v0, v1, v1, v2", given: {v1: 0x3f800001, v2: 0xbf800002}, expect: {v0: 0}}

  - syntax: v_mac_<type>
    summary: d = a * b + d, with the product rounded before the addition, and denormals flushed.
    choices: {type: [f32, f16]}
    encoding: vop2 no_sdwa
    operands: {d: inout type, a: type neg, b: type neg}
    options: {clamp: False, omod: 0}
    targets: has_unfused_multiply_add(type)
    body: |
      d = compute_unfused_multiply_add(D, a, b, d, clamp, omod)
    source: CDNA2 ISA, V_MAC_F32; LLVM's lowering; rocjitsu's model
    evidence: inferred
    examples:
      - {asm: "v_mac_f32 v0, 2.0, v0", given: {v0: 0x3f800000}, expect: {v0: 0x40400000}}

  - syntax: v_<op>_<type>
    summary: v_mad with a literal as c (madak) or b (madmk).
    choices: {op: [madak, madmk], type: [f32, f16]}
    let: {b_qualifier: '"literal" if op == "madmk" else None', c_qualifier: '"literal" if op == "madak" else None'}
    encoding: vop2 no_e64 no_sdwa no_dpp
    operands: {d: out type, a: type, b: type b_qualifier, c: type c_qualifier}
    targets: has_unfused_multiply_add(type)
    body: |
      d = compute_unfused_multiply_add(D, a, b, c, False, 0)
    source: CDNA2 ISA, V_MADAK_F32 and V_MADMK_F32; LLVM's lowering; rocjitsu's model
    evidence: inferred
    examples:
      - {asm: "v_madmk_f32 v0, v1, 0x40400000, v1", given: {v1: 0x3f800000}, expect: {v0: 0x40800000}}
