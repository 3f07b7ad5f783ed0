"""The syntax tree of preprocessed text, and the queries on it that do not depend on scopes."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from tree_sitter import Node

from isa_sim.frontends.cpp.arithmetic import Type, parse_type
from isa_sim.frontends.cpp.parser import get_role, get_text, iterate_descendants, parse_text
from isa_sim.frontends.cpp.preprocessor import UNCERTAIN_PREFIX, PreprocessedTokens
from isa_sim.frontends.cpp.tokens import Token, find_closing_bracket

_MACRO_NAME = re.compile(r"_*[A-Z][A-Z0-9_]{2,}")
# Specifiers that the grammar lacks, and macros that conventionally expand to specifiers or pragmas.
_SPECIFIER = re.compile(
    r"\$?(?:(?:[A-Z0-9_]*_)?(?:DEVICE|HOST|[A-Z]*INLINE|(?:NO)?UNROLL)|__inline__|__noinline__)"
)
_PURE_FUNCTION = re.compile(r"(?:std :: )?(?:static|reinterpret|const|bit)_cast <.*|__\w+_as_\w+")
_PURE_NODES = {
    *(
        f"{kind}_expression"
        for kind in ("binary", "unary", "conditional", "parenthesized", "cast", "subscript")
    ),
    *(f"{kind}_expression" for kind in ("field", "pointer", "sizeof", "compound_literal", "call")),
    *("argument_list", "subscript_argument_list", "initializer_list", "qualified_identifier"),
    *("identifier", "field_identifier", "number_literal", "char_literal", "true", "false", "this", "null"),
}
_NAME_NODES = ("identifier", "type_identifier", "field_identifier", "primitive_type")
_NAMED_DECLARATION_NODES = (
    "alias_declaration",
    "enumerator",
    "struct_specifier",
    "class_specifier",
    "enum_specifier",
)
_CANONICAL_SPELLINGS = {
    "__asm": "asm",
    "__volatile": "volatile",
    "__volatile__": "volatile",
    "__asm__": "asm",
    '"': ";",
    "'": ";",
}


class Declaration(NamedTuple):
    """The declaration of one name."""

    name: Node
    node: Node  # the whole declaration, with its specifiers
    declarators: list[str]  # the node types around the name, such as `array_declarator`, innermost first
    initializer: Node | None

    @property
    def specifiers(self) -> set[str]:
        """The keywords before the first declarator, other than the type."""
        type_node, first = (self.node.child_by_field_name(name) for name in ("type", "declarator"))
        children = [child for child in self.node.children if first and child.start_byte < first.start_byte]
        return {get_text(child) for child in children if child != type_node}

    @property
    def is_const(self) -> bool:
        return not self.specifiers.isdisjoint(("const", "constexpr"))

    @property
    def type_name(self) -> str:
        return get_text(self.node.child_by_field_name("type"))


def find_declaration(name: Node) -> Declaration | None:
    """Return the declaration that introduces the leaf `name`, or None if this is a use."""
    node, declarators, initializer = name, [], None
    while parent := node.parent:
        field = get_role(node)[1]
        if parent.type == "init_declarator" and field == "declarator":
            initializer = parent.child_by_field_name("value")
        elif parent.type.endswith("_declarator") and field in ("declarator", None):
            declarators.append(parent.type)
        elif field == "declarator" or parent.type.endswith("type_parameter_declaration"):
            if parent.type == "field_declaration" and (successor := node.next_sibling):
                initializer = successor.next_sibling if successor.type == "=" else successor
            return Declaration(
                name, parent, declarators, initializer if initializer and initializer.is_named else None
            )
        else:
            is_named = field == "name" and parent.type in _NAMED_DECLARATION_NODES
            return Declaration(name, parent, [], None) if is_named else None
        node = parent
    return None


def _iterate_spellings(tokens: Sequence[Token]) -> Iterator[str]:
    """Yield the text that is passed to tree-sitter for each of `tokens`, with a trailing space.

    String literals are emptied, `[[attributes]]` are dropped, and an unpaired quote (of a Python string
    around the C) ends a statement.
    """
    attribute_end = -1
    for index, (token, successor) in enumerate(zip(tokens, [*tokens[1:], None], strict=False)):
        if index > attribute_end and successor and token.text == successor.text == "[":
            attribute_end = find_closing_bracket(tokens, index) or len(tokens)
        if index <= attribute_end:
            yield ""
        elif token.kind == "string":
            yield "" if successor and successor.kind == "string" else '"" '
        elif successor and successor.kind == "name" and _SPECIFIER.fullmatch(token.text):
            yield ""
        else:
            text = "'c'" if token.kind == "character" else _CANONICAL_SPELLINGS.get(token.text, token.text)
            yield text.encode("ascii", "backslashreplace").decode() + " "


def format_tokens(tokens: Sequence[Token]) -> str:
    return "".join(_iterate_spellings(tokens))


class TranslationUnit:
    """The syntax tree of `preprocessed`, with an index of its names.

    `variables` are names that are not macros, although the text may not declare them. `long_width` is the
    width of `long` in bits.
    """

    def __init__(self, preprocessed: PreprocessedTokens, variables: Collection[str], long_width: int) -> None:
        self.preprocessed, self.long_width = preprocessed, long_width
        spellings = list(_iterate_spellings(preprocessed.tokens))
        depth = unopened_count = 0
        for spelling in spellings:
            depth += (spelling == "{ ") - (spelling == "} ")
            unopened_count = max(unopened_count, -depth)
        self.token_offsets = [2 * unopened_count]  # of each token in `text`, and of the end
        for spelling in spellings:
            self.token_offsets.append(self.token_offsets[-1] + len(spelling))
        self.text = "{ " * unopened_count + "".join(spellings) + "; " + "} " * (unopened_count + depth)
        self.root = parse_text(self.text)
        self.name_nodes = [node for node in iterate_descendants(self.root) if node.type in _NAME_NODES]
        self._references: dict[str, list[Node]] = defaultdict(list)
        for node in self.name_nodes:
            self._references[get_text(node).removeprefix(UNCERTAIN_PREFIX)].append(node)
        self._variables = variables
        self._declarations: dict[str, list[Declaration]] = {}

    def get_leaf(self, token_index: int) -> Node:
        offset = self.token_offsets[token_index]
        return self.root.descendant_for_byte_range(offset, offset + 1) or self.root

    def get_previous_character(self, node: Node) -> str:
        """Return the last character of the token before `node`; `;` at the start of the text."""
        return self.text[node.start_byte - 2] if node.start_byte else ";"

    def get_references(self, name: str) -> list[Node]:
        return self._references.get(name, [])

    def get_declarations(self, name: str) -> list[Declaration]:
        """Return the declarations of `name` in all scopes."""
        if name not in self._declarations:
            self._declarations[name] = list(filter(None, map(find_declaration, self.get_references(name))))
        return self._declarations[name]

    def get_type(self, text: str) -> Type | None:
        """Return the built-in type that `text` names, or None if there is none or the file redefines it."""
        builtin_type = parse_type(text, self.long_width)
        for declaration in self.get_declarations(text.split()[-1]) if builtin_type else ():
            is_alias = declaration.node.type in ("alias_declaration", "type_definition")
            if (
                not is_alias
                or declaration.declarators
                or parse_type(declaration.type_name, self.long_width) != builtin_type
            ):
                return None
        return builtin_type

    def may_be_macro(self, name: str) -> bool:
        """Return whether `name` is an uncertain macro, or is undeclared and in upper case."""
        if not _MACRO_NAME.fullmatch(name) or name in self._variables:
            return name.startswith(UNCERTAIN_PREFIX)
        # tree-sitter parses the invocation of an unknown macro as a function declarator.
        return all(
            "function_declarator" in declaration.declarators for declaration in self.get_declarations(name)
        )

    def is_pure(self, expression: Node) -> bool:
        """Return whether `expression` has no side effects, and yields the same value when it is repeated."""
        stack = [expression]
        while stack:
            node = stack.pop()
            text, children = get_text(node), node.named_children
            if node.type.endswith(("type_descriptor", "_type", "type_specifier", "namespace_identifier")):
                continue
            if node.type not in _PURE_NODES or (not children and self._is_volatile(text)):
                return False
            if node.type in ("call_expression", "compound_literal_expression"):
                callee = get_text(children.pop(0))
                if not (self.get_type(callee.strip("( )")) or _PURE_FUNCTION.fullmatch(callee)):
                    return False
            stack += children
        return not expression.has_error and "volatile" not in get_text(expression).split()

    def _is_volatile(self, name: str) -> bool:
        declarations = self.get_declarations(name)
        aliases = [
            alias for declaration in declarations for alias in self.get_declarations(declaration.type_name)
        ]
        declaration_headers = (
            get_text(declaration.node).partition("{")[0] for declaration in (*declarations, *aliases)
        )
        return self.may_be_macro(name) or any("volatile" in header.split() for header in declaration_headers)
