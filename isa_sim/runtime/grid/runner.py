"""Runs the states of a launch to their end, and restarts them if they need other capacities."""

from collections import defaultdict

from isa_sim.backends import host_cpu
from isa_sim.backends.kernel_runner import Engine, is_fusion_faster
from isa_sim.backends.launch import records
from isa_sim.claims.port_bindings import PortBindings
from isa_sim.machine.launch import ThreadId
from isa_sim.runtime.grid import workers
from isa_sim.runtime.grid.analysis import Mode
from isa_sim.runtime.grid.errors import Witness, build_fault_error, find_step_limit_error
from isa_sim.runtime.grid.state import ISSUES_PER_NATIVE_CALL, Capacities, LaunchArguments, LaunchState
from isa_sim.runtime.grid.stepper import GridStepper
from isa_sim.runtime.grid.stepper_cache import RestoredStepper, load_stepper
from isa_sim.support import limits

_CAPACITY_FACTOR = 8
_STEPPING_PENDING_ACCESSES = 1 << 12
_EXPECTED_REUSE = 64  # a kernel runs many times, and its fused code is cached on disk
_SAMPLE_ISSUES = 64  # the first call of the scheduler estimates the work of the launch


class _RestartError(Exception):
    """The runner has changed its capacities or its stepper, and must run the launch again."""


class LaunchRunner:
    """Runs the code of `bindings` with the instrumentation of `mode`.

    With `merges_warp_stores`, it is no race if the lanes of a warp store different values to one address of
    shared memory in one instruction. The last lane's value is stored, and the row is flagged.
    With `cache_key`, which identifies `bindings`, the translation is cached on disk.
    """

    def __init__(
        self,
        bindings: PortBindings,
        mode: Mode,
        merges_warp_stores: bool = False,
        cache_key: str | None = None,
    ) -> None:
        self._merges_warp_stores = merges_warp_stores
        self.bindings, self._cache_key = bindings, cache_key
        self.stepper = self._load_stepper(mode)
        self._past_operation_count = 0
        # A debugger's state cannot restart, so it begins with the largest capacities.
        self._capacities = (
            Capacities(1, limits.MAX_ACCESS_HISTORY, _STEPPING_PENDING_ACCESSES, defaultdict(int))
            if mode == "step"
            else Capacities()
        )

    def _load_stepper(self, mode: Mode) -> GridStepper:
        if self._cache_key is None:
            return GridStepper(self.bindings, mode)
        return load_stepper(self.bindings, mode, self._cache_key)

    def run_launch(
        self,
        arguments: LaunchArguments,
        expected_block_count: int,
        engine: Engine | None = None,
        threads: int | None = 1,
        first_row: int | None = None,
    ) -> LaunchState:
        """Return the final state of all blocks of `arguments`.

        `expected_block_count` includes the blocks of the calls that will follow.
        """
        threads = threads or host_cpu.count_cores()
        while True:
            state = LaunchState(self.stepper, arguments, self._capacities)
            state.select_blocks(range(arguments.row_count * arguments.launch.block_count))
            self._select_engine(state, engine, expected_block_count)
            issue_count = _SAMPLE_ISSUES
            try:
                while self._advance_state(state, issue_count, first_row):
                    self._select_engine(state, engine, expected_block_count)
                    issue_count = ISSUES_PER_NATIVE_CALL
                    threads = max(1, workers.count_workers(state, threads))
                    if threads > 1 and not self._run_workers(state, threads):
                        threads = 1
                        raise _RestartError
            except _RestartError:
                del state  # release its memory before the next one is allocated
                continue
            self._past_operation_count += int(state.record["operation_count"])
            return state

    def _run_workers(self, state: LaunchState, worker_count: int) -> bool:
        """Finish `state` on `worker_count` threads, and return whether it equals that of one thread."""
        results = workers.run_workers(state, worker_count)
        for worker, result in results.items():
            self._check_capacities(worker, result)
        return set(results.values()) == {records.FINISHED} and workers.merge_workers(list(results))

    def _select_engine(self, state: LaunchState, engine: Engine | None, block_count: int) -> None:
        """Fuse the code if `engine` says so, or if that is faster for `block_count` blocks like those so far.

        Counting the earlier states amortizes the compilation over many small launches.
        """
        scale = block_count / max(1, int(state.record["next_block"]))
        operation_count = self._past_operation_count + int(state.record["operation_count"]) * scale
        if engine == "fused" or (
            not engine and is_fusion_faster(len(self.stepper.instructions), operation_count * _EXPECTED_REUSE)
        ):
            state.fuse_segments()

    def _advance_state(self, state: LaunchState, issue_count: int, first_row: int | None = None) -> bool:
        """Execute up to `issue_count` basic blocks, and return whether any thread of `state` is left.

        With `first_row`, the message of a fault includes the row.
        """
        result = state.advance_blocks(issue_count)
        self._check_capacities(state, result)
        if result in (records.FINISHED, records.PAUSED):
            limits.check_limit(state.access_count, records.MAX_SERIAL, "accesses in a launch")
            if result == records.FINISHED or not (error := find_step_limit_error(state)):
                return result == records.PAUSED
        elif isinstance(self.stepper, RestoredStepper):
            self.stepper = GridStepper(self.bindings, self.stepper.mode)
            raise _RestartError
        elif not (error := build_fault_error(state, result, self._find_conflicting_access)):
            # Interleaved blocks can make a block's own access appear to be that of another block.
            assert self._capacities.seat_count > 1
            self._capacities.seat_count = 1
            raise _RestartError
        if first_row is not None:
            error.message += f", in row {first_row + error.row}"
        raise error

    def _check_capacities(self, state: LaunchState, result: int) -> None:
        """Raise `_RestartError` after changing the stepper or the capacity that `state` has exceeded."""
        capacities, is_final = self._capacities, self.stepper.mode == "step"
        if state.needs_taint_tracking:
            self.stepper = self._load_stepper("track")
        elif result in (records.RACE, records.LOCKSTEP_RACE) and self._merges_warp_stores:
            site = state.stepper.site_table[state.record["fault_site"]]
            region = state.memory.find_region(int(state.record["fault_offset"]))
            if region.scope != "block" or not site["equal_mask"] or site["merged_lane_count"]:
                return
            site["merged_lane_count"] = state.launch.warp_size
        elif result == records.READ_ONLY_STORE:
            region = state.memory.find_region(int(state.record["fault_offset"]))
            if region in capacities.stored_regions:
                return
            capacities.stored_regions.add(region)
        elif result == records.GRANULE_TOO_LARGE:
            region = state.memory.find_region(int(state.record["fault_offset"]))
            capacities.granule_shifts[region] = 0 if state.record["fault_value"] & 1 else 1
        elif result == records.HISTORY_FULL:
            description = "memory accesses of one block between two barriers"
            limits.check_limit(capacities.history_entries + 1, limits.MAX_ACCESS_HISTORY, description)
            capacities.history_entries = min(
                capacities.history_entries * _CAPACITY_FACTOR, limits.MAX_ACCESS_HISTORY
            )
        elif result == records.PENDING_FULL:
            limit = _STEPPING_PENDING_ACCESSES if is_final else limits.MAX_PENDING_ACCESSES
            limits.check_limit(
                capacities.pending_accesses + 1, limit, "pending asynchronous accesses of a thread"
            )
            capacities.pending_accesses *= _CAPACITY_FACTOR
        else:
            return
        raise _RestartError

    def _replay_launch(self, state: LaunchState, end_block: int, **watch_fields: int) -> Witness | None:
        """Run the blocks of `state` below `end_block` again, and return the last access that is watched."""
        replay = LaunchState(state.stepper, state.arguments, state.capacities)
        for name, value in watch_fields.items():
            replay.record[f"watch_{name}"] = value
        replay.select_blocks(range(end_block))
        while replay.advance_blocks(ISSUES_PER_NATIVE_CALL) == records.PAUSED and not find_step_limit_error(
            replay
        ):
            pass
        block, thread, site = (int(replay.record[f"witness_{name}"]) for name in ("block", "thread", "site"))
        return None if site < 0 else (ThreadId(block, thread), site)

    def _find_conflicting_access(self, state: LaunchState, result: int) -> Witness | None:
        record = state.record
        block, row = state.words[record["fault_lane"], [records.BLOCK_SLOT, records.ROW_SLOT]].tolist()
        is_race = record["fault_kinds"] != state.stepper.site_table[record["fault_site"]]["non_coherent_mask"]
        witness = self._replay_launch(
            state,
            int(record["next_block"]),
            offset=state.memory.get_alias_offset(int(record["fault_offset"])),
            row=row,
            kinds=record["fault_kinds"],
            block=block if is_race and result != records.LOCKSTEP_RACE else -1,
            value=record["fault_value"] if is_race else -1,
        )
        is_interleaved = result == records.LOCKSTEP_RACE and witness and witness[0].block != block
        return None if is_interleaved else witness
