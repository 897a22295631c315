// The kernels of forward.cuh that compute every tile of a layer.
#include "gpu/nvidia/kernels/forward.cuh"

#define KERNEL(positions, channels)                                                                \
    extern "C" __global__ __launch_bounds__(THREADS, 1) void forward_##positions##x##channels(     \
        const char *x, const char *w, char *y, const char *bias, const char *residual,             \
        const __grid_constant__ clf_tc_forward p) {                                                \
        forward<positions / 128, channels>(x, w, {y, bias, residual}, PlainWork{p});               \
    }

#if COLUMNS
CLF_WGMMA_COLUMN_TILES(KERNEL)
#elif HOPPER
CLF_WGMMA_SMALL_TILES(KERNEL)
#else
CLF_MMA_SMALL_TILES(KERNEL)
#endif

#if HOPPER && LARGE_TILES
CLF_WGMMA_LARGE_TILES(KERNEL)
#elif LARGE_TILES
CLF_MMA_LARGE_TILES(KERNEL)
#endif
