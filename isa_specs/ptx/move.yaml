# yaml-language-server: $schema=../schema.json
version: 2
dialect: ptx

instructions:
  - syntax: mov.<type>
    summary: >-
      Copies. A .b type also packs or unpacks registers in braces, the first lowest. A variable's name evaluates to
      its address.
    choices: {type: [pred, b16, b32, b64, b128, u16, u32, u64, s16, s32, s64, f32, f64]}
    let: {brace_qualifier: '"packed" if type in ("b16", "b32", "b64", "b128") else None'}
    operands: {d: out type brace_qualifier, a: type symbol brace_qualifier}
    targets: sm >= 70 or type != "b128"
    min_version: {8.3: type == "b128"}
    body: |
      d = a
    source: PTX ISA 9.7.9.3-4
    evidence: measured
    chip: H100
    weaker: {manual: type == "b128"}
    examples:
      - {asm: "mov.b32 {lo, hi}, 0x11112222; mov.b32 d, {hi, lo};", expect: {d: 0x22221111}}

  - syntax: mov.<length>.<type>
    summary: Copies each element of a vector.
    choices: {length: [v2, v4], type: scalars}
    let: {vector_type: 'f"{type}x{get_vector_length(length)}"'}
    operands: {d: out vector_type vector, a: vector_type vector}
    illegal:
      the vector width must be at most 128 bits: count(vector_type) * element(type).width > 128
    body: |
      d = a
    source: PTX ISA 5.4.2, 9.7.9.3
    evidence: measured
    chip: H100
    examples:
      - {asm: ".reg .v2 .b32 v; mov.v2.b32 v, {3, 4}; mov.b32 d, v.y;", expect: {d: 4}}
