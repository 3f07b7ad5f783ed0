// Part of prelude.h: the device functions of HIP that conversion code uses, in terms of clang's builtins.

#define ISA_SIM_BIT_CAST(name, To, From) \
  ISA_SIM_INLINE To name(From value) { return __builtin_bit_cast(To, value); }
ISA_SIM_BIT_CAST(__float_as_int, int, float)
ISA_SIM_BIT_CAST(__float_as_uint, unsigned, float)
ISA_SIM_BIT_CAST(__int_as_float, float, int)
ISA_SIM_BIT_CAST(__uint_as_float, float, unsigned)
ISA_SIM_BIT_CAST(__double_as_longlong, long long, double)
ISA_SIM_BIT_CAST(__longlong_as_double, double, long long)

// Unlike CUDA's, these are C++ casts, which are undefined for a result that is out of range.
#define ISA_SIM_TO_INTEGER(name, To, From) \
  ISA_SIM_INLINE To name##_rn(From value) { return (To)__builtin_elementwise_rint(value); } \
  ISA_SIM_INLINE To name##_rd(From value) { return (To)__builtin_elementwise_floor(value); } \
  ISA_SIM_INLINE To name##_ru(From value) { return (To)__builtin_elementwise_ceil(value); } \
  ISA_SIM_INLINE To name##_rz(From value) { return (To)value; }
ISA_SIM_TO_INTEGER(__float2int, int, float)
ISA_SIM_TO_INTEGER(__float2uint, unsigned, float)
ISA_SIM_TO_INTEGER(__float2ll, long long, float)
ISA_SIM_TO_INTEGER(__double2int, int, double)
ISA_SIM_INLINE float __int2float_rn(int value) { return value; }
ISA_SIM_INLINE float __uint2float_rn(unsigned value) { return value; }
ISA_SIM_INLINE float __double2float_rn(double value) { return value; }

ISA_SIM_INLINE int __clz(int value) { return value ? __builtin_clz(value) : 32; }
ISA_SIM_INLINE int __clzll(long long value) { return value ? __builtin_clzll(value) : 64; }
ISA_SIM_INLINE int __ffs(int value) { return __builtin_ffs(value); }
ISA_SIM_INLINE int __ffsll(long long value) { return __builtin_ffsll(value); }
ISA_SIM_INLINE unsigned __popc(unsigned value) { return __builtin_popcount(value); }
ISA_SIM_INLINE unsigned __popcll(unsigned long long value) { return __builtin_popcountll(value); }
ISA_SIM_INLINE unsigned __brev(unsigned value) { return __builtin_bitreverse32(value); }
ISA_SIM_INLINE int __mulhi(int left, int right) { return (long long)left * right >> 32; }
ISA_SIM_INLINE unsigned __umulhi(unsigned left, unsigned right) { return (uint64_t)left * right >> 32; }
ISA_SIM_INLINE unsigned __byte_perm(unsigned low, unsigned high, unsigned nibbles) {
  unsigned selector = (nibbles & 7) | (nibbles & 0x70) << 4 | (nibbles & 0x700) << 8 | (nibbles & 0x7000) << 12;
  return __builtin_amdgcn_perm(high, low, selector);
}

ISA_SIM_INLINE void* memcpy(void* to, const void* from, size_t size) { return __builtin_memcpy(to, from, size); }
ISA_SIM_INLINE void* memset(void* to, int value, size_t size) { return __builtin_memset(to, value, size); }
template <class T> ISA_SIM_INLINE T __ldg(const T* address) { return *address; }

ISA_SIM_INLINE void __threadfence_block() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup"); }
ISA_SIM_INLINE void __threadfence() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent"); }

ISA_SIM_INLINE unsigned __lane_id() {
  unsigned low_count = __builtin_amdgcn_mbcnt_lo(-1, 0);
  return warpSize == 32 ? low_count : __builtin_amdgcn_mbcnt_hi(-1, low_count);
}
ISA_SIM_INLINE unsigned long long __ballot(int predicate) { return __builtin_amdgcn_uicmp(predicate, 0, 33); }
ISA_SIM_INLINE int __any(int predicate) { return __ballot(predicate) != 0; }
ISA_SIM_INLINE int __all(int predicate) { return __ballot(!predicate) == 0; }

template <class T> ISA_SIM_INLINE T isa_sim_read_lane(T value, int lane) {
  int words[(sizeof value + 3) / 4] = {};
  __builtin_memcpy(words, &value, sizeof value);
  for (int& word : words) word = __builtin_amdgcn_ds_bpermute(lane << 2, word);
  __builtin_memcpy(&value, words, sizeof value);
  return value;
}
// `width` divides the wave into groups. A lane whose source is beyond its group keeps its own value.
template <class T> ISA_SIM_INLINE T __shfl(T value, int lane, int width = warpSize) {
  return isa_sim_read_lane(value, (__lane_id() & -width) + (lane & (width - 1)));
}
template <class T> ISA_SIM_INLINE T __shfl_up(T value, unsigned distance, int width = warpSize) {
  int lane = __lane_id(), source = lane - distance;
  return isa_sim_read_lane(value, source < (lane & -width) ? lane : source);
}
template <class T> ISA_SIM_INLINE T __shfl_down(T value, unsigned distance, int width = warpSize) {
  int lane = __lane_id();
  return isa_sim_read_lane(value, int((lane & (width - 1)) + distance) < width ? lane + distance : lane);
}
template <class T> ISA_SIM_INLINE T __shfl_xor(T value, int mask, int width = warpSize) {
  int lane = __lane_id();
  return isa_sim_read_lane(value, (lane ^ mask) < ((lane + width) & -width) ? lane ^ mask : lane);
}

#define ISA_SIM_ATOMIC(name, operation) \
  template <class T> ISA_SIM_INLINE T name(T* address, decltype(T()) value) { \
    return __hip_atomic_##operation(address, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT); \
  }
ISA_SIM_ATOMIC(atomicAdd, fetch_add)
ISA_SIM_ATOMIC(atomicSub, fetch_sub)
ISA_SIM_ATOMIC(atomicMin, fetch_min)
ISA_SIM_ATOMIC(atomicMax, fetch_max)
ISA_SIM_ATOMIC(atomicAnd, fetch_and)
ISA_SIM_ATOMIC(atomicOr, fetch_or)
ISA_SIM_ATOMIC(atomicXor, fetch_xor)
ISA_SIM_ATOMIC(atomicExch, exchange)
template <class T> ISA_SIM_INLINE T atomicCAS(T* address, decltype(T()) expected, decltype(T()) value) {
  __hip_atomic_compare_exchange_strong(
      address, &expected, value, __ATOMIC_RELAXED, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
  return expected;
}
