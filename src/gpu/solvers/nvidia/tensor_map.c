#include "gpu/solvers/nvidia/tensor_map.h"

#include "base/arithmetic.h"
#include "gpu/runtimes/cuda.h"
#include "gpu/solvers/nvidia/tiling.h"

/* The driver's numbers. Copies of TF32 round to it on the way. */
enum { TYPE_16_BITS = 1, TYPE_32_BITS = 2, TYPE_TF32 = 11, SWIZZLE_128 = 3, L2_FETCHES_256 = 3 };

clf_mapping clf_mapping_of(clf_tc_math math, const int64_t size[4], const int64_t stride[4],
                           int64_t rows) {
    int type = math == CLF_TC_TF32 ? TYPE_TF32 : math == CLF_TC_SPLIT ? TYPE_32_BITS : TYPE_16_BITS;
    int64_t element = type == TYPE_16_BITS ? 2 : 4;
    clf_mapping mapping = {.box = {(uint32_t)(CLF_TC_ROW_BYTES / element), (uint32_t)rows, 1, 1},
                           .type = type,
                           .step = {1, 1, 1, 1}};
    for (int i = 0; i < 4; i++) {
        mapping.size[i] = (uint64_t)size[i];
        if (i > 0)
            mapping.byte_stride[i - 1] = (uint64_t)(size[i] > 1 ? stride[i] * element : 16);
    }
    return mapping;
}

clf_status clf_encode_map(const clf_gpu *gpu, const clf_mapping *mapping, void *address,
                          clf_tensor_map *map) {
    const clf_mapping *m = mapping;
    bool pushed = clf_cuda_enter((const clf_cuda *)gpu);
    int result = m->windows
                     ? clf_cu.encode_window_map(map, m->type, 4, address, m->size, m->byte_stride,
                                                m->lower, m->upper, m->box[0], m->box[1], m->step,
                                                0, SWIZZLE_128, L2_FETCHES_256, 0)
                     : clf_cu.encode_tensor_map(map, m->type, 4, address, m->size, m->byte_stride,
                                                m->box, m->step, 0, SWIZZLE_128, L2_FETCHES_256, 0);
    clf_cuda_leave(pushed);
    return clf_cuda_check(result, "describe a tensor for TMA");
}

static int64_t upper_corner(const clf_problem *p, int axis) {
    return (p->out[axis] - 1) * p->stride[axis] - p->pad[axis] + 1 - p->in[axis];
}

bool clf_can_map_windows(const clf_problem *p) {
    enum { FARTHEST = 127, LONGEST_STEP = 8 };
    const int64_t size[] = {p->batch, p->in[1], p->in[2]};
    const int64_t stride[] = {p->x.outer, p->x.axis[1], p->x.axis[2]};
    for (int i = 0; i < CLF_AXES; i++) {
        bool fits = clf_abs(p->pad[i]) <= FARTHEST && clf_abs(upper_corner(p, i)) <= FARTHEST &&
                    (p->filter[i] - 1) * p->dilation[i] <= FARTHEST && p->stride[i] <= LONGEST_STEP;
        if (!fits || !clf_tma_takes(size[i], stride[i]))
            return false;
    }
    return p->groups == 1 && p->in[0] * p->out[0] * p->filter[0] == 1 && p->pad[0] == 0;
}

static clf_mapping window_mapping(const clf_problem *p, int positions) {
    clf_mapping mapping =
        clf_mapping_of(clf_tc_math_of(p), (int64_t[]){p->in_channels, p->in[2], p->in[1], p->batch},
                       (int64_t[]){1, p->x.axis[2], p->x.axis[1], p->x.outer}, positions);
    mapping.windows = true;
    for (int i = 0; i < 2; i++) {
        mapping.lower[i] = (int)-p->pad[2 - i];
        mapping.upper[i] = (int)upper_corner(p, 2 - i);
        mapping.step[1 + i] = (uint32_t)p->stride[2 - i];
    }
    return mapping;
}

clf_mapping clf_input_mapping(const clf_problem *p, clf_tc_load load, int positions) {
    if (load == CLF_TC_TMA_WINDOWS)
        return window_mapping(p, positions);
    if (load == CLF_TC_PLANES)
        return clf_mapping_of(
            clf_tc_math_of(p), (int64_t[]){p->in[2], p->in_channels, p->batch, p->groups},
            (int64_t[]){1, p->x.channel, p->x.outer, p->x.group}, clf_row_elements(p));
    return clf_mapping_of(clf_tc_math_of(p),
                          (int64_t[]){p->in_channels, p->batch * p->in[2], 1, p->groups},
                          (int64_t[]){1, p->x.axis[2], 0, p->x.group}, positions);
}

clf_status clf_fit_input_to_pointer(const clf_gpu *gpu, const clf_mapping *mapping,
                                    clf_buffer tensor, clf_tc_input *in, clf_tensor_map *map) {
    if ((uintptr_t)clf_address(tensor) % 16 != 0 && in->load != CLF_TC_FLAT)
        in->load = CLF_TC_GATHER;
    if (!map || in->load < CLF_TC_TMA_PIXELS)
        return CLF_OK;
    return clf_encode_map(gpu, mapping, clf_address(tensor), map);
}
