"""A `let` or a reduction is evaluated once per argument, and the cache never changes a value."""

import itertools

import pytest

import isa_sim
from isa_sim.claims.obligations import evaluate_elements
from isa_sim.ir.integers import build_constant
from isa_sim.language import builtin_functions
from isa_sim.language.values import require_constant
from isa_sim.numbers.operations import substitute_nodes

PORTS = "//@ target sm_80\n//@ in x: u8[16] = [p]\n//@ in t: u8[2, 8] = [r]\n//@ out y: u8[16] = [q]\n"
ZERO_FILL = "mov.u64 a, p; mov.u64 a, r; st.global.v2.u64 [q], {0, 0};"


def assemble_clauses(*clauses):
    return isa_sim.assemble(PORTS + "".join(f"//@ {clause}\n" for clause in clauses) + ZERO_FILL)


def evaluate_assumptions(program):
    """Evaluate each `assume` clause of `program` with a separate evaluator."""
    return [
        element
        for clause in program.bindings.clauses.get_by_kind("assume")
        for element in evaluate_elements(clause, program.bindings.build_evaluator())
    ]


@pytest.fixture
def reductions(monkeypatch):
    """A list that receives the items of each `min`, `max` or `sum` that is computed."""
    calls, reduce_pairwise = [], builtin_functions._reduce_pairwise

    def record_reduction(combine, items):
        calls.append(items)
        return reduce_pairwise(combine, items)

    monkeypatch.setattr(builtin_functions, "_reduce_pairwise", record_reduction)
    return calls


@pytest.mark.parametrize(
    ("lets", "assumption", "expected_count"),
    [
        ([], "x[i] <= max(x)", 1),
        ([], "x[i] <= max(x[k] for k in range(16))", 1),
        ([], "x[i] <= max([x[k] for k in range(16)] + [1])", 1),
        ([], "x[k] <= sum(x[k] for k in range(16)) for k in range(16)", 1),
        ([], "x[i] <= max(x[i // 8 * 8 + k] for k in range(8))", 2),
        ([], "x[i] <= max(x[k] for k in range(i - i % 4, i - i % 4 + 4))", 4),
        ([], "x[i] <= max(t[i // 8])", 2),
        (["m = max(x[k] for k in range(16))"], "x[k] <= m for k in range(16)", 1),
        (["m = max(x[i] for i in range(16))"], "x[i] <= m for i in range(16)", 1),
        (["m(v) = max(v[0], v[1])"], "x[i] <= m(x)", 1),
        (["m(v) = max(v[0], v[1])"], "x[i] <= m(t[i // 8])", 2),
        (["m(v) = max(v[0], v[1])"], "x[i] <= m([x[0], x[i // 8]])", 2),
        (["m(v) = max(v[0], v[1])"], "x[i] <= m(range(2))", 1),
        (["m(T) = max(T(x[0]), 1)"], "x[i] <= m(f32)", 1),
        (["g(k) = x[k]", "m(f) = max(f(0), f(1))"], "x[i] <= m(g)", 1),
        (["g(k) = x[k]", "m = max(g(0), g(1))"], "x[k] <= m for k in range(16)", 1),
        (["b = i // 8", "m = max(x[8 * b + k] for k in range(8))"], "x[i] <= m", 2),
    ],
)
def test_reduction_is_evaluated_once_per_argument(reductions, lets, assumption, expected_count):
    program = assemble_clauses(*(f"let {let}" for let in lets), f"assume {assumption}")
    assert len(evaluate_assumptions(program)) == 16
    assert len(reductions) == expected_count


def test_let_is_shared_by_assumptions_claims_and_coverage(reductions):
    program = assemble_clauses("let m = min(x[0], 0)", "assume m < 1", "assume m < 2", "expect y[i] == m")
    assert program.verify().verdict == "proved"
    assert len(reductions) == 1


@pytest.mark.parametrize(
    ("lets", "expression", "compute_expected"),
    [
        ([], "sum(k * i for k in range(4))", lambda i: 6 * i),
        ([], "sum(k for k in range(i))", lambda i: sum(range(i))),
        ([], "sum(i for i in range(i))", lambda i: sum(range(i))),
        ([], "sum(k for k in range(9) if k < i)", lambda i: sum(range(min(i, 9)))),
        ([], "sum(k + i // 4 + i % 2 for k in range(3))", lambda i: 3 + 3 * (i // 4 + i % 2)),
        ([], "sum([i] + [i // 4 for i in range(8)])", lambda i: i + 4),
        ([], "sum(j for k in range(i) for j in range(k))", lambda i: i * (i - 1) * (i - 2) // 6),
        ([], "sum(i for k in range(i) for i in range(3))", lambda i: 3 * i),
        ([], "sum(8 // i if i > 0 else 5 for k in range(2))", lambda i: 2 * (8 // i if i else 5)),
        ([], "sum(sum(j + k for j in range(2)) for k in range(i))", lambda i: i * i),
        (["b = i + k"], "sum(b for k in range(3))", lambda i: 3 * i + 3),
        (["a = i", "b = a + 1"], "sum(b // 2 for k in range(2))", lambda i: (i + 1) // 2 * 2),
        (["a = i", "b(i) = a"], "b(3) + a", lambda i: 3 + i),
        (["g(v) = v + i", "h(f) = f(1)"], "h(g)", lambda i: 1 + i),
        (["h(v) = v[1][0]"], "h([[0], [i]])", lambda i: i),
        (["h(v) = len(v)"], "h(range(i))", lambda i: i),
        (["h(f) = f([2, 7])"], "h(max if i > 3 else min)", lambda i: 7 if i > 3 else 2),
        (["h(x) = sum(x)"], "h([i, 1])", lambda i: i + 1),
    ],
)
def test_cached_value_depends_on_every_index_that_it_reads(lets, expression, compute_expected):
    bindings = assemble_clauses(*(f"let {let}" for let in lets), f"assume {expression}").bindings
    evaluator, (clause,) = bindings.build_evaluator(), bindings.clauses.get_by_kind("assume")
    actual = [require_constant(evaluator.evaluate_fragment(clause.body, {"i": i})) for i in range(12)]
    assert actual == [compute_expected(i) for i in range(12)]
    assert not evaluator.domain_errors


@pytest.mark.parametrize("clauses", [["let m = max(y)", "assume m"], ["let m(v) = max(v)", "assume m(y)"]])
def test_result_that_uses_an_output_is_not_shared_between_evaluators(clauses):
    bindings = assemble_clauses(*clauses).bindings
    (clause,) = bindings.clauses.get_by_kind("assume")
    for value in (3, 4):
        assert bindings.build_evaluator({"y": [value]}).evaluate_fragment(clause.body, {}) == value


def test_undefined_index_expression_does_not_share_the_entry_of_a_defined_one():
    program = assemble_clauses("assume sum(8 // i for k in range(2)) > 0 for i in range(2)")
    assert [len(element.domain_errors) for element in evaluate_assumptions(program)] == [1, 0]


def test_cached_function_reports_domain_errors_to_its_caller():
    program = assemble_clauses("let f = frombits", "assume f(u4, x[0]) > 0", "assume f(u4, x[1]) > 0")
    assert [len(element.domain_errors) for element in evaluate_assumptions(program)] == [1, 1]


def test_guarded_uses_share_domain_errors_and_keep_their_meaning(monkeypatch):
    monkeypatch.setattr("isa_sim.claims.memoization._MAX_GUARDED_COPIES", 4)
    program = assemble_clauses("assume x[i] == 0 or sum(1 // t[0, k] for k in range(3)) > 0")
    elements, (x, t) = evaluate_assumptions(program), program.bindings.inputs
    assert [len(element.domain_errors) for element in elements] == [3, 3] + [1] * 14
    for index, inputs in itertools.product((0, 1, 15), itertools.product((0, 1), repeat=4)):
        variables = [x.build_element_variable(index), *map(t.build_element_variable, range(3))]
        values = dict(zip(variables, map(build_constant, inputs), strict=True))
        conditions = substitute_nodes([error.condition for error in elements[index].domain_errors], values)
        assert any(condition.lo for condition in conditions) == (inputs[0] != 0 and 0 in inputs[1:])
