// How a thread of band_forward.cu writes its results: straight from its registers. The weights are
// so ordered that it holds eight neighbouring filters of every 32, at two positions.
#pragma once

#include "gpu/nvidia/kernels/band.cuh"
#include "gpu/nvidia/kernels/epilogue.cuh"

using E = Element<MATH>;

constexpr int UNIT = 8;

// What a block computes.
struct Tile {
    const uint16_t *x, *w, *residual;
    uint16_t *y;
    int first_channel, channels, first_filter,
        filters; // filters: from the first to the end of the bundle
};

DEVICE int column_of_filter(int filter) {
    return (filter & ~31) + filter % 8 / 2 * 8 + filter % 32 / 8 * 2 + filter % 2;
}

// Of the 64 that its warpgroup multiplies. With planes the second is the next, and else 8 further.
template <bool Planes> DEVICE int first_position() {
    return threadIdx.x / 32 % 4 * 16 + lane_index() / 4 * (Planes ? 2 : 1);
}

template <bool Planes, int Filters, clf_band_mode Mode> struct Output {
    static constexpr int PHASES = Mode == CLF_BAND_SPREAD ? 2 : 1, PIXELS = 2 * PHASES;
    static constexpr int NEXT = Planes ? UNIT : 1;
    using Values = float[PIXELS * UNIT];

    uint16_t *to;
    int row, column, filters;
    float poison = 0; // NaN once a sum was not finite

    static DEVICE int column_of(int pixel) {
        return Planes ? pixel : pixel / PHASES * 8 * PHASES + pixel % PHASES;
    }

    static DEVICE Place own_place(const clf_band_forward &p, const Band &band) {
        int position = first_position<Planes>(), log2 = p.order.width_log2;
        Place at = place_of(p.order, band, position >> log2);
        at.column = (at.column + (position & ((1 << log2) - 1))) * PHASES + p.first_column;
        return at;
    }

    DEVICE Output(const clf_band_forward &p, const Tile &tile, const Band &band) {
        Place at = own_place(p, band);
        int filter = lane_index() % 4 * UNIT;
        row = band.top * PHASES + p.first_row;
        column = at.column;
        filters = tile.filters - filter;
        to = tile.y + offset_in(p.y, at.image, tile.first_filter + filter, at.depth, row, column);
    }

    DEVICE bool has(const clf_band_forward &p, int pixel, int filter) const {
        return uint32_t(column + column_of(pixel)) < p.y.size[2] && filter < filters;
    }

    DEVICE uint16_t *address(const clf_band_forward &p, int pixel, int filter) const {
        return to + (Planes ? pixel + filter * p.y.strides.channel
                            : column_of(pixel) * p.y.strides.axis[2] + filter);
    }

    template <int Count> struct alignas(2 * Count) Run {
        std::conditional_t<Count == 1, uint16_t, uint32_t> word[(Count + 1) / 2];
    };

    // Calls `move` with each run of `Count` neighbours in y. In `v` they lie NEXT apart.
    template <int Count, typename Move>
    DEVICE void for_runs_of(const clf_band_forward &p, int first, Values &v, Move move) const {
#pragma unroll
        for (int pixel = 0; pixel < PIXELS; pixel += Planes ? Count : 1)
#pragma unroll
            for (int i = 0; i < UNIT; i += Planes ? 1 : Count)
                move(Run<Count>(), address(p, pixel, first + i), has(p, pixel, first + i),
                     v + pixel * UNIT + i);
    }

    template <typename Move>
    DEVICE void for_runs(const clf_band_forward &p, int first, Values &v, Move move) const {
        constexpr int LONGEST = Planes ? PIXELS : UNIT;
        if (p.y.move_bytes >= 2 * LONGEST)
            for_runs_of<LONGEST>(p, first, v, move);
        else if (LONGEST > 2 && p.y.move_bytes >= 4)
            for_runs_of<2>(p, first, v, move);
        else
            for_runs_of<1>(p, first, v, move);
    }

    DEVICE void add_residual(const clf_band_forward &p, const Tile &tile, int first,
                             Values &v) const {
        for_runs(p, first, v, [&](auto run, const uint16_t *place, bool exists, float *own) {
            constexpr int COUNT = sizeof run / 2;
            if (exists)
                run = *reinterpret_cast<const decltype(run) *>(tile.residual + (place - tile.y));
#pragma unroll
            for (int i = 0; i < COUNT; i++)
                own[i * NEXT] +=
                    p.epilogue.residual_scale * E::widen(run.word[i / 2] >> i % 2 * 16);
        });
    }

    DEVICE void store(const clf_band_forward &p, int first, Values &v) const {
        for_runs(p, first, v, [](auto run, uint16_t *place, bool exists, const float *own) {
            constexpr int COUNT = sizeof run / 2;
#pragma unroll
            for (int i = 0; i < COUNT; i += 2)
                run.word[i / 2] =
                    E::narrow_pair(own[i * NEXT], COUNT > 1 ? own[(i + 1) * NEXT] : 0);
            if (exists)
                store_global(reinterpret_cast<char *>(place), run);
        });
    }

    DEVICE void next_row(const clf_band_forward &p) {
        to += p.y.strides.axis[1];
        row++;
    }

    // Writes the row whose sums are the `Held`th, and moves down.
    template <int Held, int Count>
    DEVICE void write_row(const clf_band_forward &p, const Tile &tile, uint32_t biases,
                          const float (&sums)[PHASES][Count]) {
#pragma unroll
        for (int first = 0; first < Filters; first += PANEL) {
            uint32_t own = biases + 4 * (first + lane_index() % 4 * UNIT);
            float4 low = shared_value<float4>(own), high = shared_value<float4>(own + 16);
            const float bias[] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
            Values v;
#pragma unroll
            for (int i = 0; i < PIXELS * UNIT; i++) {
                int pixel = i / UNIT, filter = i % UNIT;
                float sum = sums[pixel % PHASES][(Held * Filters + first) / 2 + filter / 2 * 4 +
                                                 pixel / PHASES * 2 + filter % 2];
                v[i] = p.epilogue.alpha * sum + bias[filter];
                poison += first + filter == 0 ? 0 * sum : -0.0F;
            }
            if (Mode == CLF_BAND_PLAIN && p.has_residual)
                add_residual(p, tile, first, v);
            activate_briefly(p.epilogue, v);
            if (PHASES == 1 || uint32_t(row) < p.y.size[1])
                store(p, first, v);
        }
        next_row(p);
    }

    // By the formula.
    DEVICE float sum_at(const clf_band_forward &p, const Tile &tile, const Place &at, int pixel,
                        uint32_t filter) const {
        constexpr int STRIDE = Mode == CLF_BAND_STRIDED ? 2 : 1;
        const clf_band_tensor &x = p.x.tensor;
        const uint16_t *w = tile.w + take_digit(filter, p.y.members) * p.w.outer;
        w += filter * p.w.group;
        float sum = 0;
#pragma unroll 1
        for (int tap = 0; tap < p.depth_taps * TAPS * TAPS; tap++) {
            int t[] = {tap / (TAPS * TAPS), tap / TAPS % TAPS, tap % TAPS};
            uint32_t depth = at.depth * p.x.step[0] + t[0] * p.x.depth_dilation - p.pad[0];
            uint32_t down = row * STRIDE + t[1] - p.pad[1];
            uint32_t across = (column + column_of(pixel)) * STRIDE + t[2] - p.pad[2];
            if (depth & p.spreads_depth)
                continue;
            depth >>= p.spreads_depth;
            if (depth >= x.size[0] || down / PHASES >= x.size[1] || across / PHASES >= x.size[2] ||
                (down | across) % PHASES)
                continue;
            const uint16_t *from =
                tile.x + offset_in(x, at.image, tile.first_channel + filter * x.members.value,
                                   depth, down / PHASES, across / PHASES);
#pragma unroll 1
            for (int c = 0; c < x.members.value; c++)
                sum += E::widen(from[c * x.strides.channel]) *
                       E::widen(w[offset_of(p.w, {c, {t[0], t[1], t[2]}})]);
        }
        return sum;
    }

    // A bundle's zeros turn one group's NaN or Inf into NaN in all the others. So a band that met
    // one computes its NaNs again.
    DEVICE void repair(const clf_band_forward &p, const Tile &tile, const Band &band,
                       uint32_t biases) {
        Place at = own_place(p, band);
#pragma unroll 1
        for (int rows = band.rows * PHASES; rows > 0; rows--, next_row(p)) {
#pragma unroll 1
            for (int i = 0; i < PIXELS * Filters / 4 && uint32_t(row) < p.y.size[1]; i++) {
                int pixel = i % PIXELS, filter = i / PIXELS / UNIT * PANEL + i / PIXELS % UNIT;
                if (!has(p, pixel, filter) || !isnan(E::widen(*address(p, pixel, filter))))
                    continue;
                int in_tile = filter + lane_index() % 4 * UNIT;
                float v[] = {p.epilogue.alpha *
                                 sum_at(p, tile, at, pixel, tile.first_filter + in_tile) +
                             shared_value<float>(biases + 4 * in_tile)};
                activate_briefly(p.epilogue, v);
                *address(p, pixel, filter) = E::narrow(v[0]);
            }
        }
    }
};
