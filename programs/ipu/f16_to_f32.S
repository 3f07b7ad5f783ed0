// Converts four f16 to f32. Whether an infinity is preserved or becomes NaN is unspecified.
// Translated from C++: these instructions implement the source code, and are not compiler output.
//@ source ipu-stack, the FP8 cast vertex: half to float, translated from C++
//@ target ipu21
//@ in  x: f16[4] = $a4:5
//@ out y: f32[4] = $a0:3
//@ expect y[i] == x[i] or (isinf(x[i]) and isnan(y[i]))

f16v2tof32 $a0:1, $a4
f16v2tof32 $a2:3, $a5
