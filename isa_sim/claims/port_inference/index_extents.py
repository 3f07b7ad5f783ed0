"""Inference of the shapes of array ports from the indices with which a claim reads them."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NoReturn

from isa_sim.claims.clauses import Clause
from isa_sim.claims.evaluator import ClaimEvaluator
from isa_sim.claims.port_bindings import build_port_value
from isa_sim.claims.port_inference.claim_usage import ClaimUsage
from isa_sim.claims.ports import Port
from isa_sim.ir.integers import Variable, build_variable
from isa_sim.language import values
from isa_sim.language.expressions import Scope
from isa_sim.language.values import EncodedValue, PortArray, Value
from isa_sim.numbers.formats import Format
from isa_sim.support import limits
from isa_sim.support.errors import Error, locate_errors

_MAX_WAVE_SIZE = 64


def build_size_error(port: Port, reason: str, rank: int = 1) -> Error:
    """Return the error for `port`, whose size cannot be inferred for `reason`."""
    shape_text = "[ROWS, COLUMNS]" if rank == 2 else "[N]"
    return Error(
        f"cannot infer the size of `{port.name}`: {reason}",
        port.clause.body.location,
        f"State it in the clause `{port.format_clause(shape_text=shape_text)}`.",
    )


@dataclass
class _Extent:
    """The indices of the unsized `port` that the clauses have used, for each axis."""

    port: Port
    indices: list[set[int]]
    is_implicit: bool = False  # whether the implicit index `i` ranges over the port
    encodings: dict[tuple[int, ...], EncodedValue] = field(default_factory=dict)

    def build_shape(self) -> tuple[int, ...]:
        if not all(self.indices):
            raise build_size_error(self.port, "the claim reads none of its elements", len(self.indices))
        shape = tuple(max(indices) + 1 for indices in self.indices)
        if len(shape) == 2 and len(self.indices[1]) < shape[1]:
            raise build_size_error(self.port, "the claim reads only some of its columns", 2)
        return shape


class _UnsizedArray(PortArray):
    """The value of an unsized port, after the leading indices `prefix`."""

    def __init__(self, extent: _Extent, prefix: tuple[int, ...] = ()) -> None:
        vars(self).update(name=extent.port.name, shape=(), start=0)
        self.extent, self.prefix = extent, prefix

    def __len__(self) -> NoReturn:
        raise build_size_error(self.extent.port, "the claim uses it as a whole", len(self.extent.indices))

    def select_item(self, index: int) -> Value:
        extent, indices = self.extent, (*self.prefix, index)
        if len(indices) < len(extent.indices):
            return _UnsizedArray(extent, indices)
        if indices not in extent.encodings:
            fmt = extent.port.format
            variable = build_variable(Variable(f"{self.name}{list(indices)}", fmt.width))
            extent.encodings[indices] = EncodedValue(fmt, variable)
        return extent.encodings[indices]


class _ExtentEvaluator(ClaimEvaluator):
    """Evaluates clauses, and records each index of an `_UnsizedArray`."""

    has_implicit_index = False

    def evaluate_subscript(self, container: Value, index_node: ast.expr, scope: Scope) -> Value:
        if not isinstance(container, _UnsizedArray):
            return super().evaluate_subscript(container, index_node, scope)
        extent, index = container.extent, values.require_integer(self.evaluate_node(index_node, scope))
        if index.is_const and index.lo < 0:
            raise Error(f"index {index.lo} of `{container.name}` is negative")
        if index.lo < 0 or index.hi >= (
            limits.MAX_PORT_ELEMENTS if index.is_const else limits.MAX_CLAIM_ELEMENTS
        ):
            reason = f"an index ranges from {index.lo} to {index.hi}"
            raise build_size_error(extent.port, reason, len(extent.indices))
        extent.indices[len(container.prefix)].update(range(index.lo, index.hi + 1))
        if self.has_implicit_index and isinstance(index_node, ast.Name) and len(extent.indices) == 1:
            extent.is_implicit |= index_node.id == "i"
        return container.select_item(index.hi)

    def record_clause(self, clause: Clause, has_implicit_index: bool) -> bool:
        """Evaluate `clause`. Return False if no sized port determines the range of its implicit index."""
        if has_implicit_index and self.infer_index_range(clause.body) is None:
            return False
        self.has_implicit_index = has_implicit_index
        for node, indices in self.iter_elements(clause.body):
            self.domain_errors = []
            with locate_errors(clause.body.location):
                self.evaluate_fragment(clause.body, indices, node)
        return True


def infer_shapes(
    ports: Sequence[Port], ranks: Mapping[str, int], usage: ClaimUsage, custom_formats: Mapping[str, Format]
) -> dict[str, tuple[int, ...]]:
    """Return the shape of each of `ports` whose name is in `ranks`, which gives its number of axes.

    A port that the implicit index `i` ranges over has the length of the sized ports that `i` indexes. Any
    other port ends after the last element that a clause reads.
    """
    extents = {
        port.name: _Extent(port, [set() for _ in range(ranks[port.name])])
        for port in ports
        if port.name in ranks
    }
    shapes: dict[str, tuple[int, ...]] = {}
    pending = [clause for clause, names in usage.names_by_clause.items() if not names.isdisjoint(ranks)]

    def build_value(port: Port) -> Value:
        if port.name in extents and port.name not in shapes:
            return _UnsizedArray(extents[port.name])
        port = replace(port, shape=shapes.get(port.name, port.shape))
        return build_port_value(port, port.build_element_variable)

    def get_address(name: str) -> Value:
        return build_variable(Variable(f"addr({name})", 64))

    while pending:
        names = {**custom_formats, **usage.definitions, **{port.name: build_value(port) for port in ports}}
        evaluator = _ExtentEvaluator(names, _MAX_WAVE_SIZE, get_address)
        remaining = [
            clause
            for clause in pending
            if not evaluator.record_clause(clause, "i" in usage.names_by_clause[clause] and "i" not in names)
        ]
        sized = [name for name, extent in extents.items() if extent.is_implicit and name not in shapes]
        # An `expect` must not cover only the elements that another clause happens to read.
        if not sized and all(clause.kind != "expect" for clause in remaining):
            sized = [name for name, extent in extents.items() if all(extent.indices) and name not in shapes]
        if remaining and not sized:
            clause = next((clause for clause in remaining if clause.kind == "expect"), remaining[0])
            candidates = [name for name in extents if name in usage.names_by_clause[clause]]
            name = next((name for name in candidates if name not in shapes), candidates[0])
            error = build_size_error(extents[name].port, "no port that `i` indexes has a size", ranks[name])
            error.hint = f"{str(error.hint)[:-1]}, or end the claim with `for i in range(N)`."
            raise error
        shapes |= {name: extents[name].build_shape() for name in sized}
        pending = remaining
    return {name: extent.build_shape() for name, extent in extents.items() if name not in shapes} | shapes
