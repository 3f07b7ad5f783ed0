"""The dialects, which assemble the text of one assembly language into machine steps.

A dialect is a package here that defines `DIALECT`, a directory in isa_specs/, and a row of `_REGISTRATIONS`.
"""

import importlib
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from isa_sim.dialects.base import Dialect
from isa_sim.specs.catalog import Catalog, load_bundled_spec_files
from isa_sim.specs.spec_file import SpecFile
from isa_sim.specs.validation import validate_spec_file
from isa_sim.support.errors import Error, format_suggestion


class _Registration(NamedTuple):
    """The properties of a dialect that are needed before its package is imported."""

    name: str
    target_prefix: str
    target_directive: str | None = None  # a pattern for the text that precedes a target in compiler output


# If several dialects share a target prefix, the first is the default for those targets.
_REGISTRATIONS = (
    _Registration("ptx", "sm_", r"\.target\s+"),
    _Registration("amd", "gfx", r'\.amdgcn_target\s+"[\w.-]*-'),
    _Registration("ipu", "ipu"),
)
DIALECT_NAMES = tuple(row.name for row in _REGISTRATIONS)
# Matches a directive that declares the target. The only group that participates in a match is the target.
TARGET_DIRECTIVE_PATTERN = "|".join(
    rf"{row.target_directive}({row.target_prefix}\w+)" for row in _REGISTRATIONS if row.target_directive
)


def get_dialect(name: str) -> Dialect:
    """Import and return the dialect `name`, which must be one of `DIALECT_NAMES`."""
    dialect: Dialect = importlib.import_module(f"isa_sim.dialects.{name}").DIALECT
    return dialect


def get_default_dialect(target: str) -> Dialect:
    """Return the first dialect whose target prefix matches `target`. Raise `Error` if there is none."""
    for row in _REGISTRATIONS:
        if target.startswith(row.target_prefix):
            return get_dialect(row.name)
    raise _build_unknown_target_error(target)


@cache
def get_bundled_catalog(name: str) -> Catalog:
    """Return the catalog of the bundled specs of the dialect `name`."""
    return Catalog(load_bundled_spec_files(name), get_dialect(name).normalize_mnemonic)


def resolve_target(
    target: str, custom_specs: Sequence[SpecFile] = (), dialect_name: str | None = None
) -> tuple[Dialect, Catalog]:
    """Return the dialect for `target`, and the catalog of its bundled specs and `custom_specs`.

    `dialect_name` overrides the target's default dialect. Raise `Error` if the catalog lacks `target`.
    """
    dialect = get_dialect(dialect_name) if dialect_name else get_default_dialect(target)
    catalog = _build_catalog(dialect.name, tuple(custom_specs))
    if not catalog.resolve_target(target):
        raise _build_unknown_target_error(target)
    return dialect, catalog


def _build_unknown_target_error(target: str) -> Error:
    valid_targets = [name for dialect in DIALECT_NAMES for name in get_bundled_catalog(dialect).targets]
    return Error(f"unknown target `{target}`", hint=format_suggestion(target, valid_targets))


@lru_cache(8)
def _build_catalog(dialect_name: str, custom_specs: tuple[SpecFile, ...]) -> Catalog:
    """Validate `custom_specs`, and combine them with the bundled specs of `dialect_name`."""
    if not custom_specs:
        return get_bundled_catalog(dialect_name)
    for spec_file in custom_specs:
        if spec_file.spec.dialect != dialect_name:
            message = f"`dialect` is `{spec_file.spec.dialect}`, but the target's dialect is `{dialect_name}`"
            raise Error(message, spec_file.locate_key("dialect"))
    dialect = get_dialect(dialect_name)
    catalog = Catalog([*load_bundled_spec_files(dialect_name), *custom_specs], dialect.normalize_mnemonic)
    for spec_file in custom_specs:
        validate_spec_file(catalog, spec_file, dialect.vocabulary)
    return catalog
