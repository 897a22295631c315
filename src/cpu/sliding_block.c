/* Makes a block of a depthwise layer ready for a sliding kernel. */
#include "cpu/sliding.h"

void clf_sliding_stage(const clf_sliding *s, const void *tensor, const clf_strides *strides,
                       int64_t channels, const int64_t size[CLF_AXES], clf_strides to,
                       float *buffer) {
    clf_walk walk;
    walk.count = 0;
    clf_walk_add(&walk, (clf_dim){channels, strides->group, to.group, 0, 0});
    for (int axis = CLF_AXES - 1; axis >= 0; axis--)
        clf_walk_add(&walk, (clf_dim){size[axis], strides->axis[axis], to.axis[axis], 0, 0});
    clf_walk_stage(s->cpu->kernels, &walk, s->nest.problem.dtype, tensor, buffer);
}

static int64_t first_layer(const clf_problem *p, const clf_block *block) {
    return block->start[CLF_LAYER] * p->stride[0] - p->pad[0];
}

clf_range clf_sliding_layers(const clf_sliding *s, const clf_block *block) {
    const clf_problem *p = &s->nest.problem;
    clf_range kept =
        clf_range_inside(first_layer(p, block), p->dilation[0], p->filter[0], p->in[0]);
    return kept.end > kept.begin ? kept : (clf_range){0, 0};
}

static void fetch_input(const clf_sliding *s, const clf_block *block, const void *x, float *buffer,
                        clf_slide *slide) {
    const clf_problem *p = &s->nest.problem;
    int64_t offset = block->start[CLF_N] * p->x.outer + block->start[CLF_G] * p->x.group;
    for (int i = 0; i < 2; i++) {
        int64_t start = block->start[CLF_ROW + i];
        clf_range read = clf_sliding_inputs(s, 1 + i, start, block->count[CLF_ROW + i]);
        int64_t first = read.begin;
        clf_range kept = clf_range_inside(first, 1, read.end - first, p->in[1 + i]);
        slide->first[i] =
            s->upsamples ? start + p->pad[1 + i] - 2 * (first + kept.begin) : -kept.begin;
        slide->in_size[i] = kept.end - kept.begin;
        slide->x_pitch[i] = p->x.axis[1 + i];
        offset += slide->in_size[i] ? (first + kept.begin) * p->x.axis[1 + i] : 0;
    }
    clf_range layers = clf_sliding_layers(s, block);
    slide->layers = layers.end - layers.begin;
    if (slide->layers > 0)
        offset += (first_layer(p, block) + layers.begin * p->dilation[0]) * p->x.axis[0];
    else
        slide->in_size[0] = 0;
    clf_strides from = p->x;
    from.axis[0] *= p->dilation[0];
    slide->x = clf_element(p->dtype, x, offset);
    slide->x_plane = from.group;
    slide->x_layer = from.axis[0];
    if (s->x_in_place || slide->in_size[0] * slide->in_size[1] == 0)
        return;
    clf_strides staged = clf_sliding_buffer(s, slide->in_size[0], slide->in_size[1]);
    int64_t size[] = {slide->layers, slide->in_size[0], slide->in_size[1]};
    clf_sliding_stage(s, slide->x, &from, slide->channels, size, staged, buffer);
    slide->x_layer = staged.axis[0];
    slide->x = buffer;
    slide->x_plane = staged.group;
    memcpy(slide->x_pitch, staged.axis + 1, sizeof slide->x_pitch);
}

clf_slide clf_sliding_begin(const clf_sliding *s, const clf_block *block, const void *x,
                            float *buffer) {
    const clf_problem *p = &s->nest.problem;
    clf_strides out = s->y_in_place
                          ? p->y
                          : clf_sliding_buffer(s, block->count[CLF_ROW], block->count[CLF_COLUMN]);
    clf_slide slide = {.taps = (int)p->filter[2],
                       .stride = (int)s->stride,
                       .members = (int)s->members,
                       .filter_rows = p->filter[1],
                       .prefetches = s->x_in_place,
                       .row_stride = p->stride[1],
                       .dilation = p->dilation[s->choice.by_planes ? 2 : 1],
                       .channels = block->count[CLF_G],
                       .out_size = {block->count[CLF_ROW], block->count[CLF_COLUMN]},
                       .out = buffer + s->x_floats,
                       .out_pitch = {out.axis[1], out.axis[2]},
                       .out_plane = out.group};
    fetch_input(s, block, x, buffer, &slide);
    return slide;
}

static clf_slide phase_of(const clf_sliding *s, clf_slide slide, int64_t phase) {
    const clf_problem *p = &s->nest.problem;
    int i = s->sliding_axis - 1;
    int64_t dilation = p->dilation[s->sliding_axis];
    int64_t position = slide.first[i] + phase * p->stride[s->sliding_axis];
    slide.first[i] = clf_floor_div(position, dilation);
    int64_t skipped = clf_min(position - slide.first[i] * dilation, slide.in_size[i]);
    slide.x =
        clf_element(s->x_in_place ? p->dtype : CLF_FLOAT32, slide.x, skipped * slide.x_pitch[i]);
    slide.in_size[i] = clf_ceil_div(slide.in_size[i] - skipped, dilation);
    slide.x_pitch[i] *= dilation;
    slide.out = (void *)clf_element(slide.dtype, slide.out, phase * slide.out_pitch[i]);
    slide.out_size[i] = clf_ceil_div(slide.out_size[i] - phase, s->phases);
    slide.out_pitch[i] *= s->phases;
    return slide;
}

void clf_sliding_apply(const clf_sliding *s, const clf_slide *slide) {
    if (s->nest.problem.dilation[s->sliding_axis] == 1) {
        s->kernel(slide);
        return;
    }
    for (int64_t i = 0; i < clf_min(s->phases, slide->out_size[s->sliding_axis - 1]); i++) {
        clf_slide phase = phase_of(s, *slide, i);
        s->kernel(&phase);
    }
}
