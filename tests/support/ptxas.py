"""Runs NVIDIA's assembler, if it is installed, to check which PTX lines are legal."""

import re
import shutil
import subprocess
from functools import cache

import pytest

from isa_sim.dialects.ptx.header import Version

needs_ptxas = pytest.mark.skipif(not shutil.which("ptxas"), reason="needs ptxas, from the CUDA toolkit")
DECLARATIONS = ".param .align 16 .b8 pm[16]; .reg .pred r1_<8>;" + "".join(
    f" .reg .b{width} r{width}_<8>;" for width in (8, 16, 32, 64, 128)
)


def assert_ptxas_accepts(text, output_directory):
    (output_directory / "k.ptx").write_text(text)
    architecture = "sm_100a" if ".target sm_100a" in text else "sm_90"
    process = subprocess.run(
        ["ptxas", f"-arch={architecture}", "k.ptx"], cwd=output_directory, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr + text


@cache
def get_max_version():
    """Return the latest PTX ISA version that the installed ptxas supports, such as "9.0"."""
    return subprocess.run(["ptxas", "--list-version"], capture_output=True, text=True).stdout.split()[-1]


def is_known_to_ptxas(form):
    """Return whether the installed ptxas is recent enough for `form` and its target."""
    versions = [*form.min_versions, form.global_scope["min_version"]]
    return max(map(Version.from_string, versions)) <= Version.from_string(get_max_version())


def find_rejected_lines(lines, target, output_directory, version=None):
    """Return the indices of the `lines` that ptxas rejects. Temporary files go in `output_directory`."""
    path = output_directory / "kernel.ptx"
    header = [
        f".version {version or get_max_version()}",
        f".target {target}",
        ".address_size 64",
        ".entry kernel() {",
        DECLARATIONS,
    ]
    path.write_text("\n".join([*header, *lines, "end: ret; }"]))
    architecture = "sm_75" if re.fullmatch(r"sm_([56]\d|7[02])", target) else target  # CUDA 13's minimum
    stderr = subprocess.run(
        ["ptxas", "-O0", "-arch", architecture, path, "-o", output_directory / "out"],
        capture_output=True,
        text=True,
    ).stderr
    assert "syntax error" not in stderr, stderr
    return {
        int(line_number) - len(header) - 1
        for line_number in re.findall(r"line (\d+); (?:error|fatal)", stderr)
    }


def format_instruction(form):
    """Return an instruction of `form` whose operands are the registers of `DECLARATIONS`."""

    def format_operand(operand_index, operand):
        if operand.type == "label":
            return "end"
        if "parameter" in operand.qualifiers:
            return "[pm]"
        if "address" in operand.qualifiers:
            return "[r64_0]"
        if "constant" in operand.qualifiers:
            return str(form.scope.get("allowed_constants", {}).get(operand.name, [1])[-1])
        if "vector" in operand.qualifiers:
            return (
                "{"
                + ", ".join(
                    f"r{operand.format.width}_{element_index}" for element_index in range(operand.count)
                )
                + "}"
            )
        if operand.qualifiers & {"pair", "single"}:
            return f"r{operand.width - 1}_0" + "|r1_7" * ("pair" in operand.qualifiers)
        return f"r{operand.width}_{operand_index}"

    return f"{form.mnemonic} {', '.join(format_operand(*item) for item in enumerate(form.operand_specs))};"
