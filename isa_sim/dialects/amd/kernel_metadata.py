"""Reads the YAML metadata of a file's kernels: their arguments, block sizes and wave sizes."""

from typing import Any, NamedTuple

import yaml

from isa_sim.dialects.amd.module import AssemblyModule
from isa_sim.machine.launch import Dimensions
from isa_sim.support import limits
from isa_sim.support.errors import Error, Location


class KernelArgument(NamedTuple):
    """`size` bytes at `offset` in the argument segment. The runtime supplies a `kind` named `hidden_*`."""

    offset: int
    size: int
    kind: str


class KernelMetadata(NamedTuple):
    """The metadata of one kernel. A field is None if the file omits it."""

    location: Location
    wave_size: int | None
    arguments: list[KernelArgument] | None
    required_block: Dimensions | None
    max_thread_count: int | None
    has_clusters: bool


def read_kernel_metadata(module: AssemblyModule) -> dict[str, KernelMetadata]:
    """Return the metadata of each kernel of `module`, by the name of its entry label."""
    kernels = {}
    for block in module.metadata:
        location = block.source.get_location(block.line)
        try:
            for entry in yaml.load(block.text.expandtabs(), yaml.CBaseLoader).get("amdhsa.kernels", []):
                name = entry[".symbol"].removesuffix(".kd") if ".symbol" in entry else entry[".name"]
                kernels[name] = _parse_kernel(entry, location)
        except (yaml.YAMLError, AttributeError, KeyError, TypeError, ValueError) as error:
            cause = (
                f"the key {error} is missing" if isinstance(error, KeyError) else str(error).split("\n")[0]
            )
            raise Error(f"cannot read the kernels' metadata: {cause}", location) from None
    return kernels


def _parse_size(text: str) -> int:
    if (size := int(text, 0)) not in range(limits.MAX_LISTED_ELEMENTS):
        raise ValueError(f"a size or offset must be from 0 to {limits.MAX_LISTED_ELEMENTS - 1}, got {size}")
    return size


def _parse_kernel(entry: dict[str, Any], location: Location) -> KernelMetadata:
    wave_size, max_thread_count = (
        _parse_size(entry[key]) if key in entry else None
        for key in (".wavefront_size", ".max_flat_workgroup_size")
    )
    arguments, required_block = None, None
    if ".args" in entry:
        arguments = [
            KernelArgument(_parse_size(item[".offset"]), _parse_size(item[".size"]), str(item[".value_kind"]))
            for item in entry[".args"]
        ]
    if ".reqd_workgroup_size" in entry:
        x_size, y_size, z_size = map(_parse_size, entry[".reqd_workgroup_size"])
        required_block = x_size, y_size, z_size
    has_clusters = any(_parse_size(size) > 1 for size in entry.get(".cluster_dims", ()))
    return KernelMetadata(location, wave_size, arguments, required_block, max_thread_count, has_clusters)
