// 32 f32 are divided by a power of two, the exponent of the scale, and rounded to nearest-even into bf6
// (e3m2). Overflow and NaN produce 28 with their sign.
//@ source Composable Kernel (ROCm/composable_kernel), mxf6_utils.hpp: cast_to_f6_scaled<bf6x32_t, false>
//@ target gfx950
//@ in  x: f32[32] = v[0:31]
//@ in  scale: f32 = v32
//@ out y: e3m2[32] = v[36:41]
//@ let e = bits(scale) >> 23 & 255
//@ let limit = e3m2(-28) if signbit(x[i]) else e3m2(28)
//@ let rounded = e3m2(x[i] / 2 ** (e - 127), saturate=True, nan=limit)
//@ expect y[i] == (limit if e == 255 else rounded)

// The instruction interleaves its sources, so the even and odd elements are separated first.
v_mov_b32                     v48, v0
v_mov_b32                     v64, v1
v_mov_b32                     v49, v2
v_mov_b32                     v65, v3
v_mov_b32                     v50, v4
v_mov_b32                     v66, v5
v_mov_b32                     v51, v6
v_mov_b32                     v67, v7
v_mov_b32                     v52, v8
v_mov_b32                     v68, v9
v_mov_b32                     v53, v10
v_mov_b32                     v69, v11
v_mov_b32                     v54, v12
v_mov_b32                     v70, v13
v_mov_b32                     v55, v14
v_mov_b32                     v71, v15
v_mov_b32                     v56, v16
v_mov_b32                     v72, v17
v_mov_b32                     v57, v18
v_mov_b32                     v73, v19
v_mov_b32                     v58, v20
v_mov_b32                     v74, v21
v_mov_b32                     v59, v22
v_mov_b32                     v75, v23
v_mov_b32                     v60, v24
v_mov_b32                     v76, v25
v_mov_b32                     v61, v26
v_mov_b32                     v77, v27
v_mov_b32                     v62, v28
v_mov_b32                     v78, v29
v_mov_b32                     v63, v30
v_mov_b32                     v79, v31
v_cvt_scalef32_2xpk16_bf6_f32 v[36:41], v[48:63], v[64:79], v32
