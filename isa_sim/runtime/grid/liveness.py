"""Removes the register writes of basic blocks that no store, fault, branch or request depends on."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import reduce
from operator import or_

from isa_sim.ir.graph import Node, sort_topologically
from isa_sim.ir.integers import Int
from isa_sim.machine import cfg
from isa_sim.machine.operands import Register
from isa_sim.runtime.basic_blocks import BasicBlock, RegisterVariable, build_block_graph

_LOADED = 1  # in a set of dependencies; each register has one of the higher bits


class Liveness:
    """The live registers of `blocks`. A block's `roots` are needed, and `kept_registers` are always live."""

    def __init__(
        self,
        blocks: Mapping[int, BasicBlock],
        roots: Mapping[int, Sequence[Int]],
        kept_registers: Collection[Register],
        end_index: int,
    ) -> None:
        self._blocks = blocks
        self._bits: dict[Register, int] = defaultdict(lambda: 2 << len(self._bits))
        self._dependencies: dict[Node, int] = {}
        self._kept_set = reduce(or_, (self._bits[register] for register in kept_registers), 0)
        for block in blocks.values():
            self._collect_dependencies(block.registers.values())
        root_sets = {start: self._collect_dependencies(nodes) for start, nodes in roots.items()}

        def compute_live_in(start: int, successor_sets: list[int]) -> int:
            live_out, read_set, written_set = reduce(or_, successor_sets, self._kept_set), root_sets[start], 0
            for register, value in blocks[start].registers.items():
                if live_out & self._bits[register]:
                    read_set |= self._dependencies[value]
                    written_set |= self._bits[register]
            return live_out & ~written_set | read_set

        empty_sets = dict.fromkeys((*blocks, end_index), 0)
        self._live_in = cfg.solve_backward_dataflow(build_block_graph(blocks), empty_sets, compute_live_in)

    def _collect_dependencies(self, roots: Iterable[Int]) -> int:
        """Record the dependencies of all nodes of `roots`, and return their union."""
        roots, dependencies = list(roots), self._dependencies
        for node in sort_topologically(roots, dependencies):
            bits = self._bits[node.data.register] if isinstance(node.data, RegisterVariable) else 0
            for arg in node.args:
                bits |= dependencies[arg]
            dependencies[node] = bits | _LOADED * (node.op == "load")
        return reduce(or_, (dependencies[root] for root in roots), 0)

    def list_live_in_registers(self, start: int) -> list[Register]:
        return [register for register, bit in self._bits.items() if self._live_in[start] & bit]

    def find_live_writes(self, start: int) -> dict[Register, Int]:
        """Return the writes of the block at `start` to the registers that are live at its exit."""
        block = self._blocks[start]
        live_out = reduce(or_, (self._live_in[successor] for successor in block.successors), self._kept_set)
        return {
            register: value for register, value in block.registers.items() if live_out & self._bits[register]
        }

    def is_loaded_value_live(self, start: int) -> bool:
        """Return whether the block at `start` leaves a value that depends on a load in a live register."""
        return any(self._dependencies[value] & _LOADED for value in self.find_live_writes(start).values())
