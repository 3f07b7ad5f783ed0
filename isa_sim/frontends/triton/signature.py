"""The names of a Triton kernel's parameters, from which ports are inferred before it is compiled."""

from typing import Literal

from isa_sim.claims.clauses import Clauses
from isa_sim.frontends.base import parse_definitions
from isa_sim.frontends.triton.importing import import_kernel
from isa_sim.machine.signature import Parameter, Signature, ValueType
from isa_sim.support.kernel_source import KernelSource, list_wrappers

_CACHE_KEY = "parameters"


def read_kernel_signature(source: KernelSource, clauses: Clauses) -> Signature:
    """Return the signature of the kernel of `source`. A parameter that `clauses` define is a constant."""
    if _CACHE_KEY not in source.translations:
        function = list_wrappers(import_kernel(source))[-1]
        source.translations[_CACHE_KEY] = [(item.name, item.is_constexpr) for item in function.params]
    definitions = {name: fragment.text for name, fragment in parse_definitions(clauses).items()}
    parameters, aliases, constants = [], {}, {}
    for index, (name, is_constexpr) in enumerate(source.translations[_CACHE_KEY]):
        if definitions.get(name, "").isdigit():
            constants[name] = definitions[name]
        elif not is_constexpr:
            kind: Literal["pointer", "unknown"] = "pointer" if name.endswith("_ptr") else "unknown"
            parameters.append(Parameter(name, name, ValueType(""), kind))
            aliases[f"arg{index}"] = parameters[-1]
    return Signature(source.kernel_name, tuple(parameters), aliases=aliases, constants=constants)
