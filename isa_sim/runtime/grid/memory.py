"""The instances of the regions of a launch, with their cells and their taint masks."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from isa_sim.backends.kernel_runner import Array
from isa_sim.backends.launch import records
from isa_sim.claims.buffer_labels import describe_element
from isa_sim.claims.port_bindings import PortBindings
from isa_sim.claims.ports import Port
from isa_sim.machine.memory import Region
from isa_sim.runtime.grid.accesses import has_unspecified_bits, needs_cells
from isa_sim.runtime.port_buffers import build_row_mask, get_buffer_view, pack_buffer, unpack_buffer

_INSTANCE_SLOTS = {"grid": records.ROW_SLOT, "block": records.SEAT_SLOT, "thread": records.LANE_SLOT}


class MemoryOptions(NamedTuple):
    """The parameters of a `GridMemory` that do not depend on the arguments."""

    instance_counts: Mapping[str, int]  # by scope
    granule_shifts: Mapping[Region, int]  # each cell of a region covers `1 << shift` bytes
    stored_regions: Collection[Region]
    has_taint: bool  # the offsets after the layout hold a taint mask for each byte
    copies_inputs: bool  # otherwise, a read-only region can be an input array
    shared_memory: GridMemory | None  # supplies the bytes and the taint masks of the global regions


class GridMemory:
    """The memory of a launch on the rows of `inputs`. A subclass fills the records of `extra_regions`."""

    def __init__(
        self,
        bindings: PortBindings,
        inputs: Sequence[Array],
        options: MemoryOptions,
        extra_regions: Sequence[Region] = (),
    ) -> None:
        self._bindings, self._offsets = bindings, bindings.layout.region_offsets
        self.regions = [*self._offsets, *extra_regions]
        self.data: dict[Region, Array] = {}
        self.cells: dict[Region, Array] = {}
        self.taints: dict[Region, Array] = {}
        self.table = np.zeros(len(self.regions) * (1 + options.has_taint), records.REGION)
        self.table["first_cell"] = np.iinfo(np.int64).max
        for index, (region, start) in enumerate(self._offsets.items()):
            count, record = options.instance_counts[region.scope], self.table[index]
            shared = options.shared_memory if region.scope == "grid" else None
            data = self.data[region] = (
                shared.data[region]
                if shared
                else self._build_data(region, inputs, count, options.copies_inputs)
            )
            offsets, stride = range(start, start + region.size), region.size * bool(data.strides[0])
            self.fill_record(record, offsets, region.scope, data.ctypes.data, stride)
            if needs_cells(bindings, region):
                record["granule_shift"] = shift = options.granule_shifts[region]
                cells = self.cells[region] = np.zeros((count, -(-region.size >> shift)), np.int64)
                record["cells"], record["cell_stride"] = cells.ctypes.data, cells.shape[1]
                record["has_unspecified_bits"] = not options.has_taint and has_unspecified_bits(
                    bindings, region
                )
            if options.has_taint:
                self.taints[region] = (
                    shared.taints[region] if shared else self._build_initial_taint(region, count)
                )
                self.fill_shadow_record(index, self.taints[region].ctypes.data, region.size)

    @staticmethod
    def fill_record(record: np.void, offsets: range, scope: str, address: int, stride: int) -> None:
        record["start"], record["end"], record["instance_slot"] = (
            offsets.start,
            offsets.stop,
            _INSTANCE_SLOTS[scope],
        )
        record["data"], record["stride"] = address, stride

    def fill_shadow_record(self, index: int, address: int, stride: int) -> None:
        """Describe the taint masks at `address`, which belong to the region with `index`."""
        start, end = (
            int(self.table[index][name]) + self._bindings.layout.data_size for name in ("start", "end")
        )
        record = self.table[len(self.regions) + index]
        self.fill_record(record, range(start, end), self.regions[index].scope, address, stride)
        record["fill"] = 0xFF

    def _find_index(self, offset: int) -> int:
        return int(np.argmax(self.table["end"] > offset))

    def find_region(self, offset: int) -> Region:
        return self.regions[self._find_index(offset)]

    def get_alias_offset(self, offset: int) -> int:
        """Return a number that is equal for all offsets of the byte at `offset`."""
        return offset + int(self.table[self._find_index(offset)]["alias_delta"])

    def describe_element(self, offset: int, size: int) -> str:
        """Return the name of the aligned `size` bytes that include the one at `offset`."""
        region = self.find_region(offset)
        distance = offset - self._offsets[region]
        row, column = divmod(distance, region.row_bytes)
        misalignment = min((region.address + row * region.stride + column) % size, distance)
        return describe_element(self._bindings, offset - misalignment, size)

    def describe_invalid_access(self, offset: int) -> str:
        """Return the position of an access at `offset` that the scheduler has rejected."""
        return self.describe_element(offset, 1)

    def find_accessed_cells(self, region: Region) -> range:
        """Return a range of flat indices that includes each cell of `region` that has been accessed."""
        cells, table = self.cells[region], self.table
        first_address = cells.ctypes.data
        rows = table[
            (table["first_cell"] >= first_address) & (table["first_cell"] < first_address + cells.nbytes)
        ]
        if not len(rows):
            return range(0)
        start, last = int(rows["first_cell"].min()), int(rows["last_cell"].max())
        return range((start - first_address) // 8, (last - first_address) // 8 + 1)

    def merge_stored_bytes(self, others: Sequence[GridMemory]) -> None:
        """Mark the global bytes that `others` have stored as initialized. No two of them stored the same."""
        for index, region in enumerate(self._offsets):
            record = self.table[index]
            if region.scope == "grid" and record["has_unspecified_bits"]:
                record["written_count"] += sum(other.table[index]["written_count"] for other in others)
                for other in others if record["written_count"] != self.cells[region].size else ():
                    self.cells[region] |= other.cells[region] & records.WRITTEN

    def _list_inputs(self, region: Region) -> list[Port]:
        return [port for port in self._bindings.inputs if self._bindings.regions.get(port) is region]

    def _get_port_view(self, port: Port, array: Array) -> Array:
        return get_buffer_view(self._bindings, port, array, self._offsets[self._bindings.regions[port]])

    def _build_data(self, region: Region, inputs: Sequence[Array], count: int, copies_inputs: bool) -> Array:
        may_share = not region.writable and not copies_inputs
        if region.contents is not None:
            contents = np.broadcast_to(np.frombuffer(region.contents, np.uint8), (count, region.size))
            return contents if may_share else contents.copy()
        data = np.zeros((count, region.size), np.uint8)
        for port in self._list_inputs(region):
            buffer = pack_buffer(port, inputs[self._bindings.inputs.index(port)])
            if may_share and buffer.size == data.size:
                return buffer.reshape(data.shape)
            self._get_port_view(port, data)[:] = buffer
        return data

    def _build_initial_taint(self, region: Region, instance_count: int) -> Array:
        taint = np.zeros((instance_count, region.size), np.uint8)
        if has_unspecified_bits(self._bindings, region):
            taint[:] = 0xFF
            for port in self._list_inputs(region):
                self._get_port_view(port, taint)[:] = ~build_row_mask(port)
        return taint

    def read_output(self, port: Port) -> Array:
        """Return the elements of the output `port` in each row, possibly as a view of the memory."""
        return unpack_buffer(port, self._get_port_view(port, self.data[self._bindings.regions[port]]))

    def find_stored_bytes(self, region: Region, indices: slice = slice(None)) -> Array:
        """Return whether each byte at `indices` of the writable `region` has been stored, in the first row.

        The cells must cover one byte each.
        """
        return self.cells[region][0, indices] & records.WRITTEN != 0  # type: ignore[no-any-return]

    def find_output_taint(self, port: Port) -> Array | None:
        """Return the taint mask of the buffer of `port` by row, buffer row and byte, or None if it is zero.

        Without taint tracking, the mask covers only the bits that were never initialized.
        """
        region = self._bindings.regions[port]
        if (taint := self.taints.get(region)) is None:
            record, cells = self.table[self.regions.index(region)], self.cells[region]
            if not record["has_unspecified_bits"] or record["written_count"] == cells.size:
                return None
            taint, granule = self._build_initial_taint(region, len(cells)), 1 << int(record["granule_shift"])
            unwritten_mask = (cells.view(np.uint8)[:, :: cells.itemsize] & records.WRITTEN) - np.uint8(1)
            for byte in range(granule):
                taint[:, byte::granule] &= unwritten_mask[:, : len(range(byte, region.size, granule))]
        view = self._get_port_view(port, taint)
        return view & build_row_mask(port) if port.column_count * port.format.width % 8 else view
