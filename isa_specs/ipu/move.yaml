# yaml-language-server: $schema=../schema.json
version: 2
dialect: ipu

instructions:
  - syntax: mov
    summary: Copies the bits of a register of either file to an $m register.
    operands: {d: out b32 m, x: b32 m a}
    body: |
      d = x
    source: Colossus LLVM, assemble-inst-alias.s
    evidence: vendor
    examples:
      - {asm: "mov $m0, $a1", given: {$a1: 7}, expect: {$m0: 7}}

  - syntax: mov
    summary: Copies an $a register. A copy from $m to $a must go through memory.
    operands: {d: out b32 a, x: b32 a}
    body: |
      d = x
    source: Colossus LLVM, assemble-inst-alias.s
    evidence: vendor
    examples:
      - {asm: "mov $a0, $a1", given: {$a1: 7}, expect: {$a0: 7}}

  - syntax: mov
    summary: Copies an $a pair.
    operands: {d: out b64 a, x: b64 a}
    body: |
      d = x
    source: Colossus LLVM, assemble-inst-alias.s
    evidence: vendor
    examples:
      - {asm: "mov $a0:1, $a2:3", given: {$a2: 1, $a3: 2}, expect: {$a0: 1, $a1: 2}}

  - syntax: atom
    summary: Copies the bits of an $a register to an $m register.
    operands: {d: out b32 m, x: b32 a}
    body: |
      d = x
    source: Tile Vertex ISA, atom
    evidence: manual
    examples:
      - {asm: "atom $m0, $a1", given: {$a1: 7}, expect: {$m0: 7}}

  - syntax: movnz
    summary: Copies x if the condition is not zero.
    operands: {d: inout b32 m, condition: b32 m, x: b32 m}
    body: |
      d = x if condition != 0 else d
    source: poplibs, CTCInferenceUpdate.S
    evidence: vendor
    examples:
      - {asm: "movnz $m0, $m2, $m2; movnz $m1, $mzero, $m2", given: {$m0: 1, $m1: 2, $m2: 3}, expect: {$m0: 3, $m1: 2}}

  - syntax: zero
    summary: Clears an $m register.
    operands: {d: out b32 m}
    body: |
      d = 0
    source: Colossus LLVM, assemble-inst-alias.s
    evidence: vendor
    examples:
      - {asm: "zero $m0", expect: {"$m0": 0}}

  - syntax: zero
    summary: Clears an $a register.
    operands: {d: out b32 a}
    body: |
      d = 0
    source: Colossus LLVM, assemble-inst-alias.s
    evidence: vendor
    examples:
      - {asm: "zero $a0", expect: {"$a0": 0}}

  - syntax: zero
    summary: Clears an $a pair.
    operands: {d: out b64 a}
    body: |
      d = 0
    source: Colossus LLVM, assemble-inst-alias.s
    evidence: vendor
    examples:
      - {asm: "zero $a0:1", expect: {"$a0:1": 0}}

  - syntax: <op>
    summary: Sets an $m register to 20 bits.
    choices: {op: [setzi, ldconst]}
    let: {solo: op == "ldconst"}
    operands: {d: out b32 m, x: b32 z20}
    body: |
      d = x
    source: Tile Vertex ISA, setzi
    evidence: manual
    examples:
      - {asm: "setzi $m0, (12 << 10) | 6", expect: {$m0: 0x3006}}

  - syntax: <op>
    summary: Sets an $a register to 20 bits.
    choices: {op: [setzi, ldconst]}
    let: {solo: op == "ldconst"}
    operands: {d: out b32 a, x: b32 z20}
    body: |
      d = x
    source: Tile Vertex ISA, setzi
    evidence: manual
    examples:
      - {asm: "setzi $a0, (12 << 10) | 6", expect: {$a0: 0x3006}}

  - syntax: ldconst
    summary: The assembler's macro for a wider constant, setzi and an or of bits 31:20.
    let: {solo: "True", two_words: "True"}
    operands: {d: out b32 m a, x: b32 word}
    body: |
      d = x
    source: Colossus LLVM, assemble-inst-alias.s
    evidence: vendor
    examples:
      - {asm: "ldconst $a0, -240.0; ldconst $m0, 0x12345678", expect: {$a0: 0xc3700000, $m0: 0x12345678}}

  - syntax: <op>
    summary: Does nothing, in the main or the aux slot of a bundle.
    choices: {op: [nop, fnop]}
    let: {aux: op == "fnop"}
    body: |
      pass
    source: Tile Vertex ISA, nop and fnop
    evidence: manual
    examples:
      - {asm: "{ nop; fnop }; zero $m0", expect: {$m0: 0}}

  - syntax: sort4x16<half>
    summary: The lower, or the upper, halves of two $m registers.
    choices: {half: [lo, hi]}
    operands: {d: out b16x2 m, x: b16x2 m, y: b16x2 m}
    body: |
      d = [x[half == "hi"], y[half == "hi"]]
    source: Tile Vertex ISA, sort4x16lo; poplibs, inlineAssemblerCast.hpp
    evidence: vendor
    examples:
      - {asm: "sort4x16hi $m0, $m1, $m2", given: {$m1: 0x11112222, $m2: 0x33334444}, expect: {$m0: 0x33331111}}

  - syntax: sort4x16<half>
    summary: The lower, or the upper, halves of two $a registers.
    choices: {half: [lo, hi]}
    operands: {d: out b16x2 a, x: b16x2 a, y: b16x2 a}
    body: |
      d = [x[half == "hi"], y[half == "hi"]]
    source: Tile Vertex ISA, sort4x16lo; poplibs, inlineAssemblerCast.hpp
    evidence: vendor
    examples:
      - {asm: "sort4x16hi $a0, $a1, $a2", given: {$a1: 0x11112222, $a2: 0x33334444}, expect: {$a0: 0x33331111}}
