"""The dialect-specific keywords that a spec can use."""

import re
from collections.abc import Collection
from dataclasses import dataclass


@dataclass(frozen=True)
class Vocabulary:
    """The operand qualifiers, state names, encoding keywords and traits that one dialect defines."""

    qualifiers: Collection[str]
    state_names: Collection[str]
    encoding_words: Collection[str] = ()
    traits: Collection[str] = ()  # the `let` names that the assembler reads
    qualifier_pattern: re.Pattern[str] | None = None  # matches valid qualifiers that are not in `qualifiers`

    def has_qualifier(self, word: str) -> bool:
        return word in self.qualifiers or bool(
            self.qualifier_pattern and self.qualifier_pattern.fullmatch(word)
        )
