"""`run` and `verify` detect each fault of a launch, and accept the correct counterpart of each kernel."""

import re

import numpy as np
import pytest
from launch_fault_cases import FAULT_CASES, ORDER, PROOF_ONLY_CASES, RARE_VALUE, UNSPECIFIED

import isa_sim

DEFAULT_CASE_NAMES = {
    "read_after_write",
    "data_dependent_address",
    "other_block",
    "store_after_arrive",
    "data_dependent_barrier",
    "mask_differs_in_middle_lane",
    "latest_group_pending",
    "result_is_stored",
    "shuffle_from_exited_lane",
    "join",
}


def parametrize_cases(cases):
    return pytest.mark.parametrize(
        "case",
        [
            pytest.param(case, id=name, marks=() if name in DEFAULT_CASE_NAMES else pytest.mark.thorough)
            for name, case in cases.items()
        ],
    )


def build_input(case):
    return np.array([[RARE_VALUE, *range(1, case.block_size * case.block_count)]], np.uint32)


@parametrize_cases(FAULT_CASES | PROOF_ONLY_CASES)
def test_verify_proves_only_the_correct_kernel(case):
    assert case.assemble_kernel(is_defective=False).verify().verdict == "proved"
    defective_kernel = case.assemble_kernel(is_defective=True)
    if case.outcome == ORDER:
        with pytest.raises(isa_sim.Error, match=ORDER):
            defective_kernel.verify()
        return
    report = defective_kernel.verify()
    assert report.verdict == "refuted"
    assert report.counterexample.open if case.outcome == UNSPECIFIED else case.outcome in str(report)


@pytest.mark.filterwarnings("error")
@parametrize_cases(FAULT_CASES)
def test_run_accepts_only_the_correct_kernel(case):
    x = build_input(case)
    expected = [eval(case.expected, {"x": x[0], "i": index}) for index in range(x.size)]
    assert case.assemble_kernel(is_defective=False).run(x=x)["y"].tolist() == [expected]
    warning = {UNSPECIFIED: UNSPECIFIED, ORDER: "the order of atomic accesses"}.get(case.outcome)
    with pytest.warns(match=warning) if warning else pytest.raises(isa_sim.Error, match=case.outcome):
        case.assemble_kernel(is_defective=True).run(x=x)


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        (
            "read_after_write",
            r"<text>:9:1: thread \d of block 0: .* loads words.*thread \d of block 0 stores .*:8\b",
        ),
        (
            "data_dependent_barrier",
            r"<text>:9:1: thread \d of block 0: divergent barrier: .* thread \d of block 0",
        ),
        (
            "mask_differs_in_middle_lane",
            r"thread 0 of .*thread 1 of .* mask 0x0000000f, but uses the mask 0x00000002",
        ),
    ],
)
def test_fault_message_names_both_threads(name, pattern):
    case = FAULT_CASES[name]
    kernel = case.assemble_kernel(is_defective=True)
    with pytest.raises(isa_sim.Error, match=pattern):
        kernel.run(x=build_input(case))
    assert re.search(pattern, str(kernel.verify()))
