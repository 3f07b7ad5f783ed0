"""Merged paths compute what the branches compute, and a loop's outputs stay small."""

import itertools
import random

import pytest

import isa_sim
from isa_sim.claims.obligations import compute_symbolic_result
from isa_sim.ir.bits import concatenate_bytes
from isa_sim.ir.graph import sort_topologically
from isa_sim.ir.integers import (
    ZERO,
    Variable,
    build_constant,
    build_variable,
    less_than,
    logical_not,
    select,
)
from isa_sim.machine.path_merging import conjoin_pair
from isa_sim.numbers.operations import substitute_nodes

A, B, C = (build_variable(Variable(name, 2)) for name in "abc")


def evaluate_nodes(roots, assignment):
    constants = {node: build_constant(value) for node, value in assignment.items()}
    results = substitute_nodes(roots, constants)
    assert all(result.is_const for result in results)
    return [result.lo for result in results]


def test_conjunction_of_bounds_is_exact():
    comparisons = [
        less_than(*operands)
        for value in (A - 1, B)
        for bound in range(3)
        for operands in ((value, bound), (bound, value))
    ]
    conditions = [*comparisons, *map(logical_not, comparisons), less_than(A, B), A & 1]
    pairs = list(itertools.product(conditions, repeat=2))
    conjunctions = [conjoin_pair(*pair) for pair in pairs]
    for a, b in itertools.product(range(4), repeat=2):
        truth = dict(zip(conditions, evaluate_nodes(conditions, {A: a, B: b}), strict=True))
        assert evaluate_nodes(conjunctions, {A: a, B: b}) == [truth[x] & truth[y] for x, y in pairs]
    assert conjoin_pair(less_than(0, B), less_than(1, B)) is less_than(1, B)


def test_concatenation_of_selected_bytes_is_exact():
    first, second = A & 1, A >> 1
    choices = [build_constant(7), B, select(first, B, C), select(first, 9, B), select(second, C, B)]
    choices += [select(first, select(second, B, 5), C), select(first, select(second, 6, C), B)]
    triples = list(itertools.product(choices, repeat=3))
    words = [concatenate_bytes(triple) for triple in triples]
    for values in itertools.product(range(4), repeat=3):
        assignment = dict(zip((A, B, C), values, strict=True))
        byte_values = dict(zip(choices, evaluate_nodes(choices, assignment), strict=True))
        expected = [int.from_bytes(map(byte_values.get, triple), "little") for triple in triples]
        assert evaluate_nodes(words, assignment) == expected
    assert concatenate_bytes(choices[2:4]) is select(first, B | 9 << 8, C | B << 8)


def generate_statements(rng):
    """Return random updates of four values, and forward branches that each test one bit or one bound."""
    statements = []
    for index in range(14):
        if rng.random() < 0.55:
            target = rng.choice([14, 14, 14, 12, 12, index + 2]) if index < 12 else 14
            statements.append((rng.choice(["bit", "lt", "ge"]), rng.randrange(4), target))
        else:
            statements.append(("set", rng.randrange(4), rng.randrange(3)))
    return statements


def format_statement(kind, first, second):
    if kind == "set":
        return f"mov.u32 r{first}, {second}; st.global.u16 [q+{2 * first}], {second * 257};"
    if kind == "bit":
        return f"and.b32 t, n, {4 << first}; setp.ne.u32 g, t, 0; @g bra L{second};"
    return f"and.b32 t, n, 3; setp.{kind}.u32 g, t, {first}; @g bra L{second};"


def interpret_statements(statements, n):
    values, index = [0] * 4, 0
    while index < len(statements):
        (kind, first, second), index = statements[index], index + 1
        if kind == "set":
            values[first] = second
        elif {"bit": n & 4 << first, "lt": n % 4 < first, "ge": n % 4 >= first}[kind]:
            index = second
    return values + [value * 257 for value in values]


def check_merged_outputs(statements):
    """Compare the symbolic outputs of `statements` with `interpret_statements` on every input."""
    lines = [format_statement("set", index, 0) for index in range(4)]
    lines += [f"L{index}: {format_statement(*item)}" for index, item in enumerate(statements)]
    bindings = isa_sim.assemble(
        "\n".join([*lines, f"L{len(statements)}:"]),
        target="sm_80",
        in_="n: u32",
        out=["y: u32[4] = r0, r1, r2, r3", "z: u16[4] = [q]"],
    ).bindings
    result = compute_symbolic_result(bindings, lambda condition: condition is not ZERO)
    outputs = list(itertools.chain(*result.outputs.values()))
    variable = bindings.get_input_encoding(bindings.inputs[0], 0)
    for n in range(64):
        assert evaluate_nodes(outputs, {variable: n}) == interpret_statements(statements, n), statements


@pytest.mark.parametrize("seed", range(4))
def test_random_branches_match_an_interpreter(seed):
    rng = random.Random(seed)
    for _ in range(15):
        check_merged_outputs(generate_statements(rng))


def test_unrelated_path_between_two_exits_matches_an_interpreter():
    first_exits = [("bit", 0, 8), ("bit", 1, 5), ("bit", 2, 8), ("set", 0, 1), ("ge", 0, 7)]
    check_merged_outputs([*first_exits, ("set", 1, 1), ("ge", 0, 8), ("set", 2, 1)])


@pytest.mark.parametrize("early_exit", ["", "setp.eq.u32 g, k, m; @g bra done;"])
def test_each_output_of_a_counted_loop_is_one_selection(early_exit):
    source = f"""mov.u32 k, 0;
        top: setp.ge.u32 g, k, n; @g bra done; {early_exit}
        ld.global.u32 v, [p]; st.global.u32 [q], v; add.u64 p, p, 4; add.u64 q, q, 4;
        add.u32 k, k, 1; setp.lt.u32 g, k, 40; @g bra top;
        done: mov.u32 k, m;"""
    ports = {"in_": ["x: u32[40] = [p]", "n: u32", "m: u32"], "out": "y: u32[40] = [q]"}
    bindings = isa_sim.assemble(source, target="sm_80", **ports).bindings
    (outputs,) = compute_symbolic_result(bindings, lambda _: True).outputs.values()
    for index, output in enumerate(outputs):
        nodes = sort_topologically([output])
        assert [node for node in nodes if node.op == "select"] == [output]
        assert bindings.get_input_encoding(bindings.inputs[0], index) in output.args
        assert early_exit or len(nodes) < 16
