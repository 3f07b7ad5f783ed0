"""A store whose address selects among constants is split into equivalent cases."""

import itertools

import numpy as np
import pytest

import isa_sim
from isa_sim.claims.obligations import compute_symbolic_result
from isa_sim.ir.demanded_bits import find_variables
from isa_sim.ir.integers import ONE, Variable, build_constant, build_variable, read_from_lane, select
from isa_sim.machine.address_cases import split_store
from isa_sim.numbers.operations import substitute_nodes

A, B, C = (build_variable(Variable(name, 1)) for name in "abc")
DATA = build_variable(Variable("data", 2))
# Copies pairs, and then the last element of an odd count through pointers that depend on the count.
UNROLLED_COPY = """
    //@ target sm_80
    //@ in  x: u32[24] = [p]
    //@ in  n: u32
    //@ out y: u32[24] = [q]
    pairs: setp.lt.u32 g, n, 2; @g bra rest;
    ld.global.v2.u32 {a, b}, [p]; st.global.v2.u32 [q], {a, b};
    add.u64 p, p, 8; add.u64 q, q, 8; sub.u32 n, n, 2;
    add.u32 k, k, 1; setp.lt.u32 g, k, 11; @g bra pairs;
    rest: setp.eq.u32 g, n, 0; @g ret;
    ld.global.u32 a, [p]; add.u32 a, a, 1; st.global.u32 [q], a;
"""


def evaluate_nodes(roots, assignment):
    results = substitute_nodes(roots, {node: build_constant(value) for node, value in assignment.items()})
    assert all(result.is_const for result in results)
    return [result.lo for result in results]


@pytest.mark.parametrize(
    "selection",
    [
        select(A, 8, 3),
        select(A, select(B, 2, 5), select(C, 7, 2)),
        select(A, select(B, select(A, select(C, 2, 9), 3), 4), select(A & B, 5, 6)),
    ],
)
def test_cases_are_equivalent_to_the_store(selection):
    offset, enabled = selection * 4 + 1, A | C
    value = select(B, DATA + selection, select(A ^ C, DATA, 9)) * select(A, 2, DATA)
    cases = split_store(offset, value, enabled)
    for values in itertools.product(range(2), range(2), range(2), range(4)):
        assignment = dict(zip((A, B, C, DATA), values, strict=True))
        expected_offset, expected_value, is_enabled = evaluate_nodes([offset, value, enabled], assignment)
        actual = [
            (case.offset, *evaluate_nodes([case.value], assignment))
            for case in cases
            if evaluate_nodes([case.enabled], assignment) == [1]
        ]
        assert actual == [(expected_offset, expected_value)] * is_enabled


@pytest.mark.parametrize(
    "offset", [DATA, select(A, DATA, 4), select(A, 2, 4) + DATA, read_from_lane(select(A, 2, 4), ONE, 32)]
)
def test_other_offsets_are_not_split(offset):
    assert split_store(offset, DATA, ONE) is None


def test_condition_is_not_assigned_in_another_lane():
    value = read_from_lane(select(A, 2, 4), ONE, 32)
    assert [case.value for case in split_store(select(A, 2, 4), value, ONE)] == [value, value]


def test_element_after_an_unrolled_loop_depends_on_one_input():
    bindings = isa_sim.assemble(UNROLLED_COPY, set="k = 0").bindings
    (outputs,) = compute_symbolic_result(bindings, lambda _: True).outputs.values()
    x, n = bindings.inputs
    count_variable = bindings.get_input_encoding(n, 0)
    for index, output in enumerate(outputs[:23]):
        element, variables = bindings.get_input_encoding(x, index), find_variables([output])
        assert {node for node in variables if node.variable.kind == "input"} == {element, count_variable}
        for count in range(24):
            expected = 0 if index >= count else 51 if index == count - 1 and count % 2 else 50
            assignment = dict.fromkeys(variables, 0) | {element: 50, count_variable: count}
            assert evaluate_nodes([output], assignment) == [expected]


def test_product_stays_fusable_through_a_split_store():
    program = isa_sim.assemble(
        """setp.eq.u32 g, n, 0; selp.u64 offset, 0, 64, g; selp.f32 a, x, 2.0, g;
        add.u64 t, q, offset; mul.f32 a, a, x; st.global.f32 [t], a;
        ld.global.f32 a, [q]; add.f32 y, a, -1.0;""",
        target="sm_80",
        in_=["x: f32", "n: u32"],
        out=["y: f32", "scratch: f32[32] = [q]"],
        assume=["n == 0", f"bits(x) == {np.float32(1.0001).view(np.uint32)}"],
        expect="y == f32(f32(x * x) - 1)",
    )
    assert program.verify().verdict == "refuted"
