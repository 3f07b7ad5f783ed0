// The same technique as Marlin's, in packed AMD instructions. gfx942 takes no literal in them, so the
// constants are in registers.
//@ source Composable Kernel, i4_to_half4
//@ target gfx942
//@ in  x: u4b8[8] = v0
//@ out y: f16[4] = v[2:3]
//@ expect y[i] == x[[0, 4, 1, 5][i]]
v_mov_b32 v1, 0x64006400      // 1024
s_mov_b32 s0, 0x000f000f
s_mov_b32 s1, 0x00f000f0
v_and_or_b32 v2, v0, s0, v1
v_and_or_b32 v3, v0, s1, v1
s_mov_b32 s0, 0xe408e408      // -1032
s_mov_b32 s1, 0x2c002c00      // 1/16
v_mov_b32 v1, 0xd480d480      // -72
v_pk_add_f16 v2, v2, s0
v_pk_fma_f16 v3, v3, s1, v1
