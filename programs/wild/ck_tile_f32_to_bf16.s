// Rounds to nearest even in integers: adds just under half an ulp, and one more if the kept part is odd.
// Every NaN becomes 0x7fff. The temporary v1 must not share a register with the constant in v2.
//@ source Composable Kernel (ck_tile), float_to_bf16_rtn_asm
//@ target gfx942
//@ in  x: f32 = v0
//@ out y: bf16 = v0
//@ expect bits(y) == (0x7fff if isnan(x) else bits(bf16(x)))
v_mov_b32 v2, 0x7fff
v_mov_b32 v3, 0x7fff0000
v_cmp_u_f32 s[0:1], v0, v0
v_bfe_u32 v1, v0, 16, 1
v_add3_u32 v1, v0, v1, v2
v_cndmask_b32 v0, v1, v3, s[0:1]
v_lshrrev_b32 v0, 16, v0
