// Rescales four FP8 values. The conversion goes through f32 and f16, but the result equals that of a single
// rounding. Overflow saturates regardless of NANOO.
// Translated from C++: these instructions implement the source code, and are not compiler output.
//@ source ipu-stack, the FP8 cast vertex: FP8 to FP8, translated from C++
//@ target ipu21
//@ in  x: e4m3fnuz[4] = $a5
//@ out y: e4m3fnuz[4] = $a0
//@ in  shift: s7  # the source's scale minus the destination's
//@ set $a4 = (127 + shift) << 23
//@ set $FP_NFMT = 3
//@ set $FP_SCL = 0
//@ expect y[i] == e4m3fnuz(x[i] * 2 ** shift, saturate=True)

f8v4tof16 $a2:3, $a5
f16v2tof32 $a0:1, $a2
f16v2tof32 $a2:3, $a3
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
