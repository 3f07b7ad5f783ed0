// Eight floats to eight f16 values, two at a time.
//@ target ipu21
//@ in  x: f32[8] = [$m0]
//@ out y: f16[8] = [$m1]
//@ assume abs(x[i]) <= 65504
//@ expect y[i] == f16(x[i])
// Fill the pipeline.
ld64step $a0:1, $mzero, $m0+=, 1
.align 8
{ rpt 3, 1; fnop }
{ ld64step $a0:1, $mzero, $m0+=, 1; f32v2tof16 $a2, $a0:1 }
{ st32step $a2, $mzero, $m1+=, 1; fnop }
// Drain the pipeline.
f32v2tof16 $a2, $a0:1
st32step $a2, $mzero, $m1+=, 1
