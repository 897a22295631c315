// The kernels of fused.h that compute every tile of a layer.
#include "gpu/nvidia/kernels/fused.cuh"

#define KERNEL(positions, channels)                                                                \
    extern "C" __global__ __launch_bounds__(THREADS, 1) void fused_##positions##x##channels(       \
        const char *x, const char *w, char *y, const char *bias, const char *residual,             \
        const __grid_constant__ clf_fused k) {                                                     \
        forward<positions / 128, channels>(x, w, {y, bias, residual}, FusedWork(k));               \
    }

CLF_FUSED_TILES(KERNEL)
