"""Records the results of approximate instructions on an NVIDIA GPU. Requires CuPy.

Usage: python calibration/measure.py OUTPUT_DIRECTORY

Each FUNCTION.zip holds compressed arrays that `recordings.load_array` reads:

- `binade_N` has the results for the 2^23 inputs whose sign and exponent fields are N.
- `strided` has the result for every `STRIDE`th input.

`half.zip` has all results of the 16-bit forms. For each f32 form, `checksums.json` has one checksum for each
of the 512 binades, which locates a mismatch. Their sum is the checksum of tests/data/h100/README.md.
"""

import json
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cupy
import numpy as np
from recordings import BINADE_SIZE, STRIDE, compress_array

NEGATIVE = 256
BINADES = {
    "rcp.approx.ftz.f32": [127],
    "sqrt.approx.ftz.f32": [127, 128],
    "rsqrt.approx.ftz.f32": [127, 128],
    "ex2.approx.ftz.f32": [126, 127, NEGATIVE + 126, NEGATIVE + 127],
    "lg2.approx.ftz.f32": [125, 126, 127, 128],
    "tanh.approx.f32": list(range(130, 115, -1)),
}
HALF_FORMS = ["tanh.approx.f16", "tanh.approx.bf16", "ex2.approx.f16", "ex2.approx.ftz.bf16"]
CHECKSUM_FORMS = [
    *[f"{op}.approx{ftz}.f32" for op in ("rcp", "sqrt", "rsqrt", "ex2", "lg2") for ftz in ("", ".ftz")],
    *[
        f"{op}.{rnd}{ftz}.f32"
        for op in ("rcp", "sqrt")
        for rnd in ("rn", "rz", "rm", "rp")
        for ftz in ("", ".ftz")
    ],
    "tanh.approx.f32",
]
SOURCE = """
typedef unsigned long long u64;
__device__ unsigned apply(unsigned input) {
    TYPE a = input, d;
    asm volatile("MNEMONIC %0, %1;" : "=CONSTRAINT"(d) : "CONSTRAINT"(a));
    return d;
}
extern "C" __global__ void evaluate(unsigned *results, unsigned first, unsigned stride) {
    unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
    results[index] = apply(first + index * stride);
}
extern "C" __global__ void checksum(u64 *sums) {
    const u64 K = 0x9E3779B97F4A7C15ull;
    u64 sum = 0;
    for (unsigned index = threadIdx.x; index < 1 << 23; index += blockDim.x) {
        unsigned input = blockIdx.x << 23 | index;
        u64 x = apply(input) + input * K;
        x ^= x >> 32; x *= K; x ^= x >> 29;
        sum += x;
    }
    atomicAdd(sums + blockIdx.x, sum);
}
"""


def compile_module(mnemonic: str) -> cupy.RawModule:
    c_type, constraint = ("unsigned", "r") if mnemonic.endswith("f32") else ("unsigned short", "h")
    code = SOURCE.replace("MNEMONIC", mnemonic).replace("TYPE", c_type).replace("CONSTRAINT", constraint)
    return cupy.RawModule(code=code)


def evaluate_inputs(module: cupy.RawModule, first: int, count: int, stride: int = 1) -> np.ndarray:
    results = cupy.empty(count, np.uint32)
    module.get_function("evaluate")((count // 256,), (256,), (results, np.uint32(first), np.uint32(stride)))
    return results.get()


def compute_checksums(module: cupy.RawModule) -> np.ndarray:
    sums = cupy.zeros(512, np.uint64)
    module.get_function("checksum")((512,), (1024,), (sums,))
    return sums.get()


def write_archive(path: Path, arrays: dict[str, np.ndarray]) -> None:
    with ThreadPoolExecutor() as pool, zipfile.ZipFile(path, "w") as archive:
        for name, data in zip(arrays, pool.map(compress_array, arrays.values()), strict=True):
            archive.writestr(name, data)


def record_function(mnemonic: str, output_directory: Path) -> None:
    module = compile_module(mnemonic)
    arrays = {f"binade_{n}": evaluate_inputs(module, n * BINADE_SIZE, BINADE_SIZE) for n in BINADES[mnemonic]}
    arrays["strided"] = evaluate_inputs(module, 0, 1 << 20, STRIDE)
    write_archive(output_directory / f"{mnemonic.split('.')[0]}.zip", arrays)


def main() -> None:
    output_directory = Path(sys.argv[1])
    output_directory.mkdir(parents=True, exist_ok=True)
    checksums = {form: compute_checksums(compile_module(form)).tolist() for form in CHECKSUM_FORMS}
    (output_directory / "checksums.json").write_text(json.dumps(checksums))
    half_results = {form: evaluate_inputs(compile_module(form), 0, 1 << 16) for form in HALF_FORMS}
    write_archive(output_directory / "half.zip", half_results)
    for mnemonic in BINADES:
        record_function(mnemonic, output_directory)


if __name__ == "__main__":
    main()
