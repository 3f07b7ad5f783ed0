"""Detects that an unspecified value is in use, which is much cheaper than tracking where it flows."""

from collections.abc import Collection, Iterable, Mapping

from isa_sim.ir.graph import Node, sort_topologically
from isa_sim.ir.integers import ZERO, Int, disjoin, is_nonzero, select
from isa_sim.ir.taint import compute_taint, get_variable_taint
from isa_sim.machine.effects import Store
from isa_sim.machine.launch import THREAD_INDEX
from isa_sim.runtime.basic_blocks import RegisterVariable
from isa_sim.runtime.grid.blocks import GridBlock


def build_exposure(block: GridBlock, live_values: set[Int]) -> Int:
    """Return a condition that is true if one of the unspecified `live_values` reaches a result of `block`.

    Most values, such as a NaN's payload, arise only for rare data, so only their own steps are tested.
    A value that arises in certain lanes for any data is often discarded, so it is tracked through `block`.
    """
    exposure, lane_values = ZERO, set[Int]()
    for effects in block.steps:
        if not (values := live_values.intersection(effects.unspecified_values)):
            continue
        results = [
            *effects.committed_values,
            *(condition for condition, _ in effects.jumps),
        ]
        if _depends_on_data(condition := _build_taint_condition(values, results, effects.stores)):
            exposure |= condition
        else:
            lane_values |= values
    if lane_values:
        exposure |= _build_taint_condition(lane_values, block.registers.values(), block.stores)
    return exposure


def _build_taint_condition(values: Collection[Int], results: Iterable[Int], stores: Iterable[Store]) -> Int:
    """Return whether one of the unspecified `values` reaches `results`, or an enabled one of `stores`."""

    def get_leaf_taint(node: Int, masks: Mapping[Node, Int]) -> Int:
        if node.op == "load":
            return select(masks[node.args[0]], node.possible_bits, 0)
        return get_variable_taint(node, masks) if node in values else ZERO

    roots = list(results)
    for offset, _, value, enabled in stores:
        roots += enabled, select(enabled, offset, 0), select(enabled, value, 0)
    return disjoin(map(is_nonzero, compute_taint(roots, get_leaf_taint)))


def _depends_on_data(condition: Int) -> bool:
    """Return whether `condition` reads memory, or a vector register other than the thread index."""
    for node in sort_topologically([condition]):
        register = node.data.register if isinstance(node.data, RegisterVariable) else THREAD_INDEX
        if node.op == "load" or not (register.uniform or register is THREAD_INDEX):
            return True
    return False
