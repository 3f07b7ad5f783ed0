// Expected: proved with --compiler-flag=--extended-lambda.
//@ in  x: s32 = arg0
//@ out y: f32 = ret
//@ expect y == f32(x)
__device__ float widen(int v) { auto f = [] __device__(int k) { return float(k); }; return f(v); }
