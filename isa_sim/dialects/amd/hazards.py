"""Finds missing waits, and turns each into a fault on the execution paths that omit it.

A rule is a nondeterministic automaton whose states are called tokens. An instruction creates tokens, such as
"v2 is being loaded", and each later instruction advances, removes or violates them. A search of the control
flow graph finds the violations. Each token that can lead to a violation is then assigned a hidden flag
register, so that the fault is raised only on a path that is executed.
"""

from __future__ import annotations

import bisect
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from isa_sim.dialects.amd.register_usage import StepUsage
from isa_sim.ir.integers import ONE, ZERO, Int
from isa_sim.machine.assembled_code import Diagnostic
from isa_sim.machine.effects import END, Effects, Step
from isa_sim.machine.evidence import EVIDENCE_GRADES, Evidence
from isa_sim.machine.operands import Register

_COUNTERS_OF_WAITCNT = ("vmcnt", "lgkmcnt")


class Violation(NamedTuple):
    """A missing wait. `wait` is a counter name, an `s_wait_alu` field, `s_nop`, or a whole instruction."""

    wait: str
    amount: int  # the counter's limit, or the number of missing wait states
    reason: str


class HazardToken(Protocol):
    """An immutable, hashable state of a rule."""

    def advance_state(self, usage: StepUsage) -> Violation | Iterable[HazardToken]:
        """Return the tokens that replace this one after the step `usage`, or the step's violation."""

    def check_exit(self) -> Violation | None:
        """Return the violation, if any, at a return or at the end of an asm statement."""


class HazardRule(Protocol):
    """A dependency that the hardware does not enforce, expressed as the tokens that each step creates."""

    def create_tokens(self, usage: StepUsage) -> Iterable[HazardToken]: ...


def format_registers(registers: Iterable[Register]) -> str:
    """Return the lowest name in `registers`, or `vcc` or `exec` if both of its halves are present."""
    names = {register.name for register in registers}
    lowest_name = min(names, key=lambda name: (len(name), name))
    return lowest_name.removesuffix("_hi") if lowest_name.replace("_hi", "_lo") in names else lowest_name


def format_waits(violations: Iterable[Violation], generation: int) -> str:
    """Return the text of the instructions that resolve all `violations`."""
    alu_wait = "s_wait_alu" if generation >= 12 else "s_waitcnt_depctr"
    counts: dict[str, int] = {}
    for wait, count, _ in sorted(violations, reverse=True):
        counts[wait] = (max if wait == "s_nop" else min)(count, counts.get(wait, count))
    combined: dict[str, list[str]] = defaultdict(list)
    for wait, count in counts.items():
        if wait in _COUNTERS_OF_WAITCNT or wait.startswith("depctr_"):
            combined["s_waitcnt" if wait in _COUNTERS_OF_WAITCNT else alu_wait].append(f"{wait}({count})")
        elif wait == "vscnt":
            combined["s_waitcnt_vscnt"].append(f"null, {count:#x}")
        elif wait.endswith("cnt"):
            combined[f"s_wait_{wait}"].append(f"{count:#x}")
        else:
            combined[wait] += [str(count - 1)] * (wait == "s_nop")
    return " and ".join(f"`{' '.join([mnemonic, *operands])}`" for mnemonic, operands in combined.items())


@dataclass
class _WaitCheck:
    """An operation that applies the token transitions of one step to the flag registers and adds faults.

    An unspecified bit enables each fault, because the pending operation may complete in time. `run` assumes
    that it does.
    """

    end_index: int  # the index after the step's asm statement, or the step count outside one
    is_last: bool
    created: list[Register] = field(default_factory=list)
    transitions: list[tuple[Register, list[Register]]] = field(default_factory=list)
    faults: list[tuple[Register, str]] = field(default_factory=list)
    exit_faults: list[tuple[Register, str]] = field(default_factory=list)
    evidence = Evidence(EVIDENCE_GRADES[-1])

    def apply_effects(self, effects: Effects) -> None:
        next_values = {source: ZERO for source, _ in self.transitions}
        for source, destinations in self.transitions:
            for destination in destinations:
                next_values[destination] = next_values.get(destination, ZERO) | effects.read_register(source)
        next_values |= dict.fromkeys(self.created, ONE)
        for register, value in next_values.items():
            effects.write_register(register, value)
        conditions = [(effects.read_register(register), message) for register, message in self.faults]
        exit_condition = self._build_exit_condition(effects) if self.exit_faults else ZERO
        conditions += [
            (next_values[register] & exit_condition, message) for register, message in self.exit_faults
        ]
        if conditions:
            is_late = effects.create_unspecified_value("whether the missing wait matters", 1)
            for condition, message in conditions:
                effects.add_fault(condition & is_late, lambda _, message=message: message)  # type: ignore[misc]

    def _build_exit_condition(self, effects: Effects) -> Int:
        return effects.build_exit_condition(lambda target: not END < target < self.end_index, self.is_last)


class HazardAnalysis:
    """Propagates tokens through the control flow graph, and records the violations of each step.

    `successors` lists the step indices that can follow each step; `len(usages)` is the end of the code.
    Tokens can be pending there, unless the code returns or `is_inline_asm` is true.
    """

    def __init__(
        self,
        usages: Sequence[StepUsage],
        successors: Sequence[Sequence[int]],
        rules: Sequence[HazardRule],
        entry_tokens: Sequence[HazardToken],
        is_inline_asm: bool,
    ) -> None:
        self._usages, self._entry_tokens = usages, entry_tokens
        self._created_tokens = [
            [token for rule in rules for token in rule.create_tokens(usage)] for usage in usages
        ]
        self._transitions: list[dict[HazardToken, list[HazardToken]]] = [{} for _ in usages]
        self._violations: dict[int, dict[HazardToken, Violation]] = defaultdict(dict)
        self._exit_violations: dict[int, dict[HazardToken, Violation]] = defaultdict(dict)
        statement_starts = [index for index, usage in enumerate(usages) if usage.starts_statement] + [
            len(usages)
        ]
        self._end_indices = [
            statement_starts[bisect.bisect_right(statement_starts, index)] for index in range(len(usages))
        ]
        pending = [(0, token) for token in entry_tokens if usages]

        def propagate_tokens(index: int, tokens: Sequence[HazardToken]) -> None:
            for token in tokens:
                for successor in successors[index]:
                    if successor < len(usages):
                        pending.append((successor, token))
                    if successor >= self._end_indices[index] and (is_inline_asm or usages[index].is_return):
                        violation = token.check_exit()
                        if violation:
                            self._exit_violations[index][token] = violation

        for index, tokens in enumerate(self._created_tokens):
            propagate_tokens(index, tokens)
        while pending:
            index, token = pending.pop()
            if token not in self._transitions[index]:
                result = token.advance_state(usages[index])
                if isinstance(result, Violation):
                    self._violations[index][token], result = result, ()
                self._transitions[index][token] = list(result)
                propagate_tokens(index, self._transitions[index][token])

    def instrument_steps(self) -> tuple[list[Step], list[Diagnostic]]:
        """Return the steps with their checks, and a warning for each step with a missing wait on a path."""
        flags, steps, warnings = self._allocate_flags(), [], []
        # If there is inline assembly, its author may be responsible. The first step may be synthetic.
        compilers = {usage.compiler for usage in self._usages[1:]}
        compiler = compilers.pop() if len(compilers) == 1 else None
        for index, usage in enumerate(self._usages):
            check = _WaitCheck(self._end_indices[index], index + 1 == self._end_indices[index])
            check.created = [flags[token] for token in self._created_tokens[index] if token in flags]
            check.transitions = [
                (flags[token], [flags[result] for result in results if result in flags])
                for token, results in self._transitions[index].items()
                if token in flags
            ]
            is_terminator = "leaves" in usage.bundle[0].instruction.form.encoding
            for faults, violations, position in (
                (check.faults, self._violations.get(index), "before this instruction"),
                (
                    check.exit_faults,
                    self._exit_violations.get(index),
                    "before this instruction" if is_terminator else "at the end",
                ),
            ):
                if violations:
                    messages = _format_messages(
                        violations, position, compiler, usage.registers.features["gen"]
                    )
                    faults += [(flags[token], message) for token, message in messages.items()]
                    warnings.append(Diagnostic(usage.step.location, f"{faults[0][1]} in `{usage.step.text}`"))
            is_needed = check.created or check.transitions
            steps.append(usage.step.append_operation(check) if is_needed else usage.step)
        return steps, warnings

    def _allocate_flags(self) -> dict[HazardToken, Register]:
        """Return a flag register for each token that is violated or can transition to a violated token."""
        groups = (*self._violations.values(), *self._exit_violations.values())
        tracked = list(dict.fromkeys(token for violations in groups for token in violations))
        predecessors: dict[HazardToken, dict[HazardToken, None]] = defaultdict(dict)
        for transitions in self._transitions if tracked else ():
            for token, results in transitions.items():
                for result in results:
                    predecessors[result][token] = None
        flags: dict[HazardToken, Register] = {}
        for token in tracked:
            if token not in flags:
                flags[token] = Register(f"<wait {len(flags)}>", 1, True, int(token in self._entry_tokens))
                tracked += predecessors[token]
        return flags


def _format_messages(
    violations: Mapping[HazardToken, Violation], position: str, compiler: str | None, generation: int
) -> dict[HazardToken, str]:
    origin = f"; {compiler} generated this code without the wait" if compiler else ""
    advice = (
        f"insert {format_waits(violations.values(), generation)} {position} (or pass `--allow missing-wait`)"
    )
    return {
        token: f"missing wait: {advice}; {violation.reason}{origin}"
        for token, violation in violations.items()
    }
