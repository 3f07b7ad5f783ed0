// Eight columns of padding at the edge of a matrix.
//@ source ipu-stack, the FP8 cast vertex: castRowTail, padding
//@ target ipu21
//@ let out_stride = 192
//@ out y: e4m3fnuz[3, 8] stride out_stride = [%[out]]
//@ set %[rows] = 3
//@ set %[out_stride] = out_stride
//@ set %[out_at] = 0
//@ expect y[r, c] == 0 for r in range(len(y)) for c in range(8)

zero $a0:1
{ rpt %[rows], 1; fnop }
{ st64 $a0:1, %[out], %[out_at], 0; fnop }
{ add %[out_at], %[out_at], %[out_stride]; fnop }
