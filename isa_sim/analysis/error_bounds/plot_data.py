"""Sampling of an objective along one input element, for the plot of a `Bound`."""

import math
from collections import Counter
from decimal import ROUND_CEILING
from functools import partial

import numpy as np

from isa_sim.analysis.batch_evaluation import evaluate_columns
from isa_sim.analysis.error_bounds.element_evaluator import (
    MAX_VARIABLE_BITS,
    BoolArray,
    ElementEvaluator,
    FloatArray,
)
from isa_sim.analysis.error_bounds.objective import Objective, ObjectiveElement
from isa_sim.analysis.error_bounds.plot_svg import PlotData, render_svg
from isa_sim.analysis.error_bounds.report import Bound, format_exact_value, format_rounded_value
from isa_sim.analysis.error_bounds.thresholds import encode_as_f64
from isa_sim.claims.port_bindings import build_port_value
from isa_sim.claims.ports import Port
from isa_sim.ir.demanded_bits import find_variables
from isa_sim.ir.integers import Int
from isa_sim.numbers.encoding import decode_number
from isa_sim.numbers.variables import get_input_format
from isa_sim.support.errors import Error, format_suggestion
from isa_sim.verifier.sampling import EncodingArray

_SAMPLE_BITS = 16  # a variable of at most this width is enumerated
_ENCODINGS_PER_BATCH = 1 << 20


def render_plot(
    objective: Objective,
    element: ObjectiveElement,
    evaluator: ElementEvaluator,
    report: Bound,
    input_name: str | None,
) -> str:
    """Return an SVG plot of `element` against `input_name`, through the worst input of `report`."""
    assert report.worst_input
    variable, lane = _select_variable(objective, element, input_name), report.worst_input.lane or 0
    if not evaluator.is_supported:
        raise Error(f"cannot plot `{report.expression}`: an input is wider than {MAX_VARIABLE_BITS} bits")
    section = _Section(evaluator, evaluator.build_candidate(report.worst_input.values, lane), variable, lane)
    encodings = np.append(section.sample_encodings(), section.worst_encoding)
    values, is_valid = section.evaluate_encodings(encodings)
    decoded = encode_as_f64(decode_number(get_input_format(variable), variable))
    inputs = evaluate_columns([decoded], {variable: encodings})[:, 0].view(np.float64)
    notes = [f"a sample of the encodings of {variable.variable.name}"] * (variable.width > _SAMPLE_BITS)
    notes += ["the other inputs are those of the worst input"] * (len(find_variables([element.value])) > 1)
    upper_label = f"maximum {format_exact_value(report.exact_upper)}"
    if report.verdict != "proved" and report.exact_upper == math.inf:
        upper_label = "no upper bound was proved"
    elif report.verdict != "proved":
        upper_label = f"proved upper bound {format_rounded_value(report.exact_upper, ROUND_CEILING)}"
    return render_svg(
        PlotData(
            title=report.expression,
            subtitle="; ".join([report.program, *notes]),
            input_label=f"{variable.variable.name} ({get_input_format(variable).name})",
            inputs=inputs,
            values=values,
            is_allowed=is_valid,
            worst_input=inputs[-1],
            worst_value=report.lower,
            upper=report.upper,
            upper_label=upper_label,
        )
    )


def _select_variable(objective: Objective, element: ObjectiveElement, input_name: str | None) -> Int:
    """Return the input element `input_name`, or by default the one that `element` reads most often.

    The default is in the first port that `element` depends on. In a block, the maximum reads each element
    once, so the element that the expression also names has the most reads.
    """
    bindings = objective.bindings
    variables = {
        node.variable.name: node for node in find_variables([element.value]) if node.variable.kind == "input"
    }
    if not variables:
        raise Error(f"cannot plot `{objective.fragment.text}`: it depends on no input")
    if input_name is not None:
        if input_name not in variables:
            message = (
                f"cannot plot against `{input_name}`: it is not an input element that affects the maximum"
            )
            raise Error(message, hint=format_suggestion(str(input_name), variables))
        return variables[input_name]
    read_counts: Counter[Int] = Counter()

    def read_input(port: Port, index: int) -> Int:
        read_counts[encoding := bindings.get_input_encoding(port, index)] += 1
        return encoding

    names = {port.name: build_port_value(port, partial(read_input, port)) for port in bindings.inputs}
    for port, encodings in objective.result.outputs.items():
        names[port.name] = build_port_value(port, encodings.__getitem__)
    bindings.build_evaluator(names).evaluate_fragment(objective.fragment, element.indices, element.node)
    candidates = (
        [
            node
            for index in range(port.element_count)
            if (node := bindings.get_input_encoding(port, index)).variable.name in variables
        ]
        for port in bindings.inputs
    )
    return max(next(filter(None, candidates)), key=read_counts.__getitem__)


class _Section:
    """The element of `evaluator` as a function of `variable` in `lane`, with the rest as in `candidate`."""

    def __init__(
        self, evaluator: ElementEvaluator, candidate: EncodingArray, variable: Int, lane: int
    ) -> None:
        self._evaluator, self._candidate, self._variable = evaluator, candidate, variable
        self._lane, self._column = lane % evaluator.lane_count, evaluator.variables.index(variable)
        self.worst_encoding: np.uint64 = candidate[self._lane, self._column]

    def evaluate_encodings(self, encodings: EncodingArray) -> tuple[FloatArray, BoolArray]:
        """Return the value for each of `encodings`, and whether the assumptions allow that encoding."""
        changed_lanes = slice(None) if self._variable.variable.uniform else slice(self._lane, self._lane + 1)
        batch_count = -(-len(encodings) * self._candidate.size // _ENCODINGS_PER_BATCH)
        results = []
        for batch in np.array_split(encodings, min(batch_count, len(encodings))):
            candidates = np.repeat(self._candidate[None], len(batch), axis=0)
            candidates[:, changed_lanes, self._column] = batch[:, None]
            results.append(self._evaluator.evaluate_candidates(candidates))
        lane_values, is_valid = map(np.concatenate, zip(*results, strict=True))
        return lane_values[:, self._lane], is_valid

    def sample_encodings(self) -> EncodingArray:
        """Return all encodings of a narrow variable, or else a sample that covers the allowed ranges."""
        width, count, rng = self._variable.width, 1 << _SAMPLE_BITS, np.random.default_rng(0)
        if width <= _SAMPLE_BITS:
            return np.arange(1 << width, dtype=np.uint64)
        # Offsets of every magnitude find the ends of a narrow allowed range around the worst input.
        mask = np.uint64(self._variable.possible_bits)
        offsets = rng.integers(0, mask, count, np.uint64) >> rng.integers(0, width, count, np.uint64)
        samples = [
            (self.worst_encoding + offsets) & mask,
            (self.worst_encoding - offsets) & mask,
            ((self.worst_encoding ^ np.uint64(1 << width - 1)) + offsets) & mask,
        ]
        encodings = np.concatenate(samples)
        allowed = encodings[self.evaluate_encodings(encodings)[1]]
        for top_bit in (0, 1):
            if len(half := allowed[allowed >> np.uint64(width - 1) == top_bit]):
                samples.append(rng.integers(half.min(), half.max(), 2 * count, np.uint64, endpoint=True))
        return np.concatenate(samples)
