# yaml-language-server: $schema=../schema.json
version: 2
dialect: ipu

functions: |
  def get_control_register_mask(number):
    if number not in (0, 1, 2, 9, 10):
      refuse(f"control register {number} is not emulated; the supported numbers are 0, 1, 2, 9 and 10")
    return {0: 0, 1: 0xffffffff, 2: 0x1f0007, 9: 0x3, 10: 0x3f}[number]

  def get_control_register_name(number):
    return {0: None, 1: None, 2: "FP_CTL", 9: "FP_NFMT", 10: "FP_SCL"}[number]

instructions:
  - syntax: rpt
    summary: >-
      Runs the next n + 1 bundles `count` times, with no loop overhead. A count of 0 skips them. The instruction
      bundled with rpt runs once.
    let: {control: "True"}
    operands: {count: u32 m z12, n: u32 z8 body}
    body: |
      if count > 0xffff:
        refuse("the `count` operand of `rpt` must be at most 65,535")
      set_state("REPEAT_COUNT", count[15:0])
      if count == 0:
        jump(n)  # the assembler binds `n` to the step after the body
    source: Tile Vertex ISA, rpt
    evidence: manual
    examples:
      - {asm: "rpt 3, 0; { add $m0, $m0, 2; fnop }; add $m0, $m0, 1", given: {$m0: 0}, expect: {$m0: 7}}
      - {asm: "rpt $m1, 0; { add $m0, $m0, 2; fnop }", given: {$m0: 0, $m1: 0}, expect: {$m0: 0}}

  - syntax: rpt.end
    summary: >-
      The implicit loop branch that executes with the last bundle of a repeated body. It cannot be written in
      assembly.
    let: {implicit: "True"}
    operands: {body_start: b32 label}
    body: |
      remaining_count = state("REPEAT_COUNT")
      set_state("REPEAT_COUNT", max(remaining_count - 1, 0))
      if remaining_count > 1:
        jump(body_start)
    source: Tile Vertex ISA, rpt
    evidence: manual
    examples:
      - {asm: "rpt 2, 1; { add $m0, $m0, 1; fnop }; { shl $m0, $m0, 1; fnop }", given: {$m0: 0}, expect: {$m0: 6}}

  - syntax: bri
    summary: Branches to the label.
    let: {control: "True"}
    operands: {destination: b32 label}
    body: |
      jump(destination)
    source: Tile Vertex ISA, bri
    evidence: manual
    examples:
      - {asm: "setzi $m0, 1; bri 1f; setzi $m0, 2; 1:", expect: {$m0: 1}}

  - syntax: br<condition>
    summary: Branches if x is zero, is not zero, is negative, or is not negative (brpos includes zero).
    choices: {condition: [z, nz, neg, pos]}
    let: {control: "True"}
    operands: {x: s32 m, destination: b32 label}
    body: |
      if {"z": x == 0, "nz": x != 0, "neg": x < 0, "pos": x >= 0}[condition]:
        jump(destination)
    source: Tile Vertex ISA, brz and related instructions; poplibs, BinarySearch.S, for brpos at zero
    evidence: manual
    examples:
      - {asm: "setzi $m0, 1; brpos $mzero, 1f; setzi $m0, 2; 1:", expect: {$m0: 1}}
      - {asm: "setzi $m0, 1; brneg $mzero, 1f; setzi $m0, 2; 1:", expect: {$m0: 2}}

  - syntax: brnzdec
    summary: Unless the count is zero, decrements it and branches.
    let: {control: "True"}
    operands: {count: inout u32 m, destination: b32 label}
    body: |
      if count != 0:
        count = count - 1
        jump(destination)
    source: Tile Vertex ISA, brnzdec
    evidence: manual
    examples:
      - {asm: "1: add $m0, $m0, 1; brnzdec $m1, 1b", given: {$m0: 0, $m1: 2}, expect: {$m0: 3, $m1: 0}}

  - syntax: br
    summary: >-
      Branches to the address in a register. That is either a label address that the code has stored there, or the
      initial value of $lr, which ends the program.
    let: {control: "True", indirect: "True"}
    operands: {address: u32 m}
    options: {targets: "[]"}
    body: |
      fault(all(address != target[0] for target in targets), "the `address` register does not hold the address of a label")
      for target in targets:
        if address == target[0]:
          jump(target[1])
    source: Tile Vertex ISA, br
    evidence: manual
    examples:
      - {asm: "setzi $m0, 1; br $lr; setzi $m0, 2", expect: {$m0: 1}}
      - {asm: "setzi $m1, over; setzi $m0, 1; br $m1; setzi $m0, 2; over: add $m0, $m0, 4", expect: {$m0: 5}}

  - syntax: exit<condition>
    summary: Ends the worker. The register only determines the exit status that the supervisor receives.
    choices: {condition: [z, nz, neg, pos]}
    let: {control: "True"}
    operands: {x: s32 m}
    body: |
      halt()
    source: Tile Vertex ISA, exitz and related instructions
    evidence: manual
    examples:
      - {asm: "setzi $m0, 1; exitz $m0; setzi $m0, 2", expect: {$m0: 1}}

  - syntax: <op>
    summary: Writes a floating-point control register. Unimplemented bits are ignored.
    choices: {op: [uput, put]}
    let: {control: "True"}
    operands: {number: u8 csr z8, x: b32 a}
    body: |
      masked_value = x & get_control_register_mask(number)
      if get_control_register_name(number):
        set_state(get_control_register_name(number), masked_value)
    source: Tile Vertex ISA, uput; poplibs, inlineAssemblerCast.hpp
    evidence: vendor
    examples:
      - {asm: "uput $FP_SCL, $a0", given: {$a0: 0xfffffffe}, expect: {$FP_SCL: 0x3e}}

  - syntax: <op>
    summary: Reads a floating-point control register. Its reserved bits, and the flags in $FP_STS, are unspecified.
    choices: {op: [uget, get]}
    let: {control: "True"}
    operands: {d: out b32 a, number: u8 csr z8}
    body: |
      mask = get_control_register_mask(number)
      register_value = state(get_control_register_name(number)) if get_control_register_name(number) else 0
      d = blend(mask, register_value, open(32, "flags or reserved bits of a control register"))
    source: Tile Vertex ISA, uget
    evidence: manual
    examples:
      - {asm: "uget $a0, $FP_SCL; and $a0, $a0, 63", given: {$FP_SCL: 5}, expect: {$a0: 5}}
