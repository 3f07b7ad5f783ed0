"""Build record.cu with nvcc 13.5, run it on edge cases, and write forms.jsonl and vectors.npz beside it."""

import json
import subprocess
import tempfile
from pathlib import Path

import ml_dtypes
import numpy as np

DATA_DIRECTORY = Path(__file__).parent
WIDE_TYPES = {"f32": np.float32, "f16x2": np.float16, "bf16x2": ml_dtypes.bfloat16}
NARROW_TYPES = {
    "e2m1x2": ml_dtypes.float4_e2m1fn,
    "e2m3x2": ml_dtypes.float6_e2m3fn,
    "e3m2x2": ml_dtypes.float6_e3m2fn,
    "e4m3x2": ml_dtypes.float8_e4m3fn,
    "e5m2x2": ml_dtypes.float8_e5m2,
    "ue8m0x2": ml_dtypes.float8_e8m0fnu,
}


def iterate_mnemonics():
    for narrow in ("e2m1x2", "e2m3x2", "e3m2x2"):
        yield from (f"cvt.rn.satfinite.{narrow}.{wide}" for wide in WIDE_TYPES)
        yield f"cvt.rn.f16x2.{narrow}"
    yield from (f"cvt.rn.satfinite.{narrow}.bf16x2" for narrow in ("e4m3x2", "e5m2x2"))
    for modifiers in ("rz", "rz.satfinite", "rp", "rp.satfinite"):
        yield from (f"cvt.{modifiers}.ue8m0x2.{wide}" for wide in ("f32", "bf16x2"))
    yield "cvt.rn.bf16x2.ue8m0x2"
    yield from (f"cvt.rz.satfinite.{types}" for types in ("e2m1x2.f32", "e2m3x2.f16x2", "e3m2x2.bf16x2"))
    for modifiers in ("rn", "rn.satfinite", "rz", "rz.satfinite", "rp", "rp.satfinite"):
        yield from (f"cvt.{modifiers}.ue5m3x2.{wide}" for wide in WIDE_TYPES)
    yield from ("cvt.rn.f16x2.ue5m3x2", "cvt.rn.bf16x2.ue5m3x2")


def list_values(type_name):
    """Return the value of each encoding of an element of the PTX type `type_name`."""
    if type_name == "ue5m3x2":  # ml_dtypes lacks it
        exponents, mantissas = np.divmod(np.arange(255), 8)
        return np.append(np.ldexp(mantissas / 8 + (exponents > 0), np.maximum(exponents, 1) - 15), np.nan)
    dtype = NARROW_TYPES[type_name]
    return np.arange(1 << ml_dtypes.finfo(dtype).bits, dtype=np.uint8).view(dtype).astype(np.float64)


def get_register_dtype(type_name):
    """Return the unsigned dtype that has the width of a register of the PTX type `type_name`."""
    return np.uint32 if type_name in WIDE_TYPES else np.uint8 if type_name == "e2m1x2" else np.uint16


def generate_edge_cases(wide, narrow, rng):
    """Return encodings of `wide`: each value and midpoint of `narrow`, the special values, and their
    neighbors, followed by random encodings from `rng`.
    """
    info = ml_dtypes.finfo(wide)
    encoding_dtype = np.dtype(f"uint{info.bits}")
    sign_bit = 1 << (info.bits - 1)
    values = list_values(narrow)
    values = np.unique(np.abs(values[np.isfinite(values)]))
    overflow_values = values[-1] + np.array([0.5, 1]) * (values[-1] - values[-2])
    specials = [0, float(info.smallest_normal), float(info.max), np.inf, np.nan]
    points = np.concatenate([values, (values[:-1] + values[1:]) / 2, overflow_values, specials])
    center_encodings = points.astype(wide).view(encoding_dtype).astype(np.int64)
    # The neighbors of zero and infinity are the smallest subnormal, a signaling NaN and the last NaN.
    edges = np.unique((center_encodings[:, None] + [-1, 0, 1]) % sign_bit)
    subnormals = rng.integers(1, 1 << info.nmant, 32)
    in_range = rng.integers(center_encodings[1] // 2, center_encodings[len(values) - 1], 512)
    magnitudes = np.concatenate([edges, subnormals, in_range])
    return np.concatenate([magnitudes, magnitudes | sign_bit, rng.integers(0, 2 * sign_bit, 512)]).astype(
        np.uint32
    )


def generate_operands(result_type, source_type):
    """Return the register values for `source_type` by operand name. Each case occurs in both elements."""
    rng = np.random.default_rng(0)
    if source_type == "e2m1x2":
        return {"a": np.arange(256, dtype=np.uint8)}
    if source_type not in WIDE_TYPES:
        # The two padding bits above a 6-bit encoding stay zero, as PTX requires.
        encodings = np.arange(len(list_values(source_type)), dtype=np.uint16)
        upper = np.concatenate([encodings, *(rng.permutation(encodings) for _ in range(7))])
        return {"a": upper << 8 | np.tile(encodings, 8)}
    first = generate_edge_cases(WIDE_TYPES[source_type], result_type, rng)
    second = rng.permutation(first)
    return {"a": first, "b": second} if source_type == "f32" else {"a": second << 16 | first}


def run_conversion(program, mnemonic, a, b=0):
    cases = "".join(f"{x:x} {y:x}\n" for x, y in np.broadcast(a, b))
    output = subprocess.run([program, mnemonic], input=cases, stdout=subprocess.PIPE, text=True, check=True)
    return [int(line, 16) for line in output.stdout.split()]


def record_vectors():
    forms, vectors = [], {}
    with tempfile.TemporaryDirectory() as build_directory:
        program = Path(build_directory) / "record"
        subprocess.run(["nvcc", "-std=c++17", "-o", program, DATA_DIRECTORY / "record.cu"], check=True)
        for index, mnemonic in enumerate(iterate_mnemonics()):
            result_type, source_type = mnemonic.split(".")[-2:]
            inputs = generate_operands(result_type, source_type)
            names = {operand: f"{source_type}-{result_type}.{operand}" for operand in inputs}
            vectors |= {names[operand]: values for operand, values in inputs.items()}
            vectors[f"d{index}"] = np.array(
                run_conversion(program, mnemonic, **inputs), get_register_dtype(result_type)
            )
            forms.append(
                {"asm": f"{mnemonic} d, {', '.join(inputs)};", "inputs": names, "result": f"d{index}"}
            )
    (DATA_DIRECTORY / "forms.jsonl").write_text("".join(json.dumps(form) + "\n" for form in forms))
    np.savez_compressed(DATA_DIRECTORY / "vectors.npz", **vectors)


if __name__ == "__main__":
    record_vectors()
