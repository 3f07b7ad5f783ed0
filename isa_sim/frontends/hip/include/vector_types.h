// Part of prelude.h: HIP's short vector types, with their sizes and alignments but without their operators.
typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;

#define ISA_SIM_VECTORS(name, T) \
  struct name##1 { T x; }; \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; }; \
  struct name##3 { T x, y, z; }; \
  struct alignas(4 * sizeof(T)) name##4 { T x, y, z, w; }; \
  constexpr name##1 make_##name##1(T x) { return {x}; } \
  constexpr name##2 make_##name##2(T x, T y) { return {x, y}; } \
  constexpr name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; } \
  constexpr name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }

ISA_SIM_VECTORS(char, char)
ISA_SIM_VECTORS(uchar, unsigned char)
ISA_SIM_VECTORS(short, short)
ISA_SIM_VECTORS(ushort, unsigned short)
ISA_SIM_VECTORS(int, int)
ISA_SIM_VECTORS(uint, unsigned)
ISA_SIM_VECTORS(long, long)
ISA_SIM_VECTORS(ulong, unsigned long)
ISA_SIM_VECTORS(longlong, long long)
ISA_SIM_VECTORS(ulonglong, unsigned long long)
ISA_SIM_VECTORS(float, float)
ISA_SIM_VECTORS(double, double)
