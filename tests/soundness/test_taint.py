"""Tests that the unrolled and stepping executors report the same outputs as tainted."""

import random
import re
import warnings

import numpy as np
import pytest
from support import random_programs

import isa_sim
from isa_sim.hardware.test_vectors import generate_edge_case_inputs
from isa_sim.ir.bits import extract_bits
from isa_sim.ir.integers import Variable, build_constant, build_variable, select, sign_extend
from isa_sim.ir.taint import compute_taint
from isa_sim.numbers.operations import OPERATIONS, substitute_nodes
from isa_sim.runtime.taint import TaintedOutputs

HEADER = "//@ target sm_80\n//@ in x: u32 = a\n//@ out y: u32 = d\n//@ out z: u8[2] = [p]\n"
HEADER += ".reg .b32 u, v, d, t; .reg .u64 q; .reg .pred c, e; st.global.b16 [p], 0; setp.eq.u32 c, a, 99;\n"
LOOP = "mov.u32 n, 0; again: add.u32 n, n, 1; setp.lt.u32 more, n, 3; @more bra again;\n"


def get_tainted_outputs(text):
    """Run the program `text`, and return the first tainted row of each output in the warning."""
    with warnings.catch_warnings(record=True, action="always") as recorded_warnings:
        isa_sim.assemble(text).run(x=np.arange(200, dtype=np.uint32))
    message = "".join(str(warning.message) for warning in recorded_warnings)
    return {name: int(row) for name, row in re.findall(r"`(\w)` \(first in row (\d+)\)", message)}


# `|` marks where the loop is inserted. `u` and `v` are never written.
@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("selp.b32 t, u, a, c; | mov.b32 d, t;", {"y": 99}),
        ("xor.b32 t, u, v; | mov.b32 d, t;", {"y": 0}),
        ("setp.eq.u32 e, u, 12345; | selp.b32 d, 1, 0, e;", {"y": 0}),
        ("| @!c mov.b32 d, a;", {"y": 99}),
        ("shl.b32 t, u, 16; | and.b32 d, t, 0xffff;", {}),
        ("and.b32 t, a, 128; | and.b32 d, t, u;", {"y": 128}),
        ("mov.b32 d, a; @c st.global.b8 [p+1], u; |", {"z": 99}),
        ("st.global.b8 [p], u; | st.global.b8 [p], a; ld.global.u8 d, [p];", {}),
        ("@c st.global.b8 [p], u; | ld.global.u8 d, [p]; st.global.b8 [p], 0;", {"y": 99}),
        ("mov.b32 d, a; and.pred e, e, c; @e st.global.b8 [p], 1; |", {"z": 99}),
        (
            "mov.b32 d, a; selp.b32 t, u, 0, c; and.b32 t, t, 1;"
            "mad.wide.u32 q, t, 1, p; | st.global.b8 [q], 1;",
            {"z": 99},
        ),
        ("mov.b32 d, a; and.pred e, e, c; | @e bra skip; add.u32 d, d, 1; skip:", {"y": 99}),
        ("mul.f32 t, a, a; | add.f32 d, t, a;", {"y": 0}),
        ("mul.rn.f32 t, a, a; | add.f32 d, t, a;", {}),
        ("mul.f32 t, a, a; | mul.rn.f32 d, t, a;", {}),
        (
            ".local .b32 m; mul.f32 t, a, a; st.local.b32 [m], t; | ld.local.b32 t, [m]; add.f32 d, t, a;",
            {"y": 0},
        ),
        ("mov.b32 d, a; mul.f32 t, a, a; | @c add.f32 d, t, a;", {"y": 99}),
        ("mov.b32 d, a; | @e bra skip; add.u32 t, a, 1; skip: add.u32 d, d, 1;", {}),
        ("mov.b32 d, a; and.pred e, e, c; | @e ret; add.u32 d, d, 1;", {"y": 99}),
    ],
)
def test_unrelated_loop_does_not_change_taint_warning(code, expected):
    assert get_tainted_outputs(HEADER + code.replace("|", "")) == expected
    assert get_tainted_outputs(HEADER + code.replace("|", LOOP)) == expected


@pytest.mark.parametrize("isa", ["ptx", "amd", "ipu"])
@pytest.mark.thorough
def test_executors_report_same_taint_on_random_programs(isa, case_multiplier):
    tainted_count = 0
    for seed in range(100, 100 + 8 * case_multiplier):
        program = isa_sim.assemble(getattr(random_programs, f"generate_{isa}_program")(seed))
        inputs = generate_edge_case_inputs(program.bindings, 256)
        unrolled, stepping = TaintedOutputs(), TaintedOutputs()
        program.executor.loop_free_executor.run_rows(256, inputs, "interpreter", 1, unrolled, 0)
        program.executor.stepping_executor.run_rows(256, inputs, stepping)
        assert unrolled.first_rows == stepping.first_rows, program.text
        tainted_count += bool(unrolled.first_rows)
    assert tainted_count or isa != "amd"


def test_untainted_bits_are_independent_of_unspecified_values(case_multiplier):
    rng = random.Random(0)
    input_variable, unspecified_variable = (
        build_variable(Variable("x", 3, "input")),
        build_variable(Variable("u", 3, "open")),
    )
    operations = ["add", "sub", "mul", "div", "and", "or", "xor", "min", "max", "lt", "eq", "shl", "shr"]

    def generate_expression(depth):
        if depth == 0:
            return rng.choice(
                [
                    input_variable,
                    input_variable,
                    unspecified_variable & rng.randrange(8),
                    build_constant(rng.randint(-4, 7)),
                ]
            )
        left, right, third = (generate_expression(rng.randrange(depth)) for _ in range(3))
        name = rng.choice(operations)
        binary = OPERATIONS[name]([left, right & 3 if name in ("shl", "shr") else right], None)
        return rng.choice(
            [
                binary,
                binary,
                binary,
                select(third, left, right),
                sign_extend(left, 3),
                extract_bits(left, 1, 3),
            ]
        )

    def evaluate_node(node, x, u):
        return substitute_nodes(
            [node], {input_variable: build_constant(x), unspecified_variable: build_constant(u)}
        )[0].lo

    for _ in range(300 * case_multiplier):
        root = generate_expression(4)
        (mask,) = compute_taint([root])
        for x in range(8):
            default_value, taint_mask = (evaluate_node(node, x, 0) for node in (root, mask))
            for u in range(8):
                assert not (evaluate_node(root, x, u) ^ default_value) & ~taint_mask
