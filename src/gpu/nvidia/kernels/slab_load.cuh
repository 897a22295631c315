// Fills slabs from x with ordinary loads. A warp takes one unit at a time: 32 slots, a lane each.
// Gathering turns any layout into channels-last on the way, so nothing is transposed in memory.
#pragma once

#include "gpu/nvidia/kernels/element.cuh"
#include "gpu/nvidia/kernels/tile_iterator.cuh"
#include "gpu/nvidia/kernels/word_copy.cuh"

constexpr int GATHERED_CHANNELS = 32;

DEVICE Pixel input_pixel(const clf_tc_input &p, const Slab &slab, int slot) {
    Pixel pixel = pixel_of_slot(p.order, slot);
#pragma unroll
    for (int i = 0; i < 3; i++)
        pixel.at[i] = uint32_t(pixel.at[i]) * p.axis[i].stride +
                      slab.first_tap[i] * p.axis[i].dilation - p.axis[i].pad;
    return pixel;
}

DEVICE bool is_inside(const clf_tc_input &p, const Pixel &pixel) {
    return uint32_t(pixel.at[0]) < uint32_t(p.axis[0].in) &&
           uint32_t(pixel.at[1]) < uint32_t(p.axis[1].in) &&
           uint32_t(pixel.at[2]) < uint32_t(p.axis[2].in);
}

template <typename E> DEVICE uint32_t word_of(const uint32_t *elements, int i) {
    return E::wide ? E::unbiased(elements[i])
                   : __byte_perm(elements[2 * i], elements[2 * i + 1], 0x5410);
}

template <typename E>
DEVICE void store_gathered(uint32_t slab, int slot, int first_channel,
                           const uint32_t (&v)[GATHERED_CHANNELS]) {
    uint32_t first = slab + swizzled(slot, first_channel / E::per_chunk);
#pragma unroll
    for (int i = 0; i < GATHERED_CHANNELS; i += E::per_chunk)
        store_shared(first ^ i * E::bytes, make_uint4(word_of<E>(v + i, 0), word_of<E>(v + i, 1),
                                                      word_of<E>(v + i, 2), word_of<E>(v + i, 3)));
}

template <typename E> DEVICE uint32_t load_element(const char *address, bool wanted) {
    return wanted ? __ldg(reinterpret_cast<const typename E::Bits *>(address)) : 0;
}

// What a lane reads in place of a pixel that is not present.
static __device__ const uint32_t ZERO_ELEMENT = 0;

// Channels past `count` become zeros. The loading warps are bound by their instructions, so a full
// set of channels takes only two for each.
template <typename E>
DEVICE void gather_channels(const char *first, int64_t stride, int count, bool present,
                            uint32_t (&v)[GATHERED_CHANNELS]) {
    if (count < GATHERED_CHANNELS || stride != uint32_t(stride)) {
        int limit = present ? count : 0;
#pragma unroll
        for (int i = 0; i < GATHERED_CHANNELS; i++, first += stride)
            v[i] = load_element<E>(first, i < limit);
        return;
    }
    uint32_t step = present ? uint32_t(stride) : 0;
    first = present ? first : reinterpret_cast<const char *>(&ZERO_ELEMENT);
#pragma unroll
    for (int i = 0; i < GATHERED_CHANNELS; i++)
        v[i] = load_element<E>(multiple_on(first, step, i), true);
}

// Lane i works out where flat element i lies, and tells the others.
template <typename E>
DEVICE void gather_flat(const clf_tc_input &p, const char *origin, const Pixel &pixel, bool wanted,
                        int first, uint32_t (&v)[GATHERED_CHANNELS]) {
    first += fresh_lane_index();
    FlatIndex at = unflatten(p.flat, first);
    uint32_t inside = __ballot_sync(ALL_LANES, first < p.flat.length);
    inside = wanted ? inside : 0;
#pragma unroll
    for (int i = 0; i < 3; i++) {
#pragma unroll 1
        for (int tap = 0; tap < p.masked_taps[i]; tap++) {
            uint32_t elements = __ballot_sync(ALL_LANES, at.tap[i] == tap);
            if (uint32_t(pixel.at[i] + tap * p.axis[i].dilation) >= uint32_t(p.axis[i].in))
                inside &= ~elements;
        }
        at.tap[i] *= p.axis[i].dilation;
    }
    int offset = int(offset_of(p.x, at));
#pragma unroll
    for (int i = 0; i < GATHERED_CHANNELS; i++)
        v[i] = load_element<E>(origin + int64_t(__shfl_sync(ALL_LANES, offset, i)) * E::bytes,
                               inside >> i & 1);
}

// Eight lanes copy each of 32 slots, so that a warp reads whole lines. A null source gives zeros.
DEVICE void copy_chunks(uint32_t to, int slots, const char *source, int bytes) {
    int lane = fresh_lane_index(), chunk = lane % 8, first = lane / 8;
    int chunk_bytes = min(max(bytes - 16 * chunk, 0), 16);
    uint32_t even = to + swizzled(first, chunk), odd = to + swizzled(first + 4, chunk);
    slots -= first;
    auto copy_rows = [&](auto copy) {
#pragma unroll
        for (int i = 0; i < 32; i += 4) {
            uint64_t from = __shfl_sync(ALL_LANES, reinterpret_cast<uint64_t>(source), first + i);
            if (i < slots)
                copy((i % 8 ? odd : even) + i / 8 * 8 * CLF_TC_ROW_BYTES,
                     reinterpret_cast<const void *>(from + 16 * chunk), from && chunk_bytes);
        }
    };
    if (bytes % 16 == 0)
        copy_rows([](uint32_t place, const void *from, bool wanted) {
            copy_chunk_async(place, from, wanted);
        });
    else
        copy_rows([&](uint32_t place, const void *from, bool wanted) {
            copy_async(place, from, wanted ? chunk_bytes : 0);
        });
}

template <typename E>
DEVICE void copy_slots(const clf_tc_input &p, const char *x, uint32_t to, int slots,
                       const char *source, int bytes) {
    if (p.copies_words)
        return copy_words<!E::wide>(to, slots, x, source, bytes, p.mends_rows);
    copy_chunks(to, slots, source, bytes);
}

// Whether a slab is complete only when its asynchronous copies have landed.
DEVICE bool leaves_copies_running(const clf_tc_input &p) {
    return (p.load == CLF_TC_COPY || p.load == CLF_TC_PLANES) && !(p.copies_words && p.mends_rows);
}

// Calls fill(unit) for this warp's units of one slab. `unit` carries over from slab to slab, so
// that the warps take turns evenly and run ahead independently.
template <int Warps, typename Fill> DEVICE void take_units(int units, int &unit, Fill fill) {
#pragma unroll 1
    for (; unit < units; unit += Warps)
        fill(unit);
    unit -= units;
}

// Gathering starts before `await_room` is called.
template <typename E, int Warps, typename Await>
DEVICE void fill_slab(const clf_tc_input &p, const char *x, int group, const Slab &slab,
                      int base_slot, int slots, uint32_t to, int &unit, Await await_room) {
    int first_channel = slab.block * E::per_row;
    int channels = min(p.channels - first_channel, E::per_row);
    int halves = !E::wide && p.load == CLF_TC_FLAT && channels > GATHERED_CHANNELS;
    int units = (slots + 31) / 32 << halves;
    if (unit >= units || p.load == CLF_TC_COPY)
        await_room();
    take_units<Warps>(units, unit, [&](int number) {
        int first_slot = (number >> halves) * 32, slot = first_slot + fresh_lane_index();
        Pixel pixel = input_pixel(p, slab, base_slot + slot);
        bool wanted = slot < slots && pixel.image < p.batch;
        bool present = wanted && is_inside(p, pixel);
        const char *origin = x + offset_of(p.x, group, pixel) * E::bytes;
        if (p.load == CLF_TC_COPY) {
            copy_slots<E>(p, x, to + first_slot * CLF_TC_ROW_BYTES, slots - first_slot,
                          present ? origin + first_channel * E::bytes : nullptr,
                          channels * E::bytes);
            return;
        }
        uint32_t values[GATHERED_CHANNELS];
        auto store = [&](int skipped) {
            await_room();
            if (int own = first_slot + fresh_lane_index(); own < slots)
                store_gathered<E>(to, own, skipped, values);
        };
        if (p.load == CLF_TC_FLAT) {
            int skipped = (number & halves) * GATHERED_CHANNELS;
            gather_flat<E>(p, origin, pixel, wanted, first_channel + skipped, values);
            store(skipped);
            return;
        }
        int64_t stride = p.x.channel * E::bytes;
        int skipped = 0;
#pragma unroll 1
        do {
            gather_channels<E>(origin + stride * (first_channel + skipped), stride,
                               channels - skipped, present, values);
            store(skipped);
        } while (!E::wide && (skipped += GATHERED_CHANNELS) < channels);
    });
}

// A unit of planes without TMA: 32 channels of the strip that starts at `pixel`.
template <typename E>
DEVICE void copy_plane_unit(const clf_tc_input &p, const char *x, int group, int image, int pixel,
                            int first_channel, uint32_t to) {
    int channel = first_channel + fresh_lane_index();
    int64_t offset = image * p.x.outer + group * p.x.group + channel * p.x.channel + pixel;
    copy_slots<E>(p, x, to, 32,
                  channel < p.channels && image < p.batch ? x + offset * E::bytes : nullptr,
                  min(p.axis[2].in - pixel, E::per_row) * E::bytes);
}

template <typename E, int Warps>
DEVICE void copy_planes(const clf_tc_input &p, const char *x, const Tile &tile, int block,
                        int positions, uint32_t to, int &unit) {
    take_units<Warps>(positions / 32, unit, [&](int number) {
        uint32_t image = (tile.first_position + number * 32) / E::per_row;
        int pixel = take_digit(image, p.order.strips) * E::per_row;
        copy_plane_unit<E>(p, x, tile.group, image, pixel,
                           block * E::per_row + number * 32 % E::per_row,
                           to + number * 32 * CLF_TC_ROW_BYTES);
    });
}
