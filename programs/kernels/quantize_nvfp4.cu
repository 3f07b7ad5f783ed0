// Quantizes blocks of 16 f16 values to NVFP4: e2m1 elements with an e4m3 scale, times a global scale. Two threads share
// each block, and every division is a multiplication by an approximate reciprocal.
// The claims bound the error of the dequantized value y * s / g. Half the gap between the codes 4 and 6 is s / g, which is at
// most 17.8% of the block's maximum. A subnormal scale adds an absolute term.
// With -DDEFECT, the two threads do not exchange their maxima.
//@ source isa_sim
//@ target sm_100a
//@ launch grid=1 block=8
//@ in  x: f16[4, 16]  = [arg0]
//@ out y: e2m1[4, 16] = [arg1]
//@ out s: e4m3[4]     = [arg2]
//@ set arg3 = f32(2.75)
//@ let g = 2.75
//@ assume abs(x[r, c]) * g <= 6 * 448 for r in range(4) for c in range(16)
//@ let amax(r) = max([abs(x[r, k]) for k in range(16)])
//@ let error(r, c) = abs(y[r, c] * s[r] / g - x[r, c])
//@ expect error(r, c) <= 1.001 * max(s[r], 6 * 2 ** -10) / g for r in range(4) for c in range(16)
//@ expect error(r, c) <= 0.178 * amax(r) + 6 * 2 ** -10 / g for r in range(4) for c in range(16)
#include <cuda_fp16.h>
#include <cuda_fp4.h>
#include <cuda_fp8.h>
#include <stdint.h>

constexpr unsigned FULL_MASK = 0xffffffffu;

template <class To, class From> __device__ __forceinline__ To bit_cast(From value) {
  To result;
  memcpy(&result, &value, sizeof result);
  return result;
}

__device__ __forceinline__ float approximate_reciprocal(float value) {
  float result;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(value));
  return result;
}

extern "C" __global__ void quantize_nvfp4(const uint4* __restrict__ input, uint32_t* output, uint8_t* scales, float global_scale) {
  int thread = blockIdx.x * blockDim.x + threadIdx.x;
  uint4 packed = input[thread];
  half2 pairs[4] = {bit_cast<half2>(packed.x), bit_cast<half2>(packed.y), bit_cast<half2>(packed.z), bit_cast<half2>(packed.w)};
  half2 pair_max = __habs2(pairs[0]);
  for (int k = 1; k < 4; k++) pair_max = __hmax2(pair_max, __habs2(pairs[k]));
#ifndef DEFECT
  pair_max = __hmax2(pair_max, __shfl_xor_sync(FULL_MASK, pair_max, 1));
#endif
  __nv_fp8_e4m3 scale(global_scale * (__half2float(__hmax(pair_max.x, pair_max.y)) * approximate_reciprocal(6.0f)));
  if (thread % 2 == 0) scales[thread / 2] = scale.__x;
  float multiplier = float(scale) != 0 ? approximate_reciprocal(float(scale) * approximate_reciprocal(global_scale)) : 0.0f;
  uint32_t codes = 0;
  for (int k = 0; k < 4; k++) {
    float2 value = __half22float2(pairs[k]);
    codes |= __nv_cvt_float2_to_fp4x2(make_float2(value.x * multiplier, value.y * multiplier), __NV_E2M1, cudaRoundNearest) << 8 * k;
  }
  output[thread] = codes;
}
