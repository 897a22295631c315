// The weight gradient of band.h. Compiled once for each 16-bit MATH.
#include "gpu/nvidia/kernels/band_sums.cuh"

// Step i of a band brings its row i of x, and the row of dy whose first taps read that.
template <int Stride> DEVICE int steps_in(const Band &band) {
    return (band.rows - 1) * Stride + TAPS;
}

template <int Stride> DEVICE bool brings_dy(const Band &band, int step) {
    return uint32_t(step) % Stride == 0 && uint32_t(step) / Stride < band.rows;
}

template <int Stride> DEVICE bool brings_x(const clf_band_gradient &p, const Band &band, int step) {
    return uint32_t(band.top * Stride + p.x.first[1] + step) < p.x.tensor.size[1];
}

template <bool Planes, int Filters, int Stride, bool IsX>
DEVICE void produce(const clf_band_gradient &p, const Tile &tile, const uint16_t *tensor,
                    int channel, int depth_tap, uint32_t panel, int stage_bytes, Ring ring) {
    const clf_band_input &in = IsX ? p.x : p.dy;
    int channels = channels_in(in.tensor, tile.bundle) - channel;
    channel += tile.bundle * in.tensor.bundle_channels;
    for (Band band(p.order, tile.split); band.advance(p.order);) {
        Copier<Planes> copier(in, tensor, p.order, band);
#pragma unroll 1
        for (int step = 0; step < steps_in<Stride>(band); step++, ring.advance(p.stages)) {
            bool brings = IsX ? brings_x<Stride>(p, band, step) : brings_dy<Stride>(band, step);
            int row = band.top * in.step[1] + in.first[1] + (IsX ? step : step / Stride);
            ring.await_empty();
#pragma unroll 1
            for (int again = 0; again <= (!IsX && CLF_BAND_JOINS_ROWS(Filters, Stride)); again++) {
                if (brings && (!again || ring.stage < 2))
                    copier.copy(panel + (ring.stage + again * p.stages) * stage_bytes, channel,
                                channels, depth_tap, row, ring.full());
                else
                    barrier_arrive(ring.full());
            }
        }
    }
    await_copies();
}

// Reads a share, 16 positions at a time, as wgmma's first operand.
template <bool Planes, int Stride> struct Reader;

// A tap across is another address.
template <int Stride> struct Reader<false, Stride> {
    uint32_t from;

    DEVICE void aim(const clf_band_input &in, int panel, int channel, int tap) {
        int lane = lane_index(), column = (lane / 16 * 8 + lane % 8) * Stride + tap;
        from = panel * in.panel_bytes +
               swizzle(column * CLF_BAND_PIXEL_BYTES + 2 * (channel + (lane & 8)), in.swizzle);
    }

    DEVICE void read(const clf_band_input &, uint32_t start, uint32_t (&a)[4]) const {
        load_matrices_transposed(start + from, a);
    }
};

// A pair of positions takes its pixels from two neighbouring words.
template <int Stride> struct Reader<true, Stride> {
    static constexpr uint32_t UNSHIFTED = 0x3210;
    uint32_t rows, words, choice;

    DEVICE void aim(const clf_band_input &in, int panel, int channel, int tap) {
        int lane = lane_index(), shift = tap - in.pad;
        uint32_t start = panel * in.panel_bytes + channel * in.line_bytes + 2 * CLF_BAND_MARGIN;
        rows = start + lane % 16 * in.line_bytes + lane / 16 * 16;
        words = start + lane / 4 * in.line_bytes + lane % 4 * 4 * Stride;
        if constexpr (Stride == 1) {
            words += shift < 0 ? -4 : 4;
            choice = shift == 0 ? UNSHIFTED : shift == -1 ? 0x1076 : shift == 1 ? 0x5432 : 0x7654;
        } else {
            words += 2 * (shift & ~1);
            choice = shift & 1 ? 0x7632 : 0x5410;
        }
    }

    DEVICE void read(const clf_band_input &in, uint32_t start, uint32_t (&a)[4]) const {
        if constexpr (Stride == 1)
            load_matrices(start + rows, a);
#pragma unroll
        for (int i = 0; i < 4; i++) {
            uint32_t at = start + words + i % 2 * 8 * in.line_bytes + i / 2 * 16 * Stride;
            if constexpr (Stride == 1)
                a[i] =
                    __byte_perm(a[i], choice == UNSHIFTED ? 0 : shared_value<uint32_t>(at), choice);
            else
                a[i] =
                    __byte_perm(shared_value<uint32_t>(at), shared_value<uint32_t>(at + 4), choice);
        }
    }
};

// A byte for each 16 positions: how many of them lie past dy's last column.
DEVICE uint32_t missing_columns(const clf_band_gradient &p, const Band &band) {
    uint32_t missing = 0;
#pragma unroll 1
    for (int q = 0, log2 = p.order.width_log2; q < 4; q++) {
        int end =
            place_of(p.order, band, 16 * q >> log2).column + (16 * q & ((1 << log2) - 1)) + 16;
        missing |= min(max(end - p.dy.tensor.size[2], 0), 16) << 8 * q;
    }
    return computed_once(missing);
}

// Past dy's last column, its zeros would pass on a NaN or Inf that no output reads.
DEVICE void clear_past(int columns, uint32_t (&a)[4]) {
#pragma unroll
    for (int i = 0; i < 4; i++) {
        int left = columns - i / 2 * 8 - lane_index() % 4 * 2;
        a[i] &= left > 1 ? 0xffffffff : left > 0 ? 0xffff : 0;
    }
}

// A row of x, and the stages of the rows of dy that it meets, from the oldest on.
template <bool Planes, int Filters, int Stride> struct Step {
    static constexpr bool JOINS = CLF_BAND_JOINS_ROWS(Filters, Stride);
    using Sums = float[TAPS * Filters / 2]; // in the order of those rows

    const clf_band_gradient &p;
    uint32_t shared, missing;
    int stages[TAPS];

    template <int Count>
    DEVICE void read(const Reader<Planes, Stride> &reader, int first,
                     uint32_t (&a)[Count][4]) const {
        uint32_t x = shared + p.x_offset + stages[TAPS - 1] * p.tile_panels * p.x.panel_bytes;
#pragma unroll
        for (int q = 0; q < Count; q++)
            reader.read(p.x, x + p.x_quarter[first + q], a[q]);
        if (missing) {
#pragma unroll
            for (int q = 0; q < Count; q++)
                clear_past(16 - (missing >> 8 * (first + q) & 255), a[q]);
        }
    }

    template <int Rows, int Count>
    DEVICE void multiply(int row, int first, uint32_t (&a)[Count][4], float *sums) const {
        uint32_t dy = shared + stages[row] * (Filters / PANEL) * p.dy.panel_bytes;
        uint64_t rows = Planes ? descriptor_of(dy, p.order.width_log2 + 1)
                               : descriptor_of(dy, 6, CLF_BAND_POSITIONS * CLF_BAND_PIXEL_BYTES);
        wgmma_fence();
#pragma unroll
        for (int q = 0; q < Count; q++)
            wgmma<MATH, Rows * Filters, !Planes>(sums, a[q],
                                                 rows + uint32_t(p.dy_quarter[first + q]) / 16);
        wgmma_commit();
    }

    // ptxas serialises instructions that take the same registers at different widths.
    template <int Count>
    DEVICE void add_apart(int row, int first, uint32_t (&a)[Count][4], float *sums) const {
        float apart[1][Filters / 2] = {};
        Wgmma<>::pin(apart);
        multiply<1>(row, first, a, apart[0]);
        wgmma_wait<0>();
        Wgmma<>::pin(apart);
#pragma unroll
        for (int i = 0; i < Filters / 2; i++)
            sums[i] += apart[0][i];
    }

    // Near a band's ends it takes `Count` quarters of the positions at a time.
    template <int Count>
    DEVICE void add(const Reader<Planes, Stride> &reader, const Band &band, int step,
                    Sums &sums) const {
        if constexpr (JOINS) {
            if (step >= 2 && step < band.rows) {
                uint32_t a[4][4];
                read(reader, 0, a);
                multiply<TAPS>(0, 0, a, sums);
                return wgmma_wait<0>();
            }
        }
#pragma unroll
        for (int first = 0; first < 4; first += Count) {
            uint32_t a[Count][4];
            read(reader, first, a);
#pragma unroll
            for (int row = 0; row < TAPS; row++) {
                if (!brings_dy<Stride>(band, step - 2 + row))
                    continue;
                if constexpr (JOINS)
                    add_apart(row, first, a, sums + row * Filters / 2);
                else
                    multiply<1>(row, first, a, sums + row * Filters / 2);
            }
            wgmma_wait<0>();
        }
    }
};

template <bool Planes, int Filters, int Stride, int Sets>
DEVICE void consume(const clf_band_gradient &p, const Tile &tile, float *partial, uint32_t shared,
                    Ring ring) {
    int warp = warp_index();
    Reader<Planes, Stride> reader[Sets];
#pragma unroll
    for (int set = 0; set < Sets; set++) {
        int share = min(warp + set * CLF_BAND_WARPS, tile.shares - 1);
        reader[set].aim(p.x, panel_of(p, share), channel_of(p, share), share % TAPS);
    }
    float sums[Sets][TAPS * Filters / 2] = {};
    Wgmma<>::pin(sums);
    int older = -1, old = -1; // the stages of the last two steps
    for (Band band(p.order, tile.split); band.advance(p.order);) {
        uint32_t missing = missing_columns(p, band);
#pragma unroll 1
        for (int step = 0; step < steps_in<Stride>(band); step++) {
            ring.await_full();
            if (brings_x<Stride>(p, band, step)) {
                Step<Planes, Filters, Stride> own = {p, shared, missing, {older, old, ring.stage}};
                if (!is_mapped(p.dy))
                    fence_async_proxy();
#pragma unroll
                for (int set = 0; set < Sets; set++) {
                    own.template add<own.JOINS ? 4 / Sets : 4>(reader[set], band, step, sums[set]);
                    Wgmma<>::pin(sums);
                }
            }
            if (older >= 0)
                barrier_arrive(Ring{ring.barriers, older}.empty());
            older = old;
            old = ring.stage;
            ring.advance(p.stages);
        }
    }
    if (p.finishes)
        sync_first_threads<32 * CLF_BAND_WARPS>();
#pragma unroll
    for (int set = 0; set < Sets; set++) {
        int share = warp + set * CLF_BAND_WARPS;
        if (share < tile.shares && p.finishes)
            stage_weights<Filters>(p, share, shared, sums[set]);
        else if (share < tile.shares)
            write_sums<Filters>(p, tile, share, partial, sums[set]);
    }
}

template <bool Planes, int Filters, int Stride>
DEVICE void sum_bands(const uint16_t *x, const uint16_t *dy, float *partial, uint16_t *dw,
                      const clf_band_gradient &p) {
    constexpr int DY_PANELS = Filters / PANEL, WARPS = CLF_BAND_WARPS;
    uint32_t shared = computed_once(shared_memory());
    Tile tile = tile_of_block<Filters>(p);
    Ring ring = {shared + p.barrier_offset};
    if (threadIdx.x < p.stages) {
        barrier_init(ring.barriers + 16 * threadIdx.x,
                     32 * (DY_PANELS + CLF_BAND_JOINS_ROWS(Filters, Stride) + tile.panels));
        barrier_init(ring.barriers + 16 * threadIdx.x + 8, 32 * min((tile.shares + 3) & ~3, WARPS));
    }
    fence_async_proxy();
    __syncthreads();
    await_previous_kernel();
    int warp = warp_index();
    if (warp < WARPS) {
        raise_registers<152>();
        if (Filters == 32 && WARPS + (warp & ~3) < tile.shares)
            consume<Planes, Filters, Stride, 64 / Filters>(p, tile, partial, shared, ring);
        else if ((warp & ~3) < tile.shares)
            consume<Planes, Filters, Stride, 1>(p, tile, partial, shared, ring);
        else if (p.finishes)
            sync_first_threads<32 * WARPS>();
        if (p.finishes) {
            sync_first_threads<32 * WARPS>();
            write_weights<Filters>(p, tile, shared, dw);
        }
    } else {
        lower_registers<56>();
        int own = warp - WARPS, panel = own - DY_PANELS;
        auto [depth_tap, channel] = panel_at(p, tile.first_panel + max(panel, 0));
        if (panel < 0)
            produce<Planes, Filters, Stride, false>(p, tile, dy, tile.first_filter + own * PANEL, 0,
                                                    shared + own * p.dy.panel_bytes,
                                                    DY_PANELS * p.dy.panel_bytes, ring);
        else if (panel < tile.panels)
            produce<Planes, Filters, Stride, true>(p, tile, x, channel, depth_tap,
                                                   shared + p.x_offset + panel * p.x.panel_bytes,
                                                   p.tile_panels * p.x.panel_bytes, ring);
    }
}

#define KERNEL(name, planes, filters, stride)                                                      \
    extern "C" __global__ __launch_bounds__(CLF_BAND_THREADS, 1) void name(                        \
        const uint16_t *x, const uint16_t *dy, float *partial, uint16_t *dw,                       \
        const __grid_constant__ clf_band_gradient p) {                                             \
        sum_bands<planes, filters, stride>(x, dy, partial, dw, p);                                 \
    }

#define KERNELS(name, filters, stride)                                                             \
    KERNEL(sum_##name##_##filters##_pixels, false, filters, stride)                                \
    KERNEL(sum_##name##_##filters##_planes, true, filters, stride)

KERNELS(plain, 32, 1)
KERNELS(plain, 64, 1)
KERNELS(strided, 32, 2)
KERNELS(strided, 64, 2)
