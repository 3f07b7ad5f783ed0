"""Parses a module's `.version` and `.target` directives, and checks other directives against them."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import NamedTuple

from isa_sim.specs.catalog import Catalog
from isa_sim.support.errors import Error, Location, format_suggestion
from isa_sim.support.source import Source
from isa_sim.support.source_map import locate_span

# The last minor version of each major version, as of CUDA 13.5. Version 4.0 introduced sm_50.
_LAST_MINOR_VERSIONS = {4: 3, 5: 1, 6: 5, 7: 8, 8: 8, 9: 5}
_MAX_MAJOR_VERSION = 11  # versions of future toolkits are accepted up to this one

STRING_PATTERN = r'"[^"\n]*"'  # unlike in C, a backslash does not escape a quote
_VERSION = re.compile(r"(?<![\w$%])\.version\b\s*([\w.+-]*)")
_TARGET = re.compile(r"(?<![\w$%])\.target\s+(\w+(?:\s*,\s*\w+)*)")
_ARCHITECTURE = re.compile(r"(?:sm|compute)_([0-9]{2,3})([af]?)")
_TARGET_OPTIONS = ("debug", "texmode_unified", "texmode_independent")

_SECTION_PREFIX = r"\.section\s+[\w.]+\s*\{[^{}]*?"
# The first version in which ptxas accepts each pattern. Group 1 is the location of the error.
_DIRECTIVE_VERSIONS = {
    r"\.(?:reg|param|global|const|local|shared)\s+(?:\.\w+\s+|\d+\s+)*(\.f16x2)\b": "4.2",
    r"(?<![\w$%])(\.common)\b": "5.0",
    r"(\.branchtargets)\b": "6.0",
    r"(?<!\w)(\.alias)\b": "6.3",
    r"(\.noreturn)\b": "6.4",
    r",\s*(function_name)\s+[\w$.]+[\s\d+]*,\s*inlined_at\b": "7.0",
    _SECTION_PREFIX + r"(?<![\w$])([\w$]+:)": "7.0",
    _SECTION_PREFIX + r"(-\s*[\w$]+)": "7.5",
    r"(\.(?:maxclusterrank|reqnctapercluster|explicitcluster))\b": "7.8",
    r"(\.unified)\s*\(": "8.0",
    r"\.(?:reg|param|global|const|local|shared)\s+(?:\.\w+\s+|\d+\s+)*(\.b128)\b": "8.3",
    r"(\.(?:abi_preserve|abi_preserve_control|blocksareclusters))\b": "9.0",
    r"(?<![\w$%])(\.language)\b": "9.3",
    r"(?<![\w$%])(\.(?:loc_intermediate|minperctamemory))\b": "9.4",
}
_PRAGMA = re.compile(rf"\.pragma\s*((?:{STRING_PATTERN}[\s,]*)+)")
_PRAGMA_VERSIONS = {"used_bytes_mask": "8.3", "enable_smem_spilling": "8.7", "frequency": "9.0"}


class Version(NamedTuple):
    """A PTX ISA version."""

    major: int
    minor: int

    @classmethod
    def from_string(cls, text: str) -> Version:
        return cls(*map(int, text.split(".")))

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}"


@dataclass(frozen=True)
class Header:
    """A module's `.version` and `.target`. A missing directive is None, which restricts nothing."""

    version: Version | None
    target: str | None = None  # the catalog target that has the instruction set of `.target`

    def permits_version(self, min_version: str) -> bool:
        return self.version is None or self.version >= Version.from_string(min_version)

    def require_version(self, min_version: str, feature: str, location: Location) -> None:
        if not self.permits_version(min_version):
            raise Error(
                f"`{feature}` requires PTX ISA {min_version}, and the file has `.version {self.version}`",
                location,
                f"Write `.version {min_version}` or later.",
            )


def parse_header(source: Source, text: str, catalog: Catalog) -> Header:
    """Parse the header of `source`, and check each directive and pragma against its `.version`.

    `text` is the text of `source`, with its comments replaced by spaces.
    """
    without_strings = re.sub(STRING_PATTERN, lambda match: " " * len(match[0]), text)
    header = Header(_parse_version(source, without_strings))
    if header.version:
        _check_directives(header, source, without_strings)
        _check_pragmas(header, source, text)
    return Header(header.version, _parse_target(header, source, without_strings, catalog))


def _parse_version(source: Source, text: str) -> Version | None:
    directives = list(_VERSION.finditer(text))
    if not directives:
        return None
    if len(directives) > 1:
        raise Error("duplicate `.version` directive", locate_span(source, *directives[1].span()))
    version_text, location = directives[0][1], locate_span(source, *directives[0].span(1))
    if not re.fullmatch(r"[0-9]{1,4}\.[0-9]{1,4}", version_text):
        message = f"expected a major and a minor number, such as `.version 8.0`, got `{version_text[:40]}`"
        raise Error(message, location)
    version, latest = Version.from_string(version_text), Version(*max(_LAST_MINOR_VERSIONS.items()))
    if version.major < min(_LAST_MINOR_VERSIONS):
        raise Error(f"PTX ISA {version} is not supported", location, "Write `.version 4.0` or later.")
    max_minor = 9 if version > latest else _LAST_MINOR_VERSIONS[version.major]
    if version.major > _MAX_MAJOR_VERSION or version.minor > max_minor:
        previous = min(latest, Version(version.major, _LAST_MINOR_VERSIONS.get(version.major, 0)))
        raise Error(f"PTX ISA {version} does not exist", location, f"Did you mean `.version {previous}`?")
    return version


def _parse_target(header: Header, source: Source, text: str, catalog: Catalog) -> str | None:
    """Return the `catalog` target for the last architecture of `.target` in `text`, as ptxas selects it.

    The result is None, which restricts nothing, for an architecture that is newer than `catalog`.
    """
    target = None
    for directive in _TARGET.finditer(text):
        for token in re.compile(r"\w+").finditer(text, *directive.span(1)):
            location = locate_span(source, *token.span())
            if architecture := _ARCHITECTURE.fullmatch(token[0]):
                name = "sm_50" if int(architecture[1]) < 50 else f"sm_{architecture[1]}{architecture[2]}"
                target = name if name in catalog.targets else None
                if target and (min_version := catalog.targets[target].get("min_version")):
                    header.require_version(str(min_version), f".target {token[0]}", location)
            elif token[0] not in _TARGET_OPTIONS and token[0] not in catalog.targets:
                hint = format_suggestion(token[0], [*_TARGET_OPTIONS, *catalog.targets])
                raise Error(f"`{token[0]}` is not a supported architecture or option", location, hint)
    return target


def _check_directives(header: Header, source: Source, text: str) -> None:
    for pattern, min_version in _DIRECTIVE_VERSIONS.items():
        if not header.permits_version(min_version) and (match := re.search(pattern, text)):
            header.require_version(min_version, match[1], locate_span(source, *match.span(1)))


def _check_pragmas(header: Header, source: Source, text: str) -> None:
    for pragma in _PRAGMA.finditer(text):
        for token in re.compile(r'"(\w+)').finditer(text, *pragma.span(1)):
            if token[1] in _PRAGMA_VERSIONS:
                header.require_version(
                    _PRAGMA_VERSIONS[token[1]], token[1], locate_span(source, *token.span(1))
                )
