"""Evaluation of claims, which can refer to ports, `let` definitions, the implicit index `i` and lanes."""

import ast
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice

from isa_sim.claims.caching_evaluator import CachingEvaluator
from isa_sim.claims.clauses import Clauses
from isa_sim.claims.let_definitions import LetDefinition
from isa_sim.claims.memoization import EvaluationCache
from isa_sim.ir.integers import Int, build_lane_index, less_than, read_from_lane
from isa_sim.language import values
from isa_sim.language.expressions import Scope
from isa_sim.language.source_fragment import SourceFragment
from isa_sim.language.values import EncodedValue, PortArray, Value
from isa_sim.numbers.operations import rebuild_node
from isa_sim.numbers.reals import Real
from isa_sim.support import limits
from isa_sim.support.errors import Error, locate_errors

_LET_PATTERN = re.compile(r"([A-Za-z_]\w*)\s*(?:\(([\w\s,]*)\))?\s*=(?!=)", re.ASCII)


@dataclass(frozen=True)
class UnavailableName:
    """A placeholder for a name that is defined, but that the current clause must not use."""

    reason: str  # follows the name in the error message


def parse_lets(clauses: Clauses, reserved_names: set[str]) -> dict[str, LetDefinition]:
    """Return the `let` definitions in `clauses` by name. No name may be in `reserved_names`."""
    definitions: dict[str, LetDefinition] = {}
    for clause in clauses.get_by_kind("let"):
        match = _LET_PATTERN.match(clause.body.text)
        if not match:
            raise Error("invalid `let`: expected `NAME = EXPR` or `NAME(a, b) = EXPR`", clause.body.location)
        name = match[1]
        if name in definitions or name in reserved_names:
            raise Error(
                f"duplicate name `{name}`: a port, format or `let` with this name is already defined",
                clause.body.slice_text(0, match.end(1)).location,
            )
        parameters = None if match[2] is None else tuple(re.findall(r"\w+", match[2]))
        definitions[name] = LetDefinition(parameters, clause.body.slice_text(match.end()))
        _ = definitions[name].body.expression  # report a syntax error even if the definition is unused
    return definitions


def _apply_quantifier(name: str, combine: Callable[[Value], Value], items: Value, /) -> Value:
    if not len(values.require_sequence(items)):
        raise Error(
            f"vacuous `{name}`: its argument is empty, so it covers no element",
            hint="Check the range of its loop.",
        )
    return combine(items)


class ClaimEvaluator(CachingEvaluator):
    """Evaluates claim expressions.

    Evaluators with the same `names` may share a `cache`. It holds no result that uses `private_names`.
    """

    def __init__(
        self,
        names: Scope,
        wave_size: int,
        get_address: Callable[[str], Int | int],
        private_names: Scope | None = None,
        cache: EvaluationCache | None = None,
    ) -> None:
        lane_names = {"lane": build_lane_index(wave_size)} if wave_size > 1 else {}
        super().__init__(lane_names | names, cache or EvaluationCache())
        for name in {"all", "any"} - names.keys():
            self.names[name] = self.shared_names[name] = partial(_apply_quantifier, name, self.names[name])
        self.names |= private_names or {}
        self._wave_size, self._get_address = wave_size, get_address

    def evaluate_condition(self, node: ast.expr, scope: Scope) -> Int | bool:
        """Evaluate `node` as a condition. Unlike in Python, it must be a truth value or a single bit."""
        value = self.evaluate_node(node, scope)
        if isinstance(node, ast.Constant) and type(value) is int:
            raise Error(
                "expected true or false, got an integer",
                self.fragment.locate_node(node),
                "Use a comparison, such as `x != 0`.",
            )
        condition = self.require_condition(node, value)
        return bool(value) if isinstance(value, int) else condition

    def on_Name(self, node: ast.Name, scope: Scope) -> Value:
        if node.id == "i" and "i" not in self.names:
            hint = "Index a port with it directly, as in `y[i]`, or add `for i in range(N)`."
            raise Error("cannot infer the range of `i`", hint=hint)
        value = super().on_Name(node, scope)
        if isinstance(value, UnavailableName):
            raise Error(f"`{node.id}` {value.reason}")
        return self.resolve_let(node, value, scope) if isinstance(value, LetDefinition) else value

    def on_Call(self, node: ast.Call, scope: Scope) -> Value:
        name = node.func.id if isinstance(node.func, ast.Name) and node.func.id not in self.names else None
        if name == "addr" and len(node.args) == 1 and not node.keywords:
            return self._get_address(self.fragment.get_node_text(node.args[0]))
        if name == "at" and self._wave_size > 1:
            return self._evaluate_in_lane(node, scope)
        return super().on_Call(node, scope)

    def _evaluate_in_lane(self, node: ast.Call, scope: Scope) -> Value:
        """Evaluate the call `node`, which is `at(EXPR, LANE)`."""
        if len(node.args) != 2 or node.keywords:
            raise Error("`at` takes two positional arguments: an expression and a lane index")
        # A domain error in the source lane applies under the guard of the current lane.
        source_lane = values.require_integer(self.evaluate_node(node.args[1], scope))
        entry = self.capture_evaluation(partial(self.evaluate_node, node.args[0], scope))
        entry.domain_errors = [
            error._replace(condition=read_from_lane(error.condition, source_lane, self._wave_size))
            for error in entry.domain_errors
        ]
        value = self.use_entry(entry)
        self.record_domain_error(
            less_than(source_lane, 0) | less_than(self._wave_size - 1, source_lane),
            f"the lane index of `at` is outside 0..{self._wave_size - 1}",
        )
        return self._read_from_lane(value, source_lane)

    def _read_from_lane(self, value: Value, lane: Int) -> Value:
        if isinstance(value, EncodedValue):
            return EncodedValue(value.format, self._read_from_lane(value.encoding, lane))
        if isinstance(value, Real):
            return rebuild_node(value, [self._read_from_lane(arg, lane) for arg in value.args])
        return read_from_lane(values.require_integer(value), values.require_integer(lane), self._wave_size)

    def iter_elements(self, fragment: SourceFragment) -> Iterator[tuple[ast.expr, Scope]]:
        """Yield the expression of the clause body `fragment` with each assignment of its indices."""
        node = root = fragment.expression
        scopes = [Scope()]
        if isinstance(root, ast.GeneratorExp):
            with self.enter_fragment(fragment):
                node = root.elt
                scopes = list(
                    islice(self.iter_loop_scopes(root.generators, {}), limits.MAX_CLAIM_ELEMENTS + 1)
                )
        is_index_bound = "i" in self.names or (scopes and "i" in scopes[0])
        indices = None if is_index_bound else self.infer_index_range(fragment)
        with locate_errors(fragment.location):
            element_count = len(scopes) * (1 if indices is None else len(indices))
            limits.check_limit(element_count, limits.MAX_CLAIM_ELEMENTS, "elements in a claim")
            if not element_count:
                raise Error("vacuous clause: its index range is empty, so it covers no element")
        for scope in scopes:
            yield from ((node, scope | {"i": index}) for index in indices) if indices else [(node, scope)]

    def infer_index_range(self, fragment: SourceFragment) -> range | None:
        """Return the range of the implicit index `i` in `fragment`, or None if it indexes no port."""
        nodes, port_names_by_length = self.find_reachable_nodes(fragment), dict[int, str]()
        # An `i` that a comprehension binds is local to that comprehension.
        loops = [node for node in nodes if isinstance(node, ast.ListComp | ast.GeneratorExp)]
        binding_loops = [
            loop for loop in loops if any(_is_implicit_index(clause.target) for clause in loop.generators)
        ]
        shadowed_nodes = {
            node for loop in binding_loops for node in self.find_reachable_nodes(fragment, loop)
        }
        for node in nodes:
            if (
                isinstance(node, ast.Subscript)
                and isinstance(node.value, ast.Name)
                and node not in shadowed_nodes
                and isinstance(port := self.names.get(node.value.id), PortArray)
            ):
                index_nodes = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
                port_names_by_length |= {
                    length: port.name
                    for index_node, length in zip(index_nodes, port.shape, strict=False)
                    if _is_implicit_index(index_node)
                }
        if len(port_names_by_length) > 1:
            ports = " and ".join(f"`{name}` ({length})" for length, name in port_names_by_length.items())
            raise Error(
                f"`i` indexes {ports}, which differ in length", fragment.location, "Add `for i in range(N)`."
            )
        return range(*port_names_by_length) if port_names_by_length else None


def _is_implicit_index(node: ast.AST) -> bool:
    return isinstance(node, ast.Name) and node.id == "i"
