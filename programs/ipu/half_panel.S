// The last panel, when the source has only its left half: in each row, 16 FP8 values and then 16 zeros.
//@ source ipu-stack, the FP8 cast vertex: panel with one stream
//@ target ipu21
//@ let in_stride = 192
//@ let out_stride = 192
//@ in  x: f16[3, 16] stride in_stride = [%[in]]
//@ out y: e4m3fnuz[3, 32] stride out_stride = [%[out]]
//@ set %[rows] = 3
//@ set %[in_stride] = in_stride
//@ set %[out_stride] = out_stride
//@ set %[in_at] = 0
//@ set %[out_at] = 0
//@ in  scale: s6
//@ in  nanoo: u1 = $FP_CTL.NANOO
//@ set $FP_NFMT = 3
//@ set $FP_SCL = -scale
//@ assume scale != -32
//@ let exact(v) = v * 2 ** -scale
//@ let cast(v) = e4m3fnuz(exact(v), overflow=nan) if nanoo or isinf(v) else e4m3fnuz(exact(v), saturate=True)
//@ expect y[r, c] == cast(x[r, c]) for r in range(len(y)) for c in range(16)
//@ expect y[r, c] == 0 for r in range(len(y)) for c in range(16, 32)

{ rpt %[rows], 9; fnop }
{ ld64 $a0:1, %[in], %[in_at], 0; fnop }
{ ld64 $a2:3, %[in], %[in_at], 1; fnop }
{ ld64 $a0:1, %[in], %[in_at], 2; f16v8tof8 $a4:5, $a0:3 }
{ ld64 $a2:3, %[in], %[in_at], 3; fnop }
{ st64 $a4:5, %[out], %[out_at], 0; f16v8tof8 $a6:7, $a0:3 }
{ st64 $a6:7, %[out], %[out_at], 1; zero $a4:5 }
{ st64 $a4:5, %[out], %[out_at], 2; fnop }
{ st64 $a4:5, %[out], %[out_at], 3; fnop }
{ add %[in_at], %[in_at], %[in_stride]; fnop }
{ add %[out_at], %[out_at], %[out_stride]; fnop }
