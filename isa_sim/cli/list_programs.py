"""The `isa-sim list` command."""

import json

from isa_sim.cli.common import JsonOption
from isa_sim.support import bundled_programs
from isa_sim.support.source import Source


def list_programs(as_json: JsonOption = False) -> None:
    """List the bundled programs."""
    from isa_sim.claims.clauses import Clauses

    name_width = max(map(len, bundled_programs.get_bundled_paths()))
    for name, path in bundled_programs.get_bundled_paths().items():
        clauses = Clauses(Source.from_file(path))
        target, source = (
            body.text if (body := clauses.find_body(kind)) else "" for kind in ("target", "source")
        )
        entry = {"name": name, "target": target, "source": source}
        print(json.dumps(entry) if as_json else f"{name:{name_width}}  {target:8} {source}")
