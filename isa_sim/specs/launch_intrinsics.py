"""The intrinsics through which the threads of a launch cooperate."""

from collections.abc import Sequence

from isa_sim.ir import lane_masks
from isa_sim.ir.integers import ZERO, Int, all_ones, logical_not, select
from isa_sim.language.expressions import Evaluator
from isa_sim.language.statements import to_raw_bits
from isa_sim.language.values import Value, require_condition, require_constant, require_integer
from isa_sim.machine import launch
from isa_sim.machine.effects import Effects


class LaunchIntrinsics:
    """The part of `Intrinsics` that only records requests, which the executor of the launch carries out."""

    def __init__(self, effects: Effects, evaluator: Evaluator) -> None:
        self._effects, self._evaluator = effects, evaluator

    def _build_enable_condition(self) -> Int:
        return self._evaluator.guard & self._effects.is_active

    def active_lanes(self) -> Int:
        """Return the mask of the lanes of the warp that execute this instruction."""
        is_executing = self._effects.read_register(launch.IS_ACTIVE) & self._effects.is_active
        return lane_masks.build_ballot(is_executing, self._effects.environment.wave_size)

    def exited_lanes(self) -> Int:
        """Return the mask of the lanes of the warp that have exited, or that have no thread."""
        has_exited = self._effects.read_register(launch.HAS_EXITED)
        return lane_masks.build_ballot(has_exited, self._effects.environment.wave_size)

    def convergence_group(self) -> Int:
        """Return a number that is equal in the active lanes that are certain to execute together."""
        return self._effects.read_register(launch.CONVERGENCE_GROUP)

    def lane_fault(self, condition: Value, message: Value, lane: Value, *values: Value) -> None:
        """Fault if `condition` is true.

        In `message`, `{thread}` names the thread in `lane`, and each `{}` is the next of `values` in hex.
        """
        effects = self._effects
        dimensions, lane_mask = effects.environment.launch, effects.environment.wave_size - 1

        def describe_fault(details: Sequence[int]) -> str:
            assert dimensions
            name = dimensions.describe_thread(launch.ThreadId(*details[:2]))
            text = str(message).replace("{thread}", name)
            for value in details[2:]:
                text = text.replace("{}", f"{value:#010x}", 1)
            return text

        effects.add_fault(
            require_condition(condition) & self._evaluator.guard,
            describe_fault,
            effects.read_register(launch.BLOCK_INDEX),
            effects.read_register(launch.THREAD_INDEX) & ~lane_mask | require_integer(lane) & lane_mask,
            *map(to_raw_bits, values),
        )

    def barrier(
        self,
        id: Value,
        thread_count: Value = None,
        waits: Value = True,
        vote: Value = None,
        arrives: Value = True,
    ) -> Int:
        """Arrive at barrier `id`, and with `waits`, wait for `thread_count` threads or for the whole block.

        With `vote`, return the number of arriving threads in which it is true.
        Without `arrives`, only wait for the barrier of the whole block at which the thread has arrived.
        """
        enabled = self._build_enable_condition()
        self._effects.barriers.append(
            launch.Barrier(
                enabled,
                require_integer(id),
                None if thread_count is None else require_integer(thread_count),
                bool(require_constant(waits)),
                None if vote is None else require_condition(vote),
                bool(require_constant(arrives)),
            )
        )
        self._reset_convergence_group(ZERO)
        return ZERO if vote is None else self._effects.read_register(launch.VOTE_COUNT)

    def sync_lanes(self, mask: Value) -> None:
        """Order this thread's earlier and later memory accesses with those of the lanes in `mask`."""
        self._effects.lane_syncs.append(launch.LaneSync(self._build_enable_condition(), to_raw_bits(mask)))
        self._reset_convergence_group(to_raw_bits(mask) ^ all_ones(self._effects.environment.wave_size))

    def _reset_convergence_group(self, excluded_mask: Int) -> None:
        """Reconverge the lanes at this step, unless one of them is disabled or in `excluded_mask`."""
        if (dimensions := self._effects.environment.launch) and dimensions.is_lockstep:
            return
        is_present, warp_size = (
            self._effects.read_register(launch.IS_ACTIVE),
            self._effects.environment.wave_size,
        )
        is_disabled = is_present & logical_not(self._build_enable_condition())
        omitted_mask = lane_masks.build_ballot(is_present, warp_size) & excluded_mask
        omitted_mask |= lane_masks.build_ballot(is_disabled, warp_size)
        group = select(omitted_mask, self.convergence_group(), 0)
        self._effects.write_register(launch.CONVERGENCE_GROUP, group)

    def complete_async(self, count: Value) -> None:
        """Wait for this thread's asynchronous accesses whose `async_group` is less than `count`."""
        self._effects.async_completions.append(
            launch.AsyncCompletion(self._build_enable_condition(), require_integer(count))
        )
