"""The arrays on which the native scheduler works, for some rows of a launch."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from isa_sim.backends.interpreter.driver import load_interpreter
from isa_sim.backends.kernel_runner import Array
from isa_sim.backends.launch import records
from isa_sim.backends.launch.driver import load_scheduler
from isa_sim.backends.llvm.jit import get_function_address
from isa_sim.claims.port_bindings import PortBindings
from isa_sim.machine.launch import Launch, ThreadId
from isa_sim.machine.memory import Region
from isa_sim.numbers.float_mode import check_float_mode
from isa_sim.runtime.grid.analysis import SHADOW_MEMORY_MODES
from isa_sim.runtime.grid.memory import GridMemory, MemoryOptions
from isa_sim.runtime.grid.stepper import GridStepper

ISSUES_PER_NATIVE_CALL = 1 << 11  # Python handles Ctrl-C and the step limit only between native calls
_TILE_LANES = 256  # as in the interpreter, unless one block is larger


@dataclass
class Capacities:
    """The sizes of the scheduler's arrays. A launch that exceeds one restarts with another value."""

    seat_count: int = records.MAX_SEATS
    history_entries: int = 1 << 14  # for each block, between two barriers
    pending_accesses: int = 64  # for each thread
    granule_shifts: dict[Region, int] = field(default_factory=lambda: defaultdict(lambda: 2))
    stored_regions: set[Region] = field(default_factory=set)  # the tensors that are not read in place


class LaunchArguments(Protocol):
    """The grid of a launch, and the source of the initial registers and memory of its rows."""

    launch: Launch
    row_count: int

    def build_initial_words(self, stepper: GridStepper) -> Array: ...

    def build_memory(self, bindings: PortBindings, options: MemoryOptions) -> GridMemory: ...


@dataclass
class PortArguments:
    """`LaunchArguments` with an array in `inputs` for each input port."""

    launch: Launch
    row_count: int
    inputs: Sequence[Array]

    def build_initial_words(self, stepper: GridStepper) -> Array:
        return stepper.compute_initial_words(self.row_count, self.inputs)

    def build_memory(self, bindings: PortBindings, options: MemoryOptions) -> GridMemory:
        return GridMemory(bindings, self.inputs, options)


class LaunchState:
    """The registers of one tile, and the memory and the access history of the rows of `arguments`.

    With `shared_memory`, the state uses the bytes of its global regions, but not their cells.
    """

    def __init__(
        self,
        stepper: GridStepper,
        arguments: LaunchArguments,
        capacities: Capacities,
        shared_memory: GridMemory | None = None,
    ) -> None:
        row_count = arguments.row_count
        self.stepper, self.launch, self.row_count = stepper, arguments.launch, row_count
        self.arguments, self.capacities, self._is_fused = arguments, capacities, False
        block_lanes = self.launch.lanes_per_block
        seat_count = max(1, min(capacities.seat_count, _TILE_LANES // block_lanes))
        tile_lanes = -(-seat_count * block_lanes // 64) * 64  # the fused code depends on it
        seat_count = min(seat_count, max(1, row_count * self.launch.block_count))
        instance_counts = {"grid": row_count, "block": seat_count, "thread": seat_count * block_lanes}
        options = MemoryOptions(
            instance_counts,
            capacities.granule_shifts,
            capacities.stored_regions,
            stepper.mode in SHADOW_MEMORY_MODES,
            stepper.mode == "step",
            shared_memory,
        )
        self.memory = arguments.build_memory(stepper.bindings, options)
        self._slots = _allocate_aligned_words((stepper.slot_count + 1) * tile_lanes).reshape(-1, tile_lanes)
        self._slots[records.PRIORITY_SLOT] = records.EXITED
        self.words = self._slots[: stepper.word_count, : seat_count * block_lanes].T  # by lane and column

        opcodes = stepper.instructions[:, 0]
        has_counted_barriers = records.COUNTED_BARRIER in opcodes
        clock_width = (
            block_lanes if has_counted_barriers else records.WARP_SIZE * (records.SYNC_LANES in opcodes)
        )
        barrier_count = seat_count * records.BARRIER_COUNT
        self.row_flags = np.zeros(row_count, np.uint8)
        self.order_flags = np.zeros(len(stepper.site_table), np.uint8)  # the sites whose order matters
        self.barriers = np.zeros(barrier_count, records.BARRIER)
        self.seats = np.ones(seat_count, records.SEAT)  # the serial number 0 marks an unused cell
        self._arrays = {
            "code": stepper.instructions,
            "segment_ends": stepper.segment_ends,
            "segment_functions": np.full(len(opcodes), get_function_address(load_interpreter())),
            "entries": stepper.entries,
            "sites": stepper.site_table,
            "slots": self._slots,
            "initial_words": arguments.build_initial_words(stepper),
            "regions": self.memory.table,
            "row_flags": self.row_flags,
            "order_flags": self.order_flags,
            "arbiter": np.empty(records.ARBITER_SIZE, np.uint8),
            "seats": self.seats,
            "history": np.empty((seat_count, capacities.history_entries), records.HISTORY_ENTRY),
            "memos": np.zeros((len(stepper.site_table), 2, tile_lanes), np.int64),
            "warp_memos": np.zeros((len(stepper.site_table), tile_lanes // records.WARP_SIZE, 2), np.int64),
            "offsets": np.empty(tile_lanes, np.uint32),
            "pending": np.empty(
                (tile_lanes * stepper.site_table["is_async"].any(), capacities.pending_accesses),
                records.PENDING_ACCESS,
            ),
            "barriers": self.barriers,
            "arrivals": np.zeros((barrier_count, records.MAX_WARPS), records.ARRIVAL),
            "clocks": np.zeros((tile_lanes, clock_width), np.uint32),
            "barrier_clocks": np.zeros((barrier_count + 1, clock_width), np.uint32),
        }
        fields = {name: array.ctypes.data for name, array in self._arrays.items()} | {
            "tile_lanes": tile_lanes,
            "end_lane": tile_lanes,
            "word_count": stepper.word_count,
            "initialized_count": stepper.initialized_count,
            "end_pc": len(stepper.bindings.code.steps),
            "grid_size": self.launch.block_count,
            "grid_width": self.launch.grid[0],
            "grid_height": self.launch.grid[1],
            "thread_count": block_lanes if self.launch.is_lockstep else self.launch.threads_per_block,
            "group_shift": (self.launch.warp_size.bit_length() - 1) * self.launch.is_lockstep,
            "block_lanes": block_lanes,
            "seat_count": seat_count,
            "region_count": len(self.memory.table),
            "history_capacity": capacities.history_entries,
            "pending_capacity": capacities.pending_accesses,
            "has_counted_barriers": has_counted_barriers,
            "clock_width": clock_width,
            "watch_offset": -1,
            "witness_site": -1,
        }
        record = np.array([tuple(fields.get(name, 0) for name in records.LAUNCH.names or ())], records.LAUNCH)
        self.record, self._address = record[0], record.ctypes.data
        load_scheduler()(self._address, 0)  # the prologue fills the slots of the constants

    @property
    def needs_taint_tracking(self) -> bool:
        """Whether an unspecified value is in use, but the code only detects that."""
        return self.stepper.mode == "detect" and bool((self.row_flags & records.TAINTED_ROW).any())

    @property
    def access_count(self) -> int:
        """The greatest number of accesses that one seat has recorded."""
        return int(self.seats["next_serial"].max())

    def build_worker(self) -> "LaunchState":
        """Return a state without blocks, which has the same global memory and the same engine."""
        worker = LaunchState(self.stepper, self.arguments, self.capacities, self.memory)
        if self._is_fused:
            worker.fuse_segments()
        return worker

    def list_order_sources(self) -> list[str]:
        """Return the name, as an unspecified value, of each access whose order has mattered."""
        steps, sources = self.stepper.bindings.code.steps, []
        for site in self.stepper.site_table[self.order_flags != 0]:
            reason = (
                "the lane whose store to shared memory takes effect"
                if site["merged_lane_count"]
                else "the order of atomic accesses"
            )
            sources.append(f"line {steps[site['pc']].location.line}: {reason}")
        return sources

    def fuse_segments(self) -> None:
        """Replace the interpreter by native code."""
        self._is_fused = True
        starts, function = self.stepper.get_fused_segments(self._slots.shape[1])
        self._arrays["segment_functions"][starts] = get_function_address(function)

    def select_blocks(self, blocks: range) -> None:
        """Make `blocks`, which are numbered across rows, the next ones to start."""
        self.record["next_block"], self.record["end_block"] = blocks.start, max(blocks.start, blocks.stop)

    def advance_blocks(self, issue_count: int) -> int:
        """Execute at most `issue_count` basic blocks, and return the scheduler's result code."""
        check_float_mode()
        self.record["issue_budget"] = issue_count
        return load_scheduler()(self._address, self.stepper.schedule_pc)

    def get_region_bytes(self, region: Region) -> Array:
        """Return a view of `region` in the first row and block, indexed by thread if each has one."""
        return self.memory.data[region][slice(None) if region.scope == "thread" else 0]

    def get_thread_id(self, lane: int) -> ThreadId:
        return ThreadId(*self.words[lane, [records.BLOCK_SLOT, records.THREAD_SLOT]].tolist())

    def get_pc(self, lane: int) -> int:
        """Return the index of the first step of the basic block that `lane` is at."""
        priority = int(self.words[lane, records.PRIORITY_SLOT])
        return self.stepper.blocks.order.targets[
            -1 if priority == records.EXITED else priority & ~records.WAITING
        ]


def _allocate_aligned_words(count: int) -> Array:
    """Return `count` zeroed words that start at a cache line."""
    words = np.zeros(count + 16, np.uint32)
    return words[-words.ctypes.data % 64 // 4 :][:count]
