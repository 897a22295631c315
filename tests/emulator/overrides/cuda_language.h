// Enough of CUDA C++ for a host compiler to build the kernels for the emulator.
#pragma once

#include "machine.h"

#include <cmath>
#include <cstring>

#define __CUDACC__ 1
#define __device__
#define __global__ __attribute__((visibility("default")))
#define __forceinline__ inline
#define __grid_constant__
#define __launch_bounds__(...)
#define threadIdx (emulator::self->index)
#define blockIdx (emulator::self->block->index)
#define blockDim emulator::block_size
#define gridDim emulator::grid_size

// Their alignment lets UBSan catch the misaligned accesses that would stop a GPU.
struct alignas(8) uint2 {
    uint32_t x, y;
};
struct alignas(16) uint4 {
    uint32_t x, y, z, w;
};
struct alignas(8) float2 {
    float x, y;
};
struct alignas(16) float4 {
    float x, y, z, w;
};

inline uint2 make_uint2(uint32_t x, uint32_t y) { return {x, y}; }
inline uint4 make_uint4(uint32_t x, uint32_t y, uint32_t z, uint32_t w) { return {x, y, z, w}; }
inline float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }

inline int min(int a, int b) { return a < b ? a : b; }
inline int max(int a, int b) { return a > b ? a : b; }
inline uint32_t __umulhi(uint32_t a, uint32_t b) { return uint64_t(a) * b >> 32; }
inline float __uint_as_float(uint32_t bits) { return __builtin_bit_cast(float, bits); }
inline uint32_t __float_as_uint(float value) { return __builtin_bit_cast(uint32_t, value); }
using std::isnan;

inline float __fmaf_rz(float a, float b, float c) {
    double exact = double(a) * b + c;
    float nearest = float(exact);
    return std::fabs(nearest) > std::fabs(exact) ? std::nextafter(nearest, 0.0F) : nearest;
}

inline float __fsub_rn(float a, float b) {
    return std::isnan(a - b) ? __uint_as_float(0x7fffffff) : a - b;
}

inline float __fmul_rz(float a, float b) { return __fmaf_rz(a, b, -0.0F); }
template <typename T> T __ldg(const T *address) { return *address; }
inline int atomicAdd(int *sum, int value) {
    return __atomic_fetch_add(sum, value, __ATOMIC_RELAXED);
}

inline uint32_t __byte_perm(uint32_t low, uint32_t high, uint32_t choices) {
    uint32_t result = 0;
    for (int i = 0; i < 4; i++)
        result |= uint32_t((uint64_t(high) << 32 | low) >> (choices >> 4 * i & 7) * 8 & 255)
                  << 8 * i;
    return result;
}

inline void __syncthreads() { emulator::meet(emulator::self->block->everyone, blockDim.x); }
inline void __syncwarp() { emulator::exchange(nullptr, 0); }

template <typename T> T __shfl_sync(uint32_t, T value, int lane, int width = 32) {
    uint32_t words[2] = {};
    std::memcpy(words, &value, sizeof value);
    lane = threadIdx.x % 32 / width * width + (lane & (width - 1));
    std::memcpy(&value, emulator::exchange(words, 2)[lane], sizeof value);
    return value;
}

inline uint32_t __ballot_sync(uint32_t, uint32_t vote) {
    emulator::Offers votes = emulator::exchange(&vote, 1);
    uint32_t all = 0;
    for (int lane = 0; lane < 32; lane++)
        all |= uint32_t(votes[lane][0] != 0) << lane;
    return all;
}

inline bool __any_sync(uint32_t lanes, bool vote) { return __ballot_sync(lanes, vote); }
inline int __ffs(uint32_t bits) { return __builtin_ffs(int(bits)); }
