"""The set of inputs for which one element of a claim fails: its size and the input classes that cover it."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from isa_sim.analysis.batch_evaluation import evaluate_columns
from isa_sim.analysis.input_classes import InputClass, build_input_classes
from isa_sim.ir.demanded_bits import compute_support
from isa_sim.ir.integers import Int, build_constant, conjoin, disjoin, equal, logical_not
from isa_sim.language import values
from isa_sim.language.values import EncodedValue
from isa_sim.numbers import real_to_int
from isa_sim.numbers.formats import FloatFormat, Format
from isa_sim.numbers.formatting import format_hex
from isa_sim.numbers.operations import substitute_nodes
from isa_sim.numbers.variables import get_input_format
from isa_sim.support.deadline import Deadline, Undecided
from isa_sim.verifier.counterexample_search import AssumptionIndex
from isa_sim.verifier.lane_expansion import involves_lanes
from isa_sim.verifier.options import SearchContext, build_query_options
from isa_sim.verifier.replay import Replay
from isa_sim.verifier.report import FailureCount
from isa_sim.verifier.sparse_inputs import get_element_order
from isa_sim.verifier.sweep import Sweep
from isa_sim.verifier.verification import Verification

_MAX_LISTED_ENCODINGS = 8
_MAX_LISTED_BITS = 16
_MAX_COUNTED_BITS = 40
_SAMPLE_COUNT, _MAX_SAMPLED_CELLS = 1 << 16, 1 << 20


class UnprovedCover(Undecided):
    """A timeout before it was proved that `input_classes`, which cover all sampled failures, are a cover."""

    def __init__(self, input_classes: list[InputClass]) -> None:
        super().__init__()
        self.input_classes = input_classes


class Exclusion(NamedTuple):
    """A small set of values of one input that contains every failure."""

    description: str
    template: str  # the membership condition as a claim expression, with {x} for the input element


class FailureSet:
    """The inputs that falsify the failing element of `verification`.

    Queries on the set use `thread_count` threads, and raise `Undecided` once `deadline` expires.
    """

    def __init__(self, verification: Verification, deadline: Deadline, thread_count: int | None) -> None:
        assert verification.failure
        self.verification, self.bindings = verification, verification.bindings
        self.deadline, self.thread_count = deadline, thread_count
        self.element, self.clause_elements, self.symbolic_result, self.replay = verification.failure
        self.condition = self.element.failure_condition
        self.failing_comparison = self.replay.find_failing_comparison(self.element, self.symbolic_result)
        self.inputs = [node for node in self.replay.support if node.variable.kind == "input"]
        self.evaluate_at_counterexample: Callable[[Any], Any] = cache(self.replay.evaluate_node)

    @cached_property
    def failing_output(self) -> tuple[Format, Int] | None:
        """The format and encoding of the output element in the failing comparison."""
        actual = self.failing_comparison and self.failing_comparison.actual.value
        if isinstance(actual, EncodedValue):
            return actual.format, actual.encoding
        outputs = self.symbolic_result.outputs.items()
        return next(
            (
                (port.format, encoding)
                for port, encodings in outputs
                for encoding in encodings
                if encoding is actual
            ),
            None,
        )

    @cached_property
    def suggests_wrong_format(self) -> bool:
        """Whether a different port format could explain the failure, rather than mask a defect.

        This requires a claim that states the output's value and fails for two different finite outputs.
        A claim such as `not isnan(y)`, or one that fails only for NaN, can hold in another format by
        coincidence.
        """
        comparison = self.failing_comparison
        if not self.failing_output or not comparison or not comparison.is_equality:
            return False
        actual, expected = EncodedValue(*self.failing_output), comparison.expected.value
        if not isinstance(expected, values.NUMERIC_TYPES):
            return False
        operands = [values.require_real(actual), values.require_real(expected)]
        is_special = disjoin(
            query(operand) for operand in operands for query in (real_to_int.is_nan, real_to_int.is_infinite)
        )
        is_finite_failure = self.condition & comparison.guard & logical_not(comparison.condition | is_special)
        first_replay = (
            self.replay
            if self.evaluate_at_counterexample(is_finite_failure).lo
            else self.find_replay(is_finite_failure)
        )
        if first_replay is None:
            return False
        is_other_output = logical_not(equal(actual.encoding, first_replay.evaluate_node(actual.encoding)))
        return self.find_replay(is_finite_failure & is_other_output) is not None

    def list_input_classes(self, element: Int) -> list[InputClass]:
        """Return the classes of the input `element`.

        Classes based on the output's range apply only to the converted input, not to a scale or a seed.
        """
        floats = [node for node in self.inputs if isinstance(get_input_format(node), FloatFormat)]
        is_converted = (floats or self.inputs) == [element]
        return build_input_classes(
            self.bindings, element, self.failing_output[0] if self.failing_output and is_converted else None
        )

    def find_replay(self, condition: Int, time_fraction: float = 0.7) -> Replay | None:
        """Find and replay a model of `condition`, within `time_fraction` of the remaining time."""
        assumptions = self.verification.assumptions
        options = build_query_options(self.deadline, self.thread_count, time_fraction)
        model = self.verification.create_search(assumptions, SearchContext(options)).find_model([condition])
        return None if model is None else Replay(self.bindings, assumptions, [condition], model)

    def is_subset_of(self, condition: Int) -> bool:
        """Return whether every failing input satisfies `condition`."""
        return bool(self.replay.evaluate_node(condition).lo) and not self.find_replay(
            self.condition & logical_not(condition)
        )

    def find_cover(self, input_classes: Sequence[InputClass]) -> list[InputClass]:
        """Return a small subset of `input_classes` whose union contains every failure, or an empty list."""
        cover: list[InputClass] = []
        witnesses: list[Replay] = []
        replay: Replay | None = self.replay
        while replay:
            witnesses.append(replay)
            input_class = next(
                (item for item in input_classes if replay.evaluate_node(item.condition).lo), None
            )
            if input_class is None:
                return []
            cover.append(input_class)
            self.deadline.check_expiry()
            try:
                replay = self.find_replay(
                    self.condition & logical_not(disjoin(item.condition for item in cover))
                )
            except Undecided:
                raise UnprovedCover(cover) from None
        # A later class can subsume an earlier one.
        for input_class, witness in list(zip(cover, witnesses, strict=True)):
            in_other_class = disjoin(item.condition for item in cover if item is not input_class)
            if witness.evaluate_node(in_other_class).lo and self.is_subset_of(in_other_class):
                cover = [item for item in cover if item is not input_class]
        return [input_class for input_class in input_classes if any(input_class is item for item in cover)]

    @cached_property
    def _precondition(self) -> Int:
        return conjoin(
            AssumptionIndex(self.verification.assumptions).find_connected_assumptions(self.condition)
        )

    @cached_property
    def _unspecified_values(self) -> dict[Int, Int]:
        """The value in the counterexample of each unspecified variable that the failure depends on."""
        variables = (node for node in self.replay.support if node.variable.kind == "open")
        return {node: self.replay.evaluate_node(node) for node in variables}

    @cached_property
    def _depends_on_unspecified_values(self) -> bool:
        """Whether further inputs may fail if the unspecified values differ from the counterexample's."""
        try:
            further_failure = self.condition & logical_not(self._restrict_condition(self.condition))
            return bool(self._unspecified_values) and self.find_replay(further_failure, 0.15) is not None
        except Undecided:
            return True

    @cached_property
    def _counted_inputs(self) -> list[Int]:
        return sorted({*self.inputs, *_find_input_variables(self._precondition)}, key=get_element_order)

    def _restrict_condition(self, condition: Int) -> Int:
        """Conjoin `condition` with the assumptions, and fix the counterexample's unspecified values."""
        return substitute_nodes([condition & self._precondition], self._unspecified_values)[0]

    def count_models(self, condition: Int) -> int | None:
        """Count the input encodings that satisfy `condition` and the assumptions.

        Return None if an exact count would take too long.
        """
        condition = self._restrict_condition(condition)
        masks = compute_support([condition])
        bit_count = sum(mask.bit_count() for mask in masks.values())
        if bit_count > _MAX_COUNTED_BITS or not masks.keys() <= set(self._counted_inputs):
            return None
        sweep = Sweep(condition, masks)
        if bit_count > _MAX_LISTED_BITS and sweep.estimate_seconds(1) > self.deadline.remaining_seconds / 4:
            return None
        free_bit_count = sum(node.width for node in self._counted_inputs) - bit_count
        deadline, model_count = self.deadline.create_child(self.deadline.remaining_seconds / 3), 0
        for _, _, total in sweep.iter_range_sums(1):
            if bit_count > _MAX_LISTED_BITS and deadline.is_expired:  # the processor is slower than estimated
                return None
            model_count += total
        return model_count << free_bit_count

    @cached_property
    def failure_count(self) -> FailureCount | None:
        """The size of the set: counted if that is feasible, otherwise sampled, otherwise None."""
        if not self._counted_inputs or involves_lanes([self.condition, self._precondition]):
            return None
        names = [node.variable.name for node in self._counted_inputs]
        failing_count = self.count_models(self.condition)
        total_count = None if failing_count is None else self.count_models(build_constant(1))
        if failing_count is not None and total_count is not None:
            return FailureCount(
                names,
                failing_count,
                total_count,
                "at least" if self._depends_on_unspecified_values else "exact",
                self._list_failing_encodings(failing_count),
            )
        if max(node.width for node in self._counted_inputs) > 64:
            return None
        rng, row_count = np.random.default_rng(0), min(_SAMPLE_COUNT, _MAX_SAMPLED_CELLS // len(names))
        columns = {
            node: rng.integers(0, 1 << node.width, row_count, np.uint64) for node in self._counted_inputs
        }
        failing_count, total_count = evaluate_columns(
            [self._restrict_condition(self.condition), self._precondition], columns
        ).sum(axis=0)
        return FailureCount(names, int(failing_count), int(total_count), "sampled") if total_count else None

    def _list_failing_encodings(self, failing_count: int) -> list[str]:
        """Return the failing encodings if `failing_count` is small and exact, for a single narrow input."""
        node, *other_inputs = self._counted_inputs
        if (
            other_inputs
            or failing_count > _MAX_LISTED_ENCODINGS
            or node.width > _MAX_LISTED_BITS
            or self._depends_on_unspecified_values
        ):
            return []
        flags = evaluate_columns(
            [self._restrict_condition(self.condition)], {node: np.arange(1 << node.width, dtype=np.uint64)}
        )
        return [format_hex(int(encoding), node.width) for encoding in np.flatnonzero(flags)]

    def find_exclusion(self) -> Exclusion | None:
        """Return the few classes or encodings of a single input that contain every failure, or None."""
        if len(self.inputs) != 1:
            return None
        count = self.failure_count
        if count and count.kind == "exact" and count.failing == count.total:
            return None
        if cover := self.find_cover(self.list_input_classes(self.inputs[0])):
            template = " or ".join(str(item.template) for item in cover)
            is_exact_cover = (
                count
                and count.encodings
                and self.count_models(disjoin(item.condition for item in cover)) == count.failing
            )
            if is_exact_cover or not (count and count.encodings):
                return Exclusion(" or ".join(item.name for item in cover), template)
        if count and count.encodings and 4 * count.failing <= count.total:
            return Exclusion(" or ".join(count.encodings), f"bits({{x}}) in [{', '.join(count.encodings)}]")
        return None


def _find_input_variables(condition: Int) -> list[Int]:
    return [node for node in compute_support([condition]) if node.variable.kind == "input"]
