// Converts four f16 to four FP8 values, in the low word of a pair. The vertex uses this at a scale of 0.
//@ source ipu-stack, the FP8 cast vertex: encoding a word
//@ target ipu21
//@ in  x: f16[4] = %[in]
//@ out y: e4m3fnuz[8] = %[out]
//@ set %[zero] = 0
//@ in  scale: s6
//@ in  nanoo: u1 = $FP_CTL.NANOO
//@ set $FP_NFMT = 3
//@ set $FP_SCL = -scale
//@ assume scale != -32
//@ let exact(v) = v * 2 ** -scale
//@ let cast(v) = e4m3fnuz(exact(v), overflow=nan) if nanoo or isinf(v) else e4m3fnuz(exact(v), saturate=True)
//@ expect y[i] == cast(x[i]) for i in range(4)
//@ expect y[i] == 0 for i in range(4, 8)

mov $a0:1, %[in]
mov $a2:3, %[zero]
f16v8tof8 %[out], $a0:3
