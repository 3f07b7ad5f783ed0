"""Runs a kernel launch on arrays, one launch for each row, or one step at a time for the debugger."""

from collections.abc import Iterator, Sequence

import numpy as np

from isa_sim.backends.kernel_runner import Array, Engine
from isa_sim.backends.launch import records
from isa_sim.claims.port_bindings import PortBindings
from isa_sim.claims.ports import Port
from isa_sim.runtime.array_storage import get_storage
from isa_sim.runtime.grid.errors import ThreadPosition
from isa_sim.runtime.grid.runner import LaunchRunner
from isa_sim.runtime.grid.state import ISSUES_PER_NATIVE_CALL, LaunchState, PortArguments
from isa_sim.runtime.inputs import allocate_port_array
from isa_sim.runtime.port_buffers import unpack_encodings
from isa_sim.runtime.taint import TaintedOutputs
from isa_sim.support import limits

_CHUNK_BYTES = 1 << 22  # the size of the buffers of the rows that run together


class GridExecutor(LaunchRunner):
    """Runs the launch of `bindings`.

    With `single_steps`, `step_block` is available, and taint is not tracked. With `strict`, it is an error if
    a branch, a barrier or a fault, such as an invalid address or mask, depends on an unspecified value.
    """

    def __init__(self, bindings: PortBindings, single_steps: bool = False, strict: bool = False) -> None:
        assert bindings.code.launch
        self._launch = bindings.code.launch
        limits.check_limit(bindings.layout.data_size, limits.MAX_RUN_BYTES, "bytes of memory in a launch")
        super().__init__(bindings, "step" if single_steps else "strict" if strict else "detect")

    def run_rows(
        self,
        row_count: int,
        inputs: Sequence[Array],
        tainted_outputs: TaintedOutputs,
        engine: Engine | None = None,
        threads: int | None = 1,
    ) -> list[Array]:
        """Return the outputs for `row_count` rows of `inputs`, and record the tainted ones."""
        ports = self.bindings.outputs
        outputs = [allocate_port_array(port, row_count) for port in ports]
        is_any_tainted = False  # by something other than the order of atomics
        for first_row, state in self._iter_finished_states(row_count, inputs, engine, threads):
            is_any_tainted |= bool((state.row_flags & records.TAINTED_ROW).any())
            for index, port in enumerate(ports):
                if state.row_count == row_count:
                    outputs[index] = state.memory.read_output(port)
                else:
                    outputs[index][first_row : first_row + state.row_count] = state.memory.read_output(port)
                taint, is_tainted = state.memory.find_output_taint(port), state.row_flags != 0
                if taint is not None:
                    is_tainted |= taint.any(axis=(1, 2))
                    is_any_tainted |= bool(taint.any())
                tainted_outputs.record_rows(port.name, is_tainted, first_row)
            tainted_outputs.sources |= dict.fromkeys(state.list_order_sources())
        tainted_ports = [port for port in ports if port.name in tainted_outputs.first_rows]
        tainted_outputs.sources |= dict.fromkeys(
            self.stepper.code.list_taint_sources(tainted_ports) if is_any_tainted else ()
        )
        return outputs

    def run_with_taint(self, row_count: int, inputs: Sequence[Array]) -> tuple[list[Array], list[Array]]:
        """Return the outputs for at least one row of `inputs`, and the taint masks of their encodings."""
        chunks = [
            [
                (state.memory.read_output(port), _read_element_taint(state, port))
                for port in self.bindings.outputs
            ]
            for _, state in self._iter_finished_states(row_count, inputs)
        ]
        outputs, taints = (
            [np.concatenate([pair[index] for pair in pairs]) for pairs in zip(*chunks, strict=True)]
            for index in (0, 1)
        )
        return outputs, taints

    def _iter_finished_states(
        self, row_count: int, inputs: Sequence[Array], engine: Engine | None = None, threads: int | None = 1
    ) -> Iterator[tuple[int, LaunchState]]:
        """Run the rows of `inputs` in chunks, and yield the first row and the final state of each."""
        regions = self.bindings.layout.region_offsets
        row_bytes = (
            sum(region.size for region in regions if region.scope == "grid") + 4 * self.stepper.word_count
        )
        first_row, chunk_rows = 0, max(1, _CHUNK_BYTES // row_bytes)
        while first_row < row_count:
            count = min(chunk_rows, row_count - first_row)
            chunk = [array[first_row : first_row + count] for array in inputs]
            block_count = (row_count - first_row) * self._launch.block_count
            arguments = PortArguments(self._launch, count, chunk)
            state = self.run_launch(arguments, block_count, engine, threads, first_row)
            yield first_row, state
            first_row += count

    def start_launch(self, inputs: Sequence[Array]) -> LaunchState:
        """Return the state of a launch on the one row of `inputs`, before its first block."""
        return LaunchState(self.stepper, PortArguments(self._launch, 1, inputs), self._capacities)

    def run_blocks(self, state: LaunchState, blocks: range) -> None:
        """Run `blocks` to their end, in order."""
        state.select_blocks(blocks)
        self.finish_block(state)

    def start_block(self, state: LaunchState, index: int) -> None:
        """Initialize the block with `index`. The previous block must have ended."""
        state.select_blocks(range(index, index + 1))
        self._advance_state(state, 0)

    def step_block(self, state: LaunchState) -> tuple[int, Array] | None:
        """Execute one step of the current block, or return None if all its threads have exited.

        Return the index of the step, and for each thread whether it has completed that step.
        """
        while (state.words[:, records.PRIORITY_SLOT] != records.EXITED).any():
            self._advance_state(state, 1)
            if (
                not state.record["issue_budget"]
                and (is_active := state.words[:, records.ACTIVE_SLOT] != 0).any()
            ):
                return self.stepper.blocks.order.targets[state.record["priority"]], is_active
        return None

    def finish_block(self, state: LaunchState) -> None:
        while self._advance_state(state, ISSUES_PER_NATIVE_CALL):
            pass

    def find_last_store(self, state: LaunchState, offset: int) -> ThreadPosition | None:
        """Return the last store to the byte at `offset` by the blocks up to the last one that has started."""
        sites = self.stepper.site_table
        kinds = int(np.bitwise_or.reduce(sites["kind"] * sites["is_store"]))
        end_block = int(state.record["next_block"])
        witness = self._replay_launch(state, end_block, offset=offset, kinds=kinds, block=-1, value=-1)
        return witness and ThreadPosition(*witness[0], self.stepper.code.sites[witness[1]].pc)

    def read_outputs(self, state: LaunchState) -> list[Array]:
        return [state.memory.read_output(port).copy() for port in self.bindings.outputs]


def _read_element_taint(state: LaunchState, port: Port) -> Array:
    """Return the taint mask of each encoding of the output `port`, as unsigned integers or raw bytes."""
    taint = np.zeros((state.row_count, port.row_count, port.row_bytes), np.uint8)
    if (buffer_taint := state.memory.find_output_taint(port)) is not None:
        taint[:] = buffer_taint
    taint[state.row_flags != 0] = 0xFF
    storage = get_storage(port.format)
    element_type = f"{'u' if storage.dtype_name else 'V'}{storage.element_bytes}"
    return unpack_encodings(port, taint).view(element_type).reshape(state.row_count, *port.shape)
