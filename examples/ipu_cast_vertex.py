"""A complete IPU vertex, in which six workers cast one tensor in the memory of one tile.

The control flow follows the FP8 cast vertex of osmarks/ipu-stack. Its C++ code is translated to Python, and
each inline assembly block is a call of a bundled `ipu/` program. Run this file to compare its code paths.
"""

from collections import Counter
from dataclasses import dataclass
from functools import cache

import ml_dtypes
import numpy as np

import isa_sim

WORKER_COUNT = 6
PANEL_WIDTH = 32  # in columns, which is also the number of bytes in an output row
F8, F16, F32 = map(np.dtype, (ml_dtypes.float8_e4m3fnuz, np.float16, np.float32))

load_program = cache(isa_sim.load)


@dataclass(frozen=True)
class CastArguments:
    """The arguments of the vertex. An FP8 element represents its decoded value times 2 ** scale."""

    source_address: int
    destination_address: int
    element_count: int  # of the output, including padding
    source_type: np.dtype = F16
    destination_type: np.dtype = F8
    source_scale: int = 0
    destination_scale: int = 0
    nanoo: bool = True  # overflow produces NaN; the workers inherit this mode
    # The remaining fields apply only to a cast from f16 to FP8.
    source_extent: int = 0  # the number of source elements; in row-major mode, the number of valid columns
    panel_rows: int = 0  # the number of rows of each output panel, or 0 for a linear output
    row_major_columns: int = 0  # the length of a source row, or 0 if the source consists of half panels
    matrix_rows: int | None = None  # in row-major mode, the number of rows to write in each panel
    valid_rows: int | None = None  # in row-major mode, the number of written rows that are not padding

    @property
    def source_element_count(self):
        return max(self.panel_rows, 1) * self.row_major_columns or self.source_extent

    @property
    def can_pipeline(self):
        """Whether no 32 KiB block contains both buffers, so that a load and a store can share a slot."""
        source_last = self.source_address + 2 * self.source_element_count - 1
        destination_last = self.destination_address + self.element_count - 1
        has_disjoint_blocks = (
            source_last >> 15 < self.destination_address >> 15
            or destination_last >> 15 < self.source_address >> 15
        )
        return self.source_element_count > 0 and self.element_count > 0 and has_disjoint_blocks


def compute_scale_factor(exponent):
    return np.float32(2.0**exponent)


class Worker:
    """The worker thread `index`, which casts its partition of the tensor in `memory`."""

    def __init__(self, memory, cast, index):
        self.memory, self.cast, self.index = memory, cast, index
        self.slot_counts = Counter()  # the issue slots of each program
        self.controls = {"$FP_NFMT": 3, "$FP_SCL": 0, "$FP_CTL.NANOO": int(cast.nanoo)}

    def call_program(self, name, registers):
        result = self.memory.call(load_program(f"ipu/{name}"), self.controls | registers)
        self.slot_counts[name] += result.steps
        return result

    def count_assigned_items(self, item_count):
        """Return how many of `item_count` items a round-robin distribution assigns to this worker."""
        return len(range(self.index, item_count, WORKER_COUNT))

    def cast_partition(self):
        cast = self.cast
        if (cast.source_type, cast.destination_type) != (F16, F8):
            return self.cast_vectors()
        self.controls["$FP_SCL"] = -cast.destination_scale & 0x3F
        return self.cast_panels() if cast.panel_rows else self.cast_linear_layout()

    def read_padded_elements(self, first_index, count):
        """Read `count` source elements from `first_index`, with zeros beyond the end of the source."""
        dtype, values = self.cast.source_type, np.zeros(count, self.cast.source_type)
        # FP8 is read in words, so its buffer must be padded to a multiple of four bytes.
        valid_count = count if dtype == F8 else min(count, self.cast.element_count - first_index)
        address = self.cast.source_address + first_index * dtype.itemsize
        values[:valid_count] = self.memory.read(address, dtype, valid_count)
        return values

    def store_elements(self, first_index, values):
        """Store `values` from `first_index`. A partial word requires a read-modify-write."""
        address = self.cast.destination_address + first_index * values.itemsize
        value_bytes = values[: self.cast.element_count - first_index].view(np.uint8)
        preserved_bytes = self.memory.read(address + len(value_bytes), np.uint8, -len(value_bytes) % 4)
        self.memory.write(address, np.concatenate([value_bytes, preserved_bytes]))

    def cast_linear_layout(self):
        cast, vector_count = self.cast, self.count_assigned_items(self.cast.element_count // 8)
        pointers = {
            "in": cast.source_address + 16 * self.index,
            "out": cast.destination_address + 8 * self.index,
        }
        if cast.can_pipeline and vector_count >= 4:
            self.call_program("linear_pipelined", pointers | {"rounds": vector_count - 1})
        else:
            self.call_program("linear_plain", pointers | {"rounds": vector_count})
        tail_index = 8 * (self.index + WORKER_COUNT * vector_count)
        if tail_index < cast.element_count:
            halves = self.read_padded_elements(tail_index, 8)
            result = self.call_program("linear_tail", {"lo": halves[:4], "hi": halves[4:]})
            self.store_elements(tail_index, result.array("out", F8))

    def cast_panels(self):
        cast = self.cast
        height = cast.panel_rows if cast.matrix_rows is None else cast.matrix_rows
        valid_height = height if cast.valid_rows is None else cast.valid_rows
        panel_count = cast.element_count // (PANEL_WIDTH * cast.panel_rows)
        # Distribute entire panels if there are many short ones. Otherwise distribute the rows of each panel.
        if height <= 32 and panel_count >= WORKER_COUNT:
            assigned_panels, first_row, row_step = range(self.index, panel_count, WORKER_COUNT), 0, 1
        else:
            assigned_panels, first_row, row_step = range(panel_count), self.index, WORKER_COUNT
        valid_row_count = len(range(first_row, valid_height, row_step))
        padding_row_count = len(range(first_row, height, row_step)) - valid_row_count
        out_stride = PANEL_WIDTH * row_step
        for panel_index in assigned_panels:
            out_address = cast.destination_address + PANEL_WIDTH * (panel_index * cast.panel_rows + first_row)
            if padding_row_count > 0:
                self.clear_rows(out_address + valid_row_count * out_stride, out_stride, padding_row_count)
            if valid_row_count:
                self.cast_panel(panel_index, first_row, row_step, valid_row_count, out_address)

    def cast_panel(self, panel_index, first_row, row_step, row_count, out_address):
        """Cast `row_count` rows of one panel: `first_row`, `first_row + row_step` and so on."""
        cast, out_stride = self.cast, PANEL_WIDTH * row_step
        if cast.row_major_columns:
            left = cast.source_address + 2 * (first_row * cast.row_major_columns + PANEL_WIDTH * panel_index)
            right, in_stride = left + PANEL_WIDTH, 2 * cast.row_major_columns * row_step
            column_count = cast.source_extent - PANEL_WIDTH * panel_index
        else:
            left = cast.source_address + PANEL_WIDTH * (2 * panel_index * cast.panel_rows + first_row)
            right, in_stride = left + PANEL_WIDTH * cast.panel_rows, out_stride
            is_half_panel = PANEL_WIDTH * cast.panel_rows * (panel_index + 1) > cast.source_extent
            column_count = 16 if is_half_panel else PANEL_WIDTH

        if column_count <= 0:
            self.clear_rows(out_address, out_stride, row_count)
        elif column_count >= PANEL_WIDTH:
            self.cast_rows(
                {"left": left, "right": right, "out": out_address}, in_stride, out_stride, row_count
            )
        elif not cast.row_major_columns:
            self.cast_strip("half_panel", left, in_stride, out_address, out_stride, row_count)
        else:
            for column in range(0, PANEL_WIDTH, 8):
                if column < column_count:
                    name = "tail_full" if column + 8 <= column_count else "tail_half"
                    self.cast_strip(
                        name, left + 2 * column, in_stride, out_address + column, out_stride, row_count
                    )
                else:
                    self.clear_rows(out_address + column, out_stride, row_count, "tail_zero")

    def cast_rows(self, pointers, in_stride, out_stride, row_count):
        jump = in_stride // 8 - 2
        if self.cast.can_pipeline and row_count >= 16 and 0 <= jump < 512:
            strides = jump | 2 << 10 | (out_stride // 8 - 1) << 20
            last_out = pointers["out"] + (row_count - 1) * out_stride
            operands = {"rounds": row_count - 1, "jump": jump, "strides": strides, "last_out": last_out}
            self.call_program("packed_rows", pointers | operands)
        else:
            jumps = {"in_jump": in_stride // 8 - 3, "out_jump": out_stride // 8 - 3}
            self.call_program("full_rows", pointers | jumps | {"rows": row_count})

    def cast_strip(self, name, in_address, in_stride, out_address, out_stride, row_count):
        in_operands = {"in": in_address, "in_at": 0, "in_stride": in_stride}
        out_operands = {"out": out_address, "out_at": 0, "out_stride": out_stride}
        self.call_program(name, in_operands | out_operands | {"rows": row_count})

    def clear_rows(self, out_address, out_stride, row_count, name="zero_rows"):
        self.call_program(
            name, {"out": out_address, "out_at": 0, "out_stride": out_stride, "rows": row_count}
        )

    def cast_vectors(self):
        """Cast this worker's elements in vectors of four, for every type pair other than f16 to FP8."""
        for first_index in range(4 * self.index, self.cast.element_count, 4 * WORKER_COUNT):
            self.store_elements(first_index, self.cast_vector(self.read_padded_elements(first_index, 4)))

    def cast_vector(self, values):
        cast, destination_type = self.cast, self.cast.destination_type
        if cast.source_type == F8 and destination_type == F16:
            return self.call_program("f8_to_f16", {"$a2": values, "$a3": cast.source_scale}).array(
                "$a0:1", F16
            )
        if cast.source_type == F8 and destination_type == F32:
            factor = compute_scale_factor(cast.source_scale)
            return self.call_program("f8_to_f32", {"$a5": values, "$a4": factor}).array("$a0:3", F32)
        if cast.source_type == F8:
            factor = compute_scale_factor(cast.source_scale - cast.destination_scale)
            return self.call_program("f8_to_f8", {"$a5": values, "$a4": factor}).array("$a0", F8)
        if destination_type == F8:
            factor = compute_scale_factor(-cast.destination_scale)
            return self.call_program("f32_to_f8", {"$a0:3": values, "$a4": factor}).array("$a0", F8)
        # A cast without FP8 has no scale, and always converts through f16, even from f32 to f32.
        singles = values if cast.source_type == F32 else self.widen_halves(values)
        halves = self.call_program("f32_to_f16", {"$a0:3": singles}).array("$a0:1", F16)
        return halves if destination_type == F16 else self.widen_halves(halves)

    def widen_halves(self, halves):
        return self.call_program("f16_to_f32", {"$a4:5": halves}).array("$a0:3", F32)


def launch_workers(memory, cast, order=range(WORKER_COUNT)):
    """Run the workers of `cast` on `memory`, and return their slot counts.

    No two workers write the same word, so the result is independent of `order`.
    """
    workers = [Worker(memory, cast, index) for index in order]
    for worker in workers:
        worker.cast_partition()
    return [worker.slot_counts for worker in workers]


def print_slot_counts():
    """Cast one matrix in two layouts and two buffer placements, and print the maximum slots of a worker."""
    row_count, column_count = 184, 96
    matrix = np.random.default_rng(0).normal(size=(row_count, column_count)).astype(F16)
    quantized = (matrix.astype(F32) * 4).astype(F8)
    panels = quantized.reshape(row_count, -1, PANEL_WIDTH).transpose(1, 0, 2)
    row_major_layout = {
        "source_extent": column_count,
        "panel_rows": row_count,
        "row_major_columns": column_count,
    }
    modes = {"linear": ({"source_extent": matrix.size}, quantized), "row-major": (row_major_layout, panels)}
    for mode, (layout, expected) in modes.items():
        for placement, destination_address in {"disjoint blocks": 0x80000, "shared block": 0x58A00}.items():
            memory = isa_sim.Memory()
            memory.add("source", matrix, at=0x50000, writable=False)
            memory.add("destination", np.zeros(matrix.size, F8), at=destination_address)
            cast = CastArguments(0x50000, destination_address, matrix.size, destination_scale=-2, **layout)
            max_slot_counts = max(launch_workers(memory, cast), key=Counter.total)
            assert memory["destination"].tobytes() == expected.tobytes()
            print(
                f"{mode:10} {placement:15} {max_slot_counts.total():5} slots in {', '.join(max_slot_counts)}"
            )


if __name__ == "__main__":
    print_slot_counts()
