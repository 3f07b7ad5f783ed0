"""Spec files of format version 1 keep their behavior after the renaming of the bundled functions."""

import pytest
import yaml

import isa_sim
from isa_sim import dialects
from isa_sim.specs import v1_names
from isa_sim.specs.intrinsics import INTRINSIC_NAMES

ENTRY = {
    "syntax": "custom",
    "summary": "A test instruction.",
    "operands": {"d": "out u32", "a": "u32"},
    "source": "none",
    "evidence": "inferred",
}


def write_spec(path, entry_keys=None, **file_keys):
    """Write a spec to `path`, by default for PTX and without `version`, with at most one entry."""
    instructions = [ENTRY | entry_keys] if entry_keys else []
    spec = {"dialect": "ptx", **file_keys, "instructions": instructions}
    path.write_text(yaml.safe_dump(spec, sort_keys=False))
    return path


def prove_result(spec, expected, text="custom d, 300;", target="sm_90", output="d"):
    return isa_sim.assemble(
        text, target=target, spec=spec, out=f"y: u32 = {output}", expect=f"y == {expected}"
    ).verify()


@pytest.mark.parametrize("dialect", v1_names.FUNCTION_RENAMES)
def test_rename_tables_refer_to_bundled_functions_and_parameters(dialect):
    functions = dialects.get_bundled_catalog(dialect).functions
    renames = v1_names.FUNCTION_RENAMES[dialect]
    assert len(set(renames.values())) == len(renames)
    assert set(renames.values()) <= functions.keys()
    assert {name for name in renames if name in functions} == {old for old in renames if renames[old] == old}
    assert set(INTRINSIC_NAMES) >= v1_names.INTRINSICS
    for name, keyword_renames in v1_names.PARAMETER_RENAMES[dialect].items():
        parameters = {parameter.arg for parameter in functions[renames[name]].definition.args.args}
        assert set(keyword_renames.values()) <= parameters


# The operand `a` is 300. The bundled `extended` calls `ones`, which is now `build_mask`, and the bundled
# `flushed` calls the intrinsic `mark_copy`, which version 1 did not have.
FLUSH_BODY = "d = bits(flushed(frombits(f32, bits(a)), True))"


@pytest.mark.parametrize(
    ("entry_keys", "functions", "expected"),
    [
        pytest.param({"body": "d = saturated(u8, a)"}, "", 255, id="old function name"),
        pytest.param({"body": "d = saturated(n=a, T=u8)"}, "", 255, id="old keyword"),
        pytest.param({"body": "d = is_one(f32(1))"}, "", 1, id="is_one"),
        pytest.param({"body": "f = ones\nd = f(3)"}, "", 7, id="function as a value"),
        pytest.param({"let": {"k": "ones(n=4)"}, "body": "d = k"}, "", 15, id="call in let"),
        pytest.param(
            {"targets": "not has_test('b32', 'lt')", "body": "d = a"}, "", 300, id="call in targets"
        ),
        pytest.param(
            {"body": "d = f(a)"},
            "def f(x, y=ones(2)): return saturated(u8, n=x) + y",
            258,
            id="call in function",
        ),
        pytest.param({"body": "ones = ones(4)\nd = ones + 1"}, "", 16, id="local with old name"),
        pytest.param({"body": "build_mask = 4\nd = ones(build_mask)"}, "", 15, id="local with new name"),
        pytest.param(
            {"operands": {"ones": "out u32", "rounded": "u32"}, "body": "ones = rounded + 1"},
            "",
            301,
            id="operands with old names",
        ),
        pytest.param(
            {"operands": {"d": "out u32", "build_mask": "u32"}, "body": "d = build_mask + ones(1)"},
            "",
            301,
            id="operand with new name",
        ),
        pytest.param(
            {"body": "d = f(ones=a)"}, "def f(ones): return ones + 1", 301, id="parameter with old name"
        ),
        pytest.param(
            {"body": "d = f(build_mask=4)"},
            "def f(build_mask): return ones(build_mask)",
            15,
            id="parameter with new name",
        ),
        pytest.param(
            {"body": "d = blend(mask=15, ones=a, zeros=0)"}, "", 12, id="builtin keyword with old name"
        ),
        pytest.param(
            {"body": "d = build_mask(extended(a, 4, False))"},
            "def build_mask(x): return x + 1",
            13,
            id="function with new name",
        ),
        pytest.param(
            {"body": "d = get_range(a)"},
            "def get_range(x): return x + 1",
            301,
            id="function with name of added function",
        ),
        pytest.param(
            {"body": f"{FLUSH_BODY} + mark_copy()"},
            "def mark_copy(): return 5",
            5,
            id="function with name of added intrinsic",
        ),
        pytest.param(
            {"let": {"build_mask": "4"}, "body": "d = extended(a, build_mask, False)"},
            "",
            12,
            id="let with new name",
        ),
        pytest.param(
            {"let": {"ones": "'u32'"}, "operands": {"d": "out ones", "a": "ones"}, "body": "d = a"},
            "",
            300,
            id="let with old name as operand type",
        ),
        pytest.param(
            {"let": {"ones": "f"}, "body": "d = extended(a, 4, False)"},
            "def f(n): return 256",
            256,
            id="let that overrides a function",
        ),
        pytest.param(
            {"syntax": "custom{.build_mask}", "body": "d = extended(a, 4, build_mask)"},
            "",
            12,
            id="modifier with new name",
        ),
    ],
)
def test_version_1_spec_keeps_its_result(tmp_path, entry_keys, functions, expected):
    assert prove_result(write_spec(tmp_path / "v1.yaml", entry_keys, functions=functions), expected)


def test_version_1_amd_option_and_local_can_have_function_names(tmp_path):
    entry_keys = {
        "syntax": "v_custom",
        "encoding": "vop3",
        "options": {"extract_field": "0"},
        "body": "result = field(a, first=extract_field, width=4)\nd = result",
    }
    spec = write_spec(tmp_path / "v1.yaml", entry_keys, dialect="amd")
    assert prove_result(spec, 7, "v_custom v0, 60 extract_field:3", "gfx942", "v0")


def test_version_1_ipu_spec_uses_the_renames_of_its_dialect(tmp_path):
    entry_keys = {"operands": {"d": "out u32 m"}, "body": "d = repeated(bytes_of(what='64'), 2)"}
    spec = write_spec(tmp_path / "v1.yaml", entry_keys, dialect="ipu")
    assert prove_result(spec, 0x0008_0008, "custom $m0", "ipu21", "$m0")


def test_version_1_target_feature_can_have_new_function_name(tmp_path):
    targets = {"sm_999": {"sm": 999, "specific": False, "min_version": "9.0", "build_mask": 4}}
    spec = write_spec(tmp_path / "v1.yaml", {"body": "d = extended(a, build_mask, False)"}, targets=targets)
    assert prove_result(spec, 12, target="sm_999")


@pytest.mark.parametrize(("version", "expected"), [(1, 3), (2, 7)])
def test_colliding_function_is_shared_only_between_version_1_files(tmp_path, version, expected):
    library = write_spec(tmp_path / "library.yaml", functions="def build_mask(x): return x")
    caller = write_spec(tmp_path / "caller.yaml", {"body": "d = build_mask(3)"}, version=version)
    assert prove_result([library, caller], expected)


@pytest.mark.parametrize(
    ("header", "body", "token", "message"),
    [
        ("", "d = ones(1) + saturatd(u8, a)", "saturatd", "unknown name `saturatd`(?s:.*)`saturated`"),
        ("", "d = ones(1) + saturated(u8, m=a)", "m=a", "unknown keyword argument `m`"),
        ("", "d = ones(1) + build_mask(1)", "build_mask", "unknown name `build_mask`(?s:.*)`version: 2`"),
        ("version: 2", "d = build_mask(1) + ones(1)", "ones", "unknown name `ones`"),
    ],
)
def test_error_points_at_the_original_source_text(tmp_path, header, body, token, message):
    lines = [header, "dialect: ptx", "instructions:", "  - body: |", f"      {body}"]
    lines += [f"    {key}: {value}" for key, value in ENTRY.items()]
    (spec := tmp_path / "custom.yaml").write_text("\n".join(lines))
    with pytest.raises(isa_sim.Error, match=message) as exception_info:
        prove_result(spec, 0)
    location = exception_info.value.location
    assert (location.file, location.line, location.text) == (str(spec), 5, lines[4])
    assert location.text[location.column - 1 :][: location.length] == token


@pytest.mark.parametrize(("version", "name"), [(1, "ones"), (2, "build_mask")])
def test_redefining_a_bundled_function_of_the_same_version_is_rejected(tmp_path, version, name):
    spec = write_spec(tmp_path / "custom.yaml", version=version, functions=f"def {name}(x): return x")
    with pytest.raises(isa_sim.Error, match=f"duplicate name `{name}` in `functions`"):
        prove_result(spec, 0)
