"""`infer`: ranks candidate claims for a program, and returns the first that the verifier proves."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from isa_sim.analysis.clause_rewriting import (
    format_number,
    format_port_clause,
    rewrite_bindings,
    verify_candidate,
)
from isa_sim.analysis.failure_set import FailureSet
from isa_sim.analysis.inference.bit_influence import MAX_PORT_BITS, BitFunction
from isa_sim.analysis.inference.element_mapping import ElementMapping, iter_element_mappings
from isa_sim.analysis.inference.elementwise import infer_elementwise_claim
from isa_sim.analysis.inference.elementwise_layout import NoClaimError
from isa_sim.analysis.inference.formula_fitting import AffineFit, build_formula, iter_fits, list_formats
from isa_sim.analysis.inference.inferred_claim import InferredClaim
from isa_sim.claims.clauses import Clause
from isa_sim.claims.port_bindings import PortBindings
from isa_sim.claims.ports import Port
from isa_sim.loader import LoadedProgram
from isa_sim.numbers.float_mode import use_default_float_mode
from isa_sim.numbers.formats import Format, is_raw, resolve_format
from isa_sim.numbers.formatting import decode_constant, format_hex, format_value
from isa_sim.support.deadline import Deadline, Undecided, enforce_timeout
from isa_sim.support.errors import Error, escape_control_characters
from isa_sim.verifier.options import DEFAULT_TIMEOUT_SECONDS, Options, build_query_options
from isa_sim.verifier.report import Report
from isa_sim.verifier.verification import Verification

_MAX_CANDIDATES = 8
_MAX_TABLE_BITS = 4
_MAX_SMALL_LAUNCH_BITS = 256


@dataclass(frozen=True, repr=False)
class Inference(Report):
    """The result of `infer`. The verdict `proved` means that the verifier proved `clauses`.

    Attributes:
        summary: A one-line description of the inferred conversion.
        clauses: The inferred clauses, without the `//@` prefix.
        deviations: Descriptions of the inputs for which the program deviates from the inferred formula.
    """

    summary: str = ""
    clauses: list[str] = field(default_factory=list)
    deviations: list[str] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        """Convert the result to JSON data.

        Returns:
            The keys of `Report.to_json`, plus `summary`, `clauses` and `deviations`.
        """
        return super().to_json() | {
            name: getattr(self, name) for name in ("summary", "clauses", "deviations")
        }

    def __str__(self) -> str:
        lines = [super().__str__(), *(f"  {line}" for line in (self.summary, *self.deviations) if line)]
        return escape_control_characters("\n".join(lines + [f"//@ {clause}" for clause in self.clauses]))

    __repr__ = __str__


@use_default_float_mode
def infer(program: LoadedProgram, /, **options: Any) -> Inference:
    """Infer and prove a claim for `program`, from its code and the widths of its ports.

    Args:
        program: A program with input and output ports. Its `expect` and `refute` clauses are ignored. A
            declared port format is preferred to other formats, unless it is a raw format `bN`.
        **options: The options of `Program.verify`, such as `timeout` and `threads`.

    Returns:
        An `Inference` whose verdict is `proved` if a claim was inferred, `refuted` if the program can
        fault, and otherwise `undecided`.

    Raises:
        Error: An option is invalid, or `program` lacks an input or an output, or exceeds a size limit.
    """
    bindings, parsed_options = program.bindings, Options.from_keywords(options)
    if not bindings.inputs or not bindings.outputs:
        hint = "Raw formats are sufficient, as in `--in 'x: b32 = r0' --out 'y: b64 = r1, r2'`."
        if program.code.launch:
            hint = (
                "Give each pointer a size, as in `--in 'x: f32[1024] = [arg0]'`, or `--in 'x[1024]'` in CUDA."
            )
        raise Error(f"`infer` requires an `in` and an `out` clause in {program.name}", hint=hint)
    verification = Verification(program.name, bindings, parsed_options)
    timeout_seconds = parsed_options.timeout or DEFAULT_TIMEOUT_SECONDS
    try:
        with enforce_timeout(timeout_seconds):
            verification.check_assumptions()
            result = verification.execute_symbolically()
            if counterexample := verification.find_fault(result):
                return Inference(**vars(verification.build_report("refuted", counterexample=counterexample)))
            deadline, thread_count = Deadline(timeout_seconds), parsed_options.threads
            claim = find_best_claim(bindings, deadline, thread_count) if _is_small(bindings) else None
            claim = claim or infer_elementwise_claim(verification, result, deadline, thread_count)
    except NoClaimError as error:
        return Inference(**vars(verification.build_report("undecided", f"no claim was found: {error}")))
    except Undecided as error:
        return Inference(**vars(verification.build_report("undecided", str(error))))
    report = claim.verification.build_report("proved")
    report = replace(
        report, program=program.name, seconds=verification.context.deadline.elapsed_seconds, defects=[]
    )
    return Inference(
        **vars(report), summary=claim.summary, clauses=claim.clauses, deviations=claim.deviations
    )


def _is_small(bindings: PortBindings) -> bool:
    """Return whether the ports of `bindings` suit `find_best_claim`, which fits each element."""
    max_width = _MAX_SMALL_LAUNCH_BITS if bindings.code.launch else MAX_PORT_BITS
    return all(
        sum(port.width for port in ports) <= max_width for ports in (bindings.inputs, bindings.outputs)
    )


def find_best_claim(
    bindings: PortBindings, deadline: Deadline, thread_count: int | None, keep_shapes: bool = False
) -> InferredClaim | None:
    """Return the lowest-cost claim about `bindings` that is proved before `deadline`, or None.

    With `keep_shapes`, the elements keep their declared widths, and lookup tables are not considered.
    """
    verification = Verification("", bindings, build_query_options(deadline, thread_count))
    bit_function = BitFunction(bindings, verification.execute_symbolically())
    mappings = [
        mapping
        for mapping in iter_element_mappings(bindings, bit_function)
        if not keep_shapes or mapping.has_declared_widths
    ]
    candidates = sorted(
        (candidate for mapping in mappings for candidate in _iter_candidates(bindings, mapping)),
        key=lambda candidate: candidate.cost,
    )
    tables = (
        []
        if keep_shapes
        else [table for mapping in mappings if (table := _build_table_candidate(bindings, mapping))]
    )
    timeout_error: Undecided | None = None
    for candidate in [*_attach_formulas(candidates[:_MAX_CANDIDATES], deadline), *tables[:1]]:
        deadline.check_expiry()
        try:
            if claim := _prove_candidate(bindings, candidate, deadline, thread_count):
                return claim
        except Undecided as error:
            timeout_error = error
    if timeout_error:
        raise timeout_error
    return None


class _Candidate(NamedTuple):
    """A claim that matches the samples and has not been verified yet."""

    cost: float
    mapping: ElementMapping
    input_format: Format
    output_format: Format
    fits: Sequence[AffineFit]  # one per group of the mapping; empty for a lookup table
    formulas: Sequence[str] = ()  # one per group of the mapping, with {x} for the input element


def _list_declared_formats(ports: Sequence[Port]) -> list[Format]:
    return list(dict.fromkeys(port.format for port in ports if not is_raw(port.format)))


def _iter_candidates(bindings: PortBindings, mapping: ElementMapping) -> Iterator[_Candidate]:
    """Yield a candidate for each pair of formats that fits all groups of `mapping`.

    A format that differs from those declared in `bindings` adds to the cost.
    """
    declared_inputs, declared_outputs = (
        _list_declared_formats(bindings.inputs),
        _list_declared_formats(bindings.outputs),
    )
    for input_format in dict.fromkeys([*declared_inputs, *list_formats(mapping.input_width)]):
        for output_format in dict.fromkeys([*declared_outputs, *list_formats(mapping.output_width)]):
            if (input_format.width, output_format.width) != (mapping.input_width, mapping.output_width):
                continue
            first_samples, *other_samples = (mapping.get_samples(group) for group in mapping.groups)
            for fit in iter_fits(input_format, output_format, *first_samples):
                compatible_fits = [
                    [
                        other
                        for other in iter_fits(fit.input_format, output_format, *samples)
                        if other.input_format == fit.input_format
                    ]
                    for samples in other_samples
                ]
                if all(compatible_fits):
                    fits = [fit, *(min(choices, key=lambda item: item.cost) for choices in compatible_fits)]
                    cost = (
                        sum(item.cost for item in fits)
                        + len(other_samples)
                        + 0.75 * (bool(declared_inputs) and fit.input_format not in declared_inputs)
                        + 3 * (bool(declared_outputs) and output_format not in declared_outputs)
                    )
                    yield _Candidate(cost, mapping, fit.input_format, output_format, fits)


def _attach_formulas(candidates: Sequence[_Candidate], deadline: Deadline) -> Iterator[_Candidate]:
    """Yield the cost-sorted `candidates` with their formulas, in order of final cost, until `deadline`.

    A formula can only increase the cost, so a candidate is yielded once no later one can be cheaper.
    """
    ready: list[_Candidate] = []
    for candidate in candidates:
        while ready and ready[0].cost <= candidate.cost:
            yield ready.pop(0)
        deadline.check_expiry()
        pairs = zip(candidate.fits, candidate.mapping.groups, strict=True)
        formulas, costs = zip(
            *(build_formula(fit, *candidate.mapping.get_samples(group)) for fit, group in pairs), strict=True
        )
        ready.append(candidate._replace(cost=candidate.cost + sum(costs), formulas=formulas))
        ready.sort(key=lambda item: item.cost)
    yield from ready


def _build_table_candidate(bindings: PortBindings, mapping: ElementMapping) -> _Candidate | None:
    """Return a lookup-table candidate if `mapping` has narrow input elements and a single group."""
    if mapping.input_width > _MAX_TABLE_BITS or len(mapping.groups) > 1:
        return None
    formats = [fmt for fmt in _list_declared_formats(bindings.outputs) if fmt.width == mapping.output_width]
    output_format = formats[0] if formats else resolve_format(f"b{mapping.output_width}")
    entries = (
        _format_table_entry(output_format, int(encoding))
        for encoding in mapping.get_samples(mapping.groups[0])[1]
    )
    input_format = resolve_format(f"u{mapping.input_width}")
    return _Candidate(0, mapping, input_format, output_format, [], [f"[{', '.join(entries)}][{{x}}]"])


def _format_table_entry(fmt: Format, encoding: int) -> str:
    return format_hex(encoding, fmt.width) if is_raw(fmt) else format_number(decode_constant(fmt, encoding))


def _prove_candidate(
    bindings: PortBindings, candidate: _Candidate, deadline: Deadline, thread_count: int | None
) -> InferredClaim | None:
    """Verify `candidate` against the code of `bindings`, and return the proved claim or None.

    If an equality fails for only a few inputs, the claim excludes them and records them in a `refute` clause.
    """
    mapping = candidate.mapping
    port_clauses: dict[Clause, str | None] = {
        port.clause: format_port_clause(port, fmt.name, mapping.get_port_shape(port))
        for ports, fmt in (
            (bindings.inputs, candidate.input_format),
            (mapping.output_ports, candidate.output_format),
        )
        for port in ports
        if port in mapping.ports
    }
    changes = port_clauses | dict.fromkeys(bindings.clauses.get_by_kind("expect", "refute"))

    def verify_clauses(clauses: list[str]) -> Verification | None:
        try:
            new_bindings = rewrite_bindings(bindings, changes, clauses)
        except Error:  # the remaining clauses are incompatible with the new port declarations
            return None
        return verify_candidate(new_bindings, build_query_options(deadline, thread_count, 0.5))

    claims, deviations = [], []
    for group, formula in zip(mapping.groups, candidate.formulas, strict=True):
        for output_text, input_text, loops in mapping.iter_claim_operands(group):
            equality = f"{output_text} == {formula.format(x=input_text)}"
            verification = verify_clauses([f"expect {equality}{loops}"])
            if verification and not verification.failure:
                claims.append(f"expect {equality}{loops}")
                continue
            failures = verification and FailureSet(verification, deadline, thread_count)
            if not failures or not (exclusion := failures.find_exclusion()):
                return None
            if "range" in exclusion.description and any(fit.scale != 1 for fit in candidate.fits):
                return None  # the range applies to the unscaled input, so it would exclude too many inputs
            claims += [
                f"expect {exclusion.template.format(x=input_text)} or {equality}{loops}",
                f"refute {equality}{loops}",
            ]
            deviations += _format_deviations(candidate, group, failures, exclusion.description)
    if len(claims) > 1:
        verification = verify_clauses(claims)
    if not verification or verification.failure:
        return None
    clauses = [*map(str, port_clauses.values()), *claims]
    return InferredClaim(_format_summary(candidate), clauses, list(dict.fromkeys(deviations)), verification)


def _format_deviations(
    candidate: _Candidate, group: Sequence[int], failures: FailureSet, class_names: str
) -> list[str]:
    """Describe each of `failures` with its output in `group`, or by `class_names` if there are many."""
    if not failures.failure_count or not failures.failure_count.encodings:
        return [f"the output deviates where the input is {class_names}"]
    encodings = np.array([int(text, 16) for text in failures.failure_count.encodings], np.uint64)
    outputs = candidate.mapping.compute_outputs(encodings)[:, group[0]]
    return [
        f"input {_format_encoding(candidate.input_format, x)} deviates: "
        f"the output is {_format_encoding(candidate.output_format, y)}"
        for x, y in zip(encodings.tolist(), outputs.tolist(), strict=True)
    ]


def _format_encoding(fmt: Format, encoding: int) -> str:
    return f"{format_hex(encoding, fmt.width)} ({format_value(decode_constant(fmt, encoding))})"


def _format_summary(candidate: _Candidate) -> str:
    order = candidate.mapping.order
    parts = [f"{candidate.input_format.name} to {candidate.output_format.name}"]
    parts += ["by a lookup table"] * (not candidate.fits)
    parts += [f"in the order {' '.join(map(str, order))}"] * (order != list(range(len(order))))
    if len(candidate.fits) == 1:
        fit = candidate.fits[0]
        parts += [f"times {format_number(fit.scale)}"] * (fit.scale != 1)
        parts += [f"plus {format_number(fit.offset)}"] * (fit.offset != 0)
    return ", ".join(parts)
