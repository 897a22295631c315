// A warp's share of statistics.h. It sums y as stored, since that is what the next norm reads.
#pragma once

#include "gpu/nvidia/kernels/element.cuh"
#include "gpu/nvidia/kernels/statistics.h"
#include "gpu/nvidia/kernels/tile_iterator.cuh"

// Of the differences from one value of the cell, which keeps equal values exact.
struct CellSums {
    float pivot, plain, squares;

    // Keeps the second if the lane has that bit, else the first, and adds its partner's like one.
    static DEVICE CellSums joined(const CellSums &first, const CellSums &second, uint32_t lane,
                                  int bit) {
        CellSums kept = lane & bit ? second : first, given = lane & bit ? first : second;
        return {kept.pivot, kept.plain + __shfl_sync(ALL_LANES, given.plain, lane ^ bit),
                kept.squares + __shfl_sync(ALL_LANES, given.squares, lane ^ bit)};
    }
};

struct NoStatistics {
    template <typename... Unused> DEVICE NoStatistics(const Unused &...) {}
    static DEVICE bool are_wanted() { return false; }
    template <int Octets> static DEVICE CellSums sum(const float *) { return {}; }
    template <int Octets, int Count> static DEVICE void store(CellSums (&)[Count], int) {}
};

// Results come in runs of two or four octets of channels, in the order of the products.
template <clf_tc_math Math, int Fragments> struct WarpStatistics {
    using E = Element<Math>;
    static constexpr int PIXELS = 16 * Fragments, ROWS = 2 * Fragments;

    const clf_tc_forward &p;
    const clf_partials &partials;
    const Tile &tile;
    int warp;

    template <typename Work>
    DEVICE WarpStatistics(const Work &work, const Tile &tile, int warp)
        : p(work.p), partials(work.partials()), tile(tile), warp(warp) {}

    DEVICE bool are_wanted() const { return partials.moments; }

    static DEVICE float2 stored(const float *pair) {
        uint32_t bits = E::narrow_pair(pair[0], pair[1]);
        return E::wide ? float2{pair[0], pair[1]} : float2{E::widen(bits), E::widen(bits >> 16)};
    }

    // Of a lane's two channels in an octet, whose rows lie `pitch` apart.
    static DEVICE CellSums own_sums(const float *pair, int pitch, uint32_t pivot_lane) {
        CellSums s = {__shfl_sync(ALL_LANES, stored(pair).x, pivot_lane)};
#pragma unroll
        for (int row = 0; row < ROWS; row++) {
            float2 values = stored(pair + row * pitch);
            float low = values.x - s.pivot, high = values.y - s.pivot;
            s.plain = (row ? s.plain + low : low) + high;
            s.squares = high * high + (row ? low * low + s.squares : low * low);
        }
        return s;
    }

    // Lane i gets a share of the sums of the run's pair of channels i % (4 * Octets).
    template <int Octets> DEVICE CellSums sum(const float *v) const {
        uint32_t lane = fresh_lane_index(), pivot_lane = lane & partials.cell_starts;
        auto two_octets = [&](const float *first) {
            return CellSums::joined(own_sums(first, 2 * Octets, pivot_lane),
                                    own_sums(first + 2, 2 * Octets, pivot_lane), lane, 4);
        };
        CellSums s = two_octets(v);
        return Octets == 4 ? CellSums::joined(s, two_octets(v + 4), lane, 8) : s;
    }

    // Takes those of consecutive runs together, so that their shuffles overlap.
    template <int Octets, int Count> DEVICE void store(CellSums (&runs)[Count], int channel) const {
        uint32_t lane = fresh_lane_index(), position = tile.first_position + warp * PIXELS;
        if (!lies_in_y(p.in.order, position))
            return;
#pragma unroll
        for (int bit = 16; bit > 0; bit /= 2)
            if (bit >= 4 * Octets || (bit < 4 && !(bit & partials.cell_starts)))
#pragma unroll
                for (CellSums &s : runs)
                    s = CellSums::joined(s, s, lane, bit);
        if (lane >= 4 * Octets || lane % 4 & ~partials.cell_starts)
            return;
        channel += 2 * lane;
        float2 *to = reinterpret_cast<float2 *>(partials.moments) +
                     position / PIXELS * partials.cells +
                     ((tile.group * p.out_channels + channel) >> partials.cell_log2);
#pragma unroll
        for (int i = 0; i < Count; i++) {
            float rest = runs[i].plain * partials.share;
            if (channel + 8 * Octets * i < p.out_channels)
                to[8 * Octets * i >> partials.cell_log2] = {runs[i].pivot + rest,
                                                            runs[i].squares - rest * runs[i].plain};
        }
    }
};
