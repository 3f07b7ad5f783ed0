"""The registers that a step reads and writes. Implicit accesses, such as to EXEC, come from its spec's IR."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from isa_sim.dialects.amd.binding import BoundOperand
from isa_sim.dialects.amd.instructions import BoundInstruction
from isa_sim.dialects.amd.registers import RegisterFile
from isa_sim.dialects.amd.wait_operands import decode_wait_limits
from isa_sim.ir.bits import extract_bits
from isa_sim.ir.graph import sort_topologically
from isa_sim.ir.integers import Int, Variable, build_variable
from isa_sim.ir.lane_masks import build_ballot
from isa_sim.language.expressions import Scope
from isa_sim.machine import cfg
from isa_sim.machine.effects import END, Effects, Environment, Step
from isa_sim.machine.launch import PLAIN_ACCESS, AccessMode
from isa_sim.machine.memory import MemoryLayout, SymbolicMemory
from isa_sim.machine.operands import Immediate, Register, RegisterSlice
from isa_sim.support.errors import Error

RegisterSet = frozenset[Register]
_VECTOR_MEMORY_PREFIXES = ("flat_", "global_", "scratch_", "buffer_")


def collect_registers(operands: Sequence[BoundOperand]) -> RegisterSet:
    """Return the registers that `operands` name, excluding fixed registers such as `null`."""
    registers = (
        register
        for operand in operands
        if operand.register_range
        for register in operand.register_range.registers
    )
    return frozenset(register for register in registers if not register.is_fixed)


def _has_wide_scope(policy: Scope) -> bool:
    """Return whether the cache `policy` has a wider scope than one compute unit."""
    return policy.get("scope", "SCOPE_CU") != "SCOPE_CU" or any(map(policy.get, ("glc", "sc0", "sc1")))


class _Probe(Effects):
    """Evaluates one step on symbolic registers, with EXEC built from one symbolic bit in each lane."""

    def __init__(self, step: Step, registers: RegisterFile) -> None:
        active = build_ballot(build_variable(Variable("active", 1)), registers.wave_size)
        state = {
            field.register: extract_bits(active, offset, 32)
            for field, offset in registers.state["exec"].iter_field_offsets()
        }

        def create_variable(register: Register) -> Int:
            return build_variable(Variable(register.name, register.width, uniform=register.uniform))

        self.memory_operands: list[Int] = []
        environment = Environment(create_variable, MemoryLayout([]), registers.wave_size)
        super().__init__(
            environment, step, state, SymbolicMemory(lambda _: build_variable(Variable("byte", 8)))
        )

    def store_memory(
        self,
        address: Int,
        size: int,
        alignment: int,
        value: Int,
        enabled: Int,
        mode: AccessMode = PLAIN_ACCESS,
    ) -> None:
        self.memory_operands += [address, value, enabled]


def _run_probe(step: Step, registers: RegisterFile) -> _Probe | None:
    """Return the symbolic effects of `step`, or None if its evaluation raises an error."""
    try:
        return _Probe(step, registers)
    except Error:  # execution reports the error if the actual operand values also cause it
        return None


@dataclass(eq=False)
class StepUsage:
    """A step with the registers that it accesses and the execution unit that runs it.

    The unit is derived from the mnemonic's prefix, so user-defined instructions are classified too.
    """

    step: Step
    bundle: Sequence[BoundInstruction]
    registers: RegisterFile
    starts_statement: bool  # whether this is the first step of an asm statement
    probe_cache: dict[Hashable, Effects | None]  # shared by the steps of a program
    indirect_targets: Sequence[int] = ()  # the steps that a call or a return can jump to
    compiler: str | None = None  # the name of the compiler that generated the step, if one did

    def list_successors(self, index: int, end_index: int) -> list[int]:
        """Return the steps that can follow this one, which is at `index`. `end_index` ends the program."""
        labels = [operand.base_operand for operand in self.operands if operand.spec.type == "label"]
        targets = [*self.indirect_targets, *(label.value for label in labels if isinstance(label, Immediate))]
        falls_through = not (self.indirect_targets or "leaves" in self.bundle[0].instruction.form.encoding)
        return cfg.list_successors(index, targets, falls_through, end_index)

    @cached_property
    def mnemonic(self) -> str:
        return self.bundle[0].instruction.form.mnemonic

    @cached_property
    def wait_limits(self) -> dict[str, int]:
        """The limit for each counter that the step waits for."""
        operand = self.operands[-1].base_operand if self.operands else None
        if not isinstance(operand, Immediate):
            return {}
        return decode_wait_limits(self.mnemonic, operand.value, self.registers.features)

    @cached_property
    def is_vector_alu(self) -> bool:
        return self.mnemonic.startswith("v_")

    @cached_property
    def is_scalar(self) -> bool:
        return self.mnemonic.startswith("s_")

    @cached_property
    def is_vector_memory(self) -> bool:
        """Whether it is a vector memory instruction other than a prefetch, which no wait counter counts."""
        return self.mnemonic.startswith(_VECTOR_MEMORY_PREFIXES) and "_prefetch_" not in self.mnemonic

    @cached_property
    def is_scalar_load(self) -> bool:
        return self.mnemonic.startswith(("s_load_", "s_buffer_load_"))

    @cached_property
    def is_global_access(self) -> bool:
        """Whether it is a vector load, store or atomic that can access global memory."""
        return self.is_vector_memory and bool(self.operands) and not self.mnemonic.startswith("scratch_")

    @cached_property
    def is_store(self) -> bool:
        """Whether it is a store or an atomic."""
        return not self.is_lds_copy and "store" in self.bundle[0].instruction.form.referenced_names

    @cached_property
    def needs_launch(self) -> bool:
        """Whether the spec requires a launch, as it does for each access to LDS."""
        return bool(self.bundle[0].instruction.form.scope.get("needs_launch"))

    @cached_property
    def is_lds_copy(self) -> bool:
        return self.is_vector_memory and self.needs_launch

    @cached_property
    def is_barrier_arrival(self) -> bool:
        return self.mnemonic in ("s_barrier", "s_barrier_signal")

    @cached_property
    def is_barrier_wait(self) -> bool:
        return self.mnemonic in ("s_barrier", "s_barrier_wait")

    @cached_property
    def is_invalidation(self) -> bool:
        """Whether it invalidates the vector cache that is nearest to the wave."""
        if self.mnemonic in ("global_inv", "global_wbinv", "buffer_inv"):
            return _has_wide_scope(self.bundle[0].operation.options)
        return self.mnemonic in ("buffer_gl0_inv", "buffer_wbinvl1", "buffer_wbinvl1_vol")

    @cached_property
    def bypasses_cache(self) -> bool:
        """Whether the cache policy of this load makes it coherent with the other waves of the block."""
        return _has_wide_scope(self.bundle[0].operation.options.get("cache", {}))

    @cached_property
    def loaded_half(self) -> int | None:
        """The half of the destination that a d16 load writes: 0 for low and 1 for high."""
        is_half_load = "_d16" in self.mnemonic and self.explicit_writes
        return int("_d16_hi" in self.mnemonic) if is_half_load else None

    @cached_property
    def source_registers(self) -> RegisterSet:
        """The registers of the explicit operands that are not also destinations."""
        return collect_registers([operand for operand in self.operands if not operand.spec.writes])

    @cached_property
    def is_return(self) -> bool:
        """Whether the step returns from the entry."""
        has_address = any("return" in operand.spec.qualifiers for operand in self.operands)
        return has_address and set(self.indirect_targets) <= {END}

    @cached_property
    def operands(self) -> list[BoundOperand]:
        return [operand for instruction in self.bundle for operand in instruction.operands]

    @cached_property
    def explicit_reads(self) -> RegisterSet:
        return collect_registers([operand for operand in self.operands if operand.spec.reads])

    @cached_property
    def explicit_writes(self) -> RegisterSet:
        return collect_registers([operand for operand in self.operands if operand.spec.writes])

    @cached_property
    def reads(self) -> RegisterSet:
        """The source registers and, for a scalar instruction, the state registers that its body reads."""
        return (
            self.explicit_reads | self._find_state_registers("state")
            if self.is_scalar
            else self.explicit_reads
        )

    @cached_property
    def writes(self) -> RegisterSet:
        """The destination registers and the state registers that the body writes."""
        return self.explicit_writes | self._find_state_registers("set_state")

    def depends_on_other_lanes(self) -> bool:
        """Return whether a result can depend on the registers or the EXEC bit of another lane."""
        if (probe := _run_probe(self.step, self.registers)) is None:
            return True
        results = [*probe.writes.values(), *probe.memory_operands]
        results += [condition for condition, _ in probe.jumps] + [fault.condition for fault in probe.faults]
        results += [access[1] for access in probe.accesses]
        return any(node.op == "from_lane" for node in sort_topologically(results))

    def _find_state_registers(self, intrinsic_name: str) -> RegisterSet:
        """Return the scalar registers accessed through `intrinsic_name`, which is `state` or `set_state`."""
        result: set[Register] = set()
        for operation in (instruction.operation for instruction in self.bundle):
            if intrinsic_name not in operation.form.referenced_names:
                continue
            # Scratch registers replace the operands, so one evaluation serves every instruction of a form.
            operands = tuple(
                operand
                if spec.type == "label" or spec.qualifiers & {"hwreg", "immediate"}
                else RegisterSlice.from_registers(Register(f"<{spec.name}>", spec.width))
                for spec, operand in zip(operation.form.operand_specs, operation.operands, strict=True)
            )
            key = (operation.form, operands, repr(operation.options))
            if key not in self.probe_cache:
                step = replace(self.step, operations=(replace(operation, operands=operands),))
                self.probe_cache[key] = _run_probe(step, self.registers)
            if probe := self.probe_cache[key]:
                accessed = probe.reads if intrinsic_name == "state" else probe.writes
                result.update(register for register in accessed if register.uniform)
        return frozenset(result)
