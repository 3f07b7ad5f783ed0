# Programs that `isa-sim verify` must prove with `flags`.
# A `.c` case is verified both as source and as the output of `clang-22 -S`.
buffer_access.s:
  text: |
    //@ target gfx950
    //@ in x: u32 = [s[0:1]]
    //@ set s2 = 4
    //@ set s3 = 0x27000
    //@ set v0 = 0
    //@ out y: u32 = v1
    //@ expect y == x
    buffer_load_dword v1, v0, s[0:3], 0 offen
byte_dot.c:
  flags: >-
    --target gfx950 --in 'a: s8[4] = arg0' --set 'arg1 = 0x01010101' --out 'y: s32 = ret' --expect 'y == a[0] + a[1] + a[2] + a[3]'
  text: |
    int total(int bytes, int weights) { return __builtin_amdgcn_sdot4(bytes, weights, 0, 0); }
divide.c:
  flags: >-
    --target gfx950 --in 'a: f32 = arg0' --in 'b: f32 = arg1' --out 'y: f32 = ret' --expect 'y == f32(a / b)'
  text: |
    float ratio(float value, float step) { return value / step; }
double_product.c:
  flags: >-
    --target gfx950 --in 'x: f32 = arg0' --out 'y: f32 = ret' --expect 'y == f32(f64(x * f64(0.1)))'
  text: |
    float tenth(float value) { return value * 0.1; }
double_to_bf16.c:
  flags: >-
    --target gfx942 --in 'x: f64 = arg0' --out 'y: bf16 = ret' --expect 'y == bf16(x)'
  text: |
    __bf16 shorten(double wide) { return (__bf16)wide; }
dual_shared_source.s:
  text: |
    //@ target gfx1201
    //@ in x: f32[2] = v4, v5
    //@ set v1 = f32(2)
    //@ out y: f32[2] = v2, v3
    //@ expect y[i] == f32(2 * x[i])
    v_dual_mul_f32 v2, v1, v4 :: v_dual_mul_f32 v3, v1, v5
fp6_overlap.c:
  flags: >-
    --target gfx950 --in 'x: f32[32] = [arg0]' --in 's: f32 = arg1' --out 'y: e2m3[32] = [arg2]' --assume 's == 1 and not isnan(x[i])' --expect 'y[i] == e2m3(x[i % 2 * 16 + i // 2], saturate=True)' --allow operand-overlap
  text: |
    typedef float sixteen __attribute__((ext_vector_type(16)));
    typedef unsigned six __attribute__((ext_vector_type(6)));
    void squeeze(const sixteen *in, float step, unsigned *out) {
      six codes = __builtin_amdgcn_cvt_scalef32_2xpk16_fp6_f32(in[0], in[1], step);
      __builtin_memcpy(out, &codes, 24);
    }
kernel_nibbles.c:
  flags: >-
    --target gfx950 --in 'x: u4b8[512] = [arg0]' --out 'y: f16[512] = [arg1]' --expect 'y[i] == x[i]' --launch block=64
  text: |
    __attribute__((amdgpu_kernel)) void spread(const __attribute__((address_space(1))) unsigned *words,
                                               __attribute__((address_space(1))) _Float16 *halves) {
      unsigned t = __builtin_amdgcn_workitem_id_x(), w = words[t];
      for (int k = 0; k < 8; k++) halves[8 * t + k] = (int)(w >> 4 * k & 15) - 8;
    }
kernel_shared_peak.c:
  flags: >-
    --target gfx950 --in 'x: u32[128] = [arg0]' --out 'y: u32[128] = [arg1]' --expect 'y[i] == max(x[i], x[i ^ 64])' --launch block=128
  text: |
    static __attribute__((address_space(3), loader_uninitialized)) unsigned board[128];
    __attribute__((amdgpu_kernel, amdgpu_flat_work_group_size(128, 128))) void peak(
        const __attribute__((address_space(1))) unsigned *in, __attribute__((address_space(1))) unsigned *out) {
      unsigned t = __builtin_amdgcn_workitem_id_x(), mine = in[t];
      board[t] = mine;
      __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
      __builtin_amdgcn_s_barrier();
      __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
      out[t] = mine > board[t ^ 64] ? mine : board[t ^ 64];
    }
log_exponent.c:
  flags: >-
    --target gfx950 --in 'e: u7 = arg0' --set 'v0[31:7] = 0' --out 'y: s32 = ret' --expect 'abs(y - (e - 63)) <= 1'
  text: |
    int binade(unsigned e) { return __builtin_floorf(__builtin_amdgcn_logf(__builtin_bit_cast(float, (e + 64) << 23))); }
permlane_fetch.c:
  flags: >-
    --target gfx1201 --in 'x: u32 = arg0' --out 'y: u32 = ret' --expect 'y == at(x, lane ^ 16 | 15)'
  text: |
    int other_row(int mine) { return __builtin_amdgcn_permlanex16(mine, mine, -1, -1, 1, 0); }
random_bf16.c:
  flags: >-
    --target gfx950 --in 'x: f32 = arg0' --in 'r: u32 = arg1' --out 'y: bf16 = ret' --assume '1 < x < 2' --expect 'y in [bf16(x, round="down"), bf16(x, round="up")]'
  text: |
    typedef __bf16 two __attribute__((ext_vector_type(2)));
    two dither(float wide, unsigned noise) { return __builtin_amdgcn_cvt_sr_bf16_f32((two)0, wide, noise, 0); }
reciprocal.c:
  flags: >-
    --target gfx950 --in 'x: f32 = arg0' --set 'arg1 = f32(2)' --out 'y: f32 = ret' --assume '1 < x < 100' --expect 'ulps(y, f32(x / 2)) <= 2'
  text: |
    float shrink(float value, float step) { return value * __builtin_amdgcn_rcpf(step); }
row_broadcast.c:
  flags: >-
    --target gfx950 --in 'x: u32 = arg0' --out 'y: u32 = ret' --expect 'lane // 16 != 1 or y == at(x, 15)'
  text: |
    int from_row_before(int mine) { return __builtin_amdgcn_update_dpp(mine, mine, 0x142, 0xa, 0xf, 1); }
source_file.hip:
  flags: >-
    --target gfx950 --entry shorten --in 'x: f32 = arg0' --out 'y: f16 = ret' --expect 'y == f16(x)'
  text: |
    #define __device__ __attribute__((device))
    __device__ _Float16 shorten(float wide) { return wide; }
spill.c:
  flags: >-
    --target gfx950 --in 'x: u32 = arg0' --out 'y: u32 = ret' --expect 'y == x'
  text: |
    unsigned keep(unsigned word) { __asm__ volatile("" ::: "v40"); return word; }
swizzle.c:
  flags: >-
    --target gfx950 --in 'x: u32 = arg0' --out 'y: u32 = ret' --expect 'y == at(x, lane ^ 1)'
  text: |
    int neighbour(int mine) { return __builtin_amdgcn_ds_swizzle(mine, 0x041f); }
target_gfx1100.c:
  flags: >-
    --target gfx1100 --in 'x: f32 = arg0' --out 'y: bf16 = ret' --expect 'y == bf16(x)'
  text: |
    __bf16 shorten(float wide) { return (__bf16)wide; }
target_gfx90a.c:
  flags: >-
    --target gfx90a --in 'x: f32 = arg0' --out 'y: bf16 = ret' --expect 'y == bf16(x)'
  text: |
    __bf16 shorten(float wide) { return (__bf16)wide; }
unoptimised.c:
  flags: >-
    --target gfx950 --in 'x: f32 = arg0' --out 'y: f16 = ret' --expect 'y == f16(x)'
  optimization: -O0
  text: |
    _Float16 shorten(float wide) { return wide; }
widen_half.s:
  text: |
    //@ target gfx1201
    //@ in x: u16 = v0.l
    //@ out y: u32 = v1
    //@ expect y == x
    v_cvt_u32_u16_e32 v1, v0.l
e2m1_ladder_ties.hip:
  defect:  # this replacement makes the verdict `refuted`
    - "  unsigned code = a > 5.0f ? 7 : a >= 3.5f ? 6 : a > 2.5f ? 5 : a >= 1.75f ? 4\n                : a > 1.25f ? 3 : a >= 0.75f ? 2 : a > 0.25f ? 1 : 0;"
    - "  unsigned code = a >= 5.0f ? 7 : a >= 3.5f ? 6 : a >= 2.5f ? 5 : a >= 1.75f ? 4\n                : a >= 1.25f ? 3 : a >= 0.75f ? 2 : a >= 0.25f ? 1 : 0;"
  text: |
    //@ target gfx942
    //@ launch grid=1 block=64
    //@ in  x: f16[128] = [arg0]
    //@ in  s: e8m0[4] = [arg1]
    //@ out y: e2m1[128] = [arg2]
    //@ assume not isnan(x[i])
    //@ assume 100 <= bits(s[b]) and bits(s[b]) <= 150 for b in range(4)
    //@ expect y[k] == e2m1(x[k] / s[k // 32], saturate=True) for k in range(128)
    #ifndef __global__  // lets clang -x hip -nogpuinc build it without ROCm
    #define __global__ __attribute__((global))
    #define __device__ __attribute__((device))
    #endif
    __device__ inline unsigned nearest_e2m1(float v) {
      float a = __builtin_fabsf(v);
      unsigned code = a > 5.0f ? 7 : a >= 3.5f ? 6 : a > 2.5f ? 5 : a >= 1.75f ? 4
                    : a > 1.25f ? 3 : a >= 0.75f ? 2 : a > 0.25f ? 1 : 0;
      return code | __builtin_bit_cast(unsigned, v) >> 31 << 3;
    }
    __global__ void pairs_to_fp4(const _Float16* src, const unsigned char* scales, unsigned char* dst) {
      unsigned t = __builtin_amdgcn_workitem_id_x();
      float gain = __builtin_bit_cast(float, (254u - scales[t / 16]) << 23);
      dst[t] = nearest_e2m1(float(src[2 * t]) * gain) | nearest_e2m1(float(src[2 * t + 1]) * gain) << 4;
    }
oversized_shift.hip:
  defect:  # this replacement makes the verdict `refuted`
    - "  if (drop > 25) return sign;"
    - ""
  text: |
    //@ target gfx1151
    //@ entry to_e5m2
    //@ in  x: f32 = arg0
    //@ out y: e5m2 = ret
    //@ expect y == e5m2(x)
    #ifndef __global__  // lets clang -x hip -nogpuinc build it without ROCm
    #define __global__ __attribute__((global))
    #define __device__ __attribute__((device))
    #endif
    extern "C" __device__ __attribute__((used)) unsigned char to_e5m2(float v) {
      unsigned u = __builtin_bit_cast(unsigned, v), sign = u >> 31 << 7, e = u >> 23 & 255;
      unsigned long long m = u & 0x7fffff;
      if (e == 255) return sign | (m ? 0x7f : 0x7c);
      if (e == 0) return sign;
      m |= 1u << 23;
      unsigned drop = 21 + (e < 113 ? 113 - e : 0);
      if (drop > 25) return sign;
      unsigned long long code = (m + (1ull << (drop - 1)) - 1 + (m >> drop & 1)) >> drop;
      if (e > 113) code += (e - 113) << 2;
      return sign | (code < 0x7c ? code : 0x7c);
    }
