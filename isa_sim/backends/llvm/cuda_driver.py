"""Runs kernels on the first NVIDIA GPU, through NVIDIA's Python bindings for the CUDA driver API."""

from __future__ import annotations

import ctypes
import weakref
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import numpy.typing as npt

from isa_sim.support.errors import Error

_THREADS_PER_BLOCK = 256
_LOG_BYTES = 1 << 14


class Device:
    """CUDA device 0 and its primary context."""

    def __init__(self) -> None:
        try:
            from cuda.bindings import driver
        except ImportError:
            hint = 'Install them with the `cuda` extra: `pip install ".[cuda]"` in a clone of isa_sim.'
            message = (
                "GPU execution needs NVIDIA's Python bindings (`cuda.bindings`), which are not installed"
            )
            raise Error(message, hint=hint) from None
        self.driver = driver
        try:
            self._call_checked("cuInit", 0)
            device = self._call_checked("cuDeviceGet", 0)
        except (RuntimeError, OSError, Error) as error:
            reason = str(error).splitlines()[0]
            message = "cannot initialize CUDA device 0: GPU execution needs an NVIDIA GPU and its driver"
            raise Error(message, hint=reason) from None
        self._context = self._call_checked("cuDevicePrimaryCtxRetain", device)

        def get_attribute(name: str) -> int:
            attribute = getattr(driver.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
            return int(self.call_driver("cuDeviceGetAttribute", attribute, device))

        self.name = self.call_driver("cuDeviceGetName", 256, device).partition(b"\0")[0].decode().strip()
        self.sm = 10 * get_attribute("COMPUTE_CAPABILITY_MAJOR") + get_attribute("COMPUTE_CAPABILITY_MINOR")
        self.resident_threads = get_attribute("MULTIPROCESSOR_COUNT") * get_attribute(
            "MAX_THREADS_PER_MULTIPROCESSOR"
        )
        self.cuda_version = divmod(self.call_driver("cuDriverGetVersion") // 10, 100)

    def __str__(self) -> str:
        return f"{self.name} (sm_{self.sm}), CUDA {self.cuda_version[0]}.{self.cuda_version[1]}"

    def call_driver(self, name: str, *args: Any) -> Any:
        """Call the driver function `name` in this device's context, then restore the thread's context."""
        self._call_checked("cuCtxPushCurrent", self._context)
        try:
            return self._call_checked(name, *args)
        finally:
            self.driver.cuCtxPopCurrent()

    def _call_checked(self, name: str, *args: Any) -> Any:
        status, *results = getattr(self.driver, name)(*args)
        if status != self.driver.CUresult.CUDA_SUCCESS:
            raise Error(f"CUDA driver call `{name}` failed with {status.name}")
        return results[0] if len(results) == 1 else results or None

    def upload_array(self, address: int, array: npt.NDArray[Any]) -> None:
        self.call_driver("cuMemcpyHtoD", address, array.ctypes.data, array.nbytes)

    def download_bytes(self, address: int, size: int) -> npt.NDArray[np.uint8]:
        """Wait for all launched kernels to finish, and return the `size` bytes at `address`."""
        array = np.empty(size, np.uint8)
        self.call_driver("cuMemcpyDtoH", array.ctypes.data, address, size)
        return array

    def load_kernel(self, ptx: str, optimize: bool = True, entry_name: str = "kernel") -> DeviceKernel:
        """Compile `ptx` with the driver's JIT compiler, and return its kernel `entry_name`."""
        option, log = self.driver.CUjit_option, bytearray(_LOG_BYTES)
        options = [option.CU_JIT_ERROR_LOG_BUFFER, option.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]
        options.append(option.CU_JIT_OPTIMIZATION_LEVEL)
        option_values = [log, _LOG_BYTES, 4 if optimize else 0]
        try:
            module = self.call_driver(
                "cuModuleLoadDataEx", ptx.encode() + b"\0", len(options), options, option_values
            )
        except Error as error:
            raise Error(error.message, hint=log.partition(b"\0")[0].decode(errors="replace")) from None
        return DeviceKernel(self, module, entry_name)


class DeviceKernel:
    """One kernel of a loaded CUDA module. The module is unloaded on garbage collection."""

    def __init__(self, device: Device, module: Any, entry_name: str) -> None:
        weakref.finalize(self, device.call_driver, "cuModuleUnload", module).atexit = False
        self._device, self._module = device, module
        self._function = device.call_driver("cuModuleGetFunction", module, entry_name.encode())

    def find_variable(self, name: str, byte_count: int) -> int:
        """Return the address of the module's variable `name`, which must have at least `byte_count` bytes."""
        address, size = self._device.call_driver("cuModuleGetGlobal", self._module, name.encode())
        if size < byte_count:
            raise Error(
                f"variable `{name}` has {size:,} bytes on the device, but its buffer has {byte_count:,}"
            )
        return int(address)

    def launch_threads(self, thread_count: int, arguments: Sequence[int]) -> None:
        """Launch at least `thread_count` threads, passing each of `arguments` as a 64-bit integer."""
        grid, block = (-(-thread_count // _THREADS_PER_BLOCK), 1, 1), (_THREADS_PER_BLOCK, 1, 1)
        self.launch_grid(grid, block, 0, [argument.to_bytes(8, "little") for argument in arguments])

    def launch_grid(
        self, grid: Sequence[int], block: Sequence[int], shared_bytes: int, arguments: Sequence[bytes]
    ) -> None:
        """Launch with `shared_bytes` of dynamic shared memory. `arguments` has each parameter's bytes."""
        if shared_bytes:  # a block that uses more than 48 KiB in total must opt in
            attribute = (
                self._device.driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            )
            self._device.call_driver("cuFuncSetAttribute", self._function, attribute, shared_bytes)
        buffers = [ctypes.create_string_buffer(argument) for argument in arguments]
        pointers = (ctypes.c_void_p * len(buffers))(*map(ctypes.addressof, buffers))
        dimensions = [*(*grid, 1, 1)[:3], *(*block, 1, 1)[:3]]
        self._device.call_driver(
            "cuLaunchKernel", self._function, *dimensions, shared_bytes, 0, ctypes.addressof(pointers), 0
        )


class DeviceBuffer:
    """An allocation of `size` bytes of device memory, which is freed on garbage collection."""

    def __init__(self, device: Device, size: int) -> None:
        self._device, self.address = device, int(device.call_driver("cuMemAlloc", max(1, size)))
        weakref.finalize(self, device.call_driver, "cuMemFree", self.address).atexit = False

    def upload_array(self, array: npt.NDArray[Any]) -> None:
        self._device.upload_array(self.address, array)

    def download_bytes(self, size: int) -> npt.NDArray[np.uint8]:
        return self._device.download_bytes(self.address, size)


@cache
def get_device() -> Device:
    return Device()
