"""Logs of the writes to the registers and the memory of a block, which can be queried for any earlier time.

A *time* is twice a step index, plus 1 once the user's edits at that index have been applied.
"""

import bisect
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from isa_sim.debugger.launch_instrumentation import NO_OFFSET
from isa_sim.machine.memory import MemoryLayout
from isa_sim.runtime.grid.state import LaunchState

Words = npt.NDArray[np.uint32]
_PAGE_SHIFT = 8  # stores are indexed by pages of 256 bytes, which is the size of the largest one


class StoreSite(NamedTuple):
    """The store that `thread` executes at `step_index`."""

    thread: int
    step_index: int


class ByteState(NamedTuple):
    """The `value` of a byte, and who wrote it last: a store of this block, the user, or another block."""

    value: int
    site: StoreSite | None = None
    is_user_edit: bool = False
    is_from_other_block: bool = False


class RegisterLog:
    """The versions of one register. Each has the words and the last-writer tag of every thread."""

    def __init__(self, words: Words, tags: Words) -> None:
        self._times, self.words, self.tags = [0], [words], [tags]

    def add_version(self, time: int, words: Words, tags: Words) -> None:
        self._times.append(time)
        self.words.append(words)
        self.tags.append(tags)

    def find_version(self, time: int) -> int:
        return bisect.bisect(self._times, time) - 1


@dataclass(frozen=True, slots=True)
class Store:
    """A store of `size` bytes by each thread whose offset is not `NO_OFFSET`, visible from `time`."""

    time: int
    size: int
    offsets: Words
    values: Words


class MemoryLog:
    """The stores of a block, and a copy of the memory of `state`, which must be at its start."""

    def __init__(self, layout: MemoryLayout, state: LaunchState) -> None:
        self._layout = layout
        self._stores_by_page: dict[int, list[Store]] = defaultdict(list)
        self._initial_bytes = {
            region: state.get_region_bytes(region).copy() for region in layout.region_offsets
        }
        self._stored_masks = {
            region: state.memory.find_stored_bytes(region)
            for region in layout.region_offsets
            if region.writable and region.scope == "grid"
        }

    def add_store(self, store: Store) -> None:
        offsets = store.offsets[store.offsets != NO_OFFSET]
        for page in {*(offsets >> _PAGE_SHIFT).tolist(), *(offsets + store.size - 1 >> _PAGE_SHIFT).tolist()}:
            self._stores_by_page[page].append(store)

    def read_byte(self, offset: int, thread: int, time: int) -> ByteState:
        """Return the byte at `offset` in the memory of `thread` at `time`.

        If several threads stored it at once, the site is that of `thread` if possible, or else the first.
        """
        if offset >= self._layout.data_size:  # an access mark
            return ByteState(0)
        region = self._layout.find_region(offset)
        stores: Sequence[Store] = self._stores_by_page.get(offset >> _PAGE_SHIFT, ())
        for index in reversed(range(bisect.bisect(stores, time, key=attrgetter("time")))):
            store = stores[index]
            is_covering = (store.offsets <= offset) & (np.uint32(offset) - store.offsets < store.size)
            if is_covering[thread] or (region.scope != "thread" and is_covering.any()):
                writer = thread if is_covering[thread] else int(is_covering.argmax())
                value = store.values[writer].tobytes()[offset - int(store.offsets[writer])]
                if store.time % 2:
                    return ByteState(value, is_user_edit=True)
                return ByteState(value, StoreSite(writer, store.time // 2 - 1))
        index, initial_bytes = offset - self._layout.region_offsets[region], self._initial_bytes[region]
        value = int(initial_bytes[thread, index] if region.scope == "thread" else initial_bytes[index])
        return ByteState(
            value, is_from_other_block=region in self._stored_masks and self._stored_masks[region][index]
        )
