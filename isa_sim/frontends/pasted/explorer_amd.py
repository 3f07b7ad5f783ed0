"""Rewrites AMDGPU assembly as Compiler Explorer prints it: with demangled names, and without directives."""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from isa_sim.frontends.base import FrontendInput
from isa_sim.frontends.pasted.demangled_names import (
    Edit,
    apply_edits,
    blank_text,
    is_identifier,
    iter_name_edits,
)
from isa_sim.frontends.pasted.explorer_kernels import KernelMetadataText
from isa_sim.support.comments import C_COMMENT_OR_REMAINDER, STRING_LITERAL
from isa_sim.support.cpp_symbols import encode_name
from isa_sim.support.source import Source

_COMMENT_OR_STRING = re.compile(rf"{STRING_LITERAL}|{C_COMMENT_OR_REMAINDER}|;.*|^[ \t]*#.*", re.MULTILINE)
_METADATA = re.compile(
    r"^[ \t]*---[ \t]*\n(?:(?![ \t]*\.end_amdgpu_metadata)[ \t]*(?:(?:[-.]|amdhsa\.).*\n?|\n))*+",
    re.MULTILINE,
)
_LABEL = re.compile(r"^[ \t]*+(?!\.L)([\w$.(].*?)(?<!:):[ \t]*$", re.MULTILINE)
_RELOCATED_NAME = re.compile(
    r"^[ \t]*s_\w+ [^,\n]+, (?:s[0-9\[][^,\n]*, )?(.+?(?:[)>]|\) const))@(?:rel|gotpcrel|abs)", re.MULTILINE
)
_STRUCTURE_DIRECTIVE = re.compile(r"^[ \t]*\.(?:type|text|section|rodata|data|amdhsa_kernel)\b", re.MULTILINE)
_INSTRUCTION = re.compile(r"^[ \t]*((?:[sv]|ds|flat|global|scratch|buffer)_\w++)(?![(<:.])", re.MULTILINE)
_DATA = re.compile(r"\s*\.(?:byte|short|long|quad|zero|fill|asci[iz])\b")
_RETURN = re.compile(r"\bs_set_?pc_[bi]64\s+s\[30:31\]")
_CLONE_SUFFIX = re.compile(r" \[clone (\.[\w.]+)\]")  # how GNU c++filt prints a suffix such as `.num_vgpr`
_CPP_BLOCK = re.compile(r"\{[ \t]*$", re.MULTILINE)


class _Symbol(NamedTuple):
    """A function or a variable, whose label and `body` extend from offset `start` to offset `stop`."""

    name: str  # an identifier
    start: int
    stop: int
    body: str

    @property
    def is_kernel(self) -> bool:
        return "s_endpgm" in self.body and not _RETURN.search(self.body)


def rewrite_explorer_assembly(frontend_input: FrontendInput) -> tuple[Source, bool] | None:
    """Return valid assembly for `frontend_input`, and whether the directive filter was applied to it.

    The result is None if the text shows no effect of Compiler Explorer's filters or of a demangler.
    """
    source = frontend_input.source
    code = _COMMENT_OR_STRING.sub(lambda match: blank_text(match[0]), source.text)
    if metadata := _METADATA.search(code):
        code = code[: metadata.start()] + blank_text(metadata[0]) + code[metadata.end() :]
    first_instruction, labels = _INSTRUCTION.search(code), list(_LABEL.finditer(code))
    if not first_instruction or not labels or _CPP_BLOCK.search(code):
        return None
    names = [label[1] for label in labels if re.search(r"[)>]|\w::\w", label[1])]
    is_filtered = (
        not _STRUCTURE_DIRECTIVE.search(code)
        and labels[0].start() < first_instruction.start()
        and (bool(metadata) or any(_is_compiler_symbol(source, label) for label in labels))
    )
    if not (names or is_filtered or (metadata and "\n.symbol:" in metadata[0])):  # the YAML lost its indents
        return None
    edits = [
        *_iter_constructor_edits(code, names),
        *iter_name_edits(code, [*names, *_RELOCATED_NAME.findall(code)]),
    ]
    edits += (Edit(*match.span(), match[1]) for match in _CLONE_SUFFIX.finditer(code))
    symbols = _split_symbols(source, code, labels)
    metadata_text = KernelMetadataText(metadata[0] if metadata else "", frontend_input.ports)
    kernels = {symbol.name: symbol.body for symbol in symbols if symbol.is_kernel}
    if metadata:
        edits.append(Edit(*metadata.span(), "\n" if is_filtered else metadata_text.format_yaml(kernels)))
    if is_filtered:
        edits += _iter_section_edits(symbols)
        # If the clauses bind only registers, they describe the initial state instead of a descriptor.
        if any(re.match(r"arg[0-9]", name) for name in frontend_input.storage_names):
            edits.append(Edit(len(code), len(code), metadata_text.format_descriptors(kernels)))
    return apply_edits(source, edits), is_filtered


def _iter_constructor_edits(code: str, labels: list[str]) -> Iterator[Edit]:
    """Yield an edit for each reference that omits the `[base object constructor]` tag of its only label."""
    for reference in _RELOCATED_NAME.finditer(code):
        candidates = [label for label in labels if label.startswith(f"{reference[1]} [")]
        if len(candidates) == 1:
            yield Edit(*reference.span(1), encode_name(candidates[0]))


def _is_compiler_symbol(source: Source, label: re.Match[str]) -> bool:
    """Return whether `label` is a C++ name, or has LLVM's comment for a function, as in `f: ; @f`."""
    comment = source.text[label.end(1) + 1 : label.end()].lstrip()
    return comment.startswith("; @") or label[1].startswith("_Z") or not is_identifier(label[1])


def _split_symbols(source: Source, code: str, labels: list[re.Match[str]]) -> list[_Symbol]:
    """Return the symbols among `labels`. A label of inline assembly is part of its function."""
    branch_targets = set(re.findall(r"\bs_c?branch\w*\s+([\w$.]+)", code))
    symbol_labels = [labels[0]]
    for previous_label, label in itertools.pairwise(labels):
        previous_line = code[previous_label.end() : label.start()].rstrip().rpartition("\n")[2]
        follows_end = re.match(r"\s*(?:s_endpgm|s_set_?pc|\.)", previous_line)
        if (
            _is_compiler_symbol(source, label)
            or _DATA.match(code, label.end())
            or (follows_end and label[1] not in branch_targets)
        ):
            symbol_labels.append(label)
    stops = [*(label.start() for label in symbol_labels[1:]), len(code)]
    return [
        _Symbol(
            label[1] if is_identifier(label[1]) else encode_name(label[1]),
            label.start(),
            stop,
            code[label.end() : stop],
        )
        for label, stop in zip(symbol_labels, stops, strict=True)
    ]


def _iter_section_edits(symbols: list[_Symbol]) -> Iterator[Edit]:
    """Yield the directives that put each of `symbols` in its section and delimit each function."""
    for symbol in symbols:
        name, start, stop, body = symbol
        if instruction := _INSTRUCTION.search(body):
            yield Edit(start, start, f".text\n.type {name},@function\n")
            if symbol.is_kernel or instruction[1].startswith("s_wait"):  # as LLVM starts each function
                yield Edit(stop, stop, f"\n.size {name}, .Lfunc_end-{name}\n")
        else:  # It is unknown whether the variable is constant, so the host and a kernel can write it.
            yield Edit(start, start, ".data\n")
