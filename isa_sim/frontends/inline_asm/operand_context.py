"""Analyzes the operands of asm statements in the context of the surrounding C++."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial

from tree_sitter import Node

from isa_sim.dialects.base import InlineAsmRules
from isa_sim.frontends.cpp.arithmetic import Constant, ModifiedVariable, NotConstant, UncertainConstant
from isa_sim.frontends.cpp.constant_evaluation import ConstantEvaluator
from isa_sim.frontends.cpp.parser import get_role, get_text, iterate_descendants, parse_expression, parse_text
from isa_sim.frontends.cpp.preprocessor import UNCERTAIN_PREFIX, Preprocessor, parse_macro
from isa_sim.frontends.cpp.symbol_table import SymbolTable
from isa_sim.frontends.cpp.tokens import Token, find_closing_bracket, tokenize_text
from isa_sim.frontends.cpp.translation_unit import TranslationUnit, find_declaration, format_tokens
from isa_sim.frontends.inline_asm.parser import AsmOperand
from isa_sim.support import limits
from isa_sim.support.errors import Error


class OperandContext:
    """The preprocessed and parsed C++ around the statement that starts at `tokens[anchor_index]`.

    `tokens` is empty for a template string. `definitions` are the `-D` values, and `variables` are the names
    that clauses initialize. `rules` supplies the width of `long` and the predefined macros for `target`.
    """

    def __init__(
        self,
        tokens: Sequence[Token],
        anchor_index: int,
        definitions: Mapping[str, str],
        variables: Collection[str],
        target: str,
        rules: InlineAsmRules,
    ) -> None:
        self._tokens = tokens
        tokens = tokens or tokenize_text(";")
        anchor = tokens[anchor_index]
        directive = [
            token
            for token in tokens
            if anchor.directive_offset is not None and token.directive_offset == anchor.directive_offset
        ]
        parameters = (parse_macro(directive[2:]).parameters if directive else None) or ()
        self._macro_parameters = {name.removesuffix("...") for name in parameters} - set(definitions)
        predefined = rules.get_predefined_macros(target)

        def build_unit(unexpanded_names: Collection[str]) -> TranslationUnit:
            try:
                preprocessed = Preprocessor(
                    anchor, definitions, unexpanded_names, predefined
                ).preprocess_tokens(tokens)
            except RecursionError:
                raise Error("macro invocations are nested too deeply") from None
            return TranslationUnit(preprocessed, {*variables, *definitions, *parameters}, rules.long_width)

        self._unit = unit = build_unit(definitions)
        declared_names = [
            name
            for name in definitions
            if any(
                declaration.node.type not in ("function_definition", "ERROR")
                for declaration in unit.get_declarations(name)
            )
        ]
        if len(declared_names) < len(definitions):
            self._unit = build_unit(declared_names)
        self._symbols = SymbolTable(self._unit)
        self._occurrences: dict[int, list[int]] = {}
        for index, token in enumerate(self._unit.preprocessed.tokens):
            self._occurrences.setdefault(id(token), []).append(index)
        self._lookup_count = 0

    def find_occurrences(self, token_index: int) -> list[int]:
        """Map `token_index` to its indices after preprocessing. A macro body occurs once per invocation."""
        return self._occurrences.get(id(self._tokens[token_index]), [])

    def _expand_operand(self, operand: AsmOperand) -> list[tuple[str, Node | None]]:
        """Return the expanded expression of `operand`, and its opening parenthesis, for each occurrence."""
        tokens = self._unit.preprocessed.tokens
        indices = self.find_occurrences(operand.expression_index - 1) if self._tokens else []
        return [
            (
                format_tokens(tokens[index + 1 : find_closing_bracket(tokens, index)]),
                self._unit.get_leaf(index),
            )
            for index in indices
        ] or [(" ".join(operand.expression_tokens), None)]

    def get_expanded_tokens(self, operand: AsmOperand) -> tuple[str, ...]:
        """Return the tokens of the expression of `operand`, with macros expanded."""
        if self._macro_parameters & set(operand.expression_tokens):
            return operand.expression_tokens
        return tuple(self._expand_operand(operand)[0][0].split())

    def is_pure(self, operand: AsmOperand) -> bool:
        """Return whether `operand` has no side effects, and the same value in each evaluation."""
        texts = [text for text, _ in self._expand_operand(operand)]
        try:
            return not operand.expression_tokens or all(
                self._unit.is_pure(parse_expression(text)) for text in texts
            )
        except NotConstant:
            return False

    def find_aliased_names(self, name: str) -> set[str]:
        """Return the names in the initializers of the references and pointers named `name`."""
        return {
            identifier
            for declaration in self._unit.get_declarations(name)
            if {"reference_declarator", "pointer_declarator"} & set(declaration.declarators)
            or get_text(declaration.initializer).startswith("&")
            for identifier in get_text(declaration.initializer).split()
        }

    def find_controlling_token(self, token_index: int) -> Token | None:
        """Return the token before `token_index` if it can make that statement conditional or repeated."""
        tokens = self._unit.preprocessed.tokens
        for index in filter(None, self.find_occurrences(token_index)):
            if (text := tokens[index - 1].text) in (")", "else", "do") or self._unit.may_be_macro(text):
                return self._tokens[token_index - 1]
        return None

    def find_code_between(
        self, first_index: int, last_index: int, used_names: Collection[str]
    ) -> Token | None:
        """Return the first token between `first_index` and `last_index` that is not in an inert declaration.

        Return None if there is none. `used_names` are the identifiers in the earlier operands.
        """
        tokens = self._unit.preprocessed.tokens
        starts, stops = self.find_occurrences(first_index), self.find_occurrences(last_index)
        if not starts or len(starts) != len(stops):
            return self._tokens[last_index]
        for start, stop in zip(starts, stops, strict=True):
            tokens_between = tokens[start + 1 : stop]
            for node in parse_text(format_tokens(tokens_between)).children:
                if get_text(node) != ";" and not self._is_inert_declaration(node, used_names):
                    index = start + 1 + len(format_tokens(tokens_between)[: node.start_byte].split())
                    token = tokens[index]
                    is_in_source_range = (
                        self._tokens[first_index].start < token.start < self._tokens[last_index].start
                    )
                    return token if is_in_source_range else self._tokens[first_index + 1]
        return None

    def _is_inert_declaration(self, node: Node, used_names: Collection[str]) -> bool:
        """Return whether `node` is a declaration that has no side effects and hides none of `used_names`."""
        if node.has_error or node.type != "declaration":
            return node.type == "static_assert_declaration" and not node.has_error
        for declarator in node.children_by_field_name("declarator"):
            while inner_declarator := declarator.child_by_field_name("declarator"):
                declarator = inner_declarator
            declaration = find_declaration(declarator)
            if (
                not declaration
                or declarator.type != "identifier"
                or set(declaration.declarators) - {"array_declarator"}
            ):
                return False
            if get_text(declarator) in used_names or self._unit.may_be_macro(declaration.type_name):
                return False
            if (
                declaration.initializer
                and "constexpr" not in declaration.specifiers
                and not self._unit.is_pure(declaration.initializer)
            ):
                return False
        return True

    def evaluate_operand(self, operand: AsmOperand, default_name: str) -> Constant:
        """Return the value of `operand` or, if it has no expression, the `-D` value of `default_name`."""
        if parameters := sorted(self._macro_parameters & set(operand.expression_tokens)):
            raise NotConstant(f"`{parameters[0]}`, a macro parameter,")
        self._lookup_count = 0
        try:
            values = {
                self._evaluate_expression(parse_expression(text or default_name), use)
                for text, use in self._expand_operand(operand)
            }
        except RecursionError:
            raise NotConstant("a too deeply nested expression") from None
        if len(values) > 1:
            raise UncertainConstant(
                f"`{''.join(operand.expression_tokens)}`, which differs between the macro's invocations,"
            )
        return values.pop()

    def _evaluate_expression(self, expression: Node, use: Node | None) -> Constant:
        unit = self._unit
        evaluator = ConstantEvaluator(partial(self._evaluate_name, use), unit.get_type, unit.long_width)
        try:
            return evaluator.evaluate_expression(expression)
        except (UncertainConstant, ModifiedVariable) as reason:
            # `MASK & q` is not a constant, regardless of the value of `MASK`.
            for node in iterate_descendants(expression):
                is_operand = node.type == "identifier" and get_role(node)[1] not in ("function", "name")
                if is_operand and not self._may_be_constant(get_text(node)):
                    raise NotConstant(f"`{get_text(node)}`") from reason
            raise

    def _may_be_constant(self, name: str) -> bool:
        if name.startswith(UNCERTAIN_PREFIX) or name in self._unit.preprocessed.definitions:
            return True
        return any(
            declaration.node.type == "enumerator"
            or (declaration.initializer and "pointer_declarator" not in declaration.declarators)
            for declaration in self._unit.get_declarations(name)
        )

    def _evaluate_name(self, use: Node | None, name: str, index: int | None) -> Constant:
        """Return the value of `name` at `use`, or that of its element `index` if it is an array."""
        self._lookup_count += 1
        limits.check_limit(self._lookup_count, limits.MAX_EVALUATION_STEPS // 100, "names in a C constant")
        if name.startswith(UNCERTAIN_PREFIX):
            reason = "a macro that an `#if`, an `#include` or a `#pragma` can change"
            raise UncertainConstant(f"`{name[1:]}`, {reason},")
        if name in self._unit.preprocessed.definitions and index is None:
            return self._evaluate_definition(use, name)
        if use is None:
            raise NotConstant(f"`{name}`")
        declaration = self._symbols.find_visible_declaration(name, use)
        initializer = declaration.initializer
        if not initializer or declaration.declarators != ["array_declarator"] * (index is not None):
            raise NotConstant(f"`{name}`")
        value_type = self._unit.get_type(declaration.type_name)
        is_list = initializer.type == "initializer_list"
        if not value_type and (declaration.type_name != "auto" or is_list):
            raise NotConstant(f"`{name}`, whose type is not a built-in type,")
        elements = initializer.named_children if is_list else [initializer]
        if (index or 0) not in range(len(elements)) or any(
            node.type == "initializer_pair" for node in elements
        ):
            raise NotConstant(f"`{name}`")
        value = self._evaluate_expression(elements[index or 0], initializer)
        self._symbols.check_initial_value(declaration, use, index)
        return value.convert_to(value_type or value.type)

    def _evaluate_definition(self, use: Node | None, name: str) -> Constant:
        """Return the `-D` value of `name`, converted to the type of the variable that it overrides."""
        unit = self._unit
        value = self._evaluate_expression(
            parse_expression(format_tokens(unit.preprocessed.definitions[name])), use
        )
        declarations = unit.get_declarations(name.rpartition("::")[2])
        types = {unit.get_type(declaration.type_name) for declaration in declarations}
        if len(types) > 1 and use:
            with suppress(NotConstant):
                types = {unit.get_type(self._symbols.find_visible_declaration(name, use).type_name)}
        return value.convert_to((types.pop() if len(types) == 1 else None) or value.type)
