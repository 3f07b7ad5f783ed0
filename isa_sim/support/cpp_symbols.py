"""Demangles C++ symbols with LLVM's demangler, and selects symbols by their C++ names."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

_MAX_SIGNATURE_LENGTH = 60  # a longer signature is displayed without its parameter list
_MAX_SYMBOL_LENGTH = 1 << 14
_MAX_LISTED_SYMBOLS = 12
# A symbol that `encode_name` created. No Itanium symbol starts with `_ZX`.
_ENCODED_NAME = re.compile(r"_ZX((?:[0-9a-f]{2})+)X")
_SYMBOL = re.compile(r"(?:(?<![\w$])|(?<=\.L))(?:_Z|__nv_static_)\w+?(?=(?:_param_[0-9]+)?(?!\w))")
_STATIC_PREFIX = re.compile(
    r"__nv_static_([0-9]{1,4})_"
)  # nvcc adds this length, a module identifier and `_`
_ANONYMOUS_SCOPE = re.compile(r"(?:\b_INTERNAL_\w+|\(anonymous namespace\))::")
_TAG = re.compile(r" ?\[(?:abi:|clone |[a-z ]+structor)[^\]]*\]")
_BRACKET = re.compile(r"\boperator(?:\(\)|\[\]|[-<>=]+)|->|(?P<open>[(<\[{])|(?P<close>[)>\]}])")


class CppName(NamedTuple):
    """The parts of a demangled name. `parameters` is None for a variable or an `extern "C"` function."""

    qualified_name: str  # with its template arguments
    parameters: tuple[str, ...] | None
    qualifiers: str = ""  # such as ` const`

    @property
    def signature(self) -> str:
        if self.parameters is None:
            return self.qualified_name
        return f"{self.qualified_name}({', '.join(self.parameters)}){self.qualifiers}"

    @property
    def template_name(self) -> str:
        """The qualified name without template arguments."""
        spans = re.finditer(r"<\0*>|([^<]+|<)", _mask_brackets(self.qualified_name))
        return "".join(self.qualified_name[slice(*span.span())] for span in spans if span[1])


def encode_name(name: str) -> str:
    """Return an assembler identifier for the demangled `name`, which `demangle_symbol` decodes."""
    return f"_ZX{name.encode(errors='replace').hex()}X"


def demangle_symbol(symbol: str) -> str:
    """Return the C++ declaration of `symbol`, or `symbol` itself if it is not mangled."""
    if prefix := _STATIC_PREFIX.match(symbol):
        symbol = symbol[prefix.end() + int(prefix[1]) + 1 :] or symbol
    if not symbol.startswith("_Z") or len(symbol) > _MAX_SYMBOL_LENGTH:
        return symbol
    if encoded := _ENCODED_NAME.fullmatch(symbol):
        return bytes.fromhex(encoded[1]).decode(errors="replace")
    import pycxxfilt

    try:
        return pycxxfilt.demangle(symbol) or symbol
    except ValueError:
        return symbol


def _mask_brackets(text: str) -> str:
    """Return `text` with NUL for each character that is inside brackets."""
    characters, depth, start = list(text), 0, 0
    for bracket in _BRACKET.finditer(text):
        if bracket["open"]:
            start, depth = start if depth else bracket.end(), depth + 1
        elif bracket["close"] and depth and not (depth := depth - 1):
            characters[start : bracket.start()] = "\0" * (bracket.start() - start)
    return "".join(characters)


@lru_cache(maxsize=4096)
def parse_cpp_name(symbol: str) -> CppName:
    """Split the mangled or demangled `symbol`. Its return type and anonymous namespaces are omitted."""
    text = _TAG.sub("", _ANONYMOUS_SCOPE.sub("", demangle_symbol(symbol)))
    masked_text = _mask_brackets(text)
    return_type = re.match(r"(?:(?!operator\b).)*?[ *&](?=[^ *&]+>\(\0*\)(?:[ a-z&]*$|::))", masked_text)
    start = return_type.end() if return_type else 0
    if not (match := re.search(r"\((\0*)\)((?: const| volatile| &&?)*)$", masked_text)):
        return CppName(text[start:], None)
    parameter_text = text[slice(*match.span(1))]
    spans = re.finditer(r"[^,]+", _mask_brackets(parameter_text))
    parameters = tuple(parameter_text[slice(*span.span())].strip() for span in spans)
    return CppName(text[start : match.start()], parameters, match[2])


def format_symbol(symbol: str) -> str:
    """Return the signature of `symbol`, without its parameter list if it is long."""
    name = parse_cpp_name(symbol)
    return name.signature if len(name.signature) <= _MAX_SIGNATURE_LENGTH else name.qualified_name


def has_symbols(text: str) -> bool:
    """Return whether `text` can contain a mangled symbol. This is much faster than a search."""
    return "_Z" in text or "__nv_static_" in text


def demangle_text(text: str) -> str:
    """Return `text` with each mangled symbol replaced by its C++ name."""
    return _SYMBOL.sub(lambda match: format_symbol(match[0]), text) if has_symbols(text) else text


def get_variable_name(symbol: str) -> str:
    """Return the C++ name of the variable `symbol`. That of a function's static variable has no scope."""
    name = parse_cpp_name(symbol).qualified_name
    return name[_mask_brackets(name).rfind(")") + 1 :].removeprefix(" const").removeprefix("::") or name


def find_symbols(name: str, symbols: Iterable[str]) -> list[str]:
    """Return the `symbols` that match `name` best.

    `name` is a symbol, or a C++ name with optional scopes, template arguments and parameter list.
    """
    if name in (symbols := list(symbols)):
        return [name]
    query = parse_cpp_name(name).signature.replace(" ", "")
    cpp_names = {symbol: parse_cpp_name(symbol) for symbol in symbols}
    spellings = {
        symbol: [
            spelling.replace(" ", "")
            for spelling in (cpp_name.signature, cpp_name.qualified_name, cpp_name.template_name)
        ]
        for symbol, cpp_name in cpp_names.items()
    }
    return [symbol for symbol in symbols if query in spellings[symbol]] or [
        symbol for symbol in symbols if any(text.endswith(f"::{query}") for text in spellings[symbol])
    ]


def list_entry_names(symbols: Iterable[str]) -> list[str]:
    """Return, for each of `symbols`, the shortest name with which `find_symbols` selects only that symbol."""
    cpp_names = {symbol: parse_cpp_name(symbol) for symbol in symbols}
    counts = Counter(
        spelling
        for name in cpp_names.values()
        for spelling in {name.template_name, name.qualified_name, name.signature}
    )
    return [
        next((text for text in (name.qualified_name, name.signature) if counts[text] == 1), symbol)
        for symbol, name in cpp_names.items()
    ]


def format_entry_choices(candidates: Iterable[str], symbols: Iterable[str]) -> str:
    """Return a list of the names that select the first of `candidates` among `symbols`."""
    symbols = list(dict.fromkeys(symbols))
    entry_names = dict(zip(symbols, list_entry_names(symbols), strict=True))
    names = [entry_names[symbol] for symbol in candidates]
    quoted_names = [f"'{name}'" if re.search(r"[^\w:.$]", name) else name for name in names]
    return ", ".join(quoted_names[:_MAX_LISTED_SYMBOLS]) + ", ..." * (len(names) > _MAX_LISTED_SYMBOLS)
