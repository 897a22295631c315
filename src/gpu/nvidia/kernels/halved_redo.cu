// The forward kernel in TF32, for the tiles that the kernel of halved.h has listed.
#include "gpu/nvidia/kernels/fused.cuh"
#include "gpu/nvidia/kernels/halved.h"

#if FUSED
DEVICE FusedWork work_of(const clf_fused &k) { return FusedWork(k); }
#else
DEVICE PlainWork work_of(const clf_fused &k) { return {k.forward}; }
#endif

struct ListedTiles : decltype(work_of({})) {
    static constexpr bool MAY_SPLIT = false;

    const int *list;
    int tiles;

    DEVICE int count() const { return tiles; }
    template <int Positions, int Channels> DEVICE Tile tile(int index) const {
        return tile_at<Positions, Channels>(p, list[index]);
    }
};

template <int Positions, int Channels>
DEVICE void redo(const char *x, const char *w, const OutputTensors &tensors, const char *workspace,
                 const clf_halved &k) {
    await_previous_kernel();
    int tiles = computed_once(reinterpret_cast<const clf_halved_state *>(workspace)->listed_tiles);
    auto list = reinterpret_cast<const int *>(workspace + k.at.list);
    if (int(blockIdx.x) < tiles)
        forward<Positions / 128, Channels>(x, w, tensors,
                                           ListedTiles{work_of(k.fused), list, tiles});
}

#define KERNEL(positions, channels)                                                                \
    extern "C" __global__ __launch_bounds__(THREADS, 1) void redo_##positions##x##channels(        \
        const char *x, const char *w, char *y, const char *bias, const char *residual,             \
        char *workspace, const __grid_constant__ clf_halved k) {                                   \
        redo<positions, channels>(x, w, {y, bias, residual}, workspace, k);                        \
    }

CLF_HALVED_TILES(KERNEL)
