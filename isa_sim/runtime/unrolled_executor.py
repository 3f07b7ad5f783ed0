"""Runs a program as one row function. This is the fast path, for code whose loops can be unrolled."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from isa_sim.backends.kernel_runner import Array, Engine, KernelRunner
from isa_sim.backends.llvm.cpu_kernel import find_wave_size
from isa_sim.backends.row_function import RowFunction, RowLayout
from isa_sim.claims.obligations import SymbolicResult
from isa_sim.claims.port_bindings import PortBindings
from isa_sim.ir.demanded_bits import compute_support
from isa_sim.ir.integers import ONE, disjoin
from isa_sim.runtime.array_storage import get_storage
from isa_sim.runtime.inputs import allocate_port_array, get_row_layout, substitute_row_reads
from isa_sim.runtime.taint import TaintedOutputs, compute_taint_flags


class UnrolledExecutor:
    """Evaluates the outputs of `symbolic_result` on arrays.

    The low 32 bits of the kernel's accumulator count the rows that fault, and the high bits the tainted rows.
    """

    def __init__(self, bindings: PortBindings, symbolic_result: SymbolicResult) -> None:
        self._bindings = bindings
        encodings = [encoding for port in bindings.outputs for encoding in symbolic_result.outputs[port]]
        self._output_encodings, element_flags = encodings, iter(compute_taint_flags(encodings))
        self._port_taint_flags = [
            disjoin(next(element_flags) for _ in range(port.element_count)) for port in bindings.outputs
        ]
        is_tainted = disjoin(self._port_taint_flags)
        self._is_always_tainted = is_tainted is ONE
        has_fault = disjoin(fault.condition for fault in symbolic_result.faults)
        summand = has_fault if is_tainted.is_const else has_fault | is_tainted << 32
        *encodings, summand = substitute_row_reads(bindings, [*encodings, summand])
        encoding_iterator = iter(encodings)
        outputs = [
            (
                get_row_layout(port),
                [
                    get_storage(port.format).to_stored_bits(next(encoding_iterator))
                    for _ in range(port.element_count)
                ],
            )
            for port in bindings.outputs
        ]
        self.runner = KernelRunner(
            RowFunction([get_row_layout(port) for port in bindings.inputs], outputs, summand)
        )
        self.crosses_lanes = find_wave_size(self.runner.row_function) is not None

    @cached_property
    def _taint_runner(self) -> KernelRunner:
        """A runner that computes, for each row and output port, whether the port is tainted."""
        flags = substitute_row_reads(self._bindings, self._port_taint_flags)
        return KernelRunner(
            RowFunction(
                [get_row_layout(port) for port in self._bindings.inputs], [(RowLayout(len(flags), 1), flags)]
            )
        )

    @cached_property
    def _taint_sources(self) -> list[str]:
        return [
            node.variable.name
            for node in compute_support(self._output_encodings)
            if node.variable.kind == "open"
        ]

    def run_rows(
        self,
        row_count: int,
        inputs: Sequence[Array],
        engine: Engine | None,
        threads: int | None,
        tainted_outputs: TaintedOutputs,
        first_row: int,
    ) -> list[Array] | None:
        """Return the outputs for `row_count` rows of `inputs`, or None if a row faults.

        Record the outputs that have unspecified bits in `tainted_outputs`, numbering rows from `first_row`.
        """
        outputs = [allocate_port_array(port, row_count) for port in self._bindings.outputs]
        tainted_count, fault_count = divmod(
            self.runner.run_rows(row_count, [*inputs, *outputs], engine, threads), 1 << 32
        )
        if fault_count:
            return None
        if row_count and (tainted_count or self._is_always_tainted):
            flag_row_count = 1 if all(flag.is_const for flag in self._port_taint_flags) else row_count
            flags = np.empty((flag_row_count, len(outputs)), np.uint8)
            self._taint_runner.run_rows(
                flag_row_count, [*(array[:flag_row_count] for array in inputs), flags], engine, threads
            )
            for port, column in zip(self._bindings.outputs, flags.T, strict=True):
                tainted_outputs.record_rows(port.name, column, first_row)
            tainted_outputs.sources |= dict.fromkeys(self._taint_sources)
        return outputs
