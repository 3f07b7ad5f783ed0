"""Finds the mantissa of each variable, which guides the search. Any result is sound."""

from collections.abc import Sequence

import numpy as np

from isa_sim.ir.graph import sort_topologically
from isa_sim.ir.integers import Int
from isa_sim.numbers.formats import FloatFormat
from isa_sim.numbers.variables import find_variable_format
from isa_sim.verifier.numeric.boxes import Indices


def _find_mantissa_widths(condition: Int) -> dict[Int, int]:
    """Map each variable of `condition` that is a float or is decoded to the bits below its exponent."""
    widths: dict[Int, int] = {}
    for node in sort_topologically([condition]):
        if node.op == "var" and isinstance(fmt := find_variable_format(node), FloatFormat):
            widths[node] = fmt.mantissa_bits + fmt.padding
        elif node.op == "decode":
            source, distance = node.args[0], 0
            if source.op == "fields":
                source, (distance, _) = source.args[0], source.field_layout.fields[0]
            width = node.format.mantissa_bits + node.format.padding - distance
            if source.op == "var" and 0 <= width < source.width:
                widths.setdefault(source, width)
    return widths


def infer_variable_scales(condition: Int, variables: Sequence[Int]) -> tuple[Indices, Indices]:
    """Return two columns with a row for each of `variables`.

    The first is the number of low bits that are bisected after the exponents of all variables. The second is
    the difference of encodings that doubles a value, or 0 if the variable is not a float.
    """
    widths, rows = _find_mantissa_widths(condition), []
    for node in variables:
        if node in widths:
            rows.append((widths[node], 1 << widths[node]))
        else:
            rows.append((node.width - 1 if node.variable.kind == "open" else max(0, node.width - 9), 0))
    table = np.array(rows)
    return table[:, :1], table[:, 1:]
