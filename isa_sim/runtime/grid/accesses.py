"""The memory accesses of the steps of a launch, and the table that says which of them conflict."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from isa_sim.backends.launch import records
from isa_sim.backends.word_ir import WORD_MASK
from isa_sim.claims.port_bindings import PortBindings
from isa_sim.ir.integers import ZERO, Int, disjoin, equal, less_than, select
from isa_sim.machine.effects import Effects, Environment, Step
from isa_sim.machine.launch import PLAIN_ACCESS, AccessMode
from isa_sim.machine.memory import AccessCandidate, ByteMemory, MemoryLayout, Region
from isa_sim.machine.operands import Operand, Register
from isa_sim.runtime.grid.initialized_regions import InitializedRegions
from isa_sim.runtime.grid.masked_values import MaskSimplifier

_MAX_ATOMIC_CLASSES = (records.ALL_KINDS // records.FIRST_ATOMIC_KIND).bit_length()


def has_unspecified_bits(bindings: PortBindings, region: Region) -> bool:
    """Return whether `region` has bits that neither an initializer nor an input port defines."""
    input_bits = sum(port.width for port in bindings.inputs if bindings.regions.get(port) is region)
    return region.contents is None and input_bits < 8 * region.size


def needs_cells(bindings: PortBindings, region: Region) -> bool:
    """Return whether the accesses to `region` must be recorded."""
    return region.writable or has_unspecified_bits(bindings, region)


class WordAddressedLayout(MemoryLayout):
    """A layout that tests a contiguous region with 32-bit operations, and leaves its offsets unclamped.

    The scheduler skips an access that is outside all regions, and the step then faults.
    """

    dynamic_registers = frozenset[Register]()  # each launch supplies their initial values

    def iter_candidates(self, address: Int, size: int, is_write: bool) -> Iterator[AccessCandidate]:
        for candidate in super().iter_candidates(address, size, is_write):
            region = candidate.region
            assert region
            high_word, low_word = divmod(region.address, 1 << 32)
            is_simple = region.end - region.address == region.size and low_word + region.size <= 1 << 32
            if candidate.is_inside.is_const or not is_simple or (is_write and region.writable_parts):
                yield candidate
                continue
            distance = (address & WORD_MASK) - low_word & WORD_MASK
            is_inside = equal(address >> 32, high_word) & less_than(distance, region.size - size + 1)
            offset = distance + self.region_offsets[region] & WORD_MASK
            yield candidate._replace(is_inside=is_inside, offset=offset)


class Access(NamedTuple):
    """A load or store that must be recorded."""

    is_store: bool
    offset: Int  # NO_OFFSET where it does not happen
    size: int
    mode: AccessMode
    is_non_coherent: bool = False
    is_global: bool = False  # it can reach a region that all blocks share


def _has_global_region(candidates: Sequence[AccessCandidate]) -> bool:
    return any(candidate.region and candidate.region.scope == "grid" for candidate in candidates)


def _merge_candidates(candidates: Sequence[AccessCandidate]) -> tuple[Int, Int]:
    """Return the offset in the one of `candidates` that contains an access, and whether one does."""
    offset = candidates[0].offset
    for candidate in candidates[1:]:
        offset = select(candidate.is_inside, candidate.offset, offset)
    return offset, disjoin(candidate.is_inside for candidate in candidates)


class GridEffects(Effects):
    """Effects with one load or store for each access, whichever regions it can reach.

    The scheduler checks `recorded_accesses` against each other, so the layout needs no access marks.
    With `initialized_regions`, a load from one of them at a constant address does not access memory.
    """

    def __init__(
        self,
        bindings: PortBindings,
        environment: Environment,
        step: Step,
        registers: dict[Register, Int],
        memory: ByteMemory,
        initialized_regions: InitializedRegions | None,
        simplifier: MaskSimplifier,
    ) -> None:
        self._simplifier = simplifier
        self.committed_values: list[Int] = []  # of the destination registers
        self._bindings, self._initialized_regions = bindings, initialized_regions
        self.recorded_accesses: list[Access] = []
        self.unspecified_values: list[Int] = []
        super().__init__(environment, step, registers, memory)

    def create_unspecified_value(
        self, reason: str, width: int, default: int = 0, uniform: bool = False
    ) -> Int:
        self.unspecified_values.append(super().create_unspecified_value(reason, width, default, uniform))
        return self.unspecified_values[-1]

    def commit_writes(self) -> None:
        self.writes = {
            register: self._simplifier.simplify_value(value) for register, value in self.writes.items()
        }
        super().commit_writes()
        self.committed_values = [self._registers[register] for register in self.writes]

    def load_memory(
        self,
        address: Int,
        size: int,
        alignment: int,
        enabled: Int,
        read_only: bool = False,
        mode: AccessMode = PLAIN_ACCESS,
    ) -> Int:
        address = self._simplifier.simplify_value(address, enabled)
        if not (candidates := self._resolve_access("load", address, size, alignment, enabled)):
            return ZERO
        if regions := self._initialized_regions:
            if address.is_const and (region := candidates[0].region) and region in regions.fields:
                return regions.forward_load(self, region, address.lo - region.address, size)
            regions.loaded_regions.update(candidate.region for candidate in candidates)
        if recorded := [
            item for item in candidates if item.region and needs_cells(self._bindings, item.region)
        ]:
            offset, is_inside = _merge_candidates(recorded)
            offset = select(is_inside & enabled & self.is_active, offset, records.NO_OFFSET)
            self.recorded_accesses.append(
                Access(False, offset, size, mode, read_only, _has_global_region(recorded))
            )
        return self._memory.read_bytes(_merge_candidates(candidates)[0], size)

    def initialize_memory(self, region: Region, distance: int, size: int, source: Operand) -> None:
        super().initialize_memory(region, distance, size, source)
        self.recorded_accesses.append(Access(True, self.stores[-1][0], size, PLAIN_ACCESS))
        if self._initialized_regions:
            self._initialized_regions.add_field(region, distance, size, source)

    def store_memory(
        self,
        address: Int,
        size: int,
        alignment: int,
        value: Int,
        enabled: Int,
        mode: AccessMode = PLAIN_ACCESS,
    ) -> None:
        address, value = (self._simplifier.simplify_value(node, enabled) for node in (address, value))
        if candidates := self._resolve_access("store", address, size, alignment, enabled):
            offset = _merge_candidates(candidates)[0]
            enabled &= self.is_active  # a store that is outside all candidates faults first
            self.stores.append((offset, size, value, enabled))
            self.recorded_accesses.append(
                Access(
                    True,
                    select(enabled, offset, records.NO_OFFSET),
                    size,
                    mode,
                    False,
                    _has_global_region(candidates),
                )
            )


class AccessClass(NamedTuple):
    """The properties that decide which accesses conflict. Both halves of an atomic update have one class."""

    loads: bool
    stores: bool
    is_non_coherent: bool = False
    is_atomic: bool = False
    block_scope: bool = False
    commuting_operation: tuple[str, int] | None = None  # its label and size, if the loaded value is unused


class Site(NamedTuple):
    """An access of the step at `pc`. A store to shadow memory has no `access_class`."""

    pc: int
    size: int
    is_store: bool
    access_class: AccessClass | None = None
    is_async: bool = False


def classify_access(access: Access, step_accesses: Sequence[Access], is_result_used: bool) -> AccessClass:
    """Return the class of `access`, which is one of `step_accesses`."""
    mode = access.mode
    if not mode.atomic:
        return AccessClass(not access.is_store, access.is_store, access.is_non_coherent)
    directions = {other.is_store for other in step_accesses}
    operation = (mode.atomic, access.size) if mode.commutes and not is_result_used else None
    return AccessClass(False in directions, True in directions, False, True, mode.block_scope, operation)


def _assign_kinds(sites: Sequence[Site]) -> dict[AccessClass, int]:
    """Return the bit of each class of `sites`. If bits are short, some updates count as not commuting."""
    kinds = {
        AccessClass(True, False): records.LOAD_KIND,
        AccessClass(True, False, True): records.NON_COHERENT_KIND,
        AccessClass(False, True): records.STORE_KIND,
    }
    classes = list(dict.fromkeys(site.access_class for site in sites if site.access_class))
    merged = {item: item for item in classes if item.is_atomic}
    for item in reversed(list(merged)):
        if len(set(merged.values())) > _MAX_ATOMIC_CLASSES:
            merged[item] = item._replace(commuting_operation=None)
    distinct_classes = list(dict.fromkeys(merged.values()))
    return kinds | {
        item: records.FIRST_ATOMIC_KIND << distinct_classes.index(merged[item]) for item in merged
    }


def build_site_table(sites: Sequence[Site]) -> npt.NDArray[np.void]:
    """Return a `SITE` record for each of `sites`."""
    kinds, table = _assign_kinds(sites), np.zeros(len(sites), records.SITE)
    for record, (pc, size, is_store, own, is_async) in zip(table, sites, strict=True):
        record["pc"], record["size"], record["is_async"] = pc, size, is_async
        record["is_load"], record["is_store"] = not is_store, is_store
        if own is None:
            continue
        record["kind"] = kinds[own]
        for other, kind in kinds.items():
            if not (own.stores or other.stores):
                continue
            is_atomic = own.is_atomic and other.is_atomic
            commutes = own.commuting_operation and own.commuting_operation == other.commuting_operation
            record["race_mask"] |= kind * (not is_atomic)
            record["foreign_race_mask"] |= kind * (not is_atomic or own.block_scope or other.block_scope)
            record["order_mask"] |= kind * (is_atomic and not commutes)
            record["non_coherent_mask"] |= kind * (own.is_non_coherent or other.is_non_coherent)
            record["equal_mask"] |= kind * (not own.loads and not other.loads)
    return table
