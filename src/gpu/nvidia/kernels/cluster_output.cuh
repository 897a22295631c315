// The blocks of a cluster hold parts of one tile's sums. Each lays all of its own over the
// pipeline's buffers, then adds up and stores some of the warps' chunks, always in the same order.
#pragma once

#include "gpu/nvidia/kernels/hopper.cuh"
#include "gpu/nvidia/kernels/output.cuh"

// A warp's lanes lay out four sums each at a time.
constexpr int QUAD_BYTES = 32 * 16;

template <int Rows> DEVICE void add_up_blocks(int blocks, uint32_t address, float (&v)[Rows][8]) {
    constexpr int AT_ONCE = 8 / Rows;
#pragma unroll 1
    for (int first = 0; first < blocks; first += AT_ONCE) {
        float4 part[AT_ONCE][2 * Rows] = {};
#pragma unroll
        for (int i = 0; i < AT_ONCE * 2 * Rows; i++)
            if (first + i / (2 * Rows) < blocks)
                part[i / (2 * Rows)][i % (2 * Rows)] =
                    load_from_block(first + i / (2 * Rows), address + i % (2 * Rows) * QUAD_BYTES);
#pragma unroll
        for (int i = 0; i < AT_ONCE * 2 * Rows; i++) {
            float4 quad = part[i / (2 * Rows)][i % (2 * Rows)];
            float *sum = &v[i / 2 % Rows][i % 2 * 4];
            sum[0] += quad.x;
            sum[1] += quad.y;
            sum[2] += quad.z;
            sum[3] += quad.w;
        }
    }
}

template <clf_tc_math Math, int Fragments, int Count>
DEVICE void write_with_cluster(const clf_tc_forward &p, const OutputTensors &tensors,
                               const Tile &tile, const float (&sums)[Fragments][Count], int split,
                               uint32_t shared, uint32_t staging) {
    using Output = WarpOutput<Math, Fragments>;
    constexpr int CHUNKS = Count / 16, QUADS = 2 * Output::ROWS;
    int blocks = p.splits.value;
    uint32_t laid = shared + 16 * lane_index();
    sync_first_threads<CLF_TC_CONSUMER_WARPS * 32>();
#pragma unroll
    for (int chunk = 0; chunk < CHUNKS; chunk++) {
        typename Output::Chunk v;
        Output::take_chunk(sums, chunk, p.epilogue.alpha, v);
#pragma unroll
        for (int i = 0; i < QUADS; i++) {
            const float *quad = &v[i / 2][i % 2 * 4];
            shared_value<float4>(laid +
                                 ((warp_index() * CHUNKS + chunk) * QUADS + i) * QUAD_BYTES) =
                make_float4(quad[0], quad[1], quad[2], quad[3]);
        }
    }
    cluster_arrive();
    cluster_wait();
#pragma unroll 1
    for (int unit = split + warp_index() * blocks; unit < CLF_TC_CONSUMER_WARPS * CHUNKS;
         unit += CLF_TC_CONSUMER_WARPS * blocks) {
        int position = tile.first_position + unit / CHUNKS * Output::PIXELS;
        int channel = tile.first_channel + unit % CHUNKS * CLF_TC_CHUNK_CHANNELS;
        if (position >= p.in.order.positions || channel >= p.out_channels)
            continue;
        Output output(p, tensors, tile.group, position, staging);
        uint32_t bias = output.fetch_bias(channel);
        typename Output::Chunk v = {};
        if (tensors.residual)
            output.read_residual(v, channel);
        add_up_blocks(blocks, laid + unit * QUADS * QUAD_BYTES, v);
        output.hold_chunk(v, channel, bias, 0);
        output.store_held(channel, 1);
    }
    cluster_leave();
    cluster_wait();
}

// What the cluster's other warps do meanwhile.
DEVICE void stand_by_for_cluster() {
    cluster_leave();
    cluster_wait();
    cluster_leave();
    cluster_wait();
}
