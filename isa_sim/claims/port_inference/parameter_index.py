"""Lookup of the entry's parameters by the names that clauses use for them."""

import keyword

from isa_sim.claims.ports import Port
from isa_sim.machine.signature import Parameter, Signature


class ParameterIndex:
    """The parameters of `signature`, by name and by storage name.

    `x_` is an alias of `x`, since a name can be reserved, and `x` is an alias of a pointer `x_ptr`.
    """

    def __init__(self, signature: Signature | None) -> None:
        self._signature = signature
        self.is_assembly = bool(signature and signature.is_assembly)
        self.parameters = signature.parameters if signature else ()
        named = {item.name: item for item in self.parameters if item.name}
        self.names = [item.name or item.storage_name for item in self.parameters]
        pointers = {name: item for name, item in named.items() if item.kind != "value"}
        self._parameters = {name.removesuffix("_ptr"): item for name, item in pointers.items()}
        self._parameters |= {
            f"{name}_": item for name, item in self._parameters.items() | named.items()
        } | named
        self._parameters |= signature.aliases if signature else {}
        self._parameters |= {item.storage_name: item for item in self.parameters}

    def find_parameter(self, name: str) -> Parameter | None:
        return self._parameters.get(name)

    def find_port_parameter(self, port: Port) -> Parameter | None:
        """Return the parameter whose value type is that of `port`, or of the objects in its buffer."""
        parameter = self.find_parameter(port.storage_names[0].text)
        if not parameter or len(port.storage_names) > 1:
            return None
        is_matching = parameter.kind == "unknown" or port.is_buffer == (parameter.kind != "value")
        return parameter if is_matching else None

    def translate_name(self, storage_name: str) -> str:
        """Return `storage_name`, such as `scale` or `options[0:4]`, with its parameter's storage name."""
        name, bracket, byte_range = storage_name.partition("[")
        parameter = self.find_parameter(name.strip())
        return parameter.storage_name + bracket + byte_range if parameter else storage_name

    def describe_names(self) -> str:
        """Return a sentence that lists the names by which a claim can refer to the parameters."""
        names = ", ".join(f"`{name}{'_' * keyword.iskeyword(name)}`" for name in self.names) or "no name"
        function_name = self._signature.function_name if self._signature else ""
        return f"The signature of `{function_name}` provides {names}."
