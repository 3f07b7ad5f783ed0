"""Parses the instructions that are reachable from an entry, and inlines the functions that they call."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from isa_sim.dialects.amd.branch_offsets import label_branch_targets
from isa_sim.dialects.amd.instructions import ParsedInstruction, parse_instruction
from isa_sim.dialects.amd.module import AssemblyModule
from isa_sim.dialects.amd.syntax import Call, Expression, Name, Number
from isa_sim.dialects.base import AssemblyRequest
from isa_sim.language.source_fragment import SourceFragment
from isa_sim.support import limits
from isa_sim.support.errors import Error, format_suggestion, locate_errors

RETURN_ADDRESS_SGPR = 30  # s[30:31], by LLVM's calling convention
_RELOCATED_SYMBOL = re.compile(r'([\w.$]+|"[^"]*")@(?:gotpcrel|rel32|rel64)')
_Body = dict[int, list[ParsedInstruction]]  # the reachable lines of a function, by instruction index


@dataclass(eq=False)
class Frame:
    """One inlined copy of the function with the instruction indices `instructions`."""

    instructions: range
    call_site: Site | None = None  # it returns to the instruction after this; None returns from the entry
    site_indices: dict[int, int] = field(default_factory=dict)  # by instruction index


@dataclass(eq=False)
class Site:
    """The `text` at the instruction index `index`, in the copy `frame`. It becomes one step."""

    frame: Frame
    index: int
    text: SourceFragment
    bundle: list[ParsedInstruction]
    callees: dict[str, Frame] = field(default_factory=dict)  # by name: the functions that it may jump to

    @property
    def target_operand(self) -> Expression | None:
        """The register pair that holds the target of a call, a tail call or a return."""
        instruction = self.bundle[0]
        pairs = zip(instruction.form.operand_specs, instruction.operands, strict=True)
        return next((expression for spec, expression in pairs if "return" in spec.qualifiers), None)

    @property
    def is_return(self) -> bool:
        is_jump = "leaves" in self.bundle[0].form.encoding
        return is_jump and _find_first_sgpr(self.target_operand) == RETURN_ADDRESS_SGPR


def _find_first_sgpr(expression: Expression | None) -> int | None:
    """Return the index of the first scalar register that `expression` names with a number, or None."""
    match expression:
        case Call(name="s[", args=(Number(value=int(index)), _)):
            return index
        case Name(text=text) if re.fullmatch("s[0-9]{1,3}", text):
            return int(text[1:])
    return None


class Inliner:
    """The `sites` of an entry in the order of their steps, in which a callee follows its call site.

    Unreachable lines are not parsed, so they can contain unsupported instructions.
    """

    def __init__(self, module: AssemblyModule, request: AssemblyRequest, entry_range: range) -> None:
        self.module, self._request = module, request
        self._bodies: dict[range, _Body] = {}
        self.sites: list[Site] = []
        self.entry_frame = Frame(entry_range)
        self._inline_frame(self.entry_frame, ())

    def get_instruction_index(self, label: Name, instructions: range) -> int:
        """Return the instruction index of the branch target `label`, which must be in `instructions`."""
        labels = self.module.labels
        if label.text not in labels:
            raise Error(
                f"unknown label `{label.text}`", label.location, format_suggestion(label.text, labels)
            )
        if not instructions.start <= labels[label.text] <= instructions.stop:
            raise Error(f"branch target `{label.text}` is outside the entry function", label.location)
        return labels[label.text]

    def _inline_frame(self, frame: Frame, callers: tuple[range, ...]) -> None:
        if frame.instructions not in self._bodies:
            self._bodies[frame.instructions] = self._parse_body(frame.instructions, bool(callers))
        body, callers = self._bodies[frame.instructions], (*callers, frame.instructions)
        for index, bundle in body.items():
            frame.site_indices[index] = len(self.sites)
            self.sites.append(site := Site(frame, index, self.module.instructions[index], bundle))
            if site.target_operand is not None and not site.is_return:
                with locate_errors(bundle[0].mnemonic.location):
                    self._inline_callees(site, body, callers)
        frame.site_indices[frame.instructions.stop] = len(self.sites)

    def _inline_callees(self, site: Site, body: _Body, callers: tuple[range, ...]) -> None:
        limits.check_limit(len(callers), limits.MAX_NESTING_DEPTH, "nested calls")
        limits.check_limit(len(self.sites), limits.MAX_UNROLLED_STEPS, "instructions after inlining")
        if not (names := self._find_callees(site, body)):
            raise Error(
                "the target of this jump is unknown: only the return address `s[30:31]` and the address of "
                "a function that this function names are emulated"
            )
        is_tail_call = "leaves" in site.bundle[0].form.encoding
        for name in names:
            if name not in self.module.labels:
                hint = "Compile the callee into the same file, as `static` or `inline`."
                raise Error(f"the file does not define the function `{name}`", hint=hint)
            if (instructions := self.module.get_instruction_range(name)) in callers:
                raise Error(f"the call of `{name}` is recursive, which is not emulated")
            site.callees[name] = Frame(instructions, site.frame.call_site if is_tail_call else site)
            self._inline_frame(site.callees[name], callers)

    def _find_callees(self, site: Site, body: _Body) -> list[str]:
        """Return the functions that `site` probably calls. Its step checks the actual target address.

        If the last write of its register is not from a relocation, these are all that `body` names.
        """
        register = _find_first_sgpr(site.target_operand)
        for index in reversed([index for index in body if index < site.index]):
            instruction = body[index][0]
            specs = instruction.form.operand_specs
            if specs and specs[0].writes and _find_first_sgpr(instruction.operands[0]) == register:
                if names := self._list_relocated_symbols(index):
                    return names
                if not instruction.form.mnemonic.startswith(("s_mov_", "s_load_")):
                    break
                if (register := _find_first_sgpr(instruction.operands[1])) is None:
                    break
        names = [name for index in body for name in self._list_relocated_symbols(index)]
        return [name for name in dict.fromkeys(names) if name in self.module.labels]

    def _list_relocated_symbols(self, index: int) -> list[str]:
        names = (name.strip('"') for name in _RELOCATED_SYMBOL.findall(self.module.instructions[index].text))
        return [name for name in names if name not in self.module.tables]

    def _parse_body(self, instructions: range, is_callee: bool) -> _Body:
        """Parse the lines that are reachable from the start of `instructions`."""
        label_branch_targets(self.module, self._request, instructions)
        body: _Body = {}
        pending = [instructions.start]
        while pending:
            if (index := pending.pop()) == instructions.stop and is_callee:
                location = self.module.instructions[index - 1].location
                raise Error("control can reach the end of a called function without a return", location)
            if index in body or index not in instructions:
                continue
            line = self.module.instructions[index]
            parts = (
                line.slice_text(*match.span(1)) for match in re.finditer(r"(?:^|::)((?:(?!::).)*)", line.text)
            )
            body[index] = [parse_instruction(part, self._request) for part in parts]
            instruction = body[index][0]
            for spec, expression in zip(instruction.form.operand_specs, instruction.operands, strict=True):
                if spec.type == "label" and isinstance(expression, Name):
                    pending.append(self.get_instruction_index(expression, instructions))
            if "leaves" not in instruction.form.encoding:
                pending.append(index + 1)
        return dict(sorted(body.items()))
