"""Small launches for the tests of the debugger. Lines are numbered from 1, as in the sources."""

import isa_sim

# Each block reverses its 64 words through shared memory, and adjacent lanes then exchange theirs.
REVERSE = """\
//@ target sm_90
//@ launch grid=2 block=32,2
//@ in  x: u32[2, 64] = [source]
//@ out y: u32[2, 64] = [destination]
//@ expect y[r, c] == x[r, 63 - (c ^ 1)] for r in range(2) for c in range(64)
.shared .align 4 .b32 tile[64];
mov.u32 column, %tid.x; mov.u32 row, %tid.y; mov.u32 group, %ctaid.x; mov.u32 base, tile;
mad.lo.u32 column, row, 32, column; mad.lo.u32 index, group, 64, column;
mad.wide.u32 source, index, 4, source; mad.wide.u32 destination, index, 4, destination;
.reg .b32 slot, word, mirrored, exchanged;
ld.global.u32 word, [source];
mad.lo.u32 slot, column, 4, base;
st.shared.u32 [slot], word;
bar.sync 0;
mad.lo.s32 slot, column, -4, base;
ld.shared.u32 mirrored, [slot+252];
shfl.sync.bfly.b32 exchanged, mirrored, 1, 31, -1;
st.global.u32 [destination], exchanged;
"""
SHARED_STORE_LINE, BARRIER_LINE, SHARED_LOAD_LINE, SHUFFLE_LINE, GLOBAL_STORE_LINE = 13, 14, 16, 17, 18


def assemble_variant(*replacements, **clauses):
    """Assemble `REVERSE` after replacing the first text of each pair in `replacements` with the second."""
    text = REVERSE
    for old_text, new_text in replacements:
        assert old_text in text
        text = text.replace(old_text, new_text)
    return isa_sim.assemble(text, **clauses)
