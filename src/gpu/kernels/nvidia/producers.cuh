// The warps that feed the forward kernel: one for the weights, the others for the slabs.
#pragma once

#include "gpu/kernels/nvidia/forward_tiles.h"
#include "gpu/kernels/nvidia/slab_load.cuh"

#if HOPPER
#include "gpu/kernels/nvidia/hopper.cuh"
#endif

constexpr int THREADS = HOPPER ? CLF_WGMMA_THREADS : CLF_MMA_THREADS;
constexpr int SLAB_WARPS = THREADS / 32 - CLF_TC_CONSUMER_WARPS - 1;

DEVICE Ring slab_ring(const clf_tc_forward &p, uint32_t shared) {
    return {shared + p.barrier_offset};
}

DEVICE Ring weight_ring(const clf_tc_forward &p, uint32_t shared) {
    return {shared + p.barrier_offset + 16 * CLF_TC_MOST_SLABS};
}

// Without TMA, or for weights that turn out not to start on 16 bytes when the plan runs.
template <typename E, int Channels>
DEVICE void copy_weights(const clf_tc_forward &p, const char *w, const Tile &tile, int channel,
                         int tap, uint32_t to) {
    int chunk = lane_index() % 8, row = lane_index() / 8;
    channel += chunk * E::per_chunk;
    int count = p.weight_channel_step ? min(p.in.channels - channel, E::per_chunk) : E::per_chunk;
    const char *from = w + E::bytes * (tile.group * p.w_group + tap * p.w_tap + channel +
                                       (tile.first_channel + row) * p.w_outer);
    int rows = count > 0 ? p.out_channels - tile.first_channel : 0;
    if (!HOPPER && p.weights_aligned) {
#pragma unroll 8
        for (; row < Channels; row += 4, from += 4 * E::bytes * p.w_outer)
            copy_async(to + swizzled(row, chunk), row < rows ? from : w,
                       row < rows ? count * E::bytes : 0);
        return;
    }
#pragma unroll 1
    for (; row < Channels; row += 4, from += 4 * E::bytes * p.w_outer) {
        uint32_t words[4] = {};
#pragma unroll
        for (int i = 0; i < E::per_chunk; i++) {
            uint32_t bits = load_element<E>(from + i * E::bytes, row < rows && i < count);
            words[i * E::bytes / 4] |= E::wide ? round_to_tf32(bits) : bits << i % 2 * 16;
        }
        store_shared(to + swizzled(row, chunk), make_uint4(words[0], words[1], words[2], words[3]));
    }
}

DEVICE bool maps_weights(const clf_tc_forward &p) { return HOPPER && p.weights_aligned; }
DEVICE bool maps_slabs(const clf_tc_forward &p) {
    return HOPPER && p.in.load >= CLF_TC_TMA_PIXELS && !p.in.copies_words;
}

// Calls fill(tile, channel, tap, address, barrier) for each step.
template <int Positions, int Channels, typename Fill>
DEVICE void for_each_weight_stage(const clf_tc_forward &p, uint32_t shared, Fill fill) {
    Share share = share_of_block(p);
    Ring ring = weight_ring(p, shared);
    for (int index = share.first_tile; index < p.tiles; index += share.tile_step) {
        Tile tile = tile_at<Positions, Channels>(p, index);
#pragma unroll 1
        for (Steps steps(p.in, share, tile); steps.slabs_left; steps.advance()) {
            ring.await_empty();
            fill(tile, steps.slab.block * p.weight_channel_step,
                 steps.slab.block * p.weight_tap_step + steps.tap(),
                 shared + ring.stage * Channels * CLF_TC_ROW_BYTES, ring.full());
            ring.advance(p.weight_stages);
        }
    }
}

template <typename E, int Positions, int Channels>
DEVICE void produce_weights(const clf_tc_forward &p, const char *w, uint32_t shared) {
#if HOPPER
    if (maps_weights(p)) {
        if (is_chosen_lane())
            for_each_weight_stage<Positions, Channels>(
                p, shared, [&](const Tile &tile, int channel, int tap, uint32_t to, uint32_t full) {
                    barrier_expect(full, Channels * CLF_TC_ROW_BYTES);
                    copy_box(to, p.weight_map, full, channel, tile.first_channel, tap, tile.group);
                });
        return;
    }
#endif
    for_each_weight_stage<Positions, Channels>(
        p, shared, [&](const Tile &tile, int channel, int tap, uint32_t to, uint32_t full) {
            copy_weights<E, Channels>(p, w, tile, channel, tap, to);
#if HOPPER
            fence_async_proxy();
#endif
            barrier_arrive(full, !HOPPER && p.weights_aligned);
        });
}

#if HOPPER
// Planes come in boxes one strip wide.
template <typename E, int Positions, int Channels>
DEVICE void map_slabs(const clf_tc_forward &p, uint32_t shared) {
    constexpr int BOXES = Positions / E::per_row;
    Share share = share_of_block(p);
    Ring ring = slab_ring(p, shared);
    for (int index = share.first_tile; index < p.tiles; index += share.tile_step) {
        Tile tile = tile_at<Positions, Channels>(p, index);
        if (tile.sums_nothing)
            continue;
        uint32_t first_image = tile.first_position / E::per_row;
        int first_strip = take_digit(first_image, p.in.walk.strips);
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
                if (++strip == p.in.walk.strips.value) {
                    strip = 0;
                    image++;
                }
            }
        }
    }
}

// A warp's lanes ask for a row each.
template <typename E, int Positions, int Channels>
DEVICE void map_rows(const clf_tc_forward &p, uint32_t shared) {
    const clf_tc_walk &walk = p.in.walk;
    int pitch = walk.pitch.value;
    Share share = share_of_block(p);
    Ring ring = slab_ring(p, shared);
    for (int index = share.first_tile; index < p.tiles; index += share.tile_step) {
        Tile tile = tile_at<Positions, Channels>(p, index);
        if (tile.sums_nothing)
            continue;
        int base_slot = first_slot_of(p.in, tile.first_position);
        int last = slot_of_position(walk, tile.first_position + Positions - 1) + walk.reach;
        int slots = (quotient(last - base_slot, walk.pitch) + 1) * pitch;
        Slab slab = slab_at(p.in, share.first_slab);
#pragma unroll 1
        for (int i = share.first_slab; i < share.end_slab; i++, advance(p.in, slab)) {
            uint32_t to = shared + p.slab_offset + ring.stage * p.slab_bytes;
            ring.await_empty();
            if (is_chosen_lane())
                barrier_expect(ring.full(), slots * CLF_TC_ROW_BYTES);
#pragma unroll 1
            for (int slot = lane_index() * pitch; slot < slots; slot += 32 * pitch) {
                Pixel start = input_pixel(p.in, slab, base_slot + slot);
                copy_box(to + slot * CLF_TC_ROW_BYTES, p.x_map, ring.full(),
                         slab.block * E::per_row, start.at[2], start.at[1], start.at[0],
                         start.image);
            }
            __syncwarp();
            ring.advance(p.slab_stages);
        }
    }
}
#endif

template <typename E, int Positions, int Channels>
DEVICE void produce_slabs(const clf_tc_forward &p, const char *x, uint32_t shared, int unit) {
#if HOPPER
    if (maps_slabs(p)) {
        if (unit == 0 && p.in.load == CLF_TC_TMA_ROWS)
            map_rows<E, Positions, Channels>(p, shared);
        else if (unit == 0 && is_chosen_lane())
            map_slabs<E, Positions, Channels>(p, shared);
        return;
    }
#endif
    const clf_tc_walk &walk = p.in.walk;
    Share share = share_of_block(p);
    Ring ring = slab_ring(p, shared);
    for (int index = share.first_tile; index < p.tiles; index += share.tile_step) {
        Tile tile = tile_at<Positions, Channels>(p, index);
        if (tile.sums_nothing)
            continue;
        int base_slot = slot_of_position(walk, tile.first_position);
        int slots = slot_of_position(walk, tile.first_position + Positions - 1) - base_slot +
                    walk.reach + 1;
        Slab slab = slab_at(p.in, share.first_slab);
        for (int i = share.first_slab; i < share.end_slab; i++, advance(p.in, slab)) {
            uint32_t to = shared + p.slab_offset + ring.stage * p.slab_bytes;
            bool planes = p.in.load == CLF_TC_PLANES;
            if (planes) {
                ring.await_empty();
                copy_planes<E, SLAB_WARPS>(p.in, x, tile, i, Positions, to, unit);
            } else {
                fill_slab<E, SLAB_WARPS>(p.in, x, tile.group, slab, base_slot, slots, to, unit,
                                         [&] { ring.await_empty(); });
            }
            barrier_arrive(ring.full(), planes || p.in.load == CLF_TC_COPY);
            ring.advance(p.slab_stages);
        }
    }
}

DEVICE void set_up_barriers(const clf_tc_forward &p, uint32_t shared) {
    if (threadIdx.x < CLF_TC_MOST_SLABS + CLF_TC_MOST_WEIGHT_STAGES) {
        uint32_t full = shared + p.barrier_offset + 16 * threadIdx.x;
        if (threadIdx.x < CLF_TC_MOST_SLABS)
            barrier_init(full, maps_slabs(p) ? 1 : SLAB_WARPS * 32);
        else
            barrier_init(full, maps_weights(p) ? 1 : 32);
        barrier_init(full + 8, 32 * CLF_TC_CONSUMER_WARPS);
    }
#if HOPPER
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
