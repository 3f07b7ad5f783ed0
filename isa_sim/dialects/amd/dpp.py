"""Data-parallel primitives (DPP): modifiers that read the first source from another lane."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from isa_sim.dialects.amd.modifiers import ModifierReader
from isa_sim.dialects.amd.operands import ActiveLanes
from isa_sim.ir.bits import select_by_index
from isa_sim.ir.integers import (
    ONE,
    Int,
    build_constant,
    build_lane_index,
    less_than,
    read_from_lane,
    select,
)
from isa_sim.ir.lane_masks import build_ballot, extract_lane_bit
from isa_sim.machine.effects import Effects
from isa_sim.machine.operands import Operand, RegisterAccess, RegisterSlice
from isa_sim.support.errors import Error

_ALL, _GFX9, _GFX11 = range(9, 13), range(9, 10), range(11, 13)
_SHIFTS, _COLUMNS = range(1, 16), range(16)


class _Control(NamedTuple):
    """A DPP control that permutes each group of `group_size` lanes."""

    generations: range
    group_size: int
    amounts: range | None  # None for a flag
    # Maps a lane's index in its group, and the amount, to the source index, which can be out of range.
    map_index: Callable[[Int, int], Int]


_CONTROLS = {
    "row_shl": _Control(_ALL, 16, _SHIFTS, lambda index, amount: index + amount),
    "row_shr": _Control(_ALL, 16, _SHIFTS, lambda index, amount: index - amount),
    "row_ror": _Control(_ALL, 16, _SHIFTS, lambda index, amount: index - amount & 15),
    "row_mirror": _Control(_ALL, 16, None, lambda index, _: index ^ 15),
    "row_half_mirror": _Control(_ALL, 16, None, lambda index, _: index ^ 7),
    "row_share": _Control(_GFX11, 16, _COLUMNS, lambda _, amount: build_constant(amount)),
    "row_xmask": _Control(_GFX11, 16, _COLUMNS, lambda index, amount: index ^ amount),
    "row_newbcast": _Control(_GFX9, 16, _COLUMNS, lambda _, amount: build_constant(amount)),
    "row_bcast": _Control(_GFX9, 64, range(15, 32, 16), lambda index, amount: (index & ~amount) - 1),
    "wave_shl": _Control(_GFX9, 64, range(1, 2), lambda index, _: index + 1),
    "wave_shr": _Control(_GFX9, 64, range(1, 2), lambda index, _: index - 1),
    "wave_rol": _Control(_GFX9, 64, range(1, 2), lambda index, _: index + 1 & 63),
    "wave_ror": _Control(_GFX9, 64, range(1, 2), lambda index, _: index - 1 & 63),
}
# The generations and the group size of each control that lists the source index for every lane of a group.
_PERMUTATION_CONTROLS = {"quad_perm": (_ALL, 4), "dpp8": (_GFX11, 8)}
DPP_CONTROLS = (*_PERMUTATION_CONTROLS, *_CONTROLS)


def _create_unspecified_value(registers: RegisterAccess, reason: str, width: int, default: int = 0) -> Int:
    assert isinstance(registers, Effects)
    return registers.create_unspecified_value(reason, width, default)


@dataclass(frozen=True)
class DppSource(Operand):
    """A DPP source, which reads a register of another lane."""

    source: Operand
    map_lane: Callable[[Int], tuple[Int, Int]]  # returns a lane's source lane, and whether it is in range
    write_mask: int  # the lanes that `row_mask` and `bank_mask` enable
    has_bound_ctrl: bool  # an invalid source lane reads as 0, and does not disable the write
    fetches_inactive: bool
    # The manuals omit the lanes that `row_bcast` has no source for. They read their own register in
    # rocjitsu, and are out of range in gem5.
    is_broadcast: bool
    lanes: ActiveLanes

    def _find_source_lane(self, registers: RegisterAccess) -> tuple[Int, Int, Int]:
        """Return the index of the source lane, whether it is in range, and whether it can be read."""
        wave_size = self.lanes.mask.width
        lane, is_in_range = self.map_lane(build_lane_index(wave_size))
        is_readable = ONE if self.fetches_inactive else self.lanes.is_active(registers)
        return lane, is_in_range, is_in_range & read_from_lane(is_readable, lane, wave_size)

    def _is_unmasked(self, registers: RegisterAccess) -> Int:
        mask = self.lanes.mask
        return extract_lane_bit(mask.read_value(registers) & self.write_mask, mask.width)

    def read_value(self, registers: RegisterAccess) -> Int:
        lane, is_in_range, is_valid = self._find_source_lane(registers)
        own_value = self.source.read_value(registers)
        value = select(is_valid, read_from_lane(own_value, lane, self.lanes.mask.width), 0)
        if self.is_broadcast:
            difference = _create_unspecified_value(registers, "a lane that `row_bcast` has no source for", 32)
            return select(is_in_range, value, own_value ^ difference)
        return value

    def is_enabled(self, registers: RegisterAccess) -> Int:
        """Return whether the current lane writes its result, given EXEC and the DPP modifiers."""
        if self.has_bound_ctrl:
            return self._is_unmasked(registers)
        _, is_in_range, is_valid = self._find_source_lane(registers)
        if self.is_broadcast:
            is_written = _create_unspecified_value(registers, "whether `row_bcast` writes this lane", 1, 1)
            is_valid = select(is_in_range, is_valid, is_written)
        return self._is_unmasked(registers) & is_valid


@dataclass(frozen=True)
class DppLaneMask(Operand):
    """A mask that a DPP instruction writes.

    The bit of a lane that DPP disables is 0 for a comparison, and unspecified for a carry-out.
    """

    register_slice: RegisterSlice
    source: DppSource
    is_carry: bool

    def write_value(self, registers: RegisterAccess, value: Int) -> None:
        disabled_bit: Int | int = 0
        if self.is_carry:
            disabled_bit = _create_unspecified_value(registers, "the carry of a lane that DPP disables", 1)
        bit = select(self.source.is_enabled(registers), value, disabled_bit)
        self.register_slice.write_value(
            registers, build_ballot(bit & self.source.lanes.is_active(registers), self.register_slice.width)
        )


def build_dpp_source(
    source: Operand, modifiers: ModifierReader, lanes: ActiveLanes, generation: int
) -> DppSource:
    """Return `source` permuted across lanes as the DPP control and masks in `modifiers` specify."""
    supported_controls = [
        name
        for name, (generations, *_) in (_PERMUTATION_CONTROLS | _CONTROLS).items()
        if generation in generations
    ]
    controls = [name for name in supported_controls if name in modifiers.by_name]
    if len(controls) != 1:
        raise Error(
            f"DPP requires exactly one of the modifiers {', '.join(supported_controls)}, got {len(controls)}"
        )
    (control,) = controls
    row_mask, bank_mask, has_bound_ctrl = 15, 15, True
    if control != "dpp8":
        row_mask = modifiers.read_integer("row_mask", 15, range(16))
        bank_mask = modifiers.read_integer("bank_mask", 15, range(16))
        # LLVM sets the bit for `bound_ctrl:0` too, but only before gfx11.
        has_bound_ctrl = modifiers.read_integer("bound_ctrl", -1, range(2)) >= (generation >= 11)
    return DppSource(
        source,
        _build_lane_mapping(control, modifiers),
        sum(
            (row_mask >> lane // 16 & bank_mask >> lane // 4 % 4 & 1) << lane
            for lane in range(lanes.mask.width)
        ),
        has_bound_ctrl,
        generation >= 11 and modifiers.read_integer("fi", 0, range(2)) == 1,
        control == "row_bcast",
        lanes,
    )


def _build_lane_mapping(name: str, modifiers: ModifierReader) -> Callable[[Int], tuple[Int, Int]]:
    """Return the function of control `name` from a lane index to its source lane and an in-range bit."""
    if name in _PERMUTATION_CONTROLS:
        size, modifier = _PERMUTATION_CONTROLS[name][1], modifiers.by_name[name]
        if len(getattr(modifier.value, "args", ())) != size:
            raise Error(f"`{name}:` requires a list of {size} lane indices", modifier.location)
        indices = [build_constant(item) for item in modifiers.read_list(name, [0] * size, limit=size)]
        return lambda lane: (lane & -size | select_by_index(indices, lane & size - 1, select), ONE)
    control = _CONTROLS[name]
    size = control.group_size
    amount = (
        modifiers.read_integer(name, 0, control.amounts) if control.amounts else modifiers.read_flag(name)
    )

    def map_lane(lane: Int) -> tuple[Int, Int]:
        index = control.map_index(lane & size - 1, amount)
        return lane & -size | index & size - 1, less_than(-1, index) & less_than(index, size)

    return map_lane
