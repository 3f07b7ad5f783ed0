# yaml-language-server: $schema=../schema.json
version: 2
dialect: ptx

sets:
  barrier_opcode: [bar, bar.cta, barrier, barrier.cta]
  scope: [cta, cluster, gpu, sys]

functions: |
  def arrive_at_barrier(identifier, thread_count=None, waits=True, vote=None):
    fault(identifier > 15, "the barrier number must be from 0 to 15")
    if has_thread_count:
      fault(thread_count[4:0] != 0, "the thread count of a barrier must be a multiple of 32")
      if thread_count == 0:
        refuse("the manual does not define a barrier with a thread count of 0")
      if aligned or barrier_opcode in ("bar", "bar.cta") or sm < 70:
        absent = find_absent_lanes()
        lane_fault(absent != 0, "divergent barrier: {thread} is in the same warp, but does not execute the instruction",
                   find_lowest_lane(absent))
    return barrier(identifier, thread_count, waits, vote)

  def reduce_at_barrier(op, identifier, thread_count, condition):
    # .and counts the threads in which `condition` is false.
    vote_count = arrive_at_barrier(identifier, thread_count, vote=condition == (0 if op == "and" else 1))
    return vote_count if op == "popc" else vote_count == 0 if op == "and" else vote_count != 0

instructions:
  - syntax: <barrier_opcode>.sync{.aligned}
    summary: >-
      Waits at barrier a for all threads of the block that have not exited, and orders their memory accesses. `bar` is
      `barrier` with .aligned.
    let: {needs_launch: True, has_thread_count: False, allowed_constants: '{"a": range(16)}'}
    operands: {a: u32 plain}
    illegal:
      bar implies .aligned: aligned and barrier_opcode in ("bar", "bar.cta")
    min_version: {5.1: barrier_opcode == "barrier", 7.8: 'barrier_opcode in ("bar.cta", "barrier.cta")'}
    body: |
      arrive_at_barrier(a)
    source: PTX ISA 9.4, section 9.7.15.1
    evidence: manual
    examples:
      - asm: >-
          .shared .b32 t; mov.b32 a, %tid.x; setp.eq.u32 p, a, 32; @p st.shared.b32 [t], a;
          bar.sync 0; ld.shared.b32 d, [t];
        thread_count: 33
        expect: {d: 32}

  - syntax: <barrier_opcode>.<action>{.aligned}
    summary: >-
      Arrives at barrier a, which completes when b threads have arrived. Each warp counts as 32 threads. With .arrive,
      the thread does not wait.
    choices: {action: [sync, arrive]}
    let:
      needs_launch: True
      has_thread_count: True
      allowed_constants: '{"a": range(16), "b": range(32 if action == "arrive" else 0, 4096, 32)}'
    operands: {a: u32 plain, b: u32 plain}
    illegal:
      bar implies .aligned: aligned and barrier_opcode in ("bar", "bar.cta")
    min_version: {5.1: barrier_opcode == "barrier", 7.8: 'barrier_opcode in ("bar.cta", "barrier.cta")'}
    body: |
      arrive_at_barrier(a, b, waits=action == "sync")
    source: PTX ISA 9.4, section 9.7.15.1
    evidence: manual
    examples:
      - asm: >-
          .shared .b32 t; mov.b32 a, %tid.x; setp.lt.u32 p, a, 32; mov.b32 d, 7;
          @p st.shared.b32 [t], 7; @p bar.arrive 1, 64; @!p bar.sync 1, 64; @!p ld.shared.b32 d, [t];
        thread_count: 64
        expect: {d: 7}

  - syntax: <barrier_opcode>.red.<op>{.aligned}.<type>
    summary: >-
      Waits at barrier a for the whole block. The result is the number of threads in which c is true, or whether it is
      true in all or in any of them.
    choices: {op: [popc, and, or], type: [u32, pred]}
    let: {needs_launch: True, has_thread_count: False, allowed_constants: '{"a": range(16)}'}
    operands: {d: out type, a: u32 plain, c: pred}
    illegal:
      bar implies .aligned: aligned and barrier_opcode in ("bar", "bar.cta")
      .popc requires .u32, and the other operations .pred: (op == "popc") != (type == "u32")
    min_version: {5.1: barrier_opcode == "barrier", 7.8: 'barrier_opcode in ("bar.cta", "barrier.cta")'}
    body: |
      d = reduce_at_barrier(op, a, None, c)
    source: PTX ISA 9.4, section 9.7.15.1
    evidence: measured
    chip: H100
    examples:
      - asm: >-
          mov.b32 a, %tid.x; setp.ge.u32 p, a, 30;
          bar.red.popc.u32 d, 0, p; bar.red.and.pred x, 0, p; bar.red.or.pred y, 0, p;
        thread_count: 35
        expect: {d: 5, x: 0, y: 1}

  - syntax: <barrier_opcode>.red.<op>{.aligned}.<type>
    summary: The same reduction over the b threads that arrive at barrier a.
    choices: {op: [popc, and, or], type: [u32, pred]}
    let: {needs_launch: True, has_thread_count: True, allowed_constants: '{"a": range(16), "b": range(0, 4096, 32)}'}
    operands: {d: out type, a: u32 plain, b: u32 plain, c: pred}
    illegal:
      bar implies .aligned: aligned and barrier_opcode in ("bar", "bar.cta")
      .popc requires .u32, and the other operations .pred: (op == "popc") != (type == "u32")
    min_version: {5.1: barrier_opcode == "barrier", 7.8: 'barrier_opcode in ("bar.cta", "barrier.cta")'}
    body: |
      d = reduce_at_barrier(op, a, b, c)
    source: PTX ISA 9.4, section 9.7.15.1
    evidence: measured
    chip: H100
    examples:
      - {asm: "mov.b32 a, %tid.x; setp.ge.u32 p, a, 30; bar.red.popc.u32 d, 1, 64, !p;", thread_count: 64, expect: {d: 30}}

  - syntax: bar.warp.sync
    summary: Waits for the lanes of the mask, and orders their memory accesses.
    let: {needs_launch: True}
    operands: {mask: u32 plain}
    min_version: {5.1: True}
    body: |
      check_member_mask(mask)
      sync_lanes(mask)
    source: PTX ISA 9.4, section 9.7.15.2
    evidence: manual
    examples:
      - asm: >-
          .shared .b32 t; mov.b32 a, %tid.x; setp.eq.u32 p, a, 3; @p st.shared.b32 [t], a;
          bar.warp.sync -1; ld.shared.b32 d, [t];
        thread_count: 4
        expect: {d: 3}

  - syntax: membar.<level>
    summary: >-
      A memory fence. It has no effect here: only barriers order the accesses of different threads, so communication
      that relies on a fence is reported.
    choices: {level: [cta, gl, sys]}
    body: |
      pass
    source: PTX ISA 9.4, section 9.7.15.4
    evidence: manual
    examples:
      - {asm: "mov.b32 d, 1; membar.gl;", expect: {d: 1}}

  - syntax: fence{.<ordering>}.<scope>
    summary: A memory fence. Like `membar`, it has no effect here.
    choices: {ordering: [sc, acq_rel, acquire, release]}
    targets: sm >= (90 if scope == "cluster" else 70)
    min_version: {5.1: True}
    body: |
      pass
    source: PTX ISA 9.4, section 9.7.15.4
    evidence: manual
    examples:
      - {asm: "mov.b32 d, 1; fence.acq_rel.gpu;", expect: {d: 1}}

  - syntax: nanosleep.u32
    summary: Suspends the thread for about a nanoseconds. No value changes.
    operands: {a: u32 plain}
    targets: sm >= 70
    min_version: {6.2: True}
    body: |
      pass
    source: PTX ISA 9.4, section 9.7.21.2
    evidence: manual
    examples:
      - {asm: "mov.b32 d, 100; nanosleep.u32 d;", expect: {d: 100}}
