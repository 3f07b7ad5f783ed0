"""Compiles a row function to one branch-free SIMD loop for the host CPU."""

import ctypes
from collections.abc import Iterator, Sequence

from isa_sim.backends import host_cpu
from isa_sim.backends.llvm import jit, primitives
from isa_sim.backends.row_function import RowFunction
from isa_sim.backends.word_ir import Word

_SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.c_void_p, ctypes.c_void_p)
_MAX_SHUFFLED_UNITS = 8  # wider rows use gather and scatter
# A short loop body is faster with two AVX2 vectors in each iteration, but a long one spills registers.
_MAX_DOUBLE_VECTOR_OPERATIONS = 100
_MAX_ROWS = 1 << 32  # the 32-bit accumulators for a flag could overflow with more rows


def format_constant_vector(values: Sequence[int], element_type: str = "i32") -> str:
    return f"<{len(values)} x {element_type}> <{', '.join(f'{element_type} {value}' for value in values)}>"


def emit_splat(result: str, scalar: str, element_type: str = "i32") -> str:
    """Return LLVM IR that broadcasts `scalar` to all lanes of the vector `result`."""
    return (
        f"{result}.one = insertelement [{element_type}] poison, {element_type} {scalar}, i32 0\n"
        f"{result} = shufflevector [{element_type}] {result}.one, [{element_type}] poison, "
        "[i32] zeroinitializer"
    )


def emit_lane_read(result: str, value: str, source_lane: str, lane_count: int) -> Iterator[str]:
    """Yield LLVM IR that permutes `value` by `source_lane`. The `lane_count` lanes must be one wave."""
    vector = "poison"
    for index in range(lane_count):
        yield f"{result}.l{index} = extractelement [i32] {source_lane}, i32 {index}"
        yield f"{result}.v{index} = extractelement [i32] {value}, i32 {result}.l{index}"
        name = result if index == lane_count - 1 else f"{result}.r{index}"
        yield f"{name} = insertelement [i32] {vector}, i32 {result}.v{index}, i32 {index}"
        vector = name


def _emit_memcpy(destination: str, source: str, size: str) -> str:
    return f"call void @llvm.memcpy.p0.p0.i64(ptr {destination}, ptr {source}, i64 {size}, i1 false)"


class KernelBody:
    """Emits the operations of `row_function` as LLVM IR on vectors of `lane_count` lanes.

    A subclass emits the enclosing function, which must define `%uniform` and `%row`.
    """

    def __init__(self, row_function: RowFunction, lane_count: int) -> None:
        self.row_function, self.lane_count = row_function, lane_count
        self._table_symbols: dict[tuple[int, ...], str] = {}

    def format_word(self, word: Word) -> str:
        """Return the LLVM operand that holds `word`."""
        name, _, immediates = self.row_function.builder.ops[word]
        return f"splat (i32 {immediates[0]})" if name == "const" else "%row" if name == "row" else f"%w{word}"

    def emit_operations(self) -> Iterator[str]:
        for word in self.row_function.live_words:
            name, args, immediates = self.row_function.builder.ops[word]
            result, operands = self.format_word(word), [self.format_word(arg) for arg in args]
            if name == "uniform":
                yield f"{result}.p = getelementptr i32, ptr %uniform, i64 {immediates[0]}"
                yield f"{result}.s = load i32, ptr {result}.p"
                yield emit_splat(result, f"{result}.s")
            elif name == "read":
                yield from self.emit_read(result, *immediates)
            elif name == "from_lane":
                yield from emit_lane_read(result, operands[0], operands[1], self.lane_count)
            elif name == "lookup":
                symbol = self._table_symbols.setdefault(immediates, f"@table{len(self._table_symbols)}")
                yield primitives.emit_table_lookup(result, operands[0], symbol)
            elif name not in ("const", "row"):
                yield primitives.emit_primitive(name, result, *operands)

    def emit_tables(self) -> Iterator[str]:
        """Yield the definition of each global array that `emit_operations` has referred to."""
        for table, symbol in self._table_symbols.items():
            entries = ", ".join(f"i32 {entry}" for entry in table)
            yield f"{symbol} = private constant [{len(table)} x i32] [{entries}]"

    def emit_read(self, result: str, array: int, unit: int, unit_bytes: int) -> Iterator[str]:
        """Yield LLVM IR that loads unit number `unit` of each lane's row of `array` into `result`."""
        raise NotImplementedError

    def emit_wide_summand(self, result: str) -> str:
        """Return LLVM IR that joins the two words of the summand into the 64-bit vector `result`."""
        low, high = map(self.format_word, self.row_function.summand)
        return (
            f"{result}.l = zext [i32] {low} to [i64]\n{result}.h = zext [i32] {high} to [i64]\n"
            f"{result}.s = shl [i64] {result}.h, splat (i64 32)\n{result} = or [i64] {result}.l, {result}.s"
        )


class _VectorLoop(KernelBody):
    """Emits `kernel(rows, uniform, addresses)`. A final partial vector runs the same body on stack copies."""

    def emit_function(self) -> str:
        function, lane_count = self.row_function, self.lane_count
        arrays = list(enumerate(function.row_layouts, 1))
        sum_type = "i32" if function.summand_is_flag else "i64"
        lines = [
            "define i64 @kernel(i64 %rows, ptr noalias %uniform, ptr noalias %addresses) nounwind {",
            "start:",
        ]
        for array, row in arrays:
            lines += [
                f"%copy{array} = alloca i8, i64 {row.byte_count * lane_count}, align 64",
                f"%entry{array} = getelementptr ptr, ptr %addresses, i64 {array - 1}",
                f"%base{array} = load ptr, ptr %entry{array}",
            ]
        lines += [
            f"%full.rows = and i64 %rows, {-lane_count}",
            "%tail.rows = sub i64 %rows, %full.rows",
            "%tail.rows32 = trunc i64 %tail.rows to i32",
        ]
        lines += [f"%tail{array} = mul i64 %full.rows, {row.byte_count}" for array, row in arrays]
        lines += [
            f"%end{array} = getelementptr i8, ptr %base{array}, i64 %tail{array}" for array, _ in arrays
        ]
        lines += [f"%size{array} = mul i64 %tail.rows, {row.byte_count}" for array, row in arrays]
        for array, row in arrays[: function.input_count]:
            lines.append(
                f"call void @llvm.memset.p0.i64(ptr %copy{array}, i8 0, "
                f"i64 {row.byte_count * lane_count}, i1 false)"
            )
            lines.append(_emit_memcpy(f"%copy{array}", f"%end{array}", f"%size{array}"))
        lines += [
            emit_splat("%tail.splat", "%tail.rows32"),
            f"%lanes = freeze {format_constant_vector(range(lane_count))}",
            "%tail.mask = icmp ult [i32] %lanes, %tail.splat",
            "br label %loop",
            "loop:",
            "%first = phi i64 [0, %start], [%next, %loop]",
            "%row = phi [i32] [%lanes, %start], [%row.next, %loop]",
            f"%sum = phi [{sum_type}] [zeroinitializer, %start], [%sum.next, %loop]",
            "%is.full = icmp ult i64 %first, %full.rows",
        ]
        for array, row in arrays:
            lines += [
                f"%offset{array} = mul i64 %first, {row.byte_count}",
                f"%direct{array} = getelementptr i8, ptr %base{array}, i64 %offset{array}",
                f"%pointer{array} = select i1 %is.full, ptr %direct{array}, ptr %copy{array}",
            ]
        lines += self.emit_operations()
        for array, row in arrays[function.input_count :]:
            units = [
                self.format_word(word) for word, address in function.writes if address.array_number == array
            ]
            lines += self._emit_write(array, units, row.unit_bytes)
        summand = self.format_word(function.summand[0]) if function.summand_is_flag else "%summand"
        lines += [
            "" if function.summand_is_flag else self.emit_wide_summand(summand),
            f"%sum.next = add [{sum_type}] %sum, {summand}",
            f"%next = add i64 %first, {lane_count}",
            f"%row.next = add [i32] %row, splat (i32 {lane_count})",
            "%more = icmp ult i64 %next, %rows",
            "br i1 %more, label %loop, label %done",
            "done:",
            f"%sum.tail = select [i1] %tail.mask, [{sum_type}] %sum.next, [{sum_type}] %sum",
            f"%sum.last = select i1 %is.full, [{sum_type}] %sum.next, [{sum_type}] %sum.tail",
            "%sum.wide = "
            + ("zext [i32] %sum.last to [i64]" if function.summand_is_flag else "freeze [i64] %sum.last"),
            "%result = call i64 @llvm.vector.reduce.add([i64] %sum.wide)",
        ]
        for array, _ in arrays[function.input_count :]:
            lines.append(_emit_memcpy(f"%end{array}", f"%copy{array}", f"%size{array}"))
        lines += ["ret i64 %result", "}", *self.emit_tables()]
        return primitives.expand_vector_types("\n".join(lines), lane_count)

    def _emit_pointers(self, result: str, array: int, unit: int) -> str:
        row = self.row_function.row_layouts[array - 1]
        offsets = [lane * row.byte_count + unit * row.unit_bytes for lane in range(self.lane_count)]
        return f"{result} = getelementptr i8, ptr %pointer{array}, {format_constant_vector(offsets)}"

    def emit_read(self, result: str, array: int, unit: int, unit_bytes: int) -> Iterator[str]:
        unit_count = self.row_function.row_layouts[array - 1].byte_count // unit_bytes
        unit_type = f"i{8 * unit_bytes}"
        if unit_count <= _MAX_SHUFFLED_UNITS:
            rows_type = f"<{self.lane_count * unit_count} x {unit_type}>"
            indices = format_constant_vector(range(unit, self.lane_count * unit_count, unit_count))
            yield f"{result}.all = load {rows_type}, ptr %pointer{array}, align 1"
            yield f"{result}.u = shufflevector {rows_type} {result}.all, {rows_type} poison, {indices}"
        else:
            yield self._emit_pointers(f"{result}.p", array, unit)
            arguments = (
                f"<{self.lane_count} x ptr> align 1 {result}.p, [i1] splat (i1 true), [{unit_type}] poison"
            )
            yield f"{result}.u = call [{unit_type}] @llvm.masked.gather({arguments})"
        yield f"{result} = {'bitcast' if unit_bytes == 4 else 'zext'} [{unit_type}] {result}.u to [i32]"

    def _emit_write(self, array: int, units: Sequence[str], unit_bytes: int) -> Iterator[str]:
        unit_type, lane_count, unit_count = f"i{8 * unit_bytes}", self.lane_count, len(units)
        names = [f"%out{array}.{unit}" for unit in range(unit_count)]
        for name, value in zip(names, units, strict=True):
            yield f"{name} = {'bitcast' if unit_bytes == 4 else 'trunc'} [i32] {value} to [{unit_type}]"
        if unit_count > _MAX_SHUFFLED_UNITS:
            for unit, name in enumerate(names):
                yield self._emit_pointers(f"{name}.p", array, unit)
                arguments = (
                    f"[{unit_type}] {name}, <{lane_count} x ptr> align 1 {name}.p, [i1] splat (i1 true)"
                )
                yield f"call void @llvm.masked.scatter({arguments})"
            return
        rows_type, vector = f"<{lane_count * unit_count} x {unit_type}>", "poison"
        for unit, name in enumerate(names):
            arguments = f"{rows_type} {vector}, [{unit_type}] {name}, i64 {unit * lane_count}"
            yield f"{name}.j = call {rows_type} @llvm.vector.insert({arguments})"
            vector = f"{name}.j"
        indices = format_constant_vector(
            [unit * lane_count + lane for lane in range(lane_count) for unit in range(unit_count)]
        )
        yield f"%rows{array} = shufflevector {rows_type} {vector}, {rows_type} poison, {indices}"
        yield f"store {rows_type} %rows{array}, ptr %pointer{array}, align 1"


def find_wave_size(row_function: RowFunction) -> int | None:
    """Return the wave size of the cross-lane reads in `row_function`, or None if it has none."""
    ops = (row_function.builder.ops[word] for word in row_function.live_words)
    return next((op.immediates[0] for op in ops if op.name == "from_lane"), None)


class FusedKernel:
    """A `Kernel` compiled for the host CPU. With `use_disk_cache`, later processes reuse the machine code."""

    def __init__(self, row_function: RowFunction, use_disk_cache: bool = False) -> None:
        is_wide = (
            host_cpu.get_processor().has_feature("avx512f")
            or len(row_function.live_words) <= _MAX_DOUBLE_VECTOR_OPERATIONS
        )
        source = _VectorLoop(
            row_function, find_wave_size(row_function) or (16 if is_wide else 8)
        ).emit_function()
        self._function = jit.compile_function(
            "kernel", lambda: [source], _SIGNATURE, source if use_disk_cache else None
        )
        self._address_array_type = ctypes.c_void_p * len(row_function.row_layouts)

    def __call__(self, row_count: int, uniforms: Sequence[int], addresses: Sequence[int]) -> int:
        assert row_count <= _MAX_ROWS
        uniform_array = (ctypes.c_uint32 * len(uniforms))(*uniforms) if uniforms else None
        return (
            self._function(row_count, uniform_array, self._address_array_type(*addresses)) if row_count else 0
        )
