// Forward convolution on tensor cores: persistent blocks in which eight warps multiply and the
// others load. parameters.h explains the tiling. Compiled for each MATH, with HOPPER for wgmma, TMA
// and clusters, and without it for mma.sync and cp.async. With COLUMNS, wgmma transposes 16-bit
// weights whose output channels are neighbours.
#pragma once

#include "gpu/nvidia/kernels/fragments.cuh"
#include "gpu/nvidia/kernels/output.cuh"
#include "gpu/nvidia/kernels/producers.cuh"
#include "gpu/nvidia/kernels/split_step.cuh"

#if HOPPER
#include "gpu/nvidia/kernels/box_output.cuh"
#include "gpu/nvidia/kernels/cluster_output.cuh"
#include "gpu/nvidia/kernels/wgmma.cuh"
using Engine = Wgmma<COLUMNS>;
#else
#include "gpu/nvidia/kernels/split_output.cuh"
using Engine = Mma;
#endif

using E = Element<MATH>;
using Reader = FragmentReader<MATH>;
constexpr bool SPLIT = MATH == CLF_TC_SPLIT;

// A launch's work says which tiles it has, how their slabs are filled, and what becomes of their
// sums. This is the usual way.
struct PlainWork {
    static constexpr clf_tc_math RESULTS = MATH;
    static constexpr bool MAY_SPLIT = true, TAKES_STATISTICS = false;

    const clf_tc_forward &p;

    DEVICE int count() const { return p.tiles; }
    template <int Positions, int Channels> DEVICE Tile tile(int index) const {
        return tile_at<Positions, Channels>(p, index);
    }
    template <int Positions, int Channels, typename Work>
    static DEVICE void fill_slabs(const Work &work, const char *x, uint32_t shared, int unit) {
        produce_slabs<E, Positions, Channels>(work, x, shared, unit);
    }
    // Those that arrive when a slab is full.
    DEVICE int filling_threads() const { return maps_slabs(p) ? 1 : SLAB_WARPS * 32; }
    // After a tile's last slab, and after its last product.
    DEVICE void review(int, Tile &) {}
    template <typename Sums> DEVICE void scale(const Tile &, Sums &) const {}
};

template <int Fragments, int Channels, typename Work> struct Consumer {
    static constexpr int POSITIONS = CLF_TC_CONSUMER_WARPS * 16 * Fragments;
    static constexpr int SUMS = Fragments * Channels / (SPLIT ? 1 : 2);
    // One group of products runs while the next one's operands are read. Longer groups hide more of
    // that, so a group is a whole step where the registers allow.
    static constexpr bool WHOLE_STEPS = HOPPER && !SPLIT && SUMS + 40 * Fragments <= 168;
    // mma.sync cannot borrow registers, so its largest tile would spill sums beside longer
    // operands.
    static constexpr bool BY_QUARTERS = !HOPPER && SUMS >= 128;
    static constexpr int REGISTERS = SUMS > 128 || (SPLIT && SUMS == 128) ? 208
                                     : SUMS *Fragments > 64               ? 200
                                                                          : 168;
    using Sums = float[Fragments][Channels / 2];
    using Output = WarpOutput<Work::RESULTS, Fragments>;
    using Statistics = std::conditional_t<Work::TAKES_STATISTICS,
                                          WarpStatistics<Work::RESULTS, Fragments>, NoStatistics>;
#if HOPPER
    using Boxes = BoxOutput<Work::RESULTS, Fragments, Channels>;
#endif

    const clf_tc_forward &p;
    Work work;
    uint32_t shared;
    int warp;
    Ring slabs, weights;
    uint32_t load = computed_once(p.in.load), weights_to_release, staging_turn = 0;
    uint32_t unbiases = MATH == CLF_TC_TF32 && computed_once(p.unbiases);
    Sums sums;

    static DEVICE void clear(Sums &values) {
#pragma unroll
        for (int i = 0; i < Fragments * Channels / 2; i++)
            values[i % Fragments][i / Fragments] = 0;
        Engine::pin(values);
    }

    // Half a step's operands: two quarters.
    using Half = uint32_t[2][Fragments][4];

    template <bool Planes, int Count>
    DEVICE void read_as(const uint32_t *address, int first_half, Half *halves) {
#pragma unroll
        for (int i = 0; i < Count * Fragments; i++) {
            int f = i % Fragments, half = first_half + i / Fragments;
            Half &a = halves[half];
            Reader::read<Planes>(address[f], 2 * half, a[0][f]);
            Reader::read<Planes>(address[f], 2 * half + 1, a[1][f]);
        }
    }

    // A second copy of the whole loop would be given a second set of registers.
    template <int Count> DEVICE void read(const uint32_t *address, int first_half, Half *halves) {
        if (load == CLF_TC_PLANES)
            read_as<true, Count>(address, first_half, halves);
        else
            read_as<false, Count>(address, first_half, halves);
    }

    template <typename Weights>
    DEVICE void multiply_by_quarters(const uint32_t *address, Weights b, int quarters) {
#pragma unroll 1
        for (int quarter = 0; quarter < quarters; quarter++) {
            uint32_t a[Fragments][4];
#pragma unroll
            for (int f = 0; f < Fragments; f++) {
                if (load == CLF_TC_PLANES)
                    Reader::read<true>(address[f], quarter, a[f]);
                else
                    Reader::read<false>(address[f], quarter, a[f]);
            }
            if (unbiases)
#pragma unroll
                for (int f = 0; f < Fragments; f++)
                    unbias_operand<MATH>(a[f]);
            Engine::multiply<MATH>(sums, a, b, quarter);
        }
    }

    template <typename Weights> DEVICE void multiply(Half &a, Weights b, int half) {
        if (unbiases)
#pragma unroll
            for (int i = 0; i < 2 * Fragments; i++)
                unbias_operand<MATH>(a[i % 2][i / 2]);
        Engine::begin();
        Engine::multiply<MATH>(sums, a[0], b, 2 * half);
        Engine::multiply<MATH>(sums, a[1], b, 2 * half + 1);
        Engine::commit();
    }

    DEVICE void release_weights() {
        if (weights_to_release)
            barrier_arrive(weights_to_release);
    }

    // The first half has been read.
    template <typename Weights>
    DEVICE void multiply_by_halves(const uint32_t *address, Half *a, Weights b, bool whole) {
        multiply(a[0], b, 0);
        if constexpr (!WHOLE_STEPS) {
            Engine::wait<1>();
            read<1>(address, 1, a);
            release_weights();
        }
        if (whole) {
            multiply(a[1], b, 1);
        } else { // an empty group, since the waits count them
            Engine::begin();
            Engine::commit();
        }
    }

    DEVICE uint32_t slab_start() const {
        return shared + p.slab_offset + slabs.stage * p.slab_bytes;
    }

    DEVICE void enter_next_slab(Shifts &shifts, uint32_t &tap_start) {
        slabs.advance(p.slab_stages);
        shifts.next_slab();
        tap_start = slab_start();
    }

    // A last block of channels may be half empty, and its second half is then never written. The
    // counting is done while the operands are on their way.
    DEVICE void step(Shifts &shifts, uint32_t &tap_start, const int *place, bool &new_slab) {
        uint32_t address[Fragments];
#pragma unroll
        for (int f = 0; f < Fragments; f++)
            address[f] = Reader::swizzle(tap_start + place[f]);
        if (new_slab)
            slabs.await_full();
        Half a[2];
        if constexpr (!BY_QUARTERS)
            read<WHOLE_STEPS ? 2 : 1>(address, 0, a);
        bool whole = shifts.block < p.in.whole_blocks;
        new_slab = shifts.next_tap(tap_start);
        auto b = Engine::weights_at(shared + weights.stage * Channels * CLF_TC_ROW_BYTES);
        uint32_t used = weights.empty();
        weights.await_full();
        weights.advance(p.weight_stages);
        if constexpr (BY_QUARTERS)
            multiply_by_quarters(address, b, whole ? 4 : 2);
        else
            multiply_by_halves(address, a, b, whole);
        if (new_slab) {
            barrier_arrive(slabs.empty());
            enter_next_slab(shifts, tap_start);
        }
        Engine::wait<WHOLE_STEPS ? 2 : 1>();
        if constexpr (WHOLE_STEPS)
            release_weights();
        // Hopper's products may still be reading the weights, so those go back a step late.
        if (HOPPER)
            weights_to_release = used;
        else
            barrier_arrive(used);
    }

    // Slabs of float32 are always written whole.
    DEVICE SplitStep<Channels> prepare_split_step(uint32_t address, bool new_slab, Parts (&a)[2]) {
        constexpr int STAGE_BYTES = MATRICES_OF_A_STEP * Channels * CLF_TC_ROW_BYTES;
        SplitStep<Channels> step = {Reader::swizzle(address), shared + weights.stage * STAGE_BYTES,
                                    load == CLF_TC_PLANES, warp / 4};
        if (new_slab)
            slabs.await_full();
        weights.await_full();
        step.prepare(a);
        return step;
    }

    // A step waits for its products, so with wgmma the warpgroups take turns. Each splits its next
    // inputs while its last products run.
    DEVICE void multiply_split_tile(Shifts &shifts, int end_slab, int place) {
        static_assert(Fragments == 1);
        uint32_t tap_start = slab_start();
        Parts a[2];
        SplitStep<Channels> step = prepare_split_step(tap_start + place, true, a);
#pragma unroll 1
        while (shifts.slab < end_slab) {
            uint32_t used_weights = weights.empty(), used_slab = slabs.empty();
            bool new_slab;
            Parts next_a[2];
            SplitStep<Channels> next = step;
            step.add_to(sums[0], a, [&] {
                weights.advance(p.weight_stages);
                if ((new_slab = shifts.next_tap(tap_start)))
                    enter_next_slab(shifts, tap_start);
                if (shifts.slab < end_slab)
                    next = prepare_split_step(tap_start + place, new_slab, next_a);
            });
            barrier_arrive(used_weights);
            if (new_slab)
                barrier_arrive(used_slab);
            step = next;
            a[0] = next_a[0];
            a[1] = next_a[1];
        }
    }

    // Returns with the last products still running.
    DEVICE void multiply_plain_tile(Shifts &shifts, int end_slab, const int *place) {
        uint32_t tap_start = slab_start();
        bool new_slab = true;
#pragma unroll 1
        while (shifts.slab < end_slab) {
            // Two steps to a turn of the loop give each its own registers.
            step(shifts, tap_start, place, new_slab);
            if constexpr (WHOLE_STEPS) {
                if (shifts.slab == end_slab)
                    break;
                step(shifts, tap_start, place, new_slab);
            }
        }
    }

    DEVICE void multiply_tile(const Share &share, const Tile &tile, const int *place) {
        Shifts shifts(p.in, tile, tile.sums_nothing ? share.end_slab : share.first_slab);
        weights_to_release = 0;
        if constexpr (!SPLIT)
            multiply_plain_tile(shifts, share.end_slab, place);
        else if (shifts.slab < share.end_slab)
            multiply_split_tile(shifts, share.end_slab, *place);
    }

    DEVICE const Sums &finish_tile(const Tile &tile) {
        Engine::wait<0>();
        Engine::pin(sums);
        release_weights();
        work.scale(tile, sums);
        return sums;
    }

    DEVICE void write_tile(const OutputTensors &tensors, const Tile &tile, int split) {
        uint32_t staging =
            shared + p.staging_offset + warp * p.held_chunks * Output::Staged::CHUNK_BYTES;
        Statistics statistics(work, tile, warp);
#if HOPPER
        if constexpr (Work::MAY_SPLIT)
            if (p.splits.value > 1)
                return write_with_cluster<MATH>(p, tensors, tile, finish_tile(tile), split, shared,
                                                staging);
        if (p.boxes.batch) {
            Boxes boxes(p, tensors.bias, tensors.residual, tile, shared, warp);
            return boxes.write(finish_tile(tile), statistics, staging_turn);
        }
#else
        if (p.splits.value > 1)
            return write_pieces(p, tensors.y, tile, finish_tile(tile), split);
#endif
        Output output(p, tensors, tile.group, tile.first_position + warp * Output::PIXELS, staging);
        uint32_t bias = output.fetch_bias(tile.first_channel);
        output.write(finish_tile(tile), tile.first_channel, bias, statistics);
    }

    DEVICE void run(const OutputTensors &tensors) {
        Share share = share_of_block(p);
#if HOPPER
        if (SPLIT && warp / 4 == 1)
            give_turn(0);
#endif
#pragma unroll 1
        for (int index = share.first_tile; index < work.count(); index += share.tile_step) {
            Tile tile = work.template tile<POSITIONS, Channels>(index);
            int place[Fragments];
#pragma unroll
            for (int f = 0; f < Fragments; f++)
                place[f] =
                    Reader::place(p.in, tile.first_position, warp * Output::PIXELS + 16 * f) +
                    tile.skipped[1] * p.in.axis[1].slot_bytes +
                    tile.skipped[2] * p.in.axis[2].slot_bytes;
            clear(sums);
            if (index == share.first_tile)
                await_previous_kernel();
#if HOPPER
            if (tensors.residual && p.boxes.batch)
                Boxes(p, nullptr, true, tile, shared, warp).start_residual(staging_turn);
#endif
            multiply_tile(share, tile, place);
            work.review(index, tile);
            write_tile(tensors, tile, share.split);
        }
#if HOPPER
        if (SPLIT && warp / 4 == 0)
            await_turn(0);
        await_stores<0>();
#endif
    }
};

template <int Fragments, int Channels, typename Work>
DEVICE void forward(const char *x, const char *w, const OutputTensors &tensors, const Work &work) {
    using Multiplier = Consumer<Fragments, Channels, Work>;
    const clf_tc_forward &p = work.p;
    uint32_t shared = computed_once(shared_memory());
    set_up_barriers(p, shared, work.filling_threads());
    int warp = warp_index(), producer = warp - CLF_TC_CONSUMER_WARPS;
    // Loading warps hand registers to the multiplying ones when the sums need them.
    if (producer < 0) {
#if HOPPER
        raise_registers<Multiplier::REGISTERS>();
#endif
        Multiplier{p, work, shared, warp, slab_ring(p, shared), weight_ring(p, shared)}.run(
            tensors);
    } else {
#if HOPPER
        lower_registers<256 - Multiplier::REGISTERS>();
#endif
        await_previous_kernel();
        if (producer == SLAB_WARPS)
            produce_weights<E, Multiplier::POSITIONS, Channels>(work, w, shared);
        else
            Work::template fill_slabs<Multiplier::POSITIONS, Channels>(work, x, shared, producer);
        await_copies();
#if HOPPER
        if (Work::MAY_SPLIT && p.splits.value > 1)
            stand_by_for_cluster();
#endif
    }
}
