// 16 bf6 (e3m2) are multiplied by a power of two, the exponent of the scale, and rounded into f16. A scale of
// infinity or NaN produces NaN.
//@ source Composable Kernel (ROCm/composable_kernel), mxf6_utils.hpp: cast_from_f6_scaled, from bf6x16_t
//@ target gfx1250
//@ in  x: e3m2[16] = v[0:2]
//@ in  scale: f32 = v8
//@ out y: f16[16] = v[10:17]
//@ let e = bits(scale) >> 23 & 255 if lane < 16 else 0
//@ expect y[i] == (f16(nan) if e == 255 else f16(x[i] * 2 ** (e - 127)))
// Lanes 16-31 read byte 1 of lanes 0-15, which is zero, and so scale by 2 ** -127.
// That is derived from the manual, and has not been observed on a device.
//@ refute scale != 1 or y[i] == x[i]

v_bfe_u32                v8, v8, 23, 8  // the instruction takes four scale bytes, and only byte 0 is filled
v_cvt_scale_pk16_f16_bf6 v[10:17], v[0:2], v8
