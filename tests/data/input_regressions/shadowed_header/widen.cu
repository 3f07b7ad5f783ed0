// Expected: proved (`nvcc -ptx widen.cu` compiles it).
#include <cuda_fp16.h>
__device__ float widen(unsigned short h) { return __half2float(__ushort_as_half(h)); }
