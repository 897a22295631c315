// The warps that feed the forward kernel its slabs, and the barriers that they and the weights use.
#pragma once

#include "gpu/nvidia/kernels/forward_tiles.h"
#include "gpu/nvidia/kernels/weight_load.cuh"

constexpr int THREADS = HOPPER ? CLF_WGMMA_THREADS : CLF_MMA_THREADS;
constexpr int SLAB_WARPS = THREADS / 32 - CLF_TC_CONSUMER_WARPS - 1;

DEVICE Ring slab_ring(const clf_tc_forward &p, uint32_t shared) {
    return {shared + p.barrier_offset};
}

DEVICE bool maps_slabs(const clf_tc_forward &p) { return HOPPER && clf_tc_is_mapped(&p.in); }

#if HOPPER
// Planes come in boxes one strip wide.
template <typename E, int Positions, int Channels, typename Work>
DEVICE void map_slabs(const Work &work, uint32_t shared) {
    const clf_tc_forward &p = work.p;
    constexpr int BOXES = Positions / E::per_row;
    Share share = share_of_block(p);
    Ring ring = slab_ring(p, shared);
    for (int index = share.first_tile; index < work.count(); index += share.tile_step) {
        Tile tile = work.template tile<Positions, Channels>(index);
        if (tile.sums_nothing)
            continue;
        uint32_t first_image = tile.first_position / E::per_row;
        int first_strip = take_digit(first_image, p.in.order.strips);
#pragma unroll 1
        for (int i = share.first_slab; i < share.end_slab; i++, ring.advance(p.slab_stages)) {
            uint32_t to = shared + p.slab_offset + ring.stage * p.slab_bytes;
            ring.await_empty();
            barrier_expect(ring.full(), Positions * CLF_TC_ROW_BYTES);
            if (p.in.load == CLF_TC_TMA_PIXELS) {
                copy_box(to, p.x_map, ring.full(), i * E::per_row, tile.first_position, 0,
                         tile.group);
                continue;
            }
            int image = first_image, strip = first_strip;
#pragma unroll
            for (int box = 0; box < BOXES; box++) {
                copy_box(to + box * E::per_row * CLF_TC_ROW_BYTES, p.x_map, ring.full(),
                         strip * E::per_row, i * E::per_row, image, tile.group);
                if (++strip == p.in.order.strips.value) {
                    strip = 0;
                    image++;
                }
            }
        }
    }
}

// A warp's lanes ask for a row each. The barrier that TMA completes is `landing` bytes after the
// stage's full one.
template <typename E, int Positions, int Channels, typename Work>
DEVICE void map_rows(const Work &work, uint32_t shared, int landing = 0) {
    const clf_tc_forward &p = work.p;
    const clf_tc_pixel_order &order = p.in.order;
    int pitch = order.pitch.value;
    Share share = share_of_block(p);
    Ring ring = slab_ring(p, shared);
    for (int index = share.first_tile; index < work.count(); index += share.tile_step) {
        Tile tile = work.template tile<Positions, Channels>(index);
        if (tile.sums_nothing)
            continue;
        int base_slot = first_slot_of(p.in, tile.first_position);
        int last = slot_of_position(order, tile.first_position + Positions - 1) + order.reach;
        int slots = (quotient(last - base_slot, order.pitch) + 1) * pitch;
        Slab slab = slab_at(p.in, share.first_slab);
#pragma unroll 1
        for (int i = share.first_slab; i < share.end_slab; i++, advance(p.in, slab)) {
            uint32_t to = shared + p.slab_offset + ring.stage * p.slab_bytes;
            ring.await_empty();
            if (is_chosen_lane())
                barrier_expect(ring.full() + landing, slots * CLF_TC_ROW_BYTES);
#pragma unroll 1
            for (int slot = lane_index() * pitch; slot < slots; slot += 32 * pitch) {
                Pixel start = input_pixel(p.in, slab, base_slot + slot);
                copy_box(to + slot * CLF_TC_ROW_BYTES, p.x_map, ring.full() + landing,
                         slab.block * E::per_row, start.at[2], start.at[1], start.at[0],
                         start.image);
            }
            __syncwarp();
            ring.advance(p.slab_stages);
        }
    }
}
#endif

// Where a slab comes from and goes to.
struct SlabTask {
    int index, number; // of the tile among the work's, and of the slab in the tile
    int base_slot, slots;
    uint32_t to;

    // Calls fill(first_slot) for this warp's units. It must wait for room before it writes.
    template <typename Fill> DEVICE void fill_units(Ring ring, int &unit, Fill fill) const {
        int units = (slots + 31) / 32;
        if (unit >= units)
            ring.await_empty();
        take_units<SLAB_WARPS>(units, unit, [&](int number) { fill(32 * number); });
    }
};

// Calls fill(tile, slab, task, ring) for each slab that ordinary loads bring.
template <int Positions, int Channels, typename Work, typename Fill>
DEVICE void for_each_slab(const Work &work, uint32_t shared, Fill fill) {
    const clf_tc_forward &p = work.p;
    const clf_tc_pixel_order &order = p.in.order;
    Share share = share_of_block(p);
    Ring ring = slab_ring(p, shared);
    for (int index = share.first_tile; index < work.count(); index += share.tile_step) {
        Tile tile = work.template tile<Positions, Channels>(index);
        if (tile.sums_nothing)
            continue;
        int base_slot = slot_of_position(order, tile.first_position);
        int slots = slot_of_position(order, tile.first_position + Positions - 1) - base_slot +
                    order.reach + 1;
        Slab slab = slab_at(p.in, share.first_slab);
        for (int i = share.first_slab; i < share.end_slab; i++, advance(p.in, slab)) {
            uint32_t to = shared + p.slab_offset + ring.stage * p.slab_bytes;
            fill(tile, slab, SlabTask{index, i, base_slot, slots, to}, ring);
            ring.advance(p.slab_stages);
        }
    }
}

template <typename E, int Positions, int Channels, typename Work>
DEVICE void produce_slabs(const Work &work, const char *x, uint32_t shared, int unit) {
    const clf_tc_forward &p = work.p;
#if HOPPER
    if (maps_slabs(p)) {
        if (unit == 0 && p.in.load == CLF_TC_TMA_ROWS)
            map_rows<E, Positions, Channels>(work, shared);
        else if (unit == 0 && is_chosen_lane())
            map_slabs<E, Positions, Channels>(work, shared);
        return;
    }
#endif
    for_each_slab<Positions, Channels>(
        work, shared, [&](const Tile &tile, const Slab &slab, const SlabTask &task, Ring ring) {
            if (p.in.load == CLF_TC_PLANES) {
                ring.await_empty();
                copy_planes<E, SLAB_WARPS>(p.in, x, tile, task.number, Positions, task.to, unit);
            } else {
                fill_slab<E, SLAB_WARPS>(p.in, x, tile.group, slab, task.base_slot, task.slots,
                                         task.to, unit, [&] { ring.await_empty(); });
            }
            barrier_arrive(ring.full(), leaves_copies_running(p.in));
        });
}

DEVICE void set_up_barriers(const clf_tc_forward &p, uint32_t shared, int filling_threads) {
    if (threadIdx.x < CLF_TC_MOST_SLABS + CLF_TC_MOST_WEIGHT_STAGES) {
        uint32_t full = shared + p.barrier_offset + 16 * threadIdx.x;
        if (threadIdx.x < CLF_TC_MOST_SLABS)
            barrier_init(full, filling_threads);
        else
            barrier_init(full, maps_weights(p) ? 1 : 32);
        barrier_init(full + 8, 32 * CLF_TC_CONSUMER_WARPS);
    }
#if HOPPER
    if (threadIdx.x < 2 * CLF_TC_CONSUMER_WARPS)
        barrier_init(shared + p.barrier_offset + CLF_TC_STAGE_BARRIER_BYTES + 8 * threadIdx.x, 1);
    fence_async_proxy();
    if (threadIdx.x == 32 && maps_weights(p))
        prefetch_map(p.weight_map);
    if (threadIdx.x == 64 && maps_slabs(p))
        prefetch_map(p.x_map);
    if (threadIdx.x == 96 && p.boxes.batch)
        prefetch_map(p.y_map);
#endif
    __syncthreads();
}
