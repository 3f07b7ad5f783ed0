"""Parses C++ with tree-sitter, and navigates its syntax trees."""

from collections.abc import Iterator
from functools import cache

import tree_sitter_cuda
from tree_sitter import Language, Node, Parser

from isa_sim.frontends.cpp.arithmetic import NotConstant


@cache
def _load_language() -> Language:
    return Language(tree_sitter_cuda.language())


def parse_text(text: str) -> Node:
    return Parser(_load_language()).parse(text.encode("ascii", "backslashreplace")).root_node


def parse_expression(text: str) -> Node:
    """Return the syntax tree of the expression `text`. Raise `NotConstant` if it is not one expression."""
    root = parse_text(f"_ = ({text});")
    if not root.has_error and root.child_count == 1 and (statement := root.children[0]).named_child_count:
        expression = statement.named_children[0].child_by_field_name("right")
        if expression and expression.type == "parenthesized_expression":
            return expression.named_children[0]
    raise NotConstant("this expression")


def get_text(node: Node | None) -> str:
    return (node.text or b"").decode() if node else ""


def get_field(node: Node, name: str) -> Node:
    """Return the child of `node` in the field `name`. Raise `NotConstant` if there is none."""
    if (child := node.child_by_field_name(name)) is None:
        raise NotConstant("this expression")
    return child


def get_role(node: Node) -> tuple[str, str | None]:
    """Return the type of the parent of `node`, and the name of the field that `node` is in."""
    if (parent := node.parent) is None:
        return "", None
    return parent.type, parent.field_name_for_child(parent.children.index(node))


def iterate_ancestors(node: Node) -> Iterator[Node]:
    while parent := node.parent:
        yield (node := parent)


def iterate_descendants(node: Node) -> Iterator[Node]:
    """Yield `node` and all nodes below it, in source order."""
    stack = [node]
    while stack:
        yield (node := stack.pop())
        stack += reversed(node.children)


def contains_node(outer: Node, inner: Node) -> bool:
    return outer.start_byte <= inner.start_byte and inner.end_byte <= outer.end_byte
