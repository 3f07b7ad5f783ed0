"""Times the debugger's `step` and `back`, including their output, after 100,000 steps of a loop."""

import time

from measurement import print_header, print_row

import isa_sim
from isa_sim.cli.terminal import freeze_heap

LOOPS = {
    "PTX, 192 KiB of buffers": """
        //@ target sm_80
        //@ in  x: f32[32768] = [p]
        //@ out y: f16[32768] = [q]
        mov.b32 n, 32768; mov.b32 total, 0;
        loop: ld.global.f32 v, [p]; add.rn.f32 total, total, v; cvt.rn.f16.f32 h, v; st.global.b16 [q], h;
        add.u64 p, p, 4; add.u64 q, q, 2; sub.u32 n, n, 1; setp.ne.u32 more, n, 0; @more bra loop;""",
    "AMD, 64 lanes": """
        //@ target gfx942
        //@ in x: f32 = v0
        s_mov_b32 s0, 0
        v_mov_b32 v1, 0
        loop: v_add_f32 v1, v1, v0
        v_cvt_pk_fp8_f32 v2, v1, v0
        s_add_u32 s0, s0, 1
        s_cmp_lt_u32 s0, 40000
        s_cbranch_scc1 loop""",
    "IPU, eight halves to FP8": """
        //@ target ipu21
        //@ in x: f16[240000] = [$m0]
        //@ set $FP_NFMT = 3
        //@ set $FP_SCL = 0
        setzi $m2, 29999
        loop: ld64step $a0:1, $mzero, $m0+=, 1
        ld64step $a2:3, $mzero, $m0+=, 1
        f16v8tof8 $a4:5, $a0:3
        brnzdec $m2, loop""",
}


def time_command_ms(session, command):
    start = time.process_time()
    session.execute(command)
    freeze_heap()  # as the prompt does
    return (time.process_time() - start) * 1000


def benchmark_steps():
    print_header("Loop", "`step 100000`", "Slowest of 500 `step`", "Slowest of 5,000 `back`")
    for name, text in LOOPS.items():
        session = isa_sim.assemble(text).debug()
        freeze_heap()
        jump_ms = time_command_ms(session, "step 100000")
        assert session.step_index == 100_000
        step_ms = max(time_command_ms(session, "step") for _ in range(500))
        back_ms = max(time_command_ms(session, "back") for _ in range(5000))
        print_row(name, f"{jump_ms:.0f} ms", f"{step_ms:.1f} ms", f"{back_ms:.1f} ms")
