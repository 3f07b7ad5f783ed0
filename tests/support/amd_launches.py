"""Builds small AMD launches from instructions, for the tests of both executors and of the debugger."""

import isa_sim

BARRIER = "WAIT; BARRIER"
_PROLOGUE = (
    "v_lshlrev_b32 v2, 2, v31; s_mul_i32 s20, BLOCK, {block_bytes}; v_add_u32 v3, s20, v2; "
    "global_load_b32 v1, v3, s[0:1]; WAIT"
)
_EPILOGUE = "global_store_b32 v3, v1, s[2:3]"
# The replacements for each generation. The instructions are otherwise written as for gfx12.
_GFX9 = {
    "WAIT": "s_waitcnt vmcnt(0) lgkmcnt(0)",
    "BARRIER": "s_barrier",
    "BLOCK": "s12",
    "ds_store": "ds_write",
    "ds_load": "ds_read",
    "global_load_b32": "global_load_dword",
    "global_store_b32": "global_store_dword",
}
_GFX12 = {
    "WAIT": "s_wait_loadcnt_dscnt 0",
    "BARRIER": "s_barrier_signal -1; s_barrier_wait -1",
    "BLOCK": "ttmp9",
    "v_add_u32": "v_add_nc_u32",
}


def assemble_amd_launch(target, *instructions, block=128, **clauses):
    """Return a launch of two blocks in which a thread loads `x[i]` into v1, and finally stores it to `y[i]`.

    Between the two it executes `instructions`, which are separated by `; `. v31 holds the index of the thread
    in its block, v2 four times that index, and v3 `4 * i`. A block has 1024 bytes of LDS.
    """
    text = "; ".join([_PROLOGUE.format(block_bytes=4 * block), *instructions, _EPILOGUE])
    for name, replacement in (_GFX9 if target.startswith("gfx9") else _GFX12).items():
        text = text.replace(name, replacement)
    return isa_sim.assemble(
        text.replace("; ", "\n"),
        target=target,
        launch=f"grid=2 block={block} shared=1024",
        in_=f"x: u32[{2 * block}] = [s[0:1]]",
        out=f"y: u32[{2 * block}] = [s[2:3]]",
        **clauses,
    )
