"""Rejects code that depends on a descriptor field which Compiler Explorer's directive filter removed."""

import re
from collections.abc import Sequence

from isa_sim.dialects.amd.entry_state import USER_SGPR_COUNTS
from isa_sim.dialects.amd.kernel_descriptors import KernelDescriptors
from isa_sim.dialects.amd.launch_setup import iter_initial_reads
from isa_sim.dialects.amd.register_usage import StepUsage
from isa_sim.machine.launch import Launch
from isa_sim.support.errors import Error

_FILTER_HINT = "If the text is from Compiler Explorer, turn off its `Directives` filter and copy it again."
# Under the default rounding, these conversions have the same result whether or not f32 denormals are flushed.
_FLUSH_INDEPENDENT = re.compile(
    r"[sv]_cvt_(?:pk_)?(?:f32_(?:[iu]|f16|fp8|bf8)|(?:f16|[iu]32|fp8|bf8)_f32)\w*"
)
_SCALAR_LOAD = re.compile(r"s_load_\w+ [^,]+, s\[([0-9]+):[0-9]+\], (\w+).*")


def check_denormal_mode(usages: Sequence[StepUsage]) -> None:
    """Raise `Error` if one of `usages` depends on whether f32 denormals are flushed, which is unknown."""
    for usage in usages:
        for form in (bound.instruction.form for bound in usage.bundle):
            is_dependent = "f32" in form.mnemonic and "preserves_denormals" in form.referenced_names
            if is_dependent and not _FLUSH_INDEPENDENT.fullmatch(form.mnemonic):
                raise Error(
                    f"`{form.mnemonic}` depends on MODE.FP_DENORM, and the kernel descriptor is missing",
                    usage.step.location,
                    f"{_FILTER_HINT} Or add `set MODE.FP_DENORM = 15`, which is clang's default, or "
                    "`set MODE.FP_DENORM = 12` for `-fgpu-flush-denormals-to-zero`.",
                )


def check_kernel_state(usages: Sequence[StepUsage], descriptors: KernelDescriptors, launch: Launch) -> None:
    """Raise `Error` if the kernel with `usages` reads initial state that its code does not determine.

    A kernel's only initial SGPR pair that is the base of a load is the argument pointer. If the kernel also
    reads the next SGPR and no other, that is the x coordinate of the block, which LLVM always enables.
    """
    pointer_index = _find_argument_pointer(descriptors)
    known_count = 3 if usages[0].registers.features["gen"] < 12 else 2
    known_indices = () if pointer_index is None else range(pointer_index, pointer_index + known_count)
    read_registers = {register for usage in usages for register in usage.explicit_reads}
    for register in sorted(read_registers, key=lambda register: register.name):
        is_unknown = re.fullmatch(r"s1?[0-9]", register.name) and int(register.name[1:]) not in known_indices
        for index in iter_initial_reads(usages, register) if is_unknown else ():
            raise _build_error(f"the initial value of {register.name}", usages[index])
    if launch.block[1:] != (1, 1):
        raise _build_error("the layout of the y and z coordinates in v0", usages[0])
    arguments = descriptors.metadata[descriptors.kernel or ""].arguments or ()
    known_bytes = max((argument.offset + argument.size for argument in arguments), default=0)
    has_known_layout = descriptors.has_directive("kernarg_size")
    for usage in usages:
        if usage.needs_launch and not (
            launch.shared_bytes or descriptors.has_directive("group_segment_fixed_size")
        ):
            raise _build_error("the size of the LDS", usage)
        if usage.mnemonic.startswith("scratch_") and not descriptors.has_directive(
            "private_segment_fixed_size"
        ):
            raise _build_error("the size of the scratch memory", usage)
        load = None if has_known_layout else _SCALAR_LOAD.fullmatch(usage.step.text)
        if load and int(load[1]) == pointer_index:
            offset = int(load[2], 0) if re.fullmatch(r"0x[0-9a-f]+|0|[1-9][0-9]*", load[2]) else known_bytes
            if offset + 4 * len(usage.explicit_writes) > known_bytes:
                raise _build_error(f"the layout of the arguments from byte {known_bytes} on", usage)


def _find_argument_pointer(descriptors: KernelDescriptors) -> int | None:
    """Return the index of the first SGPR of the argument pointer, which is the last user SGPR pair."""
    counts = [
        count for name, count in USER_SGPR_COUNTS.items() if descriptors.has_directive(f"user_sgpr_{name}")
    ]
    return sum(counts[:-1]) if counts else None


def _build_error(subject: str, usage: StepUsage) -> Error:
    return Error(
        f"{subject} is unknown, because the kernel descriptor is missing", usage.step.location, _FILTER_HINT
    )
