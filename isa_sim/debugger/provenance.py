"""Bit-level provenance: the source of each bit of a value.

A provenance is an IR node in bit-field normal form. It consists of constants and of fields of inputs,
unspecified values and computed values. Substituting the provenance of each register into a step's graph
produces the provenance of the step's results.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from isa_sim.debugger.history import History
from isa_sim.debugger.instrumentation import InstrumentedProgram, StepGraph, get_register
from isa_sim.debugger.partial_evaluation import PartialEvaluator
from isa_sim.debugger.port_addresses import get_load_lane, get_source_lane
from isa_sim.ir.bit_fields import BitFields, shift_bits
from isa_sim.ir.bits import concatenate_bits, extract_bits, insert_bits
from isa_sim.ir.demanded_bits import compute_support, find_variables
from isa_sim.ir.integers import (
    Int,
    Variable,
    all_ones,
    build_constant,
    build_variable,
    from_fields,
    to_fields,
)
from isa_sim.machine.operands import Register

# Dependency chains are followed completely within the first steps of a run, and to a limited depth afterward.
_UNLIMITED_DEPTH_STEPS, _MAX_DEPTH = 1024, 12
_MAX_SOURCES = 64
EARLIER_STEPS, OTHER_LANES = "earlier steps", "other lanes"
_BYTEWISE_OPS = ("and", "or", "xor", "select", "signed")


@dataclass(frozen=True, kw_only=True)
class ComputedValue(Variable):
    """A variable for the result of a computation on `sources`: input elements and unspecified values."""

    sources: frozenset[str]


CacheKey = tuple[int, int, Int]  # a step index, a lane, and a node over the state at that step index


class _MissingDependency(Exception):
    """The provenance of an earlier step's result must be computed first. The argument is its cache key."""


_computed_value_ids = itertools.count()


def create_computed_value(width: int, sources: frozenset[str]) -> Int:
    if len(sources) > _MAX_SOURCES:
        sources = frozenset([*sorted(sorted(sources), key=len)[:_MAX_SOURCES], EARLIER_STEPS])
    name = f"computed {next(_computed_value_ids)}"
    return build_variable(ComputedValue(name, width, sources=sources))


def _collect_sources(node: Int, demanded_mask: int) -> frozenset[str]:
    """Return the names of the sources that the `demanded_mask` bits of `node` depend on."""
    field_sources = [source for source, _ in to_fields(node, demanded_mask).masks] if node.lo >= 0 else [node]
    is_flat = all(source.op == "var" for source in field_sources)
    variables = [
        leaf.variable for leaf in (field_sources if is_flat else compute_support([node], demanded_mask))
    ]
    return frozenset().union(
        *(
            variable.sources if isinstance(variable, ComputedValue) else [variable.name]
            for variable in variables
        )
    )


def normalize_provenance(node: Int) -> Int:
    """Replace each field of `node` that is not a copy of a variable's bits with a computed value."""
    fields = to_fields(node)
    result = BitFields({}, fields.xor_mask)
    for (source, shift), mask in fields.masks.items():
        if source.op == "var":
            result = result.merge_with(BitFields({(source, shift): mask}, 0))
            continue
        byte_masks = (mask & 0xFF << low for low in range(0, mask.bit_length(), 8))
        for part_mask in filter(None, byte_masks) if source.op in _BYTEWISE_OPS else [mask]:
            value = create_computed_value(
                part_mask.bit_length(), _collect_sources(source, shift_bits(part_mask, -shift))
            )
            result = result.merge_with(BitFields({(value, 0): part_mask}, 0))
    return from_fields(result)


class ProvenanceAnalysis:
    """Computes provenance relative to `lane`. The name of an input of any other lane includes that lane."""

    def __init__(self, instrumented: InstrumentedProgram, history: History, lane: int) -> None:
        self._instrumented, self._history, self.lane = instrumented, history, lane
        self._read_initial_byte = instrumented.bindings.build_initial_state().memory.read_byte
        self._cache: dict[CacheKey, Int] = {}
        self._evaluators: dict[tuple[int, int], PartialEvaluator] = {}

    def compute_provenance(self, node: Int, step_index: int, lane: int | None = None) -> Int:
        """Return the provenance of `node`, an expression over the state of `lane` at `step_index`."""
        stack = [(step_index, self.lane if lane is None else lane, node)]
        truncated_keys = []
        while stack[0] not in self._cache:
            key = stack[-1]
            try:
                self._cache[key] = normalize_provenance(self._get_evaluator(*key[:2])(key[2]))
                stack = stack[:-1] or stack
            except _MissingDependency as error:
                dependency = error.args[0]
                if placeholder := self._find_truncation(dependency, stack):
                    self._cache[dependency] = create_computed_value(
                        dependency[2].width, frozenset([placeholder])
                    )
                    truncated_keys.append(dependency)
                else:
                    stack.append(dependency)
        for key in truncated_keys:
            del self._cache[key]
        self._evaluators.clear()
        return self._cache[stack[0]]

    def _find_truncation(self, dependency: CacheKey, stack: list[CacheKey]) -> str | None:
        """Return the source name that replaces `dependency`, or None if it is to be followed from `stack`."""
        return EARLIER_STEPS if len(stack) > _MAX_DEPTH and dependency[0] >= _UNLIMITED_DEPTH_STEPS else None

    def _get_evaluator(self, step_index: int, lane: int) -> PartialEvaluator:
        """Return the evaluator that replaces each leaf with its provenance in `lane` at `step_index`."""
        if (step_index, lane) not in self._evaluators:
            self._evaluators[step_index, lane] = PartialEvaluator(
                partial(self._resolve_leaf, step_index, lane),
                summarize_node=partial(self._summarize_node, step_index, lane),
            )
        return self._evaluators[step_index, lane]

    def _make_concrete_evaluator(self, step_index: int, lane: int) -> PartialEvaluator:
        return self._history.get_snapshot(step_index).make_evaluator(lane)

    def _summarize_node(self, step_index: int, lane: int, node: Int) -> Int | None:
        """Return the provenance of `node` if it is a lane mask, a select or a result of real arithmetic.

        Real arithmetic copies no bits, so only the set of bits that it reads is needed.
        """
        evaluate = self._get_evaluator(step_index, lane)
        # A lane mask is annotated with the condition that computes each lane's bit.
        if node.op == "annotated" and isinstance(node.args[1], Int):
            return self._resolve_lane_mask(step_index, lane, node)
        if node.op == "select" and node.args[0] not in self._instrumented.graph_summary.nodes_with_reals:
            return self._resolve_select(step_index, lane, node)
        if (leaves := self._instrumented.graph_summary.find_demanded_leaves(node)) is None:
            return None
        operands = [(evaluate(leaf), mask) for leaf, mask in leaves.items()]
        if all(not to_fields(provenance, mask).masks for provenance, mask in operands):
            return self._make_concrete_evaluator(step_index, lane)(node)
        sources = frozenset[str]().union(
            *(_collect_sources(provenance, mask) for provenance, mask in operands)
        )
        return create_computed_value(node.width, sources) & node.possible_bits

    def _resolve_lane_mask(self, step_index: int, lane: int, mask: Int) -> Int:
        other_lanes = create_computed_value(mask.width, frozenset([OTHER_LANES]))
        lane_bit = self._get_evaluator(step_index, lane)(mask.args[1])
        return insert_bits(other_lanes, lane_bit, lane % self._instrumented.bindings.code.lane_count, 1)

    def _resolve_select(self, step_index: int, lane: int, select_node: Int) -> Int:
        """Return the provenance of the arm that `select_node` selects.

        An arm that copies no input or unspecified bits, such as a constant, is computed from the condition.
        """
        condition, evaluate = select_node.args[0], self._get_evaluator(step_index, lane)
        provenance: Int = evaluate(
            select_node.args[1 if self._make_concrete_evaluator(step_index, lane)(condition).lo else 2]
        )
        if select_node.lo < 0 or any(
            not isinstance(node.data, ComputedValue) for node in find_variables([provenance])
        ):
            return provenance
        return create_computed_value(
            select_node.width, _collect_sources(evaluate(condition), 1) | _collect_sources(provenance, -1)
        )

    def _resolve_leaf(self, step_index: int, lane: int, node: Int) -> Int:
        if node.op == "var":
            register = get_register(node)
            return self._resolve_register(register, step_index, lane) if register else node
        if node.op == "lane":
            return build_constant(lane % node.wave_size)
        index_provenance = self._get_evaluator(step_index, lane)(node.args[-1])
        offset_or_lane = (
            index_provenance.lo
            if index_provenance.is_const
            else self._make_concrete_evaluator(step_index, lane)(node.args[-1]).lo
        )
        if node.op == "load":
            source_lane = get_load_lane(node, lane, self._make_concrete_evaluator(step_index, lane))
            value = concatenate_bits(
                (self._resolve_byte(offset_or_lane + byte_index, step_index, source_lane), 8)
                for byte_index in range(node.byte_count)
            )
        else:
            value = self._get_evaluator(step_index, get_source_lane(node, lane, offset_or_lane))(node.args[0])
        if index_provenance.is_const or not (
            index_sources := _collect_sources(index_provenance, -1) - {EARLIER_STEPS}
        ):
            return value
        return create_computed_value(node.width, index_sources | _collect_sources(value, -1))

    def _resolve_register(self, register: Register, step_index: int, lane: int) -> Int:
        snapshot = self._history.get_snapshot(step_index)
        writer_index, is_data_dependent = snapshot.get_register_writer(register, lane)
        if not is_data_dependent:
            return build_constant(snapshot.read_register(register, lane))
        if writer_index is None:
            return self._resolve_initial_value(self._instrumented.bindings.get_initial_value(register), lane)
        return self._require_cached_result(
            writer_index, lane, self.get_step_graph(writer_index).writes[register]
        )

    def _resolve_byte(self, offset: int, step_index: int, lane: int) -> Int:
        snapshot = self._history.get_snapshot(step_index)
        writer_index, is_data_dependent = snapshot.get_byte_writer(offset, lane)
        if not is_data_dependent:
            return build_constant(snapshot.read_memory(offset, 1, lane))
        if writer_index is None:
            return self._resolve_initial_value(self._read_initial_byte(offset), lane)
        lane = snapshot.get_storing_lane(offset, lane)
        *_, (value, low) = self.find_stored_values(offset, writer_index, lane)
        return extract_bits(self._require_cached_result(writer_index, lane, value), low, 8)

    def get_step_graph(self, step_index: int) -> StepGraph:
        return self._instrumented.graphs[self._history.get_snapshot(step_index).pc]

    def find_stored_values(self, offset: int, step_index: int, lane: int) -> Iterator[tuple[Int, int]]:
        """Yield each value that step `step_index` stores over byte `offset`, with that byte's low bit."""
        evaluate = self._make_concrete_evaluator(step_index, lane)
        for start, size, value, is_enabled in self.get_step_graph(step_index).stores:
            if evaluate(is_enabled).lo and offset - evaluate(start).lo in range(size):
                yield value & all_ones(8 * size), 8 * (offset - evaluate(start).lo)

    def _require_cached_result(self, step_index: int, lane: int, node: Int) -> Int:
        if (step_index, lane, node) not in self._cache:
            raise _MissingDependency((step_index, lane, node))
        return self._cache[step_index, lane, node]

    def _resolve_initial_value(self, initial_value: Int, lane: int) -> Int:
        """Return the provenance of `initial_value` in `lane`."""

        def qualify_leaf(node: Int) -> Int:
            if node.op == "lane":
                return build_constant(lane)
            if node.op == "from_lane":
                return create_computed_value(node.width, _collect_sources(node, -1))
            if lane == self.lane or node.variable.uniform:
                return node
            return build_variable(replace(node.variable, name=f"{node.variable.name} in lane {lane}"))

        return normalize_provenance(PartialEvaluator(qualify_leaf)(initial_value))
