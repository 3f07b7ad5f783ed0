// Device functions of the kind that people check. README.md says how the listings beside this were made.
#define VECTOR(type, count) type __attribute__((ext_vector_type(count)))
#define AS(type, value) __builtin_bit_cast(type, value)
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef VECTOR(signed char, 4) s8x4;
typedef VECTOR(_Float16, 2) f16x2;
typedef VECTOR(_Float16, 4) f16x4;
typedef VECTOR(__bf16, 2) bf16x2;
typedef VECTOR(float, 2) f32x2;
typedef VECTOR(float, 4) f32x4;

f16x4 nibbles(u32 q) {
  f16x2 low = AS(f16x2, q & 0x000f000f | 0x64006400), high = AS(f16x2, q & 0x00f000f0 | 0x64006400);
  low += AS(f16x2, 0xe408e408u);
  high = __builtin_elementwise_fma(high, AS(f16x2, 0x2c002c00u), AS(f16x2, 0xd480d480u));
  return (f16x4){low.x, low.y, high.x, high.y};
}

bf16x2 to_bf16(f32x2 x) { return (bf16x2){x.x, x.y}; }
f16x2 scale_to_f16(f32x2 x, float s) { return (f16x2){x.x * s, x.y * s}; }
f32x2 scale_from_f16(f16x2 x, float s) { return (f32x2){x.x * s, x.y * s}; }
f32x4 from_s8(u32 word) { s8x4 x = AS(s8x4, word); return (f32x4){x.x, x.y, x.z, x.w}; }
u32 to_s8(float x) { return (int)__builtin_rintf(__builtin_fminf(__builtin_fmaxf(x, -128), 127)) & 255; }
_Float16 choose(_Float16 a, _Float16 b) { return a > b ? a * b + (_Float16)3 : -__builtin_fabsf16(b); }

u8 to_e5m2(_Float16 x) {
  u16 code = AS(u16, x);
  return (code & 0x7fff) > 0x7c00 ? 0x7f : code + 0x7f + (code >> 8 & 1) >> 8;
}

// Lanes part ways in the next three.
float from_e4m3(u8 code) {
  u32 sign = code >> 7, exponent = code >> 3 & 15, mantissa = code & 7;
  if ((code & 127) == 127) return __builtin_nanf("");
  if (exponent == 0) {
    if (mantissa == 0) return AS(float, sign << 31);
    int zeros = __builtin_clz(mantissa) - 28;
    mantissa = mantissa << zeros & 7;
    exponent = 1 - zeros;
  }
  return AS(float, sign << 31 | exponent + 120 << 23 | mantissa << 20);
}

u8 to_e4m3(float x) {
  u32 size = AS(u32, x) & 0x7fffffff, sign = AS(u32, x) >> 24 & 128;
  if (size > 0x7f800000) return sign | 127;
  if (size >= 0x43e00000) return sign | 126;
  if (size < 0x3c800000) return sign | AS(u32, AS(float, size) + 16384.f) & 255;
  return sign | size + 0x7ffff + (size >> 20 & 1) - (120 << 23) >> 20;
}

u32 normalise(u32 mantissa) {
  u32 shifts = 0;
  for (mantissa &= 7; mantissa && !(mantissa & 8); mantissa <<= 1) shifts++;
  return shifts;
}

u32 quantise(f32x2 x, float s) {
  x *= s;
  float a = __builtin_amdgcn_fmed3f(x.x, 57344, -57344), b = __builtin_amdgcn_fmed3f(x.y, 57344, -57344);
  return __builtin_amdgcn_cvt_pk_bf8_f32(a, b, 0, 0);
}

f32x2 from_high_bf8(u32 word) { return __builtin_amdgcn_cvt_pk_f32_bf8(word, 1); }

void through_memory(const u32 *in, f32x4 *out) { *out = from_s8(*in); }

static const float FP4[8] = {0, 0.5, 1, 1.5, 2, 3, 4, 6};
float table(u32 code) { return FP4[code & 7]; }

static const signed char STEPS[8] = {-127, -104, 10, 13, 34, 65, 92, 113};
int byte_table(u32 code) { return STEPS[code & 7]; }

u32 neighbours(u32 x) {
  u32 lane = __builtin_amdgcn_mbcnt_hi(-1, __builtin_amdgcn_mbcnt_lo(-1, 0));
  return __builtin_amdgcn_ds_bpermute((lane ^ 2) * 4, x) ^ __builtin_amdgcn_mov_dpp(x, 0xb1, 15, 15, 1);
}

u32 fetch_and_add(u32 *counter) { return __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED); }

#ifdef __gfx950__
VECTOR(u32, 6) to_fp6(VECTOR(_Float16, 32) x, float s) { return __builtin_amdgcn_cvt_scalef32_pk32_fp6_f16(x, s); }
u32 to_fp4(f32x4 x, float s) {
  u32 low = __builtin_amdgcn_cvt_scalef32_pk_fp4_f32(0, x.x, x.y, s, 0);
  return __builtin_amdgcn_cvt_scalef32_pk_fp4_f32(low, x.z, x.w, s, 1);
}
#endif
#ifdef __gfx1250__
VECTOR(float, 16) from_fp6(VECTOR(u32, 3) x, u32 s) { return __builtin_amdgcn_cvt_scale_pk16_f32_fp6(x, s, 5); }
#endif
