// Looks up 4-bit codes, high nibble first, in a codebook that each block copies to shared memory.
// With -DDEFECT, the last block writes past the end of the output.
//@ source isa_sim
//@ target sm_90
//@ launch grid=2 block=32
//@ in  x: u4[80]   = [arg0]
//@ in  t: f32[16]  = [arg1]
//@ in  s: f32[2]   = [arg2]
//@ out y: bf16[80] = [arg3]
//@ set arg4 = 40
//@ expect y[i] == bf16(f32([t[k] for k in range(16)][x[i ^ 1]] * s[i // 64]))
#include <cuda_bf16.h>
#include <stdint.h>

extern "C" __global__ void dequantize_codebook(const uint8_t* input, const float* codebook, const float* scales,
                                               nv_bfloat162* output, int byte_count) {
  __shared__ float table[16];
  if (threadIdx.x < 16) table[threadIdx.x] = codebook[threadIdx.x];
  __syncthreads();
  int index = blockIdx.x * blockDim.x + threadIdx.x, source = min(index, byte_count - 1);
#ifndef DEFECT
  if (index >= byte_count) return;
#endif
  float scale = scales[source / 32];
  output[index] = __floats2bfloat162_rn(table[input[source] >> 4] * scale, table[input[source] & 15] * scale);
}
