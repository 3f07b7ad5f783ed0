// Kernels for one block of 128 threads. Each maps x[128] to y[128] through a different kind of memory access.
#define KERNEL(name) __attribute__((amdgpu_kernel)) void name(GLOBAL u32 *x, GLOBAL u32 *y)
#define GLOBAL __attribute__((address_space(1)))
#define SHARED __attribute__((address_space(3), loader_uninitialized))
#define THREAD __builtin_amdgcn_workitem_id_x()

#if defined __gfx1250__
#define BUFFER_FLAGS 0
#elif defined __GFX9__
#define BUFFER_FLAGS 0x27000
#else
#define BUFFER_FLAGS 0x31027000
#endif

typedef unsigned u32;
typedef unsigned char u8;
typedef unsigned short u16;
typedef u32 u32x2 __attribute__((ext_vector_type(2)));
typedef u16 u16x2 __attribute__((ext_vector_type(2)));

static SHARED u32 tile[256], peak;
static SHARED u8 bytes[128];

static inline void synchronize(void) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

KERNEL(exchange_in_lds) {
  u32 t = THREAD;
  tile[t] = x[t], tile[t + 128] = x[t] >> 3, bytes[t] = x[t];
  synchronize();
  y[t] = tile[127 - t] + tile[255 - t] + bytes[t ^ 65];
}

KERNEL(exchange_in_global) {
  u32 t = THREAD;
  y[t] = x[t] + 1;
  synchronize();
  u32 value = y[t ^ 64];
  synchronize();
  y[t] = value;
}

KERNEL(load_halves) {
  u32 t = THREAD;
  GLOBAL u16 *halves = (GLOBAL u16 *)x;
  ((GLOBAL u16x2 *)y)[t] = (u16x2){halves[t], halves[255 - t]} + (u16x2){1, 2};
}

KERNEL(index_scratch) {
  u32 t = THREAD;
  volatile u32 table[4];
  for (u32 i = 0; i < 4; i++) table[i] = x[t] + i;
  y[t] = table[x[t] & 3];
}

KERNEL(mask_by_range) {
  u32 t = THREAD;
  __amdgpu_buffer_rsrc_t input = __builtin_amdgcn_make_buffer_rsrc((void *)x, 0, 400, BUFFER_FLAGS);
  __amdgpu_buffer_rsrc_t output = __builtin_amdgcn_make_buffer_rsrc((void *)y, 0, 0x7ffffffe, BUFFER_FLAGS);
  u32x2 pair = __builtin_amdgcn_raw_buffer_load_b64(input, 4 * t, 0, 0);
  __builtin_amdgcn_raw_buffer_store_b32(pair.x + pair.y, output, 4 * t, 0, 0);
  __builtin_amdgcn_raw_buffer_store_b8(7, output, t < 3 ? 4 * t : 0x80000000, 0, 0);
}

KERNEL(reduce_in_lds) {
  u32 t = THREAD;
  if (t == 0) peak = 0;
  synchronize();
  __scoped_atomic_fetch_max(&peak, x[t], __ATOMIC_RELAXED, __MEMORY_SCOPE_WRKGRP);
  synchronize();
  y[t] = peak;
}

KERNEL(reduce_in_global) {
  u32 t = THREAD;
  y[t] = 0;
  synchronize();
  __scoped_atomic_fetch_add(y + (t & 3), x[t], __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
}

__attribute__((noinline)) static u32 load_element(u32 *pointer, u32 index) { return pointer[index]; }

KERNEL(use_flat_pointers) {
  u32 t = THREAD, local[2] = {x[t], t};
  tile[t] = x[t];
  synchronize();
  y[t] = load_element(local, t & 1) + load_element((u32 *)tile, t ^ 64) + load_element((u32 *)x, 3);
}

KERNEL(load_uniform_values) {
  u32 t = THREAD, block = __builtin_amdgcn_workgroup_id_x();
  y[t] = x[block + 5] + ((GLOBAL u8 *)x)[block + 1] + __builtin_nontemporal_load(x + t) + ((volatile GLOBAL u32 *)x)[t];
}
