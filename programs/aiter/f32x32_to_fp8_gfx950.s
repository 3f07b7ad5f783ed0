// A vector of 32 is converted pair by pair. Each conversion writes the low half of a register, and the
// halves are then packed.
//@ source AITER (ROCm/aiter), vec_convert.h: vec_convert<fp8_t, fp32_t, 32>
//@ target gfx950
//@ in  x: f32[32] = v[0:31]
//@ in  scale: f32 = v32
//@ out y: e4m3[32] = v[40:47]
//@ let product = f32(x[i] * scale)
//@ expect y[i] == e4m3(product, saturate=True, nan=-448)

v_mov_b32        v33, v32
v_mov_b32        v34, 0x43e00000  // 448
v_mov_b32        v35, 0xc3e00000  // -448
s_mov_b32        s0, 0x05040100   // selects the low halves of two registers

v_pk_mul_f32     v[0:1], v[0:1], v[32:33]
v_med3_f32       v0, v0, v34, v35
v_med3_f32       v1, v1, v34, v35
v_cvt_pk_fp8_f32 v36, v0, v1
v_pk_mul_f32     v[2:3], v[2:3], v[32:33]
v_med3_f32       v2, v2, v34, v35
v_med3_f32       v3, v3, v34, v35
v_cvt_pk_fp8_f32 v37, v2, v3
v_perm_b32       v40, v37, v36, s0

v_pk_mul_f32     v[4:5], v[4:5], v[32:33]
v_med3_f32       v4, v4, v34, v35
v_med3_f32       v5, v5, v34, v35
v_cvt_pk_fp8_f32 v36, v4, v5
v_pk_mul_f32     v[6:7], v[6:7], v[32:33]
v_med3_f32       v6, v6, v34, v35
v_med3_f32       v7, v7, v34, v35
v_cvt_pk_fp8_f32 v37, v6, v7
v_perm_b32       v41, v37, v36, s0

v_pk_mul_f32     v[8:9], v[8:9], v[32:33]
v_med3_f32       v8, v8, v34, v35
v_med3_f32       v9, v9, v34, v35
v_cvt_pk_fp8_f32 v36, v8, v9
v_pk_mul_f32     v[10:11], v[10:11], v[32:33]
v_med3_f32       v10, v10, v34, v35
v_med3_f32       v11, v11, v34, v35
v_cvt_pk_fp8_f32 v37, v10, v11
v_perm_b32       v42, v37, v36, s0

v_pk_mul_f32     v[12:13], v[12:13], v[32:33]
v_med3_f32       v12, v12, v34, v35
v_med3_f32       v13, v13, v34, v35
v_cvt_pk_fp8_f32 v36, v12, v13
v_pk_mul_f32     v[14:15], v[14:15], v[32:33]
v_med3_f32       v14, v14, v34, v35
v_med3_f32       v15, v15, v34, v35
v_cvt_pk_fp8_f32 v37, v14, v15
v_perm_b32       v43, v37, v36, s0

v_pk_mul_f32     v[16:17], v[16:17], v[32:33]
v_med3_f32       v16, v16, v34, v35
v_med3_f32       v17, v17, v34, v35
v_cvt_pk_fp8_f32 v36, v16, v17
v_pk_mul_f32     v[18:19], v[18:19], v[32:33]
v_med3_f32       v18, v18, v34, v35
v_med3_f32       v19, v19, v34, v35
v_cvt_pk_fp8_f32 v37, v18, v19
v_perm_b32       v44, v37, v36, s0

v_pk_mul_f32     v[20:21], v[20:21], v[32:33]
v_med3_f32       v20, v20, v34, v35
v_med3_f32       v21, v21, v34, v35
v_cvt_pk_fp8_f32 v36, v20, v21
v_pk_mul_f32     v[22:23], v[22:23], v[32:33]
v_med3_f32       v22, v22, v34, v35
v_med3_f32       v23, v23, v34, v35
v_cvt_pk_fp8_f32 v37, v22, v23
v_perm_b32       v45, v37, v36, s0

v_pk_mul_f32     v[24:25], v[24:25], v[32:33]
v_med3_f32       v24, v24, v34, v35
v_med3_f32       v25, v25, v34, v35
v_cvt_pk_fp8_f32 v36, v24, v25
v_pk_mul_f32     v[26:27], v[26:27], v[32:33]
v_med3_f32       v26, v26, v34, v35
v_med3_f32       v27, v27, v34, v35
v_cvt_pk_fp8_f32 v37, v26, v27
v_perm_b32       v46, v37, v36, s0

v_pk_mul_f32     v[28:29], v[28:29], v[32:33]
v_med3_f32       v28, v28, v34, v35
v_med3_f32       v29, v29, v34, v35
v_cvt_pk_fp8_f32 v36, v28, v29
v_pk_mul_f32     v[30:31], v[30:31], v[32:33]
v_med3_f32       v30, v30, v34, v35
v_med3_f32       v31, v31, v34, v35
v_cvt_pk_fp8_f32 v37, v30, v31
v_perm_b32       v47, v37, v36, s0
