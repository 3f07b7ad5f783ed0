"""Finds the threads and source lines of a launch that store the output elements of a false claim."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from isa_sim.claims.obligations import (
    ClaimElement,
    StoreSite,
    SymbolicResult,
    build_claim_evaluator,
    find_output_comparisons,
)
from isa_sim.claims.port_bindings import PortBindings
from isa_sim.claims.ports import Port
from isa_sim.ir.demanded_bits import find_variables
from isa_sim.ir.integers import Int
from isa_sim.language import values
from isa_sim.numbers.operations import substitute_nodes

_MAX_STORES = 4


class OutputStore(NamedTuple):
    """The last store to the output `element`, such as `y[3]`. `site` is None if no thread stores it."""

    element: str
    site: StoreSite | None

    def format_lines(self) -> list[str]:
        if self.site is None:
            return [f"no thread stores {self.element}"]
        location = self.site.location
        return [
            f"{self.site.thread_name} stores {self.element} at {location.file}:{location.line}",
            f"  {location.text.strip()}",
        ]

    def to_json(self) -> dict[str, Any]:
        site = {"at": str(self.site.location), **self.site.thread._asdict()} if self.site else {}
        return {"element": self.element, **site}


def find_output_stores(
    bindings: PortBindings, result: SymbolicResult, element: ClaimElement, evaluate: Callable[[Int], Int]
) -> list[OutputStore]:
    """Return the stores of `result` behind the false `element`, in the model that `evaluate` substitutes."""
    if not result.has_launch:
        return []
    outputs = _list_compared_outputs(bindings, result, element, evaluate)
    return find_last_stores(result, outputs[:_MAX_STORES], evaluate)


def find_last_stores(
    result: SymbolicResult, outputs: Sequence[tuple[Port, int]], evaluate: Callable[[Int], Int]
) -> list[OutputStore]:
    """Return the last store of `result` to each of `outputs`, in the model that `evaluate` substitutes."""
    stores = []
    for port, index in outputs:
        if (sites := result.find_stores(port, index)) is not None:
            last_site = next((site for site in sites if evaluate(site.condition).lo), None)
            stores.append(OutputStore(port.format_label(index), last_site))
    return stores


def _list_compared_outputs(
    bindings: PortBindings, result: SymbolicResult, element: ClaimElement, evaluate: Callable[[Int], Int]
) -> list[tuple[Port, int]]:
    """Return the outputs in the first false comparison of `element`, or else all that `element` reads.

    The claim is evaluated on placeholders, because different outputs of `result` can be one node.
    """
    placeholders = {
        port: [port.build_element_variable(index) for index in range(port.element_count)]
        for port in result.outputs
    }
    positions = {
        node: (port, index) for port in placeholders for index, node in enumerate(placeholders[port])
    }
    abstract_result = SymbolicResult(placeholders, [])

    def list_outputs(condition: Int) -> list[Int]:
        return [node for node in find_variables([condition]) if node in positions]

    def is_true(condition: Int) -> bool:
        outputs = {node: positions[node] for node in list_outputs(condition)}
        encodings = {node: evaluate(result.outputs[port][index]) for node, (port, index) in outputs.items()}
        return bool(evaluate(substitute_nodes([condition], encodings)[0]).lo)

    for comparison in find_output_comparisons(element, bindings, abstract_result):
        if is_true(comparison.guard) and not is_true(comparison.condition):
            condition, actual_names = comparison.condition, re.findall(r"\w+", comparison.actual.text)
            break
    else:
        evaluator = build_claim_evaluator(bindings, abstract_result)
        claim_value = evaluator.evaluate_fragment(element.clause.body, element.indices, element.node)
        condition, actual_names = values.require_condition(claim_value), []

    def get_rank(position: tuple[Port, int]) -> tuple[int, int]:
        port, index = position
        return [*actual_names, port.name].index(port.name), index

    return sorted((positions[node] for node in list_outputs(condition)), key=get_rank)
