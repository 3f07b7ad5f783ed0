"""Generates many variants of every AMD instruction form, and checks which of them llvm-mc assembles.

`python tests/dialects/amd/llvm_forms.py` records the output of llvm-mc 22 in tests/data/llvm_mc.txt.gz.
"""

import gzip
import random
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

import isa_sim
from isa_sim import dialects
from isa_sim.dialects.amd.binding import compute_register_width, requires_scalar_register
from isa_sim.dialects.amd.form_selection import list_required_modifiers
from isa_sim.machine.effects import Effects

RECORDING_PATH = Path(__file__).parents[2] / "data" / "llvm_mc.txt.gz"
TARGETS = (
    "gfx942",
    "gfx950",
    "gfx1201",
    "gfx1250",
    "gfx1201:wave64",
    "gfx90a",
    "gfx1100",
    "gfx1151",
    "gfx1100:wave64",
)
LLVM_MC = shutil.which("llvm-mc-22") or shutil.which("llvm-mc")
CONSTANTS = [
    "0", "1", "64", "65", "-16", "-17", "0.5", "-4.0", "3.0", "0.15915494", "1e-30", "0x3c00", "0x3f80",
    "0xffff", "0x12345", "0x3f800000", "0xffffffff", "0x123456789", "-0x80000000", "0x3ff0000000000000",
]  # fmt: skip
SPECIAL_OPERANDS = [
    "vcc", "vcc_lo", "vcc_hi", "exec", "exec_lo", "m0", "null", "off", "v200", "s104",
]  # fmt: skip
MODIFIERS = [
    "clamp", "op_sel:[1,0]", "op_sel:[0,1]", "op_sel:[0,0,1]", "op_sel:[1,1,0]", "op_sel:[0,0,0,1]",
    "op_sel:[0,0,1,1]", "op_sel:[0,0,0,0]", "op_sel_hi:[1,0]", "op_sel_hi:[0,1,1]", "neg_lo:[1,0]",
    "neg_hi:[0,1]", "byte_sel:2", "byte_sel:4", "scale_sel:5", "bitop3:0xea", "offset:16", "offset:-16",
    "offset:4096", "scale_offset", "src0_sel:BYTE_1", "src0_sel:WORD_1", "src1_sel:WORD_0",
    "dst_sel:BYTE_2", "dst_unused:UNUSED_SEXT", "quad_perm:[1,0,3,2]", "row_shl:1", "row_xmask:3",
    "row_mirror", "row_mask:3", "bound_ctrl:1", "mul:2", "fi:1",
]  # fmt: skip
DPP_MODIFIERS = [
    "quad_perm:[1,0,3,2]", "row_shr:2 bound_ctrl:0", "row_shl:1 bound_ctrl:1 fi:1", "row_share:3",
    "row_bcast:16", "row_newbcast:2", "wave_ror:1", "dpp8:[7,6,5,4,3,2,1,0]", "dpp8:[0,0,0,0,1,1,1,1] fi:1",
    "row_bcast:15", "row_mirror row_mask:3", "row_half_mirror bank_mask:5",
]  # fmt: skip


def _format_register(prefix, first_index, bit_width):
    return (
        f"{prefix}{first_index}"
        if bit_width == 32
        else f"{prefix}[{first_index}:{first_index + bit_width // 32 - 1}]"
    )


def has_llvm_mc():
    version = LLVM_MC and subprocess.run([LLVM_MC, "--version"], capture_output=True, text=True).stdout
    return bool(version and "version 22" in version)


def build_default_operands(form):
    wave_size, operands = form.scope["wave"], []
    for index, spec in enumerate(form.operand_specs):
        text_by_qualifier = {
            "hwreg": "hwreg(HW_REG_MODE, 23, 1)",
            "off": "off",
            "null": "null",
            "return": "s[30:31]",
            "literal": "0x1234",
            "message": "sendmsg(MSG_DEALLOC_VGPRS)" if form.scope["gen"] > 9 else "sendmsg(MSG_INTERRUPT)",
            "gpr_idx": "gpr_idx(SRC0,DST)",
            "accumulator": f"a{index}",
        }
        text_by_qualifier |= {
            "immediate": "1",
            "counters": "1",
            "mask": "vcc" if wave_size == 64 else "vcc_lo",
        }
        if spec.type == "label":
            operands.append("end")
        elif form.mnemonic == "v_writelane_b32" and spec.name == "n":
            operands.append("m0")  # gfx9 cannot read a second SGPR
        elif qualifiers := spec.qualifiers & text_by_qualifier.keys():
            operands.append(text_by_qualifier[min(qualifiers)])
        elif requires_scalar_register(spec, form):
            operands.append(
                _format_register(
                    "s", (2 if spec.width <= 64 else 16) * index, compute_register_width(spec, wave_size)
                )
            )
        else:
            operands.append(_format_register("v", 32 * index, compute_register_width(spec, wave_size)))
    return operands


def format_default_instruction(form):
    text = f"{form.mnemonic} {', '.join(build_default_operands(form))}".strip()
    text = " ".join([text, *(alternatives[0] for alternatives in list_required_modifiers(form))])
    return f"v_dual_mov_b32 v1, v1 :: {text}" if text.startswith("v_dual_") else text


def _mutate_operand(text, spec, wave_size, rng):
    bit_width = compute_register_width(spec, wave_size)
    choices = [
        _format_register("a", 4, bit_width),
        rng.choice(CONSTANTS),
        rng.choice(CONSTANTS),
        rng.choice(SPECIAL_OPERANDS),
        _format_register("s", rng.choice([4, 4, 5, 8]), bit_width),
        _format_register("s", 4, bit_width),
        _format_register("v", rng.choice([1, 0, 32]), rng.choice([bit_width, bit_width, bit_width + 32])),
        rng.choice(["-{}", "|{}|", "-|{}|", "neg({})", "sext({})"]).format(text),
        rng.choice(["neg({})", "abs({})", "sext({})"]).format(rng.choice([*CONSTANTS[:8], "s4"])),
    ]
    return rng.choice(choices)


def generate_variant(form, rng):
    operands, specs = build_default_operands(form), form.operand_specs
    for index in rng.choices(range(len(specs)), k=rng.choice([0, 1, 1, 2])) if specs else ():
        operands[index] = _mutate_operand(operands[index], specs[index], form.scope["wave"], rng)
    if rng.random() < 0.1:
        operands = [text for text, spec in zip(operands, specs, strict=True) if "mask" not in spec.qualifiers]
    elif rng.random() < 0.15:
        halves = [rng.choice([".l", ".h"]) * (spec.width == 16) for spec in specs]
        operands = [
            text + half * bool(re.fullmatch(r"v\d+", text))
            for text, half in zip(operands, halves, strict=True)
        ]
    supported_modifiers = [text for text in MODIFIERS if text.partition(":")[0] in form.options] or MODIFIERS
    modifiers = [
        rng.choice(rng.choice([supported_modifiers, MODIFIERS])) for _ in range(rng.choice([0, 0, 1, 1, 2]))
    ]
    suffix = rng.choice(["", "", "", "", "", "_e32", "_e64", "_e64", "_sdwa", "_dpp"])
    if form.mnemonic.startswith("v_") and rng.random() < 0.25:
        suffix, modifiers = rng.choice(["", "_dpp", "_e64_dpp"]), [*modifiers[1:], rng.choice(DPP_MODIFIERS)]
    return " ".join(f"{form.mnemonic}{suffix} {', '.join(operands)} {' '.join(modifiers)}".split())


def _generate_dual_pair(names, forms, rng):
    components = []
    for name in rng.choices(names, k=2):
        form = forms.get(f"v_{name}") or forms.get(f"v_dual_{name}") or forms["v_mov_b32"]
        operands = []
        for text, spec in zip(build_default_operands(form), form.operand_specs, strict=True):
            if "mask" in spec.qualifiers:
                operands += rng.choice([[], [], [text], ["s6"]])
            elif "literal" in spec.qualifiers:
                operands.append(text)
            else:
                non_vgpr_source = rng.choice(["s1", "s2", "1.0", "0x1234", "-v1"])
                operands.append(
                    non_vgpr_source if not spec.writes and rng.random() < 0.2 else f"v{rng.randrange(8)}"
                )
        components.append(f"v_dual_{name} {', '.join(operands)}")
    return " :: ".join(components)


@cache
def list_legal_forms(target):
    catalog = dialects.get_bundled_catalog("amd")
    return [
        form
        for entry in catalog.entries
        if entry.spec.body
        for form in catalog.iter_legal_forms(entry, target)
    ]


def generate_instructions(target, variant_count, seed=0):
    """Return the default text of every target's forms, then `variant_count` variants of each on `target`."""
    rng, forms = random.Random(seed), list_legal_forms(target)
    texts = [
        format_default_instruction(form)
        for other_target in (target, *TARGETS)
        for form in list_legal_forms(other_target)
    ]
    texts += [generate_variant(form, rng) for form in forms for _ in range(variant_count)]
    sets = forms[0].entry.sets
    names = sorted({name for key, names in sets.items() if "_pair_" in key for name in names})
    forms_by_mnemonic = {form.mnemonic: form for form in forms}
    texts += [
        _generate_dual_pair(names, forms_by_mnemonic, rng)
        for _ in range(60 * variant_count * (forms[0].scope["gen"] >= 11))
    ]
    return list(dict.fromkeys(texts))


def run_llvm_mc(target, texts):
    """Return llvm-mc's canonical text for each of `texts`, or None if it rejects that line."""
    printed = {}
    for has_half_suffix in (False, True):
        lines = [text for text in texts if bool(re.search(r"\.[lh]\b", text)) == has_half_suffix]
        command = [LLVM_MC, "-triple=amdgcn", f"-mcpu={target.partition(':')[0]}"]
        command += ["-mattr=+wavefrontsize64"] * target.endswith(":wave64")
        command += ["-mattr=+real-true16"] * (has_half_suffix and target.startswith("gfx1"))
        source = "".join(f"line{index}:\n{text}\n" for index, text in enumerate(lines)) + "end:\n"
        process = subprocess.run(command, input=source, capture_output=True, text=True)
        rejected_indices = {
            int(line) // 2 - 1 for line in re.findall(r"<stdin>:(\d+):\d+: error", process.stderr)
        }
        printed_by_index = dict(re.findall(r"^line(\d+):\s*\n\t(.*)", process.stdout, re.MULTILINE))
        assert "end:" in process.stdout, process.stderr[-2000:]
        printed |= {
            text: None if index in rejected_indices else printed_by_index[str(index)].strip()
            for index, text in enumerate(lines)
        }
    return printed


def try_assemble(target, text):
    try:
        launch = (
            {"launch": "block=1 shared=64"}
            if re.search(r"^ds_(?!b?permute|swizzle)|_lds_| lds", text)
            else {}
        )
        return isa_sim.assemble(f"{text}\nend:", target=target, **launch)
    except isa_sim.Error:
        return None


def compute_effects(program):
    """Return the writes, memory accesses and jumps of `program`'s last step, as hash-consed IR nodes."""
    state = program.bindings.build_initial_state()
    try:
        effects = Effects(state.environment, program.code.steps[-1], state.registers, state.memory)
    except isa_sim.Error as error:
        return error.message
    return effects.writes, effects.accesses, effects.jumps


def load_recording():
    """Return llvm-mc's recorded canonical text, or None, for each target and instruction text."""
    rows = (line.split("\t") for line in gzip.decompress(RECORDING_PATH.read_bytes()).decode().splitlines())
    return {(target, text): printed or None for target, text, printed in rows}


if __name__ == "__main__":
    assert has_llvm_mc(), "llvm-mc 22 is not on PATH"
    rows = [
        f"{target}\t{text}\t{printed or ''}\n"
        for target in TARGETS
        for text, printed in run_llvm_mc(target, generate_instructions(target, 2)).items()
    ]
    RECORDING_PATH.write_bytes(gzip.compress("".join(rows).encode(), mtime=0))
