"""The analyses that make up a diagnosis, run under a shared limit on CPU time."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from isa_sim.analysis.diagnosis.claim_repair import find_repaired_claim
from isa_sim.analysis.failure_set import FailureSet, UnprovedCover
from isa_sim.analysis.input_classes import InputClass, is_tie
from isa_sim.claims.obligations import OutputComparison
from isa_sim.ir.demanded_bits import compute_support, find_variables
from isa_sim.ir.graph import sort_topologically
from isa_sim.ir.integers import ZERO, build_lane_index, equal, less_than, logical_not
from isa_sim.language import values
from isa_sim.language.values import EncodedValue
from isa_sim.numbers import real_to_int
from isa_sim.numbers.formats import FloatFormat, IntegerFormat
from isa_sim.numbers.operations import substitute_nodes
from isa_sim.numbers.real_to_int import FloatRounding
from isa_sim.numbers.variables import get_input_format
from isa_sim.support.deadline import Deadline, Undecided
from isa_sim.support.errors import Error
from isa_sim.verifier.lane_expansion import involves_lanes
from isa_sim.verifier.report import Diagnosis, Report
from isa_sim.verifier.sample_tables import get_port_name
from isa_sim.verifier.sparse_inputs import get_element_order
from isa_sim.verifier.verification import Verification

_MIN_TIMEOUT_SECONDS = 1.0
_MAX_ELEMENTS = 64
_MAX_CLASSIFIED_INPUTS = 3
_MAX_LISTED_INPUTS = 8
# A single query on a failure with more inputs than this for each second would exceed the time limit.
_MAX_INPUTS_PER_SECOND = 128


def diagnose_failure(verification: Verification, report: Report, repair_claim: bool) -> Report:
    """Return `report` with a diagnosis of `verification.failure`, and a repaired claim if `repair_claim`."""
    options = verification.context.options
    timeout_seconds = max(_MIN_TIMEOUT_SECONDS, (options.timeout or 0) / 10)
    # The limit is on CPU time, so that the diagnosis does not depend on the system load.
    deadline = Deadline(timeout_seconds, time.process_time)
    try:
        failures, is_incomplete = FailureSet(verification, deadline, thread_count=1), False
    except Undecided:
        return replace(report, diagnosis=Diagnosis(is_cut_short=True))

    def run_analysis[T](analysis: Callable[[], T]) -> T | None:
        nonlocal is_incomplete
        try:
            return analysis()
        except Undecided:
            is_incomplete = True
        except Error:  # a size limit was exceeded; the refutation is valid without this analysis
            pass
        return None

    if len(failures.inputs) > _MAX_INPUTS_PER_SECOND * timeout_seconds:
        finding = run_analysis(partial(_describe_ignored_inputs, failures))
        return replace(report, diagnosis=Diagnosis(shared=[finding] if finding else [], is_cut_short=True))
    count = run_analysis(lambda: failures.failure_count)
    always_fails = count and count.kind != "sampled" and count.failing == count.total
    analyses = [
        *([] if always_fails else [_describe_failing_lanes, _describe_input_classes]),
        _describe_ignored_inputs,
        _describe_failing_elements,
        _describe_unexpected_dependencies,
    ]
    failures.deadline = deadline.create_child(deadline.remaining_seconds / (1 + repair_claim))
    findings = [finding for analysis in analyses if (finding := run_analysis(partial(analysis, failures)))]
    failures.deadline = deadline
    repaired_claim = run_analysis(partial(find_repaired_claim, failures)) if repair_claim else None
    return replace(report, diagnosis=Diagnosis(count, findings, repaired_claim, is_incomplete))


def _iter_tie_classes(failures: FailureSet) -> Iterator[InputClass]:
    """Yield the class of rounding ties in the output format of `failures`, if there is one.

    It applies to the value that the claim rounds to that format, or otherwise to the only input.
    """
    if not failures.failing_output or not failures.failing_comparison:
        return
    fmt, expected = failures.failing_output[0], failures.failing_comparison.expected.value
    nodes = (
        sort_topologically([values.require_number(expected)])
        if isinstance(expected, values.NUMERIC_TYPES)
        else []
    )
    rounded_operands = [
        node.args[0]
        for node in nodes
        if (node.op == "rounded" and node.get_data(FloatRounding).format == fmt)
        or (node.op == "rounded_integer" and isinstance(fmt, IntegerFormat))
    ]
    inputs = failures.inputs if len(failures.inputs) == 1 else []
    input_values = [values.require_real(EncodedValue(get_input_format(node), node)) for node in inputs]
    for value in (rounded_operands or input_values)[-1:]:
        name = (
            "a tie" if input_values and value is input_values[0] else "one for which the claim rounds a tie"
        )
        yield InputClass(f"{name} between two values of {fmt.name}", is_tie(value, fmt))


def _describe_input_classes(failures: FailureSet) -> str | None:
    """Describe the input classes that cover `failures`, or otherwise their common sign."""
    if len(failures.inputs) > _MAX_CLASSIFIED_INPUTS:
        return None
    has_single_input = len(failures.inputs) == 1
    input_classes = [
        item if has_single_input else item._replace(name=f"{item.name} in {node.variable.name}")
        for node in failures.inputs
        for item in failures.list_input_classes(node)
    ]
    input_classes = sorted(
        [*_iter_tie_classes(failures), *input_classes], key=lambda item: _get_class_rank(item.name)
    )
    try:
        cover = failures.find_cover(input_classes)
    except UnprovedCover as error:
        class_names = " or ".join(item.name for item in error.input_classes)
        return f"every failing input that was sampled is {class_names} (not proved)"
    total = failures.failure_count if len(cover) > 1 else None
    shows_counts = total and total.kind == "exact"
    names, uncovered = [], failures.condition
    for input_class in cover:
        count = failures.count_models(uncovered & input_class.condition) if shows_counts else None
        names.append(input_class.name if count is None else f"{input_class.name} ({count:,})")
        uncovered &= logical_not(input_class.condition)
    if names:
        return f"every failing input is {' or '.join(names)}"
    if failures.failure_count and failures.failure_count.encodings:
        return None
    return _describe_common_sign(failures)


def _describe_common_sign(failures: FailureSet) -> str | None:
    """Describe an input that has the same sign in all of `failures`, if there is one."""
    for node in failures.inputs:
        name, fmt = node.variable.name, get_input_format(node)
        is_negative = real_to_int.is_negative(values.require_real(EncodedValue(fmt, node)))
        is_float = isinstance(fmt, FloatFormat)
        descriptions = (
            [f"the sign of {name} set", f"the sign of {name} clear"]
            if is_float
            else [f"{name} < 0", f"{name} >= 0"]
        )
        for description, condition in zip(descriptions, (is_negative, logical_not(is_negative)), strict=True):
            # The finding is trivial if the format or the assumptions exclude the other sign.
            if (
                not condition.is_const
                and failures.is_subset_of(condition)
                and failures.find_replay(logical_not(condition))
            ):
                return f"every failing input has {description}"
    return None


def _get_class_rank(name: str) -> int:
    """Return the sort key of the input class `name`: special values first, then ties, then ranges."""
    return 2 if "range" in name or "subnormal" in name else 1 if "tie" in name else 0


def _describe_failing_lanes(failures: FailureSet) -> str | None:
    """Describe the lane, half of the wave or lane parity that contains all of `failures`, if any."""
    wave_size, failing_lane = failures.bindings.code.wave_size, failures.replay.lane
    if not involves_lanes([failures.condition]):
        return None
    lane, half_size = build_lane_index(wave_size), wave_size // 2
    lane_groups = {
        f"lane {failing_lane}": equal(lane, failing_lane),
        f"lanes 0 to {half_size - 1}": less_than(lane, half_size),
        f"lanes {half_size} to {wave_size - 1}": less_than(half_size - 1, lane),
        "odd lanes": equal(lane & 1, 1),
        "even lanes": equal(lane & 1, 0),
    }
    return next(
        (f"it fails only in {name}" for name, group in lane_groups.items() if failures.is_subset_of(group)),
        None,
    )


def _describe_failing_elements(failures: FailureSet) -> str | None:
    """List the indices of all elements that can be false in the failing clause of `failures`."""
    elements = failures.clause_elements
    if not 1 < len(elements) <= _MAX_ELEMENTS:
        return None
    failing_elements = [
        element
        for element in elements
        if element is failures.element or failures.find_replay(element.failure_condition)
    ]
    if len(failing_elements) == len(elements):
        return f"all {len(elements)} elements fail"
    names = ", ".join(map(str, failures.element.indices))
    indices = [", ".join(map(str, element.indices.values())) for element in failing_elements]
    index_list = "; ".join(indices) if len(failures.element.indices) > 1 else ", ".join(indices)
    return f"it fails only at {names} = {index_list}: {len(failing_elements)} of {len(elements)} elements"


def _format_actual_label(failures: FailureSet, comparison: OutputComparison) -> str:
    index_text = ", ".join(f"{name} = {value}" for name, value in failures.element.indices.items())
    return comparison.actual.text + f" at {index_text}" * bool(index_text)


def _describe_ignored_inputs(failures: FailureSet) -> str | None:
    """List the elements that the claim reads and the failing output does not, if it reads most of them.

    A reduction that skips an element causes such a difference.
    """
    if not failures.failing_comparison or not failures.failing_output:
        return None
    read_inputs = set(find_variables([failures.failing_output[1]]))
    ignored = sorted((node for node in failures.inputs if node not in read_inputs), key=get_element_order)
    ignored_ports = set(map(get_port_name, ignored))
    read_count = sum(node in read_inputs and get_port_name(node) in ignored_ports for node in failures.inputs)
    if not ignored or read_count < max(len(ignored), _MAX_CLASSIFIED_INPUTS):
        return None
    names = ", ".join(node.variable.name for node in ignored[:_MAX_LISTED_INPUTS])
    names += f" and {len(ignored) - _MAX_LISTED_INPUTS:,} more" * (len(ignored) > _MAX_LISTED_INPUTS)
    label = _format_actual_label(failures, failures.failing_comparison)
    return f"{label} does not depend on {names}, which the claim reads"


def _describe_unexpected_dependencies(failures: FailureSet) -> str | None:
    """List the inputs that affect the failing output of `failures` but not its expected value.

    A borrow between packed elements causes such a dependency.
    """
    comparison = failures.failing_comparison
    if (
        not comparison
        or not failures.failing_output
        or not isinstance(comparison.expected.value, values.NUMERIC_TYPES)
    ):
        return None
    encoding = failures.failing_output[1]
    expected_support = compute_support([values.require_number(comparison.expected.value)])
    other_inputs = [node for node in failures.inputs if node not in expected_support]
    if not expected_support.keys() & compute_support([encoding]).keys() or len(other_inputs) > _MAX_ELEMENTS:
        return None
    conditions = {
        node: logical_not(equal(encoding, substitute_nodes([encoding], {node: ZERO})[0]))
        for node in other_inputs
    }
    names = sorted(
        node.variable.name for node, condition in conditions.items() if failures.find_replay(condition)
    )
    label = _format_actual_label(failures, comparison)
    return f"{label} also depends on {', '.join(names)}" if names else None
