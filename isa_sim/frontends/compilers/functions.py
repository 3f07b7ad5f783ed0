"""Finds the functions of a C++ file, and generates the C++ expression that refers to one of them."""

import re

from isa_sim.frontends.cpp.tokens import Token, find_closing_bracket, tokenize_text
from isa_sim.language.source_fragment import SourceFragment
from isa_sim.support.errors import Error, Location
from isa_sim.support.source import Source

ENTRY_HINT = (
    "Specify template arguments as in `f<half, 4>`, and an overload as in `f(int)` or `(int (*)(int)) f`."
)
_MAX_LISTED_FUNCTIONS = 12
_KERNEL, _DEVICE, _UNSPECIFIED = "__global__", "__device__", ""
_SPECIFIERS = {"amdgpu_kernel": _KERNEL, "global": _KERNEL, "device": _DEVICE}  # by attribute
_ATTRIBUTE_NAME = re.compile(r"__\w+__|alignas|decltype|noexcept|requires|sizeof")
# A function name, with optional template arguments, and the types of the arguments of a call.
_CALL_ENTRY = re.compile(r"([\w:\s]+(?:<.*>)?)\s*\((.*)\)")


class FunctionIndex:
    """The names of the kernels and the other functions in `source`, found without preprocessing."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._tokens = [token for token in tokenize_text(source.text) if token.directive_offset is None]
        # The name token of each function, by execution space specifier and by name.
        self._functions: dict[str, dict[str, Token]] = {_KERNEL: {}, _DEVICE: {}, _UNSPECIFIED: {}}
        specifier, index = _UNSPECIFIED, 0
        while index < len(self._tokens):
            text = self._tokens[index].text
            if text in self._functions:
                specifier = text
            elif text in (";", "=", "{"):
                specifier = _UNSPECIFIED
            elif text == "(" and index:
                name = self._read_qualified_name(index - 1)
                close_index = find_closing_bracket(self._tokens, index) or len(self._tokens)
                if _ATTRIBUTE_NAME.fullmatch(name.text):  # such as __launch_bounds__
                    attributes = (_SPECIFIERS.get(token.text) for token in self._tokens[index:close_index])
                    specifier = next(filter(None, attributes), specifier)
                else:
                    has_body = [token.text for token in self._tokens[close_index + 1 :][:1]] == ["{"]
                    if specifier or (has_body and name.kind == "name"):
                        self._functions[specifier].setdefault(name.text, name)
                    if has_body:
                        close_index = find_closing_bracket(self._tokens, close_index + 1) or close_index
                    specifier = _UNSPECIFIED
                index = close_index
            index += 1

    def _read_qualified_name(self, last_index: int) -> Token:
        name = self._tokens[last_index]
        for start in range(last_index - 2, -1, -2):
            if self._tokens[start + 1].text != "::" or self._tokens[start].kind != "name":
                break
            name = self._tokens[start]._replace(text=f"{self._tokens[start].text}::{name.text}")
        return name

    def find_default_entry(self, needs_specifier: bool = True) -> SourceFragment | None:
        """Return the only kernel or, if there is no kernel, the only device function.

        Unless `needs_specifier`, the other functions come last. Return None if there is no candidate.
        """
        unspecified = {} if needs_specifier else self._functions[_UNSPECIFIED]
        names = list((self._functions[_KERNEL] or self._functions[_DEVICE] or unspecified).values())
        if len(names) > 1:
            name_list = ", ".join(name.text for name in names[:_MAX_LISTED_FUNCTIONS])
            raise Error(
                "`entry` is required: the source defines several kernels or functions",
                names[1].get_location(self._source),
                f"Select one with `--entry`: {name_list}.",
            )
        if not names:
            return None
        location = names[0].get_location(self._source)
        return SourceFragment(names[0].text, self._source, location.line, location.column)

    @property
    def names(self) -> list[str]:
        return [name for functions in self._functions.values() for name in functions]

    def is_kernel(self, entry: str) -> bool:
        return _get_unqualified_name(entry) in self._functions[_KERNEL]

    def locate_function(self, entry: str) -> Location:
        """Return the location of the first function that has the name in `entry`, or of the first line."""
        name = _get_unqualified_name(entry)
        tokens = (functions[name] for functions in self._functions.values() if name in functions)
        return next((token.get_location(self._source) for token in tokens), self._source.get_location(1))

    def build_entry_expression(self, entry: str) -> tuple[str, str]:
        """Return declarations for a new namespace, and an expression in it for the function `entry`.

        `f(int, float)` is the function that a call with arguments of these types selects.
        """
        name = re.split("[<(]", entry)[0]
        text = " ".join(token.text for token in self._tokens) if "::" not in name else ""
        namespaces = dict.fromkeys(re.findall(r"\bnamespace (\w+(?: :: \w+)*) \{", text))
        declarations = [f"using namespace {namespace};" for namespace in namespaces]
        if call := _CALL_ENTRY.fullmatch(entry):
            function, types = call[1], call[2] if call[2].strip() != "void" else ""
            if self.is_kernel(entry):
                return "\n".join(declarations), f"static_cast<void (*)({types})>({function})"
            declarations.append(
                "template <class... isa_sim_types> __device__ __attribute__((flatten)) "
                "decltype(auto) isa_sim_call(isa_sim_types... isa_sim_values) "
                f"{{ return {function}(static_cast<isa_sim_types&&>(isa_sim_values)...); }}"
            )
            entry = f"static_cast<decltype(&isa_sim_call<{types}>)>(isa_sim_call<{types}>)"
        return "\n".join(declarations), entry


def _get_unqualified_name(entry: str) -> str:
    without_cast = entry.rpartition(")")[2] if entry.startswith("(") else entry
    return re.split("[<(]", without_cast)[0].rpartition("::")[2].strip()
