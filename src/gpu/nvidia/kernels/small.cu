// The kernel of small.h. Compiled once for each MATH but split float32.
#include "gpu/nvidia/kernels/epilogue.cuh"
#include "gpu/nvidia/kernels/small.h"

using E = Element<MATH>;
using Bits = E::Bits;
using Run = uint32_t[4];

constexpr int RUN = E::per_chunk, STEP = CLF_SMALL_STEP_BYTES / E::bytes;

struct Tensors {
    const Bits *x, *w;
    Bits *y;
    const Bits *bias, *residual;
};

// Shared memory.
struct Tables {
    const clf_small &p;
    uint32_t start = shared_memory();

    DEVICE float &bias(int filter) const { return shared_value<float>(start + 4 * filter); }
    DEVICE int &in_y(int pixel) const { return shared_value<int>(start + 128 + 4 * pixel); }
    DEVICE int &in_residual(int pixel) const { return shared_value<int>(start + 256 + 4 * pixel); }
    DEVICE int &in_x(int term) const {
        return shared_value<int>(start + CLF_SMALL_HEAD_BYTES + 4 * term);
    }
    DEVICE int &in_w(int term) const { return in_x(p.padded_terms + term); }
    DEVICE float &sum(int index) const {
        return shared_value<float>(start + CLF_SMALL_HEAD_BYTES + 8 * p.padded_terms + 4 * index);
    }
};

struct Pixel {
    int image, at[3];

    DEVICE Pixel(const clf_small &p, uint32_t index) {
#pragma unroll
        for (int axis = 2; axis >= 0; axis--)
            at[axis] = take_digit(index, p.out[axis]);
        image = index;
    }

    DEVICE int offset(const clf_tc_strides &s) const {
        return int(image * s.outer + offset_of(s, {0, {at[0], at[1], at[2]}}));
    }
};

// Where a pixel's window starts in x, and a bit for each tap that lies inside.
struct Window {
    int offset;
    uint32_t taps;
};

DEVICE Window window_of(const clf_small &p, int index) {
    Pixel pixel(p, index);
    uint32_t taps = index < p.pixels;
#pragma unroll
    for (int i = 2, width = 1; i >= 0; width *= p.axis[i--].filter.value) {
        const clf_tc_axis &axis = p.axis[i];
        uint32_t inner = taps;
        pixel.at[i] = pixel.at[i] * axis.stride - axis.pad;
        taps = 0;
#pragma unroll 1
        for (int tap = 0; tap < axis.filter.value; tap++)
            if (uint32_t(pixel.at[i] + tap * axis.dilation) < uint32_t(axis.in))
                taps |= inner << tap * width;
    }
    return {pixel.offset(p.x), taps};
}

DEVICE void place_terms(const clf_small &p, const Tables &tables) {
#pragma unroll 1
    for (int term = threadIdx.x; term < p.padded_terms; term += blockDim.x) {
        FlatIndex at = unflatten(p.terms, term);
        int tap = 0;
        tables.in_w(term) = int(offset_of(p.w, at));
#pragma unroll
        for (int i = 0; i < 3; i++) {
            tap = tap * p.axis[i].filter.value + at.tap[i];
            at.tap[i] *= p.axis[i].dilation;
        }
        tables.in_x(term) = term < p.terms.length
                                ? int(offset_of(p.x, at)) * (1 << CLF_SMALL_TAP_BITS) + tap
                                : CLF_SMALL_NO_TAP;
    }
}

// runs[step][line], from place(step, line, element), which is null for a zero.
template <int Steps, int Lines, typename Place>
DEVICE void load_runs(bool are_whole, Run (&runs)[Steps][Lines], Place place) {
    if (are_whole) {
#pragma unroll
        for (int i = 0; i < Steps * Lines; i++) {
            auto [from, exists] = place(i / Lines, i % Lines, 0);
            uint4 v = exists ? __ldg(reinterpret_cast<const uint4 *>(from)) : uint4{0, 0, 0, 0};
            Run &run = runs[i / Lines][i % Lines];
            run[0] = v.x, run[1] = v.y, run[2] = v.z, run[3] = v.w;
        }
        return;
    }
#pragma unroll
    for (int i = 0; i < Steps * RUN * Lines; i++) {
        int step = i / Lines / RUN, element = i / Lines % RUN;
        auto [from, exists] = place(step, i % Lines, element);
        uint32_t bits = exists ? __ldg(from) : 0, &word = runs[step][i % Lines][element * 4 / RUN];
        word = !E::wide && element % 2 ? word | bits << 16 : bits;
    }
}

struct Source {
    const Bits *from;
    bool exists;
};

template <int Filters, int Pixels, int Steps> struct Tile {
    static constexpr int PITCH = Pixels + 1;

    const clf_small &p;
    Tables tables = {p};
    int first_filter, first_pixel;
    Window windows[Pixels / 8];
    float sums[Filters / 16][Pixels / 8][4] = {};

    DEVICE explicit Tile(const clf_small &p) : p(p) {
        uint32_t index = blockIdx.x;
        first_filter = take_digit(index, p.filter_tiles) * Filters;
        first_pixel = index * Pixels;
        Window own = window_of(p, first_pixel + lane_index());
#pragma unroll
        for (int i = 0; i < Pixels / 8; i++)
            windows[i] = {__shfl_sync(ALL_LANES, own.offset, 8 * i + lane_index() / 4),
                          __shfl_sync(ALL_LANES, own.taps, 8 * i + lane_index() / 4)};
        if (threadIdx.x < Pixels) {
            Pixel pixel(p, first_pixel + threadIdx.x);
            tables.in_y(threadIdx.x) = pixel.offset(p.y);
            tables.in_residual(threadIdx.x) = pixel.offset(p.residual);
        }
        place_terms(p, tables);
        __syncthreads();
    }

    // Into the level 2 cache, which is safe even if the previous kernel is writing them.
    DEVICE void prefetch_weights(const Bits *w) const {
        int filter = first_filter + threadIdx.x % Filters;
        if (!p.w_has_runs || filter >= p.filters || first_pixel > 0)
            return;
#pragma unroll 1
        for (int term = threadIdx.x / Filters * E::per_row; term < p.terms.length;
             term += blockDim.x / Filters * E::per_row)
            prefetch_line(w + filter * p.w.outer + term);
    }

    // `first` is the lane's first term, and its steps lie `apart`.
    DEVICE void add_round(const Tensors &t, int first, int apart) {
        Run w[Steps][Filters / 8], x[Steps][Pixels / 8];
        load_runs(p.w_has_runs, w, [&](int step, int line, int element) {
            int filter = first_filter + 8 * line + lane_index() / 4;
            int term = first + step * apart + element;
            return Source{t.w + (filter * int(p.w.outer) + tables.in_w(term)),
                          filter < p.filters && term < p.terms.length};
        });
        load_runs(p.x_has_runs, x, [&](int step, int line, int element) {
            int place = tables.in_x(first + step * apart + element);
            return Source{t.x + (windows[line].offset + (place >> CLF_SMALL_TAP_BITS)),
                          bool(windows[line].taps >> (place & CLF_SMALL_NO_TAP) & 1)};
        });
#pragma unroll
        for (int i = 0; i < 2 * Steps * (Filters / 16); i++) {
            int m = i % (Filters / 16), half = i / (Filters / 16) % 2, step = i / (Filters / 8);
            uint32_t a[4];
#pragma unroll
            for (int j = 0; j < 4; j++)
                a[j] = E::rounded(w[step][2 * m + j % 2][2 * half + j / 2]);
#pragma unroll
            for (int n = 0; n < Pixels / 8; n++) {
                const uint32_t b[] = {E::unbiased(x[step][n][2 * half]),
                                      E::unbiased(x[step][n][2 * half + 1])};
                mma<MATH>(sums[m][n], a, b);
            }
        }
    }

    DEVICE void share_sums() const {
        int own = (threadIdx.x / 32 * Filters + lane_index() / 4) * PITCH + lane_index() % 4 * 2;
#pragma unroll
        for (int i = 0; i < Filters * Pixels / 32; i++) {
            int m = i / 4 / (Pixels / 8), n = i / 4 % (Pixels / 8);
            tables.sum(own + (16 * m + i / 2 % 2 * 8) * PITCH + 8 * n + i % 2) = sums[m][n][i % 4];
        }
        __syncthreads();
    }

    // A thread finishes a few results together, always adding the warps' sums in the same order.
    DEVICE void write(const Tensors &t) const {
        constexpr int TOGETHER = Filters * Pixels / 128;
#pragma unroll 1
        for (uint32_t first = threadIdx.x; first < 128; first += blockDim.x) {
            int filter[TOGETHER], pixel[TOGETHER];
            float v[TOGETHER] = {};
#pragma unroll
            for (int i = 0; i < TOGETHER; i++) {
                uint32_t index = first + 128 * i;
                filter[i] = p.filters_are_nearer ? index % Filters : index / Pixels;
                pixel[i] = p.filters_are_nearer ? index / Filters : index % Pixels;
            }
#pragma unroll 4
            for (int warp = 0; warp < blockDim.x / 32; warp++)
#pragma unroll
                for (int i = 0; i < TOGETHER; i++)
                    v[i] += tables.sum((warp * Filters + filter[i]) * PITCH + pixel[i]);
            finish(t, filter, pixel, v);
        }
    }

    template <int Count>
    DEVICE void finish(const Tensors &t, const int *filter, const int *pixel,
                       float (&v)[Count]) const {
        Bits *to[Count];
        auto exists = [&](int i) {
            return first_filter + filter[i] < p.filters && first_pixel + pixel[i] < p.pixels;
        };
#pragma unroll
        for (int i = 0; i < Count; i++) {
            to[i] = t.y + (tables.in_y(pixel[i]) + (first_filter + filter[i]) * int(p.y.channel));
            v[i] = p.epilogue.alpha * v[i] + tables.bias(filter[i]);
        }
        if (p.epilogue.reads_or_activates) {
#pragma unroll
            for (int i = 0; i < Count; i++) {
                int at = tables.in_residual(pixel[i]) +
                         (first_filter + filter[i]) * int(p.residual.channel);
                v[i] += p.epilogue.residual_scale *
                        E::widen(t.residual && exists(i) ? t.residual[at] : 0);
            }
            activate_briefly<1>(p.epilogue, v);
        }
#pragma unroll
        for (int i = 0; i < Count; i++)
            if (exists(i))
                *to[i] = E::narrow(v[i]);
    }

    DEVICE void run(const Tensors &t) {
        prefetch_weights(t.w);
        await_previous_kernel();
        int filter = first_filter + threadIdx.x, apart = blockDim.x / 32 * STEP;
        Bits bias = t.bias && threadIdx.x < Filters && filter < p.filters ? t.bias[filter] : 0;
#pragma unroll 1
        for (int first = threadIdx.x / 32 * STEP + lane_index() % 4 * RUN; first < p.padded_terms;
             first += Steps * apart)
            add_round(t, first, apart);
        if (threadIdx.x < Filters)
            tables.bias(threadIdx.x) = E::widen(bias);
        share_sums();
        write(t);
    }
};

#define KERNEL(filters, pixels, steps)                                                             \
    extern "C" __global__ __launch_bounds__(                                                       \
        32 * CLF_SMALL_MOST_WARPS,                                                                 \
        1) void small_##filters##x##pixels(const Bits *x, const Bits *w, Bits *y,                  \
                                           const Bits *bias, const Bits *residual,                 \
                                           const __grid_constant__ clf_small p) {                  \
        Tile<filters, pixels, steps>(p).run({x, w, y, bias, residual});                            \
    }

CLF_SMALL_TILES(KERNEL)
