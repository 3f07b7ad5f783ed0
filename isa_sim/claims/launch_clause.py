"""Parsing of the `launch` clause."""

import re

from isa_sim.claims.clauses import Clauses
from isa_sim.language.source_fragment import SourceFragment
from isa_sim.machine.launch import Dimensions
from isa_sim.machine.launch_request import LaunchRequest
from isa_sim.support.errors import Error, format_suggestion

_FIELD_NAMES = ("grid", "block", "shared")
_FIELD_PATTERN = re.compile(r"(?P<name>\w+)\s*=\s*(?P<value>[^\s,=]+(?:\s*,\s*[^\s,=]+)*)(?:\s+|$)")
_INTEGER_PATTERN = re.compile(r"[0-9]{1,18}|0[xX][0-9a-fA-F]{1,15}")


def parse_launch_clause(clauses: Clauses) -> LaunchRequest | None:
    """Parse the `launch` clause in `clauses`, or return None if there is none."""
    if (body := clauses.find_body("launch")) is None:
        return None
    fields: dict[str, SourceFragment] = {}
    offset = 0
    while offset < len(body.text):
        if not (match := _FIELD_PATTERN.match(body.text, offset)):
            raise Error(
                "invalid `launch` clause: expected `grid=X[,Y[,Z]] block=X[,Y[,Z]] shared=BYTES`",
                body.slice_text(offset).location,
                "For example: `launch grid=2 block=32,8`.",
            )
        name, location = match["name"], body.slice_text(*match.span("name")).location
        if name not in _FIELD_NAMES:
            raise Error(f"unknown `launch` field `{name}`", location, format_suggestion(name, _FIELD_NAMES))
        if name in fields:
            raise Error(f"duplicate `{name}` in the `launch` clause", location)
        fields[name], offset = body.slice_text(*match.span("value")), match.end()
    return LaunchRequest(
        _parse_dimensions("grid", fields["grid"]) if "grid" in fields else (1, 1, 1),
        _parse_dimensions("block", fields["block"]) if "block" in fields else None,
        _parse_byte_count(fields["shared"]) if "shared" in fields else 0,
        body.location,
    )


def _parse_integer(text: str) -> int | None:
    return int(text, 16 if "x" in text.lower() else 10) if _INTEGER_PATTERN.fullmatch(text) else None


def _parse_dimensions(name: str, value: SourceFragment) -> Dimensions:
    sizes = [_parse_integer(text.strip()) or 0 for text in value.text.split(",")]
    if len(sizes) > 3 or not all(sizes):
        message = f"`{name}` must be one to three positive integers, got `{value.text[:40]}`"
        raise Error(message, value.location)
    x, y, z, *_ = (*sizes, 1, 1)
    return x, y, z


def _parse_byte_count(value: SourceFragment) -> int:
    if (byte_count := _parse_integer(value.text)) is None:
        raise Error(f"`shared` must be a number of bytes, got `{value.text[:40]}`", value.location)
    return byte_count
