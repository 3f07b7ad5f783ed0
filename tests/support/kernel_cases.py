"""Loads the kernels in tests/data/kernels, and their recorded inputs and outputs."""

import json
from pathlib import Path

import numpy as np

import isa_sim

KERNEL_DIRECTORY = Path(__file__).parents[1] / "data" / "kernels"
KERNEL_CASES = {
    case["clauses"][0].removeprefix("entry "): case
    for case in map(json.loads, (KERNEL_DIRECTORY / "cases.jsonl").read_text().splitlines())
}
_TRITON_LAUNCHES = json.loads((KERNEL_DIRECTORY / "launches.json").read_text())
# The kernel name and the target of each of Triton's builds for AMD.
AMD_BUILDS = [tuple(name.split(".")[:2]) for name in _TRITON_LAUNCHES if name.endswith(".s")]


def build_clause_keywords(name):
    """Return the clauses and the claim of the kernel `name`, as keywords of `isa_sim.load`."""
    keywords = {}
    for clause in [*KERNEL_CASES[name]["clauses"], *KERNEL_CASES[name]["claim"]]:
        kind, _, body = clause.partition(" ")
        keywords.setdefault("in_" if kind == "in" else kind, []).append(body)
    return keywords


def load_kernel(name, defect=False, amd_target=None, **clauses):
    """Load the kernel `name`, as PTX or as compiled for `amd_target`.

    Each of `clauses` replaces the case's of that kind.
    """
    keywords, file_name = build_clause_keywords(name), "kernels_defect.ptx" if defect else "kernels.ptx"
    if KERNEL_CASES[name]["file"] != "kernels.cu":
        file_name = f"{name}.{amd_target}.s" if amd_target else f"{name}.ptx"
        keywords["launch"] = _TRITON_LAUNCHES[file_name]
    return isa_sim.load(KERNEL_DIRECTORY / file_name, **keywords | clauses)


def load_recording(name, input_class):
    """Return the bytes of each port of the kernel `name`, for the `input_class` `ordinary` or `special`."""
    prefix = f"{name}.{input_class}."
    with np.load(KERNEL_DIRECTORY / "results.npz") as arrays:
        return {key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)}
