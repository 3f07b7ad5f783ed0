"""Writes a HIP program that runs AMD fragments on a chip and compares the results with the emulator's."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from isa_sim.backends.kernel_runner import Array, KernelRunner
from isa_sim.backends.row_function import RowFunction, RowLayout
from isa_sim.hardware.harness import Harness
from isa_sim.hardware.test_vectors import build_initial_rows, generate_edge_case_inputs
from isa_sim.ir.bits import concatenate_bits
from isa_sim.ir.integers import ZERO, Int, all_ones, select
from isa_sim.loader import LoadedProgram
from isa_sim.machine.operands import Register
from isa_sim.runtime.inputs import get_row_layout, substitute_row_reads
from isa_sim.runtime.taint import compute_taint_flags
from isa_sim.support.errors import Error

ROW_COUNT = 1024
_REGISTER = re.compile(r"([vs])(\d+)")
_COMMENT = re.compile(r"(?://|;).*|/\*(?s:.*?)\*/")

_HEAD = """\
// Written by `isa-sim hwcheck --hip`. NEVER RUN ON A CHIP by its authors: a failure may be this file's own.
//   hipcc {flags} -O1 THIS_FILE -o check && ./check
// It exits with 0 if the chip agrees with the emulator in every bit that the emulator defines.
#include <hip/hip_runtime.h>
#include <cstdio>
#include <vector>

#define TRY(call) if ((call) != hipSuccess) {{ std::printf("failed: %s\\n", #call); return 1; }}
constexpr unsigned ROWS = {rows}, WAVE = {wave};

// A row holds a word for each register. `care` marks the bits of outputs that nothing open can change.
static int check(const char* name, void (*kernel)(unsigned*), unsigned width, const char* const* registers,
                 const unsigned* start, const unsigned* wanted, const unsigned* care) {{
  const size_t bytes = sizeof(unsigned) * ROWS * width;
  std::vector<unsigned> got(ROWS * width);
  unsigned* rows;
  TRY(hipMalloc(reinterpret_cast<void**>(&rows), bytes));
  TRY(hipMemcpy(rows, start, bytes, hipMemcpyHostToDevice));
  void* arguments[] = {{&rows}};
  TRY(hipLaunchKernel(reinterpret_cast<const void*>(kernel), dim3(ROWS / WAVE), dim3(WAVE), arguments, 0, 0));
  TRY(hipMemcpy(got.data(), rows, bytes, hipMemcpyDeviceToHost));
  TRY(hipFree(rows));
  for (unsigned at = 0; at < ROWS * width; ++at) {{
    if (!((got[at] ^ wanted[at]) & care[at])) continue;
    std::printf("%s: mismatch in lane %u: %s is 0x%08x on the chip and 0x%08x in the emulator, from\\n",
                name, at / width % WAVE, registers[at % width], got[at], wanted[at]);
    for (unsigned word = 0; word < width; ++word)
      if (*registers[word]) std::printf("  %s = 0x%08x\\n", registers[word], start[at - at % width + word]);
    return 1;
  }}
  std::printf("%s: match on %u inputs\\n", name, ROWS);
  return 0;
}}
"""


def _is_reachable(register: Register) -> bool:
    return bool(_REGISTER.fullmatch(register.name))


def _expectations(harness: Harness, inputs: Sequence[Array]) -> list[Array]:
    """Rows like the kernel's: the emulator's outputs, and a mask of those of their bits that count."""
    setup = harness.program.bindings
    wanted, care = [ZERO] * harness.row.element_count, [ZERO] * harness.row.element_count
    results = iter(zip(harness.expected_outputs, compute_taint_flags(harness.expected_outputs), strict=True))
    for port in setup.outputs:
        own, width = [next(results) for _ in range(port.element_count)], port.format.width
        masks = (select(is_open, 0, all_ones(width)) for _, is_open in own)
        for words, codes in ((wanted, (code for code, _ in own)), (care, masks)):
            packed: Int = concatenate_bits((code, width) for code in codes)
            for field, position in setup.register_slices[port].iter_field_offsets():
                words[harness.register_offsets[field.register] // 4] |= (
                    packed >> position & all_ones(field.width)
                ) << field.low_bit
    arrays = [np.empty((ROW_COUNT, harness.row.element_count), np.uint32) for _ in range(2)]
    outputs = [(RowLayout(len(words), 4), substitute_row_reads(setup, words)) for words in (wanted, care)]
    KernelRunner(RowFunction([*map(get_row_layout, setup.inputs)], outputs)).run_rows(
        ROW_COUNT, [*inputs, *arrays], "interpreter"
    )
    return arrays


def _kernel(number: int, harness: Harness) -> Iterator[str]:
    """The fragment is one asm statement, with each of its registers pinned by name."""
    yield f"__global__ void kernel{number}(unsigned* rows) {{"
    yield "  unsigned number = __builtin_amdgcn_workgroup_id_x() * WAVE + __builtin_amdgcn_workitem_id_x();"
    yield f"  unsigned* row = rows + number * {harness.row.element_count};"
    for register, offset in harness.register_offsets.items():
        load = f"row[{offset // 4}]"
        value = f"__builtin_amdgcn_readfirstlane({load})" if register.uniform else load
        yield f"  unsigned {register.name} = {value};"
    yield '  asm volatile("s_nop 7\\n"'
    for line in filter(None, map(str.strip, _COMMENT.sub("", harness.program.text).splitlines())):
        # The chip does not wait by itself between some pairs of instructions.
        yield "    " + json.dumps(re.sub(r"([%{|}])", r"%\1", line) + "\ns_nop 1\n")
    yield "    : " + ", ".join(
        f'"+{{{register.name}}}"({register.name})' for register in harness.register_offsets
    )
    others = [
        register.name
        for register in harness.referenced_registers
        if _is_reachable(register) and register not in harness.register_offsets
    ]
    yield "    : : " + ", ".join(f'"{name}"' for name in [*others, "vcc", "scc"]) + ");"
    for register, offset in harness.register_offsets.items():
        yield f"  row[{offset // 4}] = {register.name};"
    yield "}"


def _section(number: int, program: LoadedProgram) -> tuple[list[str], str]:
    """The program's kernel and data, and the call that checks them."""
    if re.search(r"^\s*\.|\bs_set_?pc|\bs_endpgm", _COMMENT.sub("", program.text), re.MULTILINE):
        raise Error(
            f"{program.name} is a whole function", hint="hwcheck runs fragments: paste the function's body."
        )
    harness = Harness(program, _is_reachable)
    inputs = generate_edge_case_inputs(program.bindings, ROW_COUNT)
    names = {offset // 4: register.name for register, offset in harness.register_offsets.items()}
    listed = ", ".join(f'"{names.get(word, "")}"' for word in range(harness.row.element_count))
    lines = [*_kernel(number, harness), f"static const char* const registers{number}[] = {{{listed}}};"]
    arrays = [build_initial_rows(harness, inputs, ROW_COUNT), *_expectations(harness, inputs)]
    for name, array in zip(("start", "wanted", "care"), arrays, strict=True):
        lines += [
            f"static const unsigned {name}{number}[] = {{",
            *(",".join(map(hex, row)) + "," for row in array.tolist()),
            "};",
        ]
    title = re.sub(r"[^\w ./-]", "_", program.name, flags=re.ASCII)
    data = ", ".join(f"{name}{number}" for name in ("registers", "start", "wanted", "care"))
    return lines, f'  failures += check("{title}", kernel{number}, {harness.row.element_count}, {data});'


def generate_check_source(programs: Sequence[LoadedProgram]) -> str:
    targets = sorted({program.target for program in programs})
    if len(targets) != 1 or not targets[0].startswith("gfx"):
        raise Error(
            f"a HIP check is for one AMD target, and these programs are for {', '.join(targets) or 'none'}"
        )
    sections = [_section(number, program) for number, program in enumerate(programs)]
    chip, _, wave_suffix = targets[0].partition(":")
    flags = f"--offload-arch={chip}" + " -mwavefrontsize64" * (wave_suffix == "wave64")
    lines = [_HEAD.format(flags=flags, rows=ROW_COUNT, wave=programs[0].code.wave_size)]
    lines += [line for own, _ in sections for line in own]
    lines += [
        "int main() {",
        "  int failures = 0;",
        *(call for _, call in sections),
        "  return failures != 0;",
        "}",
        "",
    ]
    return "\n".join(lines)


def write_hip_check(path: Path, programs: Sequence[LoadedProgram]) -> None:
    path.write_text(generate_check_source(programs), "utf-8")
