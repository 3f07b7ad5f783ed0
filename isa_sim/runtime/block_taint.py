"""Adds taint tracking to basic blocks, with the same propagation rules as in the unrolled executor.

Each live register has a shadow register that holds its taint mask, and the memory has a shadow half.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from isa_sim.ir.graph import Node
from isa_sim.ir.integers import (
    ZERO,
    Int,
    all_ones,
    build_load,
    disjoin,
    equal,
    is_nonzero,
    logical_not,
    select,
)
from isa_sim.ir.taint import compute_taint, get_variable_taint
from isa_sim.machine.cfg import BranchRegion, iter_branch_regions
from isa_sim.machine.operands import Register
from isa_sim.runtime.basic_blocks import (
    PROGRAM_COUNTER,
    BasicBlock,
    RegisterVariable,
    build_block_graph,
    get_register_variable,
)

# Set after a store to a tainted address. All of memory is tainted from then on.
MEMORY_TAINT = Register("<memory taint>", 1, initial_value=0)


def get_taint_register(register: Register) -> Register:
    return Register(f"<taint {register.name}>", register.width, initial_value=0)


class _Branch(NamedTuple):
    """A conditional branch. If its condition is tainted, so is everything that either arm may write."""

    region: BranchRegion
    flag: Register  # set from a branch on a tainted condition until its arms join
    written_registers: set[Register]
    has_stores: bool


class TaintInstrumentation:
    """Adds shadow registers and shadow stores to blocks. The registers in `outputs` are read after the run.

    The shadow bytes start at `shadow_offset`. The offsets in `clean_ranges` are never tainted.
    """

    def __init__(
        self, shadow_offset: int, clean_ranges: Sequence[range], outputs: Iterable[Register]
    ) -> None:
        self._shadow_offset, self._clean_ranges = shadow_offset, clean_ranges
        self.tracked_registers = dict.fromkeys(outputs)

    def instrument_blocks(self, blocks: Mapping[int, BasicBlock], end_index: int) -> None:
        """Add data and control taint to `blocks` in place. `end_index` is the number of steps."""
        for block in blocks.values():
            self.tracked_registers |= dict.fromkeys(block.reads)
        branches = _find_branches(blocks, end_index, self.tracked_registers)
        for start, block in blocks.items():
            is_branch_tainted = self._add_data_taint(block)
            for branch in branches:
                if start == branch.region.branch or start in branch.region.interior:
                    _add_control_taint(
                        block, branch, is_branch_tainted if start == branch.region.branch else ZERO
                    )

    def _is_clean(self, offset: Int, size: int) -> bool:
        return any(offset.lo in clean and offset.hi + size - 1 in clean for clean in self._clean_ranges)

    def _get_leaf_taint(self, node: Int, masks: Mapping[Node, Int]) -> Int:
        if node.op == "load":
            *lane_distance, offset = node.args
            is_address_tainted = disjoin(is_nonzero(masks[arg]) for arg in node.args)
            if self._is_clean(offset, node.byte_count):
                return select(is_address_tainted, node.possible_bits, 0)
            shadow = build_load(offset + self._shadow_offset, node.byte_count, *lane_distance)
            return select(
                is_address_tainted | get_register_variable(MEMORY_TAINT), node.possible_bits, shadow
            )
        if isinstance(node.data, RegisterVariable):
            return get_register_variable(get_taint_register(node.data.register))
        return get_variable_taint(node, masks)

    def _add_data_taint(self, block: BasicBlock) -> Int:
        """Add the shadow writes and stores to `block`, and return whether its branch target is tainted."""
        tracked_writes = {
            register: value
            for register, value in block.registers.items()
            if register in self.tracked_registers
        }
        store_operands = [node for offset, _, *operands in block.stores for node in (offset, *operands)]
        roots = [block.registers[PROGRAM_COUNTER], *tracked_writes.values(), *store_operands]
        masks = dict(zip(roots, compute_taint(roots, self._get_leaf_taint), strict=True))
        for register, value in tracked_writes.items():
            block.registers[get_taint_register(register)] = masks[value]
        for offset, size, value, enabled in list(block.stores):
            if self._is_clean(offset, size):  # an access mark
                continue
            may_store = enabled | masks[enabled]
            mask = select(masks[enabled], all_ones(8 * size), masks[value])
            block.stores.append((offset + self._shadow_offset, size, mask, may_store))
            set_register_bits(block, MEMORY_TAINT, may_store & is_nonzero(masks[offset]))
        return is_nonzero(masks[block.registers[PROGRAM_COUNTER]])


def set_register_bits(block: BasicBlock, register: Register, bits: Int) -> None:
    if bits is not ZERO:
        block.registers[register] = block.registers.get(register, get_register_variable(register)) | bits


def _add_control_taint(block: BasicBlock, branch: _Branch, is_condition_tainted: Int) -> None:
    """Make `block` set the flag of `branch` if `is_condition_tainted`, and apply the flag at the join."""
    set_register_bits(block, branch.flag, is_condition_tainted)
    if branch.region.join in block.successors:
        is_tainted = block.registers.get(branch.flag, get_register_variable(branch.flag))
        is_joining = equal(block.registers[PROGRAM_COUNTER], branch.region.join)
        for register in branch.written_registers:
            set_register_bits(
                block,
                get_taint_register(register),
                select(is_tainted & is_joining, all_ones(register.width), 0),
            )
        set_register_bits(block, MEMORY_TAINT, is_tainted & is_joining & branch.has_stores)
        block.registers[branch.flag] = is_tainted & logical_not(is_joining)


def _find_branches(
    blocks: Mapping[int, BasicBlock], end_index: int, tracked_registers: Collection[Register]
) -> list[_Branch]:
    branches = []
    for region in iter_branch_regions(build_block_graph(blocks), end_index):
        interior = [blocks[start] for start in region.interior]
        written_registers = {
            register for block in interior for register in block.registers if register in tracked_registers
        }
        flag = Register(f"<branch taint {region.branch}>", 1, initial_value=0)
        branches.append(_Branch(region, flag, written_registers, any(block.stores for block in interior)))
    return branches
