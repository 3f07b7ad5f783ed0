"""The memory of a launch on the caller's arrays. Stores go to a copy until the launch has succeeded."""

import ctypes
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from isa_sim.backends.kernel_runner import Array
from isa_sim.claims.port_bindings import PortBindings
from isa_sim.machine.launch import Launch
from isa_sim.machine.memory import Region
from isa_sim.machine.operands import Register
from isa_sim.runtime.grid.memory import GridMemory, MemoryOptions
from isa_sim.runtime.grid.stepper import GridStepper
from isa_sim.runtime.grid.tensor_layout import ALIGNMENT, TensorLayout
from isa_sim.runtime.grid.tensor_views import TensorView
from isa_sim.support import limits


@dataclass
class _AliasGroup:
    """The `regions` whose views overlap in the addresses `start` to `stop`. They share their bytes."""

    regions: list[Region]
    start: int
    stop: int

    @property
    def first_address(self) -> int:
        return self.start & -ALIGNMENT


def _group_aliases(views: Mapping[Region, TensorView]) -> list[_AliasGroup]:
    groups: list[_AliasGroup] = []
    for region, view in sorted(views.items(), key=lambda item: item[1].start):
        if groups and view.start < groups[-1].stop:
            groups[-1].regions.append(region)
            groups[-1].stop = max(groups[-1].stop, view.stop)
        else:
            groups.append(_AliasGroup([region], view.start, view.stop))
    return groups


class TensorArguments:
    """`LaunchArguments` with a view for each window of `layout`, and the values of the other registers."""

    row_count = 1

    def __init__(
        self,
        layout: TensorLayout,
        launch: Launch,
        views: Sequence[TensorView],
        register_values: Mapping[Register, int],
    ) -> None:
        self.launch, self._register_values = launch, dict(register_values)
        self.views: dict[Region, TensorView] = {}
        self.offsets: dict[Region, range] = {}  # each starts at an aligned address
        offset = layout.static_size
        for window, view in zip(layout.windows, views, strict=True):
            first_offset = offset + view.start % ALIGNMENT
            self.views[window.region] = view
            self.offsets[window.region] = range(offset, offset := first_offset + view.stop - view.start)
            self._register_values |= {
                window.first_address: window.region.address + view.start - (view.pointer & -ALIGNMENT),
                window.byte_count: view.stop - view.start,
                window.first_offset: first_offset,
            }
        limits.check_limit(offset, limits.MAX_RUN_BYTES, "bytes of memory in a launch")

    def build_initial_words(self, stepper: GridStepper) -> Array:
        words = stepper.constant_initial_words.copy()
        for register, value in self._register_values.items():
            if (column := stepper.columns.get(register)) is not None:
                for index, low_bit in enumerate(range(0, register.width, 32)):
                    words[0, column + index] = value >> low_bit & 0xFFFF_FFFF
        return words

    def build_memory(self, bindings: PortBindings, options: MemoryOptions) -> "TensorMemory":
        return TensorMemory(bindings, self, options)


class TensorMemory(GridMemory):
    """The kernel's own regions, and the views of `arguments`.

    A view is read in place and has no cells, unless it overlaps one that is in `options.stored_regions`.
    """

    def __init__(self, bindings: PortBindings, arguments: TensorArguments, options: MemoryOptions) -> None:
        super().__init__(bindings, (), options, list(arguments.views))
        self._arguments, self._masks = arguments, list[Array]()
        self._groups = _group_aliases(arguments.views)
        self._stored_regions = [
            region
            for region, view in arguments.views.items()
            if region in options.stored_regions and view.array.flags.writeable
        ]
        for group_index, group in enumerate(self._groups):
            self._add_group(group, group_index + 1 << 32, options)

    def _add_group(self, group: _AliasGroup, first_alias_offset: int, options: MemoryOptions) -> None:
        key, size, shared = group.regions[0], group.stop - group.first_address, options.shared_memory
        shift = min(options.granule_shifts[region] for region in group.regions)
        data_address, cells = group.first_address, None
        if any(region in self._stored_regions for region in group.regions):
            self.data[key] = shared.data[key] if shared else _copy_bytes(group)
            data_address = self.data[key].ctypes.data
            cells = self.cells[key] = np.zeros((1, -(-size >> shift)), np.int64)
        if options.has_taint:
            self.taints[key] = shared.taints[key] if shared else np.zeros(size, np.uint8)
        for region in group.regions:
            view, offsets = self._arguments.views[region], self._arguments.offsets[region]
            distance, index = (view.start & -ALIGNMENT) - group.first_address, self.regions.index(region)
            record = self.table[index]
            self.fill_record(record, offsets, "grid", data_address + distance, 0)
            record["is_read_only"] = region not in self._stored_regions
            record["alias_delta"] = first_alias_offset + distance - offsets.start
            if cells is not None:
                record["cells"], record["granule_shift"] = cells.ctypes.data + 8 * (distance >> shift), shift
            if view.has_gaps:
                self._masks.append(mask := np.zeros(len(offsets), np.uint8))
                view.map_onto(mask, view.start & -ALIGNMENT)[...] = np.iinfo(view.array.dtype).max
                record["element_mask"] = mask.ctypes.data
            if options.has_taint:
                self.fill_shadow_record(index, self.taints[key].ctypes.data + distance, 0)

    def locate_offset(self, offset: int) -> tuple[TensorView, int] | None:
        """Return the view that `offset` belongs to, and the distance from its pointer."""
        region = self.find_region(offset)
        if not (view := self._arguments.views.get(region)):
            return None
        return view, offset - self._arguments.offsets[region].start + (view.start & -ALIGNMENT) - view.pointer

    def describe_element(self, offset: int, size: int) -> str:
        if not (position := self.locate_offset(offset)):
            return super().describe_element(offset, size)
        view, distance = position
        address = view.pointer + distance & -size
        labels = [
            label
            for other in self._arguments.views.values()
            if other is not view and "[" in (label := other.describe_element(address - other.pointer))
        ]
        label = view.describe_element(address - view.pointer)
        return f"{label} (which is also {' and '.join(labels)})" if labels else label

    def describe_invalid_access(self, offset: int) -> str:
        position = self.locate_offset(offset)
        assert position
        return position[0].describe_access(position[1])

    def _iter_stored_views(self, arrays: Mapping[Region, Array]) -> Iterator[tuple[TensorView, Array]]:
        """Yield each view that the kernel stores to, and its elements in `arrays`, which are by group."""
        for group in self._groups:
            for region in group.regions:
                if region in self._stored_regions and (view := self._arguments.views[region]).array.size:
                    yield view, view.map_onto(arrays[group.regions[0]], group.first_address)

    def commit_stores(self) -> None:
        """Copy the results to the caller's arrays."""
        for view, results in self._iter_stored_views(self.data):
            view.array[...] = results

    def list_tainted_elements(self) -> list[str]:
        """Return the label of the first element of each view that depends on an unspecified value."""
        labels = []
        for view, taint in self._iter_stored_views(self.taints) if self.taints else ():
            if taint.any():
                index = np.unravel_index(np.argmax(taint != 0), taint.shape)
                labels.append(view.describe_element(int(np.dot(index, taint.strides))))
        return labels


def _copy_bytes(group: _AliasGroup) -> Array:
    data = np.empty(group.stop - group.first_address, np.uint8)
    ctypes.memmove(data.ctypes.data + group.start % ALIGNMENT, group.start, group.stop - group.start)
    return data
