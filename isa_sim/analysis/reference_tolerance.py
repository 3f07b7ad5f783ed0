"""The comparison of an output with a reference's value: exact, or within a tolerance in ULPs."""

import itertools
from collections.abc import Mapping, Sequence
from numbers import Integral

from isa_sim.claims.ports import Port
from isa_sim.ir.bits import absolute_value
from isa_sim.ir.demanded_bits import find_variables
from isa_sim.ir.integers import Int, build_constant, disjoin, logical_not
from isa_sim.language import operators, values
from isa_sim.language.builtin_functions import build_builtins, round_to_format
from isa_sim.language.values import EncodedValue
from isa_sim.numbers.formats import FloatFormat, IntegerFormat, TableFormat, is_raw
from isa_sim.numbers.operations import substitute_nodes
from isa_sim.support.errors import Error, format_suggestion

UlpsArgument = int | Mapping[str, int] | None
_MAX_TOLERANCE = 1 << 64
_MAX_CHOICE_WIDTH, _MAX_CHOICE_BITS = 2, 6


def parse_tolerances(ulps: UlpsArgument, ports: Sequence[Port]) -> dict[str, int]:
    """Return the tolerance of each of the output `ports` that has one, by name."""
    if ulps is None:
        return {}
    names = [port.name for port in ports if not (is_raw(port.format) or isinstance(port.format, TableFormat))]
    if not names:
        raise Error("`ulps` requires an output port with a float or integer format, not raw bits or a table")
    tolerances = ulps if isinstance(ulps, Mapping) else dict.fromkeys(names, ulps)
    for name, tolerance in tolerances.items():
        if name not in names:
            message = f"`ulps` names `{name}`, which is not an output port with a float or integer format"
            raise Error(message, hint=format_suggestion(str(name), names))
        is_integer = isinstance(tolerance, Integral) and not isinstance(tolerance, bool)
        if not (is_integer and 0 <= tolerance <= _MAX_TOLERANCE):
            raise Error(f"`ulps` must be an integer from 0 to 2^64, or a dict of them, got {tolerance!r}")
    return {name: int(tolerance) for name, tolerance in tolerances.items()}


def build_mismatch(actual: EncodedValue, expected: EncodedValue, tolerance: int | None = None) -> Int:
    """Return the condition that `actual` differs from `expected` by more than `tolerance`.

    Without a tolerance, this is `!=` of the claim language. Otherwise `expected` is first rounded to the
    nearest value of a float format, or to the nearest integer, and is a mismatch if that is undefined.
    """
    if tolerance is None:
        return logical_not(values.require_condition(operators.is_equal(actual, expected)))
    undefined_conditions: list[Int] = []

    def record_domain_error(condition: Int, _: str) -> None:
        undefined_conditions.append(condition)

    fmt = actual.format
    if isinstance(fmt, FloatFormat):
        rounded = round_to_format(fmt, record_domain_error, expected)
        distance = build_builtins(record_domain_error)["ulps"](actual, rounded)
    else:
        assert isinstance(fmt, IntegerFormat)
        width = (max(-fmt.min, fmt.max) + tolerance).bit_length() + 1  # holds every value within tolerance
        rounded = round_to_format(
            IntegerFormat(f"s{width}", width, signed=True), record_domain_error, expected
        )
        distance = absolute_value(values.require_integer(actual) - values.require_integer(rounded))
    return disjoin([values.require_condition(operators.is_less(tolerance, distance)), *undefined_conditions])


def find_choice_variables(encoding: Int) -> list[Int]:
    """Return the narrow unspecified values in `encoding`, such as whether ptxas fuses two operations.

    The result is empty if they have too many combinations to enumerate.
    """
    choices = [
        node
        for node in find_variables([encoding])
        if node.variable.kind != "input" and node.width <= _MAX_CHOICE_WIDTH
    ]
    return choices if sum(node.width for node in choices) <= _MAX_CHOICE_BITS else []


def enumerate_choices(condition: Int, choices: Sequence[Int]) -> Int:
    """Return the condition that `condition` holds for some values of the variables `choices`."""
    combinations = itertools.product(*(map(build_constant, range(1 << node.width)) for node in choices))
    return disjoin(
        substitute_nodes([condition], dict(zip(choices, constants, strict=True)))[0] if choices else condition
        for constants in combinations
    )
