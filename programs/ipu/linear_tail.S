// The last, partial vector of a linear cast: eight f16 in two pairs become eight FP8 values.
// Known defect: the vertex writes -scale to the six bits of $FP_SCL, where 32 wraps to -32. So at a scale of
// -32, which a tensor's metadata can hold, every cast from half scales in the wrong direction.
//@ source ipu-stack, the FP8 cast vertex: partial vector of the linear mode
//@ target ipu21
//@ in  x: f16[8] = %[lo], %[hi]
//@ out y: e4m3fnuz[8] = %[out]
//@ in  scale: s6
//@ in  nanoo: u1 = $FP_CTL.NANOO
//@ set $FP_NFMT = 3
//@ set $FP_SCL = -scale
//@ let exact(v) = v * 2 ** -scale
//@ let cast(v) = e4m3fnuz(exact(v), overflow=nan) if nanoo or isinf(v) else e4m3fnuz(exact(v), saturate=True)
//@ expect scale == -32 or y[i] == cast(x[i])
//@ refute scale != -32 or y[0] == cast(x[0])

mov $a0:1, %[lo]
mov $a2:3, %[hi]
f16v8tof8 %[out], $a0:3
