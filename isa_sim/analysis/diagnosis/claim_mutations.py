"""Small mutations of a refuted claim that may make it true, in order of decreasing likelihood."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

from isa_sim.analysis.clause_rewriting import (
    format_number,
    format_port_clause,
    format_product,
    parenthesize_operand,
)
from isa_sim.analysis.failure_set import FailureSet
from isa_sim.claims.clauses import Clause
from isa_sim.claims.evaluator import parse_lets
from isa_sim.claims.obligations import find_output_comparisons
from isa_sim.claims.ports import Port
from isa_sim.ir.demanded_bits import compute_support
from isa_sim.language import values
from isa_sim.language.source_fragment import SourceFragment
from isa_sim.numbers.formats import FLOAT_FORMATS, FloatFormat, Format, IntegerFormat, find_format
from isa_sim.numbers.softfloat import evaluate_constant

_ROUNDING_DESCRIPTIONS = {
    "even": "rounding to nearest even",
    "away": "rounding ties away from zero",
    "zero": "rounding toward zero",
    "down": "rounding down",
    "up": "rounding up",
}
_MAX_REORDERED_ELEMENTS = 256
_OVERFLOW_KEYWORDS = ("saturate", "wrap", "overflow")


@dataclass(frozen=True)
class Mutation:
    """A change to a claim: the new text of existing clauses, and clauses to add."""

    description: str
    changes: dict[Clause, str] = field(default_factory=dict)
    added_clauses: Sequence[str] = ()

    def compose_with(self, successor: Mutation) -> Mutation:
        """Combine this mutation with `successor`, which was derived from the clauses that it produces."""
        originals = {text: clause for clause, text in self.changes.items()}
        changes = {originals.get(str(clause), clause): text for clause, text in successor.changes.items()}
        description = (
            f"{self.description}{',' if successor.added_clauses else ' and'} {successor.description}"
        )
        return Mutation(description, self.changes | changes, [*self.added_clauses, *successor.added_clauses])


class _MutationSite(NamedTuple):
    """An expression within a clause."""

    clause: Clause
    fragment: SourceFragment
    node: ast.expr

    def get_text(self, node: ast.expr | ast.keyword | None = None) -> str:
        """Return the source text of `node`, which defaults to the site's expression."""
        return self.fragment.get_node_text(node or self.node)


def _apply_replacements(replacements: Sequence[tuple[_MutationSite, str]]) -> dict[Clause, str]:
    """Return the new text of each clause after substituting the (site, text) pairs of `replacements`."""
    bodies = {site.clause: site.clause.body.text for site, _ in replacements}
    for site, text in sorted(replacements, key=lambda item: -item[0].node.col_offset):
        start = site.fragment.locate_node(site.node).column - site.clause.body.column
        bodies[site.clause] = (
            bodies[site.clause][:start] + text + bodies[site.clause][start + len(site.get_text()) :]
        )
    return {clause: f"{clause.kind} {body}" for clause, body in bodies.items()}


def _find_mutation_sites(failures: FailureSet) -> list[_MutationSite]:
    """Return every expression in the failing clause of `failures` and in the `let` clauses that it uses."""
    failing_clause, bindings = failures.element.clause, failures.bindings
    lets = zip(bindings.clauses.get_by_kind("let"), parse_lets(bindings.clauses, set()).items(), strict=True)
    used_names = {
        node.id
        for node in bindings.build_evaluator().find_reachable_nodes(failing_clause.body)
        if isinstance(node, ast.Name)
    }
    bodies = [
        (failing_clause, failing_clause.body),
        *((clause, let.body) for clause, (name, let) in lets if name in used_names),
    ]
    nodes = ((clause, body, node) for clause, body in bodies for node in ast.walk(body.expression))
    return [_MutationSite(clause, body, node) for clause, body, node in nodes if isinstance(node, ast.expr)]


def build_reordering_mutation(failures: FailureSet) -> Mutation | None:
    """Reindex an input in the claim of `failures` by the element that each output actually depends on."""
    bindings, elements = failures.bindings, failures.clause_elements
    index_name, *other_names = failures.element.indices or [""]
    is_sequential = [element.indices.get(index_name) for element in elements] == list(range(len(elements)))
    if other_names or not is_sequential or len(elements) > _MAX_REORDERED_ELEMENTS:
        return None
    comparisons = [
        comparison
        for element in elements
        for comparison in find_output_comparisons(element, bindings, failures.symbolic_result)[:1]
    ]
    # The actual values are at the even indices, and the expected values at the odd indices.
    operands = [operand.value for item in comparisons for operand in (item.actual, item.expected)]
    if len(comparisons) < len(elements) or not all(
        isinstance(operand, values.NUMERIC_TYPES) for operand in operands
    ):
        return None
    supports = [compute_support([values.require_number(operand)]) for operand in operands]
    for port in bindings.inputs:
        indices = {bindings.get_input_encoding(port, index): index for index in range(port.element_count)}
        dependencies = [[indices[node] for node in support if node in indices] for support in supports]
        sites = [site for site in _find_mutation_sites(failures) if _is_port_subscript(site.node, port)]
        is_nested = sum(
            _is_port_subscript(inner, port) for site in sites for inner in ast.walk(site.node)
        ) > len(sites)
        is_reordered = dependencies[::2] != dependencies[1::2] and all(
            len(sources) == 1 for sources in dependencies[::2]
        )
        if sites and is_reordered and not is_nested and len(port.shape) == 1:
            order = [sources[0] for sources in dependencies[::2]]
            subscript = index_name if order == list(range(len(order))) else f"{order}[{index_name}]"
            changes = _apply_replacements([(site, f"{port.name}[{subscript}]") for site in sites])
            return Mutation("with another element order", changes)
    return None


def build_exclusion_mutation(failures: FailureSet) -> Mutation | None:
    """Add an `assume` clause that excludes `failures`, if they are a few encodings or input classes."""
    if not (exclusion := failures.find_exclusion()):
        return None
    description, template = exclusion
    name = failures.inputs[0].variable.name.partition("[")[0]
    port = next(port for port in failures.bindings.inputs if port.name == name)
    loops = f" for r in range({port.row_count}) for c in range({port.column_count})" * (len(port.shape) == 2)
    condition = template.format(x=name + ["", "[i]", "[r, c]"][len(port.shape)])
    negation = (
        condition.replace(" in ", " not in ")
        if " in " in condition
        else f"not {parenthesize_operand(condition)}"
    )
    return Mutation(f"unless {name} is {description}", added_clauses=[f"assume {negation}{loops}"])


class MutationGenerator:
    """A generator of mutations to the formats, roundings, scale and offset in the claim of `failures`."""

    def __init__(self, failures: FailureSet) -> None:
        self._failures, self._bindings = failures, failures.bindings
        self._sites = _find_mutation_sites(failures)
        comparison = failures.failing_comparison
        operands = [comparison.actual.value, comparison.expected.value] if comparison else []
        constants = [
            failures.evaluate_at_counterexample(values.require_real(operand))
            for operand in operands
            if isinstance(operand, values.NUMERIC_TYPES)
        ]
        self._actual, self._expected = (
            evaluate_constant(constants[index]) if len(constants) == 2 else None for index in (0, 1)
        )

    def iter_mutations(self) -> Iterator[Mutation]:
        calls = [site for site in self._sites if _is_rounding_call(site.node)]
        for port in self._bindings.ports if self._failures.suggests_wrong_format else ():
            yield from self._iter_format_mutations(port)
        for call in calls:
            yield from self._iter_rounding_mutations(call)
        yield from self._iter_affine_mutations(calls)

    def _iter_format_mutations(self, port: Port) -> Iterator[Mutation]:
        """Change the format of `port`: in its declaration only, then also in the claim's expressions."""
        old_format = port.format
        for name in self._list_alternative_formats(old_format, port):
            changes = {port.clause: format_port_clause(port, name, port.shape)}
            yield Mutation(f"with {port.name} as {name}", changes)
            uses = [
                site
                for site in self._sites
                if isinstance(site.node, ast.Name) and find_format(site.node.id) == old_format
            ]
            if uses:
                yield Mutation(
                    f"with {name} for {old_format.name}",
                    changes | _apply_replacements([(site, name) for site in uses]),
                )

    def _list_alternative_formats(self, fmt: Format, port: Port) -> list[str]:
        """Return the names of the formats of the same width that could replace `fmt` in `port`."""
        if isinstance(fmt, FloatFormat):
            alternatives = [
                other for other in FLOAT_FORMATS.values() if other.width == fmt.width and other != fmt
            ]
            return [
                other.name
                for other in sorted(alternatives, key=lambda other: other.mantissa_bits != fmt.mantissa_bits)
            ]
        if not isinstance(fmt, IntegerFormat) or fmt.width > 64:
            return []
        biases = [0, 1 << fmt.width - 1]
        if isinstance(self._actual, Fraction) and isinstance(self._expected, Fraction):
            delta = (self._expected - self._actual) * (1 if port.is_input else -1)
            biases += [int(bias) % (1 << fmt.width) for bias in [fmt.bias + delta] if bias.denominator == 1]
        names = [f"s{fmt.width}", *(f"u{fmt.width}" + f"b{bias}" * (bias > 0) for bias in biases)]
        return [name for name in dict.fromkeys(names) if name != fmt.name]

    def _iter_rounding_mutations(self, call: _MutationSite) -> Iterator[Mutation]:
        """Change the overflow policy, NaN policy, rounding mode or number of roundings of `call`."""
        assert isinstance(call.node, ast.Call)
        format_name, operand = call.get_text(call.node.func), call.get_text(call.node.args[0])
        old_keywords = {str(keyword.arg): call.get_text(keyword.value) for keyword in call.node.keywords}

        def build_mutation(description: str, keywords: dict[str, str], argument: str = operand) -> Mutation:
            arguments = [argument, *(f"{key}={text}" for key, text in keywords.items() if text != '"even"')]
            return Mutation(
                description, _apply_replacements([(call, f"{format_name}({', '.join(arguments)})")])
            )

        base_keywords = {key: text for key, text in old_keywords.items() if key not in _OVERFLOW_KEYWORDS}
        actual = None if self._actual is None else format_number(self._actual)
        overflow_policies = {
            "with saturation": {"saturate": "True"},
            "with no saturation": {},
            "wrapping on overflow": {"wrap": "True"},
            **({f"overflowing to {actual}": {"overflow": actual}} if actual else {}),
        }
        policies = {
            description: base_keywords | keywords
            for description, keywords in overflow_policies.items()
            if base_keywords | keywords != old_keywords
        }
        policies |= {f"with NaN as {actual}": old_keywords | {"nan": actual}} if actual else {}
        yield from (build_mutation(description, keywords) for description, keywords in policies.items())
        modes = [
            mode for mode in _ROUNDING_DESCRIPTIONS if mode != old_keywords.get("round", "even").strip("\"'")
        ]
        yield from (
            build_mutation(_ROUNDING_DESCRIPTIONS[mode], old_keywords | {"round": f'"{mode}"'})
            for mode in modes
        )
        for intermediate in ("f16", "bf16", "f32"):
            if intermediate != format_name:
                yield build_mutation(
                    f"rounding twice, via {intermediate}", old_keywords, f"{intermediate}({operand})"
                )
        if isinstance(inner_call := call.node.args[0], ast.Call) and _is_rounding_call(inner_call):
            yield build_mutation("rounding only once", old_keywords, call.get_text(inner_call.args[0]))
        for description, keywords in policies.items():
            yield from (
                build_mutation(
                    f"{_ROUNDING_DESCRIPTIONS[mode]}, {description}", keywords | {"round": f'"{mode}"'}
                )
                for mode in modes
            )

    def _iter_affine_mutations(self, calls: Sequence[_MutationSite]) -> Iterator[Mutation]:
        """Scale the expected value or the operand of one of `calls` by a power of two, or add an offset."""
        comparison, actual, expected = self._failures.failing_comparison, self._actual, self._expected
        expected_site = next(
            (site for site in self._sites if comparison and site.node is comparison.expected.node), None
        )
        if expected_site is None:
            return
        factors = [Fraction(2), Fraction(1, 2), Fraction(-1)]
        if isinstance(actual, Fraction) and isinstance(expected, Fraction) and actual * expected:
            factors.insert(0, actual / expected)
        operand_sites = [call._replace(node=call.node.args[0]) for call in calls]  # type: ignore[attr-defined]
        for factor in dict.fromkeys(factors):
            if abs(factor.numerator * factor.denominator).bit_count() == 1:
                for site in [*operand_sites, expected_site]:
                    text = format_product(parenthesize_operand(site.get_text()), factor)
                    yield Mutation(
                        f"with a factor of {format_number(factor)}", _apply_replacements([(site, text)])
                    )
        if (
            isinstance(actual, Fraction)
            and expected is not None
            and (isinstance(expected, Fraction) or expected == 0)
        ):
            offset = actual - Fraction(expected)
            operand = parenthesize_operand(expected_site.get_text())
            text = f"{operand} {'-+'[offset >= 0]} {format_number(abs(offset))}"
            description = f"with an offset of {format_number(offset)}" if offset else "with -0 as +0"
            yield Mutation(description, _apply_replacements([(expected_site, text)]))


def _is_port_subscript(node: ast.AST, port: Port) -> bool:
    return isinstance(node, ast.Subscript) and isinstance(node.value, ast.Name) and node.value.id == port.name


def _is_rounding_call(node: ast.expr) -> bool:
    """Return whether `node` rounds to a format, as `f16(x)` does."""
    is_call = isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and len(node.args) == 1
    return is_call and find_format(node.func.id) is not None  # type: ignore[attr-defined]
