// A table of 16 bytes, with the data as v_perm_b32's selector: three bits of a nibble select from both halves
// of the table, and the fourth selects between the results. Bytes 0 to 3 are those of the second source.
//@ source Composable Kernel (ck_tile), amd_assembly_i4_to_fp8x8
//@ target gfx942
//@ in  x: u4b8[8] = v0
//@ out y: e4m3fnuz[8] = v[10:11]
//@ expect y[i] == x[[0, 4, 1, 5, 2, 6, 3, 7][i]]
v_mov_b32 v1, 0xd2d4d6d8      // -8 to -5
s_mov_b32 s0, 0xc0c8ccd0      // -4 to -1
v_mov_b32 v2, 0x4c484000      // 0 to 3
s_mov_b32 s1, 0x56545250      // 4 to 7
s_mov_b32 s2, 0x04040404
v_mov_b32 v3, 0x03020100

v_and_b32 v4, 0x07070707, v0
v_lshrrev_b32 v5, 1, v0
v_and_or_b32 v5, v5, s2, v3
v_perm_b32 v6, s0, v1, v4
v_perm_b32 v7, s1, v2, v4
v_perm_b32 v8, v7, v6, v5     // the even nibbles

v_lshrrev_b32 v0, 4, v0
v_and_b32 v4, 0x07070707, v0
v_lshrrev_b32 v5, 1, v0
v_and_or_b32 v5, v5, s2, v3
v_perm_b32 v6, s0, v1, v4
v_perm_b32 v7, s1, v2, v4
v_perm_b32 v9, v7, v6, v5     // the odd nibbles

s_mov_b32 s0, 0x06040200
s_mov_b32 s1, 0x07050301
v_perm_b32 v10, v9, v8, s0
v_perm_b32 v11, v9, v8, s1
