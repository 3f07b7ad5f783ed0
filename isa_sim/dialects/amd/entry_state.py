"""The registers and memory that the hardware, the runtime or a caller initializes before the entry.

The register assignments are those of LLVM's "User Guide for AMDGPU Backend".
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field

from isa_sim.dialects.amd.kernel_arguments import Segment
from isa_sim.dialects.amd.registers import RegisterFile
from isa_sim.dialects.launch_indices import Coordinate, build_warp_index
from isa_sim.ir.bits import concatenate_bits, extract_bits, insert_bits
from isa_sim.ir.integers import ONE, Int, build_constant, less_than, select
from isa_sim.ir.lane_masks import build_ballot
from isa_sim.machine.effects import Effects
from isa_sim.machine.evidence import Evidence
from isa_sim.machine.launch import BLOCK_INDEX, THREAD_INDEX, Launch
from isa_sim.machine.operands import Register, RegisterSlice
from isa_sim.support.errors import Error, Location

InitialValue = Callable[[Effects], Int]
# The user SGPRs in the order of their allocation, with the number of registers of each.
USER_SGPR_COUNTS = {
    "private_segment_buffer": 4,
    "dispatch_ptr": 2,
    "queue_ptr": 2,
    "kernarg_segment_ptr": 2,
    "dispatch_id": 2,
    "flat_scratch_init": 2,
    "private_segment_size": 1,
}
_THREAD_ID_BITS = 10


@dataclass
class EntryOperation:
    """The operation of a first step, which writes `assignments` and stores the fields of `segments`."""

    assignments: list[tuple[RegisterSlice, InitialValue]] = field(default_factory=list)
    segments: list[Segment] = field(default_factory=list)
    evidence = Evidence("manual")

    def apply_effects(self, effects: Effects) -> None:
        for storage, get_value in self.assignments:
            storage.write_value(effects, get_value(effects))
        for region, fields in self.segments:
            for offset, size, operand in fields:
                effects.initialize_memory(region, offset, size, operand)

    def assign_constant(self, storage: RegisterSlice, value: int) -> None:
        self.assignments.append((storage, lambda _: build_constant(value)))

    def exclude_registers(self, registers: Collection[Register]) -> None:
        """Remove the assignments that write any of `registers`."""
        self.assignments = [
            (storage, get_value)
            for storage, get_value in self.assignments
            if not any(field.register in registers for field in storage.fields)
        ]


class LaunchInitializer:
    """Adds the initial values of `launch` to `operation`. Errors are reported at `location`.

    `index_registers` collects the registers that receive a thread index or a block index.
    """

    def __init__(
        self, operation: EntryOperation, launch: Launch, registers: RegisterFile, location: Location
    ) -> None:
        self._operation, self._launch, self._registers = operation, launch, registers
        self._location = location
        self.index_registers: set[Register] = set()
        if launch.threads_per_block < launch.lanes_per_block:
            operation.assignments.append(
                (
                    registers.state["exec"],
                    lambda effects: build_ballot(self._has_thread(effects), launch.warp_size),
                )
            )

    def initialize_kernel(
        self,
        get_directive: Callable[[str, int], int],
        arguments: Segment,
        packet: Segment,
        scratch_descriptor: int,
    ) -> None:
        """Initialize what the kernel descriptor enables.

        `get_directive` takes the name of a directive without `.amdhsa_`, and its default value.
        """
        operation, index = self._operation, 0
        values = {
            "private_segment_buffer": scratch_descriptor,
            "dispatch_ptr": packet.region.address,
            "kernarg_segment_ptr": arguments.region.address,
            "flat_scratch_init": 0,
        }
        operation.segments += [arguments, *[packet] * get_directive("user_sgpr_dispatch_ptr", 0)]
        for name, count in USER_SGPR_COUNTS.items():
            if get_directive(f"user_sgpr_{name}", 0):
                if name in values:
                    operation.assign_constant(self._get_slice("s", index, count), values[name])
                index += count
        first_word = get_directive("user_sgpr_kernarg_preload_offset", 0)
        for word in range(first_word, first_word + get_directive("user_sgpr_kernarg_preload_length", 0)):
            operation.assignments.append((self._get_slice("s", index), _PreloadedWord(arguments, 4 * word)))
            index += 1
        if (declared_count := get_directive("user_sgpr_count", index)) < index:
            message = f"`.amdhsa_user_sgpr_count` is {declared_count}, but {index} user SGPRs are enabled"
            raise Error(message, self._location)
        axes = [
            axis
            for axis, name in enumerate("xyz")
            if get_directive(f"system_sgpr_workgroup_id_{name}", not axis)
        ]
        self._assign_block_index(declared_count, axes)
        if get_directive("system_sgpr_private_segment_wavefront_offset", 0):
            index = declared_count + len(axes) + get_directive("system_sgpr_workgroup_info", 0)
            operation.assign_constant(self._get_slice("s", index), 0)
        self._assign_thread_index(0, get_directive("system_vgpr_workitem_id", 0) + 1)

    def initialize_function(self, hidden_arguments: Segment, packet: Segment) -> None:
        """Initialize the implicit arguments of LLVM's calling convention."""
        for index, segment in ((4, packet), (8, hidden_arguments)):
            self._operation.segments.append(segment)
            self._operation.assign_constant(self._get_slice("s", index, 2), segment.region.address)
        self._assign_block_index(12, range(3))
        self._assign_thread_index(31, 3)

    def _get_slice(self, prefix: str, index: int, count: int = 1) -> RegisterSlice:
        return self._registers.build_range(prefix, index, index + count - 1, self._location).register_slice

    def _has_thread(self, effects: Effects) -> Int:
        """Return whether the current lane has a thread, and does not only pad a partial wave."""
        launch = self._launch
        index = Coordinate(THREAD_INDEX, (launch.lanes_per_block,), 0, 32).read_value(effects)
        return less_than(index, launch.threads_per_block)

    def _assign_index(self, storage: RegisterSlice, get_value: InitialValue) -> None:
        self._operation.assignments.append((storage, get_value))
        self.index_registers.update(field.register for field in storage.fields)

    def _assign_thread_index(self, vgpr_index: int, axis_count: int) -> None:
        """Pack the first `axis_count` coordinates of the thread into the register `vgpr_index`."""
        coordinates = [Coordinate(THREAD_INDEX, self._launch.block, axis, 32) for axis in range(3)]

        def build_value(effects: Effects) -> Int:
            values = [coordinate.read_value(effects) for coordinate in coordinates]
            for axis in range(axis_count, 3):
                if self._launch.block[axis] > 1:
                    values[axis] = effects.create_unspecified_value("a disabled coordinate", _THREAD_ID_BITS)
            packed = concatenate_bits((value, _THREAD_ID_BITS) for value in values)
            if (has_thread := self._has_thread(effects)) is ONE:
                return packed
            return select(has_thread, packed, effects.create_unspecified_value("a lane without a thread", 32))

        self._assign_index(self._get_slice("v", vgpr_index), build_value)

    def _assign_block_index(self, first_sgpr: int, axes: Sequence[int]) -> None:
        for storage, coordinate in self._iter_block_coordinates(first_sgpr, axes):
            self._assign_index(storage, coordinate.read_value)

    def _iter_block_coordinates(
        self, first_sgpr: int, axes: Sequence[int]
    ) -> Iterator[tuple[RegisterSlice, Coordinate]]:
        """Yield the storage of each coordinate. gfx12 has fixed registers, the wave's index included."""
        launch = self._launch
        coordinates = [Coordinate(BLOCK_INDEX, launch.grid, axis, 32) for axis in range(3)]
        if self._registers.features["gen"] < 12:
            for index, axis in enumerate(axes, first_sgpr):
                yield self._get_slice("s", index), coordinates[axis]
            return
        ttmp7, ttmp8, ttmp9 = (self._registers.get_special_slice(f"ttmp{index}") for index in (7, 8, 9))
        storages = ttmp9, ttmp7.slice_bits(0, 16), ttmp7.slice_bits(16, 16)
        yield from zip(storages, coordinates, strict=True)
        yield ttmp8.slice_bits(25, 5), build_warp_index(launch)


@dataclass(frozen=True)
class _PreloadedWord:
    """Computes the 4 bytes at `offset` in `segment`."""

    segment: Segment
    offset: int

    def __call__(self, effects: Effects) -> Int:
        word = effects.create_unspecified_value("padding between kernel arguments", 32, uniform=True)
        for offset, size, operand in self.segment.fields:
            start, stop = max(offset, self.offset), min(offset + size, self.offset + 4)
            if start < stop:
                bits = extract_bits(operand.read_value(effects), 8 * (start - offset), 8 * (stop - start))
                word = insert_bits(word, bits, 8 * (start - self.offset), 8 * (stop - start))
        return word
