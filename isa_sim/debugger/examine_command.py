"""Memory dumps, for the debugger's `x` command."""

from collections.abc import Iterator

from isa_sim.claims.buffer_labels import describe_access
from isa_sim.debugger import port_addresses
from isa_sim.debugger.records import TraceValue
from isa_sim.debugger.run_controller import RunController
from isa_sim.numbers.formats import Format, resolve_format
from isa_sim.support import limits
from isa_sim.support.errors import Error

_MIN_BYTES_PER_LINE = 8


def examine_memory(
    controller: RunController, address_text: str, count: int, fmt: Format | None
) -> Iterator[TraceValue]:
    """Yield `count` elements of format `fmt`, several per value, stopping at the end of the buffer.

    `address_text` is a buffer name or an address expression. `fmt` defaults to the buffer's format.
    """
    bindings = controller.run.bindings
    named_port = next((port for port in bindings.regions if port.name == address_text), None)
    address = (
        bindings.get_port_address(named_port)
        if named_port
        else port_addresses.to_generic_address(
            bindings, controller.expressions.evaluate_integer(address_text)
        )
    )
    if not (location := port_addresses.find_region(bindings, address, 1)):
        raise Error(f"cannot access memory at {bindings.layout.describe_address(address)}")
    region, offset = location
    lane = (
        controller.run.lane
        if named_port
        else port_addresses.get_address_lane(bindings, region, address, controller.run.lane)
    )
    base_address = controller.snapshot.make_evaluator(lane)(bindings.layout.get_address(region)).lo
    port = named_port or next(
        (port for port, port_region in bindings.regions.items() if port_region is region), None
    )
    fmt = fmt or (port.format if port else resolve_format("b32"))
    limits.check_limit(count, limits.MAX_LISTED_ELEMENTS, "elements to show")
    start = bindings.layout.region_offsets[region]
    stop = min(start + region.size, offset - (-count * fmt.width // 8))
    bytes_per_line = next(
        size
        for size in range(_MIN_BYTES_PER_LINE, _MIN_BYTES_PER_LINE + fmt.width)
        if 8 * size % fmt.width == 0
    )
    while offset < stop:
        row, column = divmod(offset - start, region.row_bytes)
        size = min(bytes_per_line, stop - offset, region.row_bytes - column)
        if named_port and (position := bindings.locate_byte(named_port, offset)):
            size = min(size, named_port.row_bytes - position[1])
        label = describe_access(
            bindings, region, offset, size, prefer_output=not named_port or not named_port.is_input
        )[0]
        bits = controller.snapshot.read_memory(offset, size, lane)
        yield TraceValue("", f"{base_address + row * region.stride + column:#x} {label}", 8 * size, bits, fmt)
        offset += size
