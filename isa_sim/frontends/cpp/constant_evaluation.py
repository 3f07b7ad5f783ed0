"""Evaluates the tree-sitter syntax tree of a C++ constant expression."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from tree_sitter import Node

from isa_sim.frontends.cpp.arithmetic import (
    BOOL,
    Constant,
    NotConstant,
    Type,
    apply_binary,
    apply_unary,
    get_common_type,
    parse_literal,
)
from isa_sim.frontends.cpp.parser import get_field, get_text, parse_expression


@dataclass
class ConstantEvaluator:
    """Folds expressions, resolving names with `get_value` and type names with `get_type`."""

    get_value: Callable[[str, int | None], Constant]  # of a name, or of the array element with that index
    get_type: Callable[[str], Type | None]
    long_width: int = 64
    is_preprocessor: bool = False  # `#if` computes in 64 bits

    def evaluate_expression(self, node: Node) -> Constant:
        """Return the value of `node`. Raise `NotConstant` if it is not a supported constant expression."""
        value = self._evaluate_node(node)
        if self.is_preprocessor and value.type.width < 64:
            is_unsigned = node.type == "number_literal" and "u" in get_text(node).lower()
            return value.convert_to(Type(64, "unsigned" if is_unsigned else "signed"))
        return value

    def _evaluate_field(self, node: Node, field_name: str) -> Constant:
        return self.evaluate_expression(get_field(node, field_name))

    def _evaluate_only_child(self, node: Node) -> Constant:
        if node.named_child_count != 1:
            raise NotConstant("this expression")
        return self.evaluate_expression(node.named_children[0])

    def _evaluate_node(self, node: Node) -> Constant:
        symbol = get_text(node.child_by_field_name("operator"))
        match node.type:
            case "number_literal":
                return parse_literal(get_text(node), self.long_width)
            case "true" | "false":
                return Constant(int(node.type == "true"), BOOL)
            case "identifier" | "qualified_identifier":
                return self.get_value(get_text(node).replace(" ", ""), None)
            case "subscript_expression" if (array := get_field(node, "argument")).type == "identifier":
                return self.get_value(
                    get_text(array), self._evaluate_only_child(get_field(node, "indices")).integer
                )
            case "parenthesized_expression":
                return self._evaluate_only_child(node)
            case "unary_expression":
                return apply_unary(symbol, self._evaluate_field(node, "argument"))
            case "binary_expression":
                left = self._evaluate_field(node, "left")
                if symbol not in ("&&", "||"):
                    return apply_binary(symbol, left, self._evaluate_field(node, "right"))
                return (
                    left if left.is_true == (symbol == "||") else self._evaluate_field(node, "right")
                ).convert_to(BOOL)
            case "conditional_expression":
                condition, if_true, if_false = (
                    self._evaluate_field(node, name) for name in ("condition", "consequence", "alternative")
                )
                result_type = (
                    if_true.type if if_true.type == if_false.type else get_common_type(if_true, if_false)
                )
                return (if_true if condition.is_true else if_false).convert_to(result_type)
            case "cast_expression" if cast_type := self.get_type(get_text(get_field(node, "type"))):
                return self._evaluate_field(node, "value").convert_to(cast_type)
            case "call_expression" | "compound_literal_expression":
                type_name = re.sub(
                    r"^static_cast <(.*)>$|^\((.*)\)$", r"\1\2", get_text(node.named_children[0])
                )
                if cast_type := self.get_type(type_name):
                    return self._evaluate_only_child(node.named_children[-1]).convert_to(cast_type)
        raise NotConstant("this expression")


def evaluate_condition(text: str) -> bool | None:
    """Return the value of `text`, the macro-expanded condition of an `#if`, or None if it is not constant."""

    def reject_name(name: str, _: int | None) -> Constant:
        raise NotConstant(f"`{name}`")

    with suppress(NotConstant, RecursionError):
        evaluator = ConstantEvaluator(reject_name, lambda _: None, is_preprocessor=True)
        return evaluator.evaluate_expression(parse_expression(text)).is_true
    return None
