"""Dynamic backward slicing: finds the executed steps that a set of bits depends on."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial

from isa_sim.debugger.instrumentation import BRANCH_REGISTER, get_register
from isa_sim.debugger.partial_evaluation import PartialEvaluator
from isa_sim.debugger.port_addresses import build_offset_load, get_load_lane, get_source_lane
from isa_sim.debugger.record_builder import build_step_results
from isa_sim.debugger.recorded_run import RecordedRun
from isa_sim.debugger.records import MARGIN, format_source_line, format_statement
from isa_sim.ir.bits import concatenate_bits
from isa_sim.ir.demanded_bits import ALL_BITS, compute_demanded_bits, compute_support
from isa_sim.ir.graph import sort_topologically
from isa_sim.ir.integers import Int, Variable, build_constant, build_variable, select, to_fields
from isa_sim.machine.cfg import list_successors
from isa_sim.machine.operands import Register
from isa_sim.support.errors import escape_control_characters

_MAX_ITERATIONS = 32  # one value is followed through at most this many iterations of a loop
_MAX_BRANCHES = 64
_MAX_THREADS = 3  # of a launch, at one step; a reduction involves all of them, in the same instructions
StorageLocation = Register | int  # an integer is the offset of a byte


@dataclass(frozen=True, kw_only=True)
class _StorageVariable(Variable):
    """A placeholder for the contents of `location` in `lane`."""

    location: StorageLocation
    lane: int


@dataclass(frozen=True, repr=False)
class BackwardSlice:
    """The executed instructions that a value depends on.

    Attributes:
        run: The run that was sliced.
        steps_by_pc: For each instruction in the slice, the step indices of its relevant executions.
        is_truncated: Whether earlier iterations of a loop were omitted.
        threads_by_step: In a launch, a relevant thread of each step where the selected one is not relevant.
        has_store_addresses: Whether the instructions that compute the address of a store are included.
    """

    run: RecordedRun
    steps_by_pc: dict[int, list[int]]
    is_truncated: bool
    threads_by_step: dict[int, int] = field(default_factory=dict)
    has_store_addresses: bool = True

    @property
    def source_lines(self) -> list[int]:
        """The source line of each instruction, in the order of their last executions."""
        return [self.run.bindings.code.steps[pc].location.line for pc in self._ordered_pcs]

    @property
    def _ordered_pcs(self) -> list[int]:
        return sorted(self.steps_by_pc, key=lambda pc: max(self.steps_by_pc[pc]))

    def format_lines(self, max_instructions: int | None = None, indent: str = "") -> list[str]:
        """Format the last `max_instructions` instructions, each with the results of its last execution."""
        pcs = self._ordered_pcs[-max_instructions:] if max_instructions else self._ordered_pcs
        omitted_count = len(self.steps_by_pc) - len(pcs)
        heading = f"in {self.run.describe_selection()}" + ", without store addresses" * (
            not self.has_store_addresses
        )
        lines = [indent + MARGIN + heading] if pcs and self.run.bindings.code.launch else []
        lines += [f"{indent}{MARGIN}... and {omitted_count} before these"] * (omitted_count > 0)
        lines += [f"{indent}{MARGIN}... and earlier loop iterations"] * self.is_truncated
        previous_location = None
        for pc in pcs:
            step, step_indices = self.run.bindings.code.steps[pc], self.steps_by_pc[pc]
            count_suffix = f"  ({len(step_indices)} times)" * (len(step_indices) > 1)
            view = self.run.view_lane(self.threads_by_step.get(max(step_indices), self.run.lane))
            if view.lane != self.run.lane:
                count_suffix += f"  ({view.describe_selection().partition(' of ')[0]})"
            lines += format_statement(step.location, previous_location, indent)
            previous_location = step.location
            lines += format_source_line(step.location.line, step.text + count_suffix, indent=indent)
            for value in build_step_results(view, max(step_indices)):
                lines += value.format_lines(
                    margin=indent + MARGIN + "  ", with_role=False, with_provenance=False
                )
        return lines or [f"{indent}{MARGIN}no instruction has written it"]

    def __repr__(self) -> str:
        return escape_control_characters("\n".join(self.format_lines()))


def compute_backward_slice(
    run: RecordedRun,
    step_index: int,
    criteria: Iterable[tuple[Int, int]],
    follows_store_addresses: bool = True,
) -> BackwardSlice:
    """Slice `run` for `criteria`: nodes over the state at `step_index`, each with its demanded bits."""
    return _Slicer(run, step_index, follows_store_addresses).compute_slice(criteria)


class _Slicer:
    """Propagates demanded bits backward through a run, processing the latest step first."""

    def __init__(self, run: RecordedRun, end_index: int, follows_store_addresses: bool) -> None:
        self._follows_store_addresses = follows_store_addresses
        self._run, self._end_index, self._history = run, end_index, run.history
        self._demands: dict[
            int, dict[tuple[int, Int], int]
        ] = {}  # masks by step index, then by lane and node
        self._worklist: list[int] = []  # a heap of negated step indices
        self._is_launch = run.bindings.code.launch is not None
        self._get_branches = cache(self._list_branches)

    def compute_slice(self, criteria: Iterable[tuple[Int, int]]) -> BackwardSlice:
        for node, mask in criteria:
            self._demand_operands(node, mask, self._end_index, self._run.lane)
        steps_by_pc: dict[int, list[int]] = defaultdict(list)
        threads_by_step: dict[int, int] = {}
        visit_counts, is_truncated = Counter[object](), False
        while self._worklist:
            step_index = -heapq.heappop(self._worklist)
            executions = steps_by_pc[self._history.get_snapshot(step_index).pc]
            executions.append(step_index)
            demands = self._demands.pop(step_index)
            if self._is_launch:
                threads = self._select_threads({lane for lane, _ in demands})
                demands = {key: mask for key, mask in demands.items() if key[0] in threads}
                if threads[0] != self._run.lane:
                    threads_by_step[step_index] = threads[0]
            for (lane, node), mask in demands.items():
                visit_counts[lane, node, mask] += 1
                if visit_counts[lane, node, mask] > _MAX_ITERATIONS and len(executions) > 1:
                    is_truncated = True
                else:
                    self._demand_operands(node, mask, step_index, lane)
                    self._demand_load_addresses(node, step_index, lane)
                    self._demand_barrier_votes(step_index, lane)
        return BackwardSlice(
            self._run, dict(steps_by_pc), is_truncated, threads_by_step, self._follows_store_addresses
        )

    def _select_threads(self, threads: set[int]) -> list[int]:
        """Return those of `threads` that are followed through one step, the selected thread first."""
        ordered = sorted(threads, key=lambda thread: (thread != self._run.lane, thread))
        return ordered[: _MAX_THREADS - 1] + ordered[_MAX_THREADS - 1 :][-1:]

    def _demand_load_addresses(self, result: Int, step_index: int, lane: int) -> None:
        """Demand the load addresses of the step at `step_index` if `result` contains a load.

        A load node does not contain its address if only one address would not fault.
        """
        accesses = self._run.provenance.get_step_graph(step_index).effects.accesses
        addresses = [address for kind, address, *_ in accesses if kind == "load"]
        for address in addresses if any(node.op == "load" for node in sort_topologically([result])) else ():
            self._demand_operands(address, ALL_BITS, step_index, lane)

    def _demand_barrier_votes(self, step_index: int, lane: int) -> None:
        """Demand the votes of the step at `step_index`, whose sum the executor supplies in a register."""
        for barrier in self._run.provenance.get_step_graph(step_index).effects.barriers:
            if barrier.vote is not None:
                self._demand_operands(barrier.vote, 1, step_index, lane)

    def _enqueue_demand(self, step_index: int, lane: int, node: Int, mask: int) -> None:
        if step_index not in self._demands:
            self._demands[step_index] = defaultdict(int)
            heapq.heappush(self._worklist, -step_index)
        self._demands[step_index][lane, node] |= mask

    def _demand_operands(self, node: Int, mask: int, step_index: int, lane: int) -> None:
        """Demand the registers and bytes that the `mask` bits of `node` read at `step_index`.

        Constant bits are substituted to narrow the demanded data bits. They determine which data bits
        matter, so their writers are in the slice too.
        """
        constant_reads: list[tuple[StorageLocation, int, int]] = []
        demanded_bits = compute_demanded_bits([node], mask)
        make_evaluator = self._history.get_snapshot(step_index).make_evaluator

        @cache
        def create_placeholder(location: StorageLocation, source: Int, lane: int, demanded_mask: int) -> Int:
            fields = to_fields(self._run.provenance.compute_provenance(source, step_index, lane))
            constant_reads.append((location, lane, demanded_mask & ~fields.variable_mask))
            placeholder = build_variable(
                _StorageVariable("storage location", source.width, location=location, lane=lane)
            )
            return placeholder & fields.variable_mask | fields.xor_mask & ~fields.variable_mask

        def replace_leaf(lane: int, node: Int) -> Int:
            if node.op == "var":
                register = get_register(node)
                if not register:
                    return node
                wave_lanes = self._run.get_wave_lanes(lane)
                register_lane = wave_lanes[self._run.lane % len(wave_lanes)] if register.uniform else lane
                return create_placeholder(register, node, register_lane, demanded_bits.get(node, 0))
            if node.op == "lane":
                return build_constant(lane % node.wave_size)
            offset_or_lane = make_evaluator(lane)(node.args[-1]).lo
            if node in demanded_bits:
                self._demand_operands(node.args[-1], ALL_BITS, step_index, lane)
            if node.op == "from_lane":
                value: Int = get_lane_evaluator(get_source_lane(node, lane, offset_or_lane))(node.args[0])
                return value
            byte_masks = (demanded_bits.get(node, 0) >> 8 * index & 0xFF for index in range(node.byte_count))
            source_lane = get_load_lane(node, lane, make_evaluator(lane))
            return concatenate_bits(
                (create_placeholder(offset, build_offset_load(offset, 1), source_lane, byte_mask), 8)
                for offset, byte_mask in enumerate(byte_masks, offset_or_lane)
            )

        def summarize_mask(lane: int, node: Int) -> Int | None:
            """Reduce the lane mask `node` to the condition of `lane`: all lanes run the same comparison."""
            if node.op != "annotated" or not isinstance(node.args[1], Int):
                return None
            return select(get_lane_evaluator(lane)(node.args[1]), node.possible_bits, 0)

        @cache
        def get_lane_evaluator(lane: int) -> PartialEvaluator:
            return PartialEvaluator(partial(replace_leaf, lane), summarize_node=partial(summarize_mask, lane))

        for variable, bits in compute_support([get_lane_evaluator(lane)(node)], mask).items():
            if isinstance(variable.data, _StorageVariable):
                self._demand_writer(variable.data.location, variable.data.lane, bits, step_index)
        for location, location_lane, bits in constant_reads:
            if bits:
                self._demand_writer(location, location_lane, bits, step_index)

    def _demand_writer(self, location: StorageLocation, lane: int, mask: int, step_index: int) -> None:
        """Demand the `mask` bits of the last write to `location`, and the branches that control it."""
        snapshot, provenance = self._history.get_snapshot(step_index), self._run.provenance
        if isinstance(location, int):
            if (writer_index := snapshot.get_byte_writer(location, lane).step_index) is not None:
                lane = snapshot.get_storing_lane(location, lane)
                *_, (value, low) = provenance.find_stored_values(location, writer_index, lane)
                self._enqueue_demand(writer_index, lane, value, mask << low)
                stores = provenance.get_step_graph(writer_index).stores
                for offset, _, _, is_enabled in stores if self._follows_store_addresses else ():
                    self._enqueue_demand(writer_index, lane, offset, ALL_BITS)
                    self._enqueue_demand(writer_index, lane, is_enabled, 1)
        elif (writer_index := snapshot.get_register_writer(location, lane).step_index) is not None:
            self._enqueue_demand(
                writer_index, lane, provenance.get_step_graph(writer_index).writes[location], mask
            )
        for branch_index, region, written_registers in self._get_branches(
            lane if self._is_launch else self._run.lane
        ):
            skipped_write = location in written_registers and (
                writer_index is None or writer_index < branch_index
            )
            reached_write = (
                writer_index is not None
                and writer_index > branch_index
                and self._history.get_snapshot(writer_index).pc in region
            )
            if branch_index < step_index and (skipped_write or reached_write):
                for condition, _ in provenance.get_step_graph(branch_index).effects.jumps:
                    self._enqueue_demand(branch_index, lane, condition, 1)

    def _list_branches(self, lane: int) -> list[tuple[int, range, set[Register]]]:
        """Return the latest data-dependent branches of `lane`: step index, controlled pcs and writes."""
        graphs, branches = self._run.instrumented.graphs, []
        for step_index in self._iter_branch_indices(lane):
            region = self._find_branch_region(self._history.get_snapshot(step_index).pc)
            written_registers = {register for pc in region if pc in graphs for register in graphs[pc].writes}
            branches.append((step_index, region, written_registers))
        return branches

    def _iter_branch_indices(self, lane: int) -> Iterator[int]:
        """Yield the step indices of the data-dependent branches, latest first."""
        step_index = self._end_index
        for _ in range(_MAX_BRANCHES):
            writer = self._history.get_snapshot(step_index).get_register_writer(BRANCH_REGISTER, lane)
            if writer.step_index is None:
                return
            step_index = writer.step_index
            yield step_index

    def _find_branch_region(self, branch_pc: int) -> range:
        """Return a contiguous range of pcs that covers the paths from `branch_pc` until they reconverge."""
        graphs, end_pc = self._run.instrumented.graphs, len(self._run.bindings.code.steps)
        start, stop, pc = branch_pc + 1, branch_pc + 1, branch_pc
        while pc < stop:
            targets = [target for _, target in graphs[pc].effects.jumps] if pc in graphs else []
            successors = list_successors(pc, targets, True, end_pc)
            start, stop, pc = min(start, *successors), max(stop, *successors), pc + 1
        return range(start, stop)
