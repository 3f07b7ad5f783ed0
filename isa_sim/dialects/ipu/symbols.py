"""The symbol table of an IPU program, and the evaluation of constant expressions that reference it."""

import bisect
import re
from collections import defaultdict

from isa_sim.dialects.constant_expressions import GNU_RULES, DigitLimits, Integer, parse_assembler_integer
from isa_sim.dialects.ipu.syntax import Expression, Lexeme
from isa_sim.language.source_fragment import parse_exact_decimal
from isa_sim.numbers import reals
from isa_sim.numbers.encoding import ConversionPolicy, encode_number
from isa_sim.numbers.formats import F16, F32
from isa_sim.support.errors import Error, format_suggestion, locate_errors

_DIGIT_LIMITS = DigitLimits(hexadecimal=16, binary=64, octal=21, decimal=19)


def _encode_float_literal(literal: Lexeme, is_negated: bool) -> int:
    """Return the encoding of `literal`: as an f16 if it has the suffix `h`, and otherwise as an f32."""
    value = reals.from_number(parse_exact_decimal(literal.text.removesuffix("h"), literal.location))
    float_format = F16 if literal.text.endswith("h") else F32
    return encode_number(
        reals.negate(value) if is_negated else value, float_format, ConversionPolicy()
    ).encoding.lo


class SymbolTable:
    """Labels and symbols. A `statement_index` determines which local label `1:` is meant by `1f` or `1b`."""

    def __init__(self) -> None:
        self.labels: dict[str, int] = {}
        # The (statement index, address) of each definition of a numeric label, in source order.
        self._local_labels: dict[str, list[tuple[int, int]]] = defaultdict(list)
        self._symbol_values: dict[str, int] = {}

    def define_label(self, label: Lexeme, statement_index: int, address: int) -> None:
        if label.text in self.labels:
            raise Error(f"duplicate label `{label.text}`", label.location)
        if label.kind == "INTEGER":
            self._local_labels[label.text].append((statement_index, address))
        else:
            self.labels[label.text] = address

    def assign_symbol(self, name: Lexeme, value: int) -> None:
        if name.text in self.labels:
            raise Error(f"cannot assign to `{name.text}`: it is already defined as a label", name.location)
        self._symbol_values[name.text] = value

    def references_label(self, expression: Expression) -> bool:
        return any(term.kind == "LOCAL_LABEL" or term.text in self.labels for term in expression.terms)

    def evaluate_expression(self, expression: Expression, statement_index: int) -> int:
        """Evaluate `expression` in signed 64-bit arithmetic. A float literal evaluates to its encoding."""
        first_term, *other_terms = expression.terms
        if first_term.kind == "FLOAT" and [term.text for term in other_terms] in ([], ["-"]):
            return _encode_float_literal(first_term, bool(other_terms))
        stack: list[Integer] = []
        for term in expression.terms:
            with locate_errors(term.location):
                stack.append(self._evaluate_term(term, stack, statement_index))
        return stack[0].value

    def _evaluate_term(self, term: Lexeme, stack: list[Integer], statement_index: int) -> Integer:
        """Evaluate one `term` of a postfix expression. An operator pops its operands from `stack`."""
        match term.kind:
            case "FLOAT":
                raise Error(f"the float literal `{term.text[:40]}` cannot be an operand of an expression")
            case "INTEGER":
                return Integer.from_wrapped(parse_assembler_integer(term.text, _DIGIT_LIMITS))
            case "LOCAL_LABEL":
                return Integer(self._resolve_local_label(term.text, statement_index))
            case "NAME":
                return Integer(self._resolve_name(term.text))
            case "PREFIX":
                return GNU_RULES.fold_unary(term.text, stack.pop())
        right = stack.pop()
        return GNU_RULES.fold_binary(term.text, stack.pop(), right)

    def _resolve_local_label(self, reference: str, statement_index: int) -> int:
        definitions, is_backward = self._local_labels[reference[:-1]], reference.endswith("b")
        index = bisect.bisect(definitions, (statement_index, 0)) - is_backward
        if index not in range(len(definitions)):
            direction = "before" if is_backward else "after"
            raise Error(
                f"undefined label `{reference}`: there is no `{reference[:-1]}:` {direction} this statement"
            )
        return definitions[index][1]

    def _resolve_name(self, name: str) -> int:
        for table in (self._symbol_values, self.labels):
            if name in table:
                return table[name]
        is_register = re.fullmatch(r"[ma]([0-9]+|zeros?)", name)
        valid_names = [f"${name}"] if is_register else [*self._symbol_values, *self.labels]
        raise Error(f"unknown label or symbol `{name}`", hint=format_suggestion(name, valid_names))
