"""Default inputs for ports that the user omits: distinct, typical values that satisfy the assumptions."""

from collections.abc import Callable

from isa_sim.backends.interpreter.evaluation import evaluate_nodes
from isa_sim.claims.obligations import evaluate_elements
from isa_sim.claims.port_bindings import PortBindings, build_port_value
from isa_sim.claims.ports import Port
from isa_sim.ir.demanded_bits import find_variables
from isa_sim.ir.integers import ONE, Int, all_ones, build_constant
from isa_sim.numbers.encoding import ConversionPolicy, encode_number
from isa_sim.numbers.formats import FloatFormat, Format
from isa_sim.runtime.input_parser import parse_value
from isa_sim.support.deadline import Undecided
from isa_sim.support.errors import Error
from isa_sim.verifier.counterexample_search import CounterexampleSearch
from isa_sim.verifier.options import Options, SearchContext

PATTERN_LENGTH = 64
MAX_LAUNCH_ELEMENTS = 1 << 14  # the clauses of a launch are not evaluated if its ports have more elements
# Most of these values are inexact in a 16-bit format.
_DECIMAL_VALUES = [
    "1.3", "-2.7", "0.4", "5", "-0.85", "2.125", "3.9", "-1.0625", "0.06", "-4.6", "6.5", "1", "-0.3",
]  # fmt: skip
# These values print in few digits, and most of them are inexact in a format of 8 bits or fewer.
_DYADIC_VALUES = [
    "1.40625", "-2.6875", "0.4375", "5", "-0.84375", "2.125", "3.90625", "-1.0625", "0.09375", "-4.625",
    "6.5", "1", "-0.28125",
]  # fmt: skip
_DEFAULT_SCALE, _DEFAULT_COUNT = "2", 3
_HASH_MULTIPLIER = 0x9E37_79B9_7F4A_7C15  # 2**64 divided by the golden ratio
_SEARCH_TIMEOUT_SECONDS = 10.0


def build_default_pattern(bindings: PortBindings, port: Port) -> list[int]:
    """Return a sequence of encodings that is repeated to fill `port`.

    A scalar port that is not the first input of `bindings` is treated as a parameter: a scale or a count.
    """
    fmt, is_parameter = port.format, port is not bindings.inputs[0] and not port.shape
    narrows_to_wide_format = any(8 < output.format.width < fmt.width for output in bindings.outputs)
    if isinstance(fmt, FloatFormat) and fmt.width > 8:
        texts = _DECIMAL_VALUES if narrows_to_wide_format else _DYADIC_VALUES
        encodings = [_encode_literal(text, fmt) for text in ([_DEFAULT_SCALE] if is_parameter else texts)]
    elif isinstance(fmt, FloatFormat) and (is_parameter or not fmt.signed):
        encodings = [_encode_literal(_DEFAULT_SCALE, fmt)]
    elif isinstance(fmt, FloatFormat):
        magnitude_count = fmt.max_magnitude + 1
        encodings = [
            index % 2 << fmt.magnitude_bits
            | (magnitude_count // 2 + 5 * (index // 2) + 3 * (index % 2)) % magnitude_count
            for index in range(PATTERN_LENGTH)
        ]
    elif is_parameter and not fmt.name.startswith("b"):
        encodings = [_DEFAULT_COUNT]
    elif fmt.width <= 4 and port.element_count > 1:
        encodings = list(range(1 << fmt.width))
    elif fmt.width == 8:
        encodings = [0x12 + 0x75 * index for index in range(PATTERN_LENGTH)]
    else:
        encodings = [
            (index + 1) * _HASH_MULTIPLIER % (1 << 64) >> max(0, 64 - fmt.width)
            for index in range(PATTERN_LENGTH)
        ]
    return [encoding & all_ones(fmt.width) for encoding in encodings]


def _encode_literal(text: str, fmt: Format) -> int:
    """Return the encoding in `fmt` that is nearest to the number `text`."""
    return encode_number(parse_value(text), fmt, ConversionPolicy(saturate=True)).encoding.lo


def may_violate_assumptions(bindings: PortBindings, get_encodings: Callable[[Port], list[int]]) -> bool:
    """Return whether `satisfy_assumptions` is needed for a launch whose inputs have `get_encodings`."""
    clauses = bindings.clauses.get_by_kind("assume")
    if not clauses or sum(port.element_count for port in bindings.inputs) > MAX_LAUNCH_ELEMENTS:
        return False
    constants = {port: list(map(build_constant, get_encodings(port))) for port in bindings.inputs}
    evaluator = bindings.build_evaluator(
        {port.name: build_port_value(port, encodings.__getitem__) for port, encodings in constants.items()}
    )
    try:
        return any(
            element.condition is not ONE
            for clause in clauses
            for element in evaluate_elements(clause, evaluator)
        )
    except Error:
        return True


def satisfy_assumptions(
    bindings: PortBindings, get_lane_values: Callable[[Int], list[int]], may_change: Callable[[Int], bool]
) -> dict[Int, list[int]]:
    """Return replacement values for the input elements that violate the assumptions of `bindings`.

    `get_lane_values` returns an element's current values. Only elements that `may_change` are replaced.
    """
    evaluator = bindings.build_evaluator()
    assumptions = [
        element.condition
        for clause in bindings.clauses.get_by_kind("assume")
        for element in evaluate_elements(clause, evaluator)
    ]
    values = {node: get_lane_values(node) for node in find_variables(assumptions)}
    replacements: dict[Int, list[int]] = {}
    model = None
    while assumptions:
        results = evaluate_nodes(assumptions, values | replacements, bindings.code.wave_size)
        violated = [
            condition for condition, lanes in zip(assumptions, results, strict=True) if not all(lanes)
        ]
        variables = [
            node for node in find_variables(violated) if may_change(node) and node not in replacements
        ]
        if not variables:
            break
        model = model or _solve_assumptions(bindings, assumptions)
        replacements |= {node: model.get(node) or [0] * bindings.code.wave_size for node in variables}
    return replacements


def _solve_assumptions(bindings: PortBindings, assumptions: list[Int]) -> dict[Int, list[int]]:
    try:
        model = CounterexampleSearch(
            assumptions, bindings.code.wave_size, (), SearchContext(Options(timeout=_SEARCH_TIMEOUT_SECONDS))
        ).find_model([ONE])
    except Undecided:
        model = None
    if model is None:
        location = bindings.clauses.get_by_kind("assume")[-1].body.location
        hint = "Specify the inputs explicitly, as in `x=0x1234`."
        raise Error("could not find default inputs that satisfy the `assume` clauses", location, hint)
    return model
