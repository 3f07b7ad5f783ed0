"""Generates HIP kernels with divergence, loops, LDS and cross-lane operations, and their NumPy models."""

import operator
import random

import numpy as np

BLOCK_COUNT = 2
_VARIABLES = "abc"
_OPERATORS = {"+": operator.add, "-": operator.sub, "^": operator.xor, "*": operator.mul, "|": operator.or_}
_TEMPLATE = """\
typedef unsigned u32;
static __attribute__((device)) void synchronize_block() {{
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}}
extern "C" __attribute__((global)) void kernel(const u32* x, u32* y, u32* z) {{
  __attribute__((shared)) u32 tile[{block_size}];
  u32 t = __builtin_amdgcn_workitem_id_x(), i = __builtin_amdgcn_workgroup_id_x() * {block_size} + t;
  u32 a = x[i], b = a >> 7, c = t;
  z[i] = 0;
  {body}
  y[i] = a ^ b * 3 ^ c * 5;
}}
"""


class RandomHipKernel:
    """A kernel for waves of `wave_size` lanes, which `seed` determines.

    Each generator returns C++ text and its model. A model takes the state, which has an array by row,
    block and thread for each variable. That of a statement also takes the mask of its executing threads.
    """

    def __init__(self, seed, wave_size):
        self._rng, self._wave_size = random.Random(seed), wave_size
        self.block_size = self._rng.choice([wave_size + 8, 2 * wave_size, 2 * wave_size])
        self._threads = np.arange(self.block_size, dtype=np.uint32)
        body, self._execute_body = self._generate_sequence(self._rng.randint(4, 6), 0)
        self.source = _TEMPLATE.format(block_size=self.block_size, body=body)

    def compute_outputs(self, x):
        """Return the outputs by name, for the rows of `x`."""
        a = x.reshape(len(x), BLOCK_COUNT, self.block_size)
        state = {"a": a, "b": a >> 7, "c": self._threads + 0 * a, "z": 0 * a}
        self._execute_body(state, np.ones(a.shape, bool))
        y = state["a"] ^ state["b"] * 3 ^ state["c"] * 5
        return {"y": y.reshape(x.shape), "z": state["z"].reshape(x.shape)}

    def _generate_expression(self):
        rng = self._rng
        left, right = rng.sample(_VARIABLES, 2)
        symbol, shift, constant = rng.choice(list(_OPERATORS)), rng.randrange(12), rng.getrandbits(12)
        return (
            f"({left} {symbol} (({right} >> {shift}) + {constant}))",
            lambda state: _OPERATORS[symbol](state[left], (state[right] >> shift) + constant),
        )

    def _generate_condition(self):
        if self._rng.random() < 0.3:  # some waves skip the branch
            limit = self._rng.choice([1, self._wave_size, self._wave_size + 3])
            return f"t < {limit}", lambda state: self._threads + 0 * state["a"] < limit
        (text, evaluate), mask = self._generate_expression(), self._rng.choice([4, 6, 0x7C])
        return f"({text} & {mask}) == 0", lambda state: evaluate(state) & mask == 0

    def _generate_sequence(self, count, depth):
        generators = [self._generate_assignment, self._generate_store]
        generators += [self._generate_branch, self._generate_branch, self._generate_loop] * (depth < 2)
        generators += [self._generate_exchange, self._generate_shuffle, self._generate_row_shift] * (
            depth == 0
        )
        generators += [self._generate_vote] * (depth == 0)
        texts, models = zip(*(self._rng.choice(generators)(depth) for _ in range(count)), strict=True)

        def execute_sequence(state, mask):
            for execute in models:
                execute(state, mask)

        return "\n  ".join(texts), execute_sequence

    def _build_assignment(self, text, evaluate, name=None, template="{name} = {text};"):
        name = name or self._rng.choice(_VARIABLES)

        def execute_assignment(state, mask):
            state[name] = np.where(mask, evaluate(state), state[name]).astype(np.uint32)

        return template.format(name=name, text=text), execute_assignment

    def _generate_assignment(self, depth):
        return self._build_assignment(*self._generate_expression())

    def _generate_store(self, depth):
        return self._build_assignment(*self._generate_expression(), "z", "z[i] = {text};")

    def _generate_branch(self, depth):
        condition, evaluate = self._generate_condition()
        (if_text, execute_if), (else_text, execute_else) = (
            self._generate_sequence(self._rng.randint(1, 2), depth + 1) for _ in range(2)
        )

        def execute_branch(state, mask):
            is_taken = evaluate(state)
            execute_if(state, mask & is_taken)
            execute_else(state, mask & ~is_taken)

        return f"if ({condition}) {{ {if_text} }} else {{ {else_text} }}", execute_branch

    def _generate_loop(self, depth):
        (count, evaluate), (body, execute_body) = self._generate_expression(), self._generate_sequence(2, 2)

        def execute_loop(state, mask):
            counts = evaluate(state) & 3
            for iteration in range(3):
                execute_body(state, mask & (counts > iteration))

        return f"for (u32 n = {count} & 3; n > 0; n--) {{ {body} }}", execute_loop

    def _read_threads(self, values, sources, fallback):
        """Return `values` of the threads `sources`, or `fallback` where there is no such thread."""
        sources = np.broadcast_to(sources, values.shape)
        selected = np.take_along_axis(values, np.minimum(sources, self.block_size - 1), axis=2)
        return np.where(sources < self.block_size, selected, fallback)

    def _generate_exchange(self, depth):
        (text, evaluate), distance = self._generate_expression(), self._rng.randrange(self.block_size)
        return self._build_assignment(
            text,
            lambda state: np.roll(evaluate(state), -distance, axis=2),
            template="tile[t] = {text}; synchronize_block(); "
            f"{{name}} = tile[(t + {distance}) % {self.block_size}]; synchronize_block();",
        )

    def _generate_shuffle(self, depth):
        (text, evaluate), index = self._generate_expression(), self._rng.choice(_VARIABLES)
        first_threads, lane_mask = self._threads // self._wave_size * self._wave_size, self._wave_size - 1
        return self._build_assignment(
            f"__builtin_amdgcn_ds_bpermute(({index} & {lane_mask}) << 2, {text})",
            lambda state: self._read_threads(evaluate(state), first_threads + (state[index] & lane_mask), 0),
        )

    def _generate_row_shift(self, depth):
        (text, evaluate), distance = self._generate_expression(), self._rng.randint(1, 15)
        sources = np.where(self._threads % 16 >= distance, self._threads - distance, self.block_size)
        return self._build_assignment(
            f"__builtin_amdgcn_update_dpp(c, {text}, {0x110 + distance}, 15, 15, false)",
            lambda state: self._read_threads(evaluate(state), sources, state["c"]),
        )

    def _generate_vote(self, depth):
        (condition, evaluate), waves = self._generate_condition(), self._threads // self._wave_size
        return self._build_assignment(
            f"a + __builtin_popcountll(__builtin_amdgcn_ballot_w{self._wave_size}({condition}))",
            lambda state: state["a"] + evaluate(state).astype(np.uint32) @ (waves[:, np.newaxis] == waves),
        )
