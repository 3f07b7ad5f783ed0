"""Generates the instruction reference in docs/ from the specs."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import typer

from isa_sim import dialects
from isa_sim.cli.explain.instructions import InstructionFamily
from isa_sim.specs.catalog import Catalog, load_bundled_spec_files
from isa_sim.specs.spec_file import SpecFile

COMMAND = "python -m isa_sim.cli.explain.manual_generator docs/instructions"
_GENERATED_MARKER = f"<!-- Written by `{COMMAND}`. Edit the specs, not this. -->"
_TITLES = {"ptx": "NVIDIA PTX", "amd": "AMD GPUs", "ipu": "Graphcore IPU"}
_INTRODUCTION = """\
# Instruction reference

Each page is generated from a spec file that the emulator executes. In a syntax pattern, `{...}` is optional
and `<name>` is one of the listed values. [Instruction specs](../specs.md) describes the language of the code
blocks, in which `open(...)` is an unspecified value. The function names are those of spec format version 2.
`isa-sim explain prmt.b32` shows one instruction in the terminal."""


def _generate_page_lines(catalog: Catalog, spec_file: SpecFile, title: str) -> Iterator[str]:
    name = spec_file.source.name
    yield from (_GENERATED_MARKER, "", f"# {title}", "", f"From [{name}](../../../{name}).")
    for entry in (entry for entry in catalog.entries if entry.spec_file is spec_file):
        family = InstructionFamily(catalog, entry, list(catalog.targets))
        yield from (
            "",
            f"## `{entry.spec.syntax}`",
            "",
            entry.spec.summary.strip().replace("<", "&lt;").replace("*", r"\*"),
            "",
        )
        for label, text in family.iter_properties():
            is_code = label[0] == "<" or label in ("operands", "options", "where", "only if")
            label = f"`{label}`" if label[0] == "<" else label.capitalize()
            yield f"- {label}: " + (f"`{text}`" if is_code else text.replace("<", "&lt;").replace("*", r"\*"))
        yield from ("", "```py", family.body, "```") if family.body else ()
        yield from ("", "```text", *family.iter_example_lines(), "```") if entry.spec.examples else ()
    if spec_file.spec.functions:
        yield from ("", "## Functions", "", "```py", spec_file.spec.functions.rstrip(), "```")


def generate_pages() -> dict[str, str]:
    """Return the text of each page, by its path relative to the output directory."""
    pages, index_lines = {}, [_GENERATED_MARKER, "", _INTRODUCTION]
    for dialect in dialects.DIALECT_NAMES:
        catalog, title = dialects.get_bundled_catalog(dialect), _TITLES.get(dialect, dialect)
        index_lines += ["", f"## {title}", "", "| Page | Instructions |", "|---|---|"]
        for spec_file in load_bundled_spec_files(dialect):
            stem = PurePosixPath(spec_file.source.name).stem
            if spec_file.spec.instructions or spec_file.spec.functions:
                path, topic = f"{dialect}/{stem}.md", stem.replace("_", " ")
                pages[path] = "\n".join(_generate_page_lines(catalog, spec_file, f"{title}: {topic}")) + "\n"
                stems = {
                    stem for entry in catalog.entries if entry.spec_file is spec_file for stem in entry.stems
                }
                names = " ".join(f"`{name}`" for name in sorted(stems))
                index_lines.append(f"| [{topic}]({path}) | {names or 'shared functions'} |")
    return pages | {"README.md": "\n".join(index_lines) + "\n"}


def write_pages(output_directory: Path) -> None:
    """Replace the generated pages in `output_directory`. Other files are kept."""
    pages = generate_pages()
    for path in output_directory.rglob("*.md"):
        if path.read_text("utf-8").startswith(_GENERATED_MARKER):
            path.unlink()
    for name, text in pages.items():
        (output_directory / name).parent.mkdir(parents=True, exist_ok=True)
        (output_directory / name).write_text(text, "utf-8", newline="\n")


if __name__ == "__main__":
    typer.run(write_pages)
