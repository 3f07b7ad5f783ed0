"""Reconstructs the metadata and the descriptors of AMD kernels from Compiler Explorer's output.

Its filters remove the descriptors, and the indentation and some keys of the metadata.
dialects/amd/filtered_descriptors.py rejects a kernel that depends on a field that stays unknown.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from isa_sim.claims.ports import Port
from isa_sim.support.cpp_symbols import demangle_symbol, parse_cpp_name

_METADATA_LINE = re.compile(r"^[ \t]*(?:- +)?(\.\w+): +(.+?)[ \t]*$|^[ \t]*- +([0-9]+)[ \t]*$", re.MULTILINE)
_ARGUMENT_KEYS = (".offset", ".size", ".value_kind")
_DIRECTIVES_BY_KEY = {
    ".group_segment_fixed_size": "group_segment_fixed_size",
    ".private_segment_fixed_size": "private_segment_fixed_size",
    ".kernarg_segment_size": "kernarg_size",
    ".workgroup_processor_mode": "workgroup_processor_mode",
}
_SCALAR_LOAD_BASE = re.compile(r"\bs_load_\w+\s+[^,]+,\s*s\[([02468]):")
# User SGPRs that put the argument pointer at each index. The kernel is rejected if it reads them.
_PADDING_SGPRS = {
    0: (),
    2: ("queue_ptr",),
    4: ("private_segment_buffer",),
    6: ("private_segment_buffer", "queue_ptr"),
    8: ("private_segment_buffer", "dispatch_ptr", "queue_ptr"),
}
_POINTER_BYTES = 8
_TYPE_BYTES = {"bool": 1, "char": 1, "short": 2, "_Float16": 2, "int": 4, "float": 4, "double": 8}
_TYPE_BYTES |= {"long": 8, "long long": 8}


class KernelMetadataText:
    """The remainder `text` of a metadata block, which can be empty, and the `ports` of the program."""

    def __init__(self, text: str, ports: Sequence[Port]) -> None:
        self._entries = {_normalize_name(entry.get(".name", "")): entry for entry in _parse_entries(text)}
        self._buffer_names = {port.storage_names[0].text for port in ports if port.is_buffer}

    def format_yaml(self, kernel_names: Iterable[str]) -> str:
        """Return the metadata of the kernels `kernel_names` as one line of YAML."""
        entries = [{**self._get_entry(name), ".name": name, ".symbol": name} for name in kernel_names]
        return json.dumps({"amdhsa.kernels": entries}) + "\n"

    def format_descriptors(self, kernel_bodies: Mapping[str, str]) -> str:
        """Return a descriptor for each kernel in `kernel_bodies`, followed by the metadata block."""
        lines = [""]
        for name, body in kernel_bodies.items():
            entry, load = self._get_entry(name), _SCALAR_LOAD_BASE.search(body)
            user_sgprs = (*_PADDING_SGPRS[int(load[1])], "kernarg_segment_ptr") if load else ()
            lines += [f".amdhsa_kernel {name}", *(f".amdhsa_user_sgpr_{sgpr} 1" for sgpr in user_sgprs)]
            lines += [
                f".amdhsa_{field} {entry[key]}" for key, field in _DIRECTIVES_BY_KEY.items() if key in entry
            ]
        return "\n".join(
            [*lines, ".amdgpu_metadata", self.format_yaml(kernel_bodies), ".end_amdgpu_metadata"]
        )

    def _get_entry(self, name: str) -> dict[str, Any]:
        return self._entries.get(_normalize_name(name)) or self._derive_entry(name)

    def _derive_entry(self, name: str) -> dict[str, Any]:
        """Return the arguments of the kernel `name`, up to the first one whose size is unknown."""
        from isa_sim.dialects.amd.kernel_arguments import HIDDEN_ARGUMENT_BYTES, list_hidden_arguments

        parameters, end = parse_cpp_name(name).parameters, 0
        arguments: list[tuple[int, int, str]] = []
        while parameters is None or len(arguments) < len(parameters):
            size = _get_type_size(parameters[len(arguments)]) if parameters else None
            if not (size := size or _POINTER_BYTES * (f"arg{len(arguments)}" in self._buffer_names)):
                return {".args": _format_arguments(arguments)}
            arguments.append((end + -end % size, size, "by_value"))
            end += -end % size + size
        end += -end % _POINTER_BYTES
        return {
            ".args": _format_arguments([*arguments, *list_hidden_arguments(end)]),
            ".kernarg_segment_size": end + HIDDEN_ARGUMENT_BYTES,
        }


def _format_arguments(arguments: Iterable[tuple[int, int, str]]) -> list[dict[str, int | str]]:
    return [dict(zip(_ARGUMENT_KEYS, argument, strict=True)) for argument in arguments]


def _get_type_size(type_name: str) -> int | None:
    if type_name.endswith(("*", "&")):
        return _POINTER_BYTES
    return _TYPE_BYTES.get(type_name.removeprefix("unsigned ").removeprefix("signed "))


def _normalize_name(symbol: str) -> str:
    """Return a key that is equal for the mangled name `symbol` and for each demangler's output."""
    return demangle_symbol(symbol).replace(" ", "")


def _parse_entries(text: str) -> Iterator[dict[str, Any]]:
    """Yield the entry of each kernel in `text`. LLVM sorts the keys, so their order shows the structure."""
    entry: dict[str, Any] = {".args": []}
    last_key = ""
    for key, value, list_element in _METADATA_LINE.findall(text):
        if list_element:  # the filters remove the key of a list
            if last_key == ".private_segment_fixed_size":
                entry.setdefault(".reqd_workgroup_size", []).append(list_element)
            elif last_key in ("", ".value_kind"):
                entry.setdefault(".cluster_dims", []).append(list_element)
            continue
        if ".wavefront_size" in entry and key < ".wavefront_size":
            yield entry
            entry = {".args": []}
        entry[last_key := key] = value
        if key == ".value_kind" and entry.keys() >= set(_ARGUMENT_KEYS):
            entry[".args"].append({name: entry.pop(name) for name in _ARGUMENT_KEYS})
    if ".wavefront_size" in entry:
        yield entry
