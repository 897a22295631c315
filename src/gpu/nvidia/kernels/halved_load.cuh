// Turns a unit of float32, 32 slots of 32 channels, into float16 in a slab, and checks it as
// halved.h says. A lane describes the slot of its own number; null stands for zeros.
#pragma once

#include "gpu/nvidia/kernels/halved.h"
#include "gpu/nvidia/kernels/slab_load.cuh"

struct Halving {
    using Half = Element<CLF_TC_FLOAT16>;
    using Values = uint32_t[CLF_HALVED_CHECKED];

    float scale;
    uint32_t floors; // of the unit's channels, in shared memory

    DEVICE uint32_t pair_of(const Values &v, int i) const {
        return Half::narrow_pair(scale * __uint_as_float(v[i]), scale * __uint_as_float(v[i + 1]));
    }

    DEVICE bool overflows(const Values &v) const {
        float largest = 0;
#pragma unroll
        for (uint32_t bits : v)
            largest = fmaxf(largest, fabsf(__uint_as_float(bits)));
        return scale * largest > CLF_HALVED_LARGEST;
    }

    // Adds the four channels from `first` on to the left side of the test, not yet scaled.
    static DEVICE float weigh(float sum, const Values &v, int first, const float4 &floor) {
        const float each[] = {floor.x, floor.y, floor.z, floor.w};
#pragma unroll
        for (int i = 0; i < 4; i++)
            sum += fabsf(__uint_as_float(v[first + i])) * each[i];
        return sum;
    }

    template <int Count> DEVICE float tiny_among(const Values &v, int first) const {
        float count = 0, limit = CLF_HALVED_TINY / scale;
#pragma unroll
        for (int i = first; i < first + Count; i++)
            count += __uint_as_float(v[i]) != 0 && fabsf(__uint_as_float(v[i])) < limit;
        return count;
    }

    // Most pixels pass even if all their channels were tiny, which spares counting them. A NaN
    // fails, and the whole warp gets one answer.
    template <typename Count>
    DEVICE bool fails(const Values &v, bool present, float weighed, Count count_tiny) const {
        float allowed = scale * weighed / CLF_HALVED_TINY_INPUT_COST;
        bool is_over = overflows(v);
        if (!__any_sync(ALL_LANES, is_over || (present && !(allowed >= CLF_HALVED_CHECKED))))
            return false;
        float tiny = count_tiny();
        return __any_sync(ALL_LANES, is_over || !(allowed >= tiny));
    }

    // Through any strides: a lane takes its own slot.
    template <typename Await>
    DEVICE bool gather(const char *source, int64_t stride, int channels, uint32_t to, int chunk,
                       int slots, Await await_room) const {
        Values v;
        gather_channels<Element<CLF_TC_TF32>>(source, stride, channels, source, v);
        await_room();
        float weighed = 0;
#pragma unroll
        for (int i = 0; i < CLF_HALVED_CHECKED; i += 4)
            weighed = weigh(weighed, v, i, shared_value<float4>(floors + 4 * i));
        bool failed =
            fails(v, source, weighed, [&] { return tiny_among<CLF_HALVED_CHECKED>(v, 0); });
        uint32_t lane = fresh_lane_index(), first = to + swizzled(lane, chunk);
        if (int(lane) < slots)
#pragma unroll
            for (int i = 0; i < CLF_HALVED_CHECKED; i += 8)
                store_shared(first ^ 2 * i, make_uint4(pair_of(v, i), pair_of(v, i + 2),
                                                       pair_of(v, i + 4), pair_of(v, i + 6)));
        return failed;
    }

    // Each of eight lanes has a part of eight sums, and ends with the whole of its own.
    template <typename Part> static DEVICE float own_sum(Part part) {
        uint32_t lane = fresh_lane_index();
        auto join = [&](int step, float low, float high) {
            return (lane & step ? high : low) +
                   __shfl_sync(ALL_LANES, lane & step ? low : high, lane ^ step);
        };
        auto two = [&](int i) { return join(1, part(i), part(i + 1)); };
        auto four = [&](int i) {
            float low = two(i);
            return join(2, low, two(i + 2));
        };
        float low = four(0);
        return join(4, low, four(4));
    }

    // With channels last, eight lanes share eight slots, so that a load reads whole lines.
    template <typename Await>
    DEVICE bool copy(const char *source, int channels, uint32_t to, int chunk, int slots,
                     Await await_room) const {
        uint32_t lane = fresh_lane_index(), own = lane % 8, first_slot = lane - own;
        Values v;
#pragma unroll
        for (int i = 0; i < 8; i++) {
            auto from = reinterpret_cast<const uint4 *>(
                __shfl_sync(ALL_LANES, reinterpret_cast<uint64_t>(source), first_slot + i));
            uint4 four =
                from && int(4 * own) < channels ? __ldg(from + own) : make_uint4(0, 0, 0, 0);
            v[4 * i] = four.x, v[4 * i + 1] = four.y, v[4 * i + 2] = four.z, v[4 * i + 3] = four.w;
        }
        await_room();
        float4 floor = shared_value<float4>(floors + 16 * own);
        bool failed =
            fails(v, source, own_sum([&](int i) { return weigh(0, v, 4 * i, floor); }),
                  [&] { return own_sum([&](int i) { return tiny_among<4>(v, 4 * i); }); });
        uint32_t first = to + swizzled(first_slot, chunk + own / 2) + own % 2 * 8;
#pragma unroll
        for (int i = 0; i < 8; i++)
            if (int(first_slot) + i < slots)
                shared_value<uint2>((first ^ 16 * i) + i * CLF_TC_ROW_BYTES) =
                    make_uint2(pair_of(v, 4 * i), pair_of(v, 4 * i + 2));
        return failed;
    }
};
