"""A proof covers ptxas's rewrites of float instructions without a rounding modifier, and few others."""

import gzip
import itertools
import json
import math
import re
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import isa_sim
from isa_sim.backends.interpreter.evaluation import evaluate_nodes
from isa_sim.claims.obligations import compute_symbolic_result
from isa_sim.ir.demanded_bits import find_variables

DATA_DIRECTORY = Path(__file__).parents[2] / "data" / "unrounded"
DTYPES = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64}
MIN_SUBNORMAL, MIN_NORMAL = 2**-149, 2**-126
# a * b + c is 2 ** -24 if it is fused, and 0 if the product is rounded.
CANCELING_INPUTS = [1 + 2**-12, 1 + 2**-12, -1 - 2**-11]
SELECT_RESULT = "selp.f32 d, 1.0, 0.0, p;"

# The code, the SASS that ptxas 13.0 emits for sm_90, the inputs, and the results of the PTX and of that SASS.
REWRITES = [
    *(
        (f"mul.f32 t, a, b; {copy} add.f32 d, u, c;", "FFMA", CANCELING_INPUTS, 0.0, 2**-24)
        for copy in [
            "mul.f32 u, t, 1.0;",
            "mul.rn.f32 u, 1.0, t;",
            "mul.f32 v, t, -1.0; mul.f32 u, v, -1.0;",
            "mul.f32 k, 0.5, 2.0; mul.f32 u, t, k;",
            "max.f32 u, t, t;",
            "cvt.f32.f32 u, t;",
            "add.u32 v, t, c; sub.u32 u, v, c;",
            "mul.f32 v, t, 2.0; sub.f32 u, v, t;",
        ]
    ),
    (
        "mul.ftz.f32 t, a, b; neg.ftz.f32 u, t; add.ftz.f32 d, u, c;",
        "FFMA.FTZ",
        [MIN_NORMAL, -0.5, MIN_NORMAL],
        MIN_NORMAL,
        1.5 * MIN_NORMAL,
    ),
    ("mul.f32 t, a, b; mul.f32 d, t, 0.5;", "FMUL.D2", [2**64, 2**64], math.inf, 2**127),
    ("mul.f32 t, a, b; mul.rn.f32 d, 0.125, t;", "FMUL.D8", [2**64, 2**66], math.inf, 2**127),
    ("mul.f32 t, a, b; mul.f32 d, t, 4.0;", "FMUL.M4", [MIN_SUBNORMAL, 0.25], 0.0, MIN_SUBNORMAL),
    ("mul.f32 t, a, 0.5; mul.f32 d, t, 2.0;", "FMUL.M2", [MIN_SUBNORMAL], 0.0, MIN_SUBNORMAL),
    (
        "mul.f32 t, a, b; neg.f32 t, t; mul.f32 d, t, -2.0;",
        "FMUL.M2",
        [MIN_SUBNORMAL, 0.5],
        0.0,
        MIN_SUBNORMAL,
    ),
    ("mul.f32 t, a, b; mul.sat.f32 d, t, 2.0;", "FMUL.M2.SAT", [MIN_SUBNORMAL, 0.5], 0.0, MIN_SUBNORMAL),
    ("mul.f32 t, a, b; mul.ftz.f32 d, t, 2.0;", "FMUL.FTZ.M2", [MIN_SUBNORMAL, 2**100], 2**-48, 0.0),
    ("mul.ftz.f32 t, a, b; mul.f32 d, t, 2.0;", "FMUL.M2", [MIN_SUBNORMAL, 2**100], 0.0, 2**-48),
    ("mul.ftz.f32 t, a, b; mul.rn.f32 d, t, 1.0;", "FMUL", [MIN_SUBNORMAL, 2**100], 0.0, 2**-49),
    (
        "neg.ftz.f32 u, a; mul.ftz.f32 t, u, b; mul.f32 d, t, 2.0;",
        "FMUL.M2",
        [MIN_SUBNORMAL, 2**100],
        -0.0,
        -(2**-48),
    ),
    ("mul.f32 t, a, 2.0; sub.f32 d, t, a;", "", [math.inf], math.nan, math.inf),
    ("mul.f32 t, a, -2.0; add.f32 d, a, t;", "FADD", [0.0], 0.0, -0.0),
    (
        f"sub.f32 t, a, b; setp.gt.ftz.f32 p, t, 0.0; {SELECT_RESULT}",
        "FSET.GT.FTZ",
        [1.5 * MIN_NORMAL, MIN_NORMAL],
        0.0,
        1,
    ),
    ("min.f32 t, a, 1.0; max.f32 d, t, 0.0;", "FADD.SAT", [math.nan], 1, 0.0),
    ("max.ftz.f32 t, a, 0.0; min.f32 d, t, 1.0;", "FADD.SAT", [MIN_SUBNORMAL], 0.0, MIN_SUBNORMAL),
    (f"abs.f32 t, a; setp.ge.f32 p, t, 0.0; {SELECT_RESULT}", "", [math.nan], 0.0, 1),
    (f"mul.f32 t, a, a; add.f32 t, t, 1.0; setp.gt.f32 p, t, -1.0; {SELECT_RESULT}", "", [math.nan], 0.0, 1),
    ("abs.f32 t, a; add.sat.f32 t, t, 1.0; mul.f32 d, t, b;", "", [math.nan, 3], 0.0, 3),
]


def get_verdict(code, expect, **clauses):
    inputs = [f"{name}: f32" for name in "abc" if re.search(rf"\b{name}\b", code)]
    program = isa_sim.assemble(code, target="sm_90", in_=inputs, out="d: f32", expect=expect, **clauses)
    return program.verify().verdict


def list_covered_results(code, inputs, output, rows):
    """For each of `rows`, return the encodings of `output` under all rewrites, with default NaN payloads."""
    bindings = isa_sim.assemble(code, target="sm_90", in_=inputs, out=output).bindings
    (results,) = compute_symbolic_result(bindings, lambda condition: True).outputs.values()
    choices = [node for node in find_variables(results) if node.data.kind == "open" and node.width == 1]
    cases = [(*row, *bits) for row in rows for bits in itertools.product([0, 1], repeat=len(choices))]
    nodes = [*(bindings.get_input_encoding(port, 0) for port in bindings.inputs), *choices]
    (encodings,) = evaluate_nodes(
        results, dict(zip(nodes, zip(*cases, strict=True), strict=True)), len(cases)
    )
    assert len(encodings) % (1 << len(choices)) == 0
    return [set(batch) for batch in itertools.batched(encodings, 1 << len(choices))]


def encode_float(value, format_name):
    """Encode `value` in `format_name`. PTX's canonical NaN has all bits set except the sign bit."""
    width = np.dtype(DTYPES[format_name]).itemsize * 8
    return (
        (1 << width - 1) - 1
        if math.isnan(value)
        else int(np.array(value, DTYPES[format_name]).view(f"u{width // 8}"))
    )


def get_covered_results(code, values, format_name="f32"):
    inputs = [f"{name}: {format_name}" for name in "abc"[: len(values)]]
    return list_covered_results(
        code, inputs, f"d: {format_name}", [[encode_float(value, format_name) for value in values]]
    )[0]


@pytest.mark.parametrize(("code", "sass", "values", "ptx_result", "sass_result"), REWRITES)
def test_proof_covers_exactly_ptx_and_sass_results(code, sass, values, ptx_result, sass_result):
    assert get_covered_results(code, values) == {
        encode_float(ptx_result, "f32"),
        encode_float(sass_result, "f32"),
    }


@pytest.mark.thorough
def test_proof_covers_recorded_results():
    chains = json.loads(gzip.decompress((DATA_DIRECTORY / "chains.json.gz").read_bytes()))
    assert len(chains) >= 200
    for chain in chains:
        ports = [*(f"{name}: b{chain['width']}" for name in "abcg"), "p: b1"]
        rows = [row[:-1] for row in chain["rows"]]
        covered = list_covered_results(chain["code"], ports, f"d: b{chain['width']}", rows)
        assert all(row[-1] in encodings for row, encodings in zip(chain["rows"], covered, strict=True)), (
            chain["code"]
        )


@pytest.mark.parametrize(
    ("format_name", "one_encoding"), [("f16", "0x3c00"), ("bf16", "0x3f80"), ("f64", "0x3ff0000000000000")]
)
def test_f16_bf16_and_f64_products_fuse_through_multiply_by_one(format_name, one_encoding):
    width, precision = {"f16": (16, 6), "bf16": (16, 4), "f64": (64, 27)}[format_name]
    code = (
        f"mov.b{width} k, {one_encoding}; mul.{format_name} t, a, b; "
        f"mul.{format_name} u, t, k; add.{format_name} d, u, c;"
    )
    values = [1 + 2**-precision, 1 + 2**-precision, -1 - 2 ** (1 - precision)]
    assert get_covered_results(code, values, format_name) == {
        0,
        encode_float(2 ** (-2 * precision), format_name),
    }
    assert get_covered_results(code.replace("mul.", "mul.rn.", 1), values, format_name) == {0}


@pytest.mark.parametrize(
    ("code", "expect"),
    [
        ("mul.f32 t, a, b; mul.f32 u, t, 1.0; add.f32 d, u, c;", "d == f32(f32(a * b) + c)"),
        ("mul.f32 t, a, b; mul.rn.f32 d, t, 8.0;", "d == f32(f32(a * b) * 8)"),
        ("mul.f32 t, a, 0.25; mul.f32 d, t, 4.0;", "d == f32(f32(a / 4) * 4)"),
        ("min.f32 t, a, 1.0; max.f32 d, t, 0.0;", "d == (1 if isnan(a) else max(min(a, 1), 0))"),
    ],
)
def test_claim_that_ignores_rewrite_is_refuted(code, expect):
    assert get_verdict(code, expect) == "refuted"


HALVED_PRODUCT = "mul.f32 t, a, b; mul.f32 d, t, 0.5;"


@pytest.mark.parametrize(
    ("code", "expect", "assume"),
    [
        (HALVED_PRODUCT, "d == f32(f32(a * b) / 2) or d == f32(a * b / 2)", []),
        (HALVED_PRODUCT, "d == f32(f32(a * b) / 2)", ["2 ** -100 < abs(f32(a * b)) < inf"]),
        (HALVED_PRODUCT, "d == f32(f32(a * b) / 2)", ["1 <= a <= 2 ** 20 and 1 <= b <= 2 ** 20"]),
        (HALVED_PRODUCT.replace("mul.", "mul.rn.", 1), "d == f32(f32(a * b) / 2)", []),
        (HALVED_PRODUCT.replace("0.5", "16.0"), "d == f32(f32(a * b) * 16)", []),
        (HALVED_PRODUCT.replace("0.5", "3.0"), "d == f32(f32(a * b) * 3)", []),
        (HALVED_PRODUCT.replace("0.5", "c"), "d == f32(f32(a * b) * c)", []),
        (HALVED_PRODUCT.replace("0.5", "-1.0"), "d == -f32(a * b)", []),
        ("mul.f32 t, a, 2.0; sub.f32 d, t, b;", "d == f32(2 * a - b) or d == f32(f32(2 * a) - b)", []),
        ("mul.f32 t, a, a; add.f32 d, t, b;", "d == f32(a * a + b) or d == f32(f32(a * a) + b)", []),
        (f"sub.f32 t, a, b; setp.gt.f32 p, t, 0.0; {SELECT_RESULT}", "d == (1 if f32(a - b) > 0 else 0)", []),
        (f"abs.f32 t, a; setp.ge.f32 p, t, 448.0; {SELECT_RESULT}", "d == (1 if abs(a) >= 448 else 0)", []),
        (f"abs.f32 t, a; setp.le.f32 p, t, 448.0; {SELECT_RESULT}", "d == (1 if abs(a) <= 448 else 0)", []),
        ("max.f32 t, a, 0.0; min.f32 d, t, 1.0;", "d == (min(a, 1) if a > 0 else 0)", []),
        ("min.f32 t, a, 6.0; max.f32 d, t, 0.0;", "d == (6 if isnan(a) else max(min(a, 6), 0))", []),
    ],
)
def test_correct_claims_are_proved(code, expect, assume):
    assert get_verdict(code, expect, assume=assume) == "proved"
