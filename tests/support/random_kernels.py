"""Generates seeded random PTX kernels that are race-free by construction, and variants without one barrier.

Each thread has four 32-bit values, and every statement mixes its result into one of them. The register
`%mask<depth>` holds the lanes that entered the enclosing branch or loop iteration. Each shared memory phase
ends with a barrier. All addresses are clamped and all loops are bounded, so a variant with a race terminates.

`python tests/support/random_kernels.py DIRECTORY [COUNT]` writes the kernels to files for `hwcheck`.
"""

import hashlib
import itertools
import math
import random
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

KERNEL_COUNT = 200
VALUE_COUNT = 4
GLOBAL_ATOMICS = ["add.u32", "min.s32", "max.u32", "and.b32", "or.b32", "xor.b32", "min.u32", "max.s32"]
BLOCKS = [
    (32,),
    (64,),
    (64,),
    (96,),
    (128,),
    (17,),
    (40,),
    (72,),
    (8, 8),
    (16, 3),
    (32, 2),
    (5, 7),
    (4, 4, 3),
]
GRIDS = [(1,), (1,), (1,), (2,), (2,), (1, 2)]
REMOVABLE = " // removable"
_MAX_DEPTH = 2
_LARGE_OFFSET = 50_000  # dynamic shared memory above 48 KiB needs an opt-in on the device

_TEMPLATE = """\
//@ launch grid={grid} block={block} shared={shared_bytes}
//@ in x: u32[{thread_count}, 4] = [arg0]
//@ out y: u32[{thread_count}, 4] = [arg1]
//@ in totals_before: u32[16] = [arg2]
//@ out totals: u32[16] = [arg2]
//@ in k: u32 = arg3
.version 8.0
.target sm_90
.address_size 64
.extern .shared .align 16 .b8 dynamic_tile[];
.visible .entry {name}(.param .u64 x, .param .u64 y, .param .u64 totals, .param .u32 k) {{
.shared .align 16 .b8 static_tile[{tile_bytes}];
.reg .b32 %v<4>, %mask<4>, %thread, %block, %lane, %k, %r<{register_count}>;
.reg .b64 %x, %y, %totals, %wide;
.reg .pred %p<{register_count}>;
{body}
DONE:
ret;
}}
"""


@dataclass(frozen=True)
class RandomKernel:
    """The PTX `text` of a kernel, with its clauses, and the dimensions of its launch."""

    name: str
    text: str
    grid: tuple[int, ...]
    block: tuple[int, ...]
    shared_bytes: int

    def generate_inputs(self, row_count):
        """Return `row_count` rows for each input port. Odd rows have few distinct values."""
        shapes = {"x": (math.prod(self.grid + self.block), VALUE_COUNT), "totals_before": (16,), "k": ()}
        inputs = {}
        for port_name, shape in shapes.items():
            data = hashlib.shake_128(f"{self.name} {port_name}".encode()).digest(
                4 * row_count * math.prod(shape)
            )
            inputs[port_name] = np.frombuffer(data, "<u4").reshape(row_count, *shape).copy()
        inputs["x"][1::2] &= 0x8000_0001
        return inputs

    def remove_barrier(self):
        """Return this kernel without one of its barriers. Most such variants have a race."""
        lines = self.text.splitlines(keepends=True)
        indices = [index for index, line in enumerate(lines) if REMOVABLE in line]
        lines[random.Random(self.name).choice(indices)] = "// The barrier was here.\n"
        return replace(self, text="".join(lines))


class _KernelBuilder:
    def __init__(self, seed):
        self.rng, self.lines, self.counter = random.Random(seed), [], itertools.count()
        self.grid, self.block = self.rng.choice(GRIDS), self.rng.choice(BLOCKS)
        self.block_size = math.prod(self.block)
        self.warp_count = -(-self.block_size // 32)
        self.dynamic_offset = _LARGE_OFFSET * (seed % 16 == 15)
        self.tiles = self.rng.choice([["static_tile"], ["dynamic_tile"], ["static_tile", "dynamic_tile"]])
        self.depth = 0
        self.has_exits = self.can_warp_exit = self.is_in_uniform_loop = False
        self.barrier_ids = list(range(1, 16))

    def emit(self, *lines):
        self.lines += [line if line.endswith((":", REMOVABLE)) else f"{line};" for line in lines]

    def compute(self, mnemonic, *operands, prefix="%r"):
        """Emit `mnemonic` with a new destination register, and return that register."""
        destination = f"{prefix}{next(self.counter)}"
        self.emit(f"{mnemonic} {', '.join(map(str, [destination, *operands]))}")
        return destination

    def compare(self, comparison, left, right):
        return self.compute(f"setp.{comparison}.u32", left, right, prefix="%p")

    def choose_value(self):
        return f"%v{self.rng.randrange(VALUE_COUNT)}"

    def choose_bits(self, bit_count):
        """Return a register with `bit_count` data-dependent bits."""
        return self.compute("bfe.u32", self.choose_value(), self.rng.randrange(33 - bit_count), bit_count)

    def choose_index(self, count):
        """Return a register with a data-dependent or thread-dependent index below `count`."""
        if self.rng.random() < 0.5:
            return self.compute("min.u32", self.choose_bits(max(1, (count - 1).bit_length())), count - 1)
        index = self.compute("mad.lo.u32", "%thread", self.rng.choice([1, 3, 5]), self.rng.randrange(count))
        return self.compute("rem.u32", index, count)

    def choose_condition(self):
        kind = self.rng.randrange(6)
        if kind < 2:
            return self.compare("ne", self.choose_bits(kind + 1), 0)
        if kind == 2:
            return self.compare("lt", self.choose_value(), self.choose_value())
        if kind == 3:
            return self.compare("lt", "%thread", self.rng.randrange(1, self.block_size))
        index = self.compute("mov.u32", self.rng.choice(["%lane", "%thread", "%tid.x", "%tid.y"]))
        return self.compare("ne", self.compute("and.b32", index, self.rng.choice([1, 3, 4, 9, 16, 32])), 0)

    def mix(self, result):
        """Mix `result` into one value. The update is invertible, so it does not hide an error."""
        value = self.choose_value()
        if result.startswith("%p"):
            result = self.compute("selp.b32", self.rng.getrandbits(31), 0, result)
        rotated = self.compute("shf.l.wrap.b32", value, value, self.rng.randrange(1, 32))
        self.emit(f"{self.rng.choice(['add.u32', 'xor.b32', 'sub.u32'])} {value}, {rotated}, {result}")

    def choose_mask(self):
        """Return a member mask: the current lanes, the full warp, or the current lanes of each tile."""
        mask, kind = f"%mask{self.depth}", self.rng.randrange(4)
        if kind == 0:
            size = self.rng.choice([2, 4, 8, 16])
            tile_mask = self.compute("shl.b32", (1 << size) - 1, self.compute("and.b32", "%lane", 32 - size))
            return self.compute("and.b32", mask, tile_mask)
        return "0xffffffff" if kind > 1 and not self.depth else mask

    def find_members(self, mask):
        """Return the lanes of `mask` that exist and have not exited."""
        if self.has_exits or mask == "0xffffffff":
            return self.compute("vote.sync.ballot.b32", self.compare("lt", "%lane", 32), mask)
        return mask

    def emit_arithmetic(self):
        mnemonic = self.rng.choice(["mul.lo.u32", "mul.hi.u32", "min.s32", "max.u32", "and.b32", "add.u32"])
        operand = self.rng.choice([self.choose_value(), "%thread", "%block", "%k"])
        self.mix(self.compute(mnemonic, self.choose_value(), operand))

    def emit_shuffle(self):
        mode, width = self.rng.choice(["up", "down", "bfly", "idx"]), self.rng.choice([32, 32, 16, 8, 4, 2])
        mask, control = self.choose_mask(), 32 - width << 8 | 31 * (mode != "up")
        offset = self.choose_bits(5) if self.rng.random() < 0.3 else self.rng.randrange(width)
        is_defined = None
        if mask != "0xffffffff" or self.has_exits or self.block_size % 32:  # the source may be no member
            if mode == "idx":
                source = self.compute("lop3.b32", width - 1, offset, "%lane", 0xCA)
            else:
                source = self.compute(
                    {"up": "sub.u32", "down": "add.u32"}.get(mode, "xor.b32"), "%lane", offset
                )
            shifted = self.compute("shr.u32", self.find_members(mask), source)
            is_defined = self.compare("ne", self.compute("and.b32", shifted, 1), 0)
            if self.rng.random() < 0.5:  # read the thread's own lane instead of discarding the result
                offset = self.compute("selp.b32", offset, "%lane" if mode == "idx" else 0, is_defined)
                is_defined = None
        index, has_predicate = next(self.counter), self.rng.random() < 0.3
        destination = f"%r{index}" + f"|%p{index}" * has_predicate
        self.emit(f"shfl.sync.{mode}.b32 {destination}, {self.choose_value()}, {offset}, {control}, {mask}")
        self.mix(self.compute("selp.b32", f"%r{index}", 7, is_defined) if is_defined else f"%r{index}")
        if has_predicate:
            self.mix(f"%p{index}")

    def emit_vote(self):
        mode = self.rng.choice(["ballot.b32", "all.pred", "any.pred", "uni.pred"])
        condition, prefix = (
            self.rng.choice(["", "!"]) + self.choose_condition(),
            "%p" if "pred" in mode else "%r",
        )
        self.mix(self.compute(f"vote.sync.{mode}", condition, self.choose_mask(), prefix=prefix))

    def emit_reduction(self):
        mnemonic, value = f"redux.sync.{self.rng.choice(GLOBAL_ATOMICS)}", self.choose_value()
        if self.rng.random() < 0.7:
            self.mix(self.compute(mnemonic, value, self.choose_mask()))
            return
        guard, result = self.choose_condition(), self.compute("mov.b32", 1)
        mask = self.compute("vote.sync.ballot.b32", guard, self.choose_mask())
        self.emit(f"@{guard} {mnemonic} {result}, {value}, {mask}")
        self.mix(result)

    def emit_match(self):
        key, type_name, mask = self.choose_bits(self.rng.randint(1, 2)), "b32", self.choose_mask()
        if self.rng.random() < 0.3:
            self.emit(f"mov.b64 %wide, {{%k, {key}}}")
            key, type_name = "%wide", "b64"
        if self.rng.random() < 0.6:
            self.mix(self.compute(f"match.any.sync.{type_name}", key, mask))
            return
        index = next(self.counter)
        self.emit(f"match.all.sync.{type_name} %r{index}|%p{index}, {key}, {mask}")
        self.mix(f"%r{index}")
        self.mix(f"%p{index}")

    def emit_global_atomic(self):
        """Each operation has two elements of `totals`, so that the updates of one element commute."""
        index = self.rng.randrange(len(GLOBAL_ATOMICS))
        self.emit(f"mad.wide.u32 %wide, {self.choose_bits(1)}, 4, %totals")
        self.emit_unordered_atomic(f"global.{GLOBAL_ATOMICS[index]}", f"%wide+{8 * index}")

    def emit_unordered_atomic(self, suffix, address):
        if self.rng.random() < 0.5:
            self.compute(f"atom.{suffix}", f"[{address}]", self.choose_value())
        else:
            self.emit(f"red.{suffix} [{address}], {self.choose_value()}")

    def emit_nested_statements(self, condition, skip_label):
        """Branch to `skip_label` unless `condition` holds, and emit statements for the remaining lanes."""
        self.emit(f"@!{condition} bra {skip_label}")
        self.depth += 1
        self.emit_statements(self.rng.randint(1, 2))
        self.depth -= 1

    def emit_branch(self):
        condition, label = self.choose_condition(), f"L{next(self.counter)}"
        outer_mask, inner_mask = f"%mask{self.depth}", f"%mask{self.depth + 1}"
        self.emit(f"vote.sync.ballot.b32 {inner_mask}, {condition}, {outer_mask}")
        self.emit_nested_statements(condition, f"{label}_else")
        self.emit(f"bra {label}_end", f"{label}_else:", f"xor.b32 {inner_mask}, {inner_mask}, {outer_mask}")
        self.depth += 1
        self.emit_statements(self.rng.randint(0, 2))
        self.depth -= 1
        self.emit(f"{label}_end:")

    def emit_divergent_loop(self):
        count = self.choose_bits(2) if self.rng.random() < 0.5 else self.compute("rem.u32", "%thread", 3)
        label, inner_mask = f"L{next(self.counter)}", f"%mask{self.depth + 1}"
        iteration = self.compute("mov.u32", 0)
        self.emit(f"mov.b32 {inner_mask}, %mask{self.depth}", f"{label}:")
        condition = self.compare("lt", iteration, count)
        self.emit(f"vote.sync.ballot.b32 {inner_mask}, {condition}, {inner_mask}")
        self.emit_nested_statements(condition, f"{label}_end")
        self.emit(f"add.u32 {iteration}, {iteration}, 1", f"bra {label}", f"{label}_end:")

    def emit_uniform_loop(self):
        count = self.compute("and.b32", self.rng.choice(["%k", "%block", 1]), 1)
        label, iteration = f"L{next(self.counter)}", self.compute("mov.u32", 0)
        self.emit(f"{label}:")
        self.is_in_uniform_loop = True
        self.emit_statements(2)
        self.is_in_uniform_loop = False
        self.emit(f"add.u32 {iteration}, {iteration}, 1")
        self.emit(f"@{self.compare('le', iteration, count)} bra {label}")

    def emit_exit(self):
        condition = self.compute("and.pred", self.choose_condition(), self.choose_condition(), prefix="%p")
        if self.rng.random() < 0.5:
            condition = self.compute("and.pred", condition, self.compare("ne", "%lane", 0), prefix="%p")
        else:
            self.can_warp_exit = True
        self.has_exits = True
        self.emit(f"@{condition} st.global.v4.u32 [%y], {{%v0, %v1, %v2, %v3}}")
        self.emit(f"@{condition} {self.rng.choice(['ret', 'exit', 'bra DONE'])}")

    def compute_address(self, tile, index, element_bytes):
        offset = self.dynamic_offset * (tile == "dynamic_tile")
        base = self.compute("add.u32", self.compute("mov.u32", tile), offset)
        return self.compute("mad.lo.u32", index, element_bytes, base)

    def emit_store(self, tile, slot):
        """Store to a part of the 16 bytes at index `slot` of `tile`."""
        size = self.rng.choice([1, 2, 4, 4, 4])
        part = self.choose_bits(2) if self.rng.random() < 0.5 else self.rng.randrange(4)
        address = self.compute("mad.lo.u32", part, size, self.compute_address(tile, slot, 16))
        self.emit(f"st.shared.u{8 * size} [{address}], {self.choose_value()}")

    def emit_load(self, tile, slot):
        type_name, size = self.rng.choice([("u8", 1), ("s16", 2), ("u32", 4), ("u32", 4)])
        part = self.choose_bits(1) if self.rng.random() < 0.5 else self.rng.randrange(4)
        address = self.compute("mad.lo.u32", part, size, self.compute_address(tile, slot, 16))
        self.mix(self.compute(f"ld.shared.{type_name}", f"[{address}]"))

    def emit_barrier(self):
        kind = self.rng.randrange(8)
        if kind == 0:
            mode = self.rng.choice(["popc.u32", "and.pred", "or.pred"])
            prefix = "%p" if "pred" in mode else "%r"
            self.mix(self.compute(f"bar.red.{mode}", 0, self.choose_condition(), prefix=prefix))
        else:
            self.emit(f"{'barrier.sync' if kind == 1 else 'bar.sync'} 0;{REMOVABLE}")

    def emit_gather(self, tile):
        """End a phase that stores to `tile`: load from any thread's slot, between two barriers."""
        self.emit_barrier()
        self.emit_load(tile, self.choose_index(self.block_size))
        self.emit_barrier()

    def emit_block_exchange(self):
        tile, shift = self.rng.choice(self.tiles), self.rng.choice([0, 1, self.compute("and.b32", "%k", 3)])
        if shift:  # another warp may still access that slot
            self.emit_barrier()
        self.emit_store(
            tile, self.compute("rem.u32", self.compute("add.u32", "%thread", shift), self.block_size)
        )
        self.emit_gather(tile)

    def emit_warp_exchange(self):
        tile, barrier = self.rng.choice(self.tiles), f"bar.warp.sync %mask{self.depth};{REMOVABLE}"
        lane = self.compute("xor.b32", "%lane", self.rng.randrange(1, 32))
        is_member = self.compare(
            "ne", self.compute("bfe.u32", self.find_members(f"%mask{self.depth}"), lane, 1), 0
        )
        slot = self.compute(
            "selp.b32", self.compute("lop3.b32", 31, lane, "%thread", 0xCA), "%thread", is_member
        )
        self.emit_store(tile, "%thread")
        self.emit(barrier)
        self.emit_load(tile, slot)
        self.emit(barrier)

    def emit_shared_atomics(self):
        tile = self.rng.choice(self.tiles)
        if self.rng.random() < 0.6:
            self.emit_barrier()
            address = self.compute_address(tile, self.choose_index(8), 4)
            self.emit_unordered_atomic(f"shared.{self.rng.choice(GLOBAL_ATOMICS)}", address)
        else:  # only one thread updates each element, so the previous value is specified
            operation = self.rng.choice(["exch.b32", "cas.b32", "inc.u32", "dec.u32", "add.u32"])
            operands = [self.choose_value() for _ in range(1 + (operation == "cas.b32"))]
            address = self.compute_address(tile, "%thread", 16)
            self.mix(self.compute(f"atom.shared.{operation}", f"[{address}]", *operands))
        self.emit_gather(tile)

    def emit_async_copy(self):
        tile, size = self.rng.choice(self.tiles), self.rng.choice([4, 8, 16])
        address, level = (
            self.compute_address(tile, "%thread", 16),
            self.rng.choice(["ca", "cg"][: size // 16 + 1]),
        )
        source_size = self.rng.choice(["", "", f", {self.compute('mul.lo.u32', self.choose_bits(1), size)}"])
        self.emit(f"mad.wide.u32 %wide, {self.choose_index(self.block_size)}, 16, %x")
        self.emit(f"cp.async.{level}.shared.global [{address}], [%wide], {size}{source_size}")
        self.emit_arithmetic()
        empty_group_count = self.rng.randrange(3)
        if empty_group_count == 2:
            self.emit("cp.async.wait_all")
        else:
            self.emit(*["cp.async.commit_group"] * (empty_group_count + 1))
            self.emit(f"cp.async.wait_group {empty_group_count}")
        self.emit_gather(tile)

    def emit_named_barrier(self):
        """Exchange data between the first two warps, while any other warps skip the barrier."""
        tile, barrier_id, label = (
            self.rng.choice(self.tiles),
            self.barrier_ids.pop(),
            f"L{next(self.counter)}",
        )
        self.emit(f"@{self.compare('ge', '%thread', 64)} bra {label}_end")
        if self.is_in_uniform_loop or self.rng.random() < 0.5:
            self.emit_store(tile, "%thread")
            self.emit(f"bar.sync {barrier_id}, 64;{REMOVABLE}")
        else:  # the second warp produces and the first one consumes
            self.emit(f"@{self.compare('lt', '%thread', 32)} bra {label}_consume")
            self.emit_store(tile, "%thread")
            self.emit(f"bar.arrive {barrier_id}, 64", f"bra {label}_end")
            self.emit(f"{label}_consume:", f"bar.sync {barrier_id}, 64")
        self.emit_load(tile, self.choose_index(min(64, self.block_size)))
        self.emit(f"{label}_end:")
        self.emit_barrier()

    def emit_statements(self, count):
        for _ in range(count):
            choices = [self.emit_shuffle] * 4 + [self.emit_arithmetic, self.emit_vote, self.emit_reduction]
            choices += [self.emit_match, self.emit_global_atomic, self.emit_warp_exchange]
            if self.depth < _MAX_DEPTH:
                choices += [self.emit_branch, self.emit_branch, self.emit_divergent_loop]
            if not self.is_in_uniform_loop:
                choices += [self.emit_exit] + [self.emit_uniform_loop] * (not self.depth)
            if not self.depth:
                choices += [self.emit_block_exchange, self.emit_shared_atomics, self.emit_async_copy]
                choices += [self.emit_named_barrier] * 2 * (self.warp_count > 1 and not self.can_warp_exit)
            self.rng.choice(choices)()

    def emit_prologue(self):
        for destination, index, size in [("%thread", "%tid", "%ntid"), ("%block", "%ctaid", "%nctaid")]:
            self.emit(f"mov.u32 {destination}, {index}.z")
            for axis in "yx":
                factor, term = (
                    self.compute("mov.u32", f"{size}.{axis}"),
                    self.compute("mov.u32", f"{index}.{axis}"),
                )
                self.emit(f"mad.lo.u32 {destination}, {destination}, {factor}, {term}")
        for name in ("x", "y", "totals"):
            self.emit(f"ld.param.u64 %{name}, [{name}]", f"cvta.to.global.u64 %{name}, %{name}")
        index = self.compute("mad.lo.u32", "%block", self.block_size, "%thread")
        self.emit("ld.param.u32 %k, [k]", "mov.u32 %lane, %laneid", f"mad.wide.u32 %y, {index}, 16, %y")
        self.emit(f"mad.wide.u32 %wide, {index}, 16, %x", "ld.global.v4.u32 {%v0, %v1, %v2, %v3}, [%wide]")
        self.emit(f"vote.sync.ballot.b32 %mask0, {self.compare('lt', '%lane', 32)}, 0xffffffff")
        for tile in self.tiles:
            self.emit(
                f"st.shared.v4.u32 [{self.compute_address(tile, '%thread', 16)}], {{%v3, %v2, %v1, %v0}}"
            )


def generate_kernel(seed):
    builder = _KernelBuilder(seed)
    builder.emit_prologue()
    builder.emit(f"bar.sync 0;{REMOVABLE}")
    builder.emit_load(builder.tiles[0], builder.choose_index(builder.block_size))
    builder.emit_barrier()
    builder.emit_statements(builder.rng.randint(1, 3))
    builder.emit_block_exchange()
    builder.emit_statements(builder.rng.randint(1, 4))
    builder.emit("st.global.v4.u32 [%y], {%v0, %v1, %v2, %v3}")
    name, tile_bytes = f"random_{seed}", 16 * builder.block_size
    shared_bytes = (builder.dynamic_offset + tile_bytes) * ("dynamic_tile" in builder.tiles)
    text = _TEMPLATE.format(
        name=name,
        grid=",".join(map(str, builder.grid)),
        block=",".join(map(str, builder.block)),
        shared_bytes=shared_bytes,
        thread_count=math.prod(builder.grid + builder.block),
        tile_bytes=tile_bytes,
        register_count=next(builder.counter),
        body="\n".join(builder.lines),
    )
    return RandomKernel(name, text, builder.grid, builder.block, shared_bytes)


if __name__ == "__main__":
    output_directory = Path(sys.argv[1])
    output_directory.mkdir(parents=True, exist_ok=True)
    for kernel in map(generate_kernel, range(int(sys.argv[2]) if sys.argv[2:] else KERNEL_COUNT)):
        (output_directory / f"{kernel.name}.ptx").write_text(kernel.text)
