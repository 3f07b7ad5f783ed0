"""Names for the bytes of a memory access, in terms of the elements of ports."""

from isa_sim.claims.port_bindings import PortBindings
from isa_sim.machine.memory import Region
from isa_sim.numbers.formats import Format


def describe_access(
    bindings: PortBindings, region: Region, offset: int, size: int, prefer_output: bool
) -> tuple[str, Format | None]:
    """Return a label such as `x[2, 4..7]` for `size` bytes at `offset`, and the format of those elements.

    The format is None unless the bytes are whole elements of one port. If an input and an output share the
    first byte, `prefer_output` selects the port.
    """
    positions = {
        port: position
        for port, port_region in bindings.regions.items()
        if port_region is region and (position := bindings.locate_byte(port, offset))
    }
    if not positions:
        return f"{region.name} + {offset - bindings.layout.region_offsets[region]}", None
    port = min(positions, key=lambda port: port.is_input == prefer_output)
    (row, column), width = positions[port], port.format.width
    covered = [position for index in range(size) if (position := bindings.locate_byte(port, offset + index))]
    end_row, end_column = covered[-1] if covered else (row, column)
    first_index, last_index = 8 * column // width, min((8 * end_column + 7) // width, port.column_count - 1)
    label = port.format_label(row * port.column_count + first_index)
    if end_row != row:
        label += f"..{port.format_label(end_row * port.column_count + last_index)}"
    elif last_index != first_index:
        label = f"{label[:-1]}..{last_index}]"
    is_whole = len(covered) == size and not (8 * column % width or 8 * size % width)
    return label, port.format if is_whole else None


def describe_element(bindings: PortBindings, offset: int, size: int) -> str:
    """Return the name of the `size` bytes at `offset` in the layout, for the message of a fault."""
    region = bindings.layout.find_region(offset)
    if region in bindings.regions.values():
        return describe_access(bindings, region, offset, size, prefer_output=True)[0]
    start = offset - bindings.layout.region_offsets[region]
    return f"{region.name} + {start} ({size}-byte element {start // size})"
