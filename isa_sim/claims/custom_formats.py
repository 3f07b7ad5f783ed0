"""The `format NAME = ...` clause, which defines a custom float format or lookup table."""

import re
from functools import partial
from typing import cast, get_args

from isa_sim.claims.clauses import Clauses
from isa_sim.language import values
from isa_sim.language.expressions import Evaluator
from isa_sim.language.values import Value, format_constant, require_constant
from isa_sim.numbers.formats import SCALE_FORMATS, FloatFormat, Format, Specials, TableFormat, find_format
from isa_sim.numbers.softfloat import evaluate_constant
from isa_sim.support import limits
from isa_sim.support.errors import Error, locate_errors

_MAX_BIAS = 2048


def parse_custom_formats(clauses: Clauses) -> dict[str, Format]:
    """Return the formats that the `format` clauses in `clauses` define, by name."""
    formats: dict[str, Format] = {}
    for clause in clauses.get_by_kind("format"):
        match = re.match(r"([A-Za-z_]\w*)\s*=", clause.body.text)
        with locate_errors(clause.body.location):
            if not match:
                raise Error(
                    "invalid `format` clause: "
                    "expected `NAME = float(exponent=5, mantissa=3)` or `NAME = [VALUE, ...]`"
                )
            name = match[1]
            if name in formats or find_format(name) not in (None, *SCALE_FORMATS):
                raise Error(f"duplicate name `{name}`: a format with this name is already defined")
            constructors = {
                "float": partial(_build_float_format, name),
                "table": lambda *items: list(items[0] if len(items) == 1 else items),
            }
            value = Evaluator(formats | constructors).evaluate_fragment(
                clause.body.slice_text(match.end()), {}
            )
            formats[name] = (
                value if isinstance(value, values.FORMAT_TYPES) else _build_table_format(name, value)
            )
    return formats


def _build_float_format(
    name: str,
    /,
    exponent: Value,
    mantissa: Value,
    bias: Value = None,
    specials: Value = "ieee",
    signed: Value = True,
    subnormals: Value = True,
) -> FloatFormat:
    """Implement `float(...)` for the format `name`. The other parameters are the clause's keywords."""
    if (exponent_bits := require_constant(exponent)) not in range(1, 12):
        raise Error(f"`exponent` must be between 1 and 11 bits, got {format_constant(exponent_bits)}")
    if (mantissa_bits := require_constant(mantissa)) not in range(53):
        raise Error(f"`mantissa` must be between 0 and 52 bits, got {format_constant(mantissa_bits)}")
    if not isinstance(specials, str) or specials not in get_args(Specials):
        raise Error(
            f"`specials` must be one of {', '.join(get_args(Specials))}, got {format_constant(specials)}"
        )
    if specials == "ieee" and (not mantissa_bits or exponent_bits < 2):
        raise Error(
            '`specials="ieee"` requires `exponent` >= 2 and `mantissa` >= 1, '
            f"got {exponent_bits} and {mantissa_bits}"
        )
    if specials == "fnuz" and not require_constant(signed):
        raise Error('`specials="fnuz"` requires `signed=True`, because its NaN is the encoding of -0')
    bias = (1 << exponent_bits - 1) - 1 if bias is None else require_constant(bias)
    if abs(bias) > _MAX_BIAS:
        raise Error(f"`bias` must be between {-_MAX_BIAS} and {_MAX_BIAS}, got {format_constant(bias)}")
    return FloatFormat(
        name,
        exponent_bits,
        mantissa_bits,
        bias,
        cast(Specials, specials),
        bool(require_constant(signed)),
        bool(require_constant(subnormals)),
    )


def _build_table_format(name: str, items: Value) -> TableFormat:
    entry_count = len(values.require_sequence(items))
    if entry_count < 2 or entry_count.bit_count() != 1:
        raise Error(
            f"the length of table `{name}` must be a power of two and at least 2, got {entry_count}",
            hint="A table needs one value for each encoding.",
        )
    limits.check_limit(entry_count, limits.MAX_CLAIM_ELEMENTS, "entries in a table")
    entries = tuple(evaluate_constant(values.require_real(item)) for item in items)
    return TableFormat(name, entries, repr(entries))
