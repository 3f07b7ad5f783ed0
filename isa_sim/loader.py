"""Loads source text and clauses into assembled code and port bindings. Nothing is executed."""

import copy
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from isa_sim import dialects
from isa_sim.claims.allowed_checks import parse_allowed_checks
from isa_sim.claims.clauses import MAXIMIZE_KIND, Clause, ClauseArguments, Clauses
from isa_sim.claims.custom_formats import parse_custom_formats
from isa_sim.claims.format_assumptions import iter_format_assumptions
from isa_sim.claims.launch_clause import parse_launch_clause
from isa_sim.claims.port_bindings import PortBindings, split_set_clause
from isa_sim.claims.port_inference.completion import PortCompleter
from isa_sim.claims.ports import Port, parse_port
from isa_sim.dialects.base import AssemblyRequest
from isa_sim.frontends import detection
from isa_sim.frontends.base import FrontendResult
from isa_sim.frontends.pasted.markup import clean_source
from isa_sim.frontends.triton import reject_unselected_kernel
from isa_sim.language.source_fragment import SourceFragment
from isa_sim.machine.launch_request import LaunchRequest
from isa_sim.machine.signature import ValueType, combine_types
from isa_sim.numbers.float_mode import use_default_float_mode
from isa_sim.specs.catalog import Catalog
from isa_sim.specs.spec_file import SpecFile
from isa_sim.support.errors import Error, locate_errors
from isa_sim.support.kernel_source import KernelSource
from isa_sim.support.source import Source


class LoadedProgram:
    """A program's assembled `code`, and the `bindings` of its ports to registers and memory.

    Args:
        source: The program's text, with its `//@` clauses.
        extra_clauses: Clauses from flags or keyword arguments, by kind.
        directory: The base of the relative paths in `source`. If it is None, no other file is read and no
            compiler is started.

    Raises:
        Error: The source, a clause or a spec file is invalid.
    """

    @use_default_float_mode
    def __init__(
        self, source: Source, extra_clauses: ClauseArguments | None = None, directory: Path | None = None
    ) -> None:
        source = clean_source(source)
        self.source, self.name, self.text = source, source.program_name, source.text
        reject_unselected_kernel(source)
        self.clauses = Clauses(source, extra_clauses)
        self._arguments = (
            source,
            {key: copy.copy(item) for key, item in (extra_clauses or {}).items()},
            directory,
        )
        target = self._find_target()
        self.target = target.text
        custom_specs = self._load_custom_specs(directory)
        with locate_errors(target.location):
            self.dialect, catalog = dialects.resolve_target(self.target, custom_specs)

        formats = parse_custom_formats(self.clauses)
        ports = [parse_port(clause, formats) for clause in self.clauses.get_by_kind("in", "out")]
        _check_unique_names(ports, set(formats))
        if (launch := parse_launch_clause(self.clauses)) and not self.dialect.supports_launch:
            message = (
                f"`launch` is supported only for GPU targets (sm_* and gfx*), got target `{self.target}`"
            )
            raise Error(message, launch.location)
        self.flag_clauses = [item for item in self.clauses.all if item.body.source.name == f"--{item.kind}"]
        completer = PortCompleter(self.clauses, ports, formats)
        if isinstance(source, KernelSource) and directory and completer.needs_parameter_names:
            from isa_sim.frontends.triton.signature import read_kernel_signature

            completer.complete_ports(read_kernel_signature(source, self.clauses))
        ports = completer.ports
        storage_names = [*self._compute_storage_widths(ports, str), *completer.list_positional_names()]
        self.frontend_result = detection.translate_source(
            source, self.clauses, self.target, storage_names, directory, ports
        )
        if dialect_name := self.frontend_result.dialect_name:
            with locate_errors(target.location):
                self.dialect, catalog = dialects.resolve_target(self.target, custom_specs, dialect_name)
        ports = self._complete_ports(completer, catalog, launch)
        self.clauses.all = self.frontend_result.adapt_clauses(self.clauses.all)
        ports = [_resolve_storage_names(port, self.frontend_result) for port in ports]
        request = replace(self._build_request(catalog, ports), launch=launch)
        self.code = self.frontend_result.assemble_code(self.dialect, request)
        if self.code.launch:
            _check_output_buffers(ports)
        self.code.notes += [*self.frontend_result.notes, *completer.notes]
        self.clauses.all += iter_format_assumptions(ports)
        self.bindings = PortBindings(self.code, self.clauses, ports, formats)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the constructor's arguments. `source` holds everything that was read or compiled."""
        return type(self), self._arguments

    def __copy__(self) -> Self:
        duplicate = object.__new__(type(self))
        vars(duplicate).update(vars(self))
        return duplicate

    def __deepcopy__(self, memo: object) -> Self:
        return self.__copy__()  # a loaded program is immutable

    def _complete_ports(
        self, completer: PortCompleter, catalog: Catalog, launch: LaunchRequest | None
    ) -> list[Port]:
        """Return the ports of `completer`, with what the signature or the assembly text determines."""
        result = self.frontend_result
        if not completer.is_complete and result.read_signature and completer.needs_source_signature:
            completer.complete_ports(result.read_signature())
        if not completer.is_complete and completer.has_omissions:
            self._complete_assembly_ports(completer, catalog, launch)
        if self.clauses.get_by_kind(MAXIMIZE_KIND):  # other commands need the inferred clauses in its place
            clauses = (clause for clause in self.clauses.all if clause.kind != MAXIMIZE_KIND)
            self.flag_clauses = [clause for clause in clauses if clause.body.source is not self.source]
        return completer.ports

    def _complete_assembly_ports(
        self, completer: PortCompleter, catalog: Catalog, launch: LaunchRequest | None
    ) -> None:
        """Complete the ports with the declarations of the assembly text. Only PTX declares types."""
        if self.dialect.name != "ptx":
            completer.complete_ports(None)
            return
        result = self.frontend_result
        ports = [_resolve_storage_names(port, result) for port in completer.ports]
        code = result.assemble_code(self.dialect, replace(self._build_request(catalog, ports), launch=launch))

        def find_type(port: Port) -> ValueType | None:
            names = _resolve_storage_names(port, result).storage_names
            return None if port.is_buffer else combine_types([code.find_register_type(n.text) for n in names])

        completer.complete_ports(code.build_signature(), find_type)

    def _find_target(self) -> SourceFragment:
        """Return the body of the `target` clause, which defaults to the target that the source declares."""
        if not self.clauses.find_body("target") and (declared := detection.find_declared_target(self.source)):
            self.clauses.all.append(Clause("target", declared))
        target = self.clauses.find_body("target")
        if target is None:
            prefix = "#@" if isinstance(self.source, KernelSource) else "//@"
            hint = f"Add a clause such as `{prefix} target sm_90`, or the flag `--target sm_90`."
            if prefix == "#@" and "@ target" in self.text:
                hint += " Clauses directly above another `@triton.jit` function apply only to that function."
            raise Error("the program has no target", self.source.get_location(1), hint)
        return target

    def _load_custom_specs(self, directory: Path | None) -> list[SpecFile]:
        """Load each `spec` clause's file. A path from a flag is relative to the working directory."""
        spec_files = []
        for clause in self.clauses.get_by_kind("spec"):
            with locate_errors(clause.body.location):
                if directory is None:
                    raise Error(f"cannot load spec `{clause.body.text}`: this program cannot read files")
                path = (directory if clause.body.source is self.source else Path()) / clause.body.text
                if path not in self.source.translations:
                    self.source.translations[path] = Source.from_file(path)
                spec_files.append(SpecFile(self.source.translations[path]))
        return spec_files

    def _compute_storage_widths(
        self, ports: list[Port], resolve_name: Callable[[str], str]
    ) -> dict[str, int]:
        """Map each storage name in a clause to the bits that `ports` need of it, or to 0 if none does."""
        set_clauses = self.clauses.get_by_kind("set")
        widths = {resolve_name(split_set_clause(clause)[0].text): 0 for clause in set_clauses}
        for port in ports:
            for storage_name in port.storage_names:
                width = 0 if port.is_buffer else -(-port.width // len(port.storage_names))
                widths[storage_name.text] = max(widths.get(storage_name.text, 0), width)
        return widths

    def _build_request(self, catalog: Catalog, ports: list[Port]) -> AssemblyRequest:
        registers = [(port, name.text) for port in ports if not port.is_buffer for name in port.storage_names]
        output_registers = {name for port, name in registers if not port.is_input}
        return AssemblyRequest(
            self.source,
            self.target,
            catalog,
            storage_widths=self._compute_storage_widths(ports, self.frontend_result.resolve_storage_name),
            buffers=frozenset(port.storage_names[0].text for port in ports if port.is_buffer),
            allowed_checks=parse_allowed_checks(self.clauses),
            input_only_storage=frozenset(name for _, name in registers) - output_registers,
        )


def _check_output_buffers(ports: list[Port]) -> None:
    """Raise `Error` if an output in the `ports` of a launch is no buffer."""
    for port in ports:
        if not port.is_input and not port.is_buffer:
            raise Error(
                f"output `{port.name}` is in a register, of which each thread of a launch has its own",
                port.storage_names[0].location,
                "With `launch`, store the result in a buffer, written `= [POINTER]`.",
            )


def _check_unique_names(ports: list[Port], format_names: set[str]) -> None:
    defined_names = set(format_names)
    for port in ports:
        if port.name in defined_names:
            message = f"duplicate name `{port.name}`: a port or format with this name is already defined"
            raise Error(message, port.clause.body.location)
        defined_names.add(port.name)


def _resolve_storage_names(port: Port, frontend_result: FrontendResult) -> Port:
    """Return `port` with its storage names translated to the dialect's names.

    A C variable can be in different registers before and after an asm statement, so an output port
    resolves to the register at the end.
    """
    is_at_end = not port.is_input and not port.is_buffer
    storage_names = (
        replace(name, text=frontend_result.resolve_storage_name(name.text, is_at_end))
        for name in port.storage_names
    )
    return replace(port, storage_names=tuple(storage_names))
