"""Completion of a program's clauses, so that each port has a format, a shape and a storage location."""

import keyword
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from isa_sim.claims.clauses import Clause, Clauses
from isa_sim.claims.port_bindings import split_set_clause
from isa_sim.claims.port_inference.claim_usage import ClaimUsage
from isa_sim.claims.port_inference.directions import find_output_names
from isa_sim.claims.port_inference.parameter_index import ParameterIndex
from isa_sim.claims.port_inference.port_types import TypeFinder, infer_types
from isa_sim.claims.port_inference.set_clauses import add_clause, replace_clause, resolve_set_clauses
from isa_sim.claims.ports import CLAIM_ORIGIN, Port, parse_port
from isa_sim.language.expressions import Evaluator
from isa_sim.language.source_fragment import SourceFragment
from isa_sim.machine.signature import Parameter, Signature
from isa_sim.numbers.formats import Format, IntegerFormat, find_format, resolve_format
from isa_sim.support.errors import Error, find_similar_name
from isa_sim.support.source import Source

_CONTEXT_NAMES = ("i", "lane", "addr", "at")  # which `ClaimEvaluator` defines
_POSITIONAL_NAME = re.compile(r"arg\d+|ret")


class PortCompleter:
    """Infers what the `in` and `out` clauses among `clauses`, which declare `ports`, leave out."""

    def __init__(self, clauses: Clauses, ports: Sequence[Port], custom_formats: dict[str, Format]) -> None:
        self._clauses, self._formats = clauses, custom_formats
        self.ports = list(ports)
        self.notes: list[str] = []  # for the verdict
        self.is_complete = False  # whether `complete_ports` has run
        self._usage = ClaimUsage(clauses, custom_formats)
        self._set_storage = [split_set_clause(clause)[0].text for clause in clauses.get_by_kind("set")]

    @cached_property
    def _builtin_names(self) -> set[str]:
        return {*Evaluator({}).names, *_CONTEXT_NAMES}

    def _is_predefined(self, name: str) -> bool:
        is_format = name in self._formats or bool(re.fullmatch(r"[bus]\d{5,}", name) or find_format(name))
        return is_format or name in self._builtin_names or name in self._usage.definitions

    @cached_property
    def unknown_names(self) -> list[str]:
        """The names that the claim uses as values, and that no clause defines."""
        port_names = {port.name for port in self.ports}
        return [
            name
            for name, uses in self._usage.uses.items()
            if name not in port_names and not self._is_predefined(name) and not uses[0].is_called
        ]

    def list_positional_names(self) -> list[str]:
        """Return the names such as `ret` that the claim uses, and `arg0` if it can use only parameters."""
        names = [name for name in self.unknown_names if _POSITIONAL_NAME.fullmatch(name)]
        return names + ["arg0"] * (bool(self.unknown_names) and not self.ports)

    @cached_property
    def has_omissions(self) -> bool:
        """Whether the clauses are invalid unless something is inferred."""
        return bool(self.unknown_names) or any(
            not port.has_format or (not port.shape and self._usage.get_rank(port.name)) for port in self.ports
        )

    @property
    def needs_source_signature(self) -> bool:
        """Whether the clauses can depend on the names or the types of the parameters in a source file."""
        names = [*self._set_storage, *(name.text for port in self.ports for name in port.storage_names)]
        names = [name.partition("[")[0].strip() for name in names]
        has_names = any(name.isidentifier() and not _POSITIONAL_NAME.fullmatch(name) for name in names)
        return self.has_omissions or has_names or not self.ports

    @property
    def needs_parameter_names(self) -> bool:
        """Whether the clauses can depend on the names of parameters that a front end resolves itself."""
        return self.has_omissions or any(not port.is_buffer for port in self.ports)

    def complete_ports(
        self, signature: Signature | None, find_type: TypeFinder = lambda _: None
    ) -> list[Port]:
        """Complete `ports` and the clauses with the entry's `signature`, and return the ports.

        `find_type` returns the type of the storage of a port that is no parameter.
        """
        self._index = ParameterIndex(signature)
        infers_ports = self.has_omissions or not self.ports
        self._reject_keyword_names()
        for name, text in signature.constants.items() if signature else ():
            if name in self.unknown_names:
                add_clause(self._clauses, "let", f"{name} = {text}")
        resolve_set_clauses(self._clauses, self._index, self.unknown_names)
        self._set_storage = [self._index.translate_name(name) for name in self._set_storage]
        self._usage = ClaimUsage(self._clauses, self._formats)
        declared = self.ports
        ports = [self._bind_parameter(port) for port in declared]
        infers_ports |= any(
            port.is_buffer != old.is_buffer for port, old in zip(ports, declared, strict=True)
        )
        if signature and infers_ports:
            ports += self._create_claim_ports(ports)
            ports += self._create_remaining_ports(ports, signature)
        ports = infer_types(ports, self._index, find_type, self._usage, self._formats)
        self.ports = [
            port if port in declared else self._update_clause(self._extend_narrow_input(port))
            for port in ports
        ]
        self.is_complete = True
        return self.ports

    def _reject_keyword_names(self) -> None:
        """Explain a syntax error that the name of a parameter such as `in` causes."""
        for error in self._usage.syntax_errors:
            for name in filter(keyword.iskeyword, self._index.names):
                if error.location and re.search(rf"\b{name}\[", error.location.text):
                    error.hint = f"`{name}` is a keyword, so write `{name}_` for the parameter `{name}`."
                    raise error

    def _bind_parameter(self, port: Port) -> Port:
        """Return `port` with the storage names of the parameters that it refers to by name."""
        first = port.storage_names[0]
        names = tuple(
            replace(name, text=self._index.translate_name(name.text)) for name in port.storage_names
        )
        parameter = self._index.find_parameter(first.text) if len(names) == 1 else None
        is_positional = bool(_POSITIONAL_NAME.fullmatch(first.text))
        is_set_operand = not port.has_explicit_storage and port.name in self._usage.names_in_set_values
        other_ports = [other for other in self.ports if other is not port]
        if is_set_operand and parameter not in self._find_free_parameters(other_ports):
            return port  # only `set` clauses use this input
        bound = port
        if any(name.text != old.text for name, old in zip(names, port.storage_names, strict=True)):
            bound = replace(port, storage_names=names)
        if (
            parameter
            and not port.is_buffer
            and not (is_positional and port.has_explicit_storage and port.has_format)
        ):
            is_array = bool(port.shape or self._usage.get_rank(port.name)) or not port.is_input
            if parameter.kind in ("pointer", "reference") or (parameter.kind == "unknown" and is_array):
                bound = replace(bound, is_buffer=parameter.storage_name != "ret")
        if parameter and not port.has_explicit_storage and (bound is not port or port.name != first.text):
            bound = replace(bound, has_explicit_storage=True).add_inferred_part("storage", "the signature")
        return bound

    def _find_free_parameters(self, ports: Sequence[Port]) -> list[Parameter]:
        """Return the parameters that none of `ports` and no `set` clause refers to."""
        names = [*self._set_storage, *(name.text for port in ports for name in port.storage_names)]
        used = {self._index.find_parameter(name.partition("[")[0].strip()) for name in names}
        return [item for item in self._index.parameters if item not in used]

    def _create_port(self, name: SourceFragment, parameter: Parameter, kind: str) -> Port:
        is_buffer = parameter.kind in ("pointer", "reference") and parameter.storage_name != "ret"
        is_buffer |= parameter.kind == "unknown" and (kind == "out" or self._usage.get_rank(name.text) > 0)
        port = parse_port(Clause(kind, name), self._formats)
        storage_names = (replace(name, text=parameter.storage_name),)
        port = replace(port, storage_names=storage_names, is_buffer=is_buffer, has_explicit_storage=True)
        return port.add_inferred_part("storage", "the signature")

    def _create_claim_ports(self, ports: Sequence[Port]) -> list[Port]:
        """Return a port for each name in the claim that is a parameter without one of `ports`."""
        free_parameters, usage = self._find_free_parameters(ports), self._usage
        parameters: dict[str, Parameter] = {}
        for name, uses in usage.uses.items():
            parameter, location = self._index.find_parameter(name), uses[0].name_fragment.location
            if any(port.name == name for port in ports) or all(use.is_called for use in uses):
                continue
            if parameter in free_parameters and parameter not in parameters.values():
                if name in _CONTEXT_NAMES or (
                    self._is_predefined(name) and any(use.is_called for use in uses)
                ):
                    message = f"`{name}` is both a parameter and a predefined name of the claim language"
                    hint = f"Write `{name}_` for the parameter, or fix its value with `set {name} = VALUE`."
                    if f"{name}_" not in usage.uses:
                        raise Error(message, location, hint)
                else:
                    parameters[name] = parameter
            elif name in self.unknown_names:
                error = self._build_unknown_name_error(name, parameter, ports)
                if not ports or any(not port.has_format for port in ports) or parameter:
                    raise Error(error[0], location, error[1])
        writable = [
            name
            for name, item in parameters.items()
            if item.kind != "value" and not item.is_const and item.storage_name != "ret"
        ]
        outputs = {name for name, item in parameters.items() if item.storage_name == "ret"}
        outputs |= {port.name for port in ports if not port.is_input}
        outputs |= find_output_names(writable, outputs, usage)
        new_ports = []
        for name, item in sorted(parameters.items(), key=lambda pair: free_parameters.index(pair[1])):
            port = self._create_port(
                usage.uses[name][0].name_fragment, item, "out" if name in outputs else "in"
            )
            is_open = name in writable and port.is_buffer
            new_ports.append(port.add_inferred_part("direction", CLAIM_ORIGIN) if is_open else port)
        return new_ports

    def _build_unknown_name_error(
        self, name: str, parameter: Parameter | None, ports: Sequence[Port]
    ) -> tuple[str, str]:
        """Return the message and the hint for `name`, which is undefined or is the bound `parameter`."""
        if parameter:
            hint = f"Refer to its port, or define `let {name} = VALUE` for the value of its `set` clause."
            return f"unknown name `{name}`: another clause already binds this parameter", hint
        similar_name = find_similar_name(name, [*self._index.names, *(port.name for port in ports)])
        suggestion = f"Did you mean `{similar_name}`? " if similar_name else ""
        return f"unknown name `{name}`", suggestion + self._index.describe_names()

    def _create_remaining_ports(self, ports: Sequence[Port], signature: Signature) -> list[Port]:
        """Return a port for each value in `signature` that has a format and that no clause refers to."""
        new_ports: list[Port] = []
        for parameter in self._find_free_parameters(ports):
            name = parameter.name or parameter.storage_name
            is_result, usage = parameter.storage_name == "ret", self._usage
            is_value = parameter.kind == "value" or (parameter.kind == "reference" and parameter.is_const)
            if is_value and parameter.value_type.format_name:
                taken_names = {*usage.uses, *usage.local_names, *(port.name for port in [*ports, *new_ports])}
                while name in taken_names or keyword.iskeyword(name) or self._is_predefined(name):
                    name += "_"
                if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
                    name = parameter.storage_name
                fragment = SourceFragment(name, Source(f"<{signature.function_name}>", name))
                port = self._create_port(fragment, parameter, "out" if is_result else "in")
                new_ports.append(replace(port, is_implicit=True))
            elif parameter.kind in ("pointer", "reference") and not is_result:
                name += "_" * keyword.iskeyword(name)
                clause = (
                    f"{'in' if parameter.is_const else 'out'} {name}{'[N]' * (parameter.kind == 'pointer')}"
                )
                self.notes.append(f"without a buffer for the pointer `{name}`; declare one as in `{clause}`")
        return new_ports

    def _extend_narrow_input(self, port: Port) -> Port:
        """Extend `port` if it is a `bool`, or an integer that is narrower than the parameter of its name."""
        parameter, parts = self._index.find_port_parameter(port), dict(port.inferred_parts)
        if not parameter or not parameter.value_type.format_name or port.is_buffer or port.shape:
            return port
        formats = port.format, resolve_format(parameter.value_type.format_name)
        is_narrow = (
            all(isinstance(fmt, IntegerFormat) for fmt in formats) and formats[0].width < formats[1].width
        )
        is_bool = parameter.value_type.is_bool and "format" in parts
        if not port.is_input or not (is_bool or (is_narrow and "storage" in parts)):
            return port
        add_clause(self._clauses, "set", f"{parameter.storage_name} = {port.name}")
        return replace(
            port,
            format=resolve_format("u1") if is_bool else port.format,
            storage_names=(replace(port.storage_names[0], text=port.name),),
            has_explicit_storage=False,
        )

    def _update_clause(self, port: Port) -> Port:
        """Return `port` with a clause that states all of its parts, which replaces its previous one."""
        return replace(
            port, clause=replace_clause(self._clauses, port.clause, port.format_clause().partition(" ")[2])
        )
