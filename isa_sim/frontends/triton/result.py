"""The result of the Triton front end: compiled code whose parameters have their Python names."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

from isa_sim.claims.clauses import Clause
from isa_sim.claims.port_bindings import split_set_clause
from isa_sim.dialects.base import AssemblyRequest, Dialect
from isa_sim.frontends.base import FrontendResult
from isa_sim.frontends.compilers.line_table import CompiledSource
from isa_sim.frontends.triton.compiler import CompiledKernel, KernelArgument
from isa_sim.language.source_fragment import SourceFragment
from isa_sim.machine.assembled_code import AssembledCode
from isa_sim.machine.launch_request import LaunchRequest
from isa_sim.machine.operands import Register, RegisterSlice
from isa_sim.support.errors import Error, Location, format_suggestion
from isa_sim.support.kernel_source import KernelSource

_UNUSED_REGISTER_WIDTH = 64


@dataclass(frozen=True)
class KernelLayout:
    """A compiled kernel and the names of its parameters. It holds none of Triton's objects."""

    kernel: CompiledKernel
    file_name: str  # in the `.file` directives
    location: Location  # of the kernel's definition
    # The name in the assembly text for each name in a clause, or None for a compile-time constant.
    storage_names: dict[str, str | None]

    @classmethod
    def from_arguments(
        cls, kernel: CompiledKernel, function: Any, source: KernelSource, arguments: list[KernelArgument]
    ) -> "KernelLayout":
        """Return the layout of `kernel`, which is the `@triton.jit` `function` compiled for `arguments`."""
        passed_names = [argument.name for argument in arguments if argument.type_name != "constexpr"]
        storage_names: dict[str, str | None] = dict.fromkeys(argument.name for argument in arguments)
        storage_names |= {name: f"arg{index}" for index, name in enumerate(passed_names)}
        aliases = {f"arg{index}": storage_names.get(name) for index, name in enumerate(function.arg_names)}
        return cls(
            kernel,
            function.fn.__code__.co_filename,
            source.locate_function(function),
            aliases | storage_names,
        )


@dataclass(kw_only=True)
class TritonResult(FrontendResult):
    """The assembly text of a Triton kernel, which determines the block size and the shared memory."""

    layout: KernelLayout
    # The scalar ports that are converted to their parameter's type have a register of their own.
    port_storage_names: frozenset[str] = frozenset()
    # The expressions that replace those of the user's `set` clauses, by storage name.
    converted_values: dict[str, str] = field(default_factory=dict)

    @classmethod
    def from_layout(cls, layout: KernelLayout, source: KernelSource, **fields: Any) -> "TritonResult":
        entry = SourceFragment(layout.kernel.entry, source, layout.location.line)
        return cls(
            CompiledSource(layout.kernel.text, source, layout.file_name), entry, layout=layout, **fields
        )

    def adapt_clauses(self, clauses: list[Clause]) -> list[Clause]:
        return super().adapt_clauses([self._convert_set_clause(clause) for clause in clauses])

    def _convert_set_clause(self, clause: Clause) -> Clause:
        if clause.kind != "set" or (name := split_set_clause(clause)[0].text) not in self.converted_values:
            return clause
        return Clause("set", replace(clause.body, text=f"{name} = {self.converted_values[name]}"))

    def resolve_storage_name(self, storage_name: str, at_exit: bool = False) -> str:
        return f"<{storage_name}>" if storage_name in self.port_storage_names else storage_name

    def assemble_code(self, dialect: Dialect, request: AssemblyRequest) -> AssembledCode:
        assert isinstance(self.source, CompiledSource)
        names, kernel = self.layout.storage_names, self.layout.kernel
        launch = request.launch or LaunchRequest((1, 1, 1), None, 0, self.layout.location)
        code = super().assemble_code(
            dialect,
            replace(
                request,
                target=_find_compiled_target(kernel, request),
                storage_widths={
                    compiled_name: width
                    for name, width in request.storage_widths.items()
                    if (compiled_name := names.get(name))
                },
                buffers=frozenset(filter(None, map(names.get, request.buffers))),
                input_only_storage=frozenset(),
                launch=launch._replace(block=(kernel.thread_count, 1, 1), shared_bytes=kernel.shared_bytes),
            ),
        )
        code.steps = list(self.source.locate_steps(code.steps, self.layout.location))
        # The only parameters without a value are the scratch pointers that Triton appends and does not use.
        code.notes = [note for note in code.notes if not re.fullmatch(r"with arg.* unspecified", note)]
        resolve_compiled_name = code.resolve_storage

        def resolve_parameter(name: str, location: Location) -> RegisterSlice:
            if compiled_name := names.get(name):
                return resolve_compiled_name(compiled_name, location)
            if name in names or name.strip("<>") in self.port_storage_names:
                return RegisterSlice.from_registers(Register(f"<{name.strip('<>')}>", _UNUSED_REGISTER_WIDTH))
            raise Error(f"the kernel has no parameter `{name}`", location, format_suggestion(name, names))

        code.resolve_storage, code.resolve_register = (
            resolve_parameter,
            code.resolve_register or resolve_compiled_name,
        )
        return code


def _find_compiled_target(kernel: CompiledKernel, request: AssemblyRequest) -> str:
    """Return the target of `request`, or its `a` variant, for which Triton compiles from sm_90 on."""
    specific_target = f"{request.target.rstrip('af')}a"
    return specific_target if f".target {specific_target}\n" in kernel.text else request.target
