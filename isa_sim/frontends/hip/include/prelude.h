// Precedes the user's file if ROCm is not installed. Supplies the language extensions of HIP.
// If the file defines one of these names itself, clang.py renames the declaration here.
#pragma clang system_header

#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __managed__ __attribute__((managed))
#define __forceinline__ inline __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __launch_bounds__(threads, ...) \
  __attribute__((amdgpu_flat_work_group_size(1, threads) __VA_OPT__(, amdgpu_waves_per_eu(__VA_ARGS__))))
#define ISA_SIM_INLINE inline __attribute__((device, always_inline))

#include <stddef.h>
#include <stdint.h>

struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};

// clang calls these for the <<<...>>> launches of host code, which is parsed but not compiled.
extern "C" int __hipPushCallConfiguration(dim3, dim3, size_t = 0, void* = nullptr);
extern "C" int hipConfigureCall(dim3, dim3, size_t = 0, void* = nullptr);

#define ISA_SIM_COMPONENT(axis, value) \
  static ISA_SIM_INLINE unsigned get_##axis() { return value(axis); } \
  __declspec(property(get = get_##axis)) unsigned axis;
#define ISA_SIM_COORDINATES(name, value) \
  struct isa_sim_coordinates_##name { \
    ISA_SIM_COMPONENT(x, value) ISA_SIM_COMPONENT(y, value) ISA_SIM_COMPONENT(z, value) \
    ISA_SIM_INLINE operator dim3() const { return dim3(get_x(), get_y(), get_z()); } \
  }; \
  extern const __attribute__((device, weak)) isa_sim_coordinates_##name name;
#define ISA_SIM_THREAD_INDEX(axis) __builtin_amdgcn_workitem_id_##axis()
#define ISA_SIM_BLOCK_INDEX(axis) __builtin_amdgcn_workgroup_id_##axis()
#define ISA_SIM_BLOCK_SIZE(axis) __builtin_amdgcn_workgroup_size_##axis()
// The implicit kernel arguments start with the number of blocks along each axis.
#define ISA_SIM_GRID_SIZE(axis) ((const unsigned*)__builtin_amdgcn_implicitarg_ptr())[#axis[0] - 'x']
ISA_SIM_COORDINATES(threadIdx, ISA_SIM_THREAD_INDEX)
ISA_SIM_COORDINATES(blockIdx, ISA_SIM_BLOCK_INDEX)
ISA_SIM_COORDINATES(blockDim, ISA_SIM_BLOCK_SIZE)
ISA_SIM_COORDINATES(gridDim, ISA_SIM_GRID_SIZE)
constexpr int warpSize = ISA_SIM_WAVE_SIZE;

ISA_SIM_INLINE void __syncthreads() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

#include "vector_types.h"
#include "intrinsics.h"

// clang supplies the math functions, with or without ROCm. Some of them call ROCm's device library.
#if __has_include(<__clang_hip_math.h>)
#include <__clang_hip_libdevice_declares.h>
#include <__clang_hip_math.h>
#endif
template <class T> ISA_SIM_INLINE bool isnan(T value) { return __builtin_isnan(value); }
template <class T> ISA_SIM_INLINE bool isinf(T value) { return __builtin_isinf(value); }
template <class T> ISA_SIM_INLINE bool isfinite(T value) { return __builtin_isfinite(value); }
template <class T> ISA_SIM_INLINE bool signbit(T value) { return __builtin_signbit(value); }
#ifndef INFINITY
#define INFINITY (__builtin_inff())
#define NAN (__builtin_nanf(""))
#endif

// clang's wrapper of <new> calls these.
extern "C" __attribute__((device)) void* malloc(size_t);
extern "C" __attribute__((device)) void free(void*);
