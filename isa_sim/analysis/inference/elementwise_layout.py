"""Analysis of which input elements each element of a large output depends on."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from isa_sim.analysis.inference.index_fitting import fit_index
from isa_sim.analysis.inference.support_pruning import prune_supports
from isa_sim.claims.port_bindings import PortBindings
from isa_sim.claims.ports import Port
from isa_sim.ir.bits import extract_bits
from isa_sim.ir.demanded_bits import compute_support
from isa_sim.ir.integers import Int, Variable, all_ones, build_constant, build_variable
from isa_sim.numbers.formats import IntegerFormat
from isa_sim.numbers.operations import substitute_nodes

_FIELD_WIDTHS = (1, 2, 4, 8, 16, 32)
_MAX_OPERANDS = 4
_MAX_LISTED_ELEMENTS = 3
_GUARD_SAMPLE_COUNT = 66


class NoClaimError(Exception):
    """An output has no elementwise claim. The message states why."""


class ElementView(NamedTuple):
    """The elements of `port`, each split into elements of `width` bits."""

    port: Port
    width: int

    @property
    def factor(self) -> int:
        return self.port.format.width // self.width

    @property
    def shape(self) -> tuple[int, ...]:
        *rows, columns = self.port.shape or (1,)
        return (*rows, columns * self.factor) if self.port.shape or self.factor > 1 else ()

    def format_element(self, index: str) -> str:
        """Return the expression for the element at the row-major `index`."""
        if len(self.shape) == 2:
            columns, operand = self.shape[1], index if re.fullmatch(r"\w+( // \d+)?", index) else f"({index})"
            is_constant = index.isdigit()
            parts = (
                divmod(int(index), columns)
                if is_constant
                else (f"{operand} {op} {columns}" for op in ("//", "%"))
            )
            index = ", ".join(map(str, parts))
        return f"{self.port.name}[{index}]" if self.shape else self.port.name


class Operand(NamedTuple):
    """An input of the function that computes each output element."""

    view: ElementView
    index_text: str  # of the input element, as an expression in the output's index `i`
    variable: Int  # which represents it in `ElementwiseLayout.function`


@dataclass
class ElementwiseLayout:
    """The first `element_count` elements of `output`, each of which is a `function` of `operands`."""

    output: ElementView
    element_count: int
    operands: list[Operand]
    function: Int
    assumptions: list[Int]  # those that restrict only `operands`
    guards: list[str] = field(default_factory=list)  # the conditions under which an element is not written


class LayoutAnalysis:
    """Finds the layouts of the outputs of `bindings`, under the input conditions `assumptions`."""

    def __init__(self, bindings: PortBindings, assumptions: Sequence[Int]) -> None:
        self._inputs, self._assumptions = bindings.inputs, assumptions
        self._positions = {
            bindings.get_input_encoding(port, index): (port, index)
            for port in bindings.inputs
            for index in range(port.element_count)
        }

    def iter_layouts(
        self, port: Port, encodings: Sequence[Int]
    ) -> Iterator[ElementwiseLayout | NoClaimError]:
        """Yield the layout, or the reason why there is none, for each element width that `port` can have."""
        bounds = self._find_bounds(encodings)
        unbounded = substitute_nodes(encodings, {node: build_constant(node.hi >> 2) for node in bounds})
        narrower = [
            width for width in (32, 16, 8, 4) if width < port.format.width and _is_divisible(port, width)
        ]
        for width in [port.format.width] * (port.format.width <= 64) + narrower:
            view = ElementView(port, width)
            try:
                layout = self._build_layout(view, _split_encodings(view, unbounded))
                elements = _split_encodings(view, encodings[:_GUARD_SAMPLE_COUNT])[: layout.element_count]
                layout.guards = [self._format_guard(elements, node, bounds) for node in bounds]
                yield layout
            except NoClaimError as error:
                yield error

    def _find_bounds(self, encodings: Sequence[Int]) -> list[Int]:
        """Return the integer scalars that mask stores: where one is 0, no element depends on an input."""
        samples = [encodings[0], encodings[len(encodings) // 2]]
        scalars = [
            node
            for node in compute_support(samples)
            if (port := self._positions.get(node, (None,))[0])
            and not port.shape
            and isinstance(port.format, IntegerFormat)
            and port.format.width >= 16
        ]
        return [node for node in scalars if all(self._is_unwritten(item, {node: 0}) for item in samples)]

    def _is_unwritten(self, element: Int, values: Mapping[Int, int]) -> bool:
        """Return whether `element` consists of unspecified bits if the inputs have `values`."""
        constants = {node: build_constant(value) for node, value in values.items()}
        support = compute_support(substitute_nodes([element], constants))
        return bool(support) and self._positions.keys().isdisjoint(support)

    def _format_guard(self, elements: Sequence[Int], bound: Int, bounds: Sequence[Int]) -> str:
        """Return the condition on the scalar `bound` under which the element `i` is not written."""
        thresholds, others = [], {node: node.hi >> 2 for node in bounds}
        for element in elements[:_GUARD_SAMPLE_COUNT]:
            low, high = 0, 1  # the element is unwritten for `low`, and finally written for `high`
            while high < bound.hi >> 2 and self._is_unwritten(element, others | {bound: high}):
                low, high = high, 2 * high
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (
                    (middle, high) if self._is_unwritten(element, others | {bound: middle}) else (low, middle)
                )
            thresholds.append(low)
        name = self._positions[bound][0].name
        if not (index := fit_index(thresholds)):
            raise NoClaimError(
                f"the elements that `{name}` masks are irregular; fix it with `set {name} = VALUE`"
            )
        return f"{index} >= {name}"

    def _build_layout(self, output: ElementView, elements: Sequence[Int]) -> ElementwiseLayout:
        supports = [
            {node: mask for node, mask in compute_support([element]).items() if node in self._positions}
            for element in elements
        ]
        while supports and not supports[-1]:  # a masked tail
            supports.pop()
        if not supports:
            raise NoClaimError(f"no element of `{output.port.name}` depends on an input")
        if any(len({self._positions[node][0] for node in item}) < len(item) for item in supports):
            supports = prune_supports(elements, supports)
        masks_by_port: dict[Port, list[tuple[Int, int]]] = {}
        for index, support in enumerate(supports):
            ports = [self._positions[node][0] for node in support]
            if len(set(ports)) < len(ports) or len(ports) > _MAX_OPERANDS:
                raise NoClaimError(self._describe_dependencies(output, index, support))
            if index and set(ports) != masks_by_port.keys():
                raise NoClaimError(
                    f"{self._describe_dependencies(output, index, support, False)}, unlike "
                    f"{output.format_element('0')}, so the elements are not all computed in the same way"
                )
            for port, item in zip(ports, support.items(), strict=True):
                masks_by_port.setdefault(port, []).append(item)
        operands, replacements = [], {}
        for port, masks in sorted(masks_by_port.items(), key=lambda item: self._inputs.index(item[0])):
            width = next(
                (
                    width
                    for width in _FIELD_WIDTHS
                    if _is_divisible(port, width) and _fits_fields(masks, width)
                ),
                port.format.width,
            )
            view = ElementView(port, width)
            field_indices = [(mask.bit_length() - 1) // width for _, mask in masks]
            index_text = fit_index(
                [
                    self._positions[node][1] * view.factor + k
                    for (node, _), k in zip(masks, field_indices, strict=True)
                ]
            )
            if not index_text:
                raise NoClaimError(
                    f"`{output.port.name}` reads the elements of `{port.name}` in an irregular order"
                )
            variable = build_variable(Variable(f"operand {port.name}", width))
            replacements[masks[0][0]] = variable << field_indices[0] * width
            operands.append(Operand(view, index_text, variable))
        defaults = {node: build_constant(node.variable.default) for node in compute_support(elements[:1])}
        function = substitute_nodes(elements[:1], defaults | replacements)[0]
        assumptions = [
            item for item in self._assumptions if compute_support([item]).keys() <= replacements.keys()
        ]
        return ElementwiseLayout(
            output, len(supports), operands, function, substitute_nodes(assumptions, replacements)
        )

    def _describe_dependencies(
        self, output: ElementView, index: int, support: Mapping[Int, int], is_cause: bool = True
    ) -> str:
        positions = sorted(
            (self._positions[node] for node in support), key=lambda item: (item[0].name, item[1])
        )
        labels = [port.format_label(element) for port, element in positions]
        if len(labels) > _MAX_LISTED_ELEMENTS:
            labels = [*labels[: _MAX_LISTED_ELEMENTS - 1], "...", f"{labels[-1]} ({len(labels):,} elements)"]
        text = f"{output.format_element(str(index))} depends on {', '.join(labels) or 'no input'}"
        return f"the program is not elementwise: {text}" if is_cause else text


def _is_divisible(port: Port, width: int) -> bool:
    """Return whether the elements of `port` can be packed values of `width` bits."""
    return isinstance(port.format, IntegerFormat) and not port.format.bias and port.format.width % width == 0


def _fits_fields(masks: Sequence[tuple[Int, int]], width: int) -> bool:
    """Return whether each mask in `masks` is within one aligned field of `width` bits."""
    return all(not mask & all_ones((mask.bit_length() - 1) // width * width) for _, mask in masks)


def _split_encodings(view: ElementView, encodings: Sequence[Int]) -> list[Int]:
    offsets = range(0, view.port.format.width, view.width)
    return [extract_bits(encoding, offset, view.width) for encoding in encodings for offset in offsets]
