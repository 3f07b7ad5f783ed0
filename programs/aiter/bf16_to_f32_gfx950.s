// Two bf16 are widened to f32, one at a time. A bf16 is the upper half of an f32, so no arithmetic is needed.
//@ source AITER (ROCm/aiter), vec_convert.h: vec_convert<fp32_t, bf16_t, 2>
//@ target gfx950
//@ in  x: bf16[2] = v0
//@ out y: f32[2] = v[0:1]
//@ expect y[i] == x[i]

v_and_b32     v1, 0xffff0000, v0
v_lshlrev_b32 v0, 16, v0
