// Kernels that cooperate through CUB, cooperative groups and CUDA's intrinsics. Each block has 64 threads.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cub/block/block_load.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <cuda_pipeline.h>

namespace cg = cooperative_groups;
#define KERNEL extern "C" __global__ void
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

struct FloatMax {
  __device__ float operator()(float a, float b) const { return fmaxf(a, b); }
};

template <cub::BlockReduceAlgorithm algorithm> __device__ void reduce_block(const unsigned* x, unsigned* y) {
  using Reduce = cub::BlockReduce<unsigned, 64, algorithm>;
  __shared__ typename Reduce::TempStorage storage;
  unsigned total = Reduce(storage).Sum(x[INDEX]);
  if (threadIdx.x == 0) y[blockIdx.x] = total;
}
KERNEL cub_sum_warps(const unsigned* x, unsigned* y) { reduce_block<cub::BLOCK_REDUCE_WARP_REDUCTIONS>(x, y); }
KERNEL cub_sum_raking(const unsigned* x, unsigned* y) { reduce_block<cub::BLOCK_REDUCE_RAKING>(x, y); }
KERNEL cub_sum_commutative(const unsigned* x, unsigned* y) {
  reduce_block<cub::BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY>(x, y);
}

template <cub::BlockReduceAlgorithm algorithm> __device__ void find_block_max(const float* x, float* y) {
  using Reduce = cub::BlockReduce<float, 64, algorithm>;
  __shared__ typename Reduce::TempStorage storage;
  float maximum = Reduce(storage).Reduce(x[INDEX], FloatMax(), 50);
  if (threadIdx.x == 0) y[blockIdx.x] = maximum;
}
KERNEL cub_max_warps(const float* x, float* y) { find_block_max<cub::BLOCK_REDUCE_WARP_REDUCTIONS>(x, y); }
KERNEL cub_max_raking(const float* x, float* y) { find_block_max<cub::BLOCK_REDUCE_RAKING>(x, y); }

KERNEL cub_warp_max(const float* x, float* y) {
  using Reduce = cub::WarpReduce<float, 8>;
  __shared__ Reduce::TempStorage storage[8];
  float maximum = Reduce(storage[threadIdx.x / 8]).Reduce(x[INDEX], FloatMax());
  if (threadIdx.x % 8 == 0) y[INDEX / 8] = maximum;
}

template <cub::BlockScanAlgorithm algorithm> __device__ void scan_block(const unsigned* x, unsigned* y) {
  using Scan = cub::BlockScan<unsigned, 64, algorithm>;
  __shared__ typename Scan::TempStorage storage;
  Scan(storage).InclusiveSum(x[INDEX], y[INDEX]);
}
KERNEL cub_scan_raking(const unsigned* x, unsigned* y) { scan_block<cub::BLOCK_SCAN_RAKING>(x, y); }
KERNEL cub_scan_warps(const unsigned* x, unsigned* y) { scan_block<cub::BLOCK_SCAN_WARP_SCANS>(x, y); }

KERNEL cub_load_store(const unsigned* x, unsigned* y) {
  using Load = cub::BlockLoad<unsigned, 64, 2, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
  using Store = cub::BlockStore<unsigned, 64, 2, cub::BLOCK_STORE_TRANSPOSE>;
  __shared__ union { Load::TempStorage load; Store::TempStorage store; } storage;
  unsigned items[2];
  Load(storage.load).Load(x + 128 * blockIdx.x, items);
  unsigned swapped[2] = {items[1], items[0]};
  __syncthreads();
  Store(storage.store).Store(y + 128 * blockIdx.x, swapped);
}

KERNEL tile_max(const float* x, float* y) {
  auto tile = cg::tiled_partition<8>(cg::this_thread_block());
  float maximum = cg::reduce(tile, x[INDEX], FloatMax());
  if (tile.thread_rank() == 0) y[INDEX / 8] = maximum;
}

KERNEL tile_integer_max(const unsigned* x, unsigned* y) {
  auto tile = cg::tiled_partition<16>(cg::this_thread_block());
  y[INDEX] = cg::reduce(tile, x[INDEX], cg::greater<unsigned>());
}

KERNEL tile_scan(const unsigned* x, unsigned* y) {
  y[INDEX] = cg::inclusive_scan(cg::tiled_partition<4>(cg::this_thread_block()), x[INDEX]);
}

KERNEL block_reverse(const unsigned* x, unsigned* y) {
  __shared__ unsigned staged[64];
  cg::thread_block block = cg::this_thread_block();
  staged[block.thread_rank()] = x[INDEX];
  block.sync();
  y[INDEX] = staged[63 - block.thread_rank()];
}

KERNEL coalesced_broadcast(const unsigned* x, unsigned* y) {
  unsigned value = x[INDEX];
  if (threadIdx.x % 4 == 1) value = cg::coalesced_threads().shfl(value, 2);
  y[INDEX] = value;
}

KERNEL group_copy_reverse(const unsigned* x, unsigned* y) {
  __shared__ alignas(16) unsigned staged[64];
  cg::thread_block block = cg::this_thread_block();
  cg::memcpy_async(block, staged, x + 64 * blockIdx.x, sizeof staged);
  cg::wait(block);
  y[INDEX] = staged[63 - threadIdx.x];
}

KERNEL pipeline_reverse(const unsigned* x, unsigned* y) {
  __shared__ unsigned staged[2][32];
  for (int stage = 0; stage < 2; stage++) {
    if (threadIdx.x < 32) __pipeline_memcpy_async(&staged[stage][threadIdx.x], &x[INDEX + 32 * stage], 4);
    __pipeline_commit();
  }
  for (int stage = 0; stage < 2; stage++) {
    __pipeline_wait_prior(1 - stage);
    __syncthreads();
    if (threadIdx.x < 32) y[64 * blockIdx.x + 63 - 32 * stage - threadIdx.x] = staged[stage][threadIdx.x];
  }
}

KERNEL block_has_zero(const unsigned* x, unsigned* y) { y[INDEX] = __syncthreads_or(x[INDEX] == 0) != 0; }

KERNEL block_count_odd(const unsigned* x, unsigned* y) { y[INDEX] = __syncthreads_count(x[INDEX] & 1); }

// For non-negative floats, the order of the encodings is that of the values.
KERNEL atomic_absolute_max(const float* x, float* y) {
  __shared__ float maximum;
  if (threadIdx.x == 0) maximum = 0;
  __syncthreads();
  float magnitude = fabsf(x[INDEX]);
  if (magnitude >= 0) {
    atomicMax((int*)&maximum, __float_as_int(magnitude));
  } else {
    atomicMin((unsigned*)&maximum, __float_as_uint(magnitude));
  }
  __syncthreads();
  if (threadIdx.x == 0) y[blockIdx.x] = maximum;
}

KERNEL histogram(const unsigned* x, unsigned* y) {
  __shared__ unsigned counts[4];
  if (threadIdx.x < 4) counts[threadIdx.x] = 0;
  __syncthreads();
  if (threadIdx.x < 6) atomicAdd(&counts[x[INDEX] % 4], 1);
  __syncthreads();
  if (threadIdx.x < 4) y[4 * blockIdx.x + threadIdx.x] = counts[threadIdx.x];
}

// One block for each token. The storage is sized for the largest block, and the reduction for the actual one.
KERNEL quantize_tokens(const __half* x, __nv_fp8_e4m3* y, float* scales, int hidden_size) {
  using Reduce = cub::BlockReduce<float, 1024>;
  __shared__ Reduce::TempStorage storage;
  __shared__ float scale;
  size_t offset = size_t(blockIdx.x) * hidden_size;
  float maximum = 0;
  for (int i = threadIdx.x; i < hidden_size; i += blockDim.x) maximum = fmaxf(maximum, fabsf(x[offset + i]));
  maximum = Reduce(storage).Reduce(maximum, FloatMax(), blockDim.x);
  if (threadIdx.x == 0) scales[blockIdx.x] = scale = fmaxf(maximum / 448, 0x1p-18f);
  __syncthreads();
  for (int i = threadIdx.x; i < hidden_size; i += blockDim.x)
    y[offset + i] = __nv_fp8_e4m3(fmaxf(-448, fminf(float(x[offset + i]) / scale, 448)));
}
