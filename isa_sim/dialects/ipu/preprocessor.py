"""Expands object-like macros (`#define NAME TEXT`), which vertex code uses for registers and constants."""

import re
from collections.abc import Callable, Iterator

import lark
from lark import Token

from isa_sim.support import limits
from isa_sim.support.errors import Error, Location, locate_errors

_MAX_EXPANDED_CHARACTERS = 1 << 20
_MACRO_DIRECTIVE = re.compile(r"#\s*(define|undef)\s+(\w+)(?![\w(])(.*)", re.DOTALL)
_UNSUPPORTED_DIRECTIVE = re.compile(
    r"#(if|else|elif|error|pragma)\b|#\s*(define|include|ifdef|ifndef|endif)\b"
)


class MacroExpander:
    """Handles `#define` and `#undef`, rejects other directives, and treats other `#` lines as comments."""

    def __init__(
        self, get_tokenizer: Callable[[], lark.Lark], locate_token: Callable[[Token], Location]
    ) -> None:
        self._get_tokenizer, self._locate_token = get_tokenizer, locate_token
        self._definitions: dict[str, str] = {}
        self._token_cache: dict[str, list[Token]] = {}
        self._expanded_character_count = 0

    def expand_tokens(self, stream: Iterator[Token]) -> Iterator[Token]:
        """Yield the tokens of `stream`, with macros expanded and `#` lines removed."""
        for token in stream:
            if token.type == "HASH_LINE":
                self._process_directive(token)
            elif token.removeprefix("$") in self._definitions:
                with locate_errors(self._locate_token(token)):
                    yield from self._expand_token(token, ())
            else:
                yield token

    def _process_directive(self, token: Token) -> None:
        match = _MACRO_DIRECTIVE.match(token.replace("\\\n", " "))
        if match and match[1] == "define":
            self._definitions[match[2]] = match[3].strip()
        elif match:
            self._definitions.pop(match[2], None)
        elif directive := _UNSUPPORTED_DIRECTIVE.match(token):
            message = (
                f"unsupported `{directive[0]}` directive: only `#define NAME TEXT` and `#undef` are supported"
            )
            hint = "Run the preprocessor first; `-E -C` preserves the clauses."
            raise Error(message, self._locate_token(token), hint)

    def _expand_token(self, token: Token, active_macros: tuple[str, ...]) -> Iterator[Token]:
        """Yield the expansion of `token`. As in C, the `active_macros` are not expanded recursively."""
        name = token.removeprefix("$")
        if name not in self._definitions or name in active_macros:
            yield token
            return
        self._expanded_character_count += len(self._definitions[name]) + 1
        limits.check_limit(len(active_macros), limits.MAX_NESTING_DEPTH, "nested macro expansions")
        limits.check_limit(
            self._expanded_character_count, _MAX_EXPANDED_CHARACTERS, "characters in macro expansions"
        )
        if (text := token.removesuffix(name) + self._definitions[name]) not in self._token_cache:
            try:
                self._token_cache[text] = list(self._get_tokenizer().lex(text))
            except lark.UnexpectedInput:
                raise Error(f"macro `{name}` expands to `{text[:40]}`, which has an invalid token") from None
        for replacement in self._token_cache[text]:
            located_token = Token.new_borrow_pos(replacement.type, replacement.value, token)
            yield from self._expand_token(located_token, (*active_macros, name))
