// Quantizes a row of any length to int8. One block handles each row, and its warps exchange maxima in shared memory.
// With -DDEFECT, the barrier is missing.
//@ source isa_sim
//@ target sm_90
//@ launch grid=1 block=64
//@ in  x: f16[40] = [arg0]
//@ out y: s8[40]  = [arg1]
//@ out s: f32     = [arg2]
//@ set arg3 = 40
//@ assume abs(x[i]) < inf
//@ let amax = max([abs(x[k]) for k in range(40)] + [2 ** -20])
//@ expect s == f32(amax / 127)
//@ expect y[i] == max(-127, min(127, s32(f32(x[i] * f32(127 / amax)), saturate=True)))
#include <cuda_fp16.h>
#include <stdint.h>

constexpr unsigned FULL_MASK = 0xffffffffu;

__device__ __forceinline__ float reduce_warp_max(float value) {
  for (int offset = 16; offset > 0; offset /= 2) value = fmaxf(value, __shfl_xor_sync(FULL_MASK, value, offset));
  return value;
}

extern "C" __global__ void quantize_rows_int8(const half* __restrict__ input, int8_t* output, float* scales, int column_count) {
  __shared__ float warp_maxima[32];
  const half* row = input + blockIdx.x * column_count;
  float amax = 0x1p-20f;
  for (int column = threadIdx.x; column < column_count; column += blockDim.x) amax = fmaxf(amax, fabsf(__half2float(row[column])));
  amax = reduce_warp_max(amax);
  if (threadIdx.x % 32 == 0) warp_maxima[threadIdx.x / 32] = amax;
#ifndef DEFECT
  __syncthreads();
#endif
  for (int warp = 0; warp < blockDim.x / 32; warp++) amax = fmaxf(amax, warp_maxima[warp]);
  if (threadIdx.x == 0) scales[blockIdx.x] = amax / 127.0f;
  float inverse_scale = 127.0f / amax;
  for (int column = threadIdx.x; column < column_count; column += blockDim.x) {
    int value = __float2int_rn(__half2float(row[column]) * inverse_scale);
    output[blockIdx.x * column_count + column] = max(-127, min(127, value));
  }
}
