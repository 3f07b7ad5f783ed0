"""Maps port elements to their storage locations, and addresses back to port elements."""

from collections.abc import Callable

from isa_sim.claims.port_bindings import PortBindings
from isa_sim.claims.ports import Port
from isa_sim.ir.bits import concatenate_bits, extract_bits
from isa_sim.ir.integers import Int, build_constant, build_load
from isa_sim.machine.memory import Region
from isa_sim.machine.operands import RegisterSlice
from isa_sim.runtime.basic_blocks import get_register_variable
from isa_sim.support import cpp_symbols
from isa_sim.support.errors import Error


def build_slice_read(register_slice: RegisterSlice) -> Int:
    """Return a node that reads the current contents of `register_slice`."""
    return concatenate_bits(
        (get_register_variable(field.register) >> field.low_bit, field.width)
        for field in register_slice.fields
    )


def build_offset_load(offset: int, size: int) -> Int:
    """Return a node that loads `size` bytes at `offset` in the memory layout."""
    return build_load(build_constant(offset), size)


def get_load_lane(load: Int, executing_lane: int, evaluate: Callable[[Int], Int]) -> int:
    """Return the lane whose memory the `load` node reads when `executing_lane` executes it."""
    return executing_lane + sum(evaluate(distance).lo for distance in load.args[:-1])


def get_source_lane(from_lane: Int, executing_lane: int, index: int) -> int:
    """Return the lane that the `from_lane` node reads: lane `index` of the wave of `executing_lane`."""
    return executing_lane - executing_lane % from_lane.wave_size + index


def get_variable_name(region: Region) -> str:
    """Return the identifier of the variable that `region` holds."""
    return region.name.removeprefix("__shared__ ")


def find_variable_region(bindings: PortBindings, name: str) -> Region | None:
    """Return the region of the program's variable `name`, which can be a mangled C++ symbol."""
    regions = {get_variable_name(region): region for region in bindings.code.regions}
    symbols = (
        [name] if name in regions else cpp_symbols.find_symbols(cpp_symbols.get_variable_name(name), regions)
    )
    return regions[symbols[0]] if len(symbols) == 1 else None


def to_generic_address(bindings: PortBindings, address: int) -> int:
    """Return the generic address for `address` if it is the 32-bit address of a shared variable."""
    for region in bindings.code.regions:
        offset = address - region.address % (1 << 32)
        # An AMD LDS address starts at 0, so it cannot be told from any other small integer.
        if region.scope == "block" and offset != address and 0 <= offset <= region.size:
            return region.address + offset
    return address


def get_address_lane(bindings: PortBindings, region: Region, address: int, executing_lane: int) -> int:
    """Return the lane whose instance of `region` contains `address`."""
    lane = bindings.layout.split_address(build_constant(address), region)[1]
    return executing_lane if lane is None else lane.lo


def build_load_at(bindings: PortBindings, address: int, size: int, executing_lane: int) -> Int:
    """Return `size` bytes at `address`, as a node over the state of `executing_lane`."""
    if not (location := find_region(bindings, address, size)):
        raise Error(f"cannot access {size} bytes at {bindings.layout.describe_address(address)}")
    region, offset = location
    lane_distance = get_address_lane(bindings, region, address, executing_lane) - executing_lane
    return build_load(build_constant(offset), size, build_constant(lane_distance))


def build_element_read(bindings: PortBindings, port: Port, index: int) -> Int:
    """Return a node that reads the current contents of the storage of element `index` of `port`."""
    width = port.format.width
    if not port.is_buffer:
        return extract_bits(build_slice_read(bindings.register_slices[port]), index * width, width)
    row, column = divmod(index, port.column_count)
    offset, low = divmod(8 * bindings.get_row_offset(port, row) + column * width, 8)
    return extract_bits(build_offset_load(offset, -(-(low + width) // 8)), low, width)


def find_region(bindings: PortBindings, address: int, size: int) -> tuple[Region, int] | None:
    """Return the region that contains `size` bytes at `address`, and their offset in the memory layout."""
    for region, start in bindings.layout.region_offsets.items():
        is_in_bounds, offset = region.locate_access(
            bindings.layout.split_address(build_constant(address), region)[0], size
        )
        if is_in_bounds.lo:
            return region, start + offset.lo
    return None


def describe_pointer(bindings: PortBindings, address: int) -> str:
    """Return text such as `-> x + 4` if `address` is in or just past a region, or else an empty string."""
    address = to_generic_address(bindings, address)
    for region in bindings.layout.region_offsets:
        local_address = bindings.layout.split_address(build_constant(address), region)[0].lo
        if region.address and region.address <= local_address <= region.end + region.stride:
            return f"-> {region.name} + {local_address - region.address}"
    return ""
