// Small conversions in the shapes that people write them, to see what nvcc makes of each.
#include <cuda_fp16.h>
#include <stdint.h>

// Eight biased nibbles become halves, in the order 0, 4, 1, 5, 2, 6, 3, 7.
__device__ __noinline__ uint4 nibbles_to_halves(uint32_t word) {
  uint32_t pairs[4];
  const uint32_t bias = 0x64086408;
  for (int k = 0; k < 4; ++k) {
    asm("lop3.b32 %0, %1, %2, %3, %4;" : "=r"(pairs[k]) : "r"(word >> 4 * k), "n"(0x000f000f), "n"(0x64006400), "n"(0xea));
    half2 value = __hsub2(reinterpret_cast<half2&>(pairs[k]), reinterpret_cast<const half2&>(bias));
    pairs[k] = reinterpret_cast<uint32_t&>(value);
  }
  return make_uint4(pairs[0], pairs[1], pairs[2], pairs[3]);
}

__global__ void guarded(const uint32_t* __restrict__ in, uint4* __restrict__ out, int count) {
  int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index < count) out[index] = nibbles_to_halves(in[index]);
}

__global__ void strided(const volatile int8_t* in, float* out, int count) {
  for (int index = blockIdx.x * blockDim.x + threadIdx.x; index < count; index += blockDim.x * gridDim.x)
    __stcs(out + index, in[index]);
}

__device__ const int8_t doubled_e2m1[16] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};
__constant__ float codebook[4];

__device__ int from_table(uint32_t code) { return doubled_e2m1[code & 15]; }
__device__ int past_table(uint32_t code) { return doubled_e2m1[code & 31]; }
__device__ float from_codebook(uint32_t code) { return codebook[code & 3]; }

struct Arguments {
  int16_t table[8];
  int16_t* out;
};
__global__ void from_struct(const __grid_constant__ Arguments arguments, uint32_t code) {
  *arguments.out = arguments.table[code & 7];
}

// The index is data, so the array goes to local memory.
__device__ uint32_t reversed_byte(uint2 words, uint32_t which) {
  uint32_t bytes[8];
  for (int k = 0; k < 8; ++k) bytes[7 - k] = (k < 4 ? words.x : words.y) >> 8 * (k % 4) & 255;
  return bytes[which & 7];
}

// Shifts an f16's subnormal mantissa up to bit 10, and counts the shifts.
__device__ int normalising_shifts(uint32_t mantissa) {
  int shifts = 0;
#pragma unroll 1
  while (!(mantissa & 0x400)) mantissa <<= 1, ++shifts;
  return shifts;
}

__device__ __noinline__ void product(half* to, half a, half b) { *to = __hmul(a, b); }
__device__ __noinline__ half sum(half a, half b) { return __hadd(a, b); }
__device__ half scaled_then_shifted(half a, half b, half c) {
  half scaled;
  product(&scaled, a, b);
  return sum(scaled, c);
}

__device__ __noinline__ void count_one(unsigned* counter) { atomicAdd(counter, 1); }
__global__ void counting(unsigned* counter) { count_one(counter); }
__global__ void waiting(float* data) {
  data[0] = 1;
  __syncthreads();
}
