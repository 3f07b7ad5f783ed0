"""Replaces the numeric offsets of branches, which disassemblers print, by labels."""

import re
from dataclasses import replace

from isa_sim.dialects.amd import dual_issue
from isa_sim.dialects.amd.binding import BindingContext
from isa_sim.dialects.amd.instructions import bind_instruction, parse_instruction
from isa_sim.dialects.amd.module import NUMERIC_BRANCH, AssemblyModule, decode_branch_offset
from isa_sim.dialects.amd.registers import RegisterFile
from isa_sim.dialects.amd.symbols import SymbolTable
from isa_sim.dialects.base import AssemblyRequest
from isa_sim.support.errors import Error, locate_errors


def label_branch_targets(module: AssemblyModule, request: AssemblyRequest, instructions: range) -> None:
    """Define a label in `module` for each numeric branch in `instructions`, and make the branch name it.

    An offset counts words, so each instruction between a branch and its target is assembled for its size.
    """
    matches = {index: NUMERIC_BRANCH.fullmatch(module.instructions[index].text) for index in instructions}
    if not any(matches.values()):
        return
    symbols = SymbolTable(module)
    registers = RegisterFile(request.catalog.targets[request.target], symbols, {}, 0)

    def compute_size(index: int) -> int:
        line = module.instructions[index]
        if re.match(r"s_c?branch", line.text):
            return 4
        context = BindingContext(registers, symbols, line.line, 0, lambda label: 0)
        parts = [replace(line, text=text).slice_text(0) for text in line.text.split("::")]
        bundle = [bind_instruction(parse_instruction(part, request), context) for part in parts]
        if len(bundle) > 1:
            return dual_issue.check_pair_and_compute_size(bundle, registers.features)
        return bundle[0].byte_count

    for index, match in matches.items():
        if match:
            line, target = module.instructions[index], index + 1
            with locate_errors(line.location):
                remaining_bytes = decode_branch_offset(match[2])
            direction = 1 if remaining_bytes > 0 else -1
            while remaining_bytes * direction > 0 and target - (direction < 0) in instructions:
                remaining_bytes -= direction * compute_size(target - (direction < 0))
                target += direction
            if remaining_bytes:
                message = f"branch offset {match[2]} does not lead to an instruction of this function"
                raise Error(message, line.location)
            label = f".Loffset{target}"
            module.labels[label] = target
            module.label_lines[label] = module.instructions[min(target, instructions.stop - 1)].line
            module.instructions[index] = replace(line, text=f"{match[1]} {label}")
