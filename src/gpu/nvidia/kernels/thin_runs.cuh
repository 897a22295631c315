// How a lane of thin.h's kernels moves a run, at any alignment.
#pragma once

#include "gpu/nvidia/kernels/element.cuh"
#include "gpu/nvidia/kernels/thin.h"

constexpr int RUN = CLF_THIN_RUN, CHUNK = CLF_THIN_CHUNK, THREADS = 32 * CLF_THIN_WARPS;

using Run = uint32_t[RUN / 2];

template <int Bytes> struct alignas(Bytes) Words { uint32_t word[Bytes / 4]; };

// Elements from `length` on become zeros.
template <int Bytes> DEVICE void load_run(const uint16_t *from, bool exists, int length, Run &run) {
    auto has = [&](int e) { return exists && e < length; };
#pragma unroll
    for (int e = 0; e < RUN; e += max(Bytes / 2, 2)) {
        if constexpr (Bytes == 2) {
            run[e / 2] = (has(e) ? from[e] : 0) | uint32_t(has(e + 1) ? from[e + 1] : 0) << 16;
        } else {
            Words<Bytes> words = {};
            if (has(e))
                words = *reinterpret_cast<const Words<Bytes> *>(from + e);
#pragma unroll
            for (int j = 0; j < Bytes / 4; j++)
                run[e / 2 + j] = words.word[j];
        }
    }
}

template <int Bytes> DEVICE void store_run(uint16_t *to, bool exists, int length, const Run &run) {
#pragma unroll
    for (int e = 0; e < RUN; e += Bytes / 2) {
        if (!exists || e >= length)
            continue;
        if constexpr (Bytes == 2) {
            to[e] = run[e / 2] >> e % 2 * 16;
        } else {
            Words<Bytes> words;
#pragma unroll
            for (int j = 0; j < Bytes / 4; j++)
                words.word[j] = run[e / 2 + j];
            store_global(reinterpret_cast<char *>(to + e), words);
        }
    }
}

template <typename Move> DEVICE void with_width(int bytes, Move move) {
    if (bytes == 16)
        move(std::integral_constant<int, 16>());
    else if (bytes == 8)
        move(std::integral_constant<int, 8>());
    else if (bytes == 4)
        move(std::integral_constant<int, 4>());
    else
        move(std::integral_constant<int, 2>());
}
