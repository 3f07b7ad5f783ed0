"""Each entry of the operation table builds the same node as the constructor of that operation."""

from isa_sim.ir import integers
from isa_sim.ir.graph import sort_topologically
from isa_sim.ir.tables import build_lookup
from isa_sim.ir.unspecified_functions import build_application
from isa_sim.numbers import real_to_int, reals
from isa_sim.numbers.approximations import get_odd_square_root
from isa_sim.numbers.formats import FLOAT_FORMATS
from isa_sim.numbers.operations import OPERATIONS, substitute_nodes
from isa_sim.numbers.rounding import Rounding


def create_variables(prefix):
    return [integers.build_variable(integers.Variable(f"{prefix}{index}", 16)) for index in range(2)]


def build_every_operation(a, b):
    """Return expressions in the 16-bit integers `a` and `b` that together contain every operation."""
    f16, count, rounding = FLOAT_FORMATS["f16"], b & 7, Rounding("up")
    x, y = reals.decode_float(f16, a), reals.decode_float(f16, b)
    quotient, is_less = reals.divide(x, y), integers.less_than(a, b)
    return [
        *(a + b, a - b, a * b, a << count, a >> count, a & b, a | b, a ^ b),
        *(integers.divide_unsigned(a, b + 1), integers.minimum(a, b), integers.maximum(a, b)),
        *(integers.equal(a, b + 1), integers.select(is_less, a * b, b), integers.bit_length(a)),
        *(integers.sign_extend(a, 16), integers.read_from_lane(a, count, 64), integers.build_load(a, 4)),
        *(reals.from_integer(a + b), reals.exp2(count), reals.negate(quotient), reals.add(x, y)),
        *(
            reals.replace_sign(quotient, is_less),
            reals.select_real(is_less, quotient, y),
            reals.multiply(x, y),
        ),
        *(real_to_int.is_nan(quotient), real_to_int.is_infinite(quotient), real_to_int.is_zero(quotient)),
        *(real_to_int.is_negative(quotient), real_to_int.is_less(quotient, y)),
        *(real_to_int.is_identical(quotient, y), real_to_int.round_to_float(quotient, f16, rounding)),
        *(real_to_int.round_to_integer(quotient, 16, rounding), build_application(a, b, "rcp")),
        *(build_lookup(count, (3, 1, 4)), reals.approximate(quotient, get_odd_square_root(13))),
    ]


def test_substitution_equals_construction_from_the_replacements():
    variables, replacements = create_variables("old"), create_variables("new")
    roots = build_every_operation(*variables)
    # Rebuilding drops an annotation, so it has no equal node to compare with.
    assert {node.op for node in sort_topologically(roots) if node.args} == set(OPERATIONS) - {"annotated"}
    actual = substitute_nodes(roots, dict(zip(variables, replacements, strict=True)))
    expected = build_every_operation(*replacements)
    assert [left.op for left, right in zip(actual, expected, strict=True) if left is not right] == []
