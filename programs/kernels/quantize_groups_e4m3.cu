// Quantizes groups of 128 bf16 values to e4m3. One warp handles each group, and finds its maximum with shuffles.
// With -DDEFECT, the maximum has no lower bound, so a group of zeros becomes NaN.
//@ source isa_sim
//@ target sm_90
//@ launch grid=2 block=32
//@ in  x: bf16[2, 128] = [arg0]
//@ out y: e4m3[2, 128] = [arg1]
//@ out s: f32[2]       = [arg2]
//@ assume abs(x[r, c]) < inf for r in range(2) for c in range(128)
//@ let amax(r) = max([abs(x[r, k]) for k in range(128)] + [2 ** -30])
//@ expect s[r] == f32(amax(r) / 448) for r in range(2)
//@ expect y[r, c] == e4m3(f32(x[r, c] / s[r]), saturate=True) for r in range(2) for c in range(128)
#include <cuda_bf16.h>
#include <cuda_fp8.h>
#include <stdint.h>

constexpr unsigned FULL_MASK = 0xffffffffu;

template <class To, class From> __device__ __forceinline__ To bit_cast(From value) {
  To result;
  memcpy(&result, &value, sizeof result);
  return result;
}

__device__ __forceinline__ float reduce_warp_max(float value) {
  for (int offset = 16; offset > 0; offset /= 2) value = fmaxf(value, __shfl_xor_sync(FULL_MASK, value, offset));
  return value;
}

extern "C" __global__ void quantize_groups_e4m3(const nv_bfloat16* __restrict__ input, uint32_t* output, float* scales) {
  int thread = blockIdx.x * blockDim.x + threadIdx.x;
  uint2 packed = reinterpret_cast<const uint2*>(input)[thread];
  float2 low = __bfloat1622float2(bit_cast<nv_bfloat162>(packed.x)), high = __bfloat1622float2(bit_cast<nv_bfloat162>(packed.y));
  float amax = reduce_warp_max(fmaxf(fmaxf(fabsf(low.x), fabsf(low.y)), fmaxf(fabsf(high.x), fabsf(high.y))));
#ifndef DEFECT
  amax = fmaxf(amax, 0x1p-30f);
#endif
  float scale = amax / 448.0f;
  if (threadIdx.x % 32 == 0) scales[thread / 32] = scale;
  output[thread] = __nv_fp8x4_e4m3(make_float4(low.x / scale, low.y / scale, high.x / scale, high.y / scale)).__x;
}
