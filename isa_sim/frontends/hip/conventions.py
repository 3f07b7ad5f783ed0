"""Maps the parameters and the result of a compiled function, such as `arg1[4:8]`, to registers."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from isa_sim.dialects.base import AssemblyRequest
from isa_sim.frontends.hip.entry_wrapper import DIRECT_ARGUMENT_WORDS, DIRECT_RESULT_WORDS, MAX_WORDS
from isa_sim.machine.operands import RegisterSlice
from isa_sim.support.errors import Error, Location, locate_errors

_SIZE_MARKER = re.compile(r"; isa_sim_size (\w+)")
_VALUE_NAME = re.compile(r"(ret|arg(?:0|[1-9]\d?))(?:\[\s*(\d{1,6})\s*:\s*(\d{1,6})\s*\])?")

StorageResolver = Callable[[str, Location], RegisterSlice]


class Convention:
    """The convention of an entry that has no wrapper, such as a kernel. It adds only byte ranges."""

    def adapt_request(self, request: AssemblyRequest) -> AssemblyRequest:
        """Return `request` with the storage names that the dialect must provide."""
        ranges = (match for name in request.storage_widths if (match := _VALUE_NAME.fullmatch(name)))
        return replace(request, storage_widths={match[1]: 0 for match in ranges} | request.storage_widths)

    def resolve_value(self, name: str, location: Location, resolve_storage: StorageResolver) -> RegisterSlice:
        """Return the bits of `name`, which is `ret` or `argN`, given the dialect's `resolve_storage`."""
        return resolve_storage(name, location)

    def wrap_resolver(self, resolve_storage: StorageResolver) -> StorageResolver:
        """Return a resolver for the names in clauses, given the dialect's."""

        def resolve_name(name: str, location: Location) -> RegisterSlice:
            if not (match := _VALUE_NAME.fullmatch(name)):
                return resolve_storage(name, location)
            with locate_errors(location):
                value = self.resolve_value(match[1], location, resolve_storage)
                if match[2] is None:
                    return value
                first, second = int(match[2]), int(match[3])
                # Ascending bounds select the bytes `[start:stop]`, and the others the bits `[high:low]`.
                low_bit, stop_bit = (8 * first, 8 * second) if first < second else (second, first + 1)
                if stop_bit > value.width:
                    raise Error(f"`{name}` is outside the {value.width // 8} bytes of `{match[1]}`")
                return value.slice_bits(low_bit, stop_bit - low_bit)

        return resolve_name


@dataclass(frozen=True)
class WrapperConvention(Convention):
    """The convention of the wrapper of `function_name`, whose result and arguments have these byte sizes."""

    function_name: str
    result_size: int
    argument_sizes: tuple[int, ...]

    @classmethod
    def from_assembly(cls, assembly: str, function_name: str, location: Location) -> WrapperConvention:
        """Read the sizes that the probe kernel in `assembly` prints."""
        result_size, *argument_sizes = (int(size, 0) for size in _SIZE_MARKER.findall(assembly))
        if (word_count := max(_count_words(result_size), _count_words(*argument_sizes))) > MAX_WORDS:
            raise Error(
                f"`{function_name}` passes {4 * word_count} bytes by value, but the limit is {4 * MAX_WORDS}",
                location,
            )
        return cls(function_name, result_size, tuple(argument_sizes))

    def adapt_request(self, request: AssemblyRequest) -> AssemblyRequest:
        """Return `request` with the wrapper's one argument in place of the function's."""
        names = {name for name in request.storage_widths if _VALUE_NAME.fullmatch(name)}
        widths = {name: width for name, width in request.storage_widths.items() if name not in names}
        widths["arg0"] = 32 * min(_count_words(*self.argument_sizes), DIRECT_ARGUMENT_WORDS)
        return replace(request, storage_widths=widths, buffers=request.buffers - names)

    def resolve_value(self, name: str, location: Location, resolve_storage: StorageResolver) -> RegisterSlice:
        if name == "ret":
            kind, direct_count, first_word, size = "result", DIRECT_RESULT_WORDS, 0, self.result_size
            if not size:
                raise Error(f"`ret` does not exist: `{self.function_name}` returns no value")
        else:
            index, count = int(name[3:]), len(self.argument_sizes)
            if index >= count:
                parameters = f"{count} parameter{'s' * (count != 1)}"
                raise Error(f"`{name}` does not exist: `{self.function_name}` has {parameters}")
            kind, direct_count, size = "argument", DIRECT_ARGUMENT_WORDS, self.argument_sizes[index]
            first_word = _count_words(*self.argument_sizes[:index])
        words = range(first_word, first_word + _count_words(size))
        names = (f"v{word}" if word < direct_count else f"%[{kind}{word}]" for word in words)
        fields = (field for register in names for field in resolve_storage(register, location).fields)
        return RegisterSlice(tuple(fields)).slice_bits(0, 8 * size)


def _count_words(*byte_counts: int) -> int:
    return sum(-(-byte_count // 4) for byte_count in byte_counts)
