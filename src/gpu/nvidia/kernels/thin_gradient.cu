// The weight gradient of thin.h. Compiled once for each 16-bit MATH.
#include "gpu/nvidia/kernels/thin_runs.cuh"

// A chunk at 64 positions, as matrices of 8 channels by 8 positions. The order of a sum's terms is
// free, so each layout deals both out as it loads them best.
using Matrices = uint32_t[4][8];

template <bool Planes> DEVICE int channel_at(int matrix, int row) {
    return Planes ? 8 * matrix + row : row / 2 * RUN + 2 * matrix + row % 2;
}

template <bool Planes, int Bytes>
DEVICE void load_runs(const clf_thin &p, const clf_thin_tensor &t, const uint16_t *from, int tile,
                      int chunk, Run (&runs)[8]) {
    int row = lane_index() / 4, column = lane_index() % 4;
    int channel = chunk * CHUNK + (Planes ? row : column * RUN);
#pragma unroll
    for (int half = 0; half < 2; half++) {
        uint32_t image = Planes ? 8 * tile + 4 * half + column : 0;
        int position = Planes ? take_digit(image, p.image_runs) * RUN
                              : tile * CLF_THIN_POSITIONS + 32 * half + row;
        const uint16_t *first =
            from + (Planes ? image * t.image_stride + channel * t.line_stride + position
                           : position * t.line_stride + channel);
        int positions = image < p.images ? p.positions - position : 0,
            channels = t.channels - channel;
#pragma unroll
        for (int i = 0; i < 4; i++)
            load_run<Bytes>(first + 8 * i * t.line_stride, 8 * i < (Planes ? channels : positions),
                            Planes ? positions : channels, runs[4 * half + i]);
    }
}

template <bool Planes> DEVICE void arrange(const Run (&runs)[8], Matrices &m) {
#pragma unroll
    for (int i = 0; i < 32; i++)
        m[i / 8][i % 8] =
            Planes ? runs[i % 8 / 4 * 4 + i / 8][i % 4] : transpose_matrix(runs[i % 8][i / 8]);
}

template <bool Planes>
DEVICE void sum_tiles(const uint16_t *x, const uint16_t *dy, float *partial, const clf_thin &p) {
    uint32_t shared = computed_once(shared_memory()), warp = warp_index();
    int pairs = p.channel_chunks.value * p.filter_chunks, teams = CLF_THIN_WARPS / pairs;
    uint32_t team = warp / pairs, filter_chunk = warp % pairs;
    int chunk = take_digit(filter_chunk, p.channel_chunks);
    int end = team < teams ? min(int(blockIdx.x + 1) * p.block_tiles, p.tiles) : 0;
    float sums[2][4][4] = {};
    await_previous_kernel();
#pragma unroll 1
    for (int tile = blockIdx.x * p.block_tiles + team; tile < end; tile += teams) {
        Run of_x[8], of_dy[8];
        with_width(min(p.x.move_bytes, p.y.move_bytes), [&](auto bytes) {
            load_runs<Planes, decltype(bytes)::value>(p, p.x, x, tile, chunk, of_x);
            load_runs<Planes, decltype(bytes)::value>(p, p.y, dy, tile, filter_chunk, of_dy);
        });
        Matrices b, a;
        arrange<Planes>(of_x, b);
        arrange<Planes>(of_dy, a);
#pragma unroll
        for (int i = 0; i < 8; i++) {
            int k = i / 2 * 2, m = i % 2 * 2;
            const uint32_t filters[] = {a[m][k], a[m + 1][k], a[m][k + 1], a[m + 1][k + 1]};
#pragma unroll
            for (int j = 0; j < 4; j++)
                mma<MATH>(sums[i % 2][j], filters, b[j] + k);
        }
    }
    auto sum_at = [&](int owner, int filter, int channel) -> float & {
        return shared_value<float>(shared +
                                   4 * ((owner * CHUNK + filter) * CLF_THIN_SUM_PITCH + channel));
    };
#pragma unroll
    for (int i = 0; i < 32; i++)
        sum_at(warp, channel_at<Planes>(i / 16 * 2 + i / 2 % 2, lane_index() / 4),
               channel_at<Planes>(i / 4 % 4, lane_index() % 4 * 2 + i % 2)) =
            sums[i / 16][i / 4 % 4][i % 4];
    __syncthreads();
#pragma unroll 1
    for (int i = threadIdx.x; i < p.x.channels * p.y.channels; i += THREADS) {
        int filter = i / p.x.channels, channel = i % p.x.channels;
        int pair = filter / CHUNK * p.channel_chunks.value + channel / CHUNK;
        float sum = 0;
        for (int other = 0; other < teams; other++)
            sum += sum_at(other * pairs + pair, filter % CHUNK, channel % CHUNK);
        partial[blockIdx.x * p.x.channels * p.y.channels + i] = sum;
    }
}

#define KERNEL(name, planes)                                                                       \
    extern "C" __global__ __launch_bounds__(THREADS, 1) void name(                                 \
        const uint16_t *x, const uint16_t *dy, float *partial,                                     \
        const __grid_constant__ clf_thin p) {                                                      \
        sum_tiles<planes>(x, dy, partial, p);                                                      \
    }

KERNEL(thin_sums_pixels, false)
KERNEL(thin_sums_planes, true)
