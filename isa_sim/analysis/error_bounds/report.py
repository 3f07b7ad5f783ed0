"""The result of `bound`, and its text and JSON representations."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal, localcontext
from fractions import Fraction
from typing import Any

from isa_sim.analysis.error_bounds.objective import ExactValue
from isa_sim.analysis.error_bounds.thresholds import round_to_float
from isa_sim.numbers.float_mode import use_default_float_mode
from isa_sim.numbers.formatting import format_value
from isa_sim.support.errors import Error, escape_control_characters
from isa_sim.verifier.report import Counterexample, Report

_PRINTED_DIGITS = 12
_MAX_FRACTION_LENGTH = 40


@dataclass(frozen=True, repr=False)
class Bound(Report):
    """The result of `bound`. The verdict is `proved` if the bounds meet, and `refuted` if the program faults.

    Attributes:
        expression: The text of the maximized expression.
        exact_lower: The greatest value that was attained, or `-inf` if no input was evaluated.
        exact_upper: The least value that was proved to be an upper bound, or `inf` if there is none.
        worst_input: The input that attains `exact_lower`, confirmed by the interpreter.
    """

    expression: str = ""
    exact_lower: ExactValue = -math.inf
    exact_upper: ExactValue = math.inf
    worst_input: Counterexample | None = None
    plotter: Callable[["Bound", str | None], str] | None = field(default=None, compare=False)

    @property
    def lower(self) -> float:
        """`exact_lower`, rounded down to a float."""
        return round_to_float(self.exact_lower, "down")

    @property
    def upper(self) -> float:
        """`exact_upper`, rounded up to a float."""
        return round_to_float(self.exact_upper, "up")

    @property
    def inputs(self) -> dict[str, str | list[str]] | None:
        """The packed bits of each input port of `worst_input` in hexadecimal."""
        return self.worst_input.inputs if self.worst_input else None

    @use_default_float_mode
    def render_plot(self, input_name: str | None = None) -> str:
        """Plot the expression against one input element, with the other inputs as in `worst_input`.

        Args:
            input_name: The element on the horizontal axis, such as `"x[3]"`. The default is the element
                of the first input port that the expression reads.

        Returns:
            An SVG document.

        Raises:
            Error: The report has no `worst_input`, or the expression does not depend on `input_name`.
        """
        if self.plotter is None:
            raise Error(f"cannot plot `{self.expression}`: the {self.verdict} report has no worst input")
        return self.plotter(self, input_name)

    def to_json(self) -> dict[str, Any]:
        """Convert the result to JSON data.

        Returns:
            The keys of `Report.to_json`, plus `expression`, `lower`, `upper`, their exact values as text,
            and the keys of `worst_input`. JSON has no infinity, so an infinite bound is a string.
        """
        data = super().to_json() | {"expression": self.expression}
        data.pop("unconstrained", None)
        if self.verdict == "refuted":
            return data
        for name, value in {"lower": self.lower, "upper": self.upper}.items():
            data[name] = value if math.isfinite(value) else str(value)
        data |= {"exact_lower": str(self.exact_lower), "exact_upper": str(self.exact_upper)}
        worst_input = self.worst_input.to_json() if self.worst_input else {}
        return data | {key: value for key, value in worst_input.items() if key not in ("message", "at")}

    def __str__(self) -> str:
        lines = []
        if self.verdict == "proved":
            lines = [f"maximum of `{self.expression}`: {format_exact_value(self.exact_lower)}"]
        elif self.verdict == "undecided":
            lines = [
                f"maximum of `{self.expression}`:",
                f"  at least {format_rounded_value(self.exact_lower, ROUND_FLOOR)}"
                + (" (attained)" if self.worst_input else " (no input was evaluated)"),
                f"  at most  {format_rounded_value(self.exact_upper, ROUND_CEILING)}"
                + (" (no bound was proved)" if self.exact_upper == math.inf else " (proved)"),
            ]
        if worst_input := self.worst_input:
            lane = "" if worst_input.lane is None else f" in lane {worst_input.lane}"
            lines += [f"{worst_input.message}{lane}", *worst_input.format_input_lines()]
            lines += [f"  step through it: {worst_input.debug_command}"] * bool(worst_input.debug_command)
        return "\n".join([super().__str__(), *map(escape_control_characters, lines)])

    __repr__ = __str__


def format_exact_value(value: ExactValue) -> str:
    """Format `value` in decimal, followed by its exact fraction if that is short."""
    text, fraction = format_value(value, _PRINTED_DIGITS), str(value)
    is_fraction = isinstance(value, Fraction) and value.denominator > 1
    return f"{text} = {fraction}" if is_fraction and len(fraction) <= _MAX_FRACTION_LENGTH else text


def format_rounded_value(value: ExactValue, rounding: str) -> str:
    """Format `value` in decimal, rounded with the `decimal` module's mode `rounding`."""
    if isinstance(value, float):
        return str(value)
    with localcontext(prec=_PRINTED_DIGITS, rounding=rounding):
        rounded = Decimal(value.numerator) / Decimal(value.denominator)
    return format_value(Fraction(rounded))
