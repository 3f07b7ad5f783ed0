"""The clauses of the kernels in tests/data/amd_kernels/kernels.hip."""

from pathlib import Path

SOURCE_PATH = Path(__file__).parents[2] / "data" / "amd_kernels" / "kernels.hip"
CASES = {
    "copy_strided": {
        "launch": "grid=2 block=40",
        "in_": "x: f16[100] = [arg0]",
        "out": "y: f32[100] = [arg1]",
        "set": "arg2 = 100",
        "expect": "y[i] == x[i]",
    },
    "write_coordinates": {
        "launch": "grid=2,3,2 block=3,2,2",
        "out": "y: u32[12, 12] = [arg0]",
        "expect": "y[b, t] == 1000 * b + t + 200 for b in range(12) for t in range(12)",
    },
    "add_bias": {
        "launch": "block=5",
        "in_": ["gain: s8 = arg0", "bias: u8 = arg1[7:0]", "x: u8[5] = [arg1[127:64]]"],
        "out": "y: u8[5] = [arg1[191:128]]",
        "expect": "y[i] == (x[i] + bias + gain) % 256",
    },
    "call_functions": {
        "launch": "grid=2 block=3",
        "in_": "x: u32[6] = [arg0]",
        "out": "y: u32[6] = [arg1]",
        "let": "inverse(k) = 2 ** 32 - 1 - x[k]",
        "expect": "y[i] == (((inverse(i) ^ i) + (inverse(i) >> 8 ^ i)) % 2 ** 32 if x[i] % 2 == 1 else 7)",
    },
    "reverse_block": {
        "launch": "grid=2 block=70 shared=70",
        "in_": "x: u8[2, 70] = [arg0]",
        "out": "y: u8[2, 70] = [arg1]",
        "expect": "y[r, c] == x[r, 69 - c] for r in range(2) for c in range(70)",
    },
    "quantize_rows": {
        "launch": "grid=2 block=128",
        "in_": "x: f16[2, 128] = [arg0]",
        "out": ["y: s8[2, 128] = [arg1]", "s: f32[2] = [arg2]"],
        "assume": "abs(x[r, c]) < inf for r in range(2) for c in range(128)",
        "let": "amax(r) = max([abs(x[r, k]) for k in range(128)] + [2 ** -20])",
        "expect": [
            "s[r] == f32(amax(r) / 127) for r in range(2)",
            "y[r, c] == max(s8(f32(x[r, c] / s[r]), saturate=True), -127) "
            "for r in range(2) for c in range(128)",
        ],
    },
    "reduce_tree": {
        "launch": "grid=2 block=128",
        "in_": ["x: u32[256] = [arg0]", "before: u32 = [arg1]"],
        "out": "y: u32 = [arg1]",
        "expect": "y == max([before] + [x[k] for k in range(256)])",
    },
    "look_up_codes": {
        "launch": "block=96",
        "in_": ["x: u4[192] = [arg0]", "table: b32[16] = [arg1]"],
        "out": "y: b32[192] = [arg2]",
        "expect": "y[i] == table[x[i]]",
    },
    "pack_signs": {
        "launch": "block=128",
        "in_": "x: s16[128] = [arg0]",
        "out": "y: u1[128] = [arg1]",
        "expect": "y[i] == (1 if x[i] < 0 else 0)",
    },
    "fill_tail": {
        "launch": "grid=2 block=64",
        "in_": ["x: f16[128] = [arg0]", "n: u32 = arg2"],
        "out": "y: f32[128] = [arg1]",
        "expect": "y[i] == (x[i] if i < n else 0)",
    },
    "select_power": {
        "launch": "block=128",
        "in_": "x: u8[128] = [arg0]",
        "out": "y: f32[128] = [arg1]",
        "expect": "y[i] == 2 ** (x[i] & 3)",
    },
    "clamp_branches": {
        "launch": "block=128",
        "in_": "x: f32[128] = [arg0]",
        "out": "y: f16[128] = [arg1]",
        "expect": "y[i] == (0 if isnan(x[i]) else f16(x[i], saturate=True))",
    },
}
