"""Programs with a `launch` clause that cover each way in which `hwcheck` passes arguments and buffers.

`python tests/support/launch_programs.py DIRECTORY` writes them to files for `hwcheck`.
"""

import sys
from pathlib import Path

_HEADER = ".version 8.0\n.target sm_90\n.address_size 64\n"

PROGRAMS = {
    "fragment.ptx": """\
//@ target sm_90
//@ launch block=48 shared=192
//@ in x: u32[48] = [source]
//@ out y: u32[48] = [destination]
//@ in scale: u16
//@ in is_negated: u1
.extern .shared .align 4 .b8 tile[];
.const .u32 offsets[2] = {5, 9};
.func (.reg .b32 result) square(.reg .b32 value) { mul.lo.u32 result, value, value; ret; }
.reg .b32 word, slot;
mov.u32 thread, %tid.x;
mad.wide.u32 source, thread, 4, source;
ld.global.u32 word, [source];
mov.u32 base, tile;
mad.lo.u32 slot, thread, 4, base;
st.shared.u32 [slot], word;
bar.sync 0;
mad.lo.s32 slot, thread, -4, base;
ld.shared.u32 word, [slot+188];
call (word), square, (word);
ld.const.u32 offset, [offsets+4];
mad.wide.u16 word, scale, 3, word;
add.u32 word, word, offset;
@is_negated neg.s32 word, word;
mad.wide.u32 destination, thread, 4, destination;
st.global.u32 [destination], word;
""",
    "function.ptx": _HEADER
    + """\
//@ launch grid=2 block=32
//@ in x: s32[64] = [arg0[0:8]]
//@ out y: s32[64] = [arg0[8:16]]
//@ in lane: u32 = arg1
//@ assume lane < 32
//@ set arg2 = 3 * lane
.visible .func (.param .b32 result) broadcast(
    .param .align 8 .b8 pointers[16], .param .b32 lane, .reg .b32 bias) {
.reg .b64 source, destination;
.reg .b32 index, thread, value;
ld.param.u64 source, [pointers];
ld.param.u64 destination, [pointers+8];
mov.u32 index, %ctaid.x;
mov.u32 thread, %tid.x;
mad.lo.u32 index, index, 32, thread;
mad.wide.u32 source, index, 4, source;
mad.wide.u32 destination, index, 4, destination;
ld.u32 value, [source];
ld.param.u32 index, [lane];
shfl.sync.idx.b32 value, value, index, 31, 0xffffffff;
add.u32 value, value, bias;
st.u32 [destination], value;
st.param.b32 [result], value;
ret;
}
""",
    "structs.ptx": _HEADER
    + """\
//@ launch grid=8 block=16
//@ in d: f16[8, 1] stride 20 = [arg0]
//@ in q: u4b8[8, 32] stride 20 = [arg0 + 2]
//@ out e: f16[8, 1] stride 18 = [arg1 + 16]
//@ out y: s4[8, 32] stride 18 = [arg1]
.visible .entry repack(.param .u64 input, .param .u64 output) {
.reg .b64 source, destination;
.reg .b32 block, thread, value;
.reg .pred is_first;
ld.param.u64 source, [input];
ld.param.u64 destination, [output];
mov.u32 block, %ctaid.x;
mov.u32 thread, %tid.x;
mad.wide.u32 source, block, 20, source;
mad.wide.u32 destination, block, 18, destination;
setp.eq.u32 is_first, thread, 0;
@is_first ld.u16 value, [source];
@is_first st.u16 [destination+16], value;
mad.wide.u32 source, thread, 1, source;
mad.wide.u32 destination, thread, 1, destination;
ld.u8 value, [source+2];
xor.b32 value, value, 0x88;
st.u8 [destination], value;
ret;
}
""",
    "variables.ptx": _HEADER
    + """\
//@ launch block=1
//@ in table: u32[4] = [table]
//@ in index: u32 = arg1
//@ out y: u32[2] = [arg0]
//@ assume index < 4
.visible .const .align 4 .u32 table[4];
.visible .global .u32 counter = 7;
.visible .entry look_up(.param .u64 output, .param .u32 index) {
.reg .b64 address;
.reg .b32 value, count;
ld.param.u32 value, [index];
mov.u64 address, table;
mad.wide.u32 address, value, 4, address;
ld.const.u32 value, [address];
atom.global.add.u32 count, [counter], 1;
add.u32 value, value, count;
ld.param.u64 address, [output];
st.u32 [address], value;  // y[1] is unspecified
ret;
}
""",
    "device_function.cu": """\
//@ target sm_90
//@ entry add_warp
//@ launch block=64
//@ in x: f16[64] = [arg0]
//@ out y: f16[64] = [arg1]
//@ in bias: f16 = arg2
//@ assume abs(x[i]) < 1000
#include <cuda_fp16.h>
__device__ void add_warp(const half* x, half* y, half bias) {
  half sum = x[threadIdx.x];
  for (int offset = 16; offset; offset /= 2) sum = __hadd(sum, __shfl_xor_sync(0xffffffff, sum, offset));
  y[threadIdx.x] = __hadd(sum, bias);
}
""",
}

if __name__ == "__main__":
    output_directory = Path(sys.argv[1])
    output_directory.mkdir(parents=True, exist_ok=True)
    for name, text in PROGRAMS.items():
        (output_directory / name).write_text(text)
