// Tiles, positions, slots and slabs as parameters.h defines them. Every role in a block follows the
// same order by itself.
#pragma once

#include "gpu/nvidia/kernels/element.cuh"

struct Tile {
    int group, first_position, first_channel;
    int skipped[3], lacking[3]; // taps along each axis: at its start, and at both ends
    bool sums_nothing;
};

DEVICE uint32_t balanced_index(const clf_tc_forward &p, uint32_t index) {
    uint32_t round = index;
    int block = take_digit(round, p.phases.blocks);
    if ((p.phases.whole_rounds - round) % 2)
        index += p.phases.blocks.value - 1 - 2 * block;
    return p.phases.longest_is_last ? p.tiles - 1 - index : index;
}

template <int Positions, int Channels>
DEVICE Tile tile_at(const clf_tc_forward &p, uint32_t index) {
    if (!p.phases.skips) {
        int channel_tile = take_digit(index, p.channel_tiles);
        int position_tile = take_digit(index, p.position_tiles);
        return {int(index), p.first_position + position_tile * Positions, channel_tile * Channels};
    }
    index = balanced_index(p, index);
    int position_tile = take_digit(index, p.position_tiles);
    int channel_tile = take_digit(index, p.channel_tiles);
    Tile tile = {int(index), position_tile * Positions, channel_tile * Channels};
    FlatIndex phase = unflatten(p.phases.order, tile.first_channel);
#pragma unroll
    for (int i = 0; i < 3; i++) {
        tile.skipped[i] = phase.tap[i] >= p.phases.whole.end[i];
        tile.lacking[i] = tile.skipped[i] + (phase.tap[i] < p.phases.whole.first[i]);
        tile.sums_nothing |= tile.lacking[i] == p.in.axis[i].filter.value;
    }
    return tile;
}

// A block's part of the work: some tiles, and of each the same run of slabs.
struct Share {
    int split, first_tile, tile_step, first_slab, end_slab;
};

DEVICE Share share_of_block(const clf_tc_forward &p) {
    uint32_t cluster = blockIdx.x;
    int split = take_digit(cluster, p.splits);
    return {split, int(cluster), int(quotient(gridDim.x, p.splits)),
            int(quotient(split * p.in.slabs, p.splits)),
            int(quotient((split + 1) * p.in.slabs, p.splits))};
}

// Output coordinates, which in a halo go past the strip's own.
struct Pixel {
    int image, at[3];
};

DEVICE Pixel pixel_at(const clf_tc_pixel_order &order, uint32_t index, const clf_tc_divisor &width,
                      const clf_tc_divisor &rows) {
    Pixel pixel;
    pixel.at[2] = take_digit(index, width);
    pixel.at[1] = take_digit(index, rows);
    pixel.at[0] = take_digit(index, order.depth);
    pixel.at[2] += take_digit(index, order.strips) * order.strip_width.value;
    pixel.image = index;
    return pixel;
}

DEVICE Pixel pixel_of_position(const clf_tc_pixel_order &order, int position) {
    return pixel_at(order, position, order.strip_width, order.rows);
}

DEVICE bool lies_in_y(const clf_tc_pixel_order &order, int position) {
    return position < order.positions && pixel_of_position(order, position).at[2] < order.out_width;
}

DEVICE Pixel pixel_of_slot(const clf_tc_pixel_order &order, int slot) {
    return pixel_at(order, slot, order.pitch, order.padded_rows);
}

// Positions past the end borrow the last one's slot; their results are dropped.
DEVICE int slot_of_position(const clf_tc_pixel_order &order, int position) {
    uint32_t rest = min(position, order.positions - 1);
    int column = take_digit(rest, order.strip_width);
    int row = take_digit(rest, order.rows);
    return (rest * order.padded_rows.value + row) * order.pitch.value + column;
}

// Where the slabs of the tile that starts at `position` begin.
DEVICE int first_slot_of(const clf_tc_input &p, uint32_t position) {
    if (p.load == CLF_TC_TMA_ROWS)
        position = quotient(position, p.order.strip_width) * p.order.strip_width.value;
    return slot_of_position(p.order, position);
}

DEVICE int64_t offset_of(const clf_tc_strides &strides, int group, const Pixel &pixel) {
    return pixel.image * strides.outer + group * strides.group + pixel.at[0] * strides.axis[0] +
           pixel.at[1] * strides.axis[1] + pixel.at[2] * strides.axis[2];
}

struct Slab {
    int block, first_tap[3];
};

DEVICE Slab slab_at(const clf_tc_input &p, uint32_t index) {
    Slab slab;
    slab.block = take_digit(index, p.channel_blocks);
    slab.first_tap[2] = take_digit(index, p.axis[2].classes);
    slab.first_tap[1] = take_digit(index, p.axis[1].classes);
    slab.first_tap[0] = index;
    return slab;
}

DEVICE void advance(const clf_tc_input &p, Slab &slab) {
    if (++slab.block < p.channel_blocks.value)
        return;
    slab.block = 0;
    if (++slab.first_tap[2] < p.axis[2].classes.value)
        return;
    slab.first_tap[2] = 0;
    if (++slab.first_tap[1] < p.axis[1].classes.value)
        return;
    slab.first_tap[1] = 0;
    slab.first_tap[0]++;
}

// Goes through a block's slabs, and through the taps that read each.
struct Steps {
    const clf_tc_input &p;
    Slab slab;
    int slabs_left, first_down, first_across, end_down, end_across, down, across;

    DEVICE Steps(const clf_tc_input &p, const Share &share, const Tile &tile)
        : p(p), slab(slab_at(p, share.first_slab)),
          slabs_left(tile.sums_nothing ? 0 : share.end_slab - share.first_slab),
          first_down(tile.skipped[1]), first_across(tile.skipped[2]),
          end_down(first_down + p.axis[1].filter.value - tile.lacking[1]),
          end_across(first_across + p.axis[2].filter.value - tile.lacking[2]),
          down(slab.first_tap[1] + first_down), across(slab.first_tap[2] + first_across) {}

    DEVICE int matrix(const clf_tc_weights &w) const {
        return slab.block * w.block_step + slab.first_tap[0] * w.tap_step[0] +
               down * w.tap_step[1] + across * w.tap_step[2];
    }

    DEVICE void advance() {
        if ((across += p.axis[2].classes.value) < end_across)
            return;
        across = slab.first_tap[2] + first_across;
        if ((down += p.axis[1].classes.value) < end_down)
            return;
        ::advance(p, slab);
        slabs_left--;
        down = slab.first_tap[1] + first_down;
        across = slab.first_tap[2] + first_across;
    }
};

// The same steps as distances within the slabs. The multiplying warps are bound by the length of
// their loop, so this only counts.
struct Shifts {
    const clf_tc_input &p;
    const Tile &tile;
    int slab, block, columns = 1, taps = 1, columns_left, taps_left, row_jump = 0;

    DEVICE Shifts(const clf_tc_input &p, const Tile &tile, int first_slab)
        : p(p), tile(tile), slab(first_slab) {
        uint32_t index = first_slab;
        block = take_digit(index, p.channel_blocks);
        count_taps();
        columns_left = columns;
        taps_left = taps;
    }

    DEVICE void count_taps() {
        if (!p.order.reach)
            return;
        Slab first = slab_at(p, slab);
        auto along = [&](int i) {
            const clf_tc_axis &axis = p.axis[i];
            return quotient(axis.filter.value - 1 - first.first_tap[i], axis.classes) + 1 -
                   tile.lacking[i];
        };
        columns = along(2);
        taps = along(1) * columns;
        row_jump = p.axis[1].slot_bytes - (columns - 1) * p.axis[2].slot_bytes;
    }

    // Moves `address` on. Returns whether that was the slab's last tap.
    DEVICE bool next_tap(uint32_t &address) {
        bool row_ends = --columns_left == 0;
        address += row_ends ? row_jump : p.axis[2].slot_bytes;
        columns_left = row_ends ? columns : columns_left;
        return --taps_left == 0;
    }

    DEVICE void next_slab() {
        slab++;
        if (++block == p.channel_blocks.value) {
            block = 0;
            count_taps();
        }
        columns_left = columns;
        taps_left = taps;
    }
};
