// The kernel of halved.h: the forward kernel in float16, between tensors of float32.
#include "gpu/nvidia/kernels/forward.cuh"
#include "gpu/nvidia/kernels/halved_load.cuh"

struct HalvedTiles : PlainWork {
    static constexpr clf_tc_math RESULTS = CLF_TC_TF32;
    static constexpr bool MAY_SPLIT = false;

    const clf_halved &k;
    char *workspace;
    int tiles;
    uint32_t tables;
    uint32_t turn = 0;

    DEVICE int count() const { return tiles; }
    DEVICE uint32_t unscales() const { return tables + 4 * k.at.channels; }
    DEVICE float &x_scale() const { return shared_value<float>(unscales() + 4 * k.at.filters); }

    // Holds the index of a tile that failed, so it never needs clearing.
    DEVICE int &verdict(uint32_t own_turn) const {
        return shared_value<int>(unscales() +
                                 4 * (k.at.filters + 1 + own_turn % CLF_HALVED_VERDICTS));
    }

    // The barrier that sets the block up must follow.
    DEVICE void fetch_tables(float scale) const {
        auto from = reinterpret_cast<const float *>(workspace + k.at.tables);
        for (int i = threadIdx.x; i < k.at.channels + p.out_channels; i += THREADS)
            shared_value<float>(tables + 4 * i) = i < k.at.channels ? from[i] : from[i] / scale;
        if (threadIdx.x < CLF_HALVED_VERDICTS)
            verdict(threadIdx.x) = -1;
        if (threadIdx.x == 0)
            x_scale() = scale;
    }

    // Returns whether this warp's units of the slab fail. They go round as in fill_slab().
    DEVICE bool fill(const char *x, const Slab &slab, const SlabTask &task, Ring ring,
                     int &unit) const {
        int channels = p.in.channels - slab.block * CLF_HALVED_BLOCK;
        int halves = channels > CLF_HALVED_CHECKED, units = (task.slots + 31) / 32 << halves;
        auto await_room = [&] { ring.await_empty(); };
        bool failed = false;
        if (unit >= units)
            await_room();
#pragma unroll 1
        for (; unit < units; unit += SLAB_WARPS) {
            int first_slot = (unit >> halves) * 32, slot = first_slot + fresh_lane_index();
            int skipped = (unit & halves) * CLF_HALVED_CHECKED;
            int channel = slab.block * CLF_HALVED_BLOCK + skipped;
            Pixel pixel = input_pixel(p.in, slab, task.base_slot + slot);
            bool present = slot < task.slots && pixel.image < p.in.batch && is_inside(p.in, pixel);
            const char *source =
                present ? x + 4 * (offset_of(p.in.x, 0, pixel) + channel * p.in.x.channel)
                        : nullptr;
            uint32_t to = task.to + first_slot * CLF_TC_ROW_BYTES;
            Halving halving = {x_scale(), tables + 4 * channel};
            if (k.moves_quads)
                failed |= halving.copy(source, channels - skipped, to, skipped / 8,
                                       task.slots - first_slot, await_room);
            else
                failed |= halving.gather(source, 4 * p.in.x.channel, channels - skipped, to,
                                         skipped / 8, task.slots - first_slot, await_room);
        }
        unit -= units;
        return failed;
    }

    template <int Positions, int Channels>
    static DEVICE void fill_slabs(HalvedTiles work, const char *x, uint32_t shared, int unit) {
        for_each_slab<Positions, Channels>(
            work, shared, [&](const Tile &, const Slab &slab, const SlabTask &task, Ring ring) {
                if (work.fill(x, slab, task, ring, unit))
                    work.verdict(work.turn) = task.index;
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
    HalvedTiles work = {{k.forward},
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
