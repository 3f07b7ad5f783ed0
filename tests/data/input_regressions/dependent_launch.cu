// Expected: proved; the wait changes no value.
//@ in  x: s8 = [arg0]
//@ out y: f32 = [arg1]
//@ expect y == x
__global__ void widen(const signed char* in, float* out) { cudaGridDependencySynchronize(); *out = *in; }
