"""Compiles a row function through LLVM to a PTX kernel, with the same operations as the CPU kernel."""

from collections.abc import Iterator, Sequence

import llvmlite.binding as llvm
import numpy as np

from isa_sim.backends.llvm import cuda_driver, jit, primitives
from isa_sim.backends.llvm.cpu_kernel import KernelBody, emit_splat, find_wave_size
from isa_sim.backends.row_function import RowFunction
from isa_sim.numbers.hostfloat import HostFloats

GPU_FLOATS = HostFloats(has_f16_conversion=True)
_BASELINE_TARGET = "sm_75"  # the drivers of later GPUs also accept PTX for this target


class _GridStrideLoop(KernelBody):
    """Emits `kernel(rows, result, addresses..., uniforms...)`. Each thread processes one row at a time."""

    def emit_function(self) -> str:
        row_function = self.row_function
        arrays, uniforms = range(1, len(row_function.row_layouts) + 1), range(count_uniforms(row_function))
        parameters = ["i64 %rows", "ptr addrspace(1) %result"]
        parameters += [f"ptr addrspace(1) %base{array}" for array in arrays]
        parameters += [f"i64 %argument{index}" for index in uniforms]
        lines = [f"define ptx_kernel void @kernel({', '.join(parameters)}) {{", "start:"]
        lines.append(f"%uniform = alloca i32, i32 {len(uniforms) + 1}")
        for index in uniforms:
            lines += [
                f"%argument{index}.p = getelementptr i32, ptr %uniform, i64 {index}",
                f"%argument{index}.w = trunc i64 %argument{index} to i32",
                f"store i32 %argument{index}.w, ptr %argument{index}.p",
            ]
        for name in ("tid", "ntid", "ctaid", "nctaid"):
            lines.append(f"%{name} = call i32 @llvm.nvvm.read.ptx.sreg.{name}.x()")
        lines += [
            "%block.start = mul i32 %ctaid, %ntid",
            "%thread = add i32 %block.start, %tid",
            "%threads = mul i32 %nctaid, %ntid",
            "%count = trunc i64 %rows to i32",
            "%has.rows = icmp ult i32 %thread, %count",
            "br i1 %has.rows, label %loop, label %end",
            "loop:",
            "%first = phi i32 [%thread, %start], [%next, %loop]",
            "%sum = phi [i64] [zeroinitializer, %start], [%sum.next, %loop]",
            "%index = zext i32 %first to i64",
            emit_splat("%row", "%first"),
            *self.emit_operations(),
        ]
        for word, (array, unit, unit_bytes) in row_function.writes:
            name, unit_type = f"%out{array}.{unit}", f"i{8 * unit_bytes}"
            lines += self._emit_pointer(f"{name}.p", array, unit)
            cast = "bitcast" if unit_bytes == 4 else "trunc"
            lines.append(f"{name} = {cast} [i32] {self.format_word(word)} to [{unit_type}]")
            lines.append(f"store [{unit_type}] {name}, ptr addrspace(1) {name}.p")
        lines += [
            self.emit_wide_summand("%summand"),
            "%sum.next = add [i64] %sum, %summand",
            "%next = add i32 %first, %threads",
            "%more = icmp ult i32 %next, %count",
            "br i1 %more, label %loop, label %done",
            "done:",
            "%total = extractelement [i64] %sum.next, i32 0",
            "%is.nonzero = icmp ne i64 %total, 0",
            "br i1 %is.nonzero, label %report, label %end",
            "report:",
            "atomicrmw add ptr addrspace(1) %result, i64 %total monotonic",
            "br label %end",
            "end:",
            "ret void",
            "}",
            *self.emit_tables(),
        ]
        return primitives.expand_vector_types("\n".join(lines), 1)

    def _emit_pointer(self, name: str, array: int, unit: int) -> Iterator[str]:
        row = self.row_function.row_layouts[array - 1]
        yield f"{name}.row = mul i64 %index, {row.byte_count}"
        yield f"{name}.offset = add i64 {name}.row, {unit * row.unit_bytes}"
        yield f"{name} = getelementptr i8, ptr addrspace(1) %base{array}, i64 {name}.offset"

    def emit_read(self, result: str, array: int, unit: int, unit_bytes: int) -> Iterator[str]:
        yield from self._emit_pointer(f"{result}.p", array, unit)
        yield f"{result}.u = load [i{8 * unit_bytes}], ptr addrspace(1) {result}.p"
        yield f"{result} = {'bitcast' if unit_bytes == 4 else 'zext'} [i{8 * unit_bytes}] {result}.u to [i32]"


def count_uniforms(row_function: RowFunction) -> int:
    ops = (row_function.builder.ops[word] for word in row_function.live_words)
    return max((op.immediates[0] + 1 for op in ops if op.name == "uniform"), default=0)


def compile_to_ptx(row_function: RowFunction) -> str:
    assert find_wave_size(row_function) is None, "`row_function` has cross-lane reads; expand its lanes first"
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target_machine = llvm.Target.from_triple("nvptx64-nvidia-cuda").create_target_machine(
        _BASELINE_TARGET, "+ptx70", opt=2
    )
    return str(
        target_machine.emit_assembly(
            jit.build_optimized_module(
                target_machine, "kernel", _GridStrideLoop(row_function, 1).emit_function()
            )
        )
    )


class GpuKernel:
    """A `Kernel` that runs on the GPU. The array addresses are device addresses."""

    MAX_ROWS = 1 << 31

    def __init__(self, row_function: RowFunction) -> None:
        self._device = cuda_driver.get_device()
        self._kernel, self._uniform_count = (
            self._device.load_kernel(compile_to_ptx(row_function)),
            count_uniforms(row_function),
        )
        self._result = cuda_driver.DeviceBuffer(self._device, 8)

    def __call__(self, row_count: int, uniforms: Sequence[int], addresses: Sequence[int]) -> int:
        assert 0 < row_count <= self.MAX_ROWS
        self._result.upload_array(np.zeros(1, np.uint64))
        arguments = [row_count, self._result.address, *addresses, *uniforms[: self._uniform_count]]
        self._kernel.launch_threads(min(row_count, 4 * self._device.resident_threads), arguments)
        return int.from_bytes(self._result.download_bytes(8).tobytes(), "little")
