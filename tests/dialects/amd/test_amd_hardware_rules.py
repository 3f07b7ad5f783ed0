"""Tests of the rules that assemblers do not enforce, and of their attribution to a compiler."""

import pytest

import isa_sim

FP6_OVERLAP = "v_cvt_scalef32_2xpk16_fp6_f32 v[0:5], v[0:15], v[16:31], v32"
VIOLATIONS = [
    ("gfx950", FP6_OVERLAP, "operand-overlap", "pull request 188809"),
    ("gfx1201:wave64", "v_cmp_lt_u32 s[0:1], s0, v0", "mask-overlap", "unpredictable"),
    ("gfx942", "v_subrev_u32_dpp v0, v1, v2 row_shr:1", "reversed-dpp", "-amdgpu-dpp-combine=false"),
]


def build_compiler_output(body):
    return f"""
    .type f,@function
    f:
    {body}
    s_endpgm
    .Lfunc_end0:
    .size f, .Lfunc_end0-f
    .ident "Debian clang version 22.1.8 (1)"
    """


@pytest.mark.parametrize(("target", "instruction", "check", "detail"), VIOLATIONS)
def test_violation_names_the_compiler_only_if_it_generated_the_instruction(
    target, instruction, check, detail
):
    with pytest.raises(isa_sim.Error, match=r"clang 22\.1\.8 generated") as generated:
        isa_sim.assemble(build_compiler_output(instruction), target=target)
    assert detail in str(generated.value)
    for text in (instruction, build_compiler_output(f";;#ASMSTART\n{instruction}\n;;#ASMEND")):
        with pytest.raises(isa_sim.Error, match=f"--allow {check}") as handwritten:
            isa_sim.assemble(text, target=target)
        assert "generated" not in str(handwritten.value)


@pytest.mark.parametrize(("target", "instruction", "check"), [row[:3] for row in VIOLATIONS])
def test_verdict_reports_the_allowed_check(target, instruction, check):
    ports = {"in_": "x: u32 = v40", "out": "y: u32 = v40", "expect": "y == x"}
    report = isa_sim.assemble(instruction, target=target, allow=check, **ports).verify()
    assert report.verdict == "proved"
    assert f"without the check for {check}" in str(report)


@pytest.mark.parametrize(
    ("load", "is_attributed"),
    [("{}", True), (";;#ASMSTART\n{}\n;;#ASMEND", False)],
    ids=["generated", "inline"],
)
def test_missing_wait_names_the_compiler_unless_there_is_inline_assembly(load, is_attributed):
    body = f"s_waitcnt vmcnt(0)\n{load.format('global_load_dword v2, v[0:1], off')}\nv_mov_b32 v3, v2"
    program = isa_sim.assemble(build_compiler_output(body), target="gfx942")
    (warning,) = program.code.warnings
    assert ("clang 22.1.8 generated" in warning.message) == is_attributed
