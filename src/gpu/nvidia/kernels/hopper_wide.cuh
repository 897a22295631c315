// The products of hopper.cuh at more widths; tests/emulator overrides this file.
#pragma once

#include "gpu/nvidia/kernels/hopper.cuh"

#define SUM_NAMES_192                                                                              \
    SUM_NAMES_160 ",%85,%86,%87,%88,%89,%90,%91,%92,%93,%94,%95,%96,%97,%98,%99,%100"
#define SUM_NAMES_256                                                                              \
    SUM_NAMES_192 ",%101,%102,%103,%104,%105,%106,%107,%108,%109,%110,%111,%112,%113,%114,%115"    \
                  ",%116,%117,%118,%119,%120,%121,%122,%123,%124,%125,%126,%127,%128,%129,%130"    \
                  ",%131,%132"
#define SUMS_FOR_192 SUMS_FOR_160, SUMS_16(80)
#define SUMS_FOR_256 SUMS_FOR_192, SUMS_16(96), SUMS_16(112)
#define AFTER_SUMS_32 "21, %22"
#define AFTER_SUMS_96 "53, %54"
#define AFTER_SUMS_160 "85, %86"
#define AFTER_SUMS_192 "101, %102"
#define AFTER_SUMS_256 "133, %134"

template <clf_tc_math Math, int Width>
DEVICE void wide_wgmma(float *sums, uint32_t (&a)[4], uint64_t b) {
    constexpr bool TransposeB = false, Adds = true;
    WGMMA_OF_WIDTH(192) else wgmma<Math, Width, false>(sums, a, b);
}

#define WGMMA_SHARED_OF_WIDTH(n)                                                                   \
    if constexpr (Width == n && Math == CLF_TC_FLOAT16)                                            \
        WGMMA_SHARED_AS(n, "f16");                                                                 \
    else if constexpr (Width == n)                                                                 \
    WGMMA_SHARED_AS(n, "bf16")

template <clf_tc_math Math, int Width, bool TransposeA, bool TransposeB>
DEVICE void wide_wgmma_shared(float *sums, uint64_t a, uint64_t b) {
    uint32_t unused[3] = {};
    WGMMA_SHARED_OF_WIDTH(32);
    WGMMA_SHARED_OF_WIDTH(64);
    WGMMA_SHARED_OF_WIDTH(96);
    WGMMA_SHARED_OF_WIDTH(128);
    WGMMA_SHARED_OF_WIDTH(160);
    WGMMA_SHARED_OF_WIDTH(192);
    WGMMA_SHARED_OF_WIDTH(256);
}
