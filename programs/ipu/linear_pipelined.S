// One worker's share of a linear cast from half to FP8: every sixth vector of eight. The loop takes two slots
// for a vector, because it stores one result while it loads the next input. `rounds` is one less than the
// number of vectors, and at least 1. The buffers must not share a memory element.
//@ source ipu-stack, the FP8 cast vertex: pipelined linear loop
//@ target ipu21
//@ in  x: f16[4, 8] stride 96 = [%[in]]
//@ out y: e4m3fnuz[4, 8] stride 48 = [%[out]]
//@ set %[rounds] = 3
//@ in  scale: s6
//@ in  nanoo: u1 = $FP_CTL.NANOO
//@ set $FP_NFMT = 3
//@ set $FP_SCL = -scale
//@ assume scale != -32
//@ let exact(v) = v * 2 ** -scale
//@ let cast(v) = e4m3fnuz(exact(v), overflow=nan) if nanoo or isinf(v) else e4m3fnuz(exact(v), saturate=True)
//@ expect y[r, c] == cast(x[r, c]) for r in range(len(y)) for c in range(8)

// Fill the pipeline with vector 0. The step unit is 8 bytes, so 1 + 11 reaches this worker's next vector.
ld64step $a0:1, $mzero, %[in]+=, 1
ld64step $a2:3, $mzero, %[in]+=, 11
// Two pointers traverse the input: the packed pair loads the lower halves, and `in` the upper ones.
tapack $m0:1, %[in], $mzero, %[out]
ld64step $azeros, $mzero, %[in]+=, 1
// The packed pair also traverses the output, so `out` can stay at the last vector.
mul $m2, %[rounds], 48
add %[out], %[out], $m2
setzi $m2, (12 << 10) | 6  // the second stride is 96 bytes, and the first is 48

{ rpt %[rounds], 1; fnop }
// Both slots read before either writes: the conversion reads the old $a2:3, and the store the old $a0:1.
{ ld64step $a2:3, $mzero, %[in]+=, 12; f16v8tof8 $a0:1, $a0:3 }
{ ldst64pace $a0:1, $a0:1, $m0:1+=, $m2, 6; fnop }  // 6: load by the second stride, store by the first

// Drain the last vector.
f16v8tof8 $a2:3, $a0:3
st64step $a2:3, $mzero, %[out]+=, 6
