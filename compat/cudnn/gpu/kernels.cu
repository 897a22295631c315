// Batch normalisation and AddTensor. Sums are taken in a fixed order, so results repeat exactly.
#include "kernels.h"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

namespace {

template <class T, int N> struct alignas(sizeof(T) * N) Pack { T item[N]; };

// A thread reads N values at a time: of one channel, or with CHANNELS_LAST of N channels.
template <class T, int N, bool CHANNELS_LAST> struct Norm {
    static constexpr int OWN = CHANNELS_LAST ? N : 1, UNROLL = 4;
    using Values = Pack<T, N>;

    const norm_arguments &a;
    const uint32_t lanes = CHANNELS_LAST ? a.lanes : 1;
    const uint32_t depth = threadIdx.x / lanes, depths = blockDim.x / lanes;
    const uint32_t channel = (blockIdx.x * lanes + threadIdx.x % lanes) * OWN;
    const bool active = channel < a.channels;
    const uint32_t row = CHANNELS_LAST ? 1 : a.inner / N; // packs of one image and channel

    // Values are summed relative to a centre near their mean, which keeps the variance accurate.
    float centre[OWN] = {};
    float2 sums[OWN] = {};

    __device__ size_t place(uint32_t index) const {
        if (CHANNELS_LAST)
            return (size_t(index) * a.channels + channel) / N;
        uint32_t image = index / row;
        return (size_t(image) * a.channels + channel) * row + (index - image * row);
    }

    // Calls visit(place, x, dy) on this thread's share, with several loads in flight.
    template <bool WITH_DY, class Visit> __device__ void each(Visit visit) const {
        const uint32_t count = active ? a.outer * row : 0, step = gridDim.y * depths;
        for (uint32_t first = blockIdx.y * depths + depth; first < count; first += UNROLL * step) {
            Values x[UNROLL], dy[UNROLL];
            size_t at[UNROLL];
#pragma unroll
            for (int i = 0; i < UNROLL; i++) {
                if (first + i * step < count) {
                    at[i] = place(first + i * step);
                    x[i] = static_cast<const Values *>(a.x)[at[i]];
                    if (WITH_DY)
                        dy[i] = static_cast<const Values *>(a.dy)[at[i]];
                }
            }
#pragma unroll
            for (int i = 0; i < UNROLL; i++)
                if (first + i * step < count)
                    visit(at[i], x[i], WITH_DY ? dy[i] : x[i]);
        }
    }

    // Leaves the block's total for each channel in all of that channel's threads.
    __device__ void reduce() {
        __shared__ float2 shared[OWN][NORM_MOST_THREADS];
        for (int j = 0; j < OWN; j++) {
            for (uint32_t apart = 16; apart >= lanes; apart /= 2) {
                sums[j].x += __shfl_xor_sync(~0u, sums[j].x, apart);
                sums[j].y += __shfl_xor_sync(~0u, sums[j].y, apart);
            }
            shared[j][threadIdx.x] = sums[j];
        }
        __syncthreads();
        for (int j = 0; j < OWN; j++) {
            sums[j] = {0, 0};
            for (uint32_t other = threadIdx.x % lanes; other < blockDim.x; other += 32)
                sums[j] = {sums[j].x + shared[j][other].x, sums[j].y + shared[j][other].y};
        }
    }

    __device__ float2 &partial(uint32_t split, int j) const {
        return reinterpret_cast<float2 *>(a.partials)[size_t(split) * a.channels + channel + j];
    }

    template <bool BACKWARD> __device__ void sum() {
        for (int j = 0; j < OWN && active; j++)
            centre[j] = BACKWARD
                            ? a.mean[channel + j]
                            : float(static_cast<const T *>(a.x)[size_t(channel + j) * a.inner]);
        each<BACKWARD>([&](size_t, const Values &x, const Values &dy) {
            for (int i = 0; i < N; i++) {
                float offset = float(x.item[i]) - centre[i % OWN];
                float weight = BACKWARD ? float(dy.item[i]) : offset;
                sums[i % OWN].x += weight;
                sums[i % OWN].y += weight * offset;
            }
        });
        reduce();
        for (int j = 0; j < OWN && active && depth == 0 && gridDim.y > 1; j++) {
            partial(blockIdx.y, j) = sums[j];
            if (blockIdx.y == 0)
                partial(gridDim.y, j).x = centre[j];
        }
    }

    __device__ void gather_partials() {
        for (int j = 0; j < OWN && active; j++)
            centre[j] = partial(gridDim.y, j).x;
        for (uint32_t split = depth; split < gridDim.y && active; split += depths)
            for (int j = 0; j < OWN; j++)
                sums[j] = {sums[j].x + partial(split, j).x, sums[j].y + partial(split, j).y};
        reduce();
    }

    // out = alpha * (of_x * (x - centre) + of_dy * dy + constant) + beta * out
    template <bool WITH_DY>
    __device__ void write(const float *of_x, const float *of_dy, const float *constant) const {
        Values *out = static_cast<Values *>(a.out);
        each<WITH_DY>([&](size_t at, const Values &x, const Values &dy) {
            Values result = {};
            if (a.beta != 0)
                result = out[at];
            for (int i = 0; i < N; i++) {
                int j = i % OWN;
                float value = of_x[j] * (float(x.item[i]) - centre[j]) + constant[j];
                if (WITH_DY)
                    value += of_dy[j] * float(dy.item[i]);
                result.item[i] = T(a.alpha * value + a.beta * float(result.item[i]));
            }
            out[at] = result;
        });
    }

    static __device__ void blend(float *to, uint32_t index, float alpha, float value, float beta) {
        if (to)
            to[index] = alpha * value + (beta != 0 ? beta * to[index] : 0);
    }

    __device__ bool records() const { return depth == 0 && blockIdx.y == 0; }
    __device__ float population() const { return float(a.outer) * float(a.inner); }

    __device__ void forward() {
        float of_x[OWN], constant[OWN];
        for (int j = 0; j < OWN; j++) {
            uint32_t c = channel + j;
            float variance, count = population();
            if (a.operation == NORM_INFER) {
                centre[j] = a.running_mean[c];
                variance = a.running_variance[c];
            } else {
                float shift = sums[j].x / count;
                centre[j] += shift;
                variance = sums[j].y / count - shift * shift;
                variance = variance < 0 ? 0 : variance;
            }
            float inverse_deviation = 1 / sqrtf(variance + a.epsilon);
            if (a.operation == NORM_TRAIN && records()) {
                float unbiased = count > 1 ? variance * (count / (count - 1)) : variance;
                blend(a.mean, c, 1, centre[j], 0);
                blend(a.inverse_deviation, c, 1, inverse_deviation, 0);
                blend(a.running_mean, c, a.momentum, centre[j], 1 - a.momentum);
                blend(a.running_variance, c, a.momentum, unbiased, 1 - a.momentum);
            }
            of_x[j] = a.scale[c] * inverse_deviation;
            constant[j] = a.out ? a.bias[c] : 0;
        }
        if (a.out)
            write<false>(of_x, of_x, constant);
    }

    __device__ void backward() const {
        float of_x[OWN], of_dy[OWN], constant[OWN];
        for (int j = 0; j < OWN; j++) {
            uint32_t c = channel + j;
            float inverse_deviation = a.inverse_deviation[c];
            float scale_gradient = sums[j].y * inverse_deviation;
            of_dy[j] = a.scale[c] * inverse_deviation;
            of_x[j] = -of_dy[j] * scale_gradient * inverse_deviation / population();
            constant[j] = -of_dy[j] * sums[j].x / population();
            if (records()) {
                blend(a.scale_gradient, c, a.gradient_alpha, scale_gradient, a.gradient_beta);
                blend(a.bias_gradient, c, a.gradient_alpha, sums[j].x, a.gradient_beta);
            }
        }
        write<true>(of_x, of_dy, constant);
    }

    template <bool BACKWARD> __device__ void run() {
        if (a.phases & NORM_SUM)
            sum<BACKWARD>();
        else if (a.operation != NORM_INFER)
            gather_partials();
        if (active && (a.phases & NORM_APPLY))
            BACKWARD ? backward() : forward();
    }
};

template <class T, class Index> __device__ void add_with(const add_arguments &a) {
    for (Index i = Index(blockIdx.x) * ADD_THREADS + threadIdx.x; i < a.count;
         i += Index(gridDim.x) * ADD_THREADS) {
        int64_t from = 0, to = 0;
        Index rest = i;
        for (int d = 0; d < a.rank; d++) {
            Index above = rest / Index(a.size[d]), along = rest - above * Index(a.size[d]);
            from += along * a.a_stride[d];
            to += along * a.c_stride[d];
            rest = above;
        }
        T &c = static_cast<T *>(a.c)[to];
        c = T(a.alpha * float(static_cast<const T *>(a.a)[from]) +
              (a.beta != 0 ? a.beta * float(c) : 0));
    }
}

} // namespace

#define NORM_KERNEL(name, T, N, CHANNELS_LAST, BACKWARD)                                           \
    extern "C" __global__ __launch_bounds__(NORM_MOST_THREADS, 2) void name(                       \
        const __grid_constant__ norm_arguments a) {                                                \
        Norm<T, N, CHANNELS_LAST>{a}.run<BACKWARD>();                                              \
    }

#define NORM_KERNELS(prefix, T, BACKWARD)                                                          \
    NORM_KERNEL(prefix##_first_1, T, 1, false, BACKWARD)                                           \
    NORM_KERNEL(prefix##_first_4, T, NORM_VECTOR, false, BACKWARD)                                 \
    NORM_KERNEL(prefix##_last_1, T, 1, true, BACKWARD)                                             \
    NORM_KERNEL(prefix##_last_4, T, NORM_VECTOR, true, BACKWARD)

#define KERNELS(type, T)                                                                           \
    NORM_KERNELS(norm_##type##_forward, T, false)                                                  \
    NORM_KERNELS(norm_##type##_backward, T, true)                                                  \
    extern "C" __global__ void add_##type(const __grid_constant__ add_arguments a) {               \
        a.count <= INT32_MAX ? add_with<T, uint32_t>(a) : add_with<T, int64_t>(a);                 \
    }

KERNELS(fp32, float)
KERNELS(fp16, __half)
KERNELS(bf16, __nv_bfloat16)
