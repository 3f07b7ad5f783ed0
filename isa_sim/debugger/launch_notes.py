"""The notes that name the other threads involved in a step: the source of a shuffle, or of a loaded value."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from isa_sim.debugger import port_addresses
from isa_sim.debugger.block_history import BlockHistory, BlockSnapshot
from isa_sim.debugger.instrumentation import get_register, is_internal_register
from isa_sim.debugger.operand_usage import format_register_names, has_lane_read
from isa_sim.debugger.partial_evaluation import PartialEvaluator
from isa_sim.debugger.records import Note
from isa_sim.ir.bit_fields import shift_bits
from isa_sim.ir.integers import Int, all_ones, to_fields
from isa_sim.machine.launch import ThreadId
from isa_sim.runtime.grid.errors import ThreadPosition

_MAX_LISTED_THREADS = 4


def describe_thread(history: BlockHistory, thread_id: ThreadId) -> str:
    """Return the name of `thread_id`, without its block if that is the block of `history`."""
    name = history.launch.describe_thread(thread_id)
    return name.partition(" of ")[0] if thread_id.block == history.block else name


class _CopiedBits(NamedTuple):
    """The `mask` bits of `source`, which is a register variable or a load in `thread`."""

    thread: int
    source: Int
    mask: int


def _iter_copied_bits(snapshot: BlockSnapshot, thread: int, value: Int, mask: int) -> Iterator[_CopiedBits]:
    """Yield the bits of any thread that the `mask` bits of `value` in `thread` are copies of."""
    evaluate = snapshot.make_evaluator(thread)
    fields = to_fields(PartialEvaluator(lambda leaf: leaf, evaluate)(value), mask)
    for (source, shift), field_mask in fields.masks.items():
        if source.op == "from_lane":
            source_thread = port_addresses.get_source_lane(source, thread, evaluate(source.args[1]).lo)
            yield from _iter_copied_bits(
                snapshot, source_thread, source.args[0], shift_bits(field_mask, -shift)
            )
        elif source.op == "load" or (
            (register := get_register(source)) and not is_internal_register(register)
        ):
            yield _CopiedBits(thread, source, shift_bits(field_mask, -shift))


def iter_thread_notes(history: BlockHistory, step_index: int, thread: int) -> Iterator[Note]:
    """Yield notes on the lanes that `thread` reads at `step_index`, and on the stores that it loads from."""
    snapshot = history.get_snapshot(step_index)
    copied_offsets = []
    for register, value in history.execution.instrumented.graphs[snapshot.pc].writes.items():
        if is_internal_register(register) or not has_lane_read([value]):
            continue
        sources: dict[tuple[int, str], None] = {}
        for source_thread, source, mask in _iter_copied_bits(
            snapshot, thread, value, all_ones(register.width)
        ):
            if source_register := get_register(source):
                sources[source_thread, format_register_names([source_register])] = None
                continue
            sources[source_thread, "memory at the address"] = None
            start = snapshot.make_evaluator(source_thread)(source.args[-1]).lo
            copied_offsets += [
                start + index for index in range(source.byte_count) if mask >> 8 * index & 0xFF
            ]
        for source_thread, name in sources:
            lane = source_thread % history.launch.warp_size
            thread_name = describe_thread(history, ThreadId(history.block, source_thread))
            text = f"{format_register_names([register])} <- {name} of lane {lane} ({thread_name})"
            yield Note("threads", text, {"lane": lane, "thread": source_thread})
    ranges = [copied_offsets] if copied_offsets else iter_access_ranges(history, step_index, thread, "load")
    yield from _iter_store_notes(history, snapshot, thread, ranges)


def iter_access_ranges(
    history: BlockHistory, step_index: int, thread: int, kind: str | None
) -> Iterator[range]:
    """Yield the offsets of each access of `thread` in the step at `step_index`, or of each one of `kind`."""
    instrumented, snapshot = history.execution.instrumented, history.get_snapshot(step_index)
    graph = instrumented.graphs[snapshot.pc]
    evaluate = snapshot.make_evaluator(thread)
    for access_kind, address, size, is_enabled in graph.effects.accesses:
        if kind not in (None, access_kind) or not evaluate(is_enabled).lo:
            continue
        if location := port_addresses.find_region(instrumented.bindings, evaluate(address).lo, size):
            yield range(location[1], location[1] + size)


def _iter_store_notes(
    history: BlockHistory, snapshot: BlockSnapshot, thread: int, loads: Iterable[Sequence[int]]
) -> Iterator[Note]:
    """Yield a note with the last stores to the offsets of `loads`, as `thread` sees them in `snapshot`."""
    positions: dict[ThreadPosition, None] = {}
    layout = history.execution.instrumented.bindings.layout
    for offsets in loads:
        for offset in offsets if layout.find_region(offsets[0]).writable else ():
            # Finding the store of another block replays the launch, so the first byte represents the others.
            is_repeated = offset != offsets[0] and snapshot.read_byte(offset, thread).is_from_other_block
            if not is_repeated and (position := snapshot.find_last_store(offset, thread)):
                positions[position] = None
    stores = [
        {"block": block, "thread": source, "line": history.code.steps[pc].location.line}
        for block, source, pc in positions
    ]
    texts = [
        f"{describe_thread(history, ThreadId(store['block'], store['thread']))} at line {store['line']}"
        for store in stores
    ]
    if len(texts) > _MAX_LISTED_THREADS:
        texts[_MAX_LISTED_THREADS - 1 :] = [f"and {len(texts) - _MAX_LISTED_THREADS + 1} more"]
    if texts:
        yield Note("threads", f"stored by {', '.join(texts)}", {"stores": stores})
