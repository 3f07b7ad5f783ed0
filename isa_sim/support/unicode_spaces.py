"""Removes the Unicode spaces that web pages, chat clients and word processors insert into copied text."""

import re

_ZERO_WIDTH_CHARACTERS = "\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff"
_SPACE_CHARACTERS = "\u00a0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
_ASCII_TRANSLATION = str.maketrans(_SPACE_CHARACTERS, " " * len(_SPACE_CHARACTERS), _ZERO_WIDTH_CHARACTERS)
_SPACE = re.compile(f"[{_SPACE_CHARACTERS}]")
_TOKEN_WITH_ZERO_WIDTH = re.compile(rf"(?<![^\s,;])[^\s,;]*?[{_ZERO_WIDTH_CHARACTERS}][^\s,;]*")


def normalize_spaces(text: str) -> str:
    """Return `text` with each Unicode space replaced by U+0020, and without zero-width characters."""
    return text if text.isascii() else text.translate(_ASCII_TRANSLATION)


def normalize_spaces_in_place(text: str) -> str:
    """Like `normalize_spaces`, but pad each shortened token so that the other tokens keep their columns."""

    def pad_token(match: re.Match[str]) -> str:
        indent = len(match[0]) - len(match[0].lstrip(_ZERO_WIDTH_CHARACTERS))
        token = " " * indent + normalize_spaces(match[0])
        is_line_end = match.string.startswith("\n", match.end())  # no space may follow a line continuation
        return token if is_line_end else token.ljust(len(match[0]))

    return text if text.isascii() else _TOKEN_WITH_ZERO_WIDTH.sub(pad_token, _SPACE.sub(" ", text))
