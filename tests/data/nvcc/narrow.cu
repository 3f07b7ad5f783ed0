// CUDA's conversions from f32. Each is software before the chip that has an instruction for it.
#include <cuda_fp4.h>
#include <cuda_fp8.h>

extern "C" {
__device__ unsigned char e4m3(float x) { return __nv_cvt_float_to_fp8(x, __NV_SATFINITE, __NV_E4M3); }
__device__ unsigned char e5m2(float x) { return __nv_cvt_float_to_fp8(x, __NV_SATFINITE, __NV_E5M2); }
__device__ unsigned char e4m3_unsaturated(float x) { return __nv_cvt_float_to_fp8(x, __NV_NOSAT, __NV_E4M3); }
__device__ unsigned char e5m2_unsaturated(float x) { return __nv_cvt_float_to_fp8(x, __NV_NOSAT, __NV_E5M2); }
__device__ unsigned char e2m1(float x) { return __nv_cvt_float_to_fp4(x, __NV_E2M1, cudaRoundNearest); }
}
