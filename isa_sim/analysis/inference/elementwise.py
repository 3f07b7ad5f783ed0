"""`infer` for a kernel: one formula that holds for every element of each output."""

import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from isa_sim.analysis.clause_rewriting import format_port_clause, rewrite_bindings, verify_candidate
from isa_sim.analysis.failure_set import FailureSet
from isa_sim.analysis.inference.elementwise_layout import (
    ElementView,
    ElementwiseLayout,
    LayoutAnalysis,
    NoClaimError,
)
from isa_sim.analysis.inference.formula_fitting import list_formats
from isa_sim.analysis.inference.formula_recovery import Formula, FormulaRecovery
from isa_sim.analysis.inference.inferred_claim import InferredClaim
from isa_sim.analysis.inference.sampled_expressions import SampleTable
from isa_sim.claims.clauses import Clause
from isa_sim.claims.obligations import SymbolicResult
from isa_sim.claims.port_bindings import PortBindings
from isa_sim.claims.ports import Port
from isa_sim.ir.graph import sort_topologically
from isa_sim.language.values import EncodedValue
from isa_sim.numbers.encoding import decode_number, to_real
from isa_sim.numbers.formats import Format, IntegerFormat, is_raw
from isa_sim.support.deadline import Deadline
from isa_sim.support.errors import Error
from isa_sim.verifier.options import build_query_options
from isa_sim.verifier.verification import Verification

_MAX_FORMAT_COMBINATIONS = 12
_MAX_PROOF_ATTEMPTS = 3
_MAX_ERROR_RATE = 0.26
_HALF_ROUNDING = re.compile(r"(b?f16)\(([^,]*)\)")
_OPERAND_NAME = re.compile(r"\boperand(\d)\b")

PortFormats = dict[Port, tuple[ElementView, Format]]


class _Candidate(NamedTuple):
    """A formula for the output of `layout`, in which the operands are `operand0`, `operand1` and so on."""

    layout: ElementwiseLayout
    formats: PortFormats
    formula: Formula
    operator: str = "=="  # `in` if the formula is a list of the possible results

    @property
    def cost(self) -> tuple[float, float]:
        formats = [(view.port.format, fmt) for view, fmt in self.formats.values()]
        change_count = sum(not is_raw(declared) and declared != fmt for declared, fmt in formats)
        return self.formula.error_rate, len(self.formula.text) + 3 * change_count


def _list_view_formats(view: ElementView, chosen: PortFormats, hints: list[object]) -> list[Format]:
    """Return the formats that the elements of `view` can have, starting with those in `hints`."""
    declared = view.port.format
    if view.port in chosen:
        return [chosen[view.port][1]] * (chosen[view.port][0] == view)
    formats = [declared] * (view.factor == 1 and not is_raw(declared))
    if view.factor > 1 or (isinstance(declared, IntegerFormat) and not declared.bias):
        formats += list_formats(view.width)
    return sorted(dict.fromkeys(formats), key=lambda fmt: fmt not in hints)


def _iter_candidates(layout: ElementwiseLayout, chosen: PortFormats) -> Iterator[_Candidate]:
    """Yield the formulas for `layout` that match most samples. The ports in `chosen` keep their formats."""
    nodes, views = sort_topologically([layout.function]), [operand.view for operand in layout.operands]
    rounded_formats = [node.data.format for node in nodes if node.op == "rounded"]
    choices = []
    for operand in layout.operands:
        decoded = [node.data for node in nodes if node.op == "decode" and node.args[0] is operand.variable]
        formats = _list_view_formats(operand.view, chosen, decoded)
        choices.append([fmt for fmt in formats if fmt in decoded] or formats)
    combinations = sorted(itertools.product(*map(enumerate, choices)), key=lambda row: sum(k for k, _ in row))
    for combination in combinations[:_MAX_FORMAT_COMBINATIONS]:
        input_formats = [fmt for _, fmt in combination]
        operands = {
            f"operand{index}": EncodedValue(fmt, operand.variable)
            for index, (fmt, operand) in enumerate(zip(input_formats, layout.operands, strict=True))
        }
        recovery = FormulaRecovery(SampleTable(operands, layout.assumptions))
        for fmt in _list_view_formats(layout.output, chosen, rounded_formats):
            formula = recovery.find_formula(to_real(decode_number(fmt, layout.function)), fmt)
            if formula and formula.error_rate <= _MAX_ERROR_RATE:
                pairs = zip([*views, layout.output], [*input_formats, fmt], strict=True)
                yield _Candidate(layout, {view.port: (view, item) for view, item in pairs}, formula)
                if not formula.error_rate and (fmt in rounded_formats or fmt == layout.output.port.format):
                    break


def _format_claim(candidate: _Candidate) -> tuple[str, str, list[str]]:
    """Return the equality of `candidate`, its `for` suffix, and the text of each operand."""
    layout, output = candidate.layout, candidate.layout.output
    operands = [operand.view.format_element(operand.index_text) for operand in layout.operands]
    formula = _OPERAND_NAME.sub(lambda match: operands[int(match[1])], candidate.formula.text)
    formula = f"({formula})" if " if " in formula else formula
    equality = f"{output.format_element('i')} {candidate.operator} {formula}"
    text = " or ".join([*layout.guards, equality])
    indexed_shapes = {operand.view.shape for operand in layout.operands if operand.index_text == "i"}
    if not output.shape or indexed_shapes | {output.shape} == {(layout.element_count,)}:
        return text, "", operands
    if len(output.shape) == 2 and layout.element_count % (columns := output.shape[1]) == 0:

        def use_row_and_column(expression: str) -> str:
            for operator, name in (("//", "r"), ("%", "c")):
                expression = re.sub(rf"\bi {operator} {columns}\b", name, expression)
            return expression

        taken_names = {"r", "c"} & {view.port.name for view, _ in candidate.formats.values()}
        if not taken_names and not re.search(r"\bi\b", use_row_and_column(text)):
            loops = f" for r in range({layout.element_count // columns}) for c in range({columns})"
            return use_row_and_column(text), loops, list(map(use_row_and_column, operands))
    return text, f" for i in range({layout.element_count})", operands


class _ElementwiseInference:
    """Infers a claim for each output of the program of `verification`, until `deadline`."""

    def __init__(
        self, verification: Verification, result: SymbolicResult, deadline: Deadline, thread_count: int | None
    ) -> None:
        self._result = result
        self._bindings, self._deadline, self._thread_count = verification.bindings, deadline, thread_count
        self._analysis = LayoutAnalysis(self._bindings, verification.assumptions)
        self._formats: PortFormats = {}
        self._claims: list[str] = []
        self._deviations: list[str] = []
        self._summaries: list[str] = []
        self._refutations: list[str] = []  # of the candidates for the current output

    def infer_claim(self) -> InferredClaim:
        verifications = [self._infer_output(port) for port in self._bindings.outputs]
        verification = (
            verifications[0] if len(verifications) == 1 else self._verify_claims(self._claims, self._formats)
        )
        if not verification or verification.failure:
            raise NoClaimError("the claims about the outputs are proved separately, but not together")
        clauses = [*map(str, self._build_port_clauses(self._formats).values()), *self._claims]
        return InferredClaim("; ".join(self._summaries), clauses, self._deviations, verification)

    def _build_port_clauses(self, formats: PortFormats) -> dict[Clause, str | None]:
        return {
            port.clause: format_port_clause(port, formats[port][1].name, formats[port][0].shape)
            if port in formats
            else str(port.clause)
            for port in self._bindings.ports
        }

    def _verify_claims(
        self, claims: list[str], formats: Mapping[Port, tuple[ElementView, Format]]
    ) -> Verification | None:
        changes = self._build_port_clauses(dict(formats))
        changes |= dict.fromkeys(self._bindings.clauses.get_by_kind("expect", "refute"))
        try:
            bindings = rewrite_bindings(self._bindings, changes, claims)
        except Error:  # the remaining clauses are incompatible with the new port declarations
            return None
        options = build_query_options(self._deadline, self._thread_count, 0.9)
        return verify_candidate(bindings, options, self._rebind_result(bindings))

    def _rebind_result(self, bindings: PortBindings) -> SymbolicResult | None:
        """Return the symbolic result for `bindings`, or None if their ports need another execution."""
        originals = dict(zip(bindings.ports, self._bindings.ports, strict=True))
        if any(
            new.shape != old.shape or (new.format != old.format if new.is_input else new.width != old.width)
            for new, old in originals.items()
        ):
            return None
        return replace(
            self._result,
            outputs={port: self._result.outputs[originals[port]] for port in bindings.outputs},
            find_stores=lambda port, index: self._result.find_stores(originals[port], index),
        )

    def _infer_output(self, port: Port) -> Verification:
        """Find and prove a claim about the output `port`, or raise `NoClaimError`."""
        layout_errors, formula_errors, inexact = list[str](), list[str](), list[_Candidate]()
        self._refutations = []
        for layout in self._analysis.iter_layouts(port, self._result.outputs[port]):
            if isinstance(layout, NoClaimError):
                layout_errors.append(str(layout))
                continue
            candidates = sorted(_iter_candidates(layout, self._formats), key=lambda item: item.cost)
            inexact += [candidate for candidate in candidates if candidate.formula.error_rate]
            exact = [candidate for candidate in candidates if not candidate.formula.error_rate]
            if verification := self._prove_first_candidate(exact):
                return verification
            operands = " and ".join(item.view.format_element(item.index_text) for item in layout.operands)
            formula_errors.append(
                f"{layout.output.format_element('i')} depends only on {operands}, but no known formula of "
                "conversions, clamps and arithmetic holds for every element"
            )
        if verification := self._prove_first_candidate(sorted(inexact, key=lambda item: item.cost)):
            return verification
        raise NoClaimError(f"{[*formula_errors, *layout_errors][0]}{''.join(self._refutations[:1])}")

    def _prove_first_candidate(self, candidates: list[_Candidate]) -> Verification | None:
        return next(filter(None, map(self._prove_candidate, candidates[:_MAX_PROOF_ATTEMPTS])), None)

    def _prove_candidate(self, candidate: _Candidate) -> Verification | None:
        """Verify `candidate`, and record it if it is proved for all but a few values of its only operand."""
        (text, loops, operands), formats = _format_claim(candidate), self._formats | candidate.formats
        claims, deviations = [f"expect {text}{loops}"], []
        verification = self._verify_claims(claims, formats)
        if verification and (failure := verification.failure):
            example = failure.replay.build_element_counterexample(failure.element, failure.symbolic_result)
            causes = [
                f", where the output depends on the unspecified `{name}`" for name in example.list_overrides()
            ]
            self._refutations.append(f"; {example.message}{''.join(causes[:1])}")
            if causes and (call := _HALF_ROUNDING.fullmatch(candidate.formula.text)):
                # AMD's mixed-precision instructions may or may not round to f32 first.
                formula = candidate.formula._replace(text=f"[{call[0]}, {call[1]}(f32({call[2]}))]")
                return self._prove_candidate(candidate._replace(formula=formula, operator="in"))
            # A failure that the first element does not have is no property of the input's value.
            if len(operands) > 1 or failure.element is not failure.clause_elements[0]:
                return None
            if not (
                exclusion := FailureSet(verification, self._deadline, self._thread_count).find_exclusion()
            ):
                return None
            claims = [
                f"expect {exclusion.template.format(x=operands[0])} or {text}{loops}",
                f"refute {text}{loops}",
            ]
            deviations = [f"the output deviates where the input is {exclusion.description}"]
            verification = self._verify_claims(claims, formats)
        if not verification or verification.failure:
            return None
        *inputs, output = (fmt.name for _, fmt in candidate.formats.values())
        count = candidate.layout.element_count
        self._summaries.append(
            f"{' and '.join(inputs)} to {output}" + f", for each of {count:,} elements" * (count > 1)
        )
        self._formats, self._claims, self._deviations = (
            formats,
            self._claims + claims,
            self._deviations + deviations,
        )
        return verification


def infer_elementwise_claim(
    verification: Verification, result: SymbolicResult, deadline: Deadline, thread_count: int | None
) -> InferredClaim:
    """Return a proved claim about the program of `verification`, whose outputs are `result`.

    Raise `NoClaimError` if an output is not an elementwise function of the inputs that a claim can state.
    """
    return _ElementwiseInference(verification, result, deadline, thread_count).infer_claim()
