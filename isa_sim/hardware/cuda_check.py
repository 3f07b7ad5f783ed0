"""Runs a PTX program on the local NVIDIA GPU and compares its outputs with the emulator's."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from isa_sim.backends.kernel_runner import Array, KernelRunner
from isa_sim.backends.llvm import cuda_driver
from isa_sim.backends.llvm.gpu_kernel import GpuKernel
from isa_sim.backends.row_function import RowFunction, create_counter
from isa_sim.hardware import ptx_wrapper
from isa_sim.hardware.harness import Harness
from isa_sim.hardware.output_comparison import CheckResult, build_mismatch_conditions, compare_outputs
from isa_sim.hardware.test_vectors import build_initial_rows, decode_input_indices, generate_edge_case_inputs
from isa_sim.ir.bits import extract_bits
from isa_sim.ir.demanded_bits import find_variables
from isa_sim.ir.integers import Int, build_constant
from isa_sim.loader import LoadedProgram
from isa_sim.numbers.lowering import lower_reals
from isa_sim.numbers.operations import substitute_nodes
from isa_sim.runtime.array_storage import get_storage
from isa_sim.runtime.inputs import allocate_port_array, get_row_layout

MAX_EXHAUSTIVE_BITS = 32
_MAX_INTERPRETED_BITS = 16  # up to this total input width, the interpreter checks every input
_SAMPLE_COUNT = 1 << _MAX_INTERPRETED_BITS
_BUFFER_BYTES = 1 << 30


@cache
def _get_device_buffer() -> cuda_driver.DeviceBuffer:
    return cuda_driver.DeviceBuffer(cuda_driver.get_device(), _BUFFER_BYTES)


def get_incompatibility_reason(target: str) -> str | None:
    """Return the reason why the local GPU cannot run code for the PTX `target`, or None if it can."""
    sm = cuda_driver.get_device().sm
    required_sm = int(target.partition("_")[2].rstrip("af"))
    is_compatible = (
        sm == required_sm
        if target.endswith("a")
        else sm >= required_sm and (target[-1] != "f" or sm // 10 == required_sm // 10)
    )
    return None if is_compatible else f"the GPU is sm_{sm}, which cannot run code for {target}"


class CudaCheck:
    """A program compiled for the local GPU. `optimize` selects whether ptxas optimizes it."""

    def __init__(self, program: LoadedProgram, optimize: bool = True) -> None:
        self._program, self._bindings = program, program.bindings
        self._harness = ptx_wrapper.build_harness(program)
        kernel_source = ptx_wrapper.generate_kernel_source(
            self._harness, cuda_driver.get_device().cuda_version
        )
        self._kernel = cuda_driver.get_device().load_kernel(kernel_source, optimize)
        self._input_width = sum(port.width for port in self._bindings.inputs)

    def run_on_device(self, inputs: Sequence[Array], row_count: int) -> list[Array]:
        """Run `row_count` rows of `inputs` on the GPU, and return one array for each output port."""
        harness, ports = self._harness, self._bindings.outputs
        _get_device_buffer().upload_array(build_initial_rows(harness, inputs, row_count))
        self._kernel.launch_threads(row_count, [row_count, _get_device_buffer().address])
        words = _get_device_buffer().download_bytes(row_count * harness.row.byte_count)
        results, outputs = harness.read_outputs(1), [allocate_port_array(port, row_count) for port in ports]
        output_rows = [
            (get_row_layout(port), [*map(get_storage(port.format).to_stored_bits, results[port])])
            for port in ports
        ]
        KernelRunner(RowFunction([harness.row], output_rows)).run_rows(
            row_count, [words, *outputs], "interpreter"
        )
        return outputs

    def _compare_rows(self, inputs: Sequence[Array], row_count: int) -> CheckResult:
        return compare_outputs(
            self._program.name,
            self._bindings,
            self._harness.expected_outputs,
            inputs,
            self.run_on_device(inputs, row_count),
        )

    def compare_with_emulator(self, exhaustive_bits: int = MAX_EXHAUSTIVE_BITS) -> CheckResult:
        """Compare on sampled inputs, and on all inputs if their width is at most `exhaustive_bits`."""
        if self._input_width <= _MAX_INTERPRETED_BITS:
            all_inputs = decode_input_indices(self._bindings.inputs, np.arange(1 << self._input_width))
            return replace(self._compare_rows(all_inputs, 1 << self._input_width), is_exhaustive=True)
        sampled_result = self._compare_rows(
            generate_edge_case_inputs(self._bindings, _SAMPLE_COUNT), _SAMPLE_COUNT
        )
        return (
            sampled_result
            if sampled_result.mismatch_count or self._input_width > exhaustive_bits
            else self._compare_exhaustively()
        )

    def _compare_exhaustively(self) -> CheckResult:
        """Compare on all inputs, and bisect to the first mismatch.

        The GPU also generates the inputs and evaluates the emulator's result, with integer instructions only.
        """
        fill_rows, count_mismatches = map(GpuKernel, build_exhaustive_functions(self._harness))
        address, input_count = _get_device_buffer().address, 1 << self._input_width

        def check_range(start: int, row_count: int) -> int:
            fill_rows(row_count, [start], [address])
            self._kernel.launch_threads(row_count, [row_count, address])
            return count_mismatches(row_count, [start], [address])

        batch_size = min(input_count, 1 << (_BUFFER_BYTES // self._harness.row.byte_count).bit_length() - 1)
        mismatch_counts = {
            start: check_range(start, batch_size) for start in range(0, input_count, batch_size)
        }
        result = CheckResult(self._program.name, input_count, True, sum(mismatch_counts.values()))
        if result.mismatch_count:
            start = next(start for start, total in mismatch_counts.items() if total)
            while batch_size := batch_size // 2:
                start += 0 if check_range(start, batch_size) else batch_size
            result.first_mismatch = self._compare_rows(
                decode_input_indices(self._bindings.inputs, np.array([start])), 1
            ).first_mismatch
        return result


def build_exhaustive_functions(harness: Harness) -> tuple[RowFunction, RowFunction]:
    """Return a function that fills the rows of `harness` from a counter, and one that counts mismatches."""
    bindings, bit_offset = harness.program.bindings, 0
    input_index = create_counter(sum(port.width for port in bindings.inputs))
    actual = [encoding for encodings in harness.read_outputs(1).values() for encoding in encodings]
    is_mismatch, _ = build_mismatch_conditions(harness.expected_outputs, actual)
    substitutions: dict[Int, Int] = {
        node: build_constant(node.variable.default)
        for node in find_variables([is_mismatch])
        if node.variable.kind == "open"
    }
    for port in bindings.inputs:
        for index in range(port.element_count):
            substitutions[bindings.get_input_encoding(port, index)] = extract_bits(
                input_index, bit_offset, port.format.width
            )
            bit_offset += port.format.width
    *initial_words, is_mismatch = lower_reals(
        substitute_nodes([*harness.initial_words, is_mismatch], substitutions)
    )
    return RowFunction(outputs=[(harness.row, initial_words)]), RowFunction(
        [harness.row], summand=is_mismatch
    )
