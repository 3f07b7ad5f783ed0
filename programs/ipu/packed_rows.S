// Rows of a 32-column panel from two streams of 16 f16, pipelined: eight slots for a row. It needs at least
// one row, `jump` below 512, and an output that shares no memory element with the inputs.
//@ source ipu-stack, the FP8 cast vertex: castPackedRows
//@ target ipu21
//@ let in_stride = 192
//@ let out_stride = 192
//@ in  left: f16[3, 16] stride in_stride = [%[left]]
//@ in  right: f16[3, 16] stride in_stride = [%[right]]
//@ out y: e4m3fnuz[3, 32] stride out_stride = [%[out]]
//@ let jump = in_stride // 8 - 2
//@ set %[rounds] = 2
//@ set %[last_out] = addr(y) + (len(left) - 1) * out_stride
//@ set %[jump] = jump
//@ set %[strides] = jump | 2 << 10 | (out_stride // 8 - 1) << 20
//@ in  scale: s6
//@ in  nanoo: u1 = $FP_CTL.NANOO
//@ set $FP_NFMT = 3
//@ set $FP_SCL = -scale
//@ assume scale != -32
//@ let exact(v) = v * 2 ** -scale
//@ let cast(v) = e4m3fnuz(exact(v), overflow=nan) if nanoo or isinf(v) else e4m3fnuz(exact(v), saturate=True)
//@ expect y[r, c] == cast(left[r, c]) for r in range(len(y)) for c in range(16)
//@ expect y[r, 16 + c] == cast(right[r, c]) for r in range(len(y)) for c in range(16)

// Each stream starts with its first vector in registers. From here `left` and `right` fetch only the upper
// four elements of each vector, and a packed pair for each stream fetches the lower four and stores.
ld64step $a0:1, $mzero, %[left]+=, 1
ld64step $a2:3, $mzero, %[left]+=, 2
ld64step $a4:5, $mzero, %[right]+=, 1
ld64step $a6:7, $mzero, %[right]+=, 2
sub $m0, %[left], 8
tapack $m0:1, $m0, $mzero, %[out]
sub $m2, %[right], 8
add $m3, %[out], 16
tapack $m2:3, $m2, $mzero, $m3

// Select 1 advances the load to the next row and the store by 8 bytes.
// Select 14 advances the load by 16 bytes and the store to the next row.
{ rpt %[rounds], 7; fnop }
{ ld64step $a2:3, $mzero, %[left]+=, %[jump]; f16v8tof8 $a0:1, $a0:3 }
{ ldst64pace $a0:1, $a0:1, $m0:1+=, %[strides], 1; fnop }
{ ld64step $a2:3, $mzero, %[left]+=, 2; f16v8tof8 $a0:1, $a0:3 }
{ ldst64pace $a0:1, $a0:1, $m0:1+=, %[strides], 14; fnop }
{ ld64step $a6:7, $mzero, %[right]+=, %[jump]; f16v8tof8 $a4:5, $a4:7 }
{ ldst64pace $a4:5, $a4:5, $m2:3+=, %[strides], 1; fnop }
{ ld64step $a6:7, $mzero, %[right]+=, 2; f16v8tof8 $a4:5, $a4:7 }
{ ldst64pace $a4:5, $a4:5, $m2:3+=, %[strides], 14; fnop }

// The last row has no successor to load, so ordinary stores write its second vectors.
{ ld64 $a2:3, %[left], $mzero, 0; f16v8tof8 $a0:1, $a0:3 }
{ ldst64pace $a0:1, $a0:1, $m0:1+=, %[strides], 1; fnop }
{ nop; f16v8tof8 $a2:3, $a0:3 }
{ ld64 $a6:7, %[right], $mzero, 0; f16v8tof8 $a4:5, $a4:7 }
{ ldst64pace $a4:5, $a4:5, $m2:3+=, %[strides], 1; fnop }
{ st64 $a2:3, %[last_out], $mzero, 1; f16v8tof8 $a6:7, $a4:7 }
{ st64 $a6:7, %[last_out], $mzero, 3; fnop }
