// The warp that feeds the forward kernel its weights. With COLUMNS, a stage holds squares of 64
// input channels down by 64 output channels across.
#pragma once

#include "gpu/nvidia/kernels/slab_load.cuh"

#if HOPPER
#include "gpu/nvidia/kernels/hopper.cuh"
#endif

DEVICE Ring weight_ring(const clf_tc_forward &p, uint32_t shared) {
    return {shared + p.barrier_offset + 16 * CLF_TC_MOST_SLABS};
}

DEVICE bool maps_weights(const clf_tc_forward &p) { return HOPPER && p.w.aligned; }

constexpr int MATRICES_OF_A_STEP = CLF_TC_WEIGHT_ROWS(MATH);

// Where a step's weights start.
struct WeightSource {
    int channel, out_channel, matrix, group;
};

// Without TMA, or for weights that turn out not to start on 16 bytes when the plan runs.
template <typename E, int Rows>
DEVICE void copy_weight_rows(const clf_tc_forward &p, const char *w, const WeightSource &at,
                             uint32_t to) {
    int chunk = lane_index() % 8, row = lane_index() / 8;
    int first_row = COLUMNS ? at.channel : at.out_channel;
    int column = (COLUMNS ? at.out_channel : at.channel) + chunk * E::per_chunk;
    int columns = COLUMNS ? p.phases.channels.value : p.in.channels;
    int count = p.w.channel_step ? min(columns - column, E::per_chunk) : E::per_chunk;
    const char *from = w + E::bytes * (at.group * p.w.group_stride + at.matrix * p.w.matrix_stride +
                                       (first_row + row) * p.w.row_stride + column);
    int rows = count > 0 ? (COLUMNS ? p.in.channels : p.out_channels) - first_row : 0;
    if (!HOPPER && p.w.aligned) {
        uint32_t even = to + swizzled(row, chunk), odd = to + swizzled(row + 4, chunk);
        auto copy_rows = [&](auto copy) {
#pragma unroll
            for (int i = 0; i < Rows;
                 i += 4, from = step_pointer(from, 4 * E::bytes * p.w.row_stride))
                copy((i % 8 ? odd : even) + i / 8 * 8 * CLF_TC_ROW_BYTES, i < rows - row);
        };
        if (!p.w.channel_step || columns % E::per_chunk == 0)
            copy_rows([&](uint32_t place, bool wanted) { copy_chunk_async(place, from, wanted); });
        else
            copy_rows([&](uint32_t place, bool wanted) {
                copy_async(place, wanted ? from : w, wanted ? count * E::bytes : 0);
            });
        return;
    }
#pragma unroll 1
    for (; row < Rows; row += 4, from += 4 * E::bytes * p.w.row_stride) {
        uint32_t words[4] = {};
#pragma unroll
        for (int i = 0; i < E::per_chunk; i++) {
            uint32_t bits = load_element<E>(from + i * E::bytes, row < rows && i < count);
            words[i * E::bytes / 4] |= E::wide ? E::rounded(bits) : bits << i % 2 * 16;
        }
        store_shared(to + swizzled(row, chunk), make_uint4(words[0], words[1], words[2], words[3]));
    }
}

// Columns hold their phases as further matrices, and packed rows as further output channels.
DEVICE WeightSource source_of_tile(const clf_tc_forward &p, const Tile &tile) {
    WeightSource at = {0, tile.first_channel, p.w.first_matrix, tile.group};
    if (COLUMNS && p.phases.order.length) {
        FlatIndex phase = unflatten(p.phases.order, tile.first_channel);
        at.out_channel = phase.channel;
#pragma unroll
        for (int i = 0; i < 3; i++)
            at.matrix += phase.tap[i] * p.w.phase_step[i];
    }
    return at;
}

// Calls fill(source, address, barrier) for each step.
template <int Positions, int Channels, typename Work, typename Fill>
DEVICE void for_each_weight_stage(const Work &work, uint32_t shared, Fill fill) {
    const clf_tc_forward &p = work.p;
    Share share = share_of_block(p);
    Ring ring = weight_ring(p, shared);
    for (int index = share.first_tile; index < work.count(); index += share.tile_step) {
        Tile tile = work.template tile<Positions, Channels>(index);
        WeightSource first = source_of_tile(p, tile);
#pragma unroll 1
        for (Steps steps(p.in, share, tile); steps.slabs_left; steps.advance()) {
            WeightSource at = first;
            at.channel = steps.slab.block * p.w.channel_step;
            at.matrix += steps.matrix(p.w);
            ring.await_empty();
            fill(at, shared + ring.stage * MATRICES_OF_A_STEP * Channels * CLF_TC_ROW_BYTES,
                 ring.full());
            ring.advance(p.weight_stages);
        }
    }
}

template <typename E, int Positions, int Channels, typename Work>
DEVICE void produce_weights(const Work &work, const char *w, uint32_t shared) {
    const clf_tc_forward &p = work.p;
    constexpr int ROWS = COLUMNS ? E::per_row : Channels, BOX_BYTES = ROWS * CLF_TC_ROW_BYTES;
    constexpr int BOXES = MATRICES_OF_A_STEP * Channels / ROWS;
    auto next_box = [](WeightSource &at) { COLUMNS ? at.out_channel += ROWS : at.matrix++; };
#if HOPPER
    if (maps_weights(p)) {
        if (is_chosen_lane())
            for_each_weight_stage<Positions, Channels>(
                work, shared, [&](WeightSource at, uint32_t to, uint32_t full) {
                    barrier_expect(full, BOXES * BOX_BYTES);
#pragma unroll
                    for (int box = 0; box < BOXES; box++, next_box(at))
                        copy_box(to + box * BOX_BYTES, p.weight_map, full,
                                 COLUMNS ? at.out_channel : at.channel,
                                 COLUMNS ? at.channel : at.out_channel, at.matrix, at.group);
                });
        return;
    }
#endif
    for_each_weight_stage<Positions, Channels>(
        work, shared, [&](WeightSource at, uint32_t to, uint32_t full) {
#pragma unroll 1
            for (int box = 0; box < BOXES; box++, next_box(at))
                copy_weight_rows<E, ROWS>(p, w, at, to + box * BOX_BYTES);
#if HOPPER
            fence_async_proxy();
#endif
            barrier_arrive(full, !HOPPER && p.w.aligned);
        });
}
