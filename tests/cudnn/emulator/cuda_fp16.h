// The parts of CUDA C++ that the drop-in's kernels use, for a host compiler.
#pragma once

#include <math.h>
#include <stddef.h>

// NOLINTBEGIN(bugprone-reserved-identifier): these are CUDA's names
#define __global__
#define __device__
#define __grid_constant__
#define __launch_bounds__(...)
#define __shared__ static

using __half = _Float16;

struct alignas(8) float2 {
    float x, y;
};

struct Position {
    unsigned x, y;
};

extern Position threadIdx, blockIdx, blockDim, gridDim;

void __syncthreads();
float __shfl_xor_sync(unsigned mask, float value, unsigned apart);
// NOLINTEND(bugprone-reserved-identifier)
