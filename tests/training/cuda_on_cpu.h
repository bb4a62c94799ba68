// Enough of CUDA to run fused.cu on CPU threads: two warps of two lanes.
#include <algorithm>
#include <atomic>
#include <barrier>
#include <cmath>
#include <thread>
#include <vector>

#define __device__
#define __global__
#define __grid_constant__
#define __launch_bounds__(...)
using std::exp, std::expm1, std::fabs, std::fmax, std::min, std::pow, std::sqrt, std::tanh;

static thread_local struct { unsigned x; } threadIdx, blockIdx;
static std::barrier<> block(4), warps[2] = {std::barrier<>(2), std::barrier<>(2)};

static void __syncthreads() { block.arrive_and_wait(); }

static double __shfl_xor_sync(unsigned, double value, int gap) {
  static double lanes[4];
  lanes[threadIdx.x] = value;
  warps[threadIdx.x / 2].arrive_and_wait();
  value = lanes[threadIdx.x ^ gap];
  warps[threadIdx.x / 2].arrive_and_wait();
  return value;
}

static void atomicAdd(double* total, double value) { std::atomic_ref(*total) += value; }

#include "kernel.cu"

extern "C" void launch(unsigned blocks, const Job* job) {
  for (unsigned b = 0; b < blocks; b++) {
    std::vector<std::jthread> threads;
    for (unsigned t = 0; t < 4; t++)
      threads.emplace_back([=] { blockIdx.x = b, threadIdx.x = t, epoch(*job); });
  }
}
