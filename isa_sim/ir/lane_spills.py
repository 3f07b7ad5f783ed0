"""Reads back the scalar values that code spills to single lanes of a vector register.

A spill to lane n is `select(lane == n, scalar, old)`. Reading lane n through such selections gives the node
of the scalar itself, so a spilled address stays constant and a spilled lane mask keeps its annotation.
"""

from functools import cache
from weakref import WeakKeyDictionary

from isa_sim.ir.bits import concatenate_bytes, extract_bits
from isa_sim.ir.graph import Node, sort_topologically
from isa_sim.ir.integers import (
    Int,
    build_constant,
    build_fields,
    build_lane_index,
    equal,
    logical_not,
    read_from_lane,
    select,
)
from isa_sim.ir.lane_masks import find_reduced_value

_MAX_MERGE_DEPTH = 32  # of the selections by which paths merge a word in memory
_uniformity_cache: WeakKeyDictionary[Node, bool] = WeakKeyDictionary()


def _is_wave_uniform(root: Int) -> bool:
    """Return whether `root` is equal in all lanes, even if it is computed from the values of each lane."""
    known = _uniformity_cache
    for node in sort_topologically([root], known):
        match node.op:
            case "lane" | "load":
                known[node] = False
            case "var":
                known[node] = node.variable.uniform
            case "from_lane":
                known[node] = known[node.args[1]]
            case "annotated":
                known[node] = known[node.args[0]]
            case _:
                known[node] = all(known[arg] for arg in node.args) or _is_any_bit_test(node)
    return known[root]


def _is_any_bit_test(node: Int) -> bool:
    """Return whether `node` is the OR of a lane's value with the OR of that value over all lanes."""
    return node.op == "or" and any(
        total.op == "from_lane" and find_reduced_value(total) is term
        for total, term in (node.args, node.args[::-1])
    )


@cache
def _build_lane_tests(wave_size: int) -> dict[Int, tuple[int, bool]]:
    """Map each comparison of the lane index with a constant to that constant, and whether it is `==`."""
    tests = {equal(build_lane_index(wave_size), lane): (lane, True) for lane in range(wave_size)}
    return tests | {logical_not(test): (lane, False) for test, (lane, _) in tests.items()}


def read_spilled_value(root: Int, lane: int, wave_size: int) -> Int | None:
    """Return the value of `root` in `lane`, or None unless `root` selects a value for that lane alone."""
    tests, values, stack, has_spill = _build_lane_tests(wave_size), dict[Int, Int](), [root], False
    while stack:
        node = stack[-1]
        parts = node.args if node.op == "fields" else ()
        if node.op == "select" and node.args[0] in tests:
            tested_lane, is_equality = tests[node.args[0]]
            parts = (node.args[1 if (tested_lane == lane) == is_equality else 2],)
            has_spill |= tested_lane == lane
        elif node.op == "select" and _is_wave_uniform(node.args[0]):
            parts = node.args[1:]
        if missing_parts := [part for part in parts if part not in values]:
            stack += missing_parts
            continue
        stack.pop()
        arguments = [values[part] for part in parts]
        if not parts:
            values[node] = (
                node if _is_wave_uniform(node) else read_from_lane(node, build_constant(lane), wave_size)
            )
        elif node.op == "fields":
            values[node] = build_fields(arguments, node.field_layout)
        else:
            values[node] = select(node.args[0], *arguments) if len(parts) == 2 else arguments[0]
    return _merge_bytes(values[root]) if has_spill else None


def _merge_bytes(word: Int) -> Int:
    """Return `word` as a selection of words, if it is a concatenation of selections of bytes."""
    if word.op != "fields" or not 0 <= word.lo <= word.hi < 1 << 32:
        return word
    return concatenate_bytes([extract_bits(word, 8 * index, 8) for index in range(4)], _MAX_MERGE_DEPTH)
