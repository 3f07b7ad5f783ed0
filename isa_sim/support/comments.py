"""Regular expressions for the comments and string literals that C, PTX and the assemblers share."""

import re

LINE_COMMENT = r"//.*"
BLOCK_COMMENT = r"/\*(?s:.*?)\*/"
BLOCK_COMMENT_OR_REMAINDER = (
    r"/\*(?s:.*?)(?:\*/|\Z)"  # an unterminated comment extends to the end of the text
)
C_COMMENT = f"{LINE_COMMENT}|{BLOCK_COMMENT}"
C_COMMENT_OR_REMAINDER = f"{LINE_COMMENT}|{BLOCK_COMMENT_OR_REMAINDER}"
STRING_LITERAL = r'"(?:[^"\\\n]|\\.)*"'


def strip_comments(text: str, comment_pattern: str = C_COMMENT) -> str:
    """Replace each match of `comment_pattern` in `text` by a space, except within string literals."""
    return re.sub(f"({STRING_LITERAL})|{comment_pattern}", lambda match: match[1] or " ", text)
