// The work of fused.h, for forward.cuh.
#pragma once

#include "gpu/nvidia/kernels/forward.cuh"
#include "gpu/nvidia/kernels/part_load.cuh"
#include "gpu/nvidia/kernels/prologue.cuh"

struct FusedWork : PlainWork {
    static constexpr bool MAY_SPLIT = false, TAKES_STATISTICS = true;

    SlabPrologue<E> prologue;

    // The barrier that sets the block up must follow.
    DEVICE explicit FusedWork(const clf_fused &k) : PlainWork{k.forward}, prologue{k} {
        if (threadIdx.x < CLF_TC_MOST_SLABS)
            barrier_init(
                shared_memory() + p.barrier_offset + CLF_TC_BARRIER_BYTES + 16 * threadIdx.x, 1);
    }

    DEVICE const clf_partials &partials() const { return prologue.k.partials; }

    // With TMA, one warp only asks for the rows.
    DEVICE int filling_threads() const { return 32 * (SLAB_WARPS - maps_slabs(p)); }

    // TMA starts a slab at the start of a row.
    DEVICE void finish_rows(const Tile &tile, const Slab &slab, const SlabTask &task, Ring ring,
                            int &unit) const {
        int skipped = task.base_slot - first_slot_of(p.in, tile.first_position);
        barrier_wait(ring.full() + CLF_TC_BARRIER_BYTES, ring.parity);
        int units = prologue.k.prologue.exists ? (task.slots + 31) / 32 : 0;
        take_units<SLAB_WARPS - 1>(units, unit, [&](int number) {
            int slot = 32 * number + fresh_lane_index();
            Pixel pixel = input_pixel(p.in, slab, task.base_slot + slot);
            bool present = slot < task.slots && pixel.image < p.in.batch && is_inside(p.in, pixel);
            prologue.finish_unit(present ? pixel.image : -1, tile.group, slab.block, task.to,
                                 skipped + 32 * number);
        });
        fence_async_proxy();
    }

    DEVICE void load_and_finish(const Tile &tile, const Slab &slab, const SlabTask &task, Ring ring,
                                int &unit) const {
        task.fill_units(ring, unit, [&](int first_slot) {
            int image = load_unit<ExactElement<MATH>>(prologue.k, tile.group, slab, task.base_slot,
                                                      task.slots, task.to, first_slot,
                                                      [&] { ring.await_empty(); });
            if (prologue.k.prologue.exists)
                prologue.finish_unit(image, tile.group, slab.block, task.to, first_slot);
        });
    }

    template <int Positions, int Channels, typename Work>
    static DEVICE void fill_slabs(const Work &work, const char *, uint32_t shared, int unit) {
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
