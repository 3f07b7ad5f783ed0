"""Provenance in a launch, where values come from the other threads of the block, and from other blocks."""

from isa_sim.debugger.block_history import LAUNCH_END, BlockHistory
from isa_sim.debugger.launch_names import qualify_variables
from isa_sim.debugger.provenance import (
    EARLIER_STEPS,
    CacheKey,
    ProvenanceAnalysis,
    create_computed_value,
    normalize_provenance,
)
from isa_sim.ir.bits import concatenate_bits
from isa_sim.ir.integers import Int
from isa_sim.machine.launch import VOTE_COUNT, ThreadId
from isa_sim.machine.operands import Register

OTHER_THREADS, OTHER_BLOCKS = "other threads", "other blocks"
# The results of other threads that one query follows. The queries of a block share the larger allowance, so
# that a reduction over a whole block stays fast, and the smaller one is enough for moved bits.
_MIN_FOREIGN_RESULTS, _MAX_FOREIGN_RESULTS = 200, 2500
_MAX_UNLOGGED_STEPS = 4096  # the steps that are executed only to find the provenance of a final output


class LaunchProvenance(ProvenanceAnalysis):
    """Computes provenance in the block of `history`. The results do not depend on the selected `lane`."""

    def __init__(self, history: BlockHistory) -> None:
        super().__init__(history.execution.instrumented, history, 0)
        self._block_history = history
        self._foreign_result_count = self._foreign_result_limit = 0

    def compute_provenance(self, node: Int, step_index: int, lane: int | None = None) -> Int:
        allowance = _MAX_FOREIGN_RESULTS if step_index == LAUNCH_END else _MIN_FOREIGN_RESULTS
        self._foreign_result_limit = max(self._foreign_result_count + allowance, _MAX_FOREIGN_RESULTS)
        return super().compute_provenance(node, step_index, lane)

    def _find_truncation(self, dependency: CacheKey, stack: list[CacheKey]) -> str | None:
        self._foreign_result_count += dependency[1] != stack[0][1]
        if dependency[1] != stack[0][1] and self._foreign_result_count > self._foreign_result_limit:
            return OTHER_THREADS
        return super()._find_truncation(dependency, stack)

    def _resolve_lane_mask(self, step_index: int, lane: int, mask: Int) -> Int:
        warp_size = self._block_history.code.lane_count
        if self._block_history.launch.is_lockstep:  # each comparison writes a mask, and a lane reads one bit
            return super()._resolve_lane_mask(step_index, lane, mask)
        first_lane = lane - lane % warp_size
        return concatenate_bits(
            (self._get_evaluator(step_index, thread)(mask.args[1]), 1)
            for thread in range(first_lane, first_lane + warp_size)
        )

    def _resolve_register(self, register: Register, step_index: int, lane: int) -> Int:
        if register == VOTE_COUNT:
            return create_computed_value(register.width, frozenset([OTHER_THREADS]))
        initial_value = self._instrumented.bindings.get_initial_value(register)
        is_initial = self._history.get_snapshot(step_index).get_register_writer(register, lane) == (
            None,
            True,
        )
        if is_initial and register in self._block_history.code.parameter_registers:
            return normalize_provenance(initial_value)
        if register.uniform and is_initial:  # a wave's value is named after its first thread
            lane -= lane % self._block_history.code.lane_count
        return super()._resolve_register(register, step_index, lane)

    def _resolve_byte(self, offset: int, step_index: int, lane: int) -> Int:
        history, layout = self._block_history, self._instrumented.bindings.layout
        if (
            step_index == LAUNCH_END
            and history.final_step_index is None
            and (history.final_step_counts.max() > history.logged_step_count + _MAX_UNLOGGED_STEPS)
        ):
            return create_computed_value(8, frozenset([EARLIER_STEPS]))
        _, site, is_user_edit, is_from_other_block = history.get_snapshot(step_index).read_byte(offset, lane)
        if is_from_other_block:
            return create_computed_value(8, frozenset([OTHER_BLOCKS]))
        scope = layout.find_region(offset).scope
        if site or is_user_edit or scope == "thread":
            return super()._resolve_byte(offset, step_index, lane)
        value = qualify_variables(self._read_initial_byte(offset), scope, ThreadId(history.block, lane))
        return normalize_provenance(value)

    def _resolve_initial_value(self, initial_value: Int, lane: int) -> Int:
        thread_id = ThreadId(self._block_history.block, lane)
        return normalize_provenance(qualify_variables(initial_value, "thread", thread_id))
