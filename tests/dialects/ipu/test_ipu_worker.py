"""IPU semantics that the vertex tests omit: packed addresses, bundle ordering, memory accesses and errors."""

import numpy as np
import pytest

import isa_sim

pytestmark = pytest.mark.filterwarnings("error::isa_sim.OpenValueWarning")
BUFFER_CONTENTS = np.arange(0x70, 0xB0).astype(np.uint8)


def assemble_program(text, **clauses):
    return isa_sim.assemble(text, target="ipu21", **clauses)


def run_assembly(text, registers=None, memory=None):
    return (memory or isa_sim.Memory()).call(assemble_program(text), registers)


def build_memory(**addresses):
    memory = isa_sim.Memory()
    for name, address in addresses.items():
        memory.add(name, BUFFER_CONTENTS, at=address)
    return memory


def read_buffer_integer(offset, byte_count):
    return int.from_bytes(BUFFER_CONTENTS[offset : offset + byte_count], "little")


def test_tapack_packs_three_21_bit_addresses():
    assert assemble_program(
        "tapack $m0:1, $m2, $m3, $m4",
        in_=["x: u32 = $m2", "y: u32 = $m3", "z: u32 = $m4"],
        out=["low: u32 = $m0", "high: u32 = $m1"],
        expect=["low == x % 2**21 + z % 2**11 * 2**21", "high == y % 2**21 + z // 2**11 % 2**10 * 2**21"],
    ).verify()


@pytest.mark.parametrize("stride_selector", range(16))
def test_pace_increments_load_and_store_addresses_and_preserves_middle_address(stride_selector):
    def pack_addresses(x, y, z):
        return x | (z & 0x7FF) << 21 | y << 32 | (z >> 11) << 53

    memory, strides = build_memory(a=0x50000, b=0x607F0), [8, 8 * 511, -8 * 512, -8 * 3]
    registers = {
        "$m0:1": pack_addresses(0x50008, 0x1ABCDE, 0x607F8),
        "$m2": 511 | 512 << 10 | 1021 << 20,
        "$a0:1": -1,
    }
    result = run_assembly(f"ldst64pace $a0:1, $a0:1, $m0:1+=, $m2, {stride_selector}", registers, memory)
    assert result["$m0:1"] == pack_addresses(
        0x50008 + strides[stride_selector & 3], 0x1ABCDE, 0x607F8 + strides[stride_selector >> 2]
    )
    assert result["$a0:1"] == read_buffer_integer(8, 8)
    assert memory["b"].tolist() == [*BUFFER_CONTENTS[:8], *[255] * 8, *BUFFER_CONTENTS[16:]]


@pytest.mark.parametrize(
    ("load_address", "store_address", "has_conflict"),
    [
        (0x50000, 0x53FF8, True),
        (0x53FF8, 0x54000, False),
        (0x7FFF8, 0x80000, False),
        (0x80000, 0x80008, False),
        (0x80000, 0x80010, True),
        (0x80008, 0x87FF8, True),
        (0x87FF0, 0x88000, False),
    ],
)
def test_load_and_store_conflict_only_within_one_memory_element(load_address, store_address, has_conflict):
    report = assemble_program(
        "tapack $m0:1, $m2, $mzero, $m3; ldst64pace $a0:1, $azeros, $m0:1+=, $mzero, 0",
        in_=f"x: b64 = [$m2] at {load_address}",
        out=f"y: b64 = [$m3] at {store_address}",
        expect="y == 0",
    ).verify()
    assert "bank conflict" in report.counterexample.message if has_conflict else report.verdict == "proved"


def test_aux_instruction_reads_register_before_main_writes_it():
    result = run_assembly(
        "{ ld32 $a0, $m0, 0; mov $a1, $a0 }", {"$m0": 0x50000, "$a0": 7}, build_memory(a=0x50000)
    )
    assert (result["$a0"], result["$a1"], result.steps) == (read_buffer_integer(0, 4), 7, 1)


def test_main_instruction_reads_register_before_aux_writes_it():
    memory = build_memory(a=0x50000)
    result = run_assembly(
        "{ st32 $a0, $m0, 0; setzi $a0, 9 }; { mov $m1, $a0; zero $a0 }", {"$m0": 0x50000, "$a0": 7}, memory
    )
    assert (memory.read(0x50000, np.uint32)[0], result["$m1"], result["$a0"]) == (7, 9, 0)
    ports = {"in_": "x: b32 = $a0", "out": "y: b32 = $m1", "expect": "y == x"}
    assert assemble_program("{ mov $m1, $a0; not $a0, $a0 }", **ports).verify()
    assert assemble_program(".allow_optimizations\n{ not $a0, $a0; mov $m1, $a0 }", **ports).verify()


@pytest.mark.parametrize(
    ("suffix", "register", "byte_count", "expected"),
    [
        ("32", "$m3", 4, read_buffer_integer(16, 4)),
        ("32", "$a3", 4, read_buffer_integer(16, 4)),
        ("64", "$a2:3", 8, read_buffer_integer(16, 8)),
        ("128", "$aq1", 16, read_buffer_integer(16, 16)),
        ("z8", "$m3", 1, 0x80),
        ("s8", "$m3", 1, 0xFFFFFF80),
        ("b8", "$a3", 1, 0x80808080),
        ("z16", "$m3", 2, 0x8180),
        ("s16", "$m3", 2, 0xFFFF8180),
        ("b16", "$a3", 2, 0x81808180),
    ],
)
def test_load_returns_value_in_each_addressing_mode(suffix, register, byte_count, expected):
    memory, registers = build_memory(a=0x80000), {"$m0": 0x80000, "$m1": 16, "$m2": -1}
    assert (
        run_assembly(f"ld{suffix} {register}, $m0, {16 // byte_count}", registers, memory)[register]
        == expected
    )
    assert run_assembly(f"ld{suffix} {register}, $m0, $m1, 0", registers, memory)[register] == expected
    assert (
        run_assembly(f"ld{suffix} {register}, $m0, $m1, $m2", registers | {"$m1": 16 + byte_count}, memory)[
            register
        ]
        == expected
    )
    for step, count in {"$m2": -1, "-128": -128, "127": 127}.items():
        result = run_assembly(f"ld{suffix}step {register}, $m0, $m1+=, {step}", registers, memory)
        assert (result[register], result["$m1"]) == (expected, (16 + byte_count * count) % 2**32)


@pytest.mark.parametrize(("register", "byte_count"), [("$m3", 4), ("$a3", 4), ("$a2:3", 8)])
def test_store_writes_bytes_in_each_addressing_mode(register, byte_count):
    registers = {"$m0": 0x50000, "$m1": 16, register: 0x0102}
    for text, offset, expected_m1 in [
        ("{} {}, $m0, $m1, 2", 16 + 2 * byte_count, 16),
        ("{}step {}, $m0, $m1+=, -2", 16, 16 - 2 * byte_count),
    ]:
        memory = build_memory(a=0x50000)
        assert (
            run_assembly(text.format(f"st{8 * byte_count}", register), registers, memory)["$m1"]
            == expected_m1
        )
        assert memory["a"].tolist() == [
            *BUFFER_CONTENTS[:offset],
            2,
            1,
            *[0] * (byte_count - 2),
            *BUFFER_CONTENTS[offset + byte_count :],
        ]


@pytest.mark.parametrize(
    ("text", "buffer_address", "address", "message_pattern"),
    [
        ("ld64 $a0:1, $m0, 0", 0x50000, 0x50004, r"misaligned 8-byte load at 0x50004 \(a \+ 4;"),
        ("st32 $azero, $m0, 0", 0x50000, 0x50002, r"misaligned 4-byte store at 0x50002 \(a \+ 2;"),
        (
            "ld64 $azeros, $m0, 0",
            0x50000,
            0x50040,
            r"out-of-bounds 8-byte load at 0x50040 \(a \+ 64; `a` is 64",
        ),
        ("ld32 $a0, $m0, 0", 0x50000, 0x4FFFC, r"out-of-bounds 4-byte load at 0x4fffc \(a - 4;"),
        ("ld32 $a0, $m0, 0", 0x4BFF0, 0x4BFFC, r"address 0x4bffc \(a \+ 12;.*outside the tile's memory"),
        ("st32 $azero, $m0, 0", 0xE7FF0, 0xE8000, r"address 0xe8000 .*outside the tile's memory"),
        ("ld128 $a0:3, $m0, 0", 0x50000, 0x50000, r"requires an address in interleaved memory"),
    ],
)
def test_invalid_access_faults_at_its_instruction(text, buffer_address, address, message_pattern):
    with pytest.raises(isa_sim.Error, match=message_pattern) as error_info:
        run_assembly(f"nop\n{text}", {"$m0": address}, build_memory(a=buffer_address))
    assert text in error_info.value.message and error_info.value.location.line == 2


@pytest.mark.parametrize("count", [0, 1, 2, 65535])
def test_rpt_executes_body_count_times(count):
    text = (
        "{ rpt $m0, (2f - 1f) / 8 - 1; not $a0, $a0 }\n1: { add $m1, $m1, 1; fnop }\n{ zero $m0; fnop }\n2:"
    )
    result = run_assembly(text, {"$m0": count, "$m1": 0, "$a0": 0})
    assert (result["$m1"], result["$a0"], result.steps) == (count, 0xFFFFFFFF, 1 + 2 * count)


def test_loop_is_proved_for_symbolic_trip_count():
    ports = {"in_": "n: u3 = %[n]", "out": "y: u32 = %[sum]", "expect": "y == 5 * n"}
    loop = "and %[n], %[n], 7; zero %[sum]; rpt %[n], 0; { add %[sum], %[sum], 5; fnop }"
    assert assemble_program(loop, **ports).verify()
    assert assemble_program(loop.replace(", 7", ", 3"), **ports).verify().verdict == "refuted"


@pytest.mark.parametrize(
    ("setting", "message_pattern"),
    [("ESR = 1", "stochastic"), ("RND = 3", "nearest even"), ("OFLO = 1", "trap"), ("INV = 1", "trap")],
)
def test_undocumented_float_modes_are_rejected(setting, message_pattern):
    ports = {"in_": "x: f16[8] = $a0:3", "out": "y: b8[8] = $a4:5", "expect": "y[i] == y[i]"}
    with pytest.raises(isa_sim.Error, match=message_pattern):
        assemble_program("f16v8tof8 $a4:5, $a0:3", set=f"$FP_CTL.{setting}", **ports).verify()
    name, value = setting.split(" = ")
    registers = {"$a0:3": 0, "$FP_SCL": 0, "$FP_NFMT": 3, "$FP_CTL.NANOO": 0, f"$FP_CTL.{name}": int(value)}
    with pytest.raises(isa_sim.Error, match=message_pattern):
        run_assembly("f16v8tof8 $a4:5, $a0:3", registers)


def test_rpt_count_above_65535_is_rejected():
    with pytest.raises(isa_sim.Error, match="65,535"):
        run_assembly("rpt $m0, 0; { nop; fnop }", {"$m0": 65536})


@pytest.mark.parametrize("omitted_setting", ["$FP_NFMT = 3", "$FP_SCL = 0", "$FP_CTL = 1 << 20"])
def test_unset_control_register_is_unspecified(omitted_setting):
    settings = ["$FP_NFMT = 3", "$FP_SCL = 0", "$FP_CTL = 1 << 20"]
    ports = {"in_": "x: f16[8] = $a0:3", "out": "y: e4m3fnuz[8] = $a4:5"}
    ports["expect"] = "y[i] == e4m3fnuz(x[i], overflow=nan)"
    assert assemble_program("f16v8tof8 $a4:5, $a0:3", set=settings, **ports).verify()
    settings.remove(omitted_setting)
    counterexample = assemble_program("f16v8tof8 $a4:5, $a0:3", set=settings, **ports).verify().counterexample
    assert any(name.startswith(omitted_setting.split()[0]) for name in counterexample.open)


@pytest.mark.parametrize(
    ("text", "input_port", "output_port", "claim"),
    [
        ("shl $m0, $m0, 32", "u32 = $m0", "u32 = $m0", "y == 0"),
        ("mov $m0, $m14", "u32 = $m0", "u32 = $m0", "y == 0"),
        ("f16tof32 $a0, $a0", "f16 = $a0", "f32 = $a0", "y == x"),
        ("ldconst $a1, 1.0; f32mul $a0, $a0, $a1", "f32 = $a0", "f32 = $a0", "y == x"),
        ("f32tof16 $a0, $a0", "f32 = $a0", "f16 = $a0", "not isnan(x) or bits(y) == 0x7e00"),
        ("f16v2tof8 $a0, $a0", "b32 = $a0", "b16[2] = $a0", "y[1] == 0"),
    ],
)
def test_claim_about_undocumented_result_is_refuted(text, input_port, output_port, claim):
    assert (
        assemble_program(text, in_=f"x: {input_port}", out=f"y: {output_port}", expect=claim)
        .verify()
        .counterexample.open
    )


def test_flush_to_zero_affects_only_subnormal_results():
    ports = {"in_": "x: f32 = $a0", "out": "y: f32 = $a0"}
    multiply_by_half = "ldconst $a1, 0.5; f32mul $a0, $a0, $a1"
    assert assemble_program(
        multiply_by_half, expect="y == f32(x / 2) or abs(x) < 2 ** -125", **ports
    ).verify()


def test_run_warns_only_if_output_depends_on_unspecified_value():
    cast_program = isa_sim.load("ipu/f32_to_f8")
    x = np.array([[8.50390625, np.inf, 0, -1e30]], np.float32)
    assert cast_program.run(x=x, scale=[0])["y"].view(np.uint8).tolist() == [[0x58, 0x7F, 0, 0xFF]]
    narrowing_program = assemble_program("f32tof16 $a0, $a0", in_="x: f32 = $a0", out="y: f16 = $a0")
    assert narrowing_program.run(x=[65519.0])["y"] == 65504
    with pytest.warns(isa_sim.OpenValueWarning, match="NANOO"):
        assert narrowing_program.run(x=[65520.0])["y"] == 65504
