// Quantizes rows of 128 bf16 values to MXFP8 with the OCP scale rule. Four threads handle each block of 32 elements,
// and the scales are stored in 128x4 tiles, of which this launch fills one row.
// With -DDEFECT, the reduction skips half of the block.
//@ source isa_sim
//@ target sm_90
//@ launch grid=1 block=16
//@ in  x: bf16[4, 32] = [arg0]
//@ out y: e4m3[4, 32] = [arg1]
//@ out s: u8[4]       = [arg2]
//@ assume abs(x[r, c]) < inf for r in range(4) for c in range(32)
//@ let amax(r) = max([abs(x[r, k]) for k in range(32)])
//@ let exponent(r) = max((bits(bf16(amax(r))) >> 7) - 8, 0)
//@ expect s[r] == exponent(r) for r in range(4)
//@ expect y[r, c] == e4m3(x[r, c] * 2 ** (127 - exponent(r)), saturate=True) for r in range(4) for c in range(32)
#include <cuda_bf16.h>
#include <cuda_fp8.h>
#include <stdint.h>

constexpr unsigned FULL_MASK = 0xffffffffu;

template <class To, class From> __device__ __forceinline__ To bit_cast(From value) {
  To result;
  memcpy(&result, &value, sizeof result);
  return result;
}

extern "C" __global__ void quantize_mxfp8(const uint4* __restrict__ input, uint2* output, uint8_t* scales) {
  int thread = blockIdx.x * blockDim.x + threadIdx.x;
  uint4 packed = input[thread];
  uint32_t words[4] = {packed.x, packed.y, packed.z, packed.w};
  nv_bfloat162 pair_max = __habs2(bit_cast<nv_bfloat162>(words[0]));
  for (int k = 1; k < 4; k++) pair_max = __hmax2(pair_max, __habs2(bit_cast<nv_bfloat162>(words[k])));
  pair_max = __hmax2(pair_max, __shfl_xor_sync(FULL_MASK, pair_max, 1));
#ifndef DEFECT
  pair_max = __hmax2(pair_max, __shfl_xor_sync(FULL_MASK, pair_max, 2));
#endif
  int exponent = max((__bfloat16_as_ushort(__hmax(pair_max.x, pair_max.y)) >> 7 & 0xff) - 8, 0);
  float inverse_scale = __int_as_float((254 - exponent) << 23);
  uint16_t codes[4];
  for (int k = 0; k < 4; k++) {
    float2 value = __bfloat1622float2(bit_cast<nv_bfloat162>(words[k]));
    codes[k] = __nv_cvt_float2_to_fp8x2(make_float2(value.x * inverse_scale, value.y * inverse_scale), __NV_SATFINITE, __NV_E4M3);
  }
  output[thread] = make_uint2(codes[0] | codes[1] << 16, codes[2] | codes[3] << 16);
  int row = thread / 16, column = thread % 16 / 4;
  if (thread % 4 == 0) scales[row / 128 * 512 + row % 32 * 16 + row % 128 / 32 * 4 + column] = exponent;
}
