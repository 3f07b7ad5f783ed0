"""Parses command-line inputs: `x=0x7654`, `x=1.5,nan`, `x=17:1.5,else:0` or `x=@data.npy`. `/` ends a row."""

import math
import re
from collections.abc import Sequence
from tokenize import TokenError

import numpy as np

from isa_sim.backends.kernel_runner import Array
from isa_sim.claims.ports import Port
from isa_sim.ir.integers import all_ones
from isa_sim.language.source_fragment import parse_exact_decimal
from isa_sim.numbers import real_to_int, reals
from isa_sim.numbers.encoding import ConversionPolicy, decode_number, encode_exactly, encode_number, to_real
from isa_sim.numbers.formats import FloatFormat, Format, TableFormat, is_raw
from isa_sim.runtime.array_storage import get_storage
from isa_sim.support.errors import Error, format_suggestion

_ENCODING_PATTERN = re.compile(r"0x_?[0-9a-f]+(_[0-9a-f]+)*|0b_?[01]+(_[01]+)*")
_DECIMAL_PATTERN = re.compile(r"([0-9][0-9_]*\.?[0-9_]*|\.[0-9]+)(e[-+]?[0-9]+)?")
_INDEX_RANGE_PATTERN = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9}))?")
_SPECIAL_VALUES = {"inf": math.inf, "infinity": math.inf, "nan": math.nan}


def is_encoding_literal(text: str) -> bool:
    return bool(_ENCODING_PATTERN.fullmatch(text.strip().lower()))


def parse_value(text: str) -> reals.Real:
    """Return the exact value of the number literal `text`."""
    unsigned = text.lower().removeprefix("-" if text.startswith("-") else "+")
    if (
        unsigned in _SPECIAL_VALUES
        or _DECIMAL_PATTERN.fullmatch(unsigned)
        or _ENCODING_PATTERN.fullmatch(unsigned)
    ):
        magnitude = _SPECIAL_VALUES.get(unsigned) or (
            int(unsigned, 0) if _ENCODING_PATTERN.fullmatch(unsigned) else parse_exact_decimal(unsigned)
        )
        return (
            reals.negate(reals.from_number(magnitude))
            if text.startswith("-")
            else reals.from_number(magnitude)
        )
    raise Error(
        f"`{text}` is not a number", hint="Write a value (1.5, -2, 1e-3, nan, inf) or an encoding (0x3c00)."
    )


def parse_encoding(text: str, fmt: Format) -> int:
    """Return the encoding in `fmt` for `text`.

    A hexadecimal or binary literal is the encoding itself. A decimal literal is a value, which is rounded to
    nearest if `fmt` is a float format.
    """
    text = text.strip().replace("\N{MINUS SIGN}", "-")
    if is_encoding_literal(text):
        return _parse_bit_pattern(text, fmt.width, fmt.name)
    value = parse_value(text)
    if isinstance(fmt, TableFormat):
        matches = [
            encoding
            for encoding, entry in enumerate(fmt.values)
            if real_to_int.is_identical(reals.from_number(entry), value).lo
        ]
    elif isinstance(fmt, FloatFormat):
        encoding, domain_errors = encode_number(value, fmt, ConversionPolicy())
        overflows = (
            real_to_int.is_infinite(to_real(decode_number(fmt, encoding))).lo
            > real_to_int.is_infinite(value).lo
        )
        matches = [] if domain_errors or overflows else [encoding.lo]
    else:
        encoding, domain_errors = encode_exactly(
            reals.add(value, reals.from_number(0)), fmt
        )  # an integer's -0 is 0
        matches = [] if domain_errors else [encoding.lo]
    if not matches:
        raise Error(f"`{text}` is not representable in {fmt.name}")
    return matches[0]


def _parse_bit_pattern(text: str, width: int, label: str) -> int:
    if (encoding := int(text, 0)) >> width:
        raise Error(f"`{text}` does not fit in the {width} bits of {label}")
    return encoding


def _parse_sparse_row(text: str, port: Port) -> Array:
    """Return the elements of `port` from items such as `17:1.5`, `0-3:2` and `else:0` in `text`."""
    storage, items = get_storage(port.format), _split_items(text)
    elements, is_set = np.empty(port.element_count, storage.dtype), np.zeros(port.element_count, np.bool_)
    default = None
    for item in items:
        key, separator, value = (part.strip() for part in item.partition(":"))
        match = _INDEX_RANGE_PATTERN.fullmatch(key)
        if not separator or not (match or key == "else"):
            raise Error(
                f"expected INDEX:VALUE, FIRST-LAST:VALUE or else:VALUE in `{port.name}`, got `{item.strip()}`"
            )
        element = storage.pack_encodings([parse_encoding(value, port.format)])
        if not match:
            if default is not None:
                raise Error(f"duplicate `else` in `{port.name}`")
            default = element
            continue
        first, last = int(match[1]), int(match[2] or match[1])
        if not first <= last < port.element_count:
            raise Error(
                f"invalid index `{key}` in `{port.name}`: "
                f"expected an index or an ascending range within 0-{port.element_count - 1}"
            )
        if (duplicates := is_set[first : last + 1]).any():
            raise Error(f"duplicate index {first + duplicates.argmax()} in `{port.name}`")
        elements[first : last + 1], is_set[first : last + 1] = element, True
    if default is not None:
        np.copyto(elements, default, where=~is_set)
    elif not is_set.all():
        raise Error(
            f"`{port.name}` has {port.element_count} elements, but only {is_set.sum()} are set",
            hint="Add `else:VALUE` to set the others, as in `else:0`.",
        )
    return elements


def _split_items(text: str) -> list[str]:
    return text.strip().removeprefix("[").removesuffix("]").split(",")


def _parse_row(text: str, port: Port) -> Array:
    """Return the elements of `port` in `text`, which can have several rows of them."""
    if ":" in text:
        return _parse_sparse_row(text, port)
    return get_storage(port.format).pack_encodings(parse_row_encodings(text, port))


def parse_row_encodings(text: str, port: Port) -> list[int]:
    """Return the element encodings of `port` in `text`: a list, indexed values, or one packed bit pattern."""
    port.check_listable()
    items, width = _split_items(text), port.format.width
    if ":" in text:
        return get_storage(port.format).unpack_encodings(_parse_sparse_row(text, port))
    if len(items) == 1 and is_encoding_literal(items[0]):
        packed = _parse_bit_pattern(items[0].strip(), port.width, f"`{port.name}`")
        return [packed >> index * width & all_ones(width) for index in range(port.element_count)]
    if not port.element_count or len(items) % port.element_count:
        raise Error(f"`{port.name}` takes {port.element_count} elements in each row, got {len(items)}")
    return [parse_encoding(item, port.format) for item in items]


def _load_array(path: str, port: Port) -> Array:
    try:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    except (OSError, ValueError, EOFError, TokenError, SyntaxError) as error:
        raise Error(
            f"cannot read {path} as a .npy file: {getattr(error, 'strerror', None) or error}"
        ) from None
    if not isinstance(array, np.ndarray):
        raise Error(f"{path} is an archive of arrays; expected a .npy file with one array")
    storage = get_storage(port.format)
    if array.dtype != np.dtype((np.void, storage.element_bytes)):
        return array
    # The .npy format stores ml_dtypes types as raw bytes, but records the names of NumPy's built-in types.
    if storage.dtype.isbuiltin == 1 and not is_raw(port.format):
        raise Error(
            f"{path} contains untyped {storage.element_bytes}-byte elements (NumPy saves bfloat16 and fp8 "
            f"arrays this way), but `{port.name}` has format {port.format.name}, "
            f"which takes an array of {storage.dtype}",
            hint=f"Declare the port with the array's format, or save the array as {storage.dtype}.",
        )
    if (
        storage.element_bytes == 1
        and array.size
        and (max_byte := int(array.view(np.uint8).max())) >> port.format.width
    ):
        raise Error(
            f"{path} contains the byte {max_byte:#x}, which does not fit in the {port.format.width} bits of "
            f"{port.format.name}, the format of `{port.name}`"
        )
    return array.view(storage.dtype)


def parse_inputs(
    arguments: Sequence[str], ports: Sequence[Port], may_read_files: bool = True
) -> dict[str, Array]:
    """Return an array for each `NAME=VALUE` in `arguments`. An input with one row is broadcast to all rows.

    `@PATH` values are an error unless `may_read_files` is true.
    """
    ports_by_name, arrays = {port.name: port for port in ports}, {}
    for argument in arguments:
        name, separator, text = (part.strip() for part in argument.partition("="))
        if not separator or name in arrays:
            raise Error(
                f"duplicate input `{name}`" if separator else f"expected NAME=VALUE, got `{argument}`"
            )
        if name not in ports_by_name:
            raise Error(f"unknown input `{name}`", hint=format_suggestion(name, ports_by_name))
        port = ports_by_name[name]
        if text.startswith("@") and not may_read_files:
            raise Error(f"input `{name}` cannot come from a file here: expected literal values, got `{text}`")
        if text.startswith("@"):
            arrays[name] = _load_array(text[1:], port)
        else:
            elements = np.concatenate([_parse_row(row, port) for row in text.split("/")])
            arrays[name] = elements.reshape(
                len(elements) // port.element_count if len(elements) else 1, *port.shape
            )
    row_count = max((len(array) for array in arrays.values() if array.ndim), default=1)
    return {
        name: np.repeat(array, row_count, 0) if array.shape[:1] == (1,) and row_count != 1 else array
        for name, array in arrays.items()
    }
