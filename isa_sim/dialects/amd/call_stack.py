"""The scratch memory of a function or fragment: its stack pointer, its frames and its arguments."""

import re
from collections.abc import Sequence

from isa_sim.dialects.amd import address_spaces
from isa_sim.dialects.amd.clause_operands import StorageResolver
from isa_sim.dialects.amd.entry_state import EntryOperation
from isa_sim.dialects.amd.inlining import Site
from isa_sim.dialects.amd.kernel_arguments import Segment, SegmentField, build_unspecified_hidden_arguments
from isa_sim.dialects.amd.module import AssemblyModule
from isa_sim.dialects.amd.registers import RegisterFile
from isa_sim.dialects.amd.syntax import Name
from isa_sim.machine.memory import Region
from isa_sim.machine.operands import RegisterSlice
from isa_sim.support import limits

_STACK_POINTER_SGPR = 32
_HIDDEN_ARGUMENT_POINTER = re.compile(r"\bs(?:8\b|\[8:)")
_DEFAULT_STACK_BYTES = 4096  # for code that does not declare its frame sizes
_FRAME_SIZE = re.compile(r"\s*([0-9]{1,9})\s*(?:$|\+)")  # the callees' frames follow the `+`


def initialize_stack(
    operation: EntryOperation,
    sites: Sequence[Site],
    module: AssemblyModule,
    registers: RegisterFile,
    resolver: StorageResolver,
) -> list[Region]:
    """Make `operation` set up the stack as a caller does, and return its region if `sites` use it."""
    if not any(_uses_stack(site, module) for site in sites):
        return []
    location, arguments = sites[0].text.location, resolver.list_stack_arguments()
    byte_count = _compute_stack_bytes(sites, module) + 4 * len(arguments)
    limits.check_limit(byte_count, limits.MAX_CLAIM_ELEMENTS, "bytes of scratch memory")
    regions = address_spaces.build_regions(0, byte_count)
    stack_pointer = registers.build_range("s", _STACK_POINTER_SGPR, _STACK_POINTER_SGPR, location)
    operation.assign_constant(stack_pointer.register_slice, 0)
    if registers.features["family"] == "cdna2":
        descriptor = registers.build_range("s", 0, 3, location)
        operation.assign_constant(descriptor.register_slice, address_spaces.SCRATCH_DESCRIPTOR)
    if arguments:
        fields = [
            SegmentField(4 * index, 4, RegisterSlice.from_registers(register))
            for index, register in enumerate(arguments)
        ]
        operation.segments.append(Segment(regions[0], fields))
    return regions


def initialize_hidden_arguments(
    operation: EntryOperation, sites: Sequence[Site], registers: RegisterFile
) -> list[Region]:
    """Make `operation` point s[8:9] to unspecified hidden arguments, if `sites` first name s8 as a source."""
    for text in (site.text for site in sites):
        if match := _HIDDEN_ARGUMENT_POINTER.search(text.text):
            if "," not in text.text[: match.start()] and not _HIDDEN_ARGUMENT_POINTER.search(
                text.text, match.end()
            ):
                break
            region = build_unspecified_hidden_arguments()
            operation.assign_constant(
                registers.build_range("s", 8, 9, text.location).register_slice, region.address
            )
            return [region]
    return []


def _uses_stack(site: Site, module: AssemblyModule) -> bool:
    """Return whether `site` is a scratch access, or names the stack pointer in a function of `module`."""
    instruction = site.bundle[0]
    return instruction.form.mnemonic.startswith("scratch_") or bool(
        module.functions
        and any(
            isinstance(operand, Name) and operand.text == f"s{_STACK_POINTER_SGPR}"
            for instruction in site.bundle
            for operand in instruction.operands
        )
    )


def _compute_stack_bytes(sites: Sequence[Site], module: AssemblyModule) -> int:
    """Return the sum of the frame sizes that LLVM declares for the functions of `sites`."""
    frame_sizes = {}
    for name in module.functions:
        for symbol in (f"{name}.private_seg_size", f".L{name}.private_seg_size"):
            if symbol in module.symbols and (match := _FRAME_SIZE.match(module.symbols[symbol][-1].text)):
                frame_sizes[module.labels[name]] = int(match[1])
    starts = {site.frame.instructions.start for site in sites}
    return sum(frame_sizes.get(start, 0) for start in starts) + _DEFAULT_STACK_BYTES * bool(
        starts - frame_sizes.keys()
    )
