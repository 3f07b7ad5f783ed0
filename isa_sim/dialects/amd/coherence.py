"""Checks that a load or store of global memory is ordered with the earlier accesses to the same bytes.

Vector stores do not update the scalar cache. And where the waves of a block do not share one vector cache,
a barrier orders their accesses only with the wait before it and the invalidation after it that LLVM's memory
model prescribes. The control flow graph determines which steps can be affected. The race detector checks the
accesses that lack the wait. For the two caches, stores leave access marks, which loads check.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

from isa_sim.dialects.amd import wait_counters
from isa_sim.dialects.amd.register_usage import StepUsage
from isa_sim.dialects.launch_indices import build_warp_index
from isa_sim.ir.bits import concatenate_bytes, extract_bits
from isa_sim.ir.integers import ZERO, Int, disjoin, equal, is_nonzero, logical_not
from isa_sim.machine import cfg
from isa_sim.machine.assembled_code import AssembledCode
from isa_sim.machine.effects import Effects
from isa_sim.machine.evidence import EVIDENCE_GRADES, Evidence
from isa_sim.machine.memory import AccessCandidate

_STORED, _WAVE_SHIFT = 1, 1  # a mark holds this flag, and above it the index of the wave that stored
_ADVICE = "(or pass `--allow missing-wait`)"


@dataclass
class _CoherenceCheck:
    """An operation that checks and marks the accesses of its step to writable global memory."""

    is_scalar_load: bool = False  # after a store or a barrier
    marks_store: bool = False
    release: str | None = None  # the waits that can be missing between this access and a barrier
    acquire: str | None = None  # the invalidation that can be missing between a barrier and this load
    evidence = Evidence(EVIDENCE_GRADES[-1])

    def apply_effects(self, effects: Effects) -> None:
        layout = effects.environment.layout
        for index, access in enumerate(effects.shared_accesses if self.release else ()):
            if access.region.scope == "grid":
                mode = access.mode._replace(missing_release=f"{self.release} before the barrier {_ADVICE}")
                effects.shared_accesses[index] = access._replace(mode=mode)
        is_update = any(access.mode.atomic for access in effects.shared_accesses)
        for kind, address, size, enabled in effects.accesses if layout.has_access_marks else ():
            for candidate in layout.iter_candidates(address, size, is_write=True):
                is_global = candidate.region is not None and candidate.region.scope == "grid"
                if is_global and (kind == "store" or not is_update):
                    self._check_access(effects, kind, candidate, address, size, enabled & candidate.is_inside)

    def _check_access(
        self, effects: Effects, kind: str, candidate: AccessCandidate, address: Int, size: int, enabled: Int
    ) -> None:
        layout, launch = effects.environment.layout, effects.environment.launch
        mark_offset = layout.get_mark_offset(candidate.offset)

        def add_fault(condition: Int, message: str) -> None:
            effects.add_fault(
                enabled & condition,
                lambda values: message.format(layout.describe_address(values[0])),
                address,
            )

        wave = build_warp_index(launch).read_value(effects) if launch else ZERO
        if kind == "store" and self.marks_store:
            word = concatenate_bytes([wave << _WAVE_SHIFT | _STORED] * size)
            effects.mark_stores.append((mark_offset, size, word, enabled))
        if kind == "store" or not (self.is_scalar_load or self.acquire):
            return
        word = effects.read_bytes(mark_offset, size, candidate.lane)
        marks = [extract_bits(word, 8 * index, 8) for index in range(size)]
        if self.is_scalar_load:
            message = (
                "scalar load of bytes that a vector store has written, at {}: the scalar cache can be stale"
            )
            add_fault(is_nonzero(concatenate_bytes([mark & _STORED for mark in marks])), message)
        if self.acquire:
            is_stale = disjoin(
                logical_not(equal(mark >> _WAVE_SHIFT, wave)) & mark & _STORED for mark in marks
            )
            # `run` assumes that the cache is current, as it assumes that no missing wait matters.
            add_fault(
                is_stale & effects.create_unspecified_value("whether the missing wait matters", 1),
                f"missing cache invalidation: insert `{self.acquire}` after the barrier {_ADVICE}; the "
                "cache may not hold what another wave stored at {}",
            )


def add_coherence_checks(
    code: AssembledCode, usages: Sequence[StepUsage], requires_release: bool, invalidation: str | None
) -> None:
    """Append the checks to those steps of `code` that need them. `usages` is parallel to the steps.

    With `requires_release`, accesses must complete before a barrier. `invalidation` is the instruction that
    must follow a barrier, if the target requires one.
    """
    accesses = {index for index, usage in enumerate(usages) if usage.is_global_access}
    stores = {index for index in accesses if usages[index].is_store}
    if not stores:
        return
    barriers = [index for index, usage in enumerate(usages) if usage.is_barrier_arrival]
    successors = [usage.list_successors(index, len(usages)) for index, usage in enumerate(usages)] + [[]]
    predecessors = cfg.compute_predecessors(dict(enumerate(successors)))
    before_barrier = _find_reachable(barriers, predecessors.__getitem__)
    after_barrier = _find_reachable(barriers, successors.__getitem__)
    # Another wave can take another path, so a store before any barrier precedes each step after a barrier.
    after_store = _find_reachable(stores, successors.__getitem__) | (
        after_barrier if stores & before_barrier else set()
    )
    scalar_loads = {index for index in after_store if index < len(usages) and usages[index].is_scalar_load}
    pending, unacquired = set[int](), set[int]()
    if requires_release and accesses & after_barrier:
        pending = {
            index
            for index in accesses & before_barrier
            if wait_counters.can_be_pending_at_barrier(index, usages, successors)
        }
        if invalidation and stores & before_barrier:
            invalidations = {index for index, usage in enumerate(usages) if usage.is_invalidation}
            waits = [index for index, usage in enumerate(usages) if usage.is_barrier_wait]
            unacquired = _find_reachable(waits, successors.__getitem__, invalidations) & accesses - stores
            unacquired = {index for index in unacquired if not usages[index].bypasses_cache}
    if not (scalar_loads or pending or unacquired):
        return
    code.has_custom_marks |= bool(scalar_loads or unacquired)
    release = wait_counters.format_release_waits(usages[0].registers.features)
    for index in accesses | scalar_loads:
        check = _CoherenceCheck(
            index in scalar_loads,
            index in stores and bool(scalar_loads or index in before_barrier),
            release if index in pending else None,
            invalidation if index in unacquired else None,
        )
        if check != _CoherenceCheck():
            code.steps[index] = code.steps[index].append_operation(check)


def _find_reachable(
    starts: Iterable[int], get_neighbors: Callable[[int], Iterable[int]], stops: Collection[int] = ()
) -> set[int]:
    """Return the steps that one or more edges lead to from `starts`, without passing any of `stops`."""
    neighbors = [index for start in starts for index in get_neighbors(start)]
    return set(cfg.iter_reachable(neighbors, get_neighbors, lambda index: index not in stops))
