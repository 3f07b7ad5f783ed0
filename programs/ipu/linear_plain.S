// One worker's share of a linear cast from half to FP8: every sixth vector of eight, in four slots each.
// It never loads and stores at once, so the buffers can have any addresses.
//@ source ipu-stack, the FP8 cast vertex: plain linear loop
//@ target ipu21
//@ in  x: f16[4, 8] stride 96 = [%[in]]
//@ out y: e4m3fnuz[4, 8] stride 48 = [%[out]]
//@ set %[rounds] = 4
//@ in  scale: s6
//@ in  nanoo: u1 = $FP_CTL.NANOO
//@ set $FP_NFMT = 3
//@ set $FP_SCL = -scale
//@ assume scale != -32
//@ let exact(v) = v * 2 ** -scale
//@ let cast(v) = e4m3fnuz(exact(v), overflow=nan) if nanoo or isinf(v) else e4m3fnuz(exact(v), saturate=True)
//@ expect y[r, c] == cast(x[r, c]) for r in range(len(y)) for c in range(8)

{ rpt %[rounds], 3; fnop }
{ ld64step $a0:1, $mzero, %[in]+=, 1; fnop }
{ ld64step $a2:3, $mzero, %[in]+=, 11; fnop }  // steps are in units of 8 bytes: 96 in total
{ nop; f16v8tof8 $a4:5, $a0:3 }
{ st64step $a4:5, $mzero, %[out]+=, 6; fnop }
