// The emulator's override of the real hopper_bulk.cuh.
#pragma once

#include "gpu/nvidia/kernels/hopper.cuh"

DEVICE uint32_t in_block(int rank, uint32_t address) {
    return uint32_t(rank) << 24 | (address & 0xffffff);
}

DEVICE void copy_box_to_pair(uint32_t to, const clf_tensor_map &map, uint32_t barrier, int a, int b,
                             int c, int d) {
    for (int rank = 0; rank < 2; rank++)
        copy_box(in_block(rank, to), map, in_block(rank, barrier), a, b, c, d);
}

DEVICE void share_barriers_with_cluster() { cluster_wait(); }

DEVICE void barrier_arrive_in_block(int rank, uint32_t barrier) {
    barrier_arrive(in_block(rank, barrier));
}

DEVICE void copy_deep_windows(uint32_t to, const clf_tensor_map &map, uint32_t barrier, int channel,
                              const int (&start)[3], int image, const uint16_t (&tap)[3]) {
    emulator::require((tap[0] | tap[1] | tap[2]) < 32, "TMA's taps lie too far");
    walk_windows(to, map, barrier, channel, 3, {start[2], start[1], start[0], image},
                 {tap[2], tap[1], tap[0]});
}

DEVICE void store_run(void *to, uint32_t from, int bytes) {
    emulator::require((uintptr_t(to) | from | bytes) % 16 == 0 && bytes > 0, "bad bulk store");
    emulator::self->stores.emplace_back([=] {
        for (int i = 0; i < bytes / 16; i++)
            static_cast<uint4 *>(to)[i] = shared_value<uint4>(from + 16 * i);
    });
}
