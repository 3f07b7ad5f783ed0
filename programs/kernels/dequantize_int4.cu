// Converts interleaved 4-bit weights to f16, with one scale for each 128 elements, in a grid-stride loop.
// With -DDEFECT, one scale applies to 256 elements.
//@ source isa_sim
//@ target sm_90
//@ launch grid=2 block=8
//@ in  x: u4b8[256] = [arg0]
//@ in  s: f16[2]    = [arg1]
//@ out y: f16[256]  = [arg2]
//@ set arg3 = 32
//@ expect y[i] == f16(x[i // 8 * 8 + [0, 4, 1, 5, 2, 6, 3, 7][i % 8]] * s[i // 128])
#include <cuda_fp16.h>
#include <stdint.h>

template <class To, class From> __device__ __forceinline__ To bit_cast(From value) {
  To result;
  memcpy(&result, &value, sizeof result);
  return result;
}

extern "C" __global__ void dequantize_int4(const uint32_t* __restrict__ input, const half* __restrict__ scales,
                                           uint4* output, int word_count) {
  for (int index = blockIdx.x * blockDim.x + threadIdx.x; index < word_count; index += gridDim.x * blockDim.x) {
#ifdef DEFECT
    half2 scale = __half2half2(scales[index / 32]);
#else
    half2 scale = __half2half2(scales[index / 16]);
#endif
    uint32_t word = input[index], pairs[4];
    for (int k = 0; k < 4; k++, word >>= 4) {
      half2 value = __hsub2(bit_cast<half2>((word & 0x000f000fu) | 0x64006400u), bit_cast<half2>(0x64086408u));
      pairs[k] = bit_cast<uint32_t>(__hmul2(value, scale));
    }
    output[index] = make_uint4(pairs[0], pairs[1], pairs[2], pairs[3]);
  }
}
