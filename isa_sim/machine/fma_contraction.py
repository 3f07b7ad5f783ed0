"""Finds the operation that produced a value, for an assembler that may fuse it with the value's consumer.

The producer wraps its result in an annotation node, which follows the value through registers and memory.
"""

from collections import Counter
from collections.abc import Container, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import Any, NamedTuple

from isa_sim.ir.graph import Node, intern_node
from isa_sim.ir.integers import ONE, ZERO, Int, Variable, all_ones, annotate_value, build_fields, select
from isa_sim.numbers import decoding, reals
from isa_sim.numbers.formats import FloatFormat
from isa_sim.numbers.reals import Real

# Annotation kinds. Any other kind is a label from a spec, whose annotation is the sum of two operands.
UNROUNDED = "<unrounded>"  # the annotation is the result before rounding
COPY = "<copy>"  # the annotation is the decoded operand that the value is a copy of
_MAX_LINEAR_NODES = 64


class _AnnotationTag(NamedTuple):
    """The data of the node that `annotate_result` returns."""

    kind: str
    format: FloatFormat


class Producer(NamedTuple):
    """The annotated operation that may have produced a value."""

    condition: Int  # whether the value comes from an annotated operation
    sign: Int  # the sign bit of that operation's result
    values: tuple[Real, ...]  # the unrounded result, or the two operands


class _Provenance(NamedTuple):
    """The immediate sources of a float's magnitude bits."""

    sources: tuple[Int, ...]  # the magnitudes that it may be a copy of
    condition: Int | None = None  # selects between two sources
    annotated_node: Int | None = None  # the result of `annotate_result` that wraps a single source


def annotate_result(fmt: FloatFormat, encoding: Int, kind: str, annotation: Real) -> Int:
    """Return `encoding` wrapped in a node that carries `annotation` and its `kind`.

    The node has no known bits, because a bit field that folded to a constant would lose the annotation.
    """
    mask = all_ones(fmt.width)
    key = ("annotated", (encoding, annotation), _AnnotationTag(kind, fmt))
    return intern_node(Int(0, mask, mask), key, 0)


def rebuild_annotated(node: Int, args: Sequence[Any]) -> Int:
    """Return the `annotated` `node` with the equivalent `args`. Unlike `rebuild_node`, keep it annotated."""
    encoding: Int = args[0]
    annotation: Real = args[1]
    if not isinstance(node.data, _AnnotationTag):
        return encoding if encoding.is_const else annotate_value(encoding, annotation)
    if node.data.kind == COPY and annotation.op != "decode":  # a constant has no producer
        return encoding
    return annotate_result(node.data.format, encoding, node.data.kind, annotation)


class ProducerSearch:
    """Searches backward from the values of one execution. Each node is visited once for all searches."""

    def __init__(self) -> None:
        self._producers: dict[tuple[FloatFormat, str | None], dict[Int, Producer | None]] = {}
        self._is_input_dependent: dict[Node, bool] = {}

    def find_producer(self, fmt: FloatFormat, encoding: Int, kind: str | None) -> Producer | None:
        """Search backward from `encoding` for annotations of `kind`, or of any kind if `kind` is None.

        The search passes through moves, copies, sign changes and selections.
        """
        producers = self._producers.setdefault((fmt, kind), {})
        for magnitude, provenance in _trace_provenance(fmt, encoding, producers).items():
            sources = [producers[source] for source in provenance.sources]
            producers[magnitude] = _derive_producer(fmt, kind, provenance, sources)
        return producers[decoding.extract_magnitude(fmt, encoding)]

    def find_unrounded(self, fmt: FloatFormat, encoding: Int) -> tuple[Int, Real] | None:
        """Return the condition that `encoding` is a rounded product, and the exact product with its sign."""
        if (producer := self.find_producer(fmt, encoding, UNROUNDED)) is None:
            return None
        (product,), sign = producer.values, decoding.extract_sign(fmt, encoding)
        # An unchanged product is the same node as the claim's, so the solver needs no second multiplier.
        return producer.condition, product if sign is producer.sign else reals.replace_sign(product, sign)

    def is_input_independent(self, encoding: Int) -> bool:
        """Return whether `encoding` is computed from constants and unspecified values only.

        Constant folding cannot detect this, because it does not fold through annotations.
        """
        is_dependent = self._is_input_dependent
        path: list[Node] = [] if encoding in is_dependent else [encoding]
        while path:
            node = path[-1]
            args = node.args[:1] if node.op == "annotated" else node.args
            is_input = node.op in ("lane", "load") or (
                node.op == "var" and node.get_data(Variable).kind != "open"
            )
            if is_input or any(map(is_dependent.get, args)):
                is_dependent |= dict.fromkeys(path, True)
                break
            if unvisited := [arg for arg in args if arg not in is_dependent]:
                path.append(min(unvisited, key=attrgetter("serial")))  # inputs are the oldest nodes
            else:
                is_dependent[path.pop()] = False
        return not is_dependent[encoding]


def _derive_producer(
    fmt: FloatFormat, kind: str | None, provenance: _Provenance, sources: list[Producer | None]
) -> Producer | None:
    """Return the producer of `kind` of a magnitude with `provenance`, from those of its `sources`."""
    node = provenance.annotated_node
    if node is not None and kind in (None, node.get_data(_AnnotationTag).kind):
        values = () if kind is None else node.args[1:] if kind == UNROUNDED else node.args[1].args
        return Producer(ONE, decoding.extract_sign(fmt, node), values)
    if provenance.condition is not None:
        return _select_producer(provenance.condition, *sources)
    if node is not None and sources[0] and sources[0].sign is decoding.extract_sign(fmt, node.args[0]):
        return sources[0]._replace(sign=decoding.extract_sign(fmt, node))  # the same bit
    return sources[0] if sources else None


def may_be_copy(fmt: FloatFormat, encoding: Int, value: Real) -> bool:
    """Return whether `encoding` and `value` may be copies of one non-constant magnitude, ignoring signs."""
    if value.op == "real_select":
        return any(may_be_copy(fmt, encoding, arm) for arm in value.args[1:])
    if value.op != "decode":
        return False
    common_sources = _trace_provenance(fmt, encoding).keys() & _trace_provenance(fmt, value.args[0]).keys()
    return any(not magnitude.is_const for magnitude in common_sources)


def _trace_provenance(
    fmt: FloatFormat, encoding: Int, excluded: Container[Int] = ()
) -> dict[Int, _Provenance]:
    """Return the provenance of the magnitude of `encoding` and of its transitive sources, sources first.

    The search does not enter the magnitudes in `excluded`.
    """
    provenances: dict[Int, _Provenance] = {}
    root = decoding.extract_magnitude(fmt, encoding)
    stack = [] if root in excluded else [root]
    while stack:
        provenance = _find_provenance(fmt, stack[-1])
        unvisited = [
            source for source in provenance.sources if source not in provenances and source not in excluded
        ]
        if unvisited:
            stack += unvisited
        else:
            provenances[stack.pop()] = provenance
    return provenances


@lru_cache(1024)
def _find_provenance(fmt: FloatFormat, magnitude: Int) -> _Provenance:
    if selection := _match_selection(magnitude):
        return _Provenance(selection[1:], condition=selection[0])
    terms = _get_linear_terms(magnitude, fmt.magnitude_bits)
    if list(terms.values()) != [1]:
        return _Provenance(())
    (node,) = terms
    if isinstance(node.data, _AnnotationTag) and node.data.format == fmt:
        wrapped = node.args[1].args[0] if node.data.kind == COPY else node.args[0]
        return _Provenance((decoding.extract_magnitude(fmt, wrapped),), annotated_node=node)
    source = node & all_ones(fmt.magnitude_bits)
    return _Provenance(() if source is magnitude else (source,))


def _select_producer(condition: Int, if_true: Producer | None, if_false: Producer | None) -> Producer | None:
    if if_true is None or if_false is None:
        if if_true is not None:
            return if_true._replace(condition=select(condition, if_true.condition, ZERO))
        return if_false and if_false._replace(condition=select(condition, ZERO, if_false.condition))
    values = tuple(
        reals.select_real(condition, x, y) for x, y in zip(if_true.values, if_false.values, strict=True)
    )
    return Producer(
        select(condition, if_true.condition, if_false.condition),
        select(condition, if_true.sign, if_false.sign),
        values,
    )


def _get_linear_terms(root: Int, width: int) -> dict[Int, int]:
    """Return `root` modulo 2**`width` as a coefficient for each node, so that `(x + y) - y` is `x`."""
    mask, terms, worklist = all_ones(width), Counter[Int](), [(root, 1)]
    for _ in range(_MAX_LINEAR_NODES):
        if not worklist:
            return {node: factor & mask for node, factor in terms.items() if factor & mask}
        node, factor = worklist.pop()
        if node.op in ("add", "sub"):
            worklist += [(node.args[0], factor), (node.args[1], factor if node.op == "add" else -factor)]
        elif node.op in ("fields", "signed") and (node & mask) is (node.args[0] & mask):
            worklist.append((node.args[0], factor))
        elif node.is_const:
            terms[ONE] += factor * node.lo
        else:
            terms[node] += factor
    return {}


def _match_selection(value: Int) -> tuple[Int, Int, Int] | None:
    """Return the condition and both arms if `value` is a `select` node, or has bit fields of one."""
    if value.op == "select":
        return value.args
    selection = (
        next((source for source in value.args if source.op == "select"), None)
        if value.op == "fields"
        else None
    )
    if selection is None:
        return None
    condition = selection.args[0]
    if_true, if_false = (
        build_fields(
            [
                source.args[arm] if source.op == "select" and source.args[0] is condition else source
                for source in value.args
            ],
            value.field_layout,
        )
        for arm in (1, 2)
    )
    return condition, if_true, if_false
