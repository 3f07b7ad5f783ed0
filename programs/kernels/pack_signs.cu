// Packs one bit for each element with a warp vote. The bit is set where the element is positive.
// With -DDEFECT, zero counts as positive.
//@ source isa_sim
//@ target sm_90
//@ launch grid=2 block=32
//@ in  x: f16[64] = [arg0]
//@ out y: u1[64]  = [arg1]
//@ expect y[i] == (1 if x[i] > 0 else 0)
#include <cuda_fp16.h>
#include <stdint.h>

constexpr unsigned FULL_MASK = 0xffffffffu;

extern "C" __global__ void pack_signs(const half* input, uint32_t* output) {
  int index = blockIdx.x * blockDim.x + threadIdx.x;
#ifdef DEFECT
  uint32_t mask = __ballot_sync(FULL_MASK, __half2float(input[index]) >= 0);
#else
  uint32_t mask = __ballot_sync(FULL_MASK, __half2float(input[index]) > 0);
#endif
  if (index % 32 == 0) output[index / 32] = mask;
}
