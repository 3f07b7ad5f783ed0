# yaml-language-server: $schema=../schema.json
version: 2
dialect: ptx

instructions:
  - syntax: bra{.uni}
    summary: Branches to the label.
    operands: {destination: label}
    body: |
      jump(destination)
    source: PTX ISA 9.7.12.3
    evidence: manual
    examples:
      - {asm: "mov.b32 d, 1; bra over; mov.b32 d, 2; over:", expect: {d: 1}}

  - syntax: <op>{.uni}
    summary: ret returns from the function, and exit ends the program.
    choices: {op: [ret, exit]}
    illegal:
      .uni is valid only on ret: uni and op == "exit"
    body: |
      if op == "ret":
        jump(state("return address"))
      else:
        halt()
    source: PTX ISA 9.7.12.6-7
    evidence: manual
    examples:
      - {asm: "mov.b32 d, 1; ret; mov.b32 d, 2;", expect: {d: 1}}

  - syntax: trap
    summary: Aborts the kernel. Executing it is a fault.
    body: |
      fault(True, "the program traps")
    source: PTX ISA 9.7.19.4
    evidence: manual
    examples:
      - {asm: "setp.eq.u32 p, 1, 2; @p trap; mov.b32 d, 1;", expect: {d: 1}}

  - syntax: isspacep.<space_name>
    summary: Whether the generic address a lies in a state space. Kernel parameters also lie in the global one.
    choices: {space_name: window_names}
    let: {space: get_state_space(space_name)}
    operands: {d: out pred, a: u64 plain}
    targets: sm >= (90 if space_name == "shared::cluster" else 70 if space == "param" else 50)
    min_version: {7.7: space == "param", 7.8: space_name == "shared::cta", 8.3: space_name == "param::entry"}
    body: |
      window = a >> 56 << 56
      d = window == state(f"{space} window") or (space == "global" and window == state("param window"))
    source: PTX ISA 9.4, section 9.7.10.22
    evidence: manual
    examples:
      - asm: ".shared .b32 t; cvta.shared.u64 a, t; isspacep.shared p, a; isspacep.global q, a;"
        expect: {p: 1, q: 0}

  - syntax: <op>
    summary: Instructions, with any modifiers, for tensor cores, bulk copies and clusters.
    choices:
      op: [mma, wmma, wgmma, tcgen05, mbarrier, multimem, mapa, clusterlaunchcontrol, barrier.cluster,
           cp.async.bulk, cp.async.mbarrier, cp.reduce, st.async, st.bulk, red.async, fence.proxy, fence.mbarrier_init,
           membar.proxy, "fence.acquire.sync_restrict::shared::cluster",
           "fence.release.sync_restrict::shared::cta", fabric, applypriority.async, createpolicy.range.fabric, prefetch.tensormap, prefetch.const,
           prefetch.param, spcompress, spdecompress]
    undefined: tensor cores, bulk copies, mbarriers, memory proxies and clusters are not implemented
    source: PTX ISA 9.7.9, 9.7.13-16
    evidence: manual

  - syntax: <op>
    summary: Instructions, with any modifiers, that conversion code does not use.
    choices:
      op: [tex, tld4, txq, suld, sust, sured, suq, tensormap, istypep, vadd, vsub, vabsdiff, vmin, vmax, vshl, vshr, vmad, vset,
           alloca, stacksave, stackrestore, brx, brkpt, pmevent, setmaxnreg, getctarank]
    undefined: it is outside the scope of this tool
    source: PTX ISA 9.7.9-12, 9.7.17, 9.7.19
    evidence: manual
