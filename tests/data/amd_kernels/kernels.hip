// Kernels for the tests of AMD launches. They use only clang's builtins, so they need no ROCm header.
#define KERNEL extern "C" __attribute__((global)) void
#define DEVICE static __attribute__((device))
#define SHARED __attribute__((shared))
#define THREAD __builtin_amdgcn_workitem_id_x()
#define BLOCK __builtin_amdgcn_workgroup_id_x()
#define BLOCK_SIZE __builtin_amdgcn_workgroup_size_x()
#define WAVE __builtin_amdgcn_wavefrontsize()
typedef unsigned char u8;
typedef unsigned u32;

DEVICE void synchronize_block() {
#ifndef NO_BARRIER
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
#else
  __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "wavefront");
#endif
}

DEVICE float shuffle_xor(float value, int distance) {
  int lane = __builtin_amdgcn_mbcnt_hi(-1, __builtin_amdgcn_mbcnt_lo(-1, 0));
  return __builtin_bit_cast(float, __builtin_amdgcn_ds_bpermute((lane ^ distance) << 2, __builtin_bit_cast(int, value)));
}

KERNEL copy_strided(const _Float16* x, float* y, short count) {
  for (int i = BLOCK * BLOCK_SIZE + THREAD; i < count; i += __builtin_amdgcn_grid_size_x()) y[i] = x[i];
}

KERNEL write_coordinates(u32* y) {
  u32 thread = THREAD + 3 * (__builtin_amdgcn_workitem_id_y() + 2 * __builtin_amdgcn_workitem_id_z());
  u32 block = BLOCK + 2 * (__builtin_amdgcn_workgroup_id_y() + 3 * __builtin_amdgcn_workgroup_id_z());
  y[12 * block + thread] = 1000 * block + thread + 100 * __builtin_amdgcn_workgroup_size_z();
}

struct Parameters { u8 bias; const u8* x; u8* y; };
KERNEL add_bias(char gain, Parameters parameters) { parameters.y[THREAD] = parameters.x[THREAD] + parameters.bias + gain; }

DEVICE __attribute__((noinline)) u32 mix_index(u32 value) { return value ^ THREAD + BLOCK * BLOCK_SIZE; }
DEVICE __attribute__((noinline)) u32 mix_twice(u32 value) { return mix_index(value) + mix_index(value >> 8); }
DEVICE __attribute__((noinline)) u32 mix_last(u32 value) { return mix_twice(~value); }
KERNEL call_functions(const u32* x, u32* y) {
  u32 i = BLOCK * BLOCK_SIZE + THREAD;
  y[i] = x[i] & 1 ? mix_last(x[i]) : 7;
}

KERNEL reverse_block(const u8* x, u8* y) {
  extern SHARED u8 tile[];
  tile[THREAD] = x[BLOCK * BLOCK_SIZE + THREAD];
  synchronize_block();
  y[BLOCK * BLOCK_SIZE + THREAD] = tile[BLOCK_SIZE - 1 - THREAD];
}

KERNEL quantize_rows(const _Float16* x, signed char* y, float* scales) {
  SHARED float partial[4];
  float value = x[BLOCK * 128 + THREAD], peak = __builtin_fabsf(value);
  for (int distance = WAVE / 2; distance; distance /= 2) peak = __builtin_fmaxf(peak, shuffle_xor(peak, distance));
  if (THREAD % WAVE == 0) partial[THREAD / WAVE] = peak;
  synchronize_block();
  peak = 0x1p-20f;
  for (int wave = 0; wave < 128 / WAVE; wave++) peak = __builtin_fmaxf(peak, partial[wave]);
  float scale = peak / 127;
  if (THREAD == 0) scales[BLOCK] = scale;
  y[BLOCK * 128 + THREAD] = __builtin_fminf(__builtin_fmaxf(__builtin_rintf(value / scale), -127), 127);
}

KERNEL reduce_tree(const u32* x, u32* y) {
  SHARED u32 partial[128];
  partial[THREAD] = x[BLOCK * 128 + THREAD];
  for (u32 count = BLOCK_SIZE / 2; count; count /= 2) {
    synchronize_block();
    if (THREAD < count && partial[THREAD + count] > partial[THREAD]) partial[THREAD] = partial[THREAD + count];
  }
  if (THREAD == 0) __hip_atomic_fetch_max(y, partial[0], __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

KERNEL look_up_codes(const u8* x, const float* table, float* y) {
  SHARED float codebook[16];
  if (THREAD < 16) codebook[THREAD] = table[THREAD];
  synchronize_block();
  y[2 * THREAD] = codebook[x[THREAD] & 15], y[2 * THREAD + 1] = codebook[x[THREAD] >> 4];
}

KERNEL pack_signs(const short* x, u32* y) {
  unsigned long long mask = __builtin_amdgcn_ballot_w64(x[THREAD] < 0);
  if (THREAD % 32 == 0) y[THREAD / 32] = mask >> THREAD % WAVE;
}

KERNEL clamp_branches(const float* x, _Float16* y) {
  float value = x[THREAD];
  if (value != value) { y[THREAD] = 0; return; }
  if (value > 65504) { asm volatile(""); value = 65504; } else if (value < -65504) { asm volatile(""); value = -65504; }
  y[THREAD] = value;
}

KERNEL fill_tail(const _Float16* x, float* y, u32 count) {
  u32 i = BLOCK * BLOCK_SIZE + THREAD;
  if (i < count) y[i] = x[i]; else y[i] = 0;
}

// clang duplicates the final store of this kernel.
KERNEL select_power(const u8* x, float* y) {
  float power = 8;
  switch (x[THREAD] & 3) {
    case 0: power = 1; asm volatile(""); break;
    case 1: power = 2; asm volatile(" "); break;
    case 2: power = 4; asm volatile("  "); break;
  }
  y[THREAD] = power;
}
