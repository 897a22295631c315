// Hands a warp's sums to TMA, which writes them to y in the background. parameters.h defines the
// pieces, batches and boxes.
#pragma once

#include "gpu/nvidia/kernels/hopper.cuh"
#include "gpu/nvidia/kernels/output.cuh"

template <clf_tc_math Math, int Fragments, int Channels> struct BoxOutput {
    using E = Element<Math>;
    static constexpr int PIXELS = 16 * Fragments, ROWS = 2 * Fragments;
    static constexpr int PIECE_CHANNELS = CLF_TC_PIECE_BYTES / E::bytes;
    static constexpr int PIECES = Channels / PIECE_CHANNELS, ITEMS = PIECE_CHANNELS / 4;
    static constexpr int PIECE_BYTES = PIXELS * CLF_TC_PIECE_BYTES;
    using Sums = float[Fragments][Channels / 2];

    // A lane's part of a piece: row r is pixel 8 * r + lane / 4, and item i is channel_of(i).
    using Piece = float[ROWS * ITEMS];
    DEVICE int channel_of(int item) const { return item / 2 * 8 + lane % 4 * 2 + item % 2; }

    const clf_tc_forward &p;
    const Tile &tile;
    uint32_t lane = fresh_lane_index();
    bool has_bias, has_residual;
    uint32_t staging, barriers;        // the warp's own
    uint32_t bias[Channels / 32] = {}; // lane i has channel i of each 32
    // The box that this lane sends off in each batch.
    int own_piece, column, row, image;

    DEVICE BoxOutput(const clf_tc_forward &p, const char *biases, bool has_residual,
                     const Tile &tile, uint32_t shared, int warp)
        : p(p), tile(tile), has_bias(biases), has_residual(has_residual),
          staging(shared + p.staging_offset + warp * 2 * p.boxes.batch * PIECE_BYTES),
          barriers(shared + p.barrier_offset + CLF_TC_STAGE_BARRIER_BYTES + 16 * warp) {
        uint32_t pixel = lane << p.boxes.pixels_log2;
        uint32_t position = tile.first_position + warp * PIXELS + pixel % PIXELS;
        own_piece = pixel / PIXELS;
        column = take_digit(position, p.boxes.line);
        row = take_digit(position, p.boxes.rows);
        column += take_digit(position, p.boxes.strips) * p.boxes.line.value;
        image = position;
        if (has_bias)
#pragma unroll
            for (int i = 0; i < Channels / 32; i++)
                bias[i] = load_bias<E>(p, biases, tile.group, tile.first_channel + 32 * i + lane);
    }

    // In a piece, with the swizzle that TMA gives rows of that length.
    template <bool ByChannel> DEVICE uint32_t place(uint32_t pixel, uint32_t channel) const {
        uint32_t row_bytes = ByChannel ? CLF_TC_PIECE_BYTES : E::bytes << p.boxes.pixels_log2;
        uint32_t along = ByChannel ? 0 : pixel & ((1 << p.boxes.pixels_log2) - 1);
        uint32_t offset = (pixel - along) * CLF_TC_PIECE_BYTES + along * E::bytes +
                          channel * (ByChannel ? E::bytes : row_bytes);
        return offset ^ (offset >> 3 & (row_bytes - 16));
    }

    // `piece` must be a constant after unrolling.
    DEVICE void finish(const Sums &sums, int piece, Piece &v) const {
        float shift[ITEMS] = {};
        int first = piece * PIECE_CHANNELS;
        if (has_bias)
#pragma unroll
            for (int i = 0; i < ITEMS; i++)
                shift[i] =
                    __shfl_sync(ALL_LANES, E::widen(bias[first / 32]), first % 32 + channel_of(i));
#pragma unroll
        for (int i = 0; i < ROWS * ITEMS; i++) {
            int r = i / ITEMS, item = i % ITEMS;
            v[i] = p.epilogue.alpha * sums[r / 2][first / 2 + item / 2 * 4 + r % 2 * 2 + item % 2] +
                   shift[item];
        }
    }

    // The swizzle is linear, so a place is its lane's part xor a part that all lanes share. In
    // float32 this calls move(address, value); with channels last the next value follows.
    template <bool ByChannel, typename Move>
    DEVICE void each_element(Piece &v, uint32_t at, Move move) const {
        uint32_t own = place<ByChannel>(lane / 4, channel_of(0));
#pragma unroll
        for (int i = 0; i < ROWS * ITEMS; i += ByChannel ? 2 : 1)
            move(at + (own ^ place<ByChannel>(i / ITEMS * 8, i % ITEMS / 2 * 8 + i % 2)), &v[i]);
    }

    // In 16 bits it calls move(address, square) for four matrices at a time.
    template <bool ByChannel, typename Move> DEVICE void each_square(uint32_t at, Move move) const {
        uint32_t own = place<ByChannel>(lane / 8 % 2 * 8 + (ByChannel ? lane % 8 : 0),
                                        lane / 16 * 8 + (ByChannel ? 0 : lane % 8));
#pragma unroll
        for (int square = 0; square < ROWS; square++)
            move(at + (own ^ place<ByChannel>(square / 2 * 16, square % 2 * 16)), square);
    }

    static DEVICE float *pair_of(Piece &v, int square, int matrix) {
        return &v[(square / 2 * 2 + matrix % 2) * ITEMS + square % 2 * 4 + matrix / 2 * 2];
    }

    template <bool ByChannel> DEVICE void stage(Piece &v, uint32_t to) const {
        if constexpr (E::wide)
            each_element<ByChannel>(v, to, [](uint32_t address, const float *value) {
                if constexpr (ByChannel)
                    shared_value<float2>(address) = {value[0], value[1]};
                else
                    shared_value<float>(address) = *value;
            });
        else
            each_square<ByChannel>(to, [&](uint32_t address, int square) {
                uint32_t m[4];
#pragma unroll
                for (int i = 0; i < 4; i++)
                    m[i] = E::narrow_pair(pair_of(v, square, i)[0], pair_of(v, square, i)[1]);
                store_matrices<!ByChannel>(address, m);
            });
    }

    template <bool ByChannel> DEVICE void add_residual(Piece &v, uint32_t from) const {
        float scale = p.epilogue.residual_scale;
        if constexpr (E::wide)
            each_element<ByChannel>(v, from, [&](uint32_t address, float *value) {
                if constexpr (ByChannel) {
                    float2 pair = shared_value<float2>(address);
                    value[0] += scale * pair.x;
                    value[1] += scale * pair.y;
                } else {
                    *value += scale * shared_value<float>(address);
                }
            });
        else
            each_square<ByChannel>(from, [&](uint32_t address, int square) {
                uint32_t m[4];
                if constexpr (ByChannel)
                    load_matrices(address, m);
                else
                    load_matrices_transposed(address, m);
#pragma unroll
                for (int i = 0; i < 8; i++)
                    pair_of(v, square, i / 2)[i % 2] += scale * E::widen(m[i / 2] >> i % 2 * 16);
            });
    }

    // Batches take the warp's two rooms in turn.
    DEVICE uint32_t room(uint32_t turn) const {
        return staging + turn % 2 * p.boxes.batch * PIECE_BYTES;
    }
    DEVICE uint32_t own_box() const { return (lane << p.boxes.pixels_log2) * CLF_TC_PIECE_BYTES; }

    // Asks for a batch of the residual. With no room, it only comes as far as the cache.
    DEVICE void fetch(int first_piece, uint32_t turn, bool has_room) const {
        int pieces = min(p.boxes.batch, PIECES - first_piece);
        int channel = tile.first_channel + (first_piece + own_piece) * PIECE_CHANNELS;
        int first = p.store.by_channel ? channel : column,
            second = p.store.by_channel ? column : channel;
        uint32_t plane = row, own_row = take_digit(plane, p.boxes.plane_rows);
        uint32_t barrier = barriers + turn % 2 * 8;
        if (has_room && lane == 0)
            barrier_expect(barrier, pieces * PIECE_BYTES);
        __syncwarp();
        if (own_piece < pieces && has_room)
            load_box(room(turn) + own_box(), p.residual_map, barrier, first, second, own_row, image,
                     tile.group + plane);
        else if (own_piece < pieces)
            prefetch_box(p.residual_map, first, second, own_row, image, tile.group + plane);
    }

    // Before the tile is multiplied.
    DEVICE void start_residual(uint32_t turn) const {
        await_stores<0>();
#pragma unroll 1
        for (int piece = 0, batch = 0; piece < PIECES; piece += p.boxes.batch, batch++)
            fetch(piece, turn + batch, batch < 2);
    }

    template <bool ByChannel> DEVICE void send(uint32_t batch, int first_piece, int pieces) const {
        int channel = tile.first_channel + (first_piece + own_piece) * PIECE_CHANNELS;
        bool wanted = own_piece < pieces && channel < p.out_channels;
        uint32_t plane = row, own_row = take_digit(plane, p.boxes.plane_rows);
        int group = tile.group + plane;
        if (ByChannel && p.phases.order.length) {
            FlatIndex phase = unflatten(p.phases.order, channel);
            channel = phase.channel;
#pragma unroll
            for (int i = 0; i < 3; i++)
                group += phase.tap[i] * p.boxes.phase_step[i];
        }
        fence_async_proxy();
        __syncwarp();
        if (wanted)
            store_box(p.y_map, batch + own_box(), ByChannel ? channel : column,
                      ByChannel ? column : channel, own_row, image, group);
        commit_stores();
    }

    template <bool ByChannel, bool MayAdd, bool Activates, typename Statistics>
    DEVICE void write_pieces(const Sums &sums, const Statistics &statistics, uint32_t &turn) const {
        int staged = 0;
        CellSums cell_sums[PIECES];
#pragma unroll
        for (int piece = 0; piece < PIECES; piece++) {
            Piece v;
            finish(sums, piece, v);
            uint32_t own = room(turn) + staged * PIECE_BYTES;
            if (MayAdd && has_residual) {
                barrier_wait(barriers + turn % 2 * 8, turn / 2 % 2);
                add_residual<ByChannel>(v, own);
            } else if (staged == 0) {
                await_stores<1>();
            }
            if (Activates)
                activate_briefly(p.epilogue, v);
            __syncwarp();
            stage<ByChannel>(v, own);
            cell_sums[piece] = statistics.template sum<ITEMS / 2>(v);
            if (++staged == p.boxes.batch || piece == PIECES - 1) {
                send<ByChannel>(room(turn), piece + 1 - staged, staged);
                if (MayAdd && has_residual && piece + 1 + staged < PIECES) {
                    await_stores<0>();
                    fetch(piece + 1 + staged, turn, true);
                }
                turn++;
                staged = 0;
            }
        }
        statistics.template store<ITEMS / 2>(cell_sums, tile.first_channel);
    }

    // `turn` counts the warp's batches. A short kernel runs its code cold, and each jump over a
    // residual or an activation would miss the instruction cache.
    template <bool ByChannel, typename Statistics>
    DEVICE void write_as(const Sums &sums, const Statistics &statistics, uint32_t &turn) const {
        if (statistics.are_wanted())
            write_pieces<ByChannel, true, false>(sums, statistics, turn);
        else if (p.epilogue.activation)
            write_pieces<ByChannel, true, true>(sums, NoStatistics(), turn);
        else if (has_residual)
            write_pieces<ByChannel, true, false>(sums, NoStatistics(), turn);
        else
            write_pieces<ByChannel, false, false>(sums, NoStatistics(), turn);
    }

    template <typename Statistics>
    DEVICE void write(const Sums &sums, const Statistics &statistics, uint32_t &turn) const {
        if (p.store.by_channel)
            write_as<true>(sums, statistics, turn);
        else
            write_as<false>(sums, statistics, turn);
    }
};
