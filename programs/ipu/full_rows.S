// Rows of a 32-column panel from two streams of 16 f16: twelve slots for a row, for any buffer addresses.
// Three steps of 8 bytes cross a row, and a jump covers the rest of its stride.
//@ source ipu-stack, the FP8 cast vertex: castFullRows
//@ target ipu21
//@ let in_stride = 192
//@ let out_stride = 192
//@ in  left: f16[3, 16] stride in_stride = [%[left]]
//@ in  right: f16[3, 16] stride in_stride = [%[right]]
//@ out y: e4m3fnuz[3, 32] stride out_stride = [%[out]]
//@ set %[rows] = 3
//@ set %[in_jump] = in_stride // 8 - 3
//@ set %[out_jump] = out_stride // 8 - 3
//@ in  scale: s6
//@ in  nanoo: u1 = $FP_CTL.NANOO
//@ set $FP_NFMT = 3
//@ set $FP_SCL = -scale
//@ assume scale != -32
//@ let exact(v) = v * 2 ** -scale
//@ let cast(v) = e4m3fnuz(exact(v), overflow=nan) if nanoo or isinf(v) else e4m3fnuz(exact(v), saturate=True)
//@ expect y[r, c] == cast(left[r, c]) for r in range(len(y)) for c in range(16)
//@ expect y[r, 16 + c] == cast(right[r, c]) for r in range(len(y)) for c in range(16)

{ rpt %[rows], 11; fnop }
{ ld64step $a0:1, $mzero, %[left]+=, 1; fnop }
{ ld64step $a2:3, $mzero, %[left]+=, 1; fnop }
{ ld64step $a0:1, $mzero, %[left]+=, 1; f16v8tof8 $a4:5, $a0:3 }
{ ld64step $a2:3, $mzero, %[left]+=, %[in_jump]; fnop }
{ st64step $a4:5, $mzero, %[out]+=, 1; f16v8tof8 $a6:7, $a0:3 }
{ ld64step $a0:1, $mzero, %[right]+=, 1; fnop }
{ ld64step $a2:3, $mzero, %[right]+=, 1; fnop }
{ st64step $a6:7, $mzero, %[out]+=, 1; f16v8tof8 $a4:5, $a0:3 }
{ ld64step $a0:1, $mzero, %[right]+=, 1; fnop }
{ ld64step $a2:3, $mzero, %[right]+=, %[in_jump]; fnop }
{ st64step $a4:5, $mzero, %[out]+=, 1; f16v8tof8 $a6:7, $a0:3 }
{ st64step $a6:7, $mzero, %[out]+=, %[out_jump]; fnop }
