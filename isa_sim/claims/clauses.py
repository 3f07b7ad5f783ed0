"""Parsing of a program's clauses from `//@` or `#@` comments, command-line flags and keyword arguments."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from os import PathLike

from isa_sim.claims.clause_scanner import scan_clause_comments
from isa_sim.claims.python_clause_scanner import scan_python_clauses
from isa_sim.language.source_fragment import SourceFragment
from isa_sim.support.errors import Error, format_suggestion
from isa_sim.support.kernel_source import KernelSource
from isa_sim.support.source import Source
from isa_sim.support.unicode_spaces import normalize_spaces

CLAUSE_KINDS = (
    "target",
    "entry",
    "launch",
    "in",
    "out",
    "set",
    "let",
    "assume",
    "expect",
    "refute",
    "format",
    "spec",
    "source",
    "define",
    "include",
    "constraints",
    "allow",
)
# Only a flag or a keyword argument can have this kind, because a file must not choose what is executed.
COMPILER_FLAG_KIND = "compiler-flag"
MAXIMIZE_KIND = "maximize"  # the expression of `bound`, from which ports are inferred as from a claim
_SINGLETON_KINDS = ("target", "entry", "launch", "source", "constraints")
_VERBATIM_KINDS = ("source", "spec", "include", COMPILER_FLAG_KIND)  # `#` does not start a comment in these
_KEYWORD_PATTERN = re.compile(r"(?://|#\s*)@\s*(\w*)")

ClauseArguments = Mapping[str, str | Iterable[str] | None]


@dataclass(frozen=True)
class Clause:
    """A clause's keyword, and the text that follows it without any `#` comment."""

    kind: str
    body: SourceFragment

    def __str__(self) -> str:
        return f"{self.kind} {self.body.text}"


class Clauses:
    """The clauses in `source`, followed by those in `arguments`.

    For a kind that can occur only once, such as `target`, an argument replaces the clause in `source`.
    """

    def __init__(self, source: Source, arguments: ClauseArguments | None = None) -> None:
        source_clauses = list(_parse_source_clauses(source))
        argument_clauses = list(_parse_argument_clauses(arguments or {}))
        for group in (source_clauses, argument_clauses):
            for kind in _SINGLETON_KINDS:
                for duplicate in [clause for clause in group if clause.kind == kind][1:]:
                    raise Error(f"duplicate `{kind}` clause: at most one is allowed", duplicate.body.location)
        overridden_kinds = {clause.kind for clause in argument_clauses} & set(_SINGLETON_KINDS)
        self.all = [
            clause for clause in source_clauses if clause.kind not in overridden_kinds
        ] + argument_clauses

    def get_by_kind(self, *kinds: str) -> list[Clause]:
        return [clause for clause in self.all if clause.kind in kinds]

    def find_body(self, kind: str) -> SourceFragment | None:
        """Return the body of the first clause of `kind`, or None if there is none."""
        return next((clause.body for clause in self.get_by_kind(kind)), None)


def _build_clause(kind: str, body: SourceFragment) -> Clause:
    if kind not in _VERBATIM_KINDS:
        body = body.slice_text(0, body.text.find("#") if "#" in body.text else None)
        if body.text.endswith("\\"):
            raise Error(
                f"unsupported `\\`: the `{kind}` clause cannot continue on the next line",
                body.slice_text(len(body.text) - 1).location,
                "Define subexpressions with `let` to shorten it.",
            )
    if not body.text:
        raise Error(f"the `{kind}` clause is empty: expected an argument after the keyword", body.location)
    return Clause(kind, body)


def _parse_source_clauses(source: Source) -> Iterator[Clause]:
    comments = (
        scan_python_clauses(source, CLAUSE_KINDS)
        if isinstance(source, KernelSource)
        else scan_clause_comments(source)
    )
    for offset, comment in comments:
        start, keyword = source.locate_offset(offset), _KEYWORD_PATTERN.match(comment)
        assert keyword
        if keyword[1] not in CLAUSE_KINDS:
            location = start.get_subspan(keyword.start(1), len(keyword[1]))
            hint = (
                "A file cannot set compiler flags. Pass `--compiler-flag=FLAG`."
                if keyword[1].startswith("compiler")
                else format_suggestion(keyword[1], CLAUSE_KINDS)
            )
            raise Error(f"unknown clause `{keyword[1]}`", location, hint)
        fragment = SourceFragment(comment, source, start.line, start.column)
        yield _build_clause(keyword[1], fragment.slice_text(keyword.end()))


def _parse_argument_clauses(arguments: ClauseArguments) -> Iterator[Clause]:
    for keyword, texts in arguments.items():
        kind = COMPILER_FLAG_KIND if keyword == "compiler_flags" else keyword.rstrip("_")
        if kind not in CLAUSE_KINDS and keyword not in ("compiler_flags", MAXIMIZE_KIND):
            hint = format_suggestion(keyword, ["in_", "compiler_flags", *CLAUSE_KINDS])
            raise Error(f"unknown clause `{keyword}`", hint=hint)
        if kind in ("define", "set") and isinstance(texts, Mapping):
            texts = [
                f"{name} = {value if isinstance(value, str) else repr(value)}"
                for name, value in texts.items()
            ]
        for text in texts if isinstance(texts, list | tuple) else [] if texts is None else [texts]:
            if not isinstance(text, str | PathLike):
                raise Error(f"`{keyword}` must be a string or a list of strings, got {type(text).__name__}")
            text = (
                str(text) if kind in ("spec", "include") else normalize_spaces(str(text))
            )  # paths are exact
            lines = text.splitlines()  # a `#` comment extends to the end of its line only
            body = " ".join(lines if kind in _VERBATIM_KINDS else [line.partition("#")[0] for line in lines])
            yield _build_clause(kind, SourceFragment(body, Source(f"--{kind}", body)).slice_text(0))
