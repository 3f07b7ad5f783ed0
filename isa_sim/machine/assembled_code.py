"""The dialect-independent representation of an assembled program."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from isa_sim.machine.effects import Step
from isa_sim.machine.evidence import EVIDENCE_GRADES, Evidence
from isa_sim.machine.launch import Launch
from isa_sim.machine.memory import Region
from isa_sim.machine.operands import Register, RegisterSlice
from isa_sim.machine.signature import Signature, ValueType
from isa_sim.support.errors import Location


class Diagnostic(NamedTuple):
    """A message about a source location."""

    location: Location
    message: str


@dataclass(eq=False)
class AssembledCode:
    """The output of an assembler: the steps, and the properties of the machine that executes them."""

    steps: list[Step]
    # Returns the registers for a storage name in a clause, or raises `Error`.
    resolve_storage: Callable[[str, Location], RegisterSlice]
    labels: dict[str, int] = field(default_factory=dict)  # the step index of each label
    wave_size: int = 1  # the number of lanes that can read each other's registers
    regions: list[Region] = field(default_factory=list)  # memory that the program itself declares
    first_address: int = 0x1000_0000  # of the first port buffer without an explicit address
    address_spacing: int = 0x100_0000
    notes: list[str] = field(default_factory=list)  # execution assumptions that the verdict must report
    active_lanes: RegisterSlice | None = None  # a mask with one bit for each lane of the wave
    compute_lane_dependence: Callable[[], bool] = lambda: False
    # Defects that refute a claim, but do not stop `run`.
    warnings: list[Diagnostic] = field(default_factory=list)
    has_read_only_loads: bool = False  # if so, each store is recorded, to check those loads against it
    has_custom_marks: bool = False  # if so, the dialect's operations read and write the access marks
    execution_mask: RegisterSlice | None = None  # with which the steps of a lockstep launch mask their lanes
    # Replaces `resolve_storage` in the debugger, if clauses cannot name the registers of the entry.
    resolve_register: Callable[[str, Location], RegisterSlice] | None = None
    launch: Launch | None = None  # if None, each row is one thread, and no memory is shared
    parameter_registers: frozenset[Register] = frozenset()  # initially equal in all threads of a launch
    # In the proof of a launch, a thread that reaches one of these steps continues at its value.
    equivalent_steps: dict[int, int] = field(default_factory=dict)
    # What the assembly text declares about its entry, and about the register with a given storage name.
    build_signature: Callable[[], Signature | None] = lambda: None
    find_register_type: Callable[[str], ValueType | None] = lambda name: None

    @property
    def lane_count(self) -> int:
        """The number of lanes that an instruction can read: those of a wave, or of a launch's warp."""
        return self.launch.warp_size if self.launch else self.wave_size

    @cached_property
    def depends_on_active_lanes(self) -> bool:
        """Whether one lane's result can depend on which other lanes are active."""
        return self.compute_lane_dependence()

    @property
    def evidence(self) -> Evidence:
        """The weakest evidence of any instruction in the program."""
        all_evidence = (operation.evidence for step in self.steps for operation in step.operations)
        return min(
            all_evidence,
            key=lambda evidence: EVIDENCE_GRADES.index(evidence.grade),
            default=Evidence(EVIDENCE_GRADES[-1]),
        )
