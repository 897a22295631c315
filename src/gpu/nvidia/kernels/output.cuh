// Writes a warp's sums to y, a chunk of channels at a time. The epilogue is applied in registers.
// The results then pass through shared memory, so that lanes store neighbouring elements in
// whichever order y has.
#pragma once

#include "gpu/nvidia/kernels/epilogue.cuh"
#include "gpu/nvidia/kernels/statistics.cuh"
#include "gpu/nvidia/kernels/store.cuh"

#if HOPPER
#include "gpu/nvidia/kernels/hopper.cuh"
#else
#include "gpu/nvidia/kernels/mma.cuh"
#endif

struct OutputTensors {
    char *y;
    const char *bias, *residual;
};

// Its bits. Channels past the end get another's.
template <typename E>
DEVICE uint32_t load_bias(const clf_tc_forward &p, const char *biases, int group, int channel) {
    uint32_t index = quotient(channel, p.phases.inner);
    return __ldg(reinterpret_cast<const typename E::Bits *>(biases) +
                 group * p.phases.channels.value + take_digit(index, p.phases.channels));
}

template <clf_tc_math Math, int Fragments> struct WarpOutput {
    using E = Element<Math>;
    using Bits = typename E::Bits;
    static constexpr int PIXELS = 16 * Fragments, ROWS = 2 * Fragments;
    using Staged = Store<E, PIXELS>;
    static constexpr int PIXEL_PITCH = Staged::PIXEL_PITCH, CHANNEL_PITCH = Staged::CHANNEL_PITCH;

    // A lane's part of a chunk: row r is pixel 8 * r + lane / 4, and item i is channel_of(i).
    using Chunk = float[ROWS][8];
    DEVICE int channel_of(int item) const { return item / 2 * 8 + lane % 4 * 2 + item % 2; }

    const clf_tc_forward &p;
    const OutputTensors &tensors;
    uint32_t lane = fresh_lane_index();
    int group, first_position;
    uint32_t staging;
    Place pixel; // the one that this lane looks after

    DEVICE WarpOutput(const clf_tc_forward &p, const OutputTensors &tensors, int group, int first,
                      uint32_t staging)
        : p(p), tensors(tensors), group(group), first_position(first), staging(staging),
          pixel(place_of_position(p, p.y, group, first + lane % PIXELS)) {}

    // `index` must be a constant after unrolling.
    template <bool Adds = false, int Count>
    static DEVICE void take_chunk(const float (&sums)[Fragments][Count], int index, float scale,
                                  Chunk &v) {
#pragma unroll
        for (int i = 0; i < 8 * ROWS; i++) {
            float sum = sums[i / 16][index * 16 + i % 8 / 2 * 4 + i / 8 % 2 * 2 + i % 2];
            v[i / 8][i % 8] = Adds ? scale * sum + v[i / 8][i % 8] : scale * sum;
        }
    }

    // Lane i gets the bits of the bias of the chunk's channel i.
    DEVICE uint32_t fetch_bias(int first_channel) const {
        return tensors.bias ? load_bias<E>(p, tensors.bias, group, first_channel + lane) : 0;
    }

    // Calls use(item, bits) for a row of a tensor like y. Never asked where there are phases.
    template <typename Use>
    DEVICE void read_row(const Place &own, int first_channel, const char *tensor, int64_t stride,
                         Use use) const {
        auto from = reinterpret_cast<const Bits *>(tensor) + own.offset +
                    (first_channel + channel_of(0)) * stride;
        int count = own.flags & Place::NO_PIXEL ? 0 : p.out_channels - first_channel;
#pragma unroll
        for (int i = 0; i < 8; from += i % 2 ? 7 * stride : stride, i++)
            use(i, channel_of(i) < count ? *from : 0);
    }

    // Before the sums come, since then all its loads can be on their way in the chunk's registers.
    DEVICE void read_residual(Chunk &v, int first_channel) {
        uint32_t bits[ROWS][8];
        lane = fresh_lane_index();
        Place own = place_of_position(p, p.residual, group, first_position + lane % PIXELS);
#pragma unroll
        for (int row = 0; row < ROWS; row++)
            read_row(own.of_lane(8 * row + lane / 4), first_channel, tensors.residual,
                     p.residual.channel, [&](int i, Bits read) { bits[row][i] = read; });
#pragma unroll
        for (int i = 0; i < 8 * ROWS; i++)
            v[i / 8][i % 8] = p.epilogue.residual_scale * E::widen(bits[i / 8][i % 8]);
    }

    // The rows take turns in the first place, which keeps the code short.
    DEVICE void read_and_activate(Chunk &v, int first_channel) const {
#pragma unroll 1
        for (int row = 0; row < ROWS; row++) {
            if (p.epilogue.beta != 0)
                read_row(pixel.of_lane(8 * row + fresh_lane_index() / 4), first_channel, tensors.y,
                         p.y.channel,
                         [&](int i, Bits read) { v[0][i] += p.epilogue.beta * E::widen(read); });
            activate(p.epilogue, v[0]);
#pragma unroll
            for (int i = 0; i < 8; i++) {
                float done = v[0][i];
#pragma unroll
                for (int later = 1; later < ROWS; later++)
                    v[later - 1][i] = v[later][i];
                v[ROWS - 1][i] = done;
            }
        }
    }

    template <bool ByChannel> DEVICE void stage(const Chunk &v, uint32_t start) const {
        auto at = [&](int pixel_index, int channel) {
            return ByChannel ? pixel_index * PIXEL_PITCH + channel * E::bytes
                             : channel * CHANNEL_PITCH + pixel_index * E::bytes;
        };
        if constexpr (E::wide) {
            uint32_t to = start + at(lane / 4, lane % 4 * 2);
#pragma unroll
            for (int i = 0; i < 4 * ROWS; i++) {
                const float *pair = &v[i / 4][i % 4 * 2];
                uint32_t address = to + at(i / 4 * 8, i % 4 * 8);
                if constexpr (ByChannel) {
                    shared_value<float2>(address) = {pair[0], pair[1]};
                } else {
                    shared_value<float>(address) = pair[0];
                    shared_value<float>(address + CHANNEL_PITCH) = pair[1];
                }
            }
        } else {
            uint32_t to = start + at(lane / 8 % 2 * 8, lane / 16 * 8) +
                          lane % 8 * (ByChannel ? PIXEL_PITCH : CHANNEL_PITCH);
#pragma unroll
            for (int square = 0; square < ROWS; square++) {
                uint32_t m[4];
#pragma unroll
                for (int i = 0; i < 4; i++) {
                    const float *pair = &v[square / 2 * 2 + i % 2][square % 2 * 4 + i / 2 * 2];
                    m[i] = E::narrow_pair(pair[0], pair[1]);
                }
                store_matrices<!ByChannel>(to + at(square / 2 * 16, square % 2 * 16), m);
            }
        }
    }

    // Takes sums that alpha has already scaled, with the residual.
    DEVICE void hold_chunk(Chunk &v, int first_channel, uint32_t bias, int held) {
        lane = fresh_lane_index();
        if (tensors.bias) {
#pragma unroll
            for (int i = 0; i < 8; i++) {
                float shift = __shfl_sync(ALL_LANES, E::widen(bias), channel_of(i));
#pragma unroll
                for (int row = 0; row < ROWS; row++)
                    v[row][i] += shift;
            }
        }
        bool clamps = p.epilogue.activation == CLF_RELU || p.epilogue.activation == CLF_CLAMP;
        if (p.epilogue.beta != 0 || (p.epilogue.activation && !clamps))
            read_and_activate(v, first_channel);
        else if (clamps)
#pragma unroll
            for (float(&row)[8] : v)
                clamp(p.epilogue, row);
        if (p.store.by_channel)
            stage<true>(v, staging + held * Staged::CHUNK_BYTES);
        else
            stage<false>(v, staging);
    }

    DEVICE void store_held(int first_channel, int held) const {
        __syncwarp();
        Staged{p, tensors.y, staging, lane, pixel}.store(first_channel, held);
        __syncwarp();
    }

    // Registers have no index at run time, so a search by halves finds the chunk's.
    template <bool Adds, int From, int To, int Count>
    DEVICE void find_chunk(const float (&sums)[Fragments][Count], int index, Chunk &v) const {
        if constexpr (To - From == 1)
            take_chunk<Adds>(sums, From, p.epilogue.alpha, v);
        else if (index < (From + To) / 2)
            find_chunk<Adds, From, (From + To) / 2>(sums, index, v);
        else
            find_chunk<Adds, (From + To) / 2, To>(sums, index, v);
    }

    template <int Count, typename Statistics>
    DEVICE void write(const float (&sums)[Fragments][Count], int channel, uint32_t bias,
                      const Statistics &statistics) {
        int chunks = min(Count / 16, (p.out_channels - channel - 1) / CLF_TC_CHUNK_CHANNELS + 1);
#pragma unroll 1
        for (int index = 0, held = 0; index < chunks; index++) {
            uint32_t next_bias = fetch_bias(channel + CLF_TC_CHUNK_CHANNELS);
            Chunk v;
            if (tensors.residual) {
                read_residual(v, channel);
                find_chunk<true, 0, Count / 16>(sums, index, v);
            } else {
                find_chunk<false, 0, Count / 16>(sums, index, v);
            }
            hold_chunk(v, channel, bias, held);
            if (statistics.are_wanted()) {
                CellSums run[] = {statistics.template sum<4>(v[0])};
                statistics.template store<4>(run, channel);
            }
            channel += CLF_TC_CHUNK_CHANNELS;
            bias = next_bias;
            if (++held == p.held_chunks || index == chunks - 1) {
                store_held(channel - held * CLF_TC_CHUNK_CHANNELS, held);
                held = 0;
            }
        }
    }
};
