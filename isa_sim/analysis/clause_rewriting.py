"""Generation of clause text, and verification of assembled code against rewritten clauses."""

import ast
import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction

from isa_sim.claims.clauses import Clause, Clauses
from isa_sim.claims.custom_formats import parse_custom_formats
from isa_sim.claims.obligations import SymbolicResult
from isa_sim.claims.port_bindings import PortBindings
from isa_sim.claims.ports import Port, parse_port
from isa_sim.numbers.formatting import format_value
from isa_sim.support.deadline import Undecided
from isa_sim.support.errors import Error
from isa_sim.support.source import Source
from isa_sim.verifier.options import Options
from isa_sim.verifier.verification import Verification


def parse_clause(text: str) -> Clause:
    """Parse `text`, a clause without the `//@` prefix."""
    kind, _, body = text.partition(" ")
    return Clauses(Source("", ""), {kind: body}).all[0]


def replace_clauses(clauses: Clauses, replacement: Iterable[Clause]) -> Clauses:
    """Return a copy of `clauses` that contains only the clauses in `replacement`."""
    new_clauses = copy.copy(clauses)
    new_clauses.all = list(replacement)
    return new_clauses


def rewrite_bindings(
    bindings: PortBindings, changes: Mapping[Clause, str | None], added_clauses: Sequence[str] = ()
) -> PortBindings:
    """Rebuild `bindings` with `changes` applied and `added_clauses` appended.

    `changes` maps a clause to its new text, or to None to remove it.
    """
    retained = [clause for clause in bindings.clauses.all if changes.get(clause, "") is not None]
    rewritten = [parse_clause(text) if (text := changes.get(clause)) else clause for clause in retained]
    clauses = replace_clauses(bindings.clauses, [*rewritten, *map(parse_clause, added_clauses)])
    formats = parse_custom_formats(clauses)
    port_pairs = zip(
        bindings.ports,
        (parse_port(clause, formats) for clause in clauses.get_by_kind("in", "out")),
        strict=True,
    )
    # Keep the resolved storage names: for inline assembly, they differ from the names in the clause.
    ports = [
        replace(
            old,
            clause=new.clause,
            format=new.format,
            shape=new.shape,
            inferred_parts=old.inferred_parts if new.clause is old.clause else (),
        )
        for old, new in port_pairs
    ]
    return PortBindings(bindings.code, clauses, ports, formats)


def format_port_clause(port: Port, format_name: str, shape: Sequence[int]) -> str:
    """Return the clause of `port` with `format_name` and `shape`, keeping its stride and storage names."""
    text = port.clause.body.text
    suffix_start = min((text.index(token) for token in (" stride", "=") if token in text), default=len(text))
    shape_text = f"[{', '.join(map(str, shape))}]" if shape else ""
    return f"{port.clause.kind} {port.name}: {format_name}{shape_text} {text[suffix_start:].strip()}".rstrip()


class _ExecutedVerification(Verification):
    """The verification of a program whose symbolic `result` is already known."""

    def __init__(self, bindings: PortBindings, options: Options, result: SymbolicResult | None) -> None:
        super().__init__("", bindings, options, lists_unconstrained=False)
        self._result = result

    def execute_symbolically(self) -> SymbolicResult:
        if self._result is None:
            return super().execute_symbolically()
        self.context.statistics.notes += self._result.notes
        return self._result


def verify_candidate(
    bindings: PortBindings, options: Options, result: SymbolicResult | None = None
) -> Verification | None:
    """Verify the generated claim in `bindings` with `options`. Raise `Undecided` on timeout.

    Return the verification if the claim is proved or an `expect` is false, which sets its `failure`.
    Return None if the claim is invalid or is refuted for another reason. `result` is the symbolic result of
    `bindings`, if it is known.
    """
    try:
        verification = _ExecutedVerification(bindings, options, result)
        report = verification.verify_claim()
    except Error:
        return None
    if report.verdict == "undecided":
        raise Undecided(str(report.reason))
    return verification if report or verification.failure else None


def format_number(value: Fraction | float) -> str:
    """Format `value` exactly, as an expression of the claim language."""
    if isinstance(value, float):
        return "-0.0" if value == 0 else format_value(value)
    decimal_text = format_value(value)
    if len(decimal_text) <= 8 and (value.denominator < 32 or value.numerator.bit_count() > 1):
        return decimal_text
    exponent = (value.numerator & -value.numerator).bit_length() - value.denominator.bit_length()
    odd_factor = value / Fraction(2) ** exponent
    if abs(odd_factor) != 1 and len(decimal_text) <= 12:
        return decimal_text
    return {1: "", -1: "-"}.get(odd_factor, f"{odd_factor} * ") + f"2 ** {exponent}"  # type: ignore[call-overload,no-any-return]


def parenthesize_operand(text: str) -> str:
    """Enclose the expression `text` in parentheses, unless it is a name, a subscript or a call."""
    is_primary = isinstance(ast.parse(text, mode="eval").body, ast.Name | ast.Subscript | ast.Call)
    return text if is_primary else f"({text})"


def format_product(text: str, factor: Fraction) -> str:
    """Return an expression for the operand `text` multiplied by `factor`."""
    return {1: text, -1: f"-{text}"}.get(factor, f"{text} * {format_number(factor)}")  # type: ignore[call-overload,no-any-return]
