"""Runs every command and Python example in the README and the docs, and compares what it prints.

A `console` block is run by bash; a command with no output quoted must succeed. A `python` block with `>>>` is
a doctest. A block marked `file=NAME` is saved for the commands after it. `<!-- needs: PROGRAM -->` above a
block skips it where that program or Python package is missing.
"""

import doctest
import importlib.util
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import quoted_commands

import isa_sim

ROOT = Path(__file__).parents[2]
LINKED_DIRECTORIES = ("docs", "programs", "isa_specs", "tests", "benchmarks")
THOROUGH_PAGES = (
    *("2_magic.md", "5_interleaving.md", "6_double_rounding.md", "7_stochastic.md", "8_mx_scale.md"),
    "analysis.md",
    "debugging.md",
    "bounds.md",
    "proofs.md",
    "defects.md",
    "kernels.md",
    "tensors.md",
    "triton.md",
)  # their examples take longest


def is_installed(name):
    return shutil.which(name) or importlib.util.find_spec(name)


def is_executable_block(block):
    return block.language == "console" or (block.language == "python" and ">>> " in block.text)


PAGES = [
    path
    for path in [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/**/*.md"))]
    if any(map(is_executable_block, quoted_commands.parse_blocks(path.read_text("utf-8"))))
]


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    isa_sim.load("aphrodite/u4b8_to_f16").verify()  # fills the cache, so that no command logs a compilation
    directory = tmp_path_factory.mktemp("bin")
    for name, arguments in {"isa-sim": "-m isa_sim", "python": ""}.items():
        (directory / name).write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} {arguments} "$@"\n')
        (directory / name).chmod(0o755)
    return os.environ | {
        "PATH": f"{directory}{os.pathsep}{os.environ['PATH']}",
        "PYTHONUNBUFFERED": "1",
        "COLUMNS": "80",
    }


def iter_console_mismatches(block, environment):
    for command in quoted_commands.parse_commands(block.text):
        result = subprocess.run(
            ["bash", "-c", command.text],
            input=command.debugger_input,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            env=environment,
            timeout=300,
        )
        output = re.sub(r"(?m)^.*: swept \d+% of .*\n", "", result.stdout)  # depends on the machine's speed
        is_match = (
            quoted_commands.matches_quote(command.output, output)
            if command.output.strip()
            else not result.returncode
        )
        if not is_match or "Traceback (most recent call last)" in result.stdout:
            actual_output = f"--- printed, exit code {result.returncode}\n{result.stdout}"
            yield f"$ {command.text}--- quoted\n{command.output}{actual_output}"


def find_doctest_mismatches(block, doctest_globals):
    test, messages = doctest.DocTestParser().get_doctest(block.text, {}, "example", None, 0), []
    test.globs = doctest_globals
    doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS).run(
        test, out=messages.append, clear_globs=False
    )
    return messages


@pytest.mark.parametrize(
    "page",
    [pytest.param(path, marks=[pytest.mark.thorough] * (path.name in THOROUGH_PAGES)) for path in PAGES],
    ids=lambda path: path.relative_to(ROOT).as_posix(),
)
def test_page_quotes_the_actual_output(page, environment, tmp_path, monkeypatch):
    for name in LINKED_DIRECTORIES:
        (tmp_path / name).symlink_to(ROOT / name)
    monkeypatch.chdir(tmp_path)
    mismatches, missing_programs, doctest_globals = [], set(), {}
    for block in quoted_commands.parse_blocks(page.read_text("utf-8")):
        missing = {name for name in block.required_programs if not is_installed(name)}
        missing_programs |= missing
        if block.file:
            (tmp_path / block.file).write_text(block.text, "utf-8")
        elif is_executable_block(block) and not missing:
            is_console = block.language == "console"
            block_mismatches = (
                iter_console_mismatches(block, environment)
                if is_console
                else find_doctest_mismatches(block, doctest_globals)
            )
            mismatches += [f"{page.name}:{block.line}:\n{mismatch}" for mismatch in block_mismatches]
    if mismatches:
        pytest.fail("\n".join(mismatches), pytrace=False)
    if missing_programs:
        pytest.skip(f"the other blocks pass, but some blocks need {', '.join(sorted(missing_programs))}")


@pytest.mark.thorough
def test_readme_refutes_its_triton_kernel(environment, tmp_path, monkeypatch):
    """The default run, which also checks the README, can precede the installation of Triton."""
    pytest.importorskip("triton")
    test_page_quotes_the_actual_output(ROOT / "README.md", environment, tmp_path, monkeypatch)


@pytest.mark.parametrize(
    ("quote", "output", "is_match"),
    [
        ("a\n...\nd", "a\nb\nc\nd\n", True),
        ("a\n...\nd", "a\nd\n", True),
        ("a ... d", "a b c d\n", True),
        ("a ... d", "a b\nc d\n", False),
        ("a", "a\nb\n", False),
        ("x: proved\n...", "x: refuted\nmore\n", False),
        ("y[0]", "y0\n", False),
    ],
)
def test_ellipsis_matches_text_and_lines(quote, output, is_match):
    assert quoted_commands.matches_quote(quote, output) == is_match


def test_incorrect_quote_is_reported(environment):
    page = "```console\n$ echo one \\\n  two\none three\n$ false\n$ cat <<'END'\nx\nEND\nx\n```\n"
    page += "```python\n>>> 1 + 1\n3\n```\n"
    console, python = quoted_commands.parse_blocks(page)
    assert [mismatch.split()[1] for mismatch in iter_console_mismatches(console, environment)] == [
        "echo",
        "false",
    ]
    assert find_doctest_mismatches(python, {})
