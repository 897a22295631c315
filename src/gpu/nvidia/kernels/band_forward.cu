// The forward pass and backward-data of band.h. Compiled once for each 16-bit MATH.
#include "gpu/nvidia/kernels/band_output.cuh"
#include "gpu/nvidia/kernels/hopper_wide.cuh"

// 16 channels at each tap across, as wgmma's first operand.
using Fragments = uint32_t[TAPS][4];

template <bool Planes, clf_band_mode Mode> struct Reader;

// A tap across is another address.
template <clf_band_mode Mode> struct Reader<false, Mode> {
    static constexpr int STRIDE = Mode == CLF_BAND_STRIDED ? 2 : 1;
    uint32_t from[TAPS];

    DEVICE explicit Reader(const clf_band_forward &p) {
        int position = threadIdx.x / 32 % 4 * 16 + lane_index() % 16, log2 = p.order.width_log2;
        uint32_t start = (position >> log2) * p.x.piece_bytes + lane_index() / 16 * 16;
        int column = (position & ((1 << log2) - 1)) * STRIDE;
#pragma unroll
        for (int tap = 0; tap < TAPS; tap++)
            from[tap] = swizzle(start + (column + tap) * CLF_BAND_PIXEL_BYTES, p.x.swizzle);
    }

    DEVICE void read(const clf_band_forward &, uint32_t panel, int half, Fragments &a) const {
#pragma unroll
        for (int tap = 0; tap < TAPS; tap++)
            load_matrices((panel + from[Mode == CLF_BAND_SPREAD ? max(tap, 1) : tap]) ^ 32 * half,
                          a[tap]);
    }
};

// A lane reads three pairs of pixels from each of four channels, and pairs the channels instead.
template <clf_band_mode Mode> struct Reader<true, Mode> {
    static constexpr int STRIDE = Mode == CLF_BAND_STRIDED ? 2 : 1;
    uint32_t from;

    DEVICE explicit Reader(const clf_band_forward &p) {
        int position = first_position<true>(), log2 = p.order.width_log2;
        from = (position >> log2) * p.x.piece_bytes + lane_index() % 4 * 2 * p.x.line_bytes +
               2 * (CLF_BAND_MARGIN + (position & ((1 << log2) - 1)) * STRIDE);
    }

    static DEVICE void read_pairs(uint32_t middle, uint32_t (&pair)[3]) {
        pair[0] = shared_value<uint32_t>(middle - 4);
        if constexpr (STRIDE == 2) {
            uint2 both = shared_value<uint2>(middle);
            pair[1] = both.x, pair[2] = both.y;
        } else {
            pair[1] = shared_value<uint32_t>(middle);
            pair[2] = shared_value<uint32_t>(middle + 4);
        }
    }

    DEVICE void read(const clf_band_forward &p, uint32_t panel, int half, Fragments &a) const {
        constexpr uint32_t LOW_HALVES = 0x5410, HIGH_HALVES = 0x7632;
#pragma unroll
        for (int eighth = 0; eighth < 2; eighth++) {
            uint32_t line = panel + from + (16 * half + 8 * eighth) * p.x.line_bytes;
            uint32_t even[3], odd[3];
            read_pairs(line, even);
            read_pairs(line + p.x.line_bytes, odd);
#pragma unroll
            for (int i = 0; i < 2 * TAPS; i++) {
                int tap = Mode == CLF_BAND_SPREAD ? max(i / 2, 1) : i / 2;
                int pixel = 1 + tap + i % 2 * STRIDE;
                a[i / 2][2 * eighth + i % 2] = __byte_perm(even[pixel / 2], odd[pixel / 2],
                                                           pixel % 2 ? HIGH_HALVES : LOW_HALVES);
            }
        }
    }
};

// The rows of x that a band reads, whether the image has them or not.
template <clf_band_mode Mode> DEVICE int rows_read(const Band &band) {
    return Mode == CLF_BAND_STRIDED ? 2 * band.rows + 1 : band.rows + (Mode == CLF_BAND_PLAIN) + 1;
}

// The taps in depth that reach a band. When spread, they are the even or the odd ones.
template <clf_band_mode Mode> struct DepthTaps {
    int are_odd = 0, count;

    DEVICE DepthTaps(const clf_band_forward &p, const Band &band) : count(p.depth_taps) {
        if (Mode == CLF_BAND_SPREAD && p.spreads_depth) {
            are_odd = computed_once((place_of(p.order, band, 0).depth - p.pad[0]) & 1);
            count = (count + 1 - are_odd) / 2;
        }
    }

    // In the weights, where the odd ones come last.
    DEVICE int first(const clf_band_forward &p) const { return are_odd ? p.depth_taps - count : 0; }
};

template <bool Planes, clf_band_mode Mode>
DEVICE void produce(const clf_band_forward &p, const Tile &tile, Band band, uint32_t stages,
                    Ring ring) {
    while (band.advance(p.order)) {
        Copier<Planes> copier(p.x, tile.x, p.order, band);
        DepthTaps<Mode> taps(p, band);
        copier.at.depth = (copier.at.depth + taps.are_odd) >> p.spreads_depth;
        int row = band.top * p.x.step[1] + p.x.first[1], depth_tap = 0, channel = 0;
#pragma unroll 1
        for (int end = row + rows_read<Mode>(band); row < end; ring.advance(p.stages)) {
            ring.await_empty();
            copier.copy(stages + ring.stage * p.x.panel_bytes, tile.first_channel + channel,
                        tile.channels - channel, depth_tap, row, ring.full());
            if ((channel += PANEL) < p.x.tensor.bundle_channels)
                continue;
            channel = 0;
            depth_tap = depth_tap + 1 < taps.count ? depth_tap + 1 : 0;
            row += depth_tap == 0;
        }
    }
    await_copies();
}

// For each panel and tap across there is a matrix. Its rows are the filters for each row of taps,
// from the one that finishes an output to the one that starts it.
template <int Filters, clf_band_mode Mode>
DEVICE void load_weights(const clf_band_forward &p, const Tile &tile, uint32_t shared) {
    constexpr int AT_ONCE = 6, THREADS = 32 * CLF_BAND_WARPS,
                  ROWS_BYTES = Filters * CLF_BAND_PIXEL_BYTES;
    int count = p.depth_taps * p.channel_blocks.value * PANEL * Filters;
#pragma unroll 1
    for (int first = threadIdx.x; first < count; first += AT_ONCE * THREADS) {
        uint16_t taps[AT_ONCE][TAPS * TAPS];
        uint32_t to[AT_ONCE];
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++) {
            uint32_t index = first + i * THREADS, panel = index / (PANEL * Filters);
            uint32_t channel = p.filters_are_nearer ? index / Filters % PANEL : index % PANEL;
            uint32_t filter = p.filters_are_nearer ? index % Filters : index / PANEL % Filters;
            to[i] = swizzle(shared + panel * TAPS * TAPS * ROWS_BYTES +
                                column_of_filter(filter) * CLF_BAND_PIXEL_BYTES + 2 * channel,
                            0x30);
            channel += take_digit(panel, p.channel_blocks) * PANEL;
            if (uint32_t even = (p.depth_taps + 1) / 2; Mode == CLF_BAND_SPREAD && p.spreads_depth)
                panel = panel < even ? 2 * panel : 2 * (panel - even) + 1;
            bool exists = index < count && filter < tile.filters;
            filter += tile.first_filter;
            const uint16_t *from = tile.w + panel * p.w.axis[0] +
                                   take_digit(channel, p.x.tensor.members) * p.w.channel +
                                   take_digit(filter, p.y.members) * p.w.outer;
            from += filter * p.w.group;
#pragma unroll
            for (int tap = 0; tap < TAPS * TAPS; tap++)
                taps[i][tap] =
                    exists && channel == filter
                        ? __ldg(from + tap / TAPS * p.w.axis[1] + tap % TAPS * p.w.axis[2])
                        : 0;
        }
#pragma unroll
        for (int i = 0; i < AT_ONCE * TAPS * TAPS; i++) {
            int own = i / (TAPS * TAPS), down = i / TAPS % TAPS, across = i % TAPS;
            int held = Mode == CLF_BAND_STRIDED ? (down + 1) % TAPS : TAPS - 1 - down;
            if (first + own * THREADS < count)
                shared_value<uint16_t>(to[own] + (across * TAPS + held) * ROWS_BYTES) =
                    taps[own][i % (TAPS * TAPS)];
        }
    }
}

template <bool Planes, int Filters, clf_band_mode Mode> struct Warpgroup {
    using Out = Output<Planes, Filters, Mode>;
    static constexpr int HELD = Mode == CLF_BAND_STRIDED ? 2 : TAPS, ROW_SUMS = Filters / 2;
    static constexpr int MATRIX = TAPS * Filters * CLF_BAND_PIXEL_BYTES / 16;
    using Sums = float[Out::PHASES][HELD * ROW_SUMS];

    const clf_band_forward &p;
    uint32_t shared, stages;
    Reader<Planes, Mode> reader;
    Ring ring;

    template <int Width> static DEVICE void multiply(Fragments &a, uint64_t weights, Sums &sums) {
        wgmma_fence();
#pragma unroll
        for (int tap = 0; tap < TAPS; tap++)
            wide_wgmma<MATH, Width>(sums[Mode == CLF_BAND_SPREAD && tap != 1], a[tap],
                                    weights + tap * MATRIX);
        wgmma_commit();
    }

    // Adds a row of x to the first `Count` rows of sums, with the weights' rows from `First` on.
    template <int First, int Count> DEVICE void add_row(const DepthTaps<Mode> &taps, Sums &sums) {
        uint64_t weights = descriptor_of(shared + First * Filters * CLF_BAND_PIXEL_BYTES, 6);
        weights += taps.first(p) * p.channel_blocks.value * TAPS * MATRIX;
        int panels = taps.count * p.channel_blocks.value, channels = 0;
#pragma unroll 1
        do {
            uint32_t panel = stages + ring.stage * p.x.panel_bytes;
            channels = channels > PANEL ? channels - PANEL : p.x.tensor.bundle_channels;
            Fragments low, high;
            ring.await_full();
            reader.read(p, panel, 0, low);
            multiply<Count * Filters>(low, weights, sums);
            if (channels > PANEL / 2) {
                reader.read(p, panel, 1, high);
                multiply<Count * Filters>(high, weights + 2, sums);
            }
            barrier_arrive(ring.empty());
            ring.advance(p.stages);
            weights += TAPS * MATRIX;
            wgmma_wait<0>();
            Wgmma<>::pin(sums);
        } while (--panels > 0);
    }

    static DEVICE void drop_finished(Sums &sums) {
        constexpr int DROPPED = Out::PHASES * ROW_SUMS;
#pragma unroll
        for (auto &phase : sums)
#pragma unroll
            for (int i = 0; i < HELD * ROW_SUMS; i++)
                phase[i] = i + DROPPED < HELD * ROW_SUMS ? phase[i + DROPPED] : 0;
        Wgmma<>::pin(sums);
    }

    DEVICE void run(const Tile &tile, const Band &band) {
        uint32_t biases = shared + p.bias_offset;
        DepthTaps<Mode> taps(p, band);
        Out out(p, tile, band);
        Sums sums = {};
        Wgmma<>::pin(sums);
#pragma unroll 1
        for (int row = Mode == CLF_BAND_PLAIN ? -2 : -1;;) {
            add_row<0, HELD>(taps, sums);
            if (row >= 0) {
                out.template write_row<0>(p, tile, biases, sums);
                if constexpr (Mode == CLF_BAND_SPREAD)
                    out.template write_row<1>(p, tile, biases, sums);
            }
            if (++row == band.rows)
                break;
            drop_finished(sums);
            if constexpr (Mode == CLF_BAND_STRIDED)
                add_row<2, 1>(taps, sums);
        }
        if (p.y.members.value < p.y.all_channels && isnan(out.poison))
            Out(p, tile, band).repair(p, tile, band, biases);
        __syncwarp();
    }
};

template <bool Planes, int Filters, clf_band_mode Mode>
DEVICE void convolve(const uint16_t *x, const uint16_t *w, uint16_t *y, const uint16_t *bias,
                     const uint16_t *residual, const clf_band_forward &p) {
    uint32_t shared = computed_once(shared_memory()), share = blockIdx.x;
    int first_filter = take_digit(share, p.filter_tiles) * Filters;
    int bundle = take_digit(share, p.bundles), warp = warp_index();
    Tile tile = {x,
                 w + bundle * p.bundle_groups * p.w.group,
                 residual,
                 y + bundle * p.y.bundle_channels * p.y.strides.channel,
                 bundle * p.x.tensor.bundle_channels,
                 channels_in(p.x.tensor, bundle),
                 first_filter,
                 channels_in(p.y, bundle) - first_filter};
    if (threadIdx.x < 2 * CLF_BAND_WARPGROUPS * p.stages)
        barrier_init(shared + p.barrier_offset + 8 * threadIdx.x, threadIdx.x % 2 ? 128 : 32);
    // The lines that nothing fills meet zero weights, and must not hold a NaN.
    for (int at = p.stage_offset + 16 * threadIdx.x;
         Planes && p.x.lines < PANEL && at < p.bias_offset; at += 16 * CLF_BAND_THREADS)
        store_shared(shared + at, make_uint4(0, 0, 0, 0));
    fence_async_proxy();
    __syncthreads();
    await_previous_kernel();

    int warpgroup = warp < CLF_BAND_WARPS ? warp / 4 : warp - CLF_BAND_WARPS;
    Ring ring = {shared + p.barrier_offset + warpgroup * p.stages * 16};
    uint32_t stages = shared + p.stage_offset + warpgroup * p.stages * p.x.panel_bytes;
    Band band(p.order, warpgroup * p.shares + share);
    if (warp < CLF_BAND_WARPS) {
        raise_registers<152>();
        if (int filter = threadIdx.x; filter < Filters)
            shared_value<float>(shared + p.bias_offset + 4 * filter) =
                bias && filter < tile.filters
                    ? E::widen(bias[bundle * p.y.bundle_channels + first_filter + filter])
                    : 0;
        load_weights<Filters, Mode>(p, tile, shared);
        fence_async_proxy();
        sync_first_threads<32 * CLF_BAND_WARPS>();
        Warpgroup<Planes, Filters, Mode> own = {p, shared, stages, Reader<Planes, Mode>(p), ring};
        while (band.advance(p.order))
            own.run(tile, band);
    } else {
        lower_registers<56>();
        if (warpgroup < CLF_BAND_WARPGROUPS)
            produce<Planes, Mode>(p, tile, band, stages, ring);
    }
}

#define KERNEL(name, planes, filters, mode)                                                        \
    extern "C" __global__ __launch_bounds__(CLF_BAND_THREADS, 1) void name(                        \
        const uint16_t *x, const uint16_t *w, uint16_t *y, const uint16_t *bias,                   \
        const uint16_t *residual, const __grid_constant__ clf_band_forward p) {                    \
        convolve<planes, filters, mode>(x, w, y, bias, residual, p);                               \
    }

#define KERNELS(name, filters, mode)                                                               \
    KERNEL(band_##name##_##filters##_pixels, false, filters, mode)                                 \
    KERNEL(band_##name##_##filters##_planes, true, filters, mode)

KERNELS(plain, 32, CLF_BAND_PLAIN)
KERNELS(plain, 64, CLF_BAND_PLAIN)
KERNELS(strided, 32, CLF_BAND_STRIDED)
KERNELS(strided, 64, CLF_BAND_STRIDED)
KERNELS(spread, 32, CLF_BAND_SPREAD)
