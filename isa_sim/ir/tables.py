"""Lookups in tables of constants."""

from isa_sim.ir.integers import Int, build_node, maximum, minimum


def build_lookup(index: Int, table: tuple[int, ...]) -> Int:
    """Return `table[index]`, with `index` clamped to the table. No entry may be negative."""
    index = minimum(maximum(index, 0), len(table) - 1)
    entries = table[index.lo : index.hi + 1]
    return build_node("lookup", (index,), min(entries), max(entries), table)
