"""IR variables that have a number format."""

from dataclasses import dataclass

from isa_sim.ir.integers import Int, Variable
from isa_sim.numbers.formats import Format


@dataclass(frozen=True, kw_only=True)
class FormattedVariable(Variable):
    """A variable that is an encoding of `format`, such as an element of an input port."""

    format: Format


def find_variable_format(node: Int) -> Format | None:
    """Return the format of the variable `node`, or None if it has none."""
    return node.data.format if isinstance(node.data, FormattedVariable) else None


def get_input_format(node: Int) -> Format:
    """Return the format of `node`, which must be an element of an input port."""
    return node.get_data(FormattedVariable).format
