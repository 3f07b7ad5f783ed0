// Converts f16 to e5m2, and transposes the matrix through a 32x32 tile in shared memory.
// With -DDEFECT, the tile's subscripts are not exchanged, so the output is not transposed.
//@ source isa_sim
//@ target sm_90
//@ launch grid=1 block=32,8
//@ in  x: f16[32, 32]  = [arg0]
//@ out y: e5m2[32, 32] = [arg1]
//@ set arg2 = 32
//@ set arg3 = 32
//@ expect y[c, r] == e5m2(x[r, c], saturate=True) for r in range(32) for c in range(32)
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <stdint.h>

extern "C" __global__ void transpose_e5m2(const half* __restrict__ input, uint8_t* output, int row_count, int column_count) {
  __shared__ uint8_t tile[32][33];
  for (int y = threadIdx.y; y < 32; y += 8) {
    half value = input[(blockIdx.y * 32 + y) * column_count + blockIdx.x * 32 + threadIdx.x];
    tile[y][threadIdx.x] = __nv_cvt_halfraw_to_fp8(value, __NV_SATFINITE, __NV_E5M2);
  }
  __syncthreads();
  for (int y = threadIdx.y; y < 32; y += 8) {
#ifdef DEFECT
    uint8_t code = tile[y][threadIdx.x];
#else
    uint8_t code = tile[threadIdx.x][y];
#endif
    output[(blockIdx.x * 32 + y) * row_count + blockIdx.y * 32 + threadIdx.x] = code;
  }
}
