// Converts four scaled FP8 values to f32 exactly: decodes unscaled, widens, and multiplies by a power of two.
// Translated from C++: these instructions implement the source code, and are not compiler output.
//@ source ipu-stack, the FP8 cast vertex: FP8 to float, translated from C++
//@ target ipu21
//@ in  x: e4m3fnuz[4] = $a5
//@ out y: f32[4] = $a0:3
//@ in  scale: s6
//@ set $a4 = (127 + scale) << 23
//@ set $FP_NFMT = 3
//@ set $FP_SCL = 0
//@ expect y[i] == x[i] * 2 ** scale

f8v4tof16 $a2:3, $a5
f16v2tof32 $a0:1, $a2
f16v2tof32 $a2:3, $a3
f32v2mul $a0:1, $a4:B, $a0:1
f32v2mul $a2:3, $a4:B, $a2:3
