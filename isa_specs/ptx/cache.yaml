# yaml-language-server: $schema=../schema.json
version: 2
dialect: ptx

sets:
  primary_priority: ["L2::evict_last", "L2::evict_normal", "L2::evict_first", "L2::evict_unchanged"]
  secondary_priority: ["L2::evict_first", "L2::evict_unchanged"]

instructions:
  - syntax: prefetch{.<space>}.<level>
    summary: Prefetches a cache line. No value changes, and an invalid address does not fault.
    choices: {space: [global, local], level: [L1, L2, "L2::evict_last", "L2::evict_normal"]}
    let: {has_priority: 'level not in ("L1", "L2")'}
    operands: {a: u64 address space}
    illegal:
      an eviction priority requires global memory: has_priority and space == "local"
    targets: sm >= 80 or not has_priority
    min_version: {7.4: has_priority}
    body: |
      pass
    source: PTX ISA 9.7.9.15
    evidence: manual
    examples:
      - {asm: "mov.b64 p, 8; prefetch.global.L2 [p];", expect: {p: 8}}

  - syntax: prefetch{.<space>}.L1::32B.valid_addr
    summary: Prefetches at least 32 bytes. No value changes, but the address must be valid.
    choices: {space: [global]}
    operands: {a: u64 address space}
    targets: sm >= 90
    min_version: {9.4: True}
    body: |
      byte = load(to_generic_address("global", a), 1)
    source: PTX ISA 9.4, section 9.7.10.16
    evidence: manual
    examples:
      - {asm: ".global .b8 t; prefetch.global.L1::32B.valid_addr [t]; mov.b32 d, 1;", expect: {d: 1}}

  - syntax: prefetchu.L1
    summary: Prefetches a line into the uniform cache. No value changes.
    operands: {a: u64 address}
    body: |
      pass
    source: PTX ISA 9.4, section 9.7.10.16
    evidence: manual
    examples:
      - {asm: "mov.b64 p, 8; prefetchu.L1 [p];", expect: {p: 8}}

  - syntax: applypriority{.<space>}.L2::evict_normal
    summary: Sets the eviction priority of a cache line. No value changes. The address must be a multiple of 128.
    choices: {space: [global]}
    let: {allowed_constants: '{"size": [128]}'}
    operands: {a: u64 address space, size: u32 constant}
    targets: sm >= 80
    min_version: {7.4: True}
    body: |
      fault(to_generic_address("global", a) % 128 != 0, "the address {} is not a multiple of 128", a)
    source: PTX ISA 9.4, section 9.7.10.17
    evidence: manual
    examples:
      - {asm: "mov.b64 p, 256; applypriority.global.L2::evict_normal [p], 128;", expect: {p: 256}}

  - syntax: discard{.global}.L2
    summary: Discards a cache line without writing it back.
    targets: sm >= 80
    undefined: it leaves 128 bytes whose value can change between two loads, which the memory model cannot represent
    source: PTX ISA 9.4, section 9.7.10.20
    evidence: manual

  - syntax: createpolicy.fractional.<primary_priority>{.<secondary_priority>}.b64
    summary: Creates the operand of .L2::cache_hint for all accesses. Its bits are unspecified.
    operands: {d: out b64}
    targets: sm >= 80
    min_version: {7.4: True}
    body: |
      d = open(64, "cache policy")
    source: PTX ISA 9.4, section 9.7.10.21
    evidence: manual
    examples:
      - asm: ".global .u32 t = 5; createpolicy.fractional.L2::evict_last.b64 p; ld.global.L2::cache_hint.u32 d, [t], p;"
        expect: {d: 5}

  - syntax: createpolicy.fractional.<primary_priority>{.<secondary_priority>}.b64
    summary: Creates the operand of .L2::cache_hint for a fraction of the accesses. Its bits are unspecified.
    operands: {d: out b64, fraction: f32}
    targets: sm >= 80
    min_version: {7.4: True}
    body: |
      d = open(64, "cache policy")
    source: PTX ISA 9.4, section 9.7.10.21
    evidence: manual
    examples:
      - asm: ".global .u32 t; createpolicy.fractional.L2::evict_first.b64 p, 0.5; st.L2::cache_hint.u32 [t], 7, p; ld.u32 d, [t];"
        expect: {d: 7}

  - syntax: createpolicy.range{.<space>}.<primary_priority>{.<secondary_priority>}.b64
    summary: Creates the operand of .L2::cache_hint for a range of addresses. Its bits are unspecified.
    choices: {space: [global]}
    operands: {d: out b64, a: u64 address space, primary_size: u32, total_size: u32}
    targets: sm >= 80
    min_version: {7.4: True}
    body: |
      d = open(64, "cache policy")
    source: PTX ISA 9.4, section 9.7.10.21
    evidence: manual
    examples:
      - asm: ".global .u32 t = 5; createpolicy.range.L2::evict_last.b64 p, [t], 4, 4; ld.L2::cache_hint.u32 d, [t], p;"
        expect: {d: 5}

  - syntax: createpolicy.cvt.L2.b64
    summary: Creates the operand of .L2::cache_hint from a CUDA access property. Its bits are unspecified.
    operands: {d: out b64, a: b64}
    targets: sm >= 80
    min_version: {7.4: True}
    body: |
      d = open(64, "cache policy")
    source: PTX ISA 9.4, section 9.7.10.21
    evidence: manual
    examples:
      - asm: ".global .u32 t = 5; mov.b64 a, 0; createpolicy.cvt.L2.b64 p, a; ld.L2::cache_hint.u32 d, [t], p;"
        expect: {d: 5}

  - syntax: griddepcontrol.<action>
    summary: >-
      Waits for the preceding kernel, or lets the next one start. No value changes, because a program's inputs are
      complete when it starts. A missing wait is therefore not detected.
    choices: {action: [wait, launch_dependents]}
    targets: sm >= 90
    body: |
      pass
    source: PTX ISA 9.4, section 9.7.15.14
    evidence: manual
    examples:
      - {asm: "griddepcontrol.wait; mov.b32 d, 1; griddepcontrol.launch_dependents;", expect: {d: 1}}
