"""Compares the example vertex with NumPy and ml_dtypes references, which model neither workers nor loops."""

import itertools
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from ipu_cast_vertex import F8, F16, F32, CastArguments, launch_workers

import isa_sim
from isa_sim.runtime import function_calls

pytestmark = pytest.mark.filterwarnings("error::isa_sim.OpenValueWarning")
# Writable bytes on each side of the output, so that an out-of-range store corrupts them and does not fault.
GUARD_BYTES = 64


def generate_values(rng, shape, dtype):
    encodings = rng.integers(0, 1 << 8 * dtype.itemsize, shape).astype(f"u{dtype.itemsize}").view(dtype)
    normal_samples = (rng.normal(size=shape) * 2.0 ** rng.integers(-8, 8)).astype(np.float32).astype(dtype)
    return np.where(rng.random(shape) < 0.5, encodings, normal_samples)


def quantize_halves(halves, scale, nanoo):
    with np.errstate(invalid="ignore"):
        exact = halves.astype(np.float32) * np.float32(2.0**-scale)
        return (exact if nanoo else np.where(np.isinf(exact), exact, exact.clip(-240, 240))).astype(F8)


def generate_addresses(rng, source_bytes, destination_bytes):
    """Return random source and destination addresses: any order, distance and memory interleaving."""
    low_address = 8 * int(rng.integers(0x4C100 // 8, 0x90000 // 8))
    padding = int(rng.choice([GUARD_BYTES + 8, 0x400, 0x8000, 0x10000]))
    if rng.random() < 0.5:
        return low_address, (low_address + source_bytes + padding + 7) // 8 * 8
    return (low_address + destination_bytes + padding + 7) // 8 * 8, low_address


def check_cast(rng, source, expected, write_mask=None, addresses=None, **arguments):
    """Cast `source`, compare the output with `expected`, and return the slot count of each program.

    The guard bytes, and the output bytes at which `write_mask` is false, must be unchanged.
    """
    expected = np.ascontiguousarray(expected).reshape(-1)
    source_address, destination_address = addresses or generate_addresses(rng, source.nbytes, expected.nbytes)
    initial_bytes = rng.integers(0, 256, expected.nbytes + 2 * GUARD_BYTES).astype(np.uint8)
    memory = isa_sim.Memory()
    memory.add("source", source, at=source_address, writable=False)
    memory.add("guarded_output", initial_bytes, at=destination_address - GUARD_BYTES)
    slots = launch_workers(
        memory,
        CastArguments(source_address, destination_address, expected.size, **arguments),
        rng.permutation(6).tolist(),
    )
    final_bytes = memory["guarded_output"]
    actual, initial_values = (
        final_bytes[GUARD_BYTES:-GUARD_BYTES].view(expected.dtype),
        initial_bytes[GUARD_BYTES:-GUARD_BYTES].view(expected.dtype),
    )
    expected = expected if write_mask is None else np.where(write_mask.reshape(-1), expected, initial_values)
    unsigned_dtype = f"u{expected.itemsize}"
    with np.errstate(invalid="ignore"):
        is_equal = (actual.view(unsigned_dtype) == expected.view(unsigned_dtype)) | (
            np.isnan(actual) & np.isnan(expected)
        )
    assert is_equal.all(), (np.flatnonzero(~is_equal)[:8], arguments)
    assert np.array_equal(final_bytes[:GUARD_BYTES], initial_bytes[:GUARD_BYTES]) and np.array_equal(
        final_bytes[-GUARD_BYTES:], initial_bytes[-GUARD_BYTES:]
    )
    return sum(slots, Counter())


def generate_mode(rng):
    return {
        "destination_scale": int(rng.integers(-31, 33) if rng.random() < 0.3 else rng.integers(-4, 5)),
        "nanoo": bool(rng.integers(2)),
    }


def convert_to_panels(encodings):
    """Split the matrix `encodings` into panels of 32 columns, padded with zeros."""
    padded = np.pad(encodings.view(np.uint8), [(0, 0), (0, -encodings.shape[1] % 32)]).view(F8)
    return padded.reshape(len(encodings), -1, 32).transpose(1, 0, 2)


def check_linear_cast(rng, count, **options):
    source, mode = generate_values(rng, count, F16), generate_mode(rng)
    return check_cast(
        rng, source, quantize_halves(source, *mode.values()), source_extent=count, **mode, **options
    )


def check_panel_cast(rng, row_count, half_panel_count, **options):
    matrix, mode = generate_values(rng, (row_count, 16 * half_panel_count), F16), generate_mode(rng)
    source = matrix.reshape(row_count, half_panel_count, 16).transpose(1, 0, 2)
    expected = convert_to_panels(quantize_halves(matrix, *mode.values()))
    return check_cast(
        rng, source, expected, source_extent=source.size, panel_rows=row_count, **mode, **options
    )


def check_row_major_cast(
    rng, row_count, column_count, valid_columns, extra_panels=0, matrix_rows=None, valid_rows=None, **options
):
    source, mode = (
        generate_values(rng, (row_count if valid_rows is None else valid_rows, column_count), F16),
        generate_mode(rng),
    )
    encodings = np.zeros((row_count, column_count + 32 * extra_panels), F8)
    encodings[: len(source), :valid_columns] = quantize_halves(source[:, :valid_columns], *mode.values())
    expected = convert_to_panels(encodings)
    write_mask = np.broadcast_to((np.arange(row_count) < (matrix_rows or row_count))[:, None], expected.shape)
    layout = {"panel_rows": row_count, "row_major_columns": column_count, "source_extent": valid_columns}
    heights = {"matrix_rows": matrix_rows, "valid_rows": valid_rows}
    return check_cast(rng, source, expected, write_mask, **layout, **heights, **mode, **options)


def test_linear_cast_matches_numpy():
    rng, slot_counts = np.random.default_rng(1), Counter()
    for count in [*range(60), *range(140, 250, 3), *rng.integers(250, 9000, 60).tolist()]:
        slot_counts += check_linear_cast(rng, count)
    assert set(slot_counts) == {"linear_plain", "linear_pipelined", "linear_tail"}


def test_panel_cast_matches_numpy():
    rng, slot_counts = np.random.default_rng(2), Counter()
    for _ in range(120):
        slot_counts += check_panel_cast(
            rng, int(rng.integers(1, rng.choice([8, 40, 130]))), int(rng.integers(1, 16))
        )
    assert set(slot_counts) == {"full_rows", "packed_rows", "half_panel"}


def test_row_major_cast_matches_numpy():
    rng, slot_counts = np.random.default_rng(3), Counter()
    for _ in range(150):
        row_count, column_count = int(rng.integers(1, rng.choice([8, 40, 130]))), 4 * int(rng.integers(1, 60))
        valid_columns = (
            column_count if rng.random() < 0.4 else 4 * int(rng.integers(0, column_count // 4 + 1))
        )
        matrix_rows = int(rng.integers(1, row_count + 1))
        heights = [matrix_rows, int(rng.integers(0, matrix_rows + 1))] if rng.random() < 0.4 else []
        slot_counts += check_row_major_cast(
            rng, row_count, column_count, valid_columns, int(rng.integers(3)), *heights
        )
    assert set(slot_counts) == {
        "full_rows",
        "packed_rows",
        "tail_full",
        "tail_half",
        "tail_zero",
        "zero_rows",
    }


@pytest.mark.parametrize(("row_count", "max_column_count"), [(96, 340), (16, 2052)])
def test_matrix_is_pipelined_only_up_to_max_column_count(row_count, max_column_count):
    rng = np.random.default_rng(4)
    for column_count in (max_column_count, max_column_count + 4):
        slot_counts = check_row_major_cast(
            rng, row_count, column_count, column_count, addresses=(0x50000, 0xA0000)
        )
        assert ("packed_rows" in slot_counts) == (column_count == max_column_count)


@pytest.mark.parametrize(
    ("check_function", "shape", "pipelined_name", "unpipelined_name"),
    [
        (check_linear_cast, [8320], "linear_pipelined", "linear_plain"),
        (check_linear_cast, [192], "linear_pipelined", "linear_plain"),
        (check_panel_cast, [96, 4], "packed_rows", "full_rows"),
        (check_row_major_cast, [16, 192, 192], "packed_rows", "full_rows"),
    ],
)
def test_pipelined_cast_produces_same_output_in_fewer_slots(
    check_function, shape, pipelined_name, unpipelined_name
):
    pipelined_slots = check_function(np.random.default_rng(5), *shape, addresses=(0x50000, 0x80000))
    unpipelined_slots = check_function(np.random.default_rng(5), *shape, addresses=(0x50000, 0x55000))
    assert (set(pipelined_slots), set(unpipelined_slots)) == ({pipelined_name}, {unpipelined_name})
    assert pipelined_slots.total() < unpipelined_slots.total()


def test_max_worker_slot_count_matches_loop_lengths():
    """At six tile cycles per slot, these counts are 2136, 4626 and 6714 cycles."""
    matrix = {"source_extent": 96, "panel_rows": 184, "row_major_columns": 96}
    for count, layout, destination_address, expected_slots in [
        (8320, {"source_extent": 8320}, 0x80000, 356),
        (184 * 96, matrix, 0x80000, 771),
        (184 * 96, matrix, 0x58A00, 1119),
    ]:
        memory = isa_sim.Memory()
        memory.add("source", np.zeros(count, F16), at=0x50000)
        memory.add("destination", np.zeros(count, F8), at=destination_address)
        assert (
            max(
                map(
                    Counter.total,
                    launch_workers(memory, CastArguments(0x50000, destination_address, count, **layout)),
                )
            )
            == expected_slots
        )


def round_to_half(values, nanoo):
    """Round `values` to the IPU's f16, which overflows to NaN if `nanoo` and otherwise saturates."""
    rounded = values.astype(F16)
    overflows = np.isinf(rounded) & np.isfinite(values)
    return np.where(overflows, np.nan if nanoo else np.copysign(65504, values), rounded).astype(F16)


@pytest.mark.parametrize(
    ("source_type", "destination_type"),
    [pair for pair in itertools.product([F8, F16, F32], repeat=2) if pair != (F16, F8)],
)
@np.errstate(all="ignore")
def test_other_type_pairs_match_numpy(source_type, destination_type):
    rng = np.random.default_rng(6)
    for count in [*range(10), 23, 24, 25, *rng.integers(26, 400, 12).tolist()]:
        source = generate_values(rng, count + -count % 4 * (source_type == F8), source_type)
        scale, mode = int(rng.integers(-32, 32) if count % 2 else rng.integers(-4, 5)), generate_mode(rng)
        exact = source[:count].astype(np.float64) * 2.0 ** (scale if source_type == F8 else 0)
        if destination_type == F8:
            clamped = (exact * 2.0 ** -mode["destination_scale"]).clip(-240, 240)
            # From f32 the vertex rounds twice.
            expected = clamped.astype(F16 if source_type == F32 else F32).astype(F8)
        elif (source_type, destination_type) == (F8, F32):
            expected = exact.astype(F32)
        else:
            expected = round_to_half(exact, mode["nanoo"]).astype(destination_type)
        types = {"source_type": source_type, "destination_type": destination_type}
        check_cast(rng, source, expected, source_scale=scale, **types, **mode)


def test_underestimated_source_extent_causes_bank_conflict():
    memory = isa_sim.Memory()
    memory.add("source", np.zeros(0x1000, F16), at=0x57000)
    memory.add("destination", np.zeros(0x1000, F8), at=0x59000)
    cast = CastArguments(0x57000, 0x59000, 0x1000, source_extent=0x1000)
    assert "linear_plain" in launch_workers(memory, cast)[0]
    with pytest.raises(isa_sim.Error, match=r"bank conflict.*source.*destination"):
        launch_workers(memory, replace(cast, source_extent=8))


def test_large_cast_reuses_compiled_code():
    rng = np.random.default_rng(7)
    check_linear_cast(rng, 480, addresses=(0x50000, 0xA0000))
    miss_count = function_calls._compile_callee.cache_info().misses
    slots = check_linear_cast(rng, 1 << 17, addresses=(0x60008, 0xB0010))
    assert slots == {"linear_pipelined": 6 * 8 + 2 * (1 << 14)}
    assert function_calls._compile_callee.cache_info().misses == miss_count
