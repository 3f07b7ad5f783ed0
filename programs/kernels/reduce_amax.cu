// Accumulates the greatest magnitude of a tensor, as bits, with a warp reduction and an atomic update.
// With -DDEFECT, the update is not atomic.
//@ source isa_sim
//@ target sm_90
//@ launch grid=2 block=32
//@ in  x: f32[80]    = [arg0]
//@ in  m_before: u32 = [arg1]
//@ out m: u32        = [arg1]
//@ set arg2 = 80
//@ expect m == max([m_before] + [bits(x[k]) & 0x7fffffff for k in range(80)])
#include <stdint.h>

constexpr unsigned FULL_MASK = 0xffffffffu;

extern "C" __global__ void reduce_amax(const float* __restrict__ input, uint32_t* amax, int count) {
  uint32_t magnitude = 0;
  for (int index = blockIdx.x * blockDim.x + threadIdx.x; index < count; index += gridDim.x * blockDim.x)
    magnitude = max(magnitude, __float_as_uint(input[index]) & 0x7fffffffu);
  magnitude = __reduce_max_sync(FULL_MASK, magnitude);
#ifdef DEFECT
  if (threadIdx.x % 32 == 0) *amax = max(*amax, magnitude);
#else
  if (threadIdx.x % 32 == 0) atomicMax(amax, magnitude);
#endif
}
