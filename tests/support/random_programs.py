"""Generates seeded random programs from the instruction forms in the specs."""

import contextlib
import random
import re
import sys
from functools import cache
from pathlib import Path

import isa_sim
from isa_sim import dialects
from isa_sim.dialects.amd.binding import compute_register_width
from isa_sim.hardware.form_programs import iter_register_forms

EDGE_VALUES = [
    0,
    1,
    7,
    8,
    31,
    32,
    33,
    0x7F,
    0x80,
    0xFF,
    0x3C00,
    0x6400_6400,
    0x3F80_0000,
    0x8000_0000,
    2**64 - 1,
]


@cache
def _list_ptx_families(target):
    """Return the forms of `target` grouped by spec entry, so that no large family dominates the sample."""
    _, catalog = dialects.resolve_target(target)
    families = (list(iter_register_forms(catalog, entry, target)) for entry in catalog.entries)
    scalar_families = [
        [
            form
            for form in family
            if all(spec.width != 128 and "vector" not in spec.qualifiers for spec in form.operand_specs)
            and all(float(version) <= 9 for version in form.min_versions)  # CUDA 13.0 must assemble it
        ]
        for family in families
    ]
    return [family for family in scalar_families if family and "CC.CF" not in family[0].entry.spec.body]


def generate_ptx_program(seed, target="sm_90", length=8):
    """Return `length` random instructions for `seed`. Every result is an output, so none of them is dead."""
    rng = random.Random(seed)
    registers_by_width = {1: ["p"], 8: ["c"], 16: ["h", "g"], 32: ["a", "b", "e"], 64: ["w", "z"]}
    formats = {
        "p": "b1",
        "c": "b8",
        "h": "f16",
        "g": "bf16",
        "a": "f32",
        "b": "f16[2]",
        "e": "s32",
        "w": "f64",
        "z": "s64",
    }
    lines = [f"//@ target {target}", *(f"//@ in {name}: {fmt}" for name, fmt in formats.items())]
    lines += [
        f".reg .{'pred' if width == 1 else f'b{width}'} {', '.join(names)};"
        for width, names in registers_by_width.items()
    ]
    for _ in range(length):
        form, operands, new_registers = rng.choice(rng.choice(_list_ptx_families(target))), [], []
        for spec in form.operand_specs:
            accepts_immediate = (
                spec.type[0] in "bus" and spec.type[1:].isdigit() and "register" not in spec.qualifiers
            )
            if spec.writes:
                widths = (
                    [spec.width - 1, 1][: 1 + ("pair" in spec.qualifiers)]
                    if spec.qualifiers & {"pair", "single"}
                    else [spec.width]
                )
                destinations = [
                    (f"t{len(lines)}_{len(new_registers) + part}", width) for part, width in enumerate(widths)
                ]
                new_registers += destinations
                operands.append("|".join(name for name, _ in destinations))
            elif "constant" in spec.qualifiers or (accepts_immediate and rng.random() < 0.2):
                width = 8 if "byte" in spec.qualifiers else spec.width
                operands.append(hex(rng.choice([rng.choice(EDGE_VALUES), rng.getrandbits(width)]) % 2**width))
            else:
                operands.append(rng.choice(registers_by_width[spec.width][-4:]))
        for name, width in new_registers:
            lines += [f".reg .{'pred' if width == 1 else f'b{width}'} {name};", f"//@ out {name}: b{width}"]
        guard = ""
        if rng.random() < 0.15:
            guard = f"@{rng.choice(['', '!'])}{rng.choice(registers_by_width[1])} "
            lines += [f"//@ set {name} = 1" for name, _ in new_registers]
        lines.append(f"{guard}{form.mnemonic} {', '.join(operands)};")
        for name, width in new_registers:
            registers_by_width[width].append(name)
    return "\n".join(lines) + "\n"


@cache
def _list_register_families(target):
    _, catalog = dialects.resolve_target(target)
    families = [list(iter_register_forms(catalog, entry, target)) for entry in catalog.entries]
    return [
        family
        for family in families
        if family
        and not re.search(
            r"load(_tile_memory)?\(|fault\(|refuse\(.the (chip|device)|jump\(|state\(.pc",
            family[0].entry.spec.body,
        )
    ]


def _append_random_instructions(clauses, target, generate_operand, rng, length):
    """Return `clauses` followed by `length` random instructions that assemble for `target` without a loop."""
    text = f"//@ target {target}\n{clauses}"
    while length:
        form = rng.choice(rng.choice(_list_register_families(target)))
        line = f"{form.mnemonic} {', '.join(generate_operand(form, spec) for spec in form.operand_specs)}\n"
        with contextlib.suppress(isa_sim.Error):
            if isa_sim.assemble(text + line).executor.loop_free_executor:
                text, length = text + line, length - 1
    return text


def generate_amd_program(seed, length=6):
    rng = random.Random(seed)
    target = rng.choice(["gfx942", "gfx950", "gfx1201", "gfx1250"])

    def generate_operand(form, spec):
        if "mask" in spec.qualifiers:
            return "vcc" if form.scope["wave"] == 64 else "vcc_lo"
        if not spec.writes and rng.random() < 0.15:
            return rng.choice([hex(rng.choice(EDGE_VALUES) % 2**32), "1.0", "-0.5", "s2"])
        register_file = "s" if form.mnemonic.startswith("s_") else "v"
        count = compute_register_width(spec, form.scope["wave"]) // 32
        first = rng.randrange(0, 8, min(count, 2)) + 32 * (count > 4 and spec.writes)
        return f"{register_file}{first}" if count == 1 else f"{register_file}[{first}:{first + count - 1}]"

    clauses = "//@ in a: f32[4] = v[0:3]\n//@ in b: f16[8] = v[4:7]\n//@ in c: u32[8] = s[0:7]\n"
    clauses += "//@ out x: b32[8] = v[0:7]\n//@ out y: b32[8] = v[32:39]\n//@ out z: b32[8] = s[0:7]\n"
    return _append_random_instructions(clauses, target, generate_operand, rng, length)


def generate_ipu_program(seed, length=6):
    rng = random.Random(seed)

    def generate_operand(form, spec):
        register_files = sorted(spec.qualifiers & {"m", "a"})
        if not register_files or (not spec.writes and rng.random() < 0.2):
            return str(rng.choice([0, 1, 5, 31, 0xFF]))
        count = -(-spec.width // 32)
        first = rng.randrange(0, 8, count)
        return f"${rng.choice(register_files)}{first}" + f":{first + count - 1}" * (count > 1)

    clauses = (
        "//@ in a: f32[4] = $a0:3\n//@ in b: f16[8] = $a4:7\n//@ in c: u32[4] = $m0:1, $m2:3\n//@ in k: s6\n"
    )
    clauses += (
        f"//@ set $FP_SCL = k\n//@ set $FP_NFMT = {seed % 4}\n//@ set $FP_CTL.NANOO = {seed // 4 % 2}\n"
    )
    clauses += "//@ out x: b32[8] = $a0:3, $a4:7\n//@ out y: b32[4] = $m0:1, $m2:3\n"
    return _append_random_instructions(clauses, "ipu21", generate_operand, rng, length)


if __name__ == "__main__":  # write the random programs of docs/hardware.md to the directory argv[1]
    Path(sys.argv[1]).mkdir(exist_ok=True)
    for seed in range(1000):
        Path(sys.argv[1], f"{seed:03}.ptx").write_text(generate_ptx_program(seed))
