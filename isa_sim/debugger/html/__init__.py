"""Renders a trace as one HTML file. The data is embedded as JSON, and inserted only into text nodes."""

import base64
import hashlib
import html
import json
from collections.abc import Iterable
from importlib import resources
from string import Template
from typing import Any

from isa_sim.debugger.counterexample_slice import get_flag_clauses
from isa_sim.debugger.initial_state import format_assignment
from isa_sim.debugger.recorded_run import RecordedRun

_MAX_EDITABLE_INPUT_BITS = 1 << 16


def build_page_data(run: RecordedRun, trace_objects: Iterable[dict[str, Any]]) -> dict[str, Any]:
    """Combine the JSON `trace_objects` of `run` with the source code and the inputs that the page needs."""
    program = run.program
    header, *steps, summary = trace_objects
    for step in steps:
        step["is_in_source"] = run.bindings.code.steps[step["pc"]].location.file == program.source.name
    wave_size, launch = run.bindings.code.wave_size, run.bindings.code.launch
    input_texts = {
        port.name: run.initial_state.format_input(port)
        for port in run.bindings.inputs
        if port.width * wave_size <= _MAX_EDITABLE_INPUT_BITS
    }
    return header | {
        "source": program.source.text,
        "flag_clauses": [str(clause) for clause in get_flag_clauses(program)],
        "wave_size": wave_size,
        "selection": run.describe_selection(),
        "launch": launch and {"block": launch.block_count, "thread": launch.threads_per_block},
        "uniform_inputs": [
            port.name
            for port in run.bindings.inputs
            if port.element_count and run.bindings.get_input_encoding(port, 0).variable.uniform
        ],
        "input_texts": input_texts,
        "overrides": [
            format_assignment(name, [hex(bits) for bits in lane_values])
            for name, lane_values in run.initial_state.overrides.items()
        ],
        "steps": steps,
        "summary": summary,
    }


def _read_resource(name: str) -> str:
    return (resources.files(__name__) / name).read_text("utf-8")


def render_page(page_data: dict[str, Any]) -> str:
    """Render `page_data` as HTML. If it has `bundled_programs`, the page is a client of the playground."""
    is_playground = "bundled_programs" in page_data
    script = "\n".join(map(_read_resource, ["bits.js", "view.js", *["playground.js"] * is_playground]))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src 'sha256-{digest}'"
    return Template(_read_resource("page.html")).substitute(
        title=html.escape(page_data["program"]),
        policy=policy + "; connect-src 'self'" * is_playground,
        style=_read_resource("page.css"),
        data=json.dumps(page_data, separators=(",", ":")).replace("<", "\\u003c"),
        script=script,
    )


def wrap_in_iframe(page: str) -> str:
    """Wrap `page` in a sandboxed iframe, which isolates it from a notebook's styles and key bindings."""
    style = "width:100%;height:640px;border:1px solid #8884;resize:vertical"
    return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(page)}"></iframe>'
