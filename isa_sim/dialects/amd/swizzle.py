"""Expands LLVM's `swizzle(...)` macro to the offset field of `ds_swizzle_b32`."""

import re
from collections.abc import Sequence
from dataclasses import replace

from isa_sim.dialects.amd.symbols import SymbolTable
from isa_sim.dialects.amd.syntax import Call, Expression, Modifier, Name, Number
from isa_sim.support.errors import Error, format_suggestion

_GROUP_SIZES = (2, 4, 8, 16, 32)
_ARGUMENT_VALUES: dict[str, list[Sequence[int]]] = {
    "QUAD_PERM": [range(4)] * 4,
    "BROADCAST": [_GROUP_SIZES, range(32)],
    "SWAP": [(1, 2, 4, 8, 16)],
    "REVERSE": [_GROUP_SIZES],
    "FFT": [range(32)],
    "ROTATE": [range(2), range(32)],
}


def expand_swizzle_macro(modifier: Modifier, symbols: SymbolTable, line: int) -> Modifier:
    """Return `modifier` with a `swizzle(...)` value replaced by the number that it encodes."""
    macro = modifier.value
    if not isinstance(macro, Call) or macro.name != "swizzle":
        return modifier
    mode, arguments = macro.args[0].text if isinstance(macro.args[0], Name) else "", macro.args[1:]
    if mode == "BITMASK_PERM":
        return replace(modifier, value=Number(macro.location, _encode_bit_pattern(macro, arguments)))
    if mode not in _ARGUMENT_VALUES:
        modes = ["BITMASK_PERM", *_ARGUMENT_VALUES]
        raise Error(
            f"the mode of `swizzle` must be one of {', '.join(modes)}",
            macro.args[0].location,
            format_suggestion(mode, modes),
        )
    if len(arguments) != len(_ARGUMENT_VALUES[mode]):
        message = (
            f"swizzle mode {mode} requires {len(_ARGUMENT_VALUES[mode])} arguments, got {len(arguments)}"
        )
        raise Error(message, macro.location)
    values = [symbols.evaluate_integer(argument, line) for argument in arguments]
    for index, (value, allowed) in enumerate(zip(values, _ARGUMENT_VALUES[mode], strict=True)):
        if mode == "BROADCAST" and index == 1:
            allowed = range(values[0])
        if value not in allowed:
            description = f"from 0 to {allowed[-1]}" if isinstance(allowed, range) else f"one of {allowed}"
            message = f"argument {index + 1} of swizzle mode {mode} must be {description}, got {value}"
            raise Error(message, arguments[index].location)
    return replace(modifier, value=Number(macro.location, _encode_offset(mode, values)))


def _encode_offset(mode: str, values: Sequence[int]) -> int:
    match mode:
        case "QUAD_PERM":
            return 0x8000 | sum(value << 2 * index for index, value in enumerate(values))
        case "BROADCAST":
            return _encode_masks(32 - values[0], values[1], 0)
        case "SWAP":
            return _encode_masks(31, 0, values[0])
        case "REVERSE":
            return _encode_masks(31, 0, values[0] - 1)
        case "FFT":
            return 0xE000 | values[0]
        case _:
            return 0xC000 | values[0] << 10 | values[1] << 5


def _encode_masks(and_mask: int, or_mask: int, xor_mask: int) -> int:
    return and_mask | or_mask << 5 | xor_mask << 10


def _encode_bit_pattern(macro: Call, arguments: Sequence[Expression]) -> int:
    """Encode a string that clears (0), sets (1), preserves (p) or inverts (i) each bit of the lane index."""
    pattern = arguments[0].text if len(arguments) == 1 and isinstance(arguments[0], Name) else ""
    if not re.fullmatch(r'"[01pi]{5}"', pattern):
        message = "swizzle mode BITMASK_PERM requires a string of five characters from 0, 1, p and i"
        raise Error(message, macro.location, 'For example: `swizzle(BITMASK_PERM, "01pip")`.')
    masks = (
        sum(1 << bit for bit, character in enumerate(reversed(pattern[1:-1])) if character in selected)
        for selected in ("pi", "1", "i")
    )
    return _encode_masks(*masks)
