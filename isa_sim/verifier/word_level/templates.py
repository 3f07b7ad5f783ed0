"""Templates: IR expressions over placeholders, which all subgraphs of the same shape share.

A fact about a template is proved once and then applies to each element of a block.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from isa_sim.ir.graph import Node, sort_topologically
from isa_sim.ir.integers import Int, build_variable
from isa_sim.numbers.formats import Format
from isa_sim.numbers.operations import rebuild_node
from isa_sim.numbers.variables import FormattedVariable

MAX_WORD_COUNT = 3
_MAX_LEAF_COUNT = 10


@dataclass(frozen=True, kw_only=True)
class Placeholder(FormattedVariable):
    """The parameter number `index` of a template. Its `kind` is "open" for an unspecified value."""

    index: int


@lru_cache(1024)
def build_placeholder(index: int, fmt: Format, is_unspecified: bool = False) -> Int:
    return build_variable(
        Placeholder(f"${index}", fmt.width, "open" if is_unspecified else "internal", format=fmt, index=index)
    )


def get_placeholder_data(node: Int) -> Placeholder:
    return node.get_data(Placeholder)


class Term(NamedTuple):
    """A template and the node that each of its placeholders represents.

    A *word* is a leaf that carries data: an input, a rounded result or an extremum. The other leaves are
    unspecified values. Words come first, in the order of their creation.
    """

    template: Any
    leaves: tuple[Int, ...]
    word_count: int

    @property
    def words(self) -> tuple[Int, ...]:
        return self.leaves[: self.word_count]


def rewrite_node[N: Node](root: N, rewritten: dict[Any, Any]) -> N:
    """Return `root` with the substitutions in `rewritten`, to which every visited node is added."""
    for node in sort_topologically([root], rewritten):
        rewritten[node] = rebuild_node(node, [rewritten[arg] for arg in node.args])
    return rewritten[root]  # type: ignore[no-any-return]


class TemplateTable:
    """A builder of terms that constructs IR nodes only once for each distinct shape."""

    def __init__(self) -> None:
        self._placeholders: dict[Node, tuple[Int, ...]] = {}
        self._renamed: dict[tuple[Any, ...], dict[Node, Node]] = {}
        self._shapes: dict[tuple[Any, ...], tuple[Node, tuple[int, ...] | None]] = {}
        self._unspecified_leaves: set[Int] = set()
        self._instances: dict[tuple[Int, ...], dict[Node, Node]] = {}

    def create_leaf(self, node: Int, fmt: Format, is_unspecified: bool = False) -> Term:
        """Return the term that consists of the single leaf `node`, which is an encoding of `fmt`."""
        if is_unspecified:
            self._unspecified_leaves.add(node)
        return Term(build_placeholder(0, fmt, is_unspecified), (node,), 0 if is_unspecified else 1)

    def find_placeholders(self, template: Node) -> tuple[Int, ...]:
        """Return the placeholders in `template`, sorted by index."""
        cache = self._placeholders
        for node in sort_topologically([template], cache) if template not in cache else ():
            placeholders = {node} if node.op == "var" else {item for arg in node.args for item in cache[arg]}
            cache[node] = tuple(sorted(placeholders, key=lambda item: get_placeholder_data(item).index))
        return cache[template]

    def _renumber_placeholders[N: Node](self, template: N, indices: Sequence[int]) -> N:
        """Return `template` with its placeholders renumbered to `indices`."""
        old = self.find_placeholders(template)
        new = tuple(
            build_placeholder(index, data.format, data.kind == "open")
            for index, data in zip(indices, map(get_placeholder_data, old), strict=True)
        )
        if old == new:
            return template
        return rewrite_node(template, self._renamed.setdefault((old, new), dict(zip(old, new, strict=True))))

    def _compact_template(self, template: Node) -> tuple[Node, tuple[int, ...]]:
        """Return `template` with consecutive placeholder indices, and the indices that they had."""
        indices = tuple(get_placeholder_data(node).index for node in self.find_placeholders(template))
        return self._renumber_placeholders(template, range(len(indices))), indices

    def create_term(self, template: Node, leaves: Sequence[Int]) -> Term:
        """Return the term of `template`, in which placeholder k is `leaves[k]`. Unused leaves are dropped."""
        template, indices = self._compact_template(template)
        return self._select_leaves(template, leaves, indices)

    def _select_leaves(self, template: Node, leaves: Sequence[Int], indices: Sequence[int]) -> Term:
        used_leaves = tuple([leaves[index] for index in indices])
        return Term(template, used_leaves, sum(leaf not in self._unspecified_leaves for leaf in used_leaves))

    def apply_operation(self, node: Node, args: Sequence[Term]) -> Term | None:
        """Apply the operation of `node` to `args`. Return None if the term would have too many leaves."""
        leaves, word_count, positions = args[0].leaves, args[0].word_count, None
        for arg in args:
            if not leaves:
                leaves, word_count = arg.leaves, arg.word_count
            elif arg.leaves and arg.leaves != leaves:
                unspecified = self._unspecified_leaves
                leaf_set = {leaf for arg in args for leaf in arg.leaves}
                word_count = len(leaf_set - unspecified)
                if word_count > MAX_WORD_COUNT or len(leaf_set) > _MAX_LEAF_COUNT:
                    return None
                leaves = tuple(sorted(leaf_set, key=lambda leaf: (leaf in unspecified, leaf.serial)))
                positions = tuple([tuple(map(leaves.index, arg.leaves)) for arg in args])
                break
        key = (node.op, node.data, positions, *[arg.template for arg in args])
        if (shape := self._shapes.get(key)) is None:
            templates = [arg.template for arg in args]
            if positions:
                templates = list(map(self._renumber_placeholders, templates, positions))
            template, indices = self._compact_template(rebuild_node(node, templates))
            shape = self._shapes[key] = template, None if len(indices) == len(leaves) else indices
        if shape[1] is None:
            return Term(shape[0], leaves, word_count)
        return self._select_leaves(shape[0], leaves, shape[1])

    def instantiate_term(self, term: Term, bind_leaf: Callable[[Int, Int], Mapping[Any, Any]]) -> Any:
        """Return the IR node of `term`. `bind_leaf` maps a placeholder and its leaf to substitutions."""
        if not term.leaves:
            return term.template
        if term.leaves not in self._instances:
            pairs = zip(self.find_placeholders(term.template), term.leaves, strict=True)
            self._instances[term.leaves] = {
                old: new for pair in pairs for old, new in bind_leaf(*pair).items()
            }
        return rewrite_node(term.template, self._instances[term.leaves])
