// The two launches that come before the kernel of halved.h.
#include "gpu/nvidia/kernels/element.cuh"
#include "gpu/nvidia/kernels/halved.h"
#include "gpu/nvidia/kernels/prologue.cuh"

using Half = Element<CLF_TC_FLOAT16>;
using Tf32 = Element<CLF_TC_TF32>;

constexpr int INFINITE = 255 << 23;

// Orders sizes as integers, with NaN above all.
DEVICE int size_bits(float value) { return __float_as_uint(value) & 0x7fffffff; }

// The block's largest value.
DEVICE int largest_in_block(int value) {
    auto largest_in_warp = [](int own) {
#pragma unroll
        for (int step = 16; step > 0; step /= 2)
            own = max(own, __shfl_sync(ALL_LANES, own, lane_index() ^ step));
        return own;
    };
    value = largest_in_warp(value);
    __syncthreads();
    if (lane_index() == 0)
        shared_value<int>(shared_memory() + threadIdx.x / 32 * 4) = value;
    __syncthreads();
    bool exists = lane_index() < blockDim.x / 32;
    return largest_in_warp(exists ? shared_value<int>(shared_memory() + 4 * lane_index()) : 0);
}

// The power of two that gives a number of that size the exponent. Two such scales have a product
// that float32 holds with room to spare.
DEVICE float scale_to(int exponent, int size) {
    constexpr int FARTHEST = 50;
    int shift = size ? exponent + 127 - (size >> 23) : 0;
    return __uint_as_float((127 + min(max(shift, -FARTHEST), FARTHEST)) << 23);
}

template <typename T> DEVICE T *part_of(char *workspace, int offset) {
    return reinterpret_cast<T *>(workspace + offset);
}

// A block's filter in shared memory, in its own order. A gap after each 32 weights spreads every
// stride over the banks.
struct Filter {
    const clf_halving &p;

    static DEVICE float &at(uint32_t index) {
        return shared_value<float>(shared_memory() + CLF_HALVED_MEETING_BYTES +
                                   4 * (index + index / 32));
    }
    DEVICE float weight(int tap, int channel) const {
        return channel < p.channels ? at(tap * p.tap_step + channel * p.channel_step) : 0;
    }

    // A thread takes `Count` neighbours at a time. Returns the largest size among its weights.
    template <int Count, typename Fetch> DEVICE int load_runs(Fetch fetch) const {
        constexpr int AT_ONCE = 12 / Count, APART = Count * CLF_HALVED_FILTER_THREADS;
        int largest = 0;
#pragma unroll 1
        for (int first = Count * threadIdx.x; first < p.order.length; first += AT_ONCE * APART) {
            float values[AT_ONCE][Count] = {};
#pragma unroll
            for (int i = 0; i < AT_ONCE; i++)
                if (first + i * APART < p.order.length)
                    fetch(first + i * APART, values[i]);
#pragma unroll
            for (int i = 0; i < AT_ONCE * Count; i++) {
                int start = first + i / Count * APART;
                largest = max(largest, size_bits(values[i / Count][i % Count]));
                if (start < p.order.length)
                    (&at(start))[i % Count] = values[i / Count][i % Count];
            }
        }
        return largest;
    }

    DEVICE int load(const float *w) const {
        if (!p.has_quads)
            return load_runs<1>([&](int index, float *to) {
                *to = __ldg(w + offset_of(p.w, unflatten(p.order, index)));
            });
        return load_runs<4>([&](int index, float *to) {
            float4 quad = __ldg(reinterpret_cast<const float4 *>(w + index));
            to[0] = quad.x, to[1] = quad.y, to[2] = quad.z, to[3] = quad.w;
        });
    }

    // Writes both packed forms, a warp for each tap. Returns whether one of its taps is all zeros.
    DEVICE bool pack(char *workspace, float scale) const {
        bool has_empty_tap = false;
        for (int tap = threadIdx.x / 32; tap < p.taps; tap += blockDim.x / 32) {
            auto row = [&](int block) { return (block * p.taps + tap) * p.filters + blockIdx.x; };
            bool is_used = false;
#pragma unroll 2
            for (int channel = 2 * lane_index(); channel < p.at.channels;
                 channel += CLF_HALVED_BLOCK) {
                float low = weight(tap, channel), high = weight(tap, channel + 1);
                is_used |= low != 0 || high != 0;
                part_of<uint32_t>(workspace,
                                  p.at.halved_weights)[32 * row(channel / 64) + lane_index()] =
                    Half::narrow_pair(scale * low, scale * high);
                part_of<uint2>(workspace,
                               p.at.rounded_weights)[16 * row(channel / 32) + lane_index() % 16] =
                    make_uint2(Tf32::rounded(__float_as_uint(low)),
                               Tf32::rounded(__float_as_uint(high)));
            }
            has_empty_tap |= !__any_sync(ALL_LANES, is_used);
        }
        return has_empty_tap;
    }

    DEVICE float floor_of(int channel, float scale) const {
        float least = CLF_HALVED_LARGEST;
#pragma unroll 3
        for (int tap = 0; tap < p.taps; tap++) {
            float own = weight(tap, channel), size = fabsf(scale * own);
            least = fminf(least,
                          own != 0 && size < CLF_HALVED_TINY ? CLF_HALVED_TINY_WEIGHT_FLOOR : size);
        }
        return least;
    }
};

DEVICE int64_t filter_start(const clf_halving &p, int filter) {
    if (!p.phases.length)
        return filter * p.w.outer;
    FlatIndex at = unflatten(p.phases, filter);
    return at.channel * p.w.outer + at.tap[0] * p.phase_stride[0] + at.tap[1] * p.phase_stride[1] +
           at.tap[2] * p.phase_stride[2];
}

// A block for each filter. Inputs under an empty tap may change no bit, so they must not get to
// decide in which type a tile is multiplied.
extern "C" __global__ __launch_bounds__(CLF_HALVED_FILTER_THREADS) void prepare_filters(
    const float *w, char *workspace, const __grid_constant__ clf_halving p) {
    await_previous_kernel();
    Filter filter{p};
    int largest = largest_in_block(filter.load(w + filter_start(p, blockIdx.x)));
    float scale = scale_to(14, largest);
    bool has_empty_tap = filter.pack(workspace, scale);
    for (int channel = threadIdx.x; channel < p.at.channels; channel += blockDim.x)
        part_of<float>(workspace, p.at.least)[blockIdx.x * p.at.channels + channel] =
            filter.floor_of(channel, scale);
    bool fits = !largest_in_block(has_empty_tap) && scale * __uint_as_float(largest) < 0x1p15F;
    if (threadIdx.x == 0)
        part_of<float>(workspace, p.at.tables)[p.at.channels + blockIdx.x] = fits ? 1 / scale : 0;
}

DEVICE void gather_floors(const clf_halving &p, char *workspace) {
    constexpr int WARPS = CLF_HALVED_SUMMARY_THREADS / 32;
    int channel = 32 * blockIdx.x + lane_index();
    float least = CLF_HALVED_LARGEST;
    await_previous_kernel();
#pragma unroll 16
    for (int filter = threadIdx.x / 32; filter < p.filters; filter += WARPS)
        least =
            fminf(least, part_of<float>(workspace, p.at.least)[filter * p.at.channels + channel]);
    shared_value<float>(shared_memory() + 4 * threadIdx.x) = least;
    __syncthreads();
    if (threadIdx.x >= 32)
        return;
#pragma unroll
    for (int warp = 1; warp < WARPS; warp++)
        least = fminf(least, shared_value<float>(shared_memory() + 4 * (32 * warp + threadIdx.x)));
    part_of<float>(workspace, p.at.tables)[channel] = least;
}

// The scale and the shift. Channels past the last stay zero.
DEVICE float2 line_of(const clf_halving &p, int image, int channel) {
    const clf_prologue &given = p.prologue;
    int entry = image * given.table_width + channel;
    if (channel >= p.channels)
        return {0, 0};
    return {given.scales ? given.scales[entry] : 1, given.shifts ? given.shifts[entry] : 0};
}

DEVICE void copy_prologue(const clf_halving &p, char *workspace) {
    int channel = 32 * blockIdx.x + lane_index();
    for (int image = threadIdx.x / 32; image < p.batch; image += blockDim.x / 32) {
        float2 line = line_of(p, image, channel);
        float *to = part_of<float>(workspace, p.at.prologue) +
                    2 * (image * p.at.channels + channel) - channel % 4;
        to[0] = line.x;
        to[4] = line.y;
    }
}

struct Sample {
    const float *address;
    int image, channel;

    DEVICE int size(const clf_halving &p) const {
        float value[] = {*address};
        apply_prologue(p.prologue, value, [&](int) { return line_of(p, image, channel); });
        return size_bits(value[0]);
    }
};

// Steps of irrational shares spread the samples evenly over all dimensions at once.
DEVICE Sample sample_of(const clf_halving &p, const float *x, uint32_t number) {
    auto along = [&](int size, uint32_t step) { return int(__umulhi(number * step, size)); };
    int image = along(p.batch, 0xe19d8f2b), channel = along(p.channels, 0xc6d6c1a5);
    return {
        x + image * p.x.outer + channel * p.x.channel + along(p.size[0], 0xaf3d1c47) * p.x.axis[0] +
            along(p.size[1], 0x9a70e3d1) * p.x.axis[1] + along(p.size[2], 0x881c5a93) * p.x.axis[2],
        image, channel};
}

// Inputs of 64 times the largest sample still fit. Where halving is ruled out, every tile is
// listed.
DEVICE void settle_state(const clf_halving &p, const float *x, char *workspace) {
    Sample one = sample_of(p, x, 2 * threadIdx.x + 1), other = sample_of(p, x, 2 * threadIdx.x + 2);
    prefetch_line(one.address);
    prefetch_line(other.address);
    await_previous_kernel();
    int largest = max(one.size(p), other.size(p));
    for (int filter = threadIdx.x; filter < p.filters; filter += blockDim.x)
        if (part_of<float>(workspace, p.at.tables)[p.at.channels + filter] == 0)
            largest = INFINITE;
    largest = largest_in_block(largest);
    int listed = largest < INFINITE ? 0 : p.tiles;
    if (threadIdx.x == 0)
        *part_of<clf_halved_state>(workspace, 0) = {scale_to(9, largest), p.tiles - listed, listed};
    for (int tile = threadIdx.x; tile < listed; tile += blockDim.x)
        part_of<int>(workspace, p.at.list)[tile] = tile;
}

// A block for each 32 channels, and one more.
extern "C" __global__ __launch_bounds__(CLF_HALVED_SUMMARY_THREADS) void prepare_summary(
    const float *x, char *workspace, const __grid_constant__ clf_halving p) {
    if (32 * blockIdx.x >= p.at.channels)
        return settle_state(p, x, workspace);
    gather_floors(p, workspace);
    if (p.prologue.exists)
        copy_prologue(p, workspace);
}
