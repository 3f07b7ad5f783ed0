"""Tests of the hints for an unknown name."""

import pytest

import isa_sim
from isa_sim.support.errors import format_suggestion

REGISTER_NAMES = [f"register_{index}" for index in range(20)]


@pytest.mark.parametrize(
    ("name", "expected_name"),
    [("clmap", "clamp"), ("CLAMP", "clamp"), ("opsel", "op_sel"), ("e4m3fn", "e4m3"), ("fp16", "f16")],
)
def test_close_name_is_suggested(name, expected_name):
    valid_names = ["clamp", "op_sel", "e4m3", "f16", *REGISTER_NAMES]
    assert format_suggestion(name, valid_names) == f"Did you mean `{expected_name}`?"


def test_distant_name_gets_the_known_names_only_if_they_are_few():
    assert format_suggestion("z", ["x", "y"]) == "Known names: `x`, `y`."
    assert format_suggestion("accumulator", REGISTER_NAMES) is None
    assert format_suggestion("z", []) is None


@pytest.mark.parametrize("mnemonic", ["ds_shuffle_b32", "v_foo_f32", "image_sample"])
def test_distant_mnemonic_gets_no_suggestion(mnemonic):
    with pytest.raises(isa_sim.Error) as error_info:
        isa_sim.assemble(f"{mnemonic} v0, v1", target="gfx950")
    assert "Did you mean" not in str(error_info.value)
