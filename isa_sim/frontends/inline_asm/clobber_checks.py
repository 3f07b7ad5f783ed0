"""Checks an asm statement's clobber list against the hard registers and the memory that it writes."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from isa_sim.dialects.base import InlineAsmRules
from isa_sim.frontends.inline_asm.constraint_checks import Hazard, StepAccesses
from isa_sim.frontends.inline_asm.parser import AsmStatement
from isa_sim.ir.integers import ONE, Int, all_ones, equal, logical_not, select
from isa_sim.machine.assembled_code import AssembledCode
from isa_sim.machine.effects import Effects, Operation
from isa_sim.machine.evidence import EVIDENCE_GRADES, Evidence
from isa_sim.machine.operands import Register
from isa_sim.support.errors import Error, Location


def _build_exit_condition(effects: Effects, step_index: int, step_indices: Collection[int]) -> Int:
    """Return the condition under which control leaves `step_indices` after the step `step_index`."""
    return effects.build_exit_condition(
        lambda target: target not in step_indices, step_index + 1 not in step_indices
    )


@dataclass(frozen=True)
class _SaveOnEntry:
    """Copies `register` to `backup`, whose top bit prevents a second copy if the step is in a loop."""

    register: Register
    backup: Register
    evidence = Evidence(EVIDENCE_GRADES[-1])

    def apply_effects(self, effects: Effects) -> None:
        backup_value, width = effects.read_register(self.backup), self.register.width
        effects.write_register(
            self.backup,
            select(backup_value >> width, backup_value, effects.read_register(self.register) | ONE << width),
        )


@dataclass(frozen=True)
class _CompareOnExit:
    """Reports `hazard` as a fault if `register` differs from `backup` when control leaves the statement."""

    register: Register
    backup: Register
    hazard: Hazard
    step_indices: Collection[int]
    evidence = Evidence(EVIDENCE_GRADES[-1])

    def apply_effects(self, effects: Effects) -> None:
        is_restored = equal(
            effects.read_pending_value(self.register),
            effects.read_pending_value(self.backup) & all_ones(self.register.width),
        )
        is_exit = _build_exit_condition(effects, self.hazard.step_index, self.step_indices)
        condition = (
            is_exit
            & logical_not(is_restored)
            & effects.create_unspecified_value(self.hazard.compiler_choice, 1)
        )
        effects.add_fault(condition, lambda _: self.hazard.message)


@dataclass(frozen=True)
class _InvalidateOnExit:
    """Makes a clobbered `register` unspecified: the compiler may overwrite it before the next statement."""

    register: Register
    step_index: int
    step_indices: Collection[int]
    evidence = Evidence(EVIDENCE_GRADES[-1])

    def apply_effects(self, effects: Effects) -> None:
        register = self.register
        is_overwritten = effects.create_unspecified_value(
            f"the compiler uses {register.name} between two statements", 1
        )
        is_exit = _build_exit_condition(effects, self.step_index, self.step_indices)
        effects.write_register(
            register,
            effects.read_pending_value(register)
            ^ select(is_exit & is_overwritten, all_ones(register.width), 0),
        )


def _iterate_clobbered_names(
    code: AssembledCode, clobbers: Sequence[str], rules: InlineAsmRules, location: Location
) -> Iterator[str]:
    """Yield the name of each register of `code` that the list `clobbers` covers."""
    for clobber in clobbers:
        try:
            fields = code.resolve_storage(clobber.removeprefix("%"), location).fields
        except Error:  # "memory", "cc", or a register that is not emulated
            continue
        yield from (field.register.name for field in fields)
    # A pair's name can resolve to the low half alone, as `vcc` does in wave32, but a clobber covers both.
    yield from (half for half, pair_name in rules.register_pair_names.items() if pair_name in clobbers)


def check_clobbers(
    code: AssembledCode,
    step_accesses: Sequence[StepAccesses],
    statement: AsmStatement,
    step_indices: Collection[int],
    rules: InlineAsmRules,
    is_last: bool,
) -> tuple[AssembledCode, list[Hazard]]:
    """Return `code` with the checks that depend on values, and the hazards that do not.

    `step_indices` are the steps of `statement`, and `is_last` is false if another statement follows it.
    """
    steps = list(code.steps)
    hazards = list(_iterate_memory_hazards(code, step_accesses, statement, step_indices, rules))

    def append_operation(index: int, operation: Operation) -> None:
        steps[index] = steps[index].append_operation(operation)

    writing_steps: dict[Register, list[int]] = {}
    for index in sorted(step_indices):
        for register in sorted(step_accesses[index].writes, key=lambda register: register.name):
            if re.fullmatch(rules.hard_register_pattern, register.name):
                writing_steps.setdefault(register, []).append(index)
    if not writing_steps:
        return code, hazards
    entry_index = min(step_indices)
    clobbered_names = set(
        _iterate_clobbered_names(code, statement.clobbers, rules, steps[entry_index].location)
    )
    exit_indices = [
        index for index in step_indices if not set(step_accesses[index].successors) <= set(step_indices)
    ]
    for register, write_indices in writing_steps.items():
        name = rules.register_pair_names.get(register.name, register.name)
        compiler_choice = f"the compiler keeps a value in {name}"
        prefix = f'`{name}` is not in the clobber list (add "{name}", or pass `--allow clobber`)'
        if register.name in clobbered_names:
            is_reserved = re.fullmatch(rules.reserved_register_pattern, register.name)
            for index in () if is_last or is_reserved else exit_indices:
                append_operation(index, _InvalidateOnExit(register, index, step_indices))
        elif len(write_indices) > 1 and re.fullmatch(rules.restorable_register_pattern, register.name):
            backup_name = f"{register.name} before step {entry_index}"
            backup = Register(backup_name, register.width + 1, register.uniform, 0)
            append_operation(entry_index, _SaveOnEntry(register, backup))
            message = f"{prefix}, and it is not restored when the statement ends"
            for index in exit_indices:
                hazard = Hazard(index, steps[index].location, compiler_choice, message)
                append_operation(index, _CompareOnExit(register, backup, hazard, step_indices))
        else:
            hazards += [
                Hazard(index, steps[index].location, compiler_choice, f"{prefix}, and it is written")
                for index in write_indices
            ]
    return replace(code, steps=steps), list(dict.fromkeys(hazards))


def _iterate_memory_hazards(
    code: AssembledCode,
    step_accesses: Sequence[StepAccesses],
    statement: AsmStatement,
    step_indices: Collection[int],
    rules: InlineAsmRules,
) -> Iterator[Hazard]:
    """Yield a hazard for each store in `step_indices`, unless `statement` declares that it writes memory.

    nvcc and clang assume that a volatile statement can write memory, regardless of its clobber list.
    """
    if statement.is_volatile or "memory" in statement.clobbers:
        return
    for index in sorted(step_indices):
        step = code.steps[index]
        is_private_store = code.regions and re.search(rules.private_store_pattern, step.text)
        if step_accesses[index].has_store and not is_private_store:
            message = (
                'the compiler assumes that this statement does not write memory (add "memory" to its clobber '
                "list, or pass `--allow clobber`), and memory is written"
            )
            yield Hazard(index, step.location, "the compiler reorders or removes the store", message)
