"""Resolves a name to the initializer that is certain to determine its value.

Each rule lists the supported constructs. Any other construct, or a syntax error, raises `NotConstant`.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise
from operator import attrgetter

from tree_sitter import Node

from isa_sim.frontends.cpp.arithmetic import ModifiedVariable, NotConstant, UncertainConstant
from isa_sim.frontends.cpp.parser import contains_node, get_role, get_text, iterate_ancestors
from isa_sim.frontends.cpp.preprocessor import has_balanced_braces
from isa_sim.frontends.cpp.translation_unit import Declaration, TranslationUnit, find_declaration

_BLOCK_NODES = {
    "translation_unit",
    "compound_statement",
    "declaration_list",
    "field_declaration_list",
    "case_statement",
}
_LOOP_NODES = {"for_statement", "for_range_loop", "while_statement", "do_statement"}
_LOCAL_SCOPES = {
    *_LOOP_NODES,
    *("compound_statement", "if_statement", "switch_statement"),
    *("function_definition", "lambda_expression", "template_declaration"),
}
_CLASS_NODES = {"struct_specifier", "class_specifier", "union_specifier"}
_NAMED_SCOPES = {*_CLASS_NODES, "namespace_definition"}
# The node types that may occur on the path from a use to its declaration. `_STATEMENT_NODES` stay within
# one function, and `_DEFINITION_NODES` can leave it.
_STATEMENT_NODES = {
    *_LOOP_NODES,
    *(
        "translation_unit",
        "compound_statement",
        "if_statement",
        "else_clause",
        "switch_statement",
        "case_statement",
    ),
    *("expression_statement", "declaration", "init_declarator"),
    *("gnu_asm_expression", "gnu_asm_input_operand_list", "gnu_asm_input_operand"),
    *("gnu_asm_output_operand_list", "gnu_asm_output_operand"),
}
_DEFINITION_NODES = {
    *_LOCAL_SCOPES,
    *_NAMED_SCOPES,
    *("declaration_list", "field_declaration_list", "field_declaration", "linkage_specification"),
    *("call_expression", "argument_list"),
}
_CONSTANT_SPECIFIERS = {"const", "constexpr", "static", "inline", "__device__"}
_USE_PARENTS = re.compile(
    r"(?:binary|unary|conditional|parenthesized|subscript|pointer|field|sizeof)_expression|gnu_asm_\w+_operand"
    r"|\w*argument_list|initializer_list|condition_clause|return_statement|static_assert_declaration"
)
_USE_FIELDS = ("value", "default_value", "right", "size", "condition", "function")


class SymbolTable:
    """Conservative name lookup in `unit`, whose syntax tree can be incomplete."""

    def __init__(self, unit: TranslationUnit) -> None:
        self._unit = unit
        self._macro_nodes = [node for node in unit.name_nodes if unit.may_be_macro(get_text(node))]

    def find_visible_declaration(self, name: str, use: Node) -> Declaration:
        """Return the innermost declaration of `name` at `use`. `check_initial_value` validates it."""
        bindings = sorted(self._iterate_bindings(name, use), key=_rank_binding)
        declaration = find_declaration(bindings[-1][1]) if bindings else None
        if declaration and not declaration.node.has_error and declaration.node.type != "enumerator":
            return declaration
        declarations = self._unit.get_declarations(name)
        if any(
            (candidate.is_const and candidate.initializer) or candidate.node.type == "enumerator"
            for candidate in declarations
        ):
            raise UncertainConstant(f"`{name}`, whose visible declaration is ambiguous,")
        raise NotConstant(f"`{name}`")

    def _iterate_bindings(self, name: str, use: Node) -> Iterator[tuple[Node, Node]]:
        """Yield the scope and the leaf of each reference that may declare `name` for `use`."""
        for reference in self._unit.get_references(name):
            if not _is_use(reference) or self._is_argument_of_unknown_call(reference):
                scope = self._find_scope(reference)
                if contains_node(scope, use) and (
                    scope.type in _CLASS_NODES or reference.start_byte < use.start_byte
                ):
                    yield scope, reference

    def _is_argument_of_unknown_call(self, reference: Node) -> bool:
        if not (call := _find_ambiguous_call(reference)):
            return False
        callee = get_text(call.children[0])
        declarations = self._unit.get_declarations(callee)
        is_function = any(candidate.node.type == "function_definition" for candidate in declarations)
        return not is_function and not callee.startswith("__")

    def _find_scope(self, node: Node) -> Node:
        """Return the innermost complete construct around `node` whose names are not visible outside it."""
        is_parameter = False
        for ancestor in iterate_ancestors(node):
            is_parameter |= ancestor.type == "parameter_list"
            is_named = ancestor.type in _NAMED_SCOPES and ancestor.child_by_field_name("name") is not None
            is_prototype = is_parameter and ancestor.type in ("declaration", "field_declaration")
            if (
                ancestor.type in _LOCAL_SCOPES
                or is_prototype
                or (is_named and ancestor.children[0].type != "inline")
            ):
                text = self._unit.text[ancestor.start_byte : ancestor.end_byte]
                if text.endswith(("}", ";")) and has_balanced_braces(text):
                    return ancestor
        return self._unit.root

    def check_initial_value(self, declaration: Declaration, use: Node, index: int | None) -> None:
        """Raise `NotConstant` unless `use` refers to `declaration` and reads its initial value.

        `index` is the subscript of an array element, or None for a scalar.
        """
        name, scope = get_text(declaration.name), declaration.node.parent
        path = [use]
        for ancestor in iterate_ancestors(use):
            if path[-1] != scope:
                path.append(ancestor)
        is_local = all(
            node.type in _STATEMENT_NODES for node in path[1:] if not contains_node(declaration.node, node)
        )
        if not declaration.is_const and (declaration.specifiers or not is_local):
            raise ModifiedVariable(f"`{name}`, which is neither const nor an automatic variable,")
        reason = (
            self._find_declaration_problem(declaration)
            or self._find_path_problem(declaration, path)
            or self._find_hidden_declaration(declaration, use, is_local)
        )
        if reason:
            raise UncertainConstant(f"`{name}`, {reason},")
        if not declaration.is_const:
            self._check_variable_unmodified(declaration, path, index)

    def _find_declaration_problem(self, declaration: Declaration) -> str | None:
        """Return the reason why the initializer of `declaration` may not apply, or None."""
        node, unit = declaration.node, self._unit
        token_range = range(
            bisect_left(unit.token_offsets, node.start_byte), bisect_left(unit.token_offsets, node.end_byte)
        )
        if not unit.preprocessed.conditional_indices.isdisjoint(token_range):
            return "which is declared under an `#if` whose condition is unknown"
        if (
            unit.get_previous_character(node) not in ";{}:"
            or not declaration.specifiers <= _CONSTANT_SPECIFIERS
        ):
            return "whose declaration has an unsupported specifier"
        if node.type == "field_declaration":
            if "static" not in declaration.specifiers:
                return "a member that a constructor can initialize"
            if re.search(rf":: {re.escape(get_text(declaration.name))} [={{(]", unit.text):
                return "a member that is also defined outside its class"
        return None

    def _find_path_problem(self, declaration: Declaration, path: list[Node]) -> str | None:
        """Return the reason why a scope on `path` can hide `declaration`, or None.

        `path` lists the nodes from the use up to the scope of `declaration`.
        """
        unit, unparsable_reason = self._unit, "whose scope cannot be parsed"
        if path[-1] != declaration.node.parent or path[-1].type not in _BLOCK_NODES:
            return unparsable_reason
        if any(
            self._has_unbalanced_braces(sibling)
            for sibling in path[-1].children
            if declaration.node.start_byte < sibling.start_byte < path[-2].start_byte
        ):
            return unparsable_reason
        for child, node in pairwise(path):
            if (
                node.type in _BLOCK_NODES
                and child.is_named
                and unit.get_previous_character(child) not in ";{}:"
            ):
                return unparsable_reason
            if node == path[-1] or node.type.startswith("gnu_asm"):
                continue
            earlier_siblings = [sibling for sibling in node.children if sibling.start_byte < child.start_byte]
            is_malformed = (
                self._has_unbalanced_braces if node.type in _BLOCK_NODES else attrgetter("has_error")
            )
            if node.type not in _STATEMENT_NODES | _DEFINITION_NODES or any(
                map(is_malformed, earlier_siblings)
            ):
                return unparsable_reason
            if any(sibling.type == "base_class_clause" for sibling in earlier_siblings):
                return "which a member of a base class can hide"
            if _is_defined_out_of_line(node):
                return "which a member of the enclosing class or namespace can hide"
            if node.type == "namespace_definition" and self._may_have_other_member(declaration, path[0]):
                return "which a member of the enclosing namespace can hide"
        return None

    def _has_unbalanced_braces(self, node: Node) -> bool:
        return node.is_named and not has_balanced_braces(self._unit.text[node.start_byte : node.end_byte])

    def _may_have_other_member(self, declaration: Declaration, use: Node) -> bool:
        """Return whether an enclosing namespace can have another member with the name of `declaration`.

        A namespace can be reopened, so its members can be declared anywhere before `use`.
        """
        unit = self._unit
        if unit.preprocessed.has_unknown_include or "using namespace " in unit.text[: use.start_byte]:
            return True
        return any(
            reference != declaration.name
            and reference.start_byte < use.start_byte
            and not _is_use(reference)
            and self._find_scope(reference).type in ("namespace_definition", "translation_unit", "ERROR")
            for reference in unit.get_references(get_text(declaration.name))
        )

    def _find_hidden_declaration(self, declaration: Declaration, use: Node, is_local: bool) -> str | None:
        """Describe a construct between `declaration` and `use` that can declare the name implicitly."""
        unit, start, stop = self._unit, declaration.node.start_byte, use.start_byte
        if any(start < unit.token_offsets[index] <= stop for index in unit.preprocessed.barriers):
            return "whose declaration is followed by an `#include`, or by unbalanced braces under `#if`"
        if "using enum " in unit.text[start:stop]:
            return "which `using enum` can hide"
        member_scope = self._find_scope(declaration.name)
        for macro in self._macro_nodes:
            scope = self._find_scope(macro)
            is_between = start <= macro.start_byte and (macro.start_byte < stop or scope.type in _CLASS_NODES)
            if (
                not is_between
                or not contains_node(scope, use)
                or (scope.type in _CLASS_NODES and scope == member_scope)
            ):
                continue
            if _is_use(macro) and get_role(_get_call(macro))[0] != "expression_statement":
                continue
            statement = _get_call(macro).parent
            # In the declaration's own block, a second declaration would not compile.
            if not (
                is_local
                and statement
                and statement.parent == declaration.node.parent
                and not statement.has_error
            ):
                return f"which the macro `{get_text(macro).lstrip('$')}` can hide"
        return None

    def _check_variable_unmodified(
        self, declaration: Declaration, path: list[Node], index: int | None
    ) -> None:
        """Raise `NotConstant` if code that runs between `declaration` and its use can modify the variable."""
        unit, name = self._unit, get_text(declaration.name)
        statement = next((node for node in path if node.type == "gnu_asm_expression"), path[0])
        loops = [node for node in path if node.type in _LOOP_NODES]
        start, stop = declaration.name.end_byte, (loops[-1] if loops else statement).end_byte
        # Outside loops, the first branch of an `if` does not run before its `else`.
        skipped_branches = [node.prev_sibling for node in path if node.type == "else_clause" and not loops]
        is_modified = "goto" in get_text(path[-1]).split()
        for reference in unit.get_references(name):
            is_statement_output = not loops and contains_node(statement, reference) and _is_output(reference)
            subscript = re.fullmatch(r"\[ (0|[1-9]\d{0,8}) \]", get_text(reference.next_sibling))
            is_other_element = subscript and int(subscript[1]) != index and _is_output(reference)
            is_skipped = any(branch and contains_node(branch, reference) for branch in skipped_branches)
            if start <= reference.start_byte < stop and not (
                is_statement_output or is_other_element or is_skipped
            ):
                is_modified |= not self._is_read_only_use(reference, bool(declaration.declarators))
        if is_modified:
            raise ModifiedVariable(f"`{name}`, which may change after its declaration,")
        for node in unit.name_nodes:
            if start <= node.start_byte < stop and self._may_expand_to_assignment(node):
                raise UncertainConstant(
                    f"`{name}`, which `{get_text(node).lstrip('$')}` can change if it is a macro,"
                )

    def _may_expand_to_assignment(self, node: Node) -> bool:
        name, call = get_text(node), _get_call(node)
        if self._unit.may_be_macro(name):
            return True
        is_statement = get_role(call)[0] in ("expression_statement", "ERROR")
        is_statement |= bool(call.parent and call.parent.has_error)
        return is_statement and not name.startswith("__") and not self._unit.get_declarations(name)

    def _is_read_only_use(self, reference: Node, is_array: bool) -> bool:
        """Return whether `reference` is only read: in an asm input, or to initialize a built-in variable."""
        if get_role(reference) == ("field_expression", "field"):
            return True
        if is_array and get_role(reference) != ("subscript_expression", "argument"):
            return False
        node = reference
        while node.parent and get_role(node) not in (
            ("gnu_asm_input_operand", "value"),
            ("init_declarator", "value"),
        ):
            node = node.parent
            if node.type == "pointer_expression" or (
                is_array and node.type == "cast_expression" and "&" in get_text(node)
            ):
                return False
        if not node.parent or not self._unit.is_pure(node) or re.search(r"& [>)]|\) & ", get_text(node)):
            return False
        if node.parent.type == "gnu_asm_input_operand":
            return True
        declaration = find_declaration(node.parent.children[0])
        return bool(
            declaration
            and not declaration.declarators
            and node.parent.children[0].type == "identifier"
            and (declaration.type_name == "auto" or self._unit.get_type(declaration.type_name))
        )


def _rank_binding(binding: tuple[Node, Node]) -> tuple[int, int, bool, int]:
    """Return a sort key for `binding` that orders inner scopes last.

    Within one scope an ambiguous call sorts first, because `f(name);` cannot redeclare `name`.
    """
    scope, reference = binding
    return scope.start_byte, -scope.end_byte, not _find_ambiguous_call(reference), reference.start_byte


def _get_call(name: Node) -> Node:
    """Return the call whose function is `name`, or else `name` itself."""
    return name.parent if name.parent and get_role(name) == ("call_expression", "function") else name


def _is_use(name: Node) -> bool:
    """Return whether `name` is an operand in a well-formed expression, and so declares nothing."""
    while name.parent and name.parent.type in ("qualified_identifier", "type_descriptor"):
        name = name.parent
    parent_type, field = get_role(name)
    if name.parent and parent_type in ("assignment_expression", "update_expression"):
        # tree-sitter can parse `T&& name = value` as an expression.
        return get_role(name.parent)[0] != "binary_expression" and not name.parent.has_error
    is_operand = field in _USE_FIELDS or bool(_USE_PARENTS.fullmatch(parent_type))
    return is_operand and name.parent is not None and not name.parent.has_error


def _find_ambiguous_call(name: Node) -> Node | None:
    """Return the call in `f(name);` or `f(&name) = x;`, which declares `name` if `f` is a type or a macro."""
    while name.parent and name.parent.type in ("pointer_expression", "parenthesized_expression"):
        name = name.parent
    call = name.parent.parent if name.parent and name.parent.type == "argument_list" else None
    roles = ("expression_statement", None), ("assignment_expression", "left")
    return call if call and get_role(call) in roles else None


def _is_output(name: Node) -> bool:
    if get_role(name) == ("subscript_expression", "argument") and name.parent:
        name = name.parent
    return get_role(name)[0] == "gnu_asm_output_operand"


def _is_defined_out_of_line(definition: Node) -> bool:
    """Return whether `definition` is a class or a function whose name is qualified or cannot be parsed."""
    name = definition.child_by_field_name("name")
    if definition.type != "function_definition":
        return definition.type in _CLASS_NODES and name is not None and name.type == "qualified_identifier"
    node: Node | None = definition
    while node and node.type != "function_declarator":
        is_reference = node.type == "reference_declarator"
        node = node.named_children[-1] if is_reference else node.child_by_field_name("declarator")
    name = node and node.child_by_field_name("declarator")
    return name is None or name.type in ("qualified_identifier", "parenthesized_declarator")
