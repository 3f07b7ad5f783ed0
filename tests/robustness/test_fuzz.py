"""Mutated programs, claims and specs produce a verdict or an `isa_sim.Error`, never another exception."""

import contextlib
import random
import re
import traceback

import pytest
from support.markers import mark_thorough_after
from support.recordings import DATA_DIRECTORY

import isa_sim
from isa_sim import dialects
from isa_sim.specs.catalog import load_bundled_spec_files
from isa_sim.support import bundled_programs
from isa_sim.support.source import DATA_ROOT
from isa_sim.testing import assert_examples
from isa_sim.verifier.options import Options
from isa_sim.verifier.verification import Verification

pytestmark = pytest.mark.filterwarnings("ignore::isa_sim.OpenValueWarning")
TOKEN = re.compile(r"\w+|\s+|.", re.DOTALL)
UNUSUAL_TOKENS = [
    *"()[]{}<>,;:.@!%$#|&^~*/+-=\"'\\\n\0\xe9\u0663\xb2",
    *["0", "-1", "64", "4294967296", "9" * 30, "0x", "1e400", "0.5", "nan", "inf"],
    *["None", "True", "''", "[]", "()"],
    *["**", "//", "<<", " if ", " for ", " in ", " not ", "lambda"],
    *["i", "x", "y", "f16", "b1", "u64", "e8m0", "bits", "range"],
]  # fmt: skip


def mutate_text(text, rng, vocabulary):
    tokens = TOKEN.findall(text)
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        index = rng.choice([token_index for token_index, token in enumerate(tokens) if token != " "] or [0])
        replacement = rng.choice(
            [rng.choice(UNUSUAL_TOKENS), rng.choice(vocabulary), rng.choice(vocabulary), ""]
        )
        tokens[index : index + rng.choice([0, 1, 1, 1, 3])] = [replacement]
    return "".join(tokens)


def find_crashes(cases, run_case):
    """Call `run_case` on each of `cases`, and describe the first case for each location that raised."""
    first_cases = {}
    for case in cases:
        try:
            with contextlib.suppress(isa_sim.Error):
                run_case(case)
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            first_cases.setdefault(f"{frame.filename}:{frame.lineno} {error!r:.100}", case)
    return "\n\n".join(f"{location}\n{case}" for location, case in first_cases.items())


def verify_text(text):
    program = isa_sim.assemble(text)
    str(Verification("", program.bindings, Options(timeout=0.3)).verify_claim())


def iter_program_lines(suffix):
    for path in bundled_programs.get_bundled_paths().values():
        if path.suffix == suffix and not re.search(r"\[32\]|//@ launch", text := path.read_text()):
            lines = [line for line in text.splitlines() if not re.match(r"//( |$|@ source)", line)]
            yield [line if line.startswith("//@") else line.partition("//")[0] for line in lines]


@pytest.mark.parametrize("in_clauses", [False, True], ids=["code", "claims"])
@pytest.mark.parametrize("suffix", mark_thorough_after(1, [".ptx", ".s", ".S"]))
def test_mutated_programs_do_not_crash(suffix, in_clauses, case_multiplier):
    rng, corpus = random.Random(f"{suffix}{case_multiplier}"), list(iter_program_lines(suffix))

    def is_mutable_line(line):
        return line.strip() and line.startswith("//@") == in_clauses

    vocabulary = [
        word for lines in corpus for line in filter(is_mutable_line, lines) for word in TOKEN.findall(line)
    ]

    def generate_case():
        lines = list(rng.choice(corpus))
        index = rng.choice(
            [token_index for token_index, line in enumerate(lines) if is_mutable_line(line)] or [0]
        )
        lines[index] = lines[index][: 4 * in_clauses] + mutate_text(
            lines[index][4 * in_clauses :], rng, vocabulary
        )
        return "\n".join(lines)

    assert find_crashes((generate_case() for _ in range(300 * case_multiplier)), verify_text) == ""


@pytest.mark.parametrize("directory", ["nvcc", "clang_amd"])
def test_mutated_compiler_output_does_not_crash(directory, case_multiplier):
    rng = random.Random(case_multiplier)
    path = next(
        iter(sorted((DATA_DIRECTORY / directory).glob("samples*.ptx" if directory == "nvcc" else "gfx942.s")))
    )
    text = path.read_text()
    entries = list(re.finditer(r"\.entry (\w+)|(?m:^([a-z]\w+):)", text))

    def generate_case():
        entry = rng.choice(entries)
        start, stop = entry.start(), entry.start() + rng.randrange(100, 1500)
        mutated_text = (
            text[:start] + mutate_text(text[start:stop], rng, TOKEN.findall(text[start:stop])) + text[stop:]
        )
        return f"{mutated_text}\n//@ entry {entry[1] or entry[2]}\n//@ expect 1 == 1"

    assert find_crashes((generate_case() for _ in range(60 * case_multiplier)), verify_text) == ""


@pytest.mark.parametrize("dialect", dialects.DIALECT_NAMES)
@pytest.mark.thorough
def test_mutated_specs_do_not_crash(dialect, case_multiplier, tmp_path):
    rng = random.Random(f"{dialect}{case_multiplier}")
    texts = [
        (DATA_ROOT / spec_file.source.name).read_text() for spec_file in load_bundled_spec_files(dialect)
    ]
    entries = [entry for text in texts for entry in re.findall(r"(?m)^  - syntax.*\n(?:    .*\n)+", text)]

    def run_case(text):
        (tmp_path / "custom.yaml").write_text(text, "utf-8")
        try:
            assert_examples(tmp_path / "custom.yaml")
        except AssertionError as error:
            if "this example fails" not in str(error):
                raise

    def generate_case():
        entry = rng.choice(entries)
        prose_pattern = r"(?m)^    (summary|source):.*\n(?:      .*\n)*"
        entry = re.sub(prose_pattern, r"    \1: x\n", entry)
        mutated_entry = mutate_text(entry, rng, re.findall(r"[a-zA-Z0-9_]+", entry))
        return f"dialect: {dialect}\ninstructions:\n{mutated_entry}"

    assert find_crashes((generate_case() for _ in range(60 * case_multiplier)), run_case) == ""
