"""A C preprocessor for incomplete text, in which a condition or a macro can be unknown.

Both branches of an unknown condition are kept. A macro whose definition is uncertain is not expanded: its
name gets the prefix `UNCERTAIN_PREFIX`, so that no declaration matches it.
"""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from isa_sim.frontends.cpp.constant_evaluation import evaluate_condition
from isa_sim.frontends.cpp.tokens import Token, find_closing_bracket, tokenize_text
from isa_sim.support import limits

UNCERTAIN_PREFIX = "$"
_IF_KEYWORDS = ("if", "ifdef", "ifndef")
_ELSE_KEYWORDS = ("elif", "elifdef", "elifndef", "else")
_STANDARD_HEADER = re.compile(
    r"<(?:[a-z_]+|(?:assert|float|limits|math|string)\.h|(?:cuda|hip)/.*)>"
    r'|[<"](?:std\w+|cuda(?:_(?:runtime|fp\d+|bf16))?)\.h[>"]'
)
_POP_MACRO = re.compile(r'pop_macro\s*\(\s*\\?"(\w+)')


class Macro(NamedTuple):
    """The parameters and the replacement list of a `#define`."""

    parameters: tuple[str, ...] | None  # None for an object-like macro; the variadic one ends in `...`
    body: Sequence[Token]


def parse_macro(tokens: Sequence[Token]) -> Macro:
    """Parse the `tokens` that follow `#define`, starting with the macro's name."""
    if len(tokens) < 2 or tokens[1].text != "(" or tokens[1].has_leading_space:
        return Macro(None, tokens[1:])
    end = find_closing_bracket(tokens, 1) or len(tokens)
    names = "".join(token.text for token in tokens[2:end]).split(",")
    return Macro(tuple("__VA_ARGS__..." if name == "..." else name for name in names), tokens[end + 1 :])


def has_balanced_braces(text: str) -> bool:
    """Return whether the braces of `text` are balanced."""
    depths = [0, *itertools.accumulate(1 if brace == "{" else -1 for brace in re.findall("[{}]", text))]
    return min(depths) == depths[-1] == 0


@dataclass
class PreprocessedTokens:
    """The output of the preprocessor, with the positions at which it is uncertain."""

    tokens: list[Token] = field(default_factory=list)
    conditional_indices: set[int] = field(default_factory=set)  # of tokens under an unknown condition
    # The indices at which an unread header or an unknown condition can change the scopes.
    barriers: list[int] = field(default_factory=list)
    has_unknown_include: bool = False
    definitions: dict[str, list[Token]] = field(default_factory=dict)  # the `-D` values, expanded


@dataclass
class _Conditional:
    """One `#if` group. In both flags, None means unknown."""

    selected_branch: int | None  # the offset of the directive whose branch contains the asm statement
    is_active: bool | None = False
    was_taken: bool | None = False
    first_index: int = 0  # of the current branch, in the output


class _PendingToken(NamedTuple):
    """A token to expand, with the macros that produced it and so cannot expand again."""

    token: Token
    disabled_macros: frozenset[str] = frozenset()


class Preprocessor:
    """Preprocesses a text for the asm statement at `anchor`, whose enclosing branches count as taken.

    `definitions` are the `-D` values, which override the text's macros. Those in `variables` are visible to
    `#if` but are not expanded elsewhere, because the text declares a variable of that name.
    """

    def __init__(
        self,
        anchor: Token,
        definitions: Mapping[str, str],
        variables: Iterable[str],
        predefined: Mapping[str, str],
    ) -> None:
        self._anchor, self._definitions, self._variables = anchor, definitions, frozenset(variables)
        self._macros: dict[str, Macro | None] = {  # None after `#undef`
            name: Macro(None, tokenize_text(text)) for name, text in {**predefined, **definitions}.items()
        }
        self._fixed_names = set(self._macros)
        self._uncertain_names: set[str] = set()
        self._conditionals: list[_Conditional] = []
        self._result = PreprocessedTokens()
        self._expanded_count = 0

    def preprocess_tokens(self, tokens: Sequence[Token]) -> PreprocessedTokens:
        groups = [list(group) for _, group in itertools.groupby(tokens, lambda token: token.directive_offset)]
        selected_branches, unopened_count = self._find_selected_branches(groups)
        for offset in range(-unopened_count, 0):
            self._conditionals.append(_Conditional(selected_branches.get(offset)))
            self._enter_branch(offset, "if", [])
        for group in groups:
            keyword = _get_directive_keyword(group)
            if keyword in _IF_KEYWORDS:
                self._conditionals.append(_Conditional(selected_branches.get(group[0].start)))
            if keyword in (*_IF_KEYWORDS, *_ELSE_KEYWORDS):
                self._enter_branch(group[0].start, keyword, group[2:])
            elif keyword == "endif":
                self._leave_branch(self._conditionals.pop())
            elif self._is_active is not False:
                if group[0].directive_offset is None:
                    self._emit_tokens(group)
                else:
                    self._run_directive(keyword, group[2:])
                if self._anchor in group:
                    self._process_anchor(group, tokens)
        return self._result

    def _find_selected_branches(self, groups: Sequence[Sequence[Token]]) -> tuple[dict[int, int], int]:
        """Return the branch of each `#if` in `groups` that encloses the anchor, by the offset of the `#if`.

        Also return the number of `#if` directives that precede the text; their offsets are negative.
        """
        depth = unopened_count = 0
        for keyword in map(_get_directive_keyword, groups):
            unopened_count = max(unopened_count, (keyword in (*_ELSE_KEYWORDS, "endif")) - depth)
            depth += (keyword in _IF_KEYWORDS) - (keyword == "endif")
        stack = [(offset, offset) for offset in range(-unopened_count, 0)]
        for group in itertools.takewhile(lambda group: group[0].start < self._anchor.start, groups):
            keyword, offset = _get_directive_keyword(group), group[0].start
            if keyword in _IF_KEYWORDS:
                stack.append((offset, offset))
            elif keyword in _ELSE_KEYWORDS:
                stack[-1] = stack[-1][0], offset
            elif keyword == "endif":
                stack.pop()
        return dict(stack), unopened_count

    @property
    def _is_active(self) -> bool | None:
        states = {conditional.is_active for conditional in self._conditionals}
        return False if False in states else None if None in states else True

    def _enter_branch(self, offset: int, keyword: str, tokens: Sequence[Token]) -> None:
        limits.check_limit(len(self._conditionals), limits.MAX_NESTING_DEPTH, "nested `#if` directives")
        conditional = self._conditionals[-1]
        self._leave_branch(conditional)
        if conditional.selected_branch is not None:
            conditional.is_active = conditional.selected_branch == offset
        elif conditional.was_taken or (condition := self._evaluate_condition(keyword, tokens)) is False:
            conditional.is_active = False
        else:
            conditional.is_active = condition if conditional.was_taken is False else None
            conditional.was_taken = condition
        conditional.first_index = len(self._result.tokens)

    def _leave_branch(self, conditional: _Conditional) -> None:
        if conditional.is_active is None:
            tokens = self._result.tokens[conditional.first_index :]
            if not has_balanced_braces("".join(token.text for token in tokens if token.kind == "symbol")):
                self._result.barriers.append(conditional.first_index)

    def _evaluate_condition(self, keyword: str, tokens: Sequence[Token]) -> bool | None:
        """Return the value of the condition `tokens` of the directive `keyword`, or None if unknown."""

        def replace_defined(match: re.Match[str]) -> str:
            name = match[1] or match[2]
            is_certain = name in self._macros and name not in self._uncertain_names
            return str(int(self._macros[name] is not None)) if is_certain else UNCERTAIN_PREFIX

        prefix = "! defined " if keyword.endswith("ndef") else "defined " if keyword.endswith("def") else ""
        text = "1" if keyword == "else" else prefix + " ".join(token.text for token in tokens)
        text = re.sub(r"\bdefined (?:\( (\w+) \)|(\w+))", replace_defined, text)
        expanded = self._expand_macros(map(_PendingToken, tokenize_text(text)))
        spellings = (pending.token.text for pending in expanded)
        return evaluate_condition(
            " ".join("0" if self._macros.get(spelling, ()) is None else spelling for spelling in spellings)
        )

    def _run_directive(self, keyword: str, tokens: Sequence[Token]) -> None:
        text = "".join(token.text for token in tokens)
        if keyword in ("define", "undef") and tokens and (name := tokens[0].text) not in self._fixed_names:
            self._macros[name] = parse_macro(tokens) if keyword == "define" else None
            (self._uncertain_names.discard if self._is_active else self._uncertain_names.add)(name)
        elif keyword in ("include", "include_next", "import") and not _STANDARD_HEADER.fullmatch(text):
            self._uncertain_names |= self._macros.keys() - self._fixed_names
            self._result.barriers.append(len(self._result.tokens))
            self._result.has_unknown_include = True
        elif keyword == "pragma":
            self._uncertain_names.update(set(_POP_MACRO.findall(text)) - self._fixed_names)

    def _process_anchor(self, group: Sequence[Token], tokens: Sequence[Token]) -> None:
        """Expand the `-D` values with the macros that are defined at `group`, which contains the anchor.

        If `group` defines a macro that `tokens` never invoke, emit its body as a block.
        """
        for name in self._definitions:
            expanded = self._expand_macros([_PendingToken(self._anchor._replace(kind="name", text=name))])
            self._result.definitions[name] = [pending.token for pending in expanded]
        if _get_directive_keyword(group) == "define" and not any(
            token.text == group[2].text and token.directive_offset is None for token in tokens
        ):
            self._emit_tokens([*tokenize_text("{"), *parse_macro(group[2:]).body, *tokenize_text("; }")])

    def _emit_tokens(self, tokens: Sequence[Token]) -> None:
        output = self._result.tokens
        first_index = len(output)
        output += (
            pending.token
            for pending in self._expand_macros(_PendingToken(token, self._variables) for token in tokens)
        )
        if self._is_active is None:
            self._result.conditional_indices.update(range(first_index, len(output)))

    def _expand_macros(self, pending_tokens: Iterable[_PendingToken]) -> Iterator[_PendingToken]:
        stack = list(pending_tokens)[::-1]
        while stack:
            token, disabled_macros = pending = stack.pop()
            macro = self._macros.get(token.text)
            if token.text == "_Pragma" and (arguments := _pop_arguments(stack)):
                self._run_directive("pragma", [part.token for part in self._expand_macros(arguments[0])])
            elif token.text in self._uncertain_names:
                yield _PendingToken(token._replace(text=UNCERTAIN_PREFIX + token.text))
            elif macro is None or token.text in disabled_macros:
                yield pending
            elif (arguments := [] if macro.parameters is None else _pop_arguments(stack)) is None:
                yield _PendingToken(token, disabled_macros)  # a function-like macro without arguments
            else:
                replacement = self._substitute_arguments(macro, arguments)
                self._expanded_count += len(replacement) + 1
                limits.check_limit(
                    self._expanded_count, limits.MAX_EVALUATION_STEPS, "tokens in macro expansions"
                )
                disabled_macros |= {token.text}
                stack += (
                    _PendingToken(part, names | disabled_macros) for part, names in reversed(replacement)
                )

    def _substitute_arguments(
        self, macro: Macro, arguments: list[list[_PendingToken]]
    ) -> list[_PendingToken]:
        """Return the body of `macro` with `arguments` substituted, and `#` and `##` applied."""
        values: dict[str, list[_PendingToken]] = {}
        for index, parameter in enumerate(macro.parameters or ()):
            matching_arguments = arguments[index : None if parameter.endswith("...") else index + 1]
            comma = _PendingToken(tokenize_text(",")[0])
            values[parameter.removesuffix("...")] = [
                pending for part in matching_arguments for pending in (comma, *part)
            ][1:]
        if self._anchor in macro.body:
            values = {name: value for name, value in values.items() if name not in self._definitions}
        result: list[_PendingToken] = []
        spellings, can_paste = ["", *(token.text for token in macro.body), ""], False
        for previous_text, token, next_text in zip(spellings, macro.body, spellings[2:], strict=False):
            if token.text == "##" or (token.text == "#" and next_text in values):
                continue
            pending_tokens = values.get(token.text, [_PendingToken(token)])
            if previous_text == "#" and token.text in values:
                text = " ".join(pending.token.text for pending in pending_tokens)
                pending_tokens = [_PendingToken(token._replace(kind="string", text=f'"{text}"'))]
            elif token.text in values and "##" not in (previous_text, next_text):
                pending_tokens = list(self._expand_macros(pending_tokens))
            if previous_text == "##" and can_paste and pending_tokens:
                text = result.pop().token.text + pending_tokens[0].token.text
                pending_tokens = [*map(_PendingToken, tokenize_text(text)), *pending_tokens[1:]]
            can_paste = bool(pending_tokens) or (previous_text == "##" and can_paste)
            result += pending_tokens
        return result


def _get_directive_keyword(group: Sequence[Token]) -> str:
    return group[1].text if group[0].directive_offset is not None and len(group) > 1 else ""


def _pop_arguments(stack: list[_PendingToken]) -> list[list[_PendingToken]] | None:
    """Remove a parenthesized argument list from the top of `stack`. Return None if there is none."""
    arguments: list[list[_PendingToken]] = [[]]
    depth = 1
    for index in range(len(stack) - 2, -1, -1) if stack and stack[-1].token.text == "(" else ():
        text = stack[index].token.text
        depth += (text == "(") - (text == ")")
        if depth == 0:
            del stack[index:]
            return arguments
        if text == "," and depth == 1:
            arguments.append([])
        else:
            arguments[-1].append(stack[index])
    return None
