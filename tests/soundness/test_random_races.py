"""On random sequences of accesses and barriers, `run` and `verify` agree with a naive vector clock model."""

import itertools
import random
import warnings
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pytest

import isa_sim

BLOCK_SIZE, BLOCK_COUNT, MEMORY_BYTES = 96, 2, 16
# Only these threads access memory. The others take part in the barriers.
THREADS = [(block, thread) for block in range(BLOCK_COUNT) for thread in (0, 1, 2, 32, 33, 64)]
# Each copy writes bytes that no other access writes, so that equal values never excuse it.
SOURCE_WORDS = [0x01010101 * byte for byte in range(100, 120)]


class Access(NamedTuple):
    thread: tuple[int, int]
    clock: dict  # at the start of the access
    end_times: list  # the thread's time at its end; empty while an asynchronous copy is pending
    kind: str
    values: dict  # by byte address, None except for a plain store


class RandomKernel:
    """Generates PTX code, and executes each instruction on the model at the same time."""

    def __init__(self, seed):
        self.rng, self.lines, self.accesses = random.Random(seed), [], []
        self.memory, self.checksums = defaultdict(int), defaultdict(int)
        self.clocks = {thread: defaultdict(int) for thread in THREADS}
        self.pending_copies = defaultdict(list)  # by thread: [number of later commits, end_times]
        self.barrier_ids = iter(range(1, 16))
        self.space_weights = self.rng.choice([(1, 0), (3, 1), (1, 1)])
        self.kinds = self.rng.choice(
            [["ld", "st"], ["st"], ["ld", "ld", "st", "add", "max", "copy"], ["add", "ld"], ["copy", "ld"]]
        )
        for _ in range(self.rng.randint(2, 6)):
            self.emit_access()
            for _ in range(self.rng.randint(0, 3)):
                self.rng.choice(
                    [self.emit_block_barrier, self.emit_warp_barrier, self.emit_named_barrier, self.emit_wait]
                )()

    def emit_guarded(self, threads, instruction):
        """Emit `instruction` for `threads`, with a guard or with a branch around it."""
        self.lines.append("mov.pred p, 0;")
        self.lines += [f"setp.eq.or.u32 p, i, {block * BLOCK_SIZE + thread}, p;" for block, thread in threads]
        label = f"skip{len(self.lines)}"
        self.lines.append(
            self.rng.choice([f"@p {instruction};", f"@!p bra {label}; {instruction}; {label}:"])
        )

    def emit_access(self):
        rng, kind = self.rng, self.rng.choice(self.kinds)
        space = "shared" if kind == "copy" else rng.choices(["shared", "global"], self.space_weights)[0]
        size = rng.choice([1, 2, 4, 4]) if kind in ("ld", "st") else 4
        offset, value = rng.choice([0, 0, 0, size, 4]), rng.choice([0, 1, 1, 0x0101, 0x01010101]) % 256**size
        candidates = rng.choice([THREADS[:3], THREADS[:6], THREADS[:6], THREADS])
        threads = rng.sample(candidates, 1 if kind == "copy" else rng.choice([1, 1, 2, 3]))
        address = f"[{'bytes' if space == 'shared' else 'buffer'}+{offset}]"
        instructions = {
            "ld": f"ld.{space}.u{8 * size} a, {address}",
            "st": f"st.{space}.b{8 * size} {address}, {value}",
            "copy": f"cp.async.ca.shared.global {address}, [source+{4 * len(self.accesses)}], 4",
        }
        self.lines.append("mov.b32 a, 0;")
        self.emit_guarded(threads, instructions.get(kind, f"red.{space}.{kind}.u32 {address}, {value}"))
        self.lines.append("add.u32 r, r, a;")
        for thread in threads:
            keys = [(space, thread[0] if space == "shared" else 0, offset + index) for index in range(size)]
            old = int.from_bytes([self.memory[key] for key in keys], "little")
            copied = SOURCE_WORDS[len(self.accesses)]
            new = {"ld": old, "st": value, "add": old + value, "max": max(old, value), "copy": copied}[kind]
            self.memory.update(zip(keys, new.to_bytes(size, "little"), strict=True))
            self.checksums[thread] += old * (kind == "ld")
            end_times = [] if kind == "copy" else [self.advance_clock(thread)]
            self.pending_copies[thread] += [[0, end_times]] * (kind == "copy")
            values = {key: self.memory[key] if kind == "st" else None for key in keys}
            self.accesses.append(Access(thread, dict(self.clocks[thread]), end_times, kind, values))

    def advance_clock(self, thread):
        self.clocks[thread][thread] += 1
        return self.clocks[thread][thread]

    def synchronize_threads(self, is_arriving, is_waiting):
        """In each block, order the threads whose indices satisfy `is_arriving` before `is_waiting`."""
        released = {thread: dict(self.clocks[thread]) for thread in THREADS if is_arriving(thread[1])}
        for source, thread in itertools.product(released, THREADS):
            if source[0] == thread[0] and is_waiting(thread[1]):
                for other, time in released[source].items():
                    self.clocks[thread][other] = max(self.clocks[thread][other], time)

    def emit_block_barrier(self):
        self.lines.append("bar.sync 0;")
        self.synchronize_threads(lambda _: True, lambda _: True)

    def emit_warp_barrier(self):
        mask = self.rng.choice([3, 5, 6, 7, 0xFFFFFFFF])
        self.lines.append(
            f"mov.b32 a, %lanemask_eq; and.b32 a, a, {mask}; setp.ne.u32 p, a, 0; @p bar.warp.sync {mask};"
        )
        for warp in range(BLOCK_SIZE // 32):
            members = {32 * warp + lane for lane in range(32) if mask >> lane & 1}
            self.synchronize_threads(members.__contains__, members.__contains__)

    def emit_named_barrier(self):
        warps, identifier = self.rng.sample(range(BLOCK_SIZE // 32), 2), next(self.barrier_ids)
        actions = {warps[0]: "sync", warps[1]: self.rng.choice(["sync", "arrive"])}
        for warp in sorted(actions):
            self.lines.append(f"setp.eq.u32 p, warp, {warp}; @p bar.{actions[warp]} {identifier}, 64;")
        self.synchronize_threads(
            lambda index: index // 32 in actions, lambda index: actions.get(index // 32) == "sync"
        )

    def emit_wait(self):
        commit_count, allowed_count = self.rng.choice([(1, 0), (1, 0), (1, 1), (2, 1), (0, 0)])
        self.lines += ["cp.async.commit_group;"] * commit_count + [f"cp.async.wait_group {allowed_count};"]
        for thread, copies in self.pending_copies.items():
            for copy in copies:
                copy[0] += commit_count
                if copy[0] > allowed_count and not copy[1]:
                    copy[1].append(self.advance_clock(thread))

    def find_conflicts(self):
        """Return a set with "fault" for a race or missing wait, and "order" for non-commuting atomics."""
        conflicts = set()
        for earlier, later in itertools.combinations(self.accesses, 2):
            keys, kinds = earlier.values.keys() & later.values.keys(), {earlier.kind, later.kind}
            is_ordered = any(time <= later.clock.get(earlier.thread, 0) for time in earlier.end_times)
            is_equal = kinds == {"st"} and all(earlier.values[key] == later.values[key] for key in keys)
            if keys and not is_ordered and not is_equal and kinds not in ({"ld"}, {"add"}, {"max"}):
                conflicts.add("order" if kinds == {"add", "max"} else "fault")
        return conflicts

    def list_checksums(self):
        return [
            self.checksums[divmod(index, BLOCK_SIZE)] % 2**32 for index in range(BLOCK_SIZE * BLOCK_COUNT)
        ]

    def assemble_kernel(self):
        prologue = f"""
            .reg .b32 i, a, r, warp, initial; .reg .b64 buffer, output; .reg .pred p;
            .global .b32 source[{len(SOURCE_WORDS)}] = {{{", ".join(map(str, SOURCE_WORDS))}}};
            .shared .align 16 .b8 bytes[{MEMORY_BYTES}];
            .global .align 16 .b8 zeros[{MEMORY_BYTES}] = {{0}}; mov.b64 buffer, zeros;
            mov.b32 a, %tid.x; mov.b32 i, %ctaid.x; mad.lo.u32 i, i, {BLOCK_SIZE}, a; shr.u32 warp, a, 5;
            setp.eq.u32 p, a, 0; @p st.shared.v4.b32 [bytes], {{0, 0, 0, 0}}; bar.sync 0;
            and.b32 r, initial, 255;"""
        epilogue = "mad.wide.u32 output, i, 4, output; st.global.b32 [output], r;"
        return isa_sim.assemble(
            "\n".join([prologue, *self.lines, epilogue]),
            target="sm_90",
            launch=f"grid={BLOCK_COUNT} block={BLOCK_SIZE}",
            in_="x: u8 = initial",
            out=f"y: u32[{BLOCK_SIZE * BLOCK_COUNT}] = [output]",
            expect=[
                f"y[{block * BLOCK_SIZE + thread}] == (x + {self.checksums[block, thread]}) % 2 ** 32"
                for block, thread in THREADS
            ],
        )


def classify_message(message):
    if "data race" in message or "missing wait" in message:
        return "fault"
    return "order" if "order" in message else message


def get_run_outcome(program, expected_checksums):
    try:
        with warnings.catch_warnings(action="error"):
            actual = program.run(x=np.zeros(1, np.uint8))["y"][0].tolist()
    except (isa_sim.Error, Warning) as error:
        return classify_message(str(error))
    return "correct" if actual == expected_checksums else "wrong output"


def get_verify_outcome(program):
    try:
        report = program.verify()
    except isa_sim.Error as error:
        return classify_message(str(error))
    return "correct" if report.verdict == "proved" else classify_message(str(report))


def check_seeds(seeds):
    outcomes = set()
    for seed in seeds:
        kernel = RandomKernel(seed)
        program, expected = kernel.assemble_kernel(), kernel.find_conflicts() or {"correct"}
        assert get_verify_outcome(program) in expected, f"seed {seed}"
        # `run` reports an order of atomics only if an output can depend on it.
        allowed = expected | {"correct"} if expected == {"order"} else expected
        assert get_run_outcome(program, kernel.list_checksums()) in allowed, f"seed {seed}"
        outcomes |= expected
    assert outcomes >= {"correct", "fault"}


@pytest.mark.thorough
def test_conflicts_equal_vector_clock_model(case_multiplier):
    check_seeds(range(20 * case_multiplier))


@pytest.mark.slow
def test_conflicts_of_many_kernels_equal_vector_clock_model():
    check_seeds(range(1000, 2000))
