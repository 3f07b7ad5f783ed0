"""Parsing of ports, which are the `in` and `out` clauses."""

import math
import re
from dataclasses import dataclass, replace
from functools import cached_property

from isa_sim.claims.clauses import Clause
from isa_sim.ir.integers import Int, build_variable
from isa_sim.language.source_fragment import SourceFragment
from isa_sim.numbers.formats import Format, resolve_format
from isa_sim.numbers.variables import FormattedVariable
from isa_sim.support import limits
from isa_sim.support.errors import Error, locate_errors

CLAIM_ORIGIN = "the claim"  # of an inferred part
_PORT_PATTERN = re.compile(
    r"(?P<name>[A-Za-z_]\w*+)\s*(?::\s*(?:(?P<format>\w+)\s*|(?=\[)))?(?:\[(?P<shape>[^\]]*)\])?\s*"
    r"(?:stride\b(?P<stride>[^=]+))?(?:=(?P<storage>.+?)(?:\bat\b(?P<address>.+))?)?",
    re.ASCII,
)
_STORAGE_NAME_PATTERN = re.compile(r"(?:[^,\[(]|\[(?:[^\[\]]|\[[^\]]*\])*\]|\([^)]*\))+")


@dataclass(frozen=True, eq=False)
class Port:
    """A named input or output of a program: a scalar or array of `format`, in registers or in a buffer."""

    clause: Clause
    name: str
    format: Format
    shape: tuple[int, ...]  # () for a scalar
    storage_names: tuple[SourceFragment, ...]  # for a buffer, the storage location of its address
    is_buffer: bool
    stride: SourceFragment | None
    address: SourceFragment | None
    has_explicit_storage: bool = True  # if False, the port is stored in the register called `name`
    offset: SourceFragment | None = None  # of a buffer, in bytes from its pointer
    has_format: bool = True  # if False, `format` is a placeholder until it is inferred
    # Each part that no clause states, such as `format`, with what determines it.
    inferred_parts: tuple[tuple[str, str], ...] = ()
    is_implicit: bool = False  # whether the port is a parameter that no clause mentions

    @property
    def is_input(self) -> bool:
        return self.clause.kind == "in"

    @cached_property
    def element_count(self) -> int:
        return math.prod(self.shape)

    @property
    def width(self) -> int:
        return self.element_count * self.format.width

    @property
    def row_count(self) -> int:
        return self.shape[0] if len(self.shape) == 2 else 1

    @property
    def column_count(self) -> int:
        return self.shape[-1] if self.shape else 1

    @property
    def row_bytes(self) -> int:
        return -(-self.column_count * self.format.width // 8)

    @property
    def declared_storage(self) -> str:
        """The storage location as `clause` names it, before a front end translates it."""
        return self.clause.body.text.partition("=")[2].strip() or self.name

    def add_inferred_part(self, part: str, origin: str) -> "Port":
        return replace(self, inferred_parts=(*self.inferred_parts, (part, origin)))

    def describe_inference(self) -> str:
        """Return the verdict's note about `inferred_parts`."""
        parts_by_origin: dict[str, list[str]] = {}
        for part, origin in self.inferred_parts:
            parts_by_origin.setdefault(origin, []).extend([part] * (part != "storage"))
        texts = [
            f"{', '.join(parts[:-1])}{' and ' * (len(parts) > 1)}{parts[-1]} from {origin}"
            for origin, parts in parts_by_origin.items()
            if parts
        ]
        return f"inferred `{self.clause}`" + f" ({'; '.join(texts)})" * bool(texts)

    def format_clause(self, format_name: str | None = None, shape_text: str | None = None) -> str:
        """Return a clause that declares this port, optionally with another `format_name` or `shape_text`."""
        if shape_text is None:
            shape_text = f"[{', '.join(map(str, self.shape))}]" if self.shape else ""
        format_text = f": {format_name or self.format.name}" if format_name or self.has_format else ""
        storage = ", ".join(name.text for name in self.storage_names)
        if self.is_buffer:
            storage = f"[{storage} + {self.offset.text}]" if self.offset else f"[{storage}]"
        parts = [f"{self.clause.kind} {self.name}{format_text}{shape_text}"]
        parts += [f"stride {self.stride.text}"] if self.stride else []
        parts += [f"= {storage}"] * self.has_explicit_storage
        return " ".join(parts + ([f"at {self.address.text}"] if self.address else []))

    def check_listable(self) -> None:
        """Raise an `Error` if the port has too many elements to be handled one by one."""
        with locate_errors(self.clause.body.location):
            description = f"elements in `{self.name}` for anything but `run` on arrays"
            limits.check_limit(self.element_count, limits.MAX_LISTED_ELEMENTS, description)

    def format_label(self, index: int) -> str:
        """Return the name of the element at the row-major `index`, such as `x[1, 2]`."""
        subscripts = divmod(index, self.column_count) if len(self.shape) == 2 else (index,)
        return f"{self.name}[{', '.join(map(str, subscripts))}]" if self.shape else self.name

    def build_element_variable(self, index: int, uniform: bool = False) -> Int:
        """Return the input variable for the element at `index`. If `uniform`, all lanes share its value."""
        label = self.format_label(index)
        return build_variable(
            FormattedVariable(label, self.format.width, "input", uniform=uniform, format=self.format)
        )


def parse_port(clause: Clause, custom_formats: dict[str, Format]) -> Port:
    """Parse the `in` or `out` `clause`, whose format is built in or is one of `custom_formats`.

    The clause can omit any part but the name.
    """
    body = clause.body
    match = _PORT_PATTERN.fullmatch(body.text)
    if not match:
        raise Error(
            f"invalid `{clause.kind}` clause: expected `NAME: FORMAT[N] = STORAGE`",
            body.location,
            f"For example: `{clause.kind} x: f16[2] = r0`.",
        )

    def get_group(group_name: str) -> SourceFragment | None:
        return None if match[group_name] is None else body.slice_text(*match.span(group_name))

    with locate_errors((get_group("format") or body).location):
        fmt = resolve_format(match["format"] or "b1", custom_formats)
    storage = get_group("storage") or body.slice_text(*match.span("name"))
    storage_names = tuple(
        storage.slice_text(*name_match.span()) for name_match in _STORAGE_NAME_PATTERN.finditer(storage.text)
    )
    is_comma_separated = ",".join(_STORAGE_NAME_PATTERN.findall(storage.text)) == storage.text
    if not is_comma_separated or not all(name.text for name in storage_names):
        raise Error(f"expected comma-separated storage locations, got `{storage.text}`", storage.location)
    is_buffer = len(storage_names) == 1 and storage.text.startswith("[") and storage.text.endswith("]")
    stride, address = get_group("stride"), get_group("address")
    for buffer_option in (stride, address):
        if buffer_option and not is_buffer:
            raise Error(
                f"`stride` and `at` require a buffer, written `= [POINTER]`, got `= {storage.text}`",
                buffer_option.location,
            )
    offset = None
    if is_buffer:
        pointer, offset = _split_pointer_offset(storage.slice_text(1, -1))
        storage_names = (pointer,)
    shape = _parse_shape(get_group("shape"))
    return Port(
        clause,
        match["name"],
        fmt,
        shape,
        storage_names,
        is_buffer,
        stride,
        address,
        bool(match["storage"]),
        offset,
        bool(match["format"]),
    )


def _split_pointer_offset(fragment: SourceFragment) -> tuple[SourceFragment, SourceFragment | None]:
    """Split `fragment`, which is `POINTER` or `POINTER + OFFSET`, at the first `+` outside brackets."""
    depth = 0
    for index, character in enumerate(fragment.text):
        depth += (character in "[(") - (character in "])")
        if character == "+" and depth == 0:
            pointer, offset = fragment.slice_text(0, index), fragment.slice_text(index + 1)
            if not pointer.text or not offset.text:
                raise Error(f"expected `[POINTER + OFFSET]`, got `[{fragment.text}]`", fragment.location)
            return pointer, offset
    return fragment, None


def _parse_shape(fragment: SourceFragment | None) -> tuple[int, ...]:
    if fragment is None:
        return ()
    with locate_errors(fragment.location):
        if not re.fullmatch(r"[0-9]{1,18}(\s*,\s*[0-9]{1,18})?", fragment.text):
            raise Error(f"expected a shape `[COUNT]` or `[ROWS, COLUMNS]`, got `[{fragment.text}]`")
        shape = tuple(map(int, fragment.text.split(",")))
        limits.check_limit(max(math.prod(shape), *shape), limits.MAX_PORT_ELEMENTS, "elements in a port")
    return shape
