// The source of the listings in this directory: the output of nvcc 13.0 and clang 22 after the default filters
// of Compiler Explorer (January 2027) and its demangler.
#ifdef __CUDACC__
#include <cuda_fp16.h>
#define FUNCTION __device__
#define THREAD threadIdx.x
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)
#else
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __noinline__ __attribute__((noinline))
#define __syncthreads() (__builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup"), __builtin_amdgcn_s_barrier())
#define FUNCTION __device__ __attribute__((used))
#define THREAD __builtin_amdgcn_workitem_id_x()
#define INDEX (__builtin_amdgcn_workgroup_id_x() * __builtin_amdgcn_workgroup_size_x() + THREAD)
#endif

namespace codec {
__device__ const unsigned char powers[4] = {1, 2, 4, 8};
__constant__ int scales[2] = {3, 5};
struct Pair {
  short low, high;
  int bias;
};
template <class T, int N> __device__ __noinline__ T shift(T x) { return x >> N; }
}  // namespace codec
namespace {
__device__ __noinline__ unsigned flip(unsigned x) { return x ^ 5; }
}

FUNCTION unsigned mask(unsigned x) { return x & 15; }
FUNCTION unsigned mask(unsigned long long x) { return x >> 60; }
FUNCTION unsigned seven() { return 7; }
FUNCTION unsigned nested(unsigned x) { return codec::shift<unsigned, 4>(x) ^ flip(x); }
FUNCTION unsigned lookup(unsigned x) { return codec::powers[x & 3]; }
FUNCTION unsigned scale(unsigned x) { return codec::scales[x & 1]; }
FUNCTION unsigned spill(unsigned x) {
  volatile unsigned values[4] = {1, 2, 3, 4};
  return values[x & 3];
}
FUNCTION unsigned assembly(unsigned x) {
#ifdef __CUDACC__
  asm("{ .reg .b32 t; and.b32 t, %0, 255; mov.b32 %0, t; }" : "+r"(x));
  asm("{\n .reg .b16 t, high;\n mov.b32 {t, high}, %0;\n mov.b32 %0, {high, t};\n }" : "+r"(x));
#else
  asm("v_and_b32 %0, 255, %0\n v_lshlrev_b32 %0, 16, %0" : "+v"(x));
#endif
  return x;
}
FUNCTION __noinline__ codec::Pair swap(int unused, codec::Pair p) { return {p.high, p.low, p.bias}; }
FUNCTION unsigned swapped(unsigned x) { return (unsigned short)swap(0, {short(x), 1, 2}).high; }

template <int N> __global__ void widen(const signed char* in, int count, float* out) {
  if (INDEX < count) out[INDEX] = in[INDEX] * N;
}
template __global__ void widen<1>(const signed char*, int, float*);
template __global__ void widen<2>(const signed char*, int, float*);
__global__ void reverse(const unsigned* in, unsigned* out) {
  __shared__ unsigned tile[4];
  tile[THREAD] = in[THREAD];
  __syncthreads();
  out[THREAD] = tile[3 - THREAD];
}
__global__ void halve(const float* in, float* out) { *out = *in * 0.5f; }
extern "C" __global__ void plain(const unsigned* in, unsigned* out) { *out = *in & 15; }
