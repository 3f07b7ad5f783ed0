"""Loads recorded results: a directory with forms.jsonl and vectors.npz (see tests/data/h100/README.md)."""

import json
from functools import cache
from pathlib import Path

import numpy as np

import isa_sim
from isa_sim.backends import host_cpu
from isa_sim.claims.obligations import compute_symbolic_result
from isa_sim.ir.bits import concatenate_bits
from isa_sim.ir.demanded_bits import find_variables
from isa_sim.ir.integers import build_constant
from isa_sim.numbers.operations import substitute_nodes
from isa_sim.verifier.sweep import Sweep

DATA_DIRECTORY = Path(__file__).parents[1] / "data"
HASH_MULTIPLIER, MASK_64 = 0x9E3779B97F4A7C15, 2**64 - 1
INFINITY_ENCODINGS = {"f16": 0x7C00, "bf16": 0x7F80, "f32": 0x7F80_0000, "f64": 0x7FF << 52}


def load_forms(directory_name):
    return [
        json.loads(line)
        for line in (DATA_DIRECTORY / directory_name / "forms.jsonl").read_text().splitlines()
    ]


@cache
def load_vectors(directory_name):
    with np.load(DATA_DIRECTORY / directory_name / "vectors.npz") as archive:
        return dict(archive)


def assemble_form(directory_name, form, target):
    widths = {
        name: 8 * load_vectors(directory_name)[key].itemsize
        for name, key in [*form["inputs"].items(), ("d", form["result"])]
    }
    text = "".join(f".reg .b{width} {name};\n" for name, width in widths.items()) + form["asm"]
    inputs = [f"{name}: b{widths[name]}" for name in form["inputs"]]
    return isa_sim.assemble(text, target=target, in_=inputs, out=f"d: b{widths['d']}")


def canonicalize_nans(encodings, type_name):
    """Return `encodings` with every NaN of the float type `type_name` replaced by one canonical NaN."""
    element_type = type_name.removesuffix("x2")
    elements = encodings.view(f"u{int(element_type[-2:]) // 8}").copy()
    magnitude_mask = np.iinfo(elements.dtype).max >> 1
    elements[elements & magnitude_mask > INFINITY_ENCODINGS[element_type]] = magnitude_mask
    return elements.view(encodings.dtype)


def find_mismatches(directory_name, form, target, engine="interpreter"):
    inputs = {name: load_vectors(directory_name)[key] for name, key in form["inputs"].items()}
    actual, expected = (
        assemble_form(directory_name, form, target).run(engine=engine, **inputs)["d"],
        load_vectors(directory_name)[form["result"]],
    )
    if "any_nan" in form:
        actual, expected = (
            canonicalize_nans(actual, form["any_nan"]),
            canonicalize_nans(expected, form["any_nan"]),
        )
    return [
        f"{[hex(array[row]) for array in inputs.values()]}: got {actual[row]:#x}, expected {expected[row]:#x}"
        for row in np.flatnonzero(actual != expected)
    ]


def compute_checksum(directory_name, form):
    """Return the sum, over all inputs of `form`, of a 64-bit hash of the input and the output."""
    bindings = assemble_form(directory_name, form, "sm_90").bindings
    ((output,),) = compute_symbolic_result(bindings, lambda _: True).outputs.values()
    inputs = [bindings.get_input_encoding(port, 0) for port in bindings.inputs]
    defaults = {
        node: build_constant(node.data.default)
        for node in find_variables([output])
        if node.data.kind == "open"
    }
    hash_value = (
        substitute_nodes([output], defaults)[0]
        + concatenate_bits((node, node.width) for node in inputs) * HASH_MULTIPLIER
        & MASK_64
    )
    hash_value = (hash_value ^ hash_value >> 32) * HASH_MULTIPLIER & MASK_64
    range_sums = Sweep(
        hash_value ^ hash_value >> 29, {node: node.possible_bits for node in inputs}
    ).iter_range_sums(host_cpu.count_cores())
    return f"{sum(total for _, _, total in range_sums) & MASK_64:016x}"
