# yaml-language-server: $schema=../schema.json
version: 2
dialect: amd

instructions:
  - syntax: v_accvgpr_<direction>_b32
    summary: Copies from an accumulation register (read), to one (write), or between two (mov).
    choices: {direction: [read, write, mov]}
    let:
      base_encoding: '"vop1 no_e64 no_sdwa" if direction == "mov" else "vop3"'
      d_qualifier: None if direction == "read" else "accumulator"
      a_qualifier: None if direction == "write" else "accumulator"
    encoding: base_encoding no_dpp no_suffix
    operands: {d: out b32 d_qualifier, a: b32 a_qualifier}
    targets: gen == 9
    body: |
      d = a
    source: CDNA4 ISA, V_ACCVGPR_READ, V_ACCVGPR_WRITE and V_ACCVGPR_MOV_B32
    evidence: manual
    examples:
      - {asm: "v_accvgpr_write_b32 a0, 5\nv_accvgpr_mov_b32 a1, a0\nv_accvgpr_read_b32 v0, a1", expect: {v0: 5}}

  - syntax: <unit>_movrel<operands>_b32
    summary: Copies, with m0 added to the register number of the source (s), the destination (d) or both (sd).
    choices: {unit: [v, s], operands: [s, d, sd]}
    let:
      base_encoding: '"vop1 no_sdwa no_dpp" if unit == "v" else "sop"'
      d_qualifier: None if operands == "s" else "indexed"
      a_qualifier: None if operands == "d" else "indexed"
      a_file: '"vector" if unit == "v" and operands != "d" else None'
    encoding: base_encoding
    operands: {d: out b32 d_qualifier, a: b32 a_qualifier a_file}
    only: unit == "v" or operands != "sd"
    targets: unit == "s" or gen >= 11
    body: |
      d = a
    source: RDNA4 ISA, V_MOVRELS_B32, V_MOVRELD_B32, V_MOVRELSD_B32, S_MOVRELS_B32 and S_MOVRELD_B32
    evidence: manual
    examples:
      - {asm: "s_mov_b32 m0, 10\nv_movrels_b32 v5, v7", given: {v17: 3}, expect: {v5: 3}}
      - {asm: "s_mov_b32 m0, 10\ns_movreld_b32 s5, 3", expect: {s15: 3}}

  - syntax: s_set_gpr_idx_<setting>
    summary: >-
      Turns register indexing on or off. While it is on, the low byte of `index` is added to the numbers of the VGPR
      operands that `mode` lists.
    choices: {setting: ["on", "off"]}
    let: {index_type: '"b32" if setting == "on" else None', mode_type: '"u4" if setting == "on" else None'}
    encoding: sop
    operands: {index: index_type, mode: mode_type gpr_idx}
    targets: gen == 9
    body: |
      if setting == "on":
        m0 = state("m0")
        m0[7:0] = index[7:0]
        m0[15:12] = mode
        set_state("m0", m0)
    source: CDNA4 ISA, S_SET_GPR_IDX_ON and S_SET_GPR_IDX_OFF
    evidence: manual
    examples:
      - {asm: "s_set_gpr_idx_on 2, gpr_idx(SRC0)\nv_mov_b32 v0, v4\ns_set_gpr_idx_off", given: {v6: 3}, expect: {v0: 3}}
