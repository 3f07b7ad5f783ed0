"""Compares linked templates with Python's integers, NumPy, exact fractions and the stepping interpreter."""

import random
from fractions import Fraction
from functools import reduce

import numpy as np
import pytest
from backends.test_primitives import generate_expressions
from support import random_programs

import isa_sim
from isa_sim.backends.interpreter import table_evaluation
from isa_sim.backends.interpreter.table_evaluation import TableEvaluator
from isa_sim.claims.obligations import compute_symbolic_result
from isa_sim.hardware.test_vectors import generate_edge_case_inputs
from isa_sim.ir.integers import ZERO, Variable, all_ones, build_variable
from isa_sim.numbers import real_to_int, reals
from isa_sim.numbers.encoding import ConversionPolicy, encode_number
from isa_sim.numbers.formats import F16, F32, F64
from isa_sim.runtime.array_storage import get_storage
from isa_sim.runtime.taint import TaintedOutputs
from isa_sim.verifier.sampling import generate_corner_cases

pytestmark = pytest.mark.filterwarnings("ignore::isa_sim.OpenValueWarning")
ROW_COUNT = 128


@pytest.fixture(autouse=True)
def link_every_graph(monkeypatch):
    monkeypatch.setattr(table_evaluation, "MIN_LINKED_NODES", 0)


def evaluate_roots(roots, values, row_count=ROW_COUNT):
    evaluator = TableEvaluator(roots)
    return evaluator(evaluator.build_table(values, row_count)).T.tolist()


def create_elements(fmt, count):
    """Return `count` real variables of `fmt`, their encodings by variable, and their values as an array."""
    variables = [build_variable(Variable(f"v{index}", fmt.width)) for index in range(count)]
    encodings = generate_corner_cases(fmt.width, fmt, count * ROW_COUNT, np.random.default_rng(1))
    encodings = encodings.reshape(count, ROW_COUNT)
    array = encodings.astype(f"u{fmt.width // 8}").view(fmt.dtype)
    return (
        [reals.decode_float(fmt, node) for node in variables],
        dict(zip(variables, encodings.tolist(), strict=True)),
        array,
    )


def test_integer_operations_match_python():
    for seed in range(40):
        pool = generate_expressions(random.Random(seed), 21)
        roots = [node >> shift & all_ones(64) for node, _ in pool for shift in (0, 64)]
        expected = [
            [value >> shift & all_ones(64) for value in values] for _, values in pool for shift in (0, 64)
        ]
        assert evaluate_roots(roots, dict(pool[:4]), 21) == expected, seed


@pytest.mark.thorough
@pytest.mark.parametrize("isa", ["ptx", "amd", "ipu"])
def test_random_programs_match_stepping_interpreter(isa, case_multiplier):
    for seed in range(6 * case_multiplier):
        program = isa_sim.assemble(getattr(random_programs, f"generate_{isa}_program")(seed))
        bindings, inputs = program.bindings, generate_edge_case_inputs(program.bindings, ROW_COUNT)
        outputs = program.executor.stepping_executor.run_rows(ROW_COUNT, inputs, TaintedOutputs())

        def list_columns(ports, arrays):
            return [
                get_storage(port.format).unpack_encodings(array)[index :: port.element_count]
                for port, array in zip(ports, arrays, strict=True)
                for index in range(port.element_count)
            ]

        variables = [
            bindings.get_input_encoding(port, index)
            for port in bindings.inputs
            for index in range(port.element_count)
        ]
        result = compute_symbolic_result(bindings, lambda _: True)
        roots = [encoding for encodings in result.outputs.values() for encoding in encodings]
        values = dict(zip(variables, list_columns(bindings.inputs, inputs), strict=True))
        assert evaluate_roots(roots, values) == list_columns(bindings.outputs, outputs), seed


@pytest.mark.parametrize("fmt", [F16, F32, F64], ids=lambda fmt: fmt.name)
def test_stored_selection_keeps_nan_infinity_and_signs(fmt):
    elements, values, array = create_elements(fmt, 9)
    smallest = reduce(lambda a, b: reals.select_real(real_to_int.is_less(b, a), b, a), elements)
    roots = [encode_number(smallest, fmt, ConversionPolicy()).encoding, real_to_int.is_negative(smallest)]
    encodings, signs = evaluate_roots(roots, values)
    expected = reduce(lambda a, b: np.where(b < a, b, a), array)
    np.testing.assert_array_equal(np.array(encodings, f"u{fmt.width // 8}").view(fmt.dtype), expected)
    assert signs == np.signbit(expected).tolist()


def test_stored_sum_is_exact():
    elements, values, array = create_elements(F16, 13)
    total = reduce(reals.add, elements)
    (encodings,) = evaluate_roots([encode_number(total, F64, ConversionPolicy()).encoding], values)
    with np.errstate(invalid="ignore"):
        expected = array.astype(np.float64).sum(axis=0)  # a sum of 13 f16 values has at most 44 bits
    np.testing.assert_array_equal(np.array(encodings, np.uint64).view(np.float64), expected)


def test_long_chain_of_quotients_is_lowered_as_a_whole():
    variables = [build_variable(Variable(f"v{index}", 6)) for index in range(40)]
    third = reals.from_number(Fraction(1, 3))
    chosen = reals.from_integer(ZERO)
    for node in variables:
        chosen = reals.select_real(
            node >> 5 & node >> 4 & 1, reals.multiply(reals.from_integer(node), third), chosen
        )
    table = np.random.default_rng(0).integers(0, 64, (len(variables), ROW_COUNT))
    values = dict(zip(variables, table.tolist(), strict=True))
    (flags,) = evaluate_roots([real_to_int.is_less(chosen, reals.from_number(18))], values)
    assert flags == [[0, *(value for value in row if value >= 48)][-1] < 54 for row in table.T]
