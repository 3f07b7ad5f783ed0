"""Verification against a Python reference function. It is a black box, so a proof must run every input."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import starmap
from typing import Any

import numpy as np

from isa_sim.analysis.batch_evaluation import BatchEvaluator
from isa_sim.analysis.reference_arrays import to_output_encodings
from isa_sim.analysis.reference_caller import ReferenceCaller, ReferenceFunction
from isa_sim.analysis.reference_tolerance import (
    UlpsArgument,
    build_mismatch,
    enumerate_choices,
    find_choice_variables,
    parse_tolerances,
)
from isa_sim.claims.obligations import SymbolicResult
from isa_sim.ir.demanded_bits import find_variables
from isa_sim.ir.integers import (
    ONE,
    Int,
    Variable,
    build_constant,
    build_variable,
    conjoin,
    disjoin,
    equal,
)
from isa_sim.language import values
from isa_sim.language.values import EncodedValue
from isa_sim.loader import LoadedProgram
from isa_sim.numbers.float_mode import use_default_float_mode
from isa_sim.numbers.formats import Format
from isa_sim.numbers.operations import substitute_nodes
from isa_sim.numbers.variables import find_variable_format
from isa_sim.support.deadline import Undecided, enforce_timeout
from isa_sim.support.errors import Error
from isa_sim.verifier.lane_expansion import involves_lanes
from isa_sim.verifier.options import Options
from isa_sim.verifier.output_stores import find_last_stores
from isa_sim.verifier.replay import Replay
from isa_sim.verifier.report import Diagnosis, FailureCount, Report
from isa_sim.verifier.sampling import EncodingArray, generate_corner_cases
from isa_sim.verifier.verification import Verification

_ELEMENTS_PER_BATCH = 1 << 20
_SAMPLE_BATCH_COUNT = 4
_MAX_COUNTED_BITS = 20


@use_default_float_mode
def check(
    program: LoadedProgram, reference: ReferenceFunction, /, *, ulps: UlpsArgument = None, **options: Any
) -> Report:
    """Verify `program` against the function `reference`, without asserting the verdict.

    Args:
        program: The program. Its `assume` clauses apply, and its `expect` and `refute` clauses are ignored.
        reference: A function that receives one array per input port, in order, shaped and typed as for
            `Program.run`. It returns an array, or a tuple or dict of arrays, for the output ports. It
            receives PyTorch tensors instead if it is a `torch.nn.Module`, annotates a parameter as
            `torch.Tensor` or fails on arrays, and it can always return tensors.
        ulps: The tolerance in units in the last place, or a dict of tolerances by output port. The value of
            `reference` is rounded to the port's format first. By default, values are compared by `==`.
        **options: The options of `Program.verify`, such as `timeout`.

    Returns:
        A report whose verdict is `proved` only if the outputs were compared for every input.

    Raises:
        Error: An option is invalid; `reference` is not callable, is not deterministic or returns the wrong
            ports or shapes; or `program` lacks an input or output, has input elements wider than 64 bits
            or depends on other lanes.
    """
    if not callable(reference):
        raise Error(f"`reference` must be a function, got {type(reference).__name__}")
    if not program.bindings.inputs or not program.bindings.outputs:
        raise Error(f"a check against `reference` requires an `in` and an `out` clause in {program.name}")
    tolerances = parse_tolerances(ulps, program.bindings.outputs)
    verification = Verification(program.name, program.bindings, Options.from_keywords(options))
    try:
        with enforce_timeout(verification.context.options.total_timeout_seconds):
            verification.check_assumptions()
            result = verification.execute_symbolically()
            return _ReferenceCheck(verification, result, reference, tolerances).run_check()
    except Undecided as reason:
        return verification.build_report("undecided", str(reason))


class _ReferenceCheck:
    """A batched comparison of the outputs in `result` with those of `reference`, within `tolerances`."""

    def __init__(
        self,
        verification: Verification,
        result: SymbolicResult,
        reference: ReferenceFunction,
        tolerances: Mapping[str, int],
    ) -> None:
        self._verification, self._result, self._reference = verification, result, reference
        self._bindings = bindings = verification.bindings
        self._caller = ReferenceCaller(reference, bindings.inputs)
        self._inputs = [
            bindings.get_input_encoding(port, index)
            for port in bindings.inputs
            for index in range(port.element_count)
        ]
        self._outputs = [
            EncodedValue(port.format, encoding)
            for port, encodings in result.outputs.items()
            for encoding in encodings
        ]
        self._port_tolerances = tolerances
        self._tolerances = [
            tolerances.get(port.name) for port, encodings in result.outputs.items() for _ in encodings
        ]
        # An output with a tolerance may vary with these unspecified values, so each combination is compared.
        self._choices = [
            [] if tolerance is None else find_choice_variables(output.encoding)
            for output, tolerance in zip(self._outputs, self._tolerances, strict=True)
        ]
        self._precondition = conjoin(verification.assumptions)
        self._bit_count = sum(node.width for node in self._inputs)
        self._batch_size = 1 << max(
            8, (_ELEMENTS_PER_BATCH // (len(self._inputs) + len(self._outputs))).bit_length() - 1
        )
        self._evaluators: dict[Int, BatchEvaluator] = {}
        self._mismatch_conditions: dict[tuple[Format, ...], tuple[Int, list[Int]]] = {}
        if (max_width := max(node.width for node in self._inputs)) > 64:
            raise Error(f"`reference` supports input elements of up to 64 bits, got {max_width} bits")
        if involves_lanes([self._precondition, *(output.encoding for output in self._outputs)]):
            raise Error(
                f"`reference` does not support lane-dependent programs such as {verification.name}",
                hint="Write a claim that uses `at` to refer to other lanes.",
            )

    def run_check(self) -> Report:
        """Compare all inputs if time permits. Otherwise try corner cases, then raise `Undecided`."""
        verification = self._verification
        deadline, statistics = verification.context.deadline, verification.context.statistics
        if counterexample := verification.find_fault(self._result):
            return verification.build_report("refuted", counterexample=counterexample)
        if replay := verification.find_replay(self._build_unspecified_dependencies()):
            return self._build_refutation([replay.evaluate_node(node).lo for node in self._inputs], False)

        statistics.strategy_counts.clear()
        start_seconds, row_count = deadline.elapsed_seconds, 0
        for batch in self._iter_batches():
            if self._bit_count > 64 or deadline.is_expired:
                break
            statistics.strategy_counts["sweep"] = 1
            if len(failing_rows := self._find_failing_rows(batch)):
                return self._build_refutation(failing_rows[0].tolist())
            if (row_count := row_count + len(batch)) == 1 << self._bit_count:
                return self._add_reference_note(
                    verification.build_report("proved"), f"all 2^{self._bit_count} inputs"
                )
            if row_count == len(batch) and (failing_row := self._sample_failing_row()):
                return self._build_refutation(failing_row)
            seconds_per_row = (deadline.elapsed_seconds - start_seconds) / (
                row_count + _SAMPLE_BATCH_COUNT * self._batch_size
            )
            if seconds_per_row * ((1 << self._bit_count) - row_count) > 2 * deadline.remaining_seconds:
                break
        if not row_count and (failing_row := self._sample_failing_row()):
            return self._build_refutation(failing_row)
        statistics.strategy_counts.clear()
        statistics.strategy_counts["sampling"] = 1
        tested_count = row_count + _SAMPLE_BATCH_COUNT * self._batch_size
        raise Undecided(
            f"running all 2^{self._bit_count} inputs would exceed the timeout; "
            f"{tested_count:,} inputs were tested, which is not a proof"
        )

    def _build_mismatches(self, expected: Sequence[EncodedValue]) -> list[Int]:
        return list(map(build_mismatch, self._outputs, expected, self._tolerances))

    def _build_unspecified_dependencies(self) -> list[Int]:
        """Return the conditions that an output depends on an unspecified value that the batches fix."""
        outputs_by_choices: dict[tuple[Int, ...], list[EncodedValue]] = {}
        for output, choices in zip(self._outputs, self._choices, strict=True):
            outputs_by_choices.setdefault(tuple(choices), []).append(output)
        conditions = []
        for enumerated, outputs in outputs_by_choices.items():
            encodings = [output.encoding for output in outputs]
            defaults = {
                node: build_constant(node.variable.default)
                for node in find_variables(encodings)
                if node.variable.kind != "input" and node not in set(enumerated)
            }
            pairs = zip(outputs, substitute_nodes(encodings, defaults), strict=True)
            conditions += [build_mismatch(output, replace(output, encoding=fixed)) for output, fixed in pairs]
        return conditions

    def _iter_batches(self) -> Iterator[EncodingArray]:
        """Enumerate all inputs, as tables with one column per input element."""
        offsets = np.cumsum([0, *(node.width for node in self._inputs)])[:-1].astype(np.uint64)
        masks, input_count = (
            np.array([node.possible_bits for node in self._inputs], np.uint64),
            1 << min(self._bit_count, 64),
        )
        for start in range(0, input_count, self._batch_size):
            indices = np.arange(min(self._batch_size, input_count), dtype=np.uint64) + np.uint64(start)
            yield indices[:, None] >> offsets & masks

    def _sample_failing_row(self) -> list[int] | None:
        """Test batches of corner cases. Return the first failing batch's row with the fewest set bits."""
        rng = np.random.default_rng(0)
        for _ in range(_SAMPLE_BATCH_COUNT):
            columns = [
                generate_corner_cases(node.width, find_variable_format(node), self._batch_size, rng)
                for node in self._inputs
            ]
            if len(rows := self._find_failing_rows(np.stack(columns, axis=1))):
                self._verification.context.statistics.strategy_counts["sampling"] = 1
                return rows[np.bitwise_count(rows).sum(axis=1).argmin()].tolist()  # type: ignore[no-any-return]
        return None

    def _filter_rows(self, condition: Int, variables: Sequence[Int], batch: EncodingArray) -> EncodingArray:
        """Return the rows of `batch`, whose columns are `variables`, that satisfy `condition`."""
        if condition not in self._evaluators:
            self._evaluators[condition] = BatchEvaluator([condition], variables)
        return batch.compress(self._evaluators[condition](batch)[:, 0] == 1, axis=0)

    def _find_failing_rows(self, batch: EncodingArray) -> EncodingArray:
        """Return the rows of `batch` that satisfy the assumptions and have a mismatching output."""
        batch = (
            batch if self._precondition is ONE else self._filter_rows(self._precondition, self._inputs, batch)
        )
        if not len(batch):
            return batch
        formats, expected = self._call_reference(batch)
        if formats not in self._mismatch_conditions:
            variables = [
                build_variable(Variable(f"expected {index}", fmt.width)) for index, fmt in enumerate(formats)
            ]
            expected_values = list(starmap(EncodedValue, zip(formats, variables, strict=True)))
            mismatches = map(enumerate_choices, self._build_mismatches(expected_values), self._choices)
            self._mismatch_conditions[formats] = disjoin(mismatches), self._inputs + variables
        rows = self._filter_rows(*self._mismatch_conditions[formats], np.hstack([batch, expected]))
        return rows[:, : len(self._inputs)]

    def _call_reference(self, batch: EncodingArray) -> tuple[tuple[Format, ...], EncodingArray]:
        """Run the reference on `batch`. Return a format and a column of encodings per output element."""
        returned: Any = self._caller.call_function(batch)
        ports = self._bindings.outputs
        names = [port.name for port in ports]
        if not isinstance(returned, Mapping):
            is_per_port = (
                len(ports) > 1 and isinstance(returned, tuple | list) and len(returned) == len(ports)
            )
            returned = dict(zip(names, returned if is_per_port else [returned], strict=False))
        if set(returned) != set(names):
            expected_names, actual_names = (
                ", ".join(f"`{key}`" for key in keys) for keys in (names, returned)
            )
            raise Error(
                f"`reference` must return {expected_names} as a tuple or a dict, "
                f"got {actual_names or 'no outputs'}"
            )
        outputs = [to_output_encodings(port, returned[port.name], len(batch)) for port in ports]
        formats = tuple(
            fmt for port, (fmt, _) in zip(ports, outputs, strict=True) for _ in range(port.element_count)
        )
        return formats, np.hstack([encodings for _, encodings in outputs])

    def _build_refutation(self, row: list[int], has_failed: bool = True) -> Report:
        """Find unspecified values for which the input `row` fails, replay it and return the report.

        If `has_failed` is False, it is only known that an output for `row` depends on unspecified values.
        """
        formats, encodings = self._call_reference(np.array([row], np.uint64))
        expected = [
            EncodedValue(fmt, build_constant(encoding))
            for fmt, encoding in zip(formats, encodings[0].tolist(), strict=True)
        ]
        equals_row = conjoin(equal(node, encoding) for node, encoding in zip(self._inputs, row, strict=True))
        mismatches = self._build_mismatches(expected)
        constants = {node: build_constant(encoding) for node, encoding in zip(self._inputs, row, strict=True)}
        model = self._verification.create_search([], self._verification.context).find_model(
            substitute_nodes(mismatches, constants)
        )
        if model is None and not has_failed:
            raise Undecided(
                "an output depends on unspecified values that have too many combinations to run; it is "
                f"within the tolerance for the input encodings {', '.join(map(hex, row))}, "
                "which is not a proof"
            )
        if model is None:
            raise Error(
                f"`reference` returned different results for the input encodings {', '.join(map(hex, row))}; "
                "it must be deterministic and process each row independently"
            )
        model |= {node: [value.lo] * self._bindings.code.wave_size for node, value in constants.items()}
        replay = Replay(self._bindings, [*self._verification.assumptions, equals_row], mismatches, model)
        elements = [(port, index) for port in self._bindings.outputs for index in range(port.element_count)]
        port, index = elements[replay.condition_index]
        actual, label = self._outputs[replay.condition_index], port.format_label(index)
        results = [
            replay.format_value(f"actual {label}", actual, None),
            replay.format_value("expected", values.require_real(expected[replay.condition_index]), actual),
        ]
        tolerance = self._tolerances[replay.condition_index]
        excess = "" if tolerance is None else f" by more than {_format_ulps(tolerance)}"
        counterexample = replay.build_counterexample(
            f"`{label}` differs from the reference{excess}", port.clause.body.location, results
        ).attach_stores(find_last_stores(self._result, [(port, index)], replay.evaluate_node))
        report = self._add_reference_note(
            self._verification.build_report("refuted", counterexample=counterexample), "this input"
        )
        if self._bit_count > _MAX_COUNTED_BITS:
            return report
        batches = list(self._iter_batches())
        total_count = sum(
            len(self._filter_rows(self._precondition, self._inputs, batch)) for batch in batches
        )
        failing_count = sum(len(self._find_failing_rows(batch)) for batch in batches)
        has_unspecified = any(node.variable.kind == "open" for node in find_variables(mismatches))
        names = [port.name for port in self._bindings.inputs]
        count = FailureCount(
            names, max(1, failing_count), total_count, "at least" if has_unspecified else "exact"
        )
        return replace(report, diagnosis=Diagnosis(count))

    def _add_reference_note(self, report: Report, input_description: str) -> Report:
        name = getattr(self._reference, "__name__", "the reference")
        notes = [
            f"against `{name}`, run on {input_description}" + " as tensors" * bool(self._caller.takes_tensors)
        ]
        notes += [
            f"with a tolerance of {_format_ulps(tolerance)} for {port_name}"
            for port_name, tolerance in self._port_tolerances.items()
        ]
        return replace(report, notes=report.notes + notes)


def _format_ulps(count: int) -> str:
    return f"{count:,} ULP{'s' * (count != 1)}"
