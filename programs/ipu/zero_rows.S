// Rows of a panel that are all padding: 32 zeros each.
//@ source ipu-stack, the FP8 cast vertex: zeroPackedRows
//@ target ipu21
//@ let out_stride = 192
//@ out y: e4m3fnuz[3, 32] stride out_stride = [%[out]]
//@ set %[rows] = 3
//@ set %[out_stride] = out_stride
//@ set %[out_at] = 0
//@ expect y[r, c] == 0 for r in range(len(y)) for c in range(32)

{ rpt %[rows], 4; fnop }
{ st64 $azeros, %[out], %[out_at], 0; fnop }
{ st64 $azeros, %[out], %[out_at], 1; fnop }
{ st64 $azeros, %[out], %[out_at], 2; fnop }
{ st64 $azeros, %[out], %[out_at], 3; fnop }
{ add %[out_at], %[out_at], %[out_stride]; fnop }
