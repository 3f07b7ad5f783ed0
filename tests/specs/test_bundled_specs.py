"""The bundled specs pass the same validation as users' specs, and their examples are proved."""

import pytest

from isa_sim import dialects
from isa_sim.specs.catalog import load_bundled_spec_files
from isa_sim.specs.schema import FORMAT_VERSION, generate_json_schema
from isa_sim.specs.validation import validate_spec_file
from isa_sim.support.source import DATA_ROOT
from isa_sim.testing import assert_examples

SPEC_DIRECTORY = DATA_ROOT / "isa_specs"
SPEC_FILES = [
    (name, spec_file) for name in dialects.DIALECT_NAMES for spec_file in load_bundled_spec_files(name)
]


@pytest.mark.parametrize(
    ("dialect", "spec_file"), SPEC_FILES, ids=[file.source.name for _, file in SPEC_FILES]
)
def test_bundled_spec_validates_and_each_body_has_proved_example(dialect, spec_file):
    validate_spec_file(
        dialects.get_bundled_catalog(dialect), spec_file, dialects.get_dialect(dialect).vocabulary
    )
    assert spec_file.spec.version == FORMAT_VERSION
    entries = spec_file.spec.instructions
    assert [entry.syntax for entry in entries if entry.body and not entry.examples] == []
    assert assert_examples(DATA_ROOT / spec_file.source.name) == sum(len(entry.examples) for entry in entries)


def test_json_schema_file_is_up_to_date():
    """Regenerate it with `python -m isa_sim.specs.schema > isa_specs/schema.json`."""
    assert (SPEC_DIRECTORY / "schema.json").read_text() == generate_json_schema()
