"""Launches a program on the local NVIDIA GPU, and compares its buffers with the emulator's."""

from collections.abc import Sequence

import numpy as np

from isa_sim.backends.kernel_runner import Array
from isa_sim.backends.llvm import cuda_driver
from isa_sim.claims.ports import Port
from isa_sim.hardware import launch_memory, ptx_wrapper
from isa_sim.hardware.launch_inputs import generate_launch_inputs
from isa_sim.hardware.launch_module import build_launch_module
from isa_sim.hardware.output_comparison import CheckResult, RecordedRows
from isa_sim.ir.integers import all_ones
from isa_sim.loader import LoadedProgram
from isa_sim.machine.memory import Region
from isa_sim.numbers.formatting import FormattedValue
from isa_sim.runtime.array_storage import get_storage
from isa_sim.runtime.grid_executor import GridExecutor
from isa_sim.runtime.inputs import allocate_port_array
from isa_sim.runtime.port_buffers import pack_buffer, unpack_encodings
from isa_sim.support.errors import Error

_MIN_ROWS, _MAX_ROWS = 2, 256
_MAX_TOTAL_ELEMENTS = 1 << 21  # over all rows
_MAX_RECORDED_ROWS, _MAX_RECORDED_ELEMENTS = 8, 1 << 14
_MAX_LISTED_ELEMENTS = 4
_ALIGNMENT = 256  # of a device allocation, in bytes


def choose_row_counts(program: LoadedProgram) -> tuple[int, int]:
    """Return the number of launches to compare for `program`, and the number of those to record."""
    assert program.code.launch
    if not any(port.element_count for port in program.bindings.inputs):
        return 1, 1
    element_count = sum(port.element_count for port in program.bindings.ports)
    thread_count = program.code.launch.block_count * program.code.launch.threads_per_block
    row_count = max(_MIN_ROWS, min(_MAX_ROWS, _MAX_TOTAL_ELEMENTS // max(element_count, thread_count)))
    return row_count, max(
        _MIN_ROWS, min(row_count, _MAX_RECORDED_ROWS, _MAX_RECORDED_ELEMENTS // element_count)
    )


class EmulatedLaunches:
    """The emulator's outputs for the launches of `program`, one for each of `row_count` rows of `inputs`.

    A launch is omitted if a branch, an address, a mask or a barrier depends on an unspecified value, such as
    a NaN's payload, because a device could then fault where the emulator does not.

    Attributes:
        rows: The indices in the argument `inputs` of the launches that are not omitted.
        inputs: The inputs of those launches.

    Raises:
        Error: A launch faults, or all are omitted.
    """

    def __init__(self, program: LoadedProgram, inputs: Sequence[Array], row_count: int) -> None:
        self.program, self.inputs, self.rows = program, inputs, list(range(row_count))
        executor = GridExecutor(program.bindings, strict=True)
        try:
            self._outputs, self._taints = executor.run_with_taint(row_count, inputs)
        except Error:
            GridExecutor(program.bindings).run_with_taint(row_count, inputs)  # raises a definite fault
            self.rows = [row for row in self.rows if _is_safe_launch(executor, inputs, row)]
            if not self.rows:
                raise
            self.inputs = [array[self.rows] for array in inputs]
            self._outputs, self._taints = executor.run_with_taint(len(self.rows), self.inputs)
        self._omitted_count = row_count - len(self.rows)

    def compare_outputs(self, device_outputs: Sequence[Array]) -> tuple[CheckResult, list[int]]:
        """Compare the specified bits with `device_outputs`. Return the result and the rows that differ."""
        bindings = self.program.bindings
        result = CheckResult(self.program.name, len(self.rows), omitted_count=self._omitted_count)
        differences, has_specified_bits = [], False
        for port, expected, taint, actual in zip(
            bindings.outputs, self._outputs, self._taints, device_outputs, strict=True
        ):
            shape = len(self.rows), port.element_count, get_storage(port.format).element_bytes
            taint_bytes = np.ascontiguousarray(taint).reshape(-1).view(np.uint8).reshape(shape)
            specified = ~taint_bytes & np.frombuffer(
                all_ones(port.format.width).to_bytes(shape[2], "little"), np.uint8
            )
            has_specified_bits |= bool(specified.any())
            result.unspecified_count += int(taint_bytes.any(axis=2).sum())
            changed = unpack_encodings(port, pack_buffer(port, expected) ^ pack_buffer(port, actual))
            differences.append((changed.reshape(shape) & specified).any(axis=2))
        if not has_specified_bits:
            return CheckResult(self.program.name, skip_reason="every output bit is unspecified"), []
        rows = np.flatnonzero(np.hstack(differences).any(axis=1)).tolist()
        result.mismatch_count = len(rows)
        for row in rows[:1]:
            for port, array in zip(bindings.inputs, self.inputs, strict=True):
                if not port.shape:
                    result.first_mismatch.append(_format_element("", port, array, row, 0))
            for port, differs, actual, expected in zip(
                bindings.outputs, differences, device_outputs, self._outputs, strict=True
            ):
                for index in np.flatnonzero(differs[row])[:_MAX_LISTED_ELEMENTS].tolist():
                    result.first_mismatch.append(_format_element("device ", port, actual, row, index))
                    result.first_mismatch.append(_format_element("emulator ", port, expected, row, index))
        return result, rows


def _is_safe_launch(executor: GridExecutor, inputs: Sequence[Array], row: int) -> bool:
    try:
        executor.run_with_taint(1, [array[row : row + 1] for array in inputs])
    except Error:
        return False
    return True


def _format_element(prefix: str, port: Port, array: Array, row: int, index: int) -> FormattedValue:
    (encoding,) = get_storage(port.format).unpack_encodings(
        array[row : row + 1].reshape(-1)[index : index + 1]
    )
    return FormattedValue.from_encoding(prefix + port.format_label(index), port.format, encoding)


def run_on_device(
    program: LoadedProgram, inputs: Sequence[Array], row_count: int, optimize: bool = True
) -> list[Array]:
    """Launch `program` once for each row of `inputs`, and return one array for each output port.

    The caller must know that these launches terminate: a kernel that faults can hang the GPU.
    """
    device, bindings, launch = cuda_driver.get_device(), program.bindings, program.code.launch
    assert launch
    module = build_launch_module(program, ptx_wrapper.get_ptx_version(device.cuda_version))
    kernel = device.load_kernel(module.text, optimize, module.entry_name)
    variables, allocations, addresses = dict[Region, str](), [], dict[Region, int]()
    for port, region in bindings.regions.items():
        if name := module.variables.get(bindings.register_slices[port].fields[0].register):
            variables[region] = name
        elif region not in addresses:  # the address is as aligned as the emulator's
            padding = region.address % _ALIGNMENT
            allocations.append(cuda_driver.DeviceBuffer(device, padding + region.end - region.address))
            addresses[region] = allocations[-1].address + padding
    arguments = launch_memory.build_arguments(bindings, module.parameters, addresses, inputs, row_count)
    # Only loading the module again restores the initial contents of its variables.
    must_reload = any(region.writable and region.contents is not None for region in program.code.regions)
    outputs = [allocate_port_array(port, row_count) for port in bindings.outputs]
    for row in range(row_count):
        if row and must_reload:
            kernel = device.load_kernel(module.text, optimize, module.entry_name)
        for region, name in variables.items():
            addresses[region] = kernel.find_variable(name, region.end - region.address)
        for region, address in addresses.items():
            device.upload_array(address, launch_memory.pack_region(bindings, region, inputs, row))
        row_arguments = [argument[row].tobytes() for argument in arguments]
        kernel.launch_grid(launch.grid, launch.block, launch.shared_bytes, row_arguments)
        for port, array in zip(bindings.outputs, outputs, strict=True):
            region = bindings.regions[port]
            buffer = device.download_bytes(addresses[region], region.end - region.address)
            array[row : row + 1] = launch_memory.unpack_port(bindings, port, buffer)
    return outputs


def check_launch(program: LoadedProgram) -> tuple[CheckResult, RecordedRows]:
    """Compare the device with the emulator on generated inputs. Also return the rows to record."""
    row_count, recorded_count = choose_row_counts(program)
    inputs = generate_launch_inputs(program.bindings, row_count)
    try:
        emulated = EmulatedLaunches(program, inputs, row_count)
    except Error as error:
        message = f"{program.name} is not run on a device, because the emulator reports: {error.message}"
        raise Error(message, error.location, error.hint) from None
    inputs, row_count = list(emulated.inputs), len(emulated.rows)
    outputs = run_on_device(program, inputs, row_count)
    result, mismatch_rows = emulated.compare_outputs(outputs)
    if mismatch_rows:
        unoptimized_outputs = run_on_device(program, inputs, row_count, optimize=False)
        result.is_caused_by_optimizer = not emulated.compare_outputs(unoptimized_outputs)[1]
    rows = list(dict.fromkeys([*mismatch_rows[:1], *range(row_count)]))[:recorded_count]
    return result, RecordedRows(len(rows), [array[rows].tobytes() for array in (*inputs, *outputs)])
