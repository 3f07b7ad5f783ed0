"""Parses the commands and outputs that a Markdown page quotes."""

import re
from typing import NamedTuple

PROMPT = "(isa-sim) "
_FENCE = re.compile(
    r"(?:^<!-- needs: (?P<needs>.*?) -->\n+)?"
    r"^(?P<indent> *)```(?P<info>.*)\n(?P<text>(?s:.*?))^(?P=indent)```$",
    re.MULTILINE,
)


class CodeBlock(NamedTuple):
    """A fenced code block."""

    line: int
    language: str
    file: str | None  # the file name under which the block is saved for later commands
    required_programs: list[str]
    text: str


class QuotedCommand(NamedTuple):
    """A shell command with its expected output."""

    text: str
    output: str

    @property
    def debugger_input(self):
        """The quoted lines that are typed at the debugger's prompt."""
        lines = self.output.splitlines(keepends=True)
        return "".join(line.removeprefix(PROMPT) for line in lines if line.startswith(PROMPT))


def parse_blocks(page):
    for match in _FENCE.finditer(page):
        language, *attributes = match["info"].split() or [""]
        file = next((word.removeprefix("file=") for word in attributes if word.startswith("file=")), None)
        text = re.sub(rf"(?m)^{match['indent']}", "", match["text"])
        yield CodeBlock(
            page.count("\n", 0, match.start("text")), language, file, (match["needs"] or "").split(), text
        )


def parse_commands(text):
    lines = text.splitlines(keepends=True)
    while lines:
        assert lines[0].startswith("$ "), f"a console block starts with `$ `, not {lines[0]!r}"
        command, output = lines.pop(0)[2:], ""
        while command.endswith("\\\n"):
            command += lines.pop(0)
        if heredoc := re.search(r"<<-?\s*'?(\w+)", command):
            while not command.endswith(f"\n{heredoc[1]}\n"):
                command += lines.pop(0)
        while lines and not lines[0].startswith("$ "):
            output += lines.pop(0)
        yield QuotedCommand(command, output)


def matches_quote(expected_output, output):
    """Match `output` against `expected_output`, where `...` matches any lines, or any text within a line."""
    pattern = "".join(
        r"(?:.*\n)*?"
        if line.strip() == "..."
        else ".*".join(map(re.escape, line.rstrip().split("..."))) + r"\n"
        for line in expected_output.rstrip().splitlines()
    )
    return bool(re.fullmatch(pattern, "".join(f"{line.rstrip()}\n" for line in output.rstrip().splitlines())))
