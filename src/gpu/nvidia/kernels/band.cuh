// Where the bands of band.h lie, and how their panels come into shared memory.
#pragma once

#include "gpu/nvidia/kernels/band.h"
#include "gpu/nvidia/kernels/warp.cuh"
#include "gpu/nvidia/kernels/wgmma.cuh"

constexpr int TAPS = CLF_BAND_TAPS, PANEL = CLF_BAND_CHANNELS;

// Goes through one taker's bands.
struct Band {
    int first_piece, top, rows;
    int next, end; // numbered rows, in the present run

    DEVICE Band(const clf_band_order &order, int taker)
        : next(taker * order.run_rows), end(next + order.run_rows) {}

    DEVICE bool advance(const clf_band_order &order) {
        if (next == end) {
            end += order.takers * order.run_rows;
            next = end - order.run_rows;
        }
        if (next >= order.all_rows)
            return false;
        uint32_t index = next;
        top = take_digit(index, order.height);
        rows = min(int(order.height.value) - top, end - next);
        next += rows;
        first_piece = take_digit(index, order.sheaves) * (CLF_BAND_POSITIONS >> order.width_log2);
        top += index * order.height.value;
        rows = min(rows, order.rows - top);
        return true;
    }
};

struct Place {
    int image, depth, column;
};

// Pieces past the last lie far beyond the end of a row.
DEVICE Place place_of(const clf_band_order &order, const Band &band, int piece) {
    constexpr int FAR = 1 << 29;
    uint32_t index = band.first_piece + piece;
    bool exists = index < order.pieces;
    int column = take_digit(index, order.across) << order.width_log2;
    int depth = take_digit(index, order.depth);
    return {int(index), depth, exists ? column : FAR};
}

DEVICE int channels_in(const clf_band_tensor &t, int bundle) {
    return min(t.bundle_channels, t.all_channels - bundle * t.bundle_channels);
}

DEVICE int64_t offset_in(const clf_band_tensor &t, int image, int channel, int depth, int row,
                         int column) {
    const clf_tc_strides &s = t.strides;
    return image * s.outer + channel * s.channel + depth * s.axis[0] + row * s.axis[1] +
           column * s.axis[2];
}

DEVICE uint32_t swizzle(uint32_t address, uint32_t bits) { return address ^ (address >> 3 & bits); }

// As matrix_descriptor(), for rows of 128, 64 or 32 bytes.
DEVICE uint64_t descriptor_of(uint32_t address, int row_bytes_log2, uint32_t next_columns = 16) {
    uint32_t high = 1 << (row_bytes_log2 - 1) | uint32_t(8 - row_bytes_log2) << 30;
    return (address & 0x3ffff) >> 4 | next_columns << 12 | uint64_t(high) << 32;
}

DEVICE bool is_mapped(const clf_band_input &in) { return in.tensor.move_bytes == 16; }

// A lane's share of copying a band's panels. What lies outside the tensor becomes zeros. So do the
// channels past a bundle's last, unless TMA brings them.
template <bool Planes> struct Copier {
    const clf_band_input &in;
    const uint16_t *tensor;
    Place at;
    int lanes_log2, lane; // of the piece
    uint32_t to;

    DEVICE Copier(const clf_band_input &in, const uint16_t *tensor, const clf_band_order &order,
                  const Band &band)
        : in(in), tensor(tensor), lanes_log2(order.width_log2 - 1),
          lane(lane_index() & ((1 << lanes_log2) - 1)) {
        int piece = lane_index() >> lanes_log2;
        at = place_of(order, band, piece);
        at.depth = at.depth * in.step[0] + in.first[0];
        at.column = at.column * in.step[2] + in.first[2];
        to = piece * in.piece_bytes;
    }

    // A loading warp is bound by its instructions, and the commonest round needs few.
    DEVICE void copy_whole_round(const uint16_t *from, uint32_t stride, uint32_t piece,
                                 uint32_t is_wanted) const {
        uint32_t bytes = is_wanted ? 2 * stride : 0; // so that it stays in a lane's own register
#pragma unroll
        for (int line = 0; line < 8; line++, piece += in.line_bytes) {
            uint32_t place = swizzle(piece, in.swizzle);
#pragma unroll
            for (int further = 0; further < PANEL; further += 8, place += 8 * in.line_bytes)
                copy_word_async(
                    place,
                    reinterpret_cast<const uint32_t *>(reinterpret_cast<const char *>(from) +
                                                       uint64_t(bytes) * (line + further)),
                    0, is_wanted);
        }
    }

    template <bool Words>
    DEVICE void copy_round(const clf_band_round &round, const uint16_t *from, uint32_t piece,
                           uint32_t channels, uint32_t columns) const {
        const clf_tc_strides &s = in.tensor.strides;
        int along = round.first + (lane & ((1 << round.words_log2) - 1)) * round.step;
        int line = lane >> round.words_log2, apart = 1 << (lanes_log2 - round.words_log2);
        uint32_t first = along + Planes * at.column, length = Planes ? columns : channels;
        uint32_t across = Planes ? 0 : at.column, lines = Planes ? channels : columns;
        uint32_t low_lines = first < length ? lines : 0,
                 high_lines = first + 1 < length ? lines : 0;
        int64_t stride = Planes ? s.channel : s.axis[2];
        from += along + line * stride;
        piece += 2 * along + line * in.line_bytes;
        across += line;
        stride *= apart;
        // A piece has room for the line that a last turn may pass its own by.
        int turns = (in.lines + apart - 1) >> (lanes_log2 - round.words_log2),
            step = apart * in.line_bytes;
        if (Words && Planes && turns == PANEL && lines >= PANEL && stride < 1 << 26) {
            copy_whole_round(from, stride, piece, low_lines);
        } else if constexpr (Words) {
#pragma unroll 4
            for (; turns > 0; turns--, across += apart, piece += step) {
                copy_word_async(swizzle(piece, in.swizzle),
                                reinterpret_cast<const uint32_t *>(from), 0, across < low_lines);
                from += stride;
            }
        } else {
            constexpr int AT_ONCE = 12;
#pragma unroll 1
            for (; turns > 0; turns -= AT_ONCE) {
                uint16_t low[AT_ONCE], high[AT_ONCE];
#pragma unroll
                for (int i = 0; i < AT_ONCE; i++, across += apart) {
                    low[i] = i < turns && across < low_lines ? __ldg(from) : 0;
                    high[i] = i < turns && across < high_lines ? __ldg(from + 1) : 0;
                    from += stride;
                }
#pragma unroll
                for (int i = 0; i < AT_ONCE; i++, piece += step)
                    if (i < turns)
                        shared_value<uint32_t>(swizzle(piece, in.swizzle)) =
                            low[i] | uint32_t(high[i]) << 16;
            }
        }
    }

    // `channels` are those that the bundle has from `channel` on. It arrives on `barrier` once.
    DEVICE void copy(uint32_t panel, int channel, int channels, int depth_tap, int row,
                     uint32_t barrier) const {
        const clf_band_tensor &t = in.tensor;
        int depth = at.depth + depth_tap * in.depth_dilation;
        if (!is_mapped(in)) {
            const uint16_t *from = tensor + offset_in(t, at.image, channel, depth, row, at.column);
            int columns = uint32_t(depth) < t.size[0] && uint32_t(row) < t.size[1] ? t.size[2] : 0;
#pragma unroll 1
            for (int i = 0; i < in.rounds; i++)
                if (t.move_bytes == 4)
                    copy_round<true>(in.round[i], from, panel + to, max(channels, 0), columns);
                else
                    copy_round<false>(in.round[i], from, panel + to, max(channels, 0), columns);
            barrier_arrive(barrier, t.move_bytes == 4);
        } else if (lane == 0) {
            barrier_expect(barrier, in.box_bytes);
            load_box(panel + to, in.map, barrier, Planes ? at.column : channel,
                     Planes ? channel : at.column, row, depth, at.image);
        } else {
            barrier_arrive(barrier);
        }
        __syncwarp();
    }
};
