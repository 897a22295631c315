// The emulator's override of the real hopper_wide.cuh.
#pragma once

#include "gpu/nvidia/kernels/hopper.cuh"

template <clf_tc_math Math, int Width>
DEVICE void wide_wgmma(float *sums, uint32_t (&a)[4], uint64_t b) {
    wgmma<Math, Width, false>(sums, a, b);
}

template <clf_tc_math Math, int Width, bool TransposeA, bool TransposeB>
DEVICE void wide_wgmma_shared(float *sums, uint64_t a, uint64_t b) {
    wgmma_shared<Math, Width, TransposeA, TransposeB>(sums, a, b);
}
