// There is no C library for the device. clang expands these functions inline.
#pragma once

#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define isnan __builtin_isnan
#define isinf __builtin_isinf
#define isfinite __builtin_isfinite
#define isnormal __builtin_isnormal
#define signbit __builtin_signbit

#define ISA_SIM_MATH_FUNCTIONS(T, suffix) \
  T fabs##suffix(T), floor##suffix(T), ceil##suffix(T), trunc##suffix(T), round##suffix(T), rint##suffix(T), \
    nearbyint##suffix(T), sqrt##suffix(T), fmin##suffix(T, T), fmax##suffix(T, T), copysign##suffix(T, T), \
    fma##suffix(T, T, T); \
  static inline T ldexp##suffix(T value, int exponent) { return __builtin_ldexp##suffix(value, exponent); } \
  static inline T frexp##suffix(T value, int *exponent) { return __builtin_frexp##suffix(value, exponent); } \
  long lrint##suffix(T), lround##suffix(T);
ISA_SIM_MATH_FUNCTIONS(float, f)
ISA_SIM_MATH_FUNCTIONS(double, )
float expf(float), exp2f(float), logf(float), log2f(float);
