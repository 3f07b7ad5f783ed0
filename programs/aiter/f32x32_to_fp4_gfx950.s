// A vector of 32 is converted pair by pair. Each conversion writes the low byte of a register, and the bytes
// are then packed.
//@ source AITER (ROCm/aiter), vec_convert.h: vec_convert<fp4x2_t, fp32_t, 32>
//@ target gfx950
//@ in  x: f32[32] = v[0:31]
//@ in  scale: f32 = v32
//@ out y: e2m1[32] = v[40:43]
//@ let e = bits(scale) >> 23 & 255
//@ let limit = e2m1(-6) if signbit(x[i]) else e2m1(6)
//@ let rounded = e2m1(x[i] / 2 ** (e - 127), saturate=True, nan=limit)
//@ expect y[i] == (limit if e == 255 else rounded)

s_mov_b32                 s0, 0x0c0c0400  // selects the low bytes of two registers

v_cvt_scalef32_pk_fp4_f32 v33, v0, v1, v32
v_cvt_scalef32_pk_fp4_f32 v34, v2, v3, v32
v_cvt_scalef32_pk_fp4_f32 v35, v4, v5, v32
v_cvt_scalef32_pk_fp4_f32 v36, v6, v7, v32
v_perm_b32                v33, v34, v33, s0
v_perm_b32                v35, v36, v35, s0
v_lshl_or_b32             v40, v35, 16, v33

v_cvt_scalef32_pk_fp4_f32 v33, v8, v9, v32
v_cvt_scalef32_pk_fp4_f32 v34, v10, v11, v32
v_cvt_scalef32_pk_fp4_f32 v35, v12, v13, v32
v_cvt_scalef32_pk_fp4_f32 v36, v14, v15, v32
v_perm_b32                v33, v34, v33, s0
v_perm_b32                v35, v36, v35, s0
v_lshl_or_b32             v41, v35, 16, v33

v_cvt_scalef32_pk_fp4_f32 v33, v16, v17, v32
v_cvt_scalef32_pk_fp4_f32 v34, v18, v19, v32
v_cvt_scalef32_pk_fp4_f32 v35, v20, v21, v32
v_cvt_scalef32_pk_fp4_f32 v36, v22, v23, v32
v_perm_b32                v33, v34, v33, s0
v_perm_b32                v35, v36, v35, s0
v_lshl_or_b32             v42, v35, 16, v33

v_cvt_scalef32_pk_fp4_f32 v33, v24, v25, v32
v_cvt_scalef32_pk_fp4_f32 v34, v26, v27, v32
v_cvt_scalef32_pk_fp4_f32 v35, v28, v29, v32
v_cvt_scalef32_pk_fp4_f32 v36, v30, v31, v32
v_perm_b32                v33, v34, v33, s0
v_perm_b32                v35, v36, v35, s0
v_lshl_or_b32             v43, v35, 16, v33
