"""Selects the executor for a program: the unrolled executor if possible, and else the stepping executor."""

import warnings
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from typing import get_args

import numpy as np

from isa_sim.backends.kernel_runner import Array, Engine
from isa_sim.claims.obligations import compute_symbolic_result
from isa_sim.claims.port_bindings import PortBindings
from isa_sim.ir.integers import Int
from isa_sim.machine.cfg import list_back_edge_targets
from isa_sim.machine.effects import Effects
from isa_sim.machine.symbolic_executor import UnboundedLoopError
from isa_sim.runtime.grid_executor import GridExecutor
from isa_sim.runtime.inputs import count_rows, is_single_launch, read_inputs
from isa_sim.runtime.stepping_executor import SteppingExecutor
from isa_sim.runtime.taint import TaintedOutputs
from isa_sim.runtime.unrolled_executor import UnrolledExecutor
from isa_sim.support import limits
from isa_sim.support.errors import Error, OpenValueWarning, format_suggestion

_MAX_UNROLLED_PORT_ELEMENTS = 4096
_MAX_DATA_DEPENDENT_ITERATIONS = 256
_INTERPRETER_HINT = "Select the `interpreter` engine."


class ExecutorSelector:
    """Runs the program of `bindings` on arrays, and builds each executor on first use."""

    def __init__(self, bindings: PortBindings) -> None:
        self._bindings = bindings
        self._get_partial_wave_selector = cache(
            lambda lane_count: ExecutorSelector(bindings.restrict_active_lanes(lane_count))
        )

    @cached_property
    def stepping_executor(self) -> SteppingExecutor:
        return SteppingExecutor(self._bindings)

    @cached_property
    def grid_executor(self) -> GridExecutor:
        """The executor of a program with a launch."""
        return GridExecutor(self._bindings)

    @cached_property
    def loop_free_executor(self) -> UnrolledExecutor | None:
        """The unrolled executor, or None if the code has a loop or the ports have too many elements."""

        def reject_loops(step_index: int, effects: Effects, _: object) -> None:
            if list_back_edge_targets(step_index, effects.jumps):
                raise UnboundedLoopError(effects.step.location)

        if sum(port.element_count for port in self._bindings.ports) > _MAX_UNROLLED_PORT_ELEMENTS:
            return None
        try:
            return UnrolledExecutor(
                self._bindings, compute_symbolic_result(self._bindings, lambda _: True, reject_loops)
            )
        except UnboundedLoopError:
            return None

    @cached_property
    def unrolled_executor(self) -> UnrolledExecutor:
        """The executor for the fused engine, with all loops unrolled."""
        iterations = iter(range(_MAX_DATA_DEPENDENT_ITERATIONS))

        def can_loop(condition: Int) -> bool:
            if next(iterations, None) is None:
                raise Error(
                    "the fused engine requires constant loop trip counts, but a data-dependent loop did not "
                    f"end within {_MAX_DATA_DEPENDENT_ITERATIONS} iterations",
                    hint=_INTERPRETER_HINT,
                )
            return True

        try:
            return self.loop_free_executor or UnrolledExecutor(
                self._bindings, compute_symbolic_result(self._bindings, can_loop)
            )
        except UnboundedLoopError as error:
            raise Error(
                f"the loop exceeds the fused engine's limit of {limits.MAX_UNROLLED_STEPS:,} unrolled steps",
                error.location,
                _INTERPRETER_HINT,
            ) from None

    def run_program(
        self, arguments: Mapping[str, object], engine: Engine | None, threads: int | None
    ) -> dict[str, Array]:
        """Return an array for each output port, given an array or tensor in `arguments` for each input port.

        If `arguments` are the buffers of one launch, with no row axis, the outputs have no row axis either.
        """
        if engine is not None and engine not in get_args(Engine):
            raise Error(f"unknown engine `{engine}`", hint=format_suggestion(str(engine), get_args(Engine)))
        inputs = read_inputs(self._bindings, arguments)
        if is_single := is_single_launch(self._bindings, inputs):
            ports = self._bindings.inputs
            inputs = [array.reshape(1, *port.shape) for port, array in zip(ports, inputs, strict=True)]
        row_count = count_rows(self._bindings, inputs)
        remainder, tainted_outputs = row_count % self._bindings.code.wave_size, TaintedOutputs()
        if self._bindings.code.launch:
            outputs = self.grid_executor.run_rows(row_count, inputs, tainted_outputs, engine, threads)
        elif remainder and (
            self._bindings.code.depends_on_active_lanes
            or not self.loop_free_executor
            or self.loop_free_executor.crosses_lanes
        ):
            outputs = self._get_partial_wave_selector(remainder)._run_row_range(
                row_count - remainder, row_count, inputs, engine, threads, tainted_outputs
            )
            if row_count > remainder:
                full_wave_outputs = self._run_row_range(
                    0, row_count - remainder, inputs, engine, threads, tainted_outputs
                )
                outputs = [np.concatenate(parts) for parts in zip(full_wave_outputs, outputs, strict=True)]
        else:
            outputs = self._run_row_range(0, row_count, inputs, engine, threads, tainted_outputs)
        if tainted_outputs.first_rows:
            warnings.warn(tainted_outputs.format_warning(), OpenValueWarning, 4)
        outputs = [array[0, ...] for array in outputs] if is_single else outputs
        return {port.name: array for port, array in zip(self._bindings.outputs, outputs, strict=True)}

    def _run_row_range(
        self,
        start: int,
        stop: int,
        inputs: Sequence[Array],
        engine: Engine | None,
        threads: int | None,
        tainted_outputs: TaintedOutputs,
    ) -> list[Array]:
        executor = self.unrolled_executor if engine == "fused" else self.loop_free_executor
        slices = [array[start:stop] for array in inputs]
        outputs = (
            executor.run_rows(stop - start, slices, engine, threads, tainted_outputs, start)
            if executor
            else None
        )
        # After a fault, the stepping executor reruns the rows to report the fault's location.
        return (
            self.stepping_executor.run_rows(stop - start, slices, tainted_outputs, start)
            if outputs is None
            else outputs
        )
