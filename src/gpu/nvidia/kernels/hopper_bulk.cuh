// Hopper's rarer copies: to a pair of blocks, in three dimensions, and of plain runs.
// tests/emulator overrides this file.
#pragma once

#include "gpu/nvidia/kernels/hopper.cuh"

// To the same place in both blocks of a cluster of two, counting its bytes on the barrier of each.
DEVICE void copy_box_to_pair(uint32_t to, const clf_tensor_map &map, uint32_t barrier, int a, int b,
                             int c, int d) {
    asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 ".multicast::cluster [%0], [%1, {%3, %4, %5, %6}], [%2], %7;" ::"r"(to),
                 "l"(&map), "r"(barrier), "r"(a), "r"(b), "r"(c), "r"(d), "h"(uint16_t(3))
                 : "memory");
}

// Once all have set theirs up. An ordinary arrival would also wait for a fence on all of memory.
DEVICE void share_barriers_with_cluster() {
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    cluster_leave();
    cluster_wait();
}

DEVICE void barrier_arrive_in_block(int rank, uint32_t barrier) {
    asm volatile("{.reg .b32 there; mapa.shared::cluster.u32 there, %0, %1;\n"
                 "mbarrier.arrive.shared::cluster.b64 _, [there];}" ::"r"(barrier),
                 "r"(rank)
                 : "memory");
}

// As copy_windows(). `start` and `tap` run from depth to width.
DEVICE void copy_deep_windows(uint32_t to, const clf_tensor_map &map, uint32_t barrier, int channel,
                              const int (&start)[3], int image, const uint16_t (&tap)[3]) {
    asm volatile(
        "cp.async.bulk.tensor.5d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes"
        " [%0], [%1, {%3, %4, %5, %6, %7}], [%2], {%8, %9, %10};" ::"r"(to),
        "l"(&map), "r"(barrier), "r"(channel), "r"(start[2]), "r"(start[1]), "r"(start[0]),
        "r"(image), "h"(tap[2]), "h"(tap[1]), "h"(tap[0])
        : "memory");
}

// As store_box(). Both places and the length are multiples of 16 bytes.
DEVICE void store_run(void *to, uint32_t from, int bytes) {
    asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;" ::"l"(to), "r"(from),
                 "r"(bytes)
                 : "memory");
}
