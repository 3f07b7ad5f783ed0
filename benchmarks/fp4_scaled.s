// Converts f32 to fp4 with a power-of-two scale. There are 2^40 inputs in total.
//@ target gfx950
//@ in  x: f32 = v0
//@ in  scale: e8m0 = v1
//@ out y: e2m1 = v2
//@ let max_value = copysign(6, x)
//@ expect y == (max_value if isnan(x) or isnan(scale) else e2m1(x / scale, saturate=True))
v_lshlrev_b32 v1, 23, v1
v_cvt_scalef32_pk_fp4_f32 v2, v0, v0, v1
