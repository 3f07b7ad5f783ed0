// Converts four f32 to f16, with no scale. Overflow produces 65504, or NaN if NANOO is set.
// Translated from C++: these instructions implement the source code, and are not compiler output.
//@ source ipu-stack, the FP8 cast vertex: float to half, translated from C++
//@ target ipu21
//@ in  x: f32[4] = $a0:3
//@ out y: f16[4] = $a0:1
//@ in  nanoo: u1 = $FP_CTL.NANOO
//@ expect isinf(x[i]) or y[i] == (f16(x[i], overflow=nan) if nanoo else f16(x[i], saturate=True))
//@ expect not isinf(x[i]) or y[i] == x[i] or isnan(y[i])

f32v4tof16 $a0:1, $a0:3
