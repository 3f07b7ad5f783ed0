// Converts four FP8 values, times 2 ** scale, to four f16. The result is exact for scales from -14 to 8.
//@ source ipu-stack, the FP8 cast vertex: decoding a word
//@ target ipu21
//@ in  x: e4m3fnuz[4] = %[in]
//@ out y: f16[4] = %[out]
//@ in  scale: s6 = $FP_SCL
//@ in  nanoo: u1 = $FP_CTL.NANOO
//@ set $FP_NFMT = 3
//@ let exact = x[i] * 2 ** scale
//@ expect y[i] == (f16(exact, overflow=nan) if nanoo else f16(exact, saturate=True))

f8v4tof16 %[out], %[in]
