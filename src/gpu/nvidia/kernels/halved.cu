// The kernel of halved.h: the forward kernel in float16, between tensors of float32.
#include "gpu/nvidia/kernels/forward.cuh"
#include "gpu/nvidia/kernels/halved_load.cuh"

struct HalvedTiles : PlainWork {
    static constexpr clf_tc_math RESULTS = CLF_TC_TF32;
    static constexpr bool MAY_SPLIT = false, TAKES_STATISTICS = FUSED;

    const clf_halved &k;
    char *workspace;
    int tiles;
    uint32_t tables;
    uint32_t turn = 0;

    DEVICE int count() const { return tiles; }
    DEVICE const clf_partials &partials() const { return k.fused.partials; }

    // Shared memory has the workspace's tables, the rough floors, the scale of x and the verdicts.
    DEVICE uint32_t unscales() const { return tables + 4 * k.at.channels; }
    DEVICE uint32_t rough_floors() const { return unscales() + 4 * k.at.filters; }
    DEVICE float &x_scale() const {
        return shared_value<float>(rough_floors() + 2 * k.at.channels);
    }

    // Holds the index of a tile that failed, so it never needs clearing.
    DEVICE int &verdict(uint32_t own_turn) const {
        return shared_value<int>(rough_floors() + 2 * k.at.channels +
                                 4 * (1 + own_turn % CLF_HALVED_VERDICTS));
    }

    // The barrier that sets the block up must follow.
    DEVICE void fetch_tables(float scale) const {
        auto from = reinterpret_cast<const float *>(workspace + k.at.tables);
#pragma unroll 2
        for (int i = threadIdx.x; i < k.at.channels + p.out_channels; i += THREADS) {
            float value = from[i];
            shared_value<float>(tables + 4 * i) = i < k.at.channels ? value : value / scale;
            if (i < k.at.channels)
                shared_value<uint16_t>(rough_floors() + 2 * i) = rough_floor(value);
        }
        if (threadIdx.x < CLF_HALVED_VERDICTS)
            verdict(threadIdx.x) = -1;
        if (threadIdx.x == 0)
            x_scale() = scale;
    }

    // Calls move(halving, offset, channel) for each half of a unit, which is 32 whole slots.
    // Returns whether any call returned true.
    template <typename Move>
    DEVICE bool for_halves(const Slab &slab, const SlabTask &task, int first_slot,
                           Move move) const {
        int slot = first_slot + fresh_lane_index(), channel = slab.block * CLF_HALVED_BLOCK;
        Pixel pixel = input_pixel(p.in, slab, task.base_slot + slot);
        bool present = slot < task.slots && pixel.image < p.in.batch && is_inside(p.in, pixel);
        int64_t offset = offset_of(p.in.x, 0, pixel);
        int image = FUSED ? pixel_of_slot(p.in.order, task.base_slot).image : 0;
        auto lines = reinterpret_cast<const float4 *>(workspace + k.at.prologue);
        bool found = false;
#pragma unroll 1
        do {
            found |= move(Halving{x_scale(), tables + 4 * channel, rough_floors() + 2 * channel,
                                  present, p.in.channels - channel, task.slots - first_slot,
                                  task.to + first_slot * CLF_TC_ROW_BYTES, (channel & CHECKED) / 8,
                                  k.fused.prologue,
                                  lines + uint32_t(image * k.at.channels + channel) / 2},
                          offset, channel);
            channel += CHECKED;
        } while (channel & CHECKED && channel < p.in.channels);
        return found;
    }

    DEVICE void fill_unit(const char *x, const Slab &slab, const SlabTask &task, Ring ring,
                          int first_slot) const {
        int64_t stride = 4 * p.in.x.channel;
        auto await_room = [&] { ring.await_empty(); };
        auto copy = [&](const Halving &h, int64_t offset, int channel) {
            return h.copy(reinterpret_cast<const uint4 *>(x + 4 * channel),
                          h.present ? int(offset >> 2) : -1, await_room);
        };
        auto gather = [&](const Halving &h, int64_t offset, int channel) {
            return h.gather(x + 4 * offset + channel * stride, stride, await_room);
        };
        auto examine = [&](const Halving &h, int64_t offset, int channel) {
            return h.fails(x + 4 * offset + channel * stride, stride);
        };
        bool is_doubtful = k.moves_quads ? for_halves(slab, task, first_slot, copy)
                                         : for_halves(slab, task, first_slot, gather);
        if (is_doubtful && for_halves(slab, task, first_slot, examine))
            verdict(turn) = task.index;
        __syncwarp();
    }

    template <int Positions, int Channels>
    static DEVICE void fill_slabs(HalvedTiles work, const char *x, uint32_t shared, int unit) {
        for_each_slab<Positions, Channels>(
            work, shared, [&](const Tile &, const Slab &slab, const SlabTask &task, Ring ring) {
                task.fill_units(ring, unit, [&](int first_slot) {
                    work.fill_unit(x, slab, task, ring, first_slot);
                });
                work.turn += task.number == work.p.in.slabs - 1;
                barrier_arrive(ring.full());
            });
    }

    // A tile that failed moves past the last channel, where nothing is written.
    DEVICE void review(int index, Tile &tile) {
        if (int(computed_once(verdict(turn++))) != index)
            return;
        tile.first_channel = k.at.filters + CLF_TC_CHUNK_CHANNELS;
        auto state = reinterpret_cast<clf_halved_state *>(workspace);
        if (threadIdx.x == 0)
            reinterpret_cast<int *>(workspace + k.at.list)[atomicAdd(&state->listed_tiles, 1)] =
                index;
    }

    template <int Fragments, int Count>
    DEVICE void scale(const Tile &tile, float (&sums)[Fragments][Count]) const {
        uint32_t first = unscales() + 4 * min(tile.first_channel, k.at.filters - 2 * Count) +
                         fresh_lane_index() % 4 * 8;
#pragma unroll
        for (int i = 0; i < Count; i += 4) {
            float2 pair = shared_value<float2>(first + 8 * i);
#pragma unroll
            for (int j = 0; j < 4 * Fragments; j++)
                sums[j / 4][i + j % 4] *= j % 2 ? pair.y : pair.x;
        }
        Engine::pin(sums);
    }
};

DEVICE HalvedTiles begin(char *workspace, const clf_halved &k) {
    await_previous_kernel();
    auto state = reinterpret_cast<const clf_halved_state *>(workspace);
    HalvedTiles work = {{k.fused.forward},
                        k,
                        workspace,
                        int(computed_once(state->halved_tiles)),
                        computed_once(shared_memory()) + k.table_offset};
    work.fetch_tables(state->scale);
    return work;
}

#define KERNEL(positions, channels)                                                                \
    extern "C" __global__ __launch_bounds__(THREADS, 1) void halved_##positions##x##channels(      \
        const char *x, const char *w, char *y, const char *bias, const char *residual,             \
        char *workspace, const __grid_constant__ clf_halved k) {                                   \
        forward<positions / 128, channels>(x, w, {y, bias, residual}, begin(workspace, k));        \
    }

CLF_HALVED_TILES(KERNEL)
