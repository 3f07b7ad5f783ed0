"""Supplies the memory from which a device function reads `blockDim` and `gridDim`, if there is no launch.

Any thread of any launch may call the function, so the contents are unspecified.
"""

import re
from collections.abc import Collection, Iterator

from isa_sim.claims.clauses import Clause
from isa_sim.dialects.amd.kernel_arguments import HIDDEN_ARGUMENT_BYTES
from isa_sim.language.source_fragment import SourceFragment
from isa_sim.machine.memory import Region
from isa_sim.support.source import Source

# By the first SGPR of the pointer in LLVM's calling convention.
_REGIONS = {
    4: Region("dispatch packet", 0x10_0000, 64, writable=False),
    8: Region("implicit arguments", 0x20_0000, HIDDEN_ARGUMENT_BYTES, writable=False),
}


def iterate_implicit_buffers(
    assembly: str, storage_names: Collection[str]
) -> Iterator[tuple[Clause, Region]]:
    """Yield a `set` clause and a region for each pointer that a device function in `assembly` reads.

    A pointer is skipped if the clauses, which refer to `storage_names`, supply it.
    """
    functions = [text for text in assembly.split("@function")[1:] if ".amdhsa_kernel" not in text]
    for index, region in _REGIONS.items():
        register = rf"\bs(?:{index}\b|\[{index}:)"
        first_uses = (
            re.search(rf"^\s*\w+ (?:(.*?), )??{register}", text, re.MULTILINE) for text in functions
        )
        is_read = any(use and use[1] for use in first_uses)  # a destination is the first operand
        if is_read and not any(re.search(register, name) for name in storage_names):
            text = f"s[{index}:{index + 1}] = {region.address:#x}"
            yield Clause("set", SourceFragment(text, Source(f"<{region.name}>", text))), region
