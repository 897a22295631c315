/* The host's side of the tensor-core tiling that kernels/parameters.h defines. */
#pragma once

#include "core/problem.h"
#include "gpu/nvidia/engine.h"
#include "gpu/nvidia/kernels/parameters.h"

/* Counts in the kernels are 32-bit, with room for a tile or a split past the end. */
#define CLF_TC_LARGEST_COUNT (INT32_MAX - 4096)

/* Which axes' taps share a slab. Without a halo, each tap along an axis loads its own. */
enum { CLF_HALO_DOWN = 1, CLF_HALO_ACROSS = 2 };

typedef struct clf_tc_tiling {
    clf_tc_load load;
    bool copies_words, mends_rows;
    int64_t strip_width, strips;
    int64_t classes[CLF_AXES], slot_step[CLF_AXES], halo[CLF_AXES];
    int64_t positions, all_slots;
    int64_t channels; /* summed over at each tap */
    int64_t channel_blocks, taps, slabs;
} clf_tc_tiling;

static inline bool clf_gathers(const clf_tc_tiling *tiling) {
    return tiling->load == CLF_TC_GATHER || tiling->load == CLF_TC_FLAT;
}

/* Such loads wait on the level 1 cache, which gets what shared memory leaves. */
static inline bool clf_is_unaligned(const clf_tc_tiling *tiling) {
    return clf_gathers(tiling) || tiling->copies_words;
}

clf_tc_math clf_tc_math_of(const clf_problem *problem);

/* Tensor cores round sums towards zero, by up to 2.4e-6 of them in a step, and float32 parts add
 * their steps in order. A block that takes no more steps than this stays within the bounds. */
static inline int64_t clf_tc_most_steps(const clf_problem *problem) {
    return problem->dtype == CLF_BFLOAT16 ? 4096 : 1024;
}

/* "float16", as in the names of modules. */
const char *clf_tc_math_name(clf_tc_math math);

/* The name of a module that depends on the type alone: "tf32" serves all float32. */
const char *clf_tc_type_name(const clf_problem *problem);

/* Loads `kernel` from the module "family.variant". */
clf_status clf_tc_kernel(clf_gpu *gpu, const char *family, const char *variant, const char *name,
                         clf_gpu_kernel **kernel);

/* Elements in a 128-byte row. */
int64_t clf_row_elements(const clf_problem *problem);

/* Whether each stride is a whole number of `bytes`, leaving out the one that `unit` points to. */
bool clf_strides_align(const clf_problem *problem, const clf_strides *strides, const int64_t *unit,
                       int64_t bytes);

/* Plans do not know their pointers. This narrows a move of `bytes` until it suits the tensor's. */
static inline int32_t clf_widest_move(clf_buffer tensor, int32_t bytes) {
    while ((uintptr_t)clf_address(tensor) % (uintptr_t)bytes != 0)
        bytes /= 2;
    return bytes;
}

/* TMA takes no negative strides, nor ones of 2^40 bytes. */
static inline bool clf_tma_takes(int64_t size, int64_t stride) {
    return size == 1 || (stride > 0 && stride < (int64_t)1 << 37);
}

void clf_make_pointwise(clf_problem *problem, const int64_t size[CLF_AXES]);

/* Whether each image is one row, whose pixels x and y have in common. */
bool clf_is_one_pointwise_row(const clf_problem *problem);

/* The fastest way to load x tap by tap, if x starts on 16 bytes. */
clf_tc_load clf_best_load(const clf_problem *problem, bool has_tma, bool takes_planes);

/* What cp.async can do in place of a gather, 4 bytes at a time; else CLF_TC_GATHER. */
clf_tc_load clf_word_load(const clf_problem *problem);

/* Whether x is small enough for that, which counts its words in 32 bits. */
bool clf_words_reach(const clf_problem *problem);

/* The best load, with words in place of a gather where rows are long enough. */
clf_tc_load clf_likeliest_load(const clf_problem *problem, bool has_tma, bool takes_planes);

/* With a few channels last, a row of an unpadded window is one run of memory. As channels, its
 * taps fill a step that each would leave mostly empty. */
void clf_fold_taps_into_channels(clf_problem *problem);

bool clf_can_flatten(const clf_problem *problem);

clf_tc_tiling clf_tc_tiling_of(const clf_problem *problem, clf_tc_load load, int halos,
                               int64_t strip_width);

/* The most slots that a tile of this many positions reads. */
int64_t clf_slab_slots(const clf_problem *problem, const clf_tc_tiling *tiling, int64_t positions);

/* Of x, or with `as_read`, of the sectors that a stride wider than the filter does not skip. */
double clf_input_bytes(const clf_problem *problem, bool as_read);

/* Flattened in the order of the raw weights, so that those may be read as they are. */
clf_tc_flat clf_flat_order(const clf_problem *problem);

clf_tc_strides clf_tc_strides_of(const clf_strides *strides);

clf_tc_input clf_input_of(const clf_problem *problem, const clf_tc_tiling *tiling);
