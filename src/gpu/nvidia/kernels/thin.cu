// The forward pass and backward-data of thin.h. Compiled once for each 16-bit MATH.
#include "gpu/nvidia/kernels/epilogue.cuh"
#include "gpu/nvidia/kernels/thin_runs.cuh"

using E = Element<MATH>;

// A lane's share of 64 positions by 32 channels or filters.
using Runs = Run[8];
using Sums = float[4][4][4]; // by 16 positions, and by 8 filters

// Where a lane's runs lie. Run i starts `apart(i)` lines after the first.
template <bool Planes, bool IsX> struct Lines {
    int64_t offset;
    int lines, length; // that exist from there on

    static constexpr DEVICE int apart(int i) {
        return !Planes ? 8 * i : IsX ? 4 * i : i / 2 * 8 + i % 2;
    }

    DEVICE Lines(const clf_thin &p, int tile, int chunk) {
        const clf_thin_tensor &t = IsX ? p.x : p.y;
        int channel = chunk * CHUNK + lane_index() % 4 * (!Planes ? RUN : IsX ? 1 : 2);
        if constexpr (Planes) {
            uint32_t image = tile * 8 + lane_index() / 4;
            int position = take_digit(image, p.image_runs) * RUN;
            offset = image * t.image_stride + channel * t.line_stride + position;
            lines = image < p.images ? t.channels - channel : 0;
            length = p.positions - position;
        } else {
            int position = tile * CLF_THIN_POSITIONS + lane_index() / 4;
            offset = position * t.line_stride + channel;
            lines = p.positions - position;
            length = t.channels - channel;
        }
    }

    DEVICE void load(const clf_thin_tensor &t, const uint16_t *from, Runs &runs) const {
        with_width(t.move_bytes, [&](auto bytes) {
            const uint16_t *first = from + offset;
#pragma unroll
            for (int i = 0; i < 8; i++)
                load_run<decltype(bytes)::value>(first + apart(i) * t.line_stride, apart(i) < lines,
                                                 length, runs[i]);
        });
    }

    DEVICE void store(const clf_thin_tensor &t, uint16_t *to, const Runs &runs) const {
        with_width(t.move_bytes, [&](auto bytes) {
            uint16_t *first = to + offset;
#pragma unroll
            for (int i = 0; i < 8; i++)
                store_run<decltype(bytes)::value>(first + apart(i) * t.line_stride,
                                                  apart(i) < lines, length, runs[i]);
        });
    }
};

// Each lane's second operands, in the order of their use. The channels and filters are dealt out as
// the lanes' runs hold them.
template <bool Planes>
DEVICE void load_weights(const clf_thin &p, const uint16_t *w, uint32_t shared) {
    constexpr int AT_ONCE = 4, RUNS = CLF_THIN_CHUNK_BYTES / 16;
    int count = p.filter_chunks * p.channel_chunks.value * RUNS;
#pragma unroll 1
    for (int first = threadIdx.x; first < count; first += AT_ONCE * THREADS) {
        uint16_t own[AT_ONCE][RUN];
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++) {
            uint32_t chunk = (first + i * THREADS) / RUNS;
            int channel =
                take_digit(chunk, p.channel_chunks) * CHUNK + threadIdx.x % 4 * (Planes ? 1 : RUN);
            int eighth = threadIdx.x % RUNS / 32, column = lane_index() / 4;
            int filter = chunk * CHUNK + (Planes ? 8 * eighth + column
                                                 : column / 2 * RUN + 2 * eighth + column % 2);
#pragma unroll
            for (int e = 0; e < RUN; e++, channel += Planes ? 4 : 1)
                own[i][e] = filter < p.y.channels && channel < p.x.channels
                                ? __ldg(w + filter * p.filter_stride + channel * p.channel_stride)
                                : 0;
        }
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++) {
            auto pair = [&](int e) { return own[i][e] | uint32_t(own[i][e + 1]) << 16; };
            uint32_t to = shared + 16 * (first + i * THREADS) - 8 * lane_index();
            if (first + i * THREADS < count) {
                shared_value<uint2>(to) = make_uint2(pair(0), pair(2));
                shared_value<uint2>(to + 256) = make_uint2(pair(4), pair(6));
            }
        }
    }
}

template <bool Planes>
DEVICE void multiply(const Runs &x, uint32_t weights, int channels, Sums &sums) {
#pragma unroll
    for (int half = 0; half < 2; half++) {
        if (Planes && 16 * half >= channels)
            break;
        uint2 b[4];
#pragma unroll
        for (int j = 0; j < 4; j++)
            b[j] = shared_value<uint2>(weights + 512 * j + 256 * half);
#pragma unroll
        for (int m = 0; m < 4; m++) {
            uint32_t a[4];
#pragma unroll
            for (int i = 0; i < 4; i++)
                a[i] = Planes ? __byte_perm(x[4 * half + i / 2 * 2][m],
                                            x[4 * half + i / 2 * 2 + 1][m], i % 2 ? 0x7632 : 0x5410)
                              : x[2 * m + i % 2][2 * half + i / 2];
#pragma unroll
            for (int j = 0; j < 4; j++) {
                const uint32_t both[] = {b[j].x, b[j].y};
                mma<MATH>(sums[m][j], a, both);
            }
        }
    }
}

template <bool Planes>
DEVICE void finish(const clf_thin &p, uint32_t biases, const Sums &sums, Runs &y) {
    float v[8 * RUN];
#pragma unroll
    for (int j = 0; j < 4; j++) {
        float2 bias = shared_value<float2>(
            biases + (Planes ? 32 * j + lane_index() % 4 * 8 : 8 * j + lane_index() % 4 * 32));
#pragma unroll
        for (int i = 0; i < 16; i++) {
            int position = i / 2, filter = 2 * j + i % 2;
            v[Planes ? RUN * filter + position : RUN * position + filter] =
                p.epilogue.alpha * sums[i / 4][j][i % 4] + (i % 2 ? bias.y : bias.x);
        }
    }
    activate_briefly(p.epilogue, v);
#pragma unroll
    for (int i = 0; i < 8 * RUN; i += 2)
        y[i / RUN][i % RUN / 2] = E::narrow_pair(v[i], v[i + 1]);
}

template <bool Planes>
DEVICE void convolve(const uint16_t *x, const uint16_t *w, uint16_t *y, const uint16_t *bias,
                     const clf_thin &p) {
    uint32_t shared = computed_once(shared_memory());
    uint32_t biases = shared + p.filter_chunks * p.channel_chunks.value * CLF_THIN_CHUNK_BYTES;
    await_previous_kernel();
    for (int filter = threadIdx.x; filter < p.filter_chunks * CHUNK; filter += THREADS)
        shared_value<float>(biases + 4 * filter) =
            bias && filter < p.y.channels ? E::widen(bias[filter]) : 0;
    load_weights<Planes>(p, w, shared);
    __syncthreads();
    int end = min(int(blockIdx.x + 1) * p.block_tiles, p.tiles);
#pragma unroll 1
    for (int tile = blockIdx.x * p.block_tiles + warp_index(); tile < end; tile += CLF_THIN_WARPS) {
        uint32_t weights = shared + 8 * lane_index();
#pragma unroll 1
        for (int filters = 0; filters < p.filter_chunks; filters++) {
            Sums sums = {};
            Runs runs;
            // Later chunks of filters find x in the level 1 cache.
#pragma unroll 1
            for (int chunk = 0; chunk < p.channel_chunks.value;
                 chunk++, weights += CLF_THIN_CHUNK_BYTES) {
                Lines<Planes, true>(p, tile, chunk).load(p.x, x, runs);
                multiply<Planes>(runs, weights, p.x.channels - chunk * CHUNK, sums);
            }
            finish<Planes>(p, biases + 4 * CHUNK * filters, sums, runs);
            Lines<Planes, false>(p, tile, filters).store(p.y, y, runs);
        }
    }
}

#define KERNEL(name, planes)                                                                       \
    extern "C" __global__ __launch_bounds__(THREADS, 1) void name(                                 \
        const uint16_t *x, const uint16_t *w, uint16_t *y, const uint16_t *bias,                   \
        const __grid_constant__ clf_thin p) {                                                      \
        convolve<planes>(x, w, y, bias, p);                                                        \
    }

KERNEL(thin_pixels, false)
KERNEL(thin_planes, true)
