"""Sample programs and a command-line runner, shared by the debugger tests."""

import subprocess
import sys

NIBBLES = """\
//@ target sm_80
//@ in  x: u4b8[8] = word
//@ out y: f16[2]  = pair
//@ expect y[i] == x[4 * i]
mov.b32   bias, 0x64086408;
lop3.b32  pair, word, 0x000f000f, 0x64006400, 0xea;
sub.f16x2 pair, pair, bias;
"""
WRONG_NIBBLES = NIBBLES.replace("0x64086408", "0x64006408")

LOOP = """\
//@ target sm_80
//@ in  x: f32[{count}] = [p]
//@ out y: f16[{count}] = [q]
//@ expect y[i] == f16(x[i])
mov.b32 n, {count};
loop_head:
ld.global.f32 v, [p];
cvt.rn.f16.f32 h, v;
st.global.b16 [q], h;
add.u64 p, p, 4;
add.u64 q, q, 2;
sub.u32 n, n, 1;
setp.ne.u32 has_more, n, 0;
@has_more bra loop_head;
"""

LANES = """\
//@ target gfx942
//@ in  x: u8[4] = v0
//@ out y: u8[4] = v1
//@ expect y[i] == at(x[3 - i], lane ^ 1)
s_mov_b32 s0, 0x00010203
v_perm_b32 v2, v0, v0, s0
s_nop 1
v_mov_b32_dpp v1, v2 quad_perm:[1,0,3,2] row_mask:0xf bank_mask:0xf
"""

CLI_COMMAND = [sys.executable, "-m", "isa_sim"]


def run_cli(*arguments, stdin_text="", **options):
    return subprocess.run(
        [*CLI_COMMAND, *map(str, arguments)],
        input=stdin_text,
        capture_output=True,
        encoding="utf-8",
        **options,
    )
