#include "gpu/nvidia/tensor_map.h"

#include "base/arithmetic.h"
#include "core/dtype.h"
#include "gpu/runtimes/cuda/cuda.h"

/* The driver's numbers. Copies of TF32 round to it on the way. */
enum { TYPE_16_BITS = 1, TYPE_32_BITS = 2, TYPE_TF32 = 11, L2_FETCHES_128 = 2, L2_FETCHES_256 = 3 };
enum { LONGEST_STEP = 8 };

clf_mapping clf_exact_mapping(int64_t element_bytes, uint32_t rank, const clf_map_axis *axes) {
    clf_mapping mapping = {.rank = rank,
                           .fetch = L2_FETCHES_256,
                           .type = element_bytes == 2 ? TYPE_16_BITS : TYPE_32_BITS,
                           .swizzle = __builtin_ctz((unsigned)(axes->box * element_bytes / 16))};
    for (uint32_t i = 0; i < rank; i++) {
        mapping.size[i] = (uint64_t)axes[i].size;
        mapping.box[i] = (uint32_t)axes[i].box;
        mapping.step[i] = 1;
        if (i > 0)
            mapping.byte_stride[i - 1] =
                (uint64_t)(axes[i].size > 1 ? axes[i].stride * element_bytes : 16);
    }
    return mapping;
}

static int64_t element_bytes_of(clf_tc_math math) {
    return math == CLF_TC_TF32 || math == CLF_TC_SPLIT ? 4 : 2;
}

void clf_round_to_tf32(clf_mapping *mapping) { mapping->type = TYPE_TF32; }

clf_mapping clf_mapping_of(clf_tc_math math, const int64_t size[4], const int64_t stride[4],
                           int64_t rows) {
    const clf_map_axis axes[] = {{size[0], 1, CLF_TC_ROW_BYTES / element_bytes_of(math)},
                                 {size[1], stride[1], rows},
                                 {size[2], stride[2], 1},
                                 {size[3], stride[3], 1}};
    return clf_exact_mapping(element_bytes_of(math), CLF_COUNT(axes), axes);
}

clf_status clf_encode_map(const clf_gpu *gpu, const clf_mapping *mapping, void *address,
                          clf_tensor_map *map) {
    const clf_mapping *m = mapping;
    bool pushed = clf_cuda_enter((const clf_cuda *)gpu);
    int result =
        m->windows
            ? clf_cu.encode_window_map(map, m->type, m->rank, address, m->size, m->byte_stride,
                                       m->lower, m->upper, m->box[0], m->box[1], m->step, 0,
                                       m->swizzle, m->fetch, 0)
            : clf_cu.encode_tensor_map(map, m->type, m->rank, address, m->size, m->byte_stride,
                                       m->box, m->step, 0, m->swizzle, m->fetch, 0);
    clf_cuda_leave(pushed);
    return clf_cuda_check(result, "describe a tensor for TMA");
}

static int64_t upper_corner(const clf_problem *p, int axis) {
    return (p->out[axis] - 1) * p->stride[axis] - p->pad[axis] + 1 - p->in[axis];
}

static bool has_depth(const clf_problem *p) {
    return p->in[0] * p->out[0] * p->filter[0] > 1 || p->pad[0] != 0;
}

bool clf_can_map_windows(const clf_problem *p) {
    int64_t farthest = has_depth(p) ? 15 : 127;
    for (int i = 0; i < CLF_AXES; i++) {
        bool fits = clf_abs(p->pad[i]) <= farthest && clf_abs(upper_corner(p, i)) <= farthest &&
                    (p->filter[i] - 1) * p->dilation[i] <= farthest && p->stride[i] <= LONGEST_STEP;
        if (!fits || !clf_tma_takes(p->in[i], p->x.axis[i]))
            return false;
    }
    return p->groups == 1 && clf_tma_takes(p->batch, p->x.outer);
}

clf_mapping clf_window_mapping(const clf_problem *p, int positions) {
    uint32_t rank = has_depth(p) ? 5 : 4;
    clf_map_axis axes[5] = {{p->in_channels, 1, clf_row_elements(p)},
                            {p->in[2], p->x.axis[2], positions},
                            {p->in[1], p->x.axis[1], 1},
                            {p->in[0], p->x.axis[0], 1}};
    axes[rank - 1] = (clf_map_axis){p->batch, p->x.outer, 1};
    clf_mapping mapping = clf_exact_mapping(clf_dtype_size(p->dtype), rank, axes);
    mapping.windows = true;
    for (int i = 0; i < (int)rank - 2; i++) {
        mapping.lower[i] = (int)-p->pad[2 - i];
        mapping.upper[i] = (int)upper_corner(p, 2 - i);
        mapping.step[1 + i] = (uint32_t)p->stride[2 - i];
    }
    return mapping;
}

bool clf_can_map_rows(const clf_problem *p, const clf_tc_tiling *t) {
    enum { LONGEST_BOX = 256 };
    for (int axis = 0; axis < CLF_AXES; axis++)
        if (!clf_tma_takes(p->in[axis], p->x.axis[axis]))
            return false;
    return p->groups == 1 && clf_tma_takes(p->batch, p->x.outer) && p->stride[2] <= LONGEST_STEP &&
           (t->strip_width + t->halo[2]) * p->stride[2] <= LONGEST_BOX;
}

static clf_mapping row_mapping(const clf_problem *p, const clf_tc_tiling *t) {
    const clf_map_axis axes[] = {
        {p->in_channels, 1, clf_row_elements(p)},
        {p->in[2], p->x.axis[2], (t->strip_width + t->halo[2]) * p->stride[2]},
        {p->in[1], p->x.axis[1], 1},
        {p->in[0], p->x.axis[0], 1},
        {p->batch, p->x.outer, 1}};
    clf_mapping mapping = clf_exact_mapping(clf_dtype_size(p->dtype), CLF_COUNT(axes), axes);
    mapping.step[1] = (uint32_t)p->stride[2];
    mapping.fetch = L2_FETCHES_128;
    return mapping;
}

static clf_mapping input_mapping(const clf_problem *p, const clf_tc_tiling *t, int positions) {
    clf_tc_load load = t->load;
    if (load == CLF_TC_TMA_ROWS)
        return row_mapping(p, t);
    if (load == CLF_TC_TMA_WINDOWS)
        return clf_window_mapping(p, positions);
    if (load == CLF_TC_PLANES)
        return clf_mapping_of(
            clf_tc_math_of(p), (int64_t[]){p->in[2], p->in_channels, p->batch, p->groups},
            (int64_t[]){1, p->x.channel, p->x.outer, p->x.group}, clf_row_elements(p));
    return clf_mapping_of(clf_tc_math_of(p),
                          (int64_t[]){p->in_channels, p->batch * p->in[2], 1, p->groups},
                          (int64_t[]){1, p->x.axis[2], 0, p->x.group}, positions);
}

clf_source clf_source_of(const clf_problem *p, const clf_tc_tiling *t, int positions) {
    return (clf_source){input_mapping(p, t, positions), clf_words_reach(p)};
}

clf_status clf_fit_input_to_pointer(const clf_gpu *gpu, const clf_source *source, clf_buffer tensor,
                                    clf_tc_input *in, clf_tensor_map *map) {
    uintptr_t address = (uintptr_t)clf_address(tensor);
    if (address % 16 != 0 && in->load != CLF_TC_FLAT && in->load != CLF_TC_GATHER) {
        clf_tc_load by_words = in->load == CLF_TC_PLANES ? CLF_TC_PLANES : CLF_TC_COPY;
        in->load = source->words_reach ? by_words : CLF_TC_GATHER;
        in->copies_words = source->words_reach;
        in->mends_rows |= address % 4 != 0;
    }
    if (!map || !clf_tc_is_mapped(in))
        return CLF_OK;
    return clf_encode_map(gpu, &source->mapping, clf_address(tensor), map);
}
