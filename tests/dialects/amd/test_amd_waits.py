"""Tests the detection of missing waits. Expected values come from the ISA manuals and clang's output."""

import re
from pathlib import Path

import numpy as np
import pytest
from random_functions import CLANG, WAIT_PATTERN, compile_random_functions

import isa_sim

DATA_DIRECTORY = Path(__file__).parents[2] / "data" / "clang_amd"
LOAD, SECOND_LOAD = "global_load_dword v2, v[0:1], off", "global_load_dword v3, v[0:1], off"
FLAT, PERMUTE = "flat_load_dword v2, v[0:1]", "ds_bpermute_b32 v2, v4, v5"
STORE, USE = "global_store_dword v[0:1], v6, off", "v_mov_b32 v9, v2"
DPP = "v_mov_b32_dpp v9, v2 quad_perm:[1,0,3,2]"
SETREG = "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 23, 1), 1"
EXPERT_MODE = "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_SCHED_MODE, 0, 2), 2"
RETURN = "s_setpc_b64 s[30:31]"
HIGH_HALF = "v_cvt_pk_fp8_f32 v2, v0, v1 op_sel:[0,0,1]"


def find_missing_waits(target, text, **clauses):
    """Return the line and the suggested instructions of each warning. `;` separates the lines of `text`."""
    code = isa_sim.assemble(text.replace("; ", "\n"), target=target, **clauses).code
    return [
        (warning.location.line, re.findall(r"`(.*?)`", warning.message.partition("(or pass")[0]))
        for warning in code.warnings
    ]


@pytest.mark.parametrize(
    ("target", "before", "waits", "after"),
    [
        ("gfx942", LOAD, "s_waitcnt vmcnt(0)", USE),
        ("gfx942", f"{LOAD}; {SECOND_LOAD}", "s_waitcnt vmcnt(1)", USE),
        ("gfx942", f"{SECOND_LOAD}; {LOAD}; s_waitcnt vmcnt(1)", "s_waitcnt vmcnt(0)", USE),
        ("gfx942", f"{LOAD}; {STORE}", "s_waitcnt vmcnt(1)", USE),
        ("gfx942", f"{LOAD}; s_waitcnt lgkmcnt(0); s_nop 15", "s_waitcnt vmcnt(0)", USE),
        ("gfx942", f"{LOAD}; s_waitcnt vmcnt(0) vmcnt(1)", "s_waitcnt vmcnt(0)", USE),
        ("gfx942", f"{LOAD}; s_waitcnt 0x4f70", "s_waitcnt vmcnt(0)", USE),
        ("gfx942", f"{LOAD}; flat_load_dword v3, v[0:1]; s_waitcnt vmcnt(1)", "s_waitcnt vmcnt(0)", USE),
        ("gfx942", LOAD, "s_waitcnt vmcnt(0)", "v_mov_b32 v2, 0"),
        ("gfx942", LOAD, "s_waitcnt vmcnt(0)", "global_store_dword v[0:1], v2, off"),
        ("gfx942", LOAD, "s_waitcnt vmcnt(0)", PERMUTE),
        ("gfx942", LOAD, "s_waitcnt vmcnt(0)", "s_setpc_b64 s[30:31]"),
        ("gfx942", "global_load_dwordx4 v[4:7], v[0:1], off", "s_waitcnt vmcnt(0)", "v_mov_b32 v9, v7"),
        ("gfx950", FLAT, "s_waitcnt vmcnt(0) lgkmcnt(0)", USE),
        ("gfx950", FLAT, "s_waitcnt vmcnt(0) lgkmcnt(0)", FLAT),
        ("gfx950", f"{FLAT}; s_waitcnt vmcnt(0)", "s_waitcnt lgkmcnt(0)", USE),
        ("gfx950", f"{PERMUTE}; ds_bpermute_b32 v3, v4, v5", "s_waitcnt lgkmcnt(1)", USE),
        ("gfx950", f"{PERMUTE}; s_memtime s[0:1]; s_waitcnt lgkmcnt(1)", "s_waitcnt lgkmcnt(0)", USE),
        ("gfx950", f"s_memtime s[0:1]; {PERMUTE}", "s_waitcnt lgkmcnt(0)", "s_mov_b32 s2, s1"),
        ("gfx1201", f"{LOAD}; {STORE}; s_wait_loadcnt 1", "s_wait_loadcnt 0x0", USE),
        ("gfx1201", f"{LOAD}; {SECOND_LOAD}; s_wait_storecnt 0", "s_wait_loadcnt 0x1", USE),
        ("gfx1201", LOAD, "s_wait_loadcnt 0x0", LOAD),
        ("gfx1201", f"{FLAT}; {PERMUTE.replace('v2', 'v3')}", "s_wait_loadcnt 0x0; s_wait_dscnt 0x1", USE),
        ("gfx1201", f"{FLAT}; s_wait_loadcnt_dscnt 0x100", "s_wait_loadcnt 0x0", USE),
        ("gfx1201", PERMUTE, "s_wait_dscnt 0x0", "v_dual_mov_b32 v8, v1 :: v_dual_mov_b32 v9, v2"),
        ("gfx1250", STORE, "s_wait_xcnt 0x0", "v_mov_b32 v6, 0"),
        ("gfx1250", f"{LOAD}; {SECOND_LOAD}", "s_wait_xcnt 0x0", "v_cmpx_eq_u32 0, v8"),
        ("gfx1250", f"{EXPERT_MODE}; v_mov_b32 v6, 0; {USE}", "s_wait_alu depctr_va_vdst(1)", STORE),
        ("gfx1250", f"{EXPERT_MODE}; v_rcp_f32 v6, v7; {USE}", "s_wait_alu depctr_va_vdst(0)", STORE),
        ("gfx1201", f"{EXPERT_MODE}; {USE}", "s_wait_alu depctr_va_vdst(0)", LOAD),
        ("gfx1201", f"{EXPERT_MODE}; {STORE}; {LOAD}", "s_wait_alu depctr_vm_vsrc(1)", "v_mov_b32 v6, 0"),
        ("gfx1201", f"{EXPERT_MODE}; {STORE}; {PERMUTE}", "s_wait_alu depctr_vm_vsrc(0)", "v_mov_b32 v6, 0"),
        ("gfx942", HIGH_HALF, "s_nop 0", USE),
        ("gfx942", HIGH_HALF, "s_nop 0", "v_cvt_pk_fp8_f32 v2, v0, v1"),
        ("gfx950", "v_cvt_scalef32_sr_pk_fp4_f16 v2, v0, v1, 1.0", "s_nop 0", USE),
        ("gfx942", "v_cmp_eq_u32 vcc, 0, v0", "s_nop 1", "v_cndmask_b32 v1, 0, 1, vcc"),
        ("gfx942", "v_readfirstlane_b32 s0, v0; v_nop", "s_nop 0", "v_mov_b32 v1, s0"),
        ("gfx942", "v_readfirstlane_b32 s0, v0", "s_nop 3", "v_readlane_b32 s1, v1, s0"),
        ("gfx942", "v_readfirstlane_b32 s1, v0; s_nop 1", "s_nop 2", "global_load_dword v2, v3, s[0:1]"),
        ("gfx942", "v_readfirstlane_b32 s1, v0; s_nop 16", "s_nop 3", "global_load_dword v2, v3, s[0:1]"),
        ("gfx942", "v_mov_b32 v2, 0", "s_nop 1", DPP),
        ("gfx942", "v_cmpx_eq_u32 vcc, 0, v0", "s_nop 4", DPP),
        ("gfx942", "v_cmpx_eq_u32 vcc, 0, v0", "s_nop 3", "v_readfirstlane_b32 s0, v1"),
        ("gfx942", "v_cmpx_eq_u32 vcc, 0, v0", "s_nop 1", "v_mov_b32 v1, exec_lo"),
        ("gfx942", "v_mov_b32 v2, 0", "s_nop 0", "v_readfirstlane_b32 s0, v2"),
        ("gfx942", "global_store_dwordx3 v[0:1], v[4:6], off", "s_nop 1", "v_mov_b32 v6, 0"),
        ("gfx942", SETREG, "s_nop 1", "s_getreg_b32 s0, hwreg(HW_REG_MODE)"),
        ("gfx942", SETREG, "s_nop 1", SETREG),
        ("gfx950", "v_mov_b32 v2, 0", "s_nop 1", "v_permlane32_swap_b32 v1, v2"),
        ("gfx950", "v_cmpx_eq_u32 vcc, 0, v0", "s_nop 3", "v_permlane16_swap_b32 v1, v2"),
        (
            "gfx1250",
            "v_cmpx_eq_u32 0, v0; s_nop 7; v_nop",
            "v_mov_b32 v2, v2",
            "v_permlane16_b32 v1, v2, 0, 0",
        ),
        ("gfx1201", "v_mov_b32 v0, s1; s_mov_b32 s0, 1", "s_wait_alu depctr_sa_sdst(0)", "s_mov_b32 s2, s0"),
        ("gfx1201", "v_readlane_b32 s0, v0, s1", "s_wait_alu depctr_va_sdst(0)", "v_mov_b32 v1, s0"),
        (
            "gfx1201:wave64",
            "v_cndmask_b32 v1, 0, 1, vcc; v_cmp_eq_u32 vcc, 0, v0; s_wait_alu 0xfffe",
            "s_wait_alu depctr_va_vcc(0)",
            "v_cndmask_b32 v2, 0, 1, vcc",
        ),
    ],
)
def test_missing_wait_is_detected_and_suggestion_resolves_it(target, before, waits, after):
    line = before.count(";") + 2
    assert find_missing_waits(target, f"{before}; {after}")[0] == (line, waits.split("; "))
    assert find_missing_waits(target, f"{before}; {waits}; {after}") == []


@pytest.mark.parametrize(
    ("target", "text"),
    [
        ("gfx942", f"{LOAD}; {LOAD}; s_waitcnt 0; {USE}"),
        ("gfx942", f"{LOAD}; v_mov_b32 v0, 0; s_waitcnt 0xf70; {USE}"),
        ("gfx942", f"{FLAT}; s_waitcnt vmcnt(0) & lgkmcnt(0); {USE}"),
        ("gfx942", f"{STORE}; v_mov_b32 v6, 0; s_setpc_b64 s[30:31]"),
        ("gfx942", "v_add_co_u32 v0, vcc, v0, v2; v_addc_co_u32 v1, vcc, v1, v3, vcc"),
        ("gfx942", "v_cmp_eq_u32 vcc, 0, v0; s_and_b64 s[0:1], vcc, exec; v_cndmask_b32 v1, 0, 1, s[0:1]"),
        ("gfx942", f"{HIGH_HALF}; global_store_dword v[0:1], v2, off"),
        ("gfx942", f"{HIGH_HALF}; v_mov_b32 v2, 0"),
        ("gfx1201", f"{HIGH_HALF}; {DPP}"),
        ("gfx1201", "v_mov_b32 v0, s1; s_mov_b32 s0, 1; s_load_b32 s4, s[6:7], 0; s_mov_b32 s2, s0"),
        ("gfx1201", "v_mov_b32 v0, s1; s_load_b32 s0, s[6:7], 0; s_wait_kmcnt 0; s_mov_b32 s2, s0"),
        ("gfx1201", "v_readlane_b32 s0, v0, s1; buffer_store_b32 v0, off, s[4:7], null; v_mov_b32 v1, s0"),
        ("gfx1201", f"{FLAT}; s_waitcnt vmcnt(5); {USE}"),
        ("gfx1201", "v_cmp_eq_u32 vcc_lo, 0, v0; v_cndmask_b32 v1, 0, 1, vcc_lo"),
        ("gfx1201", "v_mov_b32 v0, s2; s_mov_b32 s0, 1; s_mov_b32 s4, s0"),
        ("gfx1250", f"{LOAD}; s_wait_loadcnt 0; v_mov_b32 v0, v2"),
        ("gfx1250", f"{EXPERT_MODE}; v_mov_b16 v6.l, 0; global_store_d16_hi_b16 v[0:1], v6, off"),
        ("gfx1250", f"{STORE}; {SETREG}; v_mov_b32 v6, 0"),
        ("gfx1250", f"{LOAD}; global_prefetch_b8 v[4:5], off; v_mov_b32 v4, 0; s_wait_loadcnt 0"),
        ("gfx1250", f"{EXPERT_MODE}; {LOAD}; s_wait_loadcnt 0; v_mov_b32 v0, v2"),
        ("gfx1250", f"{EXPERT_MODE}; {EXPERT_MODE.removesuffix('2')}0; v_mov_b32 v6, 0; {STORE}"),
    ],
)
def test_correct_sequence_has_no_warning(target, text):
    assert find_missing_waits(target, text) == []


@pytest.mark.parametrize(("suffix", "expected"), [(":xnack+", [(3, ["s_nop 0"])]), (":xnack-", [])])
def test_xnack_requires_wait_before_load_overwrites_address(suffix, expected):
    text = f'.amdgcn_target "amdgcn-amd-amdhsa--gfx942{suffix}"; {LOAD}; global_load_dword v0, v[0:1], off'
    assert find_missing_waits("gfx942", text) == expected


def assemble_copy(text, **clauses):
    ports = {"in_": ["x: u32 = [v[0:1]]", "n: u2 = s8"], "out": "y: u32 = v9", "set": "s8[31:2] = 0"}
    return isa_sim.assemble(text.replace("; ", "\n"), target="gfx942", expect="y == x", **ports | clauses)


WAIT_ALL, COMPARE_COUNT = "s_waitcnt vmcnt(0)", "s_cmp_eq_u32 s8, 0"
LOOP_END = "s_sub_u32 s8, s8, 1; s_cbranch_scc0 top"


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        (f"{LOAD}; {COMPARE_COUNT}; s_cbranch_scc1 skip; {WAIT_ALL}; skip:; {USE}", "refuted"),
        (
            f"{LOAD}; {COMPARE_COUNT}; s_cbranch_scc1 a; {WAIT_ALL}; a:; s_cbranch_scc0 b; "
            f"{WAIT_ALL}; b:; {USE}",
            "proved",
        ),
        (f"{LOAD}; {WAIT_ALL}; top:; {USE}; {LOAD}; {LOOP_END}", "refuted"),
        (f"{LOAD}; top:; {WAIT_ALL}; {USE}; {LOAD}; {LOOP_END}", "proved"),
        (f"{LOAD}; top:; {SECOND_LOAD}; {LOOP_END}; s_waitcnt vmcnt(2); {USE}", "refuted"),
        (f"{LOAD}; top:; {SECOND_LOAD}; {LOOP_END}; s_waitcnt vmcnt(1); {USE}", "proved"),
        (f"{LOAD.replace('v2', 'v9')}; {RETURN}", "refuted"),
        (f"{LOAD.replace('v2', 'v9')}; s_endpgm", "proved"),
        (
            f"{LOAD.replace('v2', 'v9')}; {COMPARE_COUNT}; s_cbranch_scc1 end; {WAIT_ALL}; end: {RETURN}",
            "refuted",
        ),
        (
            f"{LOAD.replace('v2', 'v9')}; s_cmp_eq_u32 s8, 4; s_cbranch_scc1 end; {WAIT_ALL}; end: {RETURN}",
            "proved",
        ),
    ],
)
def test_verdict_follows_the_paths_that_execute(text, verdict):
    report = assemble_copy(text).verify()
    assert report.verdict == verdict
    assert verdict == "proved" or "missing wait: insert `s_waitcnt vmcnt(" in report.counterexample.message


def test_allow_clause_disables_check_and_adds_note():
    report = assemble_copy(f"{LOAD}; {USE}", allow="missing-wait").verify()
    assert report.verdict == "proved"
    assert "without the check for missing-wait" in report.notes


@pytest.mark.filterwarnings("ignore::isa_sim.OpenValueWarning")
def test_code_with_a_missing_wait_still_runs_and_traces():
    program = assemble_copy(f"{LOAD}; top:; {USE}; {LOAD}; {LOOP_END}")
    x = np.arange(70, dtype=np.uint32)
    assert program.run(x=x, n=np.full(70, 2, np.uint8))["y"].tolist() == x.tolist()
    trace = str(program.trace(x=7, n=1))
    assert "0x00000007" in trace and "<wait" not in trace


@pytest.mark.parametrize(("wait", "verdict"), [("", "refuted"), ("\\n s_waitcnt vmcnt(0)", "proved")])
def test_asm_statement_must_wait_for_its_loads(wait, verdict):
    text = f'asm("v_mov_b32 %1, %3\\n global_load_dword %0, %2, off{wait}"'
    text += ' : "=&v"(unused), "=&v"(r) : "v"(p), "v"(a) : "memory");'
    ports = {"in_": ["data: u32 = [p]", "x: u32 = a"], "out": "y: u32 = r"}
    assert isa_sim.assemble(text, target="gfx942", expect="y == x", **ports).verify().verdict == verdict


@pytest.mark.parametrize("target", ["gfx942", "gfx1201", "gfx1250"])
def test_removing_wait_from_compiled_function_refutes_claim(target):
    text = (DATA_DIRECTORY / f"{target}.s").read_text()
    start = text.index("through_memory:")
    clauses = {"in_": "x: s8[4] = [arg0]", "out": "y: f32[4] = [arg1]", "expect": "y[i] == x[i]"}
    at_entry, after_load = list(re.finditer(r"\ts_wait(?:cnt|_loadcnt).*\n", text[start:]))[:2]
    for match in (at_entry, after_load):
        edited = text[: start + match.start()] + text[start + match.end() :]
        report = isa_sim.assemble(edited, entry="through_memory", **clauses).verify()
        assert "missing wait" in report.counterexample.message


def test_counter_limit_must_fit_its_field():
    with pytest.raises(isa_sim.Error, match="`lgkmcnt` requires one integer from 0 to 15"):
        isa_sim.assemble("s_waitcnt lgkmcnt(16)", target="gfx942")


def iterate_supported_functions(target, function_count):
    for text in compile_random_functions(target, 1, function_count):
        try:
            yield text, isa_sim.assemble(text, target=target).code
        except isa_sim.Error as error:
            assert re.search("no `_dpp` encoding|same VGPR bank|unpredictable", error.message)


@pytest.mark.skipif(not CLANG, reason="needs clang-22")
@pytest.mark.parametrize("function_count", [8, pytest.param(150, marks=pytest.mark.thorough)])
@pytest.mark.parametrize("target", ["gfx942", "gfx950", "gfx1201", "gfx1201:wave64", "gfx1250"])
def test_clang_output_has_no_missing_wait(target, function_count):
    warnings = [code.warnings for _, code in iterate_supported_functions(target, function_count)]
    assert len(warnings) >= function_count * 0.7
    assert not any(warnings)


@pytest.mark.thorough
@pytest.mark.skipif(not CLANG, reason="needs clang-22")
@pytest.mark.parametrize("target", ["gfx90a", "gfx1100", "gfx1151", "gfx1100:wave64"])
def test_clang_output_for_targets_without_fp8_has_no_missing_wait(target):
    warnings = [code.warnings for _, code in iterate_supported_functions(target, 20)]
    assert len(warnings) >= 14
    assert not any(warnings)


@pytest.mark.thorough
@pytest.mark.skipif(not CLANG, reason="needs clang-22")
@pytest.mark.parametrize("target", ["gfx950", "gfx1201", "gfx1250"])
def test_removing_a_wait_from_clang_output_is_detected(target):
    """clang also waits for stores at a return, for image counters, and conservatively for xcnt."""
    removed_count = 0
    for text, _ in iterate_supported_functions(target, 10):
        lines = text.split("\n")
        for index, line in enumerate(lines):
            is_optional = re.search("_(exp|sample|bvh|x)cnt", line) or "s_set" in "".join(
                lines[index + 1 : index + 3]
            )
            if WAIT_PATTERN.match(line) and not is_optional:
                removed_count += 1
                edited = "\n".join(lines[:index] + lines[index + 1 :])
                assert isa_sim.assemble(edited, target=target).code.warnings, (index, text)
    assert removed_count > 30


def test_run_warns_of_a_missing_wait():
    program = assemble_copy(f"{LOAD}; {USE}")
    with pytest.warns(isa_sim.OpenValueWarning, match=r"insert `s_waitcnt vmcnt\(0\)`"):
        program.run(x=np.arange(2, dtype=np.uint32), n=np.zeros(2, np.uint8))


def test_fragment_can_end_with_a_prefetch_into_an_input_register():
    ports = {"in_": ["x: u32 = v2", "following: u32 = [v[0:1]]"], "out": "y: u32 = v9"}
    assert isa_sim.assemble(f"{USE}\n{LOAD}", target="gfx942", expect="y == x", **ports).verify()


def test_outputs_of_a_fragment_are_read_after_its_loads_complete():
    ports = {"in_": "x: u32 = [v[0:1]]", "out": "y: u32 = v2"}
    assert isa_sim.assemble(LOAD, target="gfx942", expect="y == x", **ports).verify()


def test_mode_field_in_an_input_port_is_not_reported_as_fixed():
    assert (
        "FP_ROUND"
        not in isa_sim.assemble("v_nop", target="gfx942", in_="m: u4 = MODE.FP_ROUND").code.notes[0]
    )


def test_compiler_separates_asm_statements_after_a_partial_write():
    text = """
        asm("v_cvt_pk_fp8_f32 %0, %1, %1 op_sel:[0,0,1]" : "=v"(t) : "v"(a));
        asm("v_lshrrev_b32 %0, 24, %1" : "=v"(r) : "v"(t));
    """
    ports = {"in_": "x: f32 = a", "out": "y: e4m3fnuz = r", "assume": "abs(x) < 100"}
    assert isa_sim.assemble(text, target="gfx942", expect="y == e4m3fnuz(x)", **ports).verify()


def test_load_cannot_be_pending_between_asm_statements():
    text = """
        asm volatile("global_load_dword %0, %1, off" : "=&v"(r) : "v"(p) : "memory");
        asm volatile("s_waitcnt vmcnt(0)" : "+v"(r) : : "memory");
    """
    ports = {"in_": "x: u32 = [p]", "out": "y: u32 = r"}
    failure = isa_sim.assemble(text, target="gfx942", expect="y == x", **ports).verify().counterexample
    assert failure.location.line == 2 and "insert `s_waitcnt vmcnt(0)` at the end" in failure.message
