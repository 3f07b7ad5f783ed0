"""Replay of a model on the whole program in the interpreter, and construction of counterexamples from it."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import numpy.typing as npt

from isa_sim.backends.interpreter.table_evaluation import EncodingArray, TableEvaluator
from isa_sim.claims.binding_hints import iter_fault_hints, iter_input_hints
from isa_sim.claims.obligations import ClaimElement, OutputComparison, SymbolicResult, find_output_comparisons
from isa_sim.claims.port_bindings import PortBindings
from isa_sim.claims.ports import Port
from isa_sim.ir.demanded_bits import compute_support
from isa_sim.ir.graph import Node
from isa_sim.ir.integers import Int, logical_not
from isa_sim.language import values
from isa_sim.language.values import EncodedValue, Value
from isa_sim.machine.effects import Fault
from isa_sim.numbers.exact_evaluation import ExactEvaluator
from isa_sim.numbers.formatting import FormattedValue, format_hex
from isa_sim.numbers.operations import substitute_nodes
from isa_sim.numbers.variables import get_input_format
from isa_sim.support.errors import Error, Location
from isa_sim.verifier.counterexample_search import LaneValues
from isa_sim.verifier.function_consistency import iter_consistency_conditions
from isa_sim.verifier.lane_expansion import LaneExpander
from isa_sim.verifier.minimization import minimize_model
from isa_sim.verifier.output_stores import find_output_stores
from isa_sim.verifier.report import Counterexample
from isa_sim.verifier.sparse_inputs import SparseInput, get_element_order, is_shown_by_element, pack_encodings

# A sweep of up to this many bits returns its lowest model, which clearing bits cannot change.
_MAX_SWEPT_BITS = 48


def _format_lane_values(lane_values: Sequence[int], width: int) -> str | list[str]:
    """Format `lane_values` of `width` bits in hexadecimal, as a single string if they are all equal."""
    texts = [format_hex(value, width) for value in lane_values]
    return texts if len(set(texts)) > 1 else texts[0]


class Replay:
    """A `model` that the interpreter has confirmed to satisfy `assumptions` and one of `conditions`.

    Attributes:
        condition_index: The index of the first condition that the model satisfies.
        lane: The first lane in which that condition is true.
    """

    def __init__(
        self, bindings: PortBindings, assumptions: Sequence[Int], conditions: Sequence[Int], model: LaneValues
    ) -> None:
        self._bindings, self._wave_size = bindings, bindings.code.wave_size
        self._assumptions, self._conditions = assumptions, conditions
        self._expand_lane = LaneExpander(self._wave_size)
        self._comparisons: dict[Int, list[OutputComparison]] = {}
        self._set_model(model)
        self._indices = range(len(conditions))  # of the conditions that the interpreter evaluates
        if self._wave_size == 1 and len(conditions) > 1:  # skipping the others is cheaper than compiling them
            index = next(
                (index for index in self._indices if self._evaluate_exactly(conditions[index]).lo), 0
            )
            self._indices = range(index, index + 1)
        self._evaluator = TableEvaluator([*assumptions, *(conditions[index] for index in self._indices)])
        self.condition_index, self.lane = self._confirm_model(self._indices)
        self._condition = conditions[self.condition_index]

    def _set_model(self, model: LaneValues) -> None:
        self.model = model
        self._evaluate_exactly = ExactEvaluator(lambda node: self._get_lane_values(node)[0])

    def _confirm_model(self, indices: range) -> tuple[int, int]:
        """Run the interpreter. Return the first true condition among `indices`, and its first lane."""
        flags = self._evaluator(self._evaluator.build_table(self.model, self._wave_size)).T != 0
        offset = len(self._assumptions) - self._indices.start
        satisfied = [index for index in indices if flags[offset + index].any()]
        if not satisfied or not flags[: len(self._assumptions)].all():
            raise AssertionError(
                "internal error: the search returned a model that does not satisfy the assumptions and "
                "conditions in the interpreter; please report this bug"
            )
        return satisfied[0], int(flags[offset + satisfied[0]].argmax())

    @cached_property
    def support(self) -> dict[Int, int]:
        """The variables that the satisfied condition depends on, each with its demanded bits."""
        return compute_support([self._condition])

    def minimize_model(self, keeps_earlier_false: bool = False) -> None:
        """Simplify `model`. It still satisfies the assumptions, and the same condition in the same lane.

        With `keeps_earlier_false`, the conditions before that one remain false in every lane.
        """
        evaluator, premises = self._evaluator, self._assumptions
        column = len(premises) + self.condition_index - self._indices.start
        changed_variables = {
            node for node, values in self.model.items() if set(values) != {node.variable.default}
        }
        invariants = list(iter_consistency_conditions(self._condition, changed_variables, self._wave_size))
        if keeps_earlier_false:
            invariants += map(logical_not, self._conditions[: self.condition_index])
        if invariants:
            premises = [*premises, *invariants]
            evaluator, column = TableEvaluator([*premises, self._condition]), len(premises)

        def is_valid(results: EncodingArray) -> npt.NDArray[np.bool_]:
            return np.logical_and(
                results[:, self.lane, column], results[..., : len(premises)].all(axis=(1, 2))
            )

        bit_count = sum(
            mask.bit_count() for node, mask in self.support.items() if node.variable.kind == "input"
        )
        model = minimize_model(evaluator, self.model, self._wave_size, is_valid, bit_count <= _MAX_SWEPT_BITS)
        self._set_model(model)
        self._confirm_model(range(self.condition_index, self.condition_index + 1))

    def evaluate_node[N: Node](self, node: N, free_variables: Collection[Int] = ()) -> N:
        """Substitute the model into `node` in the failing lane, except for the uniform `free_variables`."""
        if self._wave_size == 1 and not free_variables:
            return self._evaluate_exactly(node)
        expanded = self._expand_lane(node, self.lane)
        constants = self._expand_lane.scatter_values(self.model, expanded)
        return substitute_nodes(
            [expanded],
            {variable: value for variable, value in constants.items() if variable not in free_variables},
        )[0]

    def _get_lane_values(self, variable: Int) -> list[int]:
        return self.model.get(variable) or [variable.variable.default] * self._wave_size

    def _get_port_rows(self, port: Port) -> list[tuple[int, ...]]:
        """Return the element encodings of the input `port` in each lane."""
        columns = [
            self._get_lane_values(self._bindings.get_input_encoding(port, index))
            for index in range(port.element_count)
        ]
        return list(zip(*columns, strict=True)) or [()] * self._wave_size

    def build_counterexample(
        self, message: str, location: Location, results: Sequence[FormattedValue] = ()
    ) -> Counterexample:
        """Return the model as a counterexample with `message`, `location` and the compared `results`."""
        inputs = sorted(
            (node for node in self.support if node.variable.kind == "input"),
            key=get_element_order,
        )
        rows = {port: self._get_port_rows(port) for port in self._bindings.inputs}
        return Counterexample(
            message=message,
            location=location,
            inputs={
                port.name: _format_lane_values(
                    [pack_encodings(row, port.format.width) for row in port_rows], port.width
                )
                for port, port_rows in rows.items()
            },
            open={
                node.variable.name: _format_lane_values(self._get_lane_values(node), node.width)
                for node in self.support
                if node.variable.kind == "open"
            },
            lane=self.lane if self._wave_size > 1 else None,
            elements=[
                FormattedValue.from_encoding(
                    node.variable.name, get_input_format(node), self._get_lane_values(node)[self.lane]
                )
                for node in inputs
            ],
            results=list(results),
            hints=list(iter_input_hints(self._bindings, self.support)),
            condition=self._condition,
            values=self.model,
            sparse_inputs={
                port.name: SparseInput(port, port_rows, self.lane)
                for port, port_rows in rows.items()
                if is_shown_by_element(port)
            },
        )

    def build_fault_counterexample(self, fault: Fault) -> Counterexample:
        """Minimize the model, and return the counterexample for `fault`.

        Raise an `Error` if `fault` marks a limitation of the emulator, which does not refute the claim.
        """
        self.minimize_model(keeps_earlier_false=True)
        message = fault.format_message([self.evaluate_node(detail).lo for detail in fault.details])
        if fault.is_unsupported:
            raise Error(message, fault.location)
        example = self.build_counterexample(message, fault.location)
        hints = example.hints or list(iter_fault_hints(self._bindings, message))
        return replace(example, thread=fault.thread, hints=hints)

    def find_failing_comparison(
        self, element: ClaimElement, result: SymbolicResult
    ) -> OutputComparison | None:
        """Return a comparison in `element` with an output of `result` that the model reaches.

        A false comparison is preferred.
        """
        if element.condition not in self._comparisons:
            self._comparisons[element.condition] = find_output_comparisons(element, self._bindings, result)
        comparisons = self._comparisons[element.condition]
        reached = [comparison for comparison in comparisons if self.evaluate_node(comparison.guard).lo]
        return min(reached, key=lambda comparison: self.evaluate_node(comparison.condition).lo, default=None)

    def build_element_counterexample(self, element: ClaimElement, result: SymbolicResult) -> Counterexample:
        """Minimize the model, and confirm in exact arithmetic that `element` is false for `result`."""
        self.minimize_model()
        if self.evaluate_node(element.condition).lo:
            raise AssertionError(
                f"internal error: `{element.clause.body.text}` is false in the interpreter but true in "
                "exact arithmetic; please report this bug"
            )
        results = []
        if comparison := self.find_failing_comparison(element, result):
            # In a comparison of `bits(y)`, both operands are displayed in the format of `y`.
            formats = {
                encoding: port.format for port, encodings in result.outputs.items() for encoding in encodings
            }
            actual, expected = comparison.actual.value, comparison.expected.value
            if isinstance(actual, Int) and actual in formats and comparison.actual.text.startswith("bits"):
                actual = EncodedValue(formats[actual], actual)
                expected = (
                    EncodedValue(actual.format, values.require_integer(expected))
                    if isinstance(expected, Int | int)
                    else expected
                )
            results = [self.format_value(f"actual {comparison.actual.text}", actual, None)]
            if isinstance(expected, values.NUMERIC_TYPES):
                results.append(self.format_value(f"expected {comparison.expected.text}", expected, actual))
        index_text = ", ".join(
            f"{name} = {value}" for name, value in element.indices.items() if isinstance(value, int)
        )
        message = f"`{element.clause.body.text}` is false" + (f" at {index_text}" if index_text else "")
        counterexample = self.build_counterexample(message, element.clause.body.location, results)
        stores = find_output_stores(self._bindings, result, element, self.evaluate_node)
        return replace(counterexample, element=element).attach_stores(stores)

    def format_value(self, label: str, value: Value, counterpart: Value) -> FormattedValue:
        """Evaluate `value` and format it under `label`. An exact value uses the format of `counterpart`."""
        if (
            isinstance(value, EncodedValue)
            and (encoding := self.evaluate_node(value.encoding).lo) >> value.format.width == 0
        ):
            return FormattedValue.from_encoding(label, value.format, encoding)
        exact_value = self.evaluate_node(
            values.require_real(value.encoding if isinstance(value, EncodedValue) else value)
        )
        return FormattedValue.from_value(
            label, exact_value, counterpart.format if isinstance(counterpart, EncodedValue) else None
        )
