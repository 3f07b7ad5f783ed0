"""The definitions and packages that docs/architecture.md names exist."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "architecture.md").read_text("utf-8")


def test_each_named_definition_is_in_the_named_module():
    references = re.findall(r"`(\w+)`\s+in\s+`([\w/]+\.py)`", PAGE)
    assert len(references) > 10
    for name, path in references:
        text = (ROOT / "isa_sim" / path).read_text("utf-8")
        assert re.search(rf"(?m)(^|def |class ){name}\b", text), (name, path)


def test_package_table_lists_every_package():
    table = PAGE.partition("## Packages")[2].partition("\n## ")[0]
    expected = {path.name for path in (ROOT / "isa_sim").glob("[a-z]*") if path.name != "py.typed"}
    assert set(re.findall(r"(?m)^\| `([\w.]+)/?` \|", table)) == expected
