"""The result of a front end that runs a compiler."""

from dataclasses import dataclass, replace

from isa_sim.claims.clauses import Clauses
from isa_sim.dialects.base import AssemblyRequest, Dialect
from isa_sim.frontends.base import FrontendResult
from isa_sim.frontends.compilers.compiled_asm import CompiledAsmChecker, PreprocessedSource
from isa_sim.frontends.compilers.line_table import CompiledSource
from isa_sim.frontends.inline_asm.constraint_checks import Hazard, add_hazard_faults, get_enabled_checks
from isa_sim.machine.assembled_code import AssembledCode
from isa_sim.support.errors import Location


@dataclass(kw_only=True)
class CompilerResult(FrontendResult):
    """A compiler's assembly output, with the preprocessed source that holds its asm constraints."""

    preprocessed: PreprocessedSource | None  # None if the output has no asm statement
    clauses: Clauses
    entry_location: Location | None = None  # for the steps that precede the first line of the user's file

    def assemble_code(self, dialect: Dialect, request: AssemblyRequest) -> AssembledCode:
        """Assemble the output, and check the constraints of the asm statements that the entry reaches.

        Correct output does not imply correct constraints: another call site gets other registers.
        """
        assert isinstance(self.source, CompiledSource)
        code, checks = super().assemble_code(dialect, request), get_enabled_checks(self.clauses)
        code.steps = list(self.source.locate_steps(code.steps, self.entry_location))
        hazards: list[Hazard] = []
        if request.launch and code.launch:  # an isolated statement has no `.reqntid` directive
            request = replace(request, launch=request.launch._replace(block=code.launch.block))
        if checks and self.preprocessed:
            checker = CompiledAsmChecker(self.preprocessed, self.clauses, dialect, request)
            hazards += checker.iterate_hazards(self.source, code)
        self.hazards = hazards
        return add_hazard_faults(code, hazards, checks)
