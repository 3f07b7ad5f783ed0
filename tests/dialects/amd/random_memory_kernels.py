"""Generates and compiles random kernels that mix accesses to every address space with barriers."""

import random

from random_functions import compile_source

_HEADER = """
#define GLOBAL __attribute__((address_space(1)))
typedef unsigned u32;
typedef u32 u32x4 __attribute__((ext_vector_type(4)));
typedef unsigned short u16x2 __attribute__((ext_vector_type(2)));
static __attribute__((address_space(3), loader_uninitialized)) u32 tile[1024];
static inline void synchronize(void) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
"""
_PROLOGUE = """
  u32 t = __builtin_amdgcn_workitem_id_x(), block = __builtin_amdgcn_workgroup_id_x();
  u32 a = x[t], b = t, c = n, d = block, local[16] = {};
  u32 *generic = n & 1 ? (u32 *)y : n & 2 ? (u32 *)tile : local;
  __amdgpu_buffer_rsrc_t resource = __builtin_amdgcn_make_buffer_rsrc((void *)y, 0, n, 0x27000);
"""
# `$` is a random variable, and `#` a random constant.
_STATEMENTS = [
    "$ += x[t + #];", "$ ^= y[$ + #];", "$ += x[block + #];", "y[t + #] = $;", "$ += tile[t + #];",
    "tile[t + #] = $;", "$ += local[$ & 15];", "local[$ & 15] = $;",
    "$ += generic[t + #];", "generic[t + #] = $;",
    "$ += ((GLOBAL signed char *)x)[$];", "((GLOBAL short *)y)[$] = $ >> 16;", "synchronize();",
    "$ += __builtin_bit_cast(u32, (u16x2){((GLOBAL short *)x)[$], ((GLOBAL short *)y)[$]} * 3);",
    "$ += __builtin_bit_cast(u32, (u16x2){((short *)generic)[$], ((unsigned char *)tile)[$]} * 3);",
    "$ += __builtin_amdgcn_raw_buffer_load_b32(resource, 4 * t + #, 0, 0);",
    "{ u32x4 v = __builtin_amdgcn_raw_buffer_load_b128(resource, $, n, 0); $ += v.x * v.w; }",
    "__builtin_amdgcn_raw_buffer_store_b128((u32x4){$, $, #, $}, resource, $, n, 0);",
    "((GLOBAL u32x4 *)y)[t] = (u32x4){$, $, #, $};",
    "$ += __scoped_atomic_fetch_max(y + $, $, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);",
    "__scoped_atomic_fetch_or(y + $, $, __ATOMIC_ACQ_REL, __MEMORY_SCOPE_DEVICE);",
    "$ += __scoped_atomic_fetch_add(tile + $, $, __ATOMIC_RELAXED, __MEMORY_SCOPE_WRKGRP);",
    "$ += __sync_val_compare_and_swap(y + $, $, #);",
    "if ($ & 4) { $ += y[t + #]; tile[$] = $; }",
    "for (u32 i = 0; i < n; i++) { $ += x[i + t] + tile[i]; y[i * 128 + t] = $; }",
]  # fmt: skip


def _generate_kernel(name, rng):
    template = "\n  ".join(rng.choices(_STATEMENTS, k=14))
    body = "".join(
        rng.choice("abcd") if char == "$" else str(rng.randrange(300)) if char == "#" else char
        for char in template
    )
    signature = (
        f"__attribute__((amdgpu_kernel)) void {name}(GLOBAL const u32 *restrict x, GLOBAL u32 *y, u32 n)"
    )
    return f"{signature} {{{_PROLOGUE}  {body}\n  y[t] = a + b * c + d;\n}}\n"


def compile_random_kernels(target, kernel_count, optimization="-O2", seed=0):
    """Return the assembly of the random kernels `kernel0`, `kernel1` and so on."""
    rng = random.Random(seed)
    kernels = [_generate_kernel(f"kernel{index}", rng) for index in range(kernel_count)]
    return compile_source(_HEADER + "".join(kernels), target, optimization)
