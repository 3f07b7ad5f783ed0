"""Unknown names in a user's spec are load-time errors, and its EXEC usage is derived from its IR."""

import numpy as np
import pytest

import isa_sim

TARGETS = {"ptx": "sm_90", "amd": "gfx942", "ipu": "ipu21"}
OPERANDS = {"ptx": "{d: out u32, a: u32}", "amd": "{d: out u32, a: u32}", "ipu": "{d: out u32 m, a: u32 m}"}


@pytest.fixture
def spec_assembler(tmp_path):
    def assemble_with_spec(dialect, keys, text="", functions="", **clauses):
        entry = {"syntax": "v_custom", "summary": "Copies.", "operands": OPERANDS[dialect], "body": "d = a"}
        entry |= {"source": "none", "evidence": "inferred"} | keys
        lines = [f"dialect: {dialect}", "functions: |", *(f"  {line}" for line in functions.splitlines())]
        lines += ["instructions:", "  -", *(f"    {key}: {value}" for key, value in entry.items())]
        (path := tmp_path / "custom.yaml").write_text("\n".join(lines))
        return isa_sim.assemble(text, target=TARGETS[dialect], spec=path, **clauses)

    return assemble_with_spec


@pytest.mark.parametrize(
    ("dialect", "keys", "message"),
    [
        ("ptx", {"operands": "{d: out u32, a: u32 constnat}"}, "qualifier `constnat`(?s:.*)`constant`"),
        ("ptx", {"operands": "{d: out u32, a: u32 neg}"}, "qualifier `neg`"),
        ("amd", {"operands": "{d: out u32 aprat, a: u32}"}, "qualifier `aprat`"),
        ("ipu", {"operands": "{d: out u32 m, a: u32 m z12x}"}, "qualifier `z12x`"),
        (
            "amd",
            {"let": """{k: '"neg" if gen else "gen"'}""", "operands": "{d: out u32, a: u32 k}"},
            "qualifier `gen`",
        ),
        ("amd", {"let": """{k: 'f"ne{gen}"'}""", "operands": "{d: out u32, a: u32 k}"}, "qualifier `ne11`"),
        (
            "amd",
            {"let": """{T: '"u32" if gen else "f33"'}""", "operands": "{d: out u32, a: T}"},
            "format `f33`",
        ),
        (
            "ptx",
            {"syntax": "custom.<T>", "choices": "{T: [u32, f33]}", "operands": "{d: out u32, a: T}"},
            "format `f33`",
        ),
        ("amd", {"encoding": "vop1 no_swda"}, "encoding `no_swda`"),
        ("amd", {"let": """{k: '"vop1" if gen else "vop2 claers"'}""", "encoding": "k"}, "encoding `claers`"),
        ("ptx", {"encoding": "vop1"}, "encoding `vop1`"),
        ("amd", {"body": 'd = a if gen else state("exce")'}, "unknown state register `exce`"),
        (
            "amd",
            {"body": "d = a if gen else state('vcc' if a else 'MODE.ROUND')"},
            "unknown state register `MODE.ROUND`",
        ),
        ("ptx", {"body": 'd = a if sm else state(f"{sm} windw")'}, "unknown state register"),
        ("ipu", {"body": 'd = a if True else set_state("FP_CLT", a)'}, "unknown state register `FP_CLT`"),
        ("ptx", {"let": "{k: 1 if sm else sn}"}, "unknown name `sn`"),
        ("ptx", {"let": "{k: 1 if sm else later, later: 2}"}, "unknown name `later`"),
        ("ptx", {"only": "True or typo"}, "unknown name `typo`"),
        ("ptx", {"targets": "sm > 0 or gen == 12"}, "unknown name `gen`"),
        ("ptx", {"illegal": "{never: False and typo}"}, "unknown name `typo`"),
        ("amd", {"weaker": "{inferred: famliy == 'cdna3'}"}, "unknown name `famliy`"),
        ("amd", {"options": "{clamp: False if gen else Flase}"}, "unknown name `Flase`"),
        ("amd", {"options": """{offset: '{"from": 0, "to": 4}'}"""}, "`from` and `below`"),
        ("ipu", {"let": "{contrl: True}"}, "unknown trait `contrl`"),
        ("ptx", {"body": "d = a if sm else D.mxa"}, "unknown format attribute `mxa`"),
        ("ptx", {"body": "d = a if sm else D(a, saturat=True)"}, "unknown keyword argument `saturat`"),
        ("ptx", {"body": "d = a if sm else D(a, round='evn')"}, "unknown rounding mode `evn`"),
        (
            "ptx",
            {"body": "d = a if sm else open(1, 'reason', defualt=1)"},
            "unknown keyword argument `defualt`",
        ),
        ("ptx", {"body": "d = a if sm else format('f33').width"}, "format `f33`"),
    ],
)
def test_unknown_name_in_unused_entry_is_rejected(spec_assembler, dialect, keys, message):
    with pytest.raises(isa_sim.Error, match=message) as exception_info:
        spec_assembler(dialect, keys)
    assert exception_info.value.location.file.endswith("custom.yaml")


@pytest.mark.parametrize("body", ["d = a", "d = select_value(a)"])
@pytest.mark.parametrize("expression", ["x if sm else y", "x if sm else state('CC')", "x if sm else a"])
def test_unknown_name_in_function_is_rejected(spec_assembler, body, expression):
    with pytest.raises(isa_sim.Error, match=r"custom.yaml:4:.*(unknown name|unknown state register)"):
        spec_assembler("ptx", {"body": body}, functions=f"def select_value(x):\n  return {expression}")


def test_function_resolves_names_of_calling_entry(spec_assembler):
    keys = {"syntax": "custom{.sat}", "let": "{step: 1}", "body": "d = compute_outer(a)"}
    functions = "def compute_outer(x):\n  return compute_inner(x)\n"
    functions += "def compute_inner(x):\n  return min(x + step, D.max) if sat else x"
    assert spec_assembler("ptx", keys, "custom.sat d, 4;", functions, out="d: u32", expect="d == 5").verify()


@pytest.mark.parametrize("body", ["d = state('exec')[31:0]", "d = get_mask()", "d = state(name)[31:0]"])
def test_partial_wave_exec_is_visible_to_direct_and_indirect_reads(spec_assembler, body):
    keys = {"encoding": "vop1", "let": """{name: '"vcc" if False else "exec"'}""", "body": body}
    functions = "def get_mask():\n  return state('exec')[31:0]"
    program = spec_assembler("amd", keys, "v_custom v1, v0", functions, in_="x: u32 = v0", out="y: u32 = v1")
    assert program.run(x=np.zeros(3, np.uint32))["y"].tolist() == [7, 7, 7]


@pytest.mark.parametrize("body", ["d = a if is_active() else 0", """'d = open(32, "exec") & 0 | a'"""])
def test_lane_local_spec_does_not_depend_on_active_lanes(spec_assembler, body):
    assert not spec_assembler(
        "amd", {"encoding": "vop1", "body": body}, "v_custom v1, v0"
    ).code.depends_on_active_lanes


def test_exec_write_in_function_requires_wait_states(spec_assembler):
    keys = {"encoding": "vop1", "body": "d = write_exec(a)"}
    functions = "def write_exec(x):\n  set_state('exec', ballot(x > 0))\n  return x"
    code = spec_assembler("amd", keys, "v_custom v1, v0\nv_readfirstlane_b32 s0, v2", functions).code
    assert "insert `s_nop 3`" in code.warnings[0].message
