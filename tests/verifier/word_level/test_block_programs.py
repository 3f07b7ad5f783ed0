"""Programs on whole blocks are proved, their faulty variants are refuted, and a timeout is explained."""

import pytest

import isa_sim
from isa_sim.support.deadline import Undecided
from isa_sim.verifier.strategy import SatQuery

WIDTHS = {"f32": 32, "f16": 16, "bf16": 16}
SUM_IN_F64 = """
    //@ target sm_90
    //@ in a: f32
    //@ in b: f32
    //@ out d: f32
    //@ expect d == f32(a + b)
    cvt.f64.f32 p, a; cvt.f64.f32 q, b; add.rn.f64 t, p, q; cvt.rn.f32.f64 d, t;
"""
COUNTED_LOOP = """
    //@ target sm_80
    //@ in  x: f16[32] = [p]
    //@ out y: f32[32] = [q]
    //@ in  n: u32 = m
    //@ assume 1 <= n <= 32
    //@ expect i >= n or y[i] == x[i]
    mov.u32 k, 0;
    next: ld.global.b16 h, [p]; cvt.f32.f16 f, h; st.global.f32 [q], f;
    add.u64 p, p, 2; add.u64 q, q, 4; add.u32 k, k, 1; setp.lt.u32 more, k, m; @more bra next;
"""
INDEXED_LOAD = """
    //@ target sm_80
    //@ in  x: f16[32] = [p]
    //@ in  k: u32 = index
    //@ out y: f32 = f
    //@ assume k < 32
    //@ expect y == x[k]
    and.b32 low, index, 31; mul.wide.u32 offset, low, 2; add.u64 t, p, offset;
    ld.global.b16 h, [t]; cvt.f32.f16 f, h;
"""


def build_maximum_program(type_name, shape, count, omitted_index=None):
    """Return a program for the maximum magnitude of `count` elements, as a chain, a tree or integer bits."""
    width = WIDTHS[type_name]
    lines = [
        "//@ target sm_90",
        f"//@ in x: {type_name}[{count}] = [p]",
        f"//@ out y: {type_name} = m",
        "//@ assume not isnan(x[i])",
        f"//@ expect y == max(abs(x[k]) for k in range({count}))",
    ]
    registers = [f"v{index}" for index in range(count) if index != omitted_index]
    for name in registers:
        lines.append(f"ld.global.b{width} {name}, [p+{int(name[1:]) * width // 8}];")
        mask = (1 << width - 1) - 1
        lines.append(
            f"and.b{width} {name}, {name}, {mask};" if shape == "bits" else f"abs.{type_name} {name}, {name};"
        )
    while len(registers) > 1:
        left, right, *others = registers
        lines.append(f"max.{f'u{width}' if shape == 'bits' else type_name} {left}, {left}, {right};")
        registers = [*others, left] if shape == "tree" else [left, *others]
    return "\n".join([*lines, f"mov.b{width} m, {registers[0]};"])


def verify_text(text):
    return isa_sim.assemble(text).verify(threads=1)


@pytest.mark.parametrize(
    ("type_name", "shape"),
    [
        pytest.param(
            type_name,
            shape,
            marks=[pytest.mark.thorough] * ((type_index, shape_index) not in [(1, 1), (2, 2)]),
        )
        for type_index, type_name in enumerate(WIDTHS)
        for shape_index, shape in enumerate(["chain", "tree", "bits"])
    ],
)
def test_maximum_is_proved_unless_an_element_is_omitted(type_name, shape):
    assert verify_text(build_maximum_program(type_name, shape, 24)).verdict == "proved"
    assert verify_text(build_maximum_program(type_name, shape, 16, omitted_index=11)).verdict == "refuted"


@pytest.mark.thorough
def test_maximum_of_1024_elements_is_proved():
    assert verify_text(build_maximum_program("f32", "tree", 1024)).verdict == "proved"


def test_query_count_is_independent_of_the_element_count(monkeypatch):
    queries, initialize_query = [], SatQuery.__init__

    def record_query(query, condition, context):
        queries.append(condition)
        initialize_query(query, condition, context)

    monkeypatch.setattr(SatQuery, "__init__", record_query)
    query_counts = []
    for count in (16, 64):
        queries.clear()
        assert verify_text(build_maximum_program("bf16", "chain", count)).verdict == "proved"
        query_counts.append(len(queries))
    assert 0 < query_counts[1] <= query_counts[0]


@pytest.mark.parametrize(
    ("text", "correct", "faulty"),
    [
        (SUM_IN_F64, "cvt.rn", "cvt.rz"),
        (COUNTED_LOOP, "add.u32 k, k, 1", "add.u32 k, k, 2"),
        (INDEXED_LOAD, "index, 31", "index, 15"),
    ],
    ids=["addition through f64", "run-time count", "data-dependent index"],
)
def test_program_is_proved_and_its_faulty_variant_is_refuted(text, correct, faulty):
    assert verify_text(text).verdict == "proved"
    assert verify_text(text.replace(correct, faulty)).verdict == "refuted"


def test_model_assigns_variables_that_only_an_assumption_reads():
    text = """
        //@ target sm_80
        //@ in x: u2[2]
        //@ in s: s2
        //@ set a = x[0] | x[1] << 2 | bits(s) << 4
        //@ out y: u2[2] = d
        //@ assume s != x[0]
        //@ expect (abs(y[j]) < max(4, 1) if (y[1] <= s < s) == (x[1] not in range(1, 3)) else (x[j] > y[1]) == (1 not in range(1, 3))) for j in range(2)
        and.b32 d, a, 6;
    """  # noqa: E501
    assert verify_text(text).verdict == "refuted"


def test_undecided_report_names_elements_operation_and_remedy(monkeypatch):
    def expire_timeout(query):
        raise Undecided("timeout expired")

    monkeypatch.setattr(SatQuery, "check_satisfiability", expire_timeout)
    program = isa_sim.assemble(
        "//@ target sm_90\n"
        "//@ in x: f32[2] = [p]\n"
        "//@ in s: f32\n"
        "//@ out y: f32[2] = [q]\n"
        "//@ out z: f32\n"
        "//@ expect z == s\n"
        "//@ expect not (abs(s) >= 1 and abs(y[i]) > abs(x[i]))\n"
        "ld.global.f32 a, [p]; ld.global.f32 b, [p+4]; mov.f32 z, s;\n"
        "div.rn.f32 a, a, s;\n"
        "div.rn.f32 b, b, s;\n"
        "st.global.f32 [q], a; st.global.f32 [q+4], b;\n"
    )
    report = program.verify(threads=1)
    assert report.verdict == "undecided"
    lines = [line.strip() for line in report.reason.splitlines()]
    assert "undecided: `not (abs(s) >= 1 and abs(y[i]) > abs(x[i]))` at i = 0 to 1" in lines
    assert "proved: `z == s`" in lines
    assert any(line.startswith("resisted: a float division at line 9 (`div.rn.f32") for line in lines)
    assert any(line.startswith("try: ") for line in lines)
