// Four f32 are scaled, clamped, and narrowed to FP8 through f16.
// Known defects: that rounds twice, so 8.50390625 becomes 8 (0x58) where 9 (0x59) is nearer; and the clamp
// turns infinity into 240, where the cast from half produces NaN.
// Translated from C++: these instructions implement the source code, and are not compiler output.
//@ source ipu-stack, the FP8 cast vertex: float to FP8, translated from C++
//@ target ipu21
//@ in  x: f32[4] = $a0:3
//@ out y: e4m3fnuz[4] = $a0
//@ in  scale: s6
//@ set $a4 = (127 - scale) << 23
//@ set $FP_NFMT = 3
//@ set $FP_SCL = 0
//@ let exact(v) = v * 2 ** -scale
//@ expect y[i] == e4m3fnuz(f16(exact(x[i])), saturate=True)
//@ refute bits(x[0]) != 0x41081000 or scale != 0 or y[0] == e4m3fnuz(exact(x[0]), saturate=True)
//@ refute not isinf(x[0]) or y[0] == nan

f32v2mul $a0:1, $a4:B, $a0:1
f32v2mul $a2:3, $a4:B, $a2:3

// Clamp to 240 and to -240. A comparison produces a mask that selects the limit; a NaN is unchanged.
ldconst $a4, 240.0
mov $a5, $a4
f32v2cmpgt $a6:7, $a0:1, $a4:5
andc64 $a0:1, $a0:1, $a6:7
and64 $a6:7, $a6:7, $a4:5
or64 $a0:1, $a0:1, $a6:7
f32v2cmpgt $a6:7, $a2:3, $a4:5
andc64 $a2:3, $a2:3, $a6:7
and64 $a6:7, $a6:7, $a4:5
or64 $a2:3, $a2:3, $a6:7
ldconst $a4, -240.0
mov $a5, $a4
f32v2cmplt $a6:7, $a0:1, $a4:5
andc64 $a0:1, $a0:1, $a6:7
and64 $a6:7, $a6:7, $a4:5
or64 $a0:1, $a0:1, $a6:7
f32v2cmplt $a6:7, $a2:3, $a4:5
andc64 $a2:3, $a2:3, $a6:7
and64 $a6:7, $a6:7, $a4:5
or64 $a2:3, $a2:3, $a6:7

f32v4tof16 $a0:1, $a0:3
zero $a2:3
f16v8tof8 $a0:1, $a0:3
