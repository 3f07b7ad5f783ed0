"""Resolves the launch of an entry, and derives its arguments, memory sizes and initial registers."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from isa_sim.dialects.amd import address_spaces, kernel_arguments
from isa_sim.dialects.amd.entry_state import EntryOperation, LaunchInitializer
from isa_sim.dialects.amd.kernel_descriptors import KernelDescriptors
from isa_sim.dialects.amd.register_usage import StepUsage
from isa_sim.dialects.amd.registers import RegisterFile
from isa_sim.dialects.base import AssemblyRequest
from isa_sim.dialects.launch_validation import LaunchLimits, resolve_launch
from isa_sim.machine import cfg
from isa_sim.machine.launch import Launch
from isa_sim.machine.launch_request import LaunchRequest, format_launch
from isa_sim.machine.memory import Region
from isa_sim.machine.operands import Register
from isa_sim.support.errors import Error, Location, locate_errors

_LDS_BYTES, _DEFAULT_LDS_BYTES = {"cdna4": 160 << 10, "cdna5": 320 << 10}, 64 << 10  # of a block, by family
_MAX_GRID_THREADS = (1 << 32) - 1  # along one axis
_LAUNCH_HINT = "Give the launch, as in `//@ launch grid=2 block=128` or `--launch 'grid=2 block=128'`."


class LaunchSetup:
    """The launch of a kernel, or of a function or fragment that has a `launch` clause.

    A kernel without that clause runs as one thread. `location` is that of the entry.
    """

    def __init__(self, request: AssemblyRequest, descriptors: KernelDescriptors, location: Location) -> None:
        self._request, self._descriptors, self._location = request, descriptors, location
        self._metadata = descriptors.metadata.get(descriptors.kernel or "")
        self._static_lds_bytes = descriptors.get_directive("group_segment_fixed_size", 0)
        self.launch = self._resolve_launch()
        self._segment_size = descriptors.get_directive("kernarg_size", 0)
        if not descriptors.kernel:
            self._arguments = kernel_arguments.list_hidden_arguments(0)
        elif self._metadata and self._metadata.arguments is not None:
            self._arguments = self._metadata.arguments
        else:
            with locate_errors(location):
                self._arguments = kernel_arguments.infer_arguments(request, self._segment_size)
        self.argument_slices = kernel_arguments.create_argument_registers(self._arguments)
        self._index_registers: set[Register] = set()

    def _resolve_launch(self) -> Launch:
        features, metadata = self._request.catalog.targets[self._request.target], self._metadata
        if metadata and metadata.has_clusters:
            raise Error("the kernel declares `.cluster_dims`, and clusters are not emulated", self._location)
        required_block = metadata and metadata.required_block
        request = self._request.launch or LaunchRequest(
            (1, 1, 1), required_block or (1, 1, 1), 0, self._location
        )
        limits = LaunchLimits(
            (1024, 1024, 1024),
            (_MAX_GRID_THREADS, 65535, 65535),
            _LDS_BYTES.get(features["family"], _DEFAULT_LDS_BYTES) - self._static_lds_bytes,
            "`.reqd_workgroup_size`",
            "`.max_flat_workgroup_size`",
        )
        launch = resolve_launch(request, limits, required_block, metadata and metadata.max_thread_count)
        if (thread_count := launch.grid[0] * launch.block[0]) > _MAX_GRID_THREADS:
            message = f"a grid must have at most {_MAX_GRID_THREADS:,} threads along x, got {thread_count:,}"
            raise Error(message, request.location)
        return replace(launch, warp_size=features["wave"], is_lockstep=True)

    @property
    def lds_bytes(self) -> int:
        return self._static_lds_bytes + self.launch.shared_bytes

    @property
    def argument_registers(self) -> frozenset[Register]:
        return frozenset(
            field.register for storage in self.argument_slices.values() for field in storage.fields
        )

    def initialize_entry(self, operation: EntryOperation, registers: RegisterFile) -> list[Region]:
        """Add the initial values to `operation`, and return the regions that it fills."""
        initializer = LaunchInitializer(operation, self.launch, registers, self._location)
        arguments = kernel_arguments.build_argument_segment(
            self._arguments, self.argument_slices, self.launch, self._segment_size
        )
        packet = kernel_arguments.build_dispatch_packet(self.launch, self.lds_bytes)
        if self._descriptors.kernel:
            initializer.initialize_kernel(
                self._descriptors.get_directive, arguments, packet, address_spaces.SCRATCH_DESCRIPTOR
            )
        else:
            initializer.initialize_function(arguments, packet)
        self._index_registers = initializer.index_registers
        return [segment.region for segment in operation.segments]

    def check_index_reads(self, usages: Sequence[StepUsage]) -> None:
        """Raise `Error` if there is no `launch` clause, and one of `usages` reads an index of the launch."""
        if self._request.launch:
            return
        readers = [index for index, usage in enumerate(usages) if usage.mnemonic.startswith("v_mbcnt_")]
        for register in self._index_registers:
            readers += iter_initial_reads(usages, register)
        if readers:
            message = "the kernel reads its thread index or block index, but there is no `launch` clause"
            raise Error(message, usages[min(readers)].step.location, _LAUNCH_HINT)

    def list_notes(self) -> Iterator[str]:
        """Yield the verdict notes that state the launch, and what is assumed of the arguments."""
        yield f"with launch {format_launch(self.launch)}"
        clause_names = {name.partition("[")[0].strip() for name in self._request.storage_widths}
        if unspecified_names := [name for name in self.argument_slices if name not in clause_names]:
            yield f"with {', '.join(unspecified_names)} unspecified"
        if self.argument_slices and not (self._metadata and self._metadata.arguments):
            offsets = ", ".join(str(item.offset) for item in self._arguments[: len(self.argument_slices)])
            yield f"with the arguments at offsets {offsets}, since the kernel has no metadata"


def iter_initial_reads(usages: Sequence[StepUsage], register: Register) -> Iterator[int]:
    """Yield the indices of the `usages` that can read the initial value of `register`."""

    def list_successors(index: int) -> list[int]:
        usage = usages[index]
        return [] if register in usage.explicit_writes else usage.list_successors(index, len(usages))

    for index in cfg.iter_reachable([0], list_successors, len(usages).__ne__):
        if register in usages[index].explicit_reads:
            yield index
