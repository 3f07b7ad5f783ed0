"""Finds the assembler's choices that span basic blocks, such as fusing a multiply with a later add.

A block's inputs are plain register variables without producer annotations, so block-local evaluation misses
those choices.
"""

import contextlib
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from isa_sim.ir.integers import (
    ONE,
    Int,
    Variable,
    build_constant,
    build_load,
    build_variable,
    disjoin,
    less_than,
    select,
)
from isa_sim.machine.assembled_code import AssembledCode
from isa_sim.machine.cfg import can_fall_through
from isa_sim.machine.effects import Effects, Environment
from isa_sim.machine.evidence import EVIDENCE_GRADES, Evidence
from isa_sim.machine.memory import MemoryLayout
from isa_sim.machine.operands import Register, RegisterSlice
from isa_sim.runtime.basic_blocks import BasicBlock, get_register_variable
from isa_sim.support.errors import Error

_NAN_CHOICES = re.compile("without NaN|NaN payload")  # the names of the choices that matter only for a NaN


@dataclass(frozen=True)
class _UnspecifiedResult:
    """An operation that taints its step's results by XORing them with an unspecified value of default 0.

    With `requires_nan`, it does so only if the step reads or writes an f32 NaN.
    """

    reason: str
    requires_nan: bool
    evidence = Evidence(EVIDENCE_GRADES[-1])

    def apply_effects(self, effects: Effects) -> None:
        words = [*effects.reads.values(), *effects.writes.values()]
        is_enabled = disjoin(map(_is_f32_nan, words)) if self.requires_nan else ONE
        for register, value in effects.writes.items():
            changed_bits = effects.create_unspecified_value(self.reason, register.width)
            effects.writes[register] = value ^ select(is_enabled, changed_bits, 0)


def _is_f32_nan(word: Int) -> Int:
    return less_than(build_constant(0x7F80_0000), word & 0x7FFF_FFFF)


class _ForwardingMemory:
    """A `ByteMemory` in which a load returns the last value stored at the same offset expression."""

    def __init__(self) -> None:
        self._stored_values: dict[tuple[Int, int], Int] = {}

    def read_bytes(self, offset: Int, size: int, lane: Int | None = None) -> Int:
        return self._stored_values.get((offset, size), build_load(offset, size))

    def write_bytes(self, offset: Int, size: int, value: Int, enabled: Int) -> None:
        self._stored_values[offset, size] = value


def may_have_producer(values: Iterable[Int]) -> bool:
    """Return whether any of `values` may be an annotated result that has not been rounded since."""
    worklist, visited = list(values), set[Int]()
    while worklist:
        if (node := worklist.pop()).op == "annotated" and node.data:
            return True
        if node not in visited and node.width > 1:  # a condition carries no magnitude
            visited.add(node)
            worklist += [arg for arg in node.args if isinstance(arg, Int)]  # a rounding has a new annotation
    return False


def taint_cross_block_choices(
    code: AssembledCode,
    layout: MemoryLayout,
    blocks: Mapping[int, BasicBlock],
    constants: Mapping[Register, int],
) -> AssembledCode:
    """Return `code` with tainted results for each step that may be fused with a step of another block."""
    results = [value for block in blocks.values() for value in block.registers.values()]
    results += [value for block in blocks.values() for _, _, value, _ in block.stores]
    if len(blocks) == 1 or not may_have_producer(results):
        return code
    local_choices = _collect_choices(code, layout, constants, blocks)
    steps = list(code.steps)
    for index, choices in _collect_choices(code, layout, constants, None).items():
        if cross_block_choices := choices - local_choices[index]:
            is_f32 = bool(re.search(r"\.f32\s", steps[index].text)) and "cvt." not in steps[index].text
            requires_nan = is_f32 and all(map(_NAN_CHOICES.search, cross_block_choices))
            operation = _UnspecifiedResult(next(iter(cross_block_choices)).partition(": ")[2], requires_nan)
            steps[index] = steps[index].append_operation(operation)
    return code if steps == code.steps else replace(code, steps=steps)


def _collect_choices(
    code: AssembledCode,
    layout: MemoryLayout,
    constants: Mapping[Register, int],
    blocks: Mapping[int, BasicBlock] | None,
) -> dict[int, Counter[str]]:
    """Return the names of the unspecified values that each step of `code` introduces.

    With `blocks`, each block starts with symbolic values. Otherwise values flow along every jump, in two
    passes so that they also reach the next iteration of a loop.
    """

    def get_initial_value(register: Register) -> Int:
        return (
            build_constant(constants[register]) if register in constants else get_register_variable(register)
        )

    def merge_registers(
        jump_values: dict[Register, Int], fallthrough_values: dict[Register, Int]
    ) -> dict[Register, Int]:
        is_taken, merged = build_variable(Variable(f"path {next(path_numbers)}", 1)), {}
        for register in jump_values | fallthrough_values:
            taken, fallthrough = (
                values[register] if register in values else get_initial_value(register)
                for values in (jump_values, fallthrough_values)
            )
            merged[register] = taken if taken is fallthrough else select(is_taken, taken, fallthrough)
        return merged

    environment, memory = (
        Environment(get_initial_value, layout, code.lane_count, code.launch),
        _ForwardingMemory(),
    )
    choices: dict[int, Counter[str]] = defaultdict(Counter)
    incoming: dict[int, list[dict[Register, Int]]] = defaultdict(list)
    path_numbers = itertools.count()
    for _ in range(1 if blocks else 2):
        registers: dict[Register, Int] | None = {}
        for index, step in enumerate(code.steps):
            if blocks and index in blocks:
                registers, memory = {}, _ForwardingMemory()
            for jump_values in incoming.pop(index, ()):
                registers = jump_values if registers is None else merge_registers(jump_values, registers)
            if registers is None:  # unreachable
                continue
            environment.unspecified_counts.clear()
            with contextlib.suppress(Error):  # it is reported if execution reaches the step
                # A guard that is constant in the first iterations may vary in later ones.
                guard = step.guard and RegisterSlice.from_registers(Register(f"<guard {index}>", 1))
                effects = Effects(environment, replace(step, guard=guard), registers, memory)
                effects.commit_writes()
                choices[index] |= environment.unspecified_counts
                for _, target in () if blocks else effects.jumps:
                    incoming[target].append(dict(registers))
                if not can_fall_through(effects.jumps):
                    registers = None
        if not any(0 <= target < len(code.steps) for target in incoming):  # there is no backward jump
            break
    return choices
