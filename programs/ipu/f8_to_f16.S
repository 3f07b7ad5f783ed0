// Converts four FP8 values with a tensor's scale to f16. The conversion applies the scale, and is exact for
// scales from -14 to 8.
// Translated from C++: these instructions implement the source code, and are not compiler output.
//@ source ipu-stack, the FP8 cast vertex: FP8 to half, translated from C++
//@ target ipu21
//@ in  x: e4m3fnuz[4] = $a2
//@ out y: f16[4] = $a0:1
//@ in  scale: s6 = $a3
//@ let exact = x[i] * 2 ** scale
//@ expect y[i] == exact or not -14 <= scale <= 8
//@ expect y[i] == f16(exact) or isinf(f16(exact))

setzi $a0, 3
uput $FP_NFMT, $a0
uput $FP_SCL, $a3
f8v4tof16 $a0:1, $a2
