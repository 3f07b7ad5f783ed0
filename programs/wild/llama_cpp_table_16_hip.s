// Eight nibbles index any table of 16 bytes. v_perm_b32 takes a selector from each byte, so the even nibbles
// and the odd ones each need one pass.
//@ source ggml (llama.cpp), get_int_from_table_16 for HIP
//@ target gfx942
//@ in  x: u4[8] = v0
//@ in  table: s8[16] = v[2:5]
//@ out y: s8[8] = v[10:11]
//@ expect y[i] == table[x[[0, 2, 4, 6, 1, 3, 5, 7][i]]]
v_and_b32 v1, 0x07070707, v0
v_perm_b32 v6, v3, v2, v1
v_perm_b32 v7, v5, v4, v1
v_and_b32 v1, 0x08080808, v0
v_lshrrev_b32 v1, 1, v1
v_or_b32 v1, 0x03020100, v1
v_perm_b32 v10, v7, v6, v1

v_lshrrev_b32 v0, 4, v0
v_and_b32 v1, 0x07070707, v0
v_perm_b32 v6, v3, v2, v1
v_perm_b32 v7, v5, v4, v1
v_and_b32 v1, 0x08080808, v0
v_lshrrev_b32 v1, 1, v1
v_or_b32 v1, 0x03020100, v1
v_perm_b32 v11, v7, v6, v1
