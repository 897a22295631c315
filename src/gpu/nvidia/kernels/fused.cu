// The kernels of fused.h.
#include "gpu/nvidia/kernels/forward.cuh"
#include "gpu/nvidia/kernels/part_load.cuh"
#include "gpu/nvidia/kernels/prologue.cuh"

struct FusedTiles : PlainWork {
    static constexpr bool MAY_SPLIT = false;

    SlabPrologue<E> prologue;

    DEVICE int count() const { return p.tiles; }

    // With TMA, one warp only asks for the rows.
    DEVICE int filling_threads() const { return 32 * (SLAB_WARPS - maps_slabs(p)); }

    // TMA starts a slab at the start of a row.
    DEVICE void finish_rows(const Tile &tile, const Slab &slab, const SlabTask &task, Ring ring,
                            int &unit) const {
        int skipped = task.base_slot - first_slot_of(p.in, tile.first_position);
        int units = (task.slots + 31) / 32;
        barrier_wait(ring.full() + CLF_TC_BARRIER_BYTES, ring.parity);
#pragma unroll 1
        for (; unit < units; unit += SLAB_WARPS - 1) {
            int slot = 32 * unit + fresh_lane_index();
            Pixel pixel = input_pixel(p.in, slab, task.base_slot + slot);
            bool present = slot < task.slots && pixel.image < p.in.batch && is_inside(p.in, pixel);
            prologue.finish_unit(present ? pixel.image : -1, tile.group, slab.block, task.to,
                                 skipped + 32 * unit);
        }
        unit -= units;
        fence_async_proxy();
    }

    // The units go round as in fill_slab().
    DEVICE void load_and_finish(const Tile &tile, const Slab &slab, const SlabTask &task, Ring ring,
                                int &unit) const {
        int units = (task.slots + 31) / 32;
        if (unit >= units)
            ring.await_empty();
#pragma unroll 1
        for (; unit < units; unit += SLAB_WARPS) {
            int image = load_unit<E>(prologue.k, tile.group, slab, task.base_slot, task.slots,
                                     task.to, 32 * unit, [&] { ring.await_empty(); });
            if (prologue.k.has_prologue)
                prologue.finish_unit(image, tile.group, slab.block, task.to, 32 * unit);
        }
        unit -= units;
    }

    template <int Positions, int Channels>
    static DEVICE void fill_slabs(const FusedTiles &work, const char *, uint32_t shared, int unit) {
        auto fill_with = [&](auto fill) {
            for_each_slab<Positions, Channels>(
                work, shared,
                [&](const Tile &tile, const Slab &slab, const SlabTask &task, Ring ring) {
                    fill(tile, slab, task, ring);
                    barrier_arrive(ring.full());
                });
        };
        if (!maps_slabs(work.p))
            fill_with([&](auto... place) { work.load_and_finish(place..., unit); });
        else if (unit < SLAB_WARPS - 1)
            fill_with([&](auto... place) { work.finish_rows(place..., unit); });
        else
            map_rows<E, Positions, Channels>(work, shared, CLF_TC_BARRIER_BYTES);
    }
};

// The barrier that sets the block up must follow.
DEVICE FusedTiles begin(const clf_fused &k, const char *scales, const char *shifts) {
    if (threadIdx.x < CLF_TC_MOST_SLABS)
        barrier_init(shared_memory() + k.forward.barrier_offset + CLF_TC_BARRIER_BYTES +
                         16 * threadIdx.x,
                     1);
    return {{k.forward},
            {k, reinterpret_cast<const float *>(scales), reinterpret_cast<const float *>(shifts)}};
}

#define KERNEL(positions, channels)                                                                \
    extern "C" __global__ __launch_bounds__(THREADS, 1) void fused_##positions##x##channels(       \
        const char *x, const char *w, char *y, const char *bias, const char *residual,             \
        const char *scales, const char *shifts, const __grid_constant__ clf_fused k) {             \
        forward<positions / 128, channels>(x, w, {y, bias, residual}, begin(k, scales, shifts));   \
    }

CLF_FUSED_TILES(KERNEL)
