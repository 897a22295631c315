// A small GPU on the CPU, so that the tensor-core kernels' indexing and barriers are tested where
// there is no card. Threads are coroutines. It follows the PTX manual, and says nothing about
// speed, memory ordering or what a real card does.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <vector>

namespace emulator {

struct Index {
    unsigned x;
};

// Threads that wait for one another.
struct Meeting {
    unsigned waiting = 0, round = 0;
};

struct Warp {
    Meeting meeting;
    uint32_t offered[2][32][8];
};

struct Block {
    Index index;
    std::vector<char> shared;
    std::vector<Warp> warps;
    Meeting everyone, first_threads, turns[2];
};

// Work that takes effect as late as the kernel allows. An empty function ends a group.
using Deferred = std::deque<std::function<void()>>;
void finish_groups(Deferred &work, int pending);

struct Thread {
    Index index;
    Block *block;
    Deferred products, stores;
};

extern Thread *self;
extern Index grid_size, block_size;

// Shared addresses start here, and hold their block's rank in the cluster from bit 24.
constexpr uint32_t SHARED_START = 1024;

void require(bool condition, const char *what);
void launch(unsigned blocks, unsigned threads, unsigned cluster, size_t shared_bytes,
            const std::function<void()> &kernel);

void wait_until(const std::function<bool()> &ready);
void arrive(Meeting &meeting, unsigned threads);
void meet(Meeting &meeting, unsigned threads);
void meet_cluster();

// Every lane offers `count` words, and sees what all have offered.
using Offers = const uint32_t (*)[8];
Offers exchange(const uint32_t *words, int count);

// Checks bounds and alignment.
void *shared_at(uint32_t address, uint32_t bytes);
uint32_t own_shared_start();

struct Barrier {
    uint32_t expected : 15, pending : 15, parity : 1;
    int32_t bytes_due;
};

void update_barrier(uint32_t address, int arrivals, int bytes_due);

// What the stand-in driver keeps in a tensor map.
struct Map {
    char *base;
    uint64_t size[5], stride[5];
    uint32_t box[2];
    bool rounds_to_tf32, has_windows;
    int16_t step[3], lower[3], upper[3];
    uint8_t swizzled_bytes; // 16 for none
};

} // namespace emulator
