# yaml-language-server: $schema=../schema.json
version: 2
dialect: amd

instructions:
  - syntax: s_branch
    summary: Branches to the label.
    encoding: sop leaves
    operands: {destination: label}
    body: |
      jump(destination)
    source: CDNA4 ISA 12.5
    evidence: manual
    examples:
      - {asm: "s_mov_b32 s0, 1\ns_branch over\ns_mov_b32 s0, 2\nover:", expect: {s0: 1}}

  - syntax: s_cbranch_<test>
    summary: Branches to the label if SCC is 0 or 1, or if VCC or EXEC is or is not zero.
    choices: {test: [scc0, scc1, vccz, vccnz, execz, execnz]}
    encoding: sop
    operands: {destination: label}
    body: |
      if test in ("scc0", "scc1"):
        is_set = state("scc")
      else:
        is_set = any_bit(state("vcc" if test in ("vccz", "vccnz") else "exec"))
      if is_set == (1 if test in ("scc1", "vccnz", "execnz") else 0):
        jump(destination)
    source: CDNA4 ISA 12.5
    evidence: manual
    examples:
      - {asm: "s_mov_b32 s0, 1\ns_cbranch_execnz over\ns_mov_b32 s0, 2\nover:", expect: {s0: 1}}

  - syntax: s_<name>
    summary: Ends the wave, or jumps to the address in a register pair, as a return or a tail call does.
    choices: {name: [endpgm, setpc_b64, set_pc_i64]}
    let: {address_type: 'None if name == "endpgm" else "b64"'}
    encoding: sop leaves
    operands: {destination: address_type return}
    targets: name != "set_pc_i64" or family == "cdna5"
    body: |
      halt()
    source: CDNA4 ISA 12.3, 12.5
    evidence: manual
    examples:
      - {asm: "v_mov_b32 v0, 1\ns_setpc_b64 s[30:31]\nv_mov_b32 v0, 2", expect: {v0: 1}}

  - syntax: s_<name>
    summary: The address of the next instruction, which code uses to address its constant tables.
    choices: {name: [getpc_b64, get_pc_i64]}
    encoding: sop
    operands: {d: out b64}
    targets: name == "getpc_b64" or family == "cdna5"
    body: |
      d = state("pc")
    source: CDNA4 ISA 12.3
    evidence: manual
    examples:
      - {asm: "s_getpc_b64 s[0:1]\ns_getpc_b64 s[2:3]\ns_sub_u32 s0, s2, s0", expect: {s0: 4}}

  - syntax: s_setreg_<kind>b32
    summary: Writes bits of MODE, or of gfx12's SCHED_MODE, which changes only the waits that the program needs.
    choices: {kind: ["", imm32_]}
    let: {source_qualifier: '"literal" if kind else "register"'}
    encoding: sop
    operands: {selector: b16 hwreg, a: b32 source_qualifier}
    body: |
      if selector[5:0] not in (1, 26):
        refuse("only MODE and SCHED_MODE can be written")
      mode, low = state("MODE") if selector[5:0] == 1 else 0, selector[10:6]
      mode[low + selector[15:11] : low] = a
      if selector[5:0] == 26:
        if mode[0] == 1:
          refuse("bit 0 of SCHED_MODE is set: only the scheduling modes 0 and 2 are emulated")
        mode = state("MODE")
      # These bits control traps, register indexing and VSKIP on gfx9, and the high bits of register numbers on gfx1250.
      if mode & (0x181ff000 if gen == 9 else 0xff000) != 0:
        refuse("unsupported MODE bits are set: only FP_ROUND, FP_DENORM, DX10_CLAMP, IEEE and FP16_OVFL are emulated")
      set_state("MODE", mode)
    source: CDNA4 ISA 3.5, S_SETREG_B32; CDNA5 ISA 5.7.2.1 and LLVM's SIInsertWaitcnts, for SCHED_MODE
    evidence: manual
    examples:
      - {asm: "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 23, 1), 1", expect: {MODE: 0x8003f0}}

  - syntax: s_getreg_b32
    summary: Reads bits of MODE.
    encoding: sop
    operands: {d: out b32, selector: b16 hwreg}
    body: |
      if selector[5:0] == 26:
        refuse("SCHED_MODE cannot be read")
      # The only other register is gfx1250's cluster ID, which is 0 in a launch without clusters.
      d = (state("MODE") if selector[5:0] == 1 else 0)[selector[10:6] + selector[15:11] : selector[10:6]]
    source: CDNA4 ISA, S_GETREG_B32
    evidence: manual
    examples:
      - {asm: "s_getreg_b32 s0, hwreg(HW_REG_MODE, 4, 4)", expect: {s0: 15}}

  - syntax: s_<field>_mode
    summary: Sets the four rounding or denormal bits of MODE.
    choices: {field: [round, denorm]}
    encoding: sop
    operands: {a: b16 immediate}
    targets: gen >= 11
    body: |
      set_state("MODE.FP_ROUND" if field == "round" else "MODE.FP_DENORM", a[3:0])
    source: CDNA5 ISA 7.2.4
    evidence: manual
    examples:
      - {asm: "s_round_mode 0xc", expect: {MODE: 0xfc}}

  - syntax: s_<name>
    summary: Reads the clock, whose value is unspecified. A proof covers every value of it.
    choices: {name: [memtime, get_shader_cycles_u64]}
    encoding: sop
    operands: {d: out b64 data}
    targets: gen == 9 if name == "memtime" else family == "cdna5"
    body: |
      d = from_lane(open(64, "the clock"), 0)
    source: CDNA4 ISA, S_MEMTIME; CDNA5 ISA, S_GET_SHADER_CYCLES_U64
    evidence: manual
    examples:
      - {asm: "s_memtime s[0:1]\ns_xor_b32 s0, s0, s0", expect: {s0: 0}}

  - syntax: s_<name>
    summary: Waits, or gives the scheduler a hint. It changes no value, but a missing wait is a fault.
    choices:
      name: [nop, waitcnt, setprio, clause, delay_alu, wait_alu, waitcnt_depctr, wait_loadcnt, wait_storecnt, wait_dscnt,
             wait_kmcnt, wait_loadcnt_dscnt, wait_storecnt_dscnt, wait_expcnt, wait_samplecnt, wait_bvhcnt, wait_xcnt]
    let:
      fields: >-
        ["vmcnt", "expcnt", "lgkmcnt"] if name == "waitcnt" else
        ["instid0", "instskip", "instid1"] if name == "delay_alu" else
        [f"depctr_{unit}" for unit in ["hold_cnt", "sa_sdst", "va_vdst", "va_sdst", "va_ssrc", "va_vcc", "vm_vsrc"]]
        if name in ("wait_alu", "waitcnt_depctr") else []
    encoding: sop
    operands: {immediate: b16 counters}
    targets: >-
      name in ("nop", "setprio") or (family != "cdna5" if name == "waitcnt" else
      family == "rdna4" if name in ("wait_expcnt", "wait_samplecnt", "wait_bvhcnt") else
      family == "cdna5" if name == "wait_xcnt" else
      gen >= 11 if name in ("clause", "delay_alu", "waitcnt_depctr") else gen == 12)
    body: |
      pass
    source: CDNA4 ISA 12.5; RDNA4 ISA 5.7
    evidence: manual
    examples:
      - {asm: "s_waitcnt vmcnt(0) lgkmcnt(0)\ns_nop 0", given: {v0: 1}, expect: {v0: 1}}

  - syntax: v_nop
    summary: Does nothing.
    encoding: vop1 no_sdwa no_dpp
    body: |
      pass
    source: CDNA4 ISA 12.8
    evidence: manual
    examples:
      - {asm: v_nop, given: {v0: 1}, expect: {v0: 1}}

  - syntax: s_<name>
    summary: Calls the function at the address in `destination`, and writes the return address to `d`.
    choices: {name: [swappc_b64, swap_pc_i64]}
    encoding: sop
    operands: {d: out b64, destination: b64 return}
    targets: name == "swappc_b64" or family == "cdna5"
    body: |
      d = state("pc")
    source: CDNA4 ISA 12.3
    evidence: manual
    examples:
      - asm: |
          s_getpc_b64 s[0:1]
          s_add_u32 s0, s0, increment@rel32@lo+4
          s_addc_u32 s1, s1, increment@rel32@hi+12
          s_swappc_b64 s[30:31], s[0:1]
          s_endpgm
          increment: v_add_u32 v0, 1, v0
          s_setpc_b64 s[30:31]
        given: {v0: 1}
        expect: {v0: 2}

  - syntax: s_trap
    summary: Enters the trap handler, as `abort` and a failed assertion do. It is a fault.
    encoding: sop leaves
    operands: {identifier: b16 immediate}
    body: |
      fault(True, "the wave traps")
      halt()
    source: CDNA4 ISA 12.5
    evidence: manual
    examples:
      - {asm: "s_cmp_eq_u32 s0, 1\ns_cbranch_scc1 over\ns_trap 2\nover:", given: {s0: 1}, expect: {s0: 1}}

  - syntax: s_<name>
    summary: Delays the wave, or controls the instruction prefetch. It changes no value.
    choices: {name: [sleep, inst_prefetch, set_inst_prefetch_distance]}
    encoding: sop
    operands: {immediate: b16 immediate}
    targets: name == "sleep" or gen == 11
    body: |
      pass
    source: RDNA3 ISA 16.5
    evidence: manual
    examples:
      - {asm: s_sleep 1, given: {v0: 1}, expect: {v0: 1}}

  - syntax: s_sendmsg
    summary: >-
      Releases the vector registers of a wave that is about to end. An interrupt of the host, which `printf` and a failed
      assertion send, is a fault. Other messages are not emulated.
    encoding: sop
    operands: {message: b16 message}
    body: |
      fault(message == 1, "the wave interrupts the host")
    source: RDNA3 ISA 5.3
    evidence: manual
    examples:
      - {asm: "s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)\ns_endpgm", target: gfx1100, given: {s0: 1}, expect: {s0: 1}}

  - syntax: s_barrier
    summary: Waits until each wave of the block has arrived or ended. EXEC has no effect on it.
    encoding: sop
    targets: gen < 12
    body: |
      barrier(0)
    source: CDNA4 ISA 4.3
    evidence: manual
    examples:
      - {asm: "s_barrier", given: {v0: 1}, expect: {v0: 1}}

  - syntax: s_barrier_<half>
    summary: Arrives at the barrier of the block, or waits until each wave has arrived or ended.
    choices: {half: [signal, wait]}
    encoding: sop
    operands: {identifier: b16 immediate}
    targets: gen == 12
    body: |
      if identifier != 0xffff:
        refuse("only the barrier of the block (-1) is emulated")
      is_signal = half == "signal"
      if is_signal and state("barrier_signaled") == 1:
        refuse("a wave signals the barrier again before it has waited")
      fault(not is_signal and state("barrier_signaled") == 0, "the wave waits at a barrier that it has not signaled")
      set_state("barrier_signaled", 1 if is_signal else 0)
      barrier(0, waits=not is_signal, arrives=is_signal)
    source: RDNA4 ISA 5.6
    evidence: manual
    examples:
      - {asm: "s_barrier_signal -1\ns_barrier_wait -1", given: {v0: 1}, expect: {v0: 1}}
