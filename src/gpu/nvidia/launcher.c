#include "gpu/nvidia/launcher.h"

#include "base/arithmetic.h"
#include "base/error.h"

void clf_describe_tiles(const clf_forward_work *work, const clf_forward_part *part,
                        clf_tc_forward *k) {
    const clf_problem *p = &work->pass->forward;
    const int32_t *value = part->config.value;
    k->in = clf_input_of(p, &work->tiling);
    if (value[CLF_FORWARD_UNFOLDS]) {
        k->in.load = CLF_TC_TMA_PIXELS;
        k->in.copies_words = false;
    }
    k->phases = work->pass->phases;
    k->phases.skips = clf_share_of_taps(work->pass, &work->tiling, value[CLF_FORWARD_CHANNELS],
                                        value[CLF_FORWARD_SPLITS]) < 1;
    k->y = clf_tc_strides_of(&p->y);
    k->residual = clf_tc_strides_of(&p->residual);
    k->epilogue = clf_tc_epilogue_of(&p->epilogue);
    k->out_channels = (int32_t)p->out_channels;
    k->channel_tiles =
        clf_tc_divisor_of(clf_ceil_div(p->out_channels, value[CLF_FORWARD_CHANNELS]));
    k->position_tiles = clf_tc_divisor_of(part->position_tiles);
    k->first_position = (int32_t)part->first_tile * value[CLF_FORWARD_POSITIONS];
    k->splits = clf_tc_divisor_of(value[CLF_FORWARD_SPLITS]);
    k->tiles = (int32_t)part->tiles;
    k->store = clf_best_store(work->pass, &work->tiling);
}

void clf_describe_weights(const clf_problem *p, const clf_weight_stack *stack,
                          const clf_config *config, clf_launcher *self) {
    const int32_t *value = config->value;
    const clf_tc_weights *w = &stack->steps;
    self->parameters.w = *w;
    self->weight_mapping =
        clf_mapping_of(clf_tc_math_of(p), stack->size,
                       (int64_t[]){1, w->row_stride, w->matrix_stride, w->group_stride},
                       value[CLF_FORWARD_WEIGHTS] == CLF_RAW_COLUMNS ? clf_row_elements(p)
                                                                     : value[CLF_FORWARD_CHANNELS]);
    if (clf_tc_math_of(p) == CLF_TC_TF32 && value[CLF_FORWARD_WEIGHTS] != CLF_PACKED_ROWS)
        clf_round_to_tf32(&self->weight_mapping);
}

static void describe_launch(const clf_forward_work *work, const clf_forward_memory *memory,
                            clf_launcher *self) {
    clf_tc_forward *k = &self->parameters;
    k->slab_stages = memory->slab_stages;
    k->weight_stages = memory->weight_stages;
    k->slab_bytes = memory->slab_bytes;
    k->held_chunks = memory->held_chunks;
    k->slab_offset = memory->slab_offset;
    k->staging_offset = memory->staging_offset;
    k->barrier_offset = memory->barrier_offset;
    /* Blocks that share a tile take only that one; others stay for many. */
    uint32_t splits = k->splits.value;
    int64_t blocks = splits > 1 ? k->tiles * splits : clf_min(k->tiles, work->gpu->device.threads);
    k->phases.blocks = clf_tc_divisor_of(blocks);
    k->phases.whole_rounds = (int32_t)(k->tiles / blocks);
    self->launch = (clf_gpu_launch){.blocks = {(uint32_t)blocks, 1, 1},
                                    .threads = (uint32_t)work->engine->forward_threads,
                                    .shared_bytes = (uint32_t)memory->total,
                                    .cluster = clf_uses(work->engine, CLF_CLUSTERS) ? splits : 1,
                                    .starts_early = true,
                                    .buffer_count = CLF_CONV_ROLES,
                                    .parameter_bytes = sizeof *k};
}

void clf_launcher_describe(const clf_forward_work *work, const clf_forward_part *part,
                           const clf_weight_stack *weights, clf_launcher *self) {
    if (part->memory.staging_batch)
        self->parameters.boxes =
            clf_boxes_of(work->pass, &work->tiling, part->config.value[CLF_FORWARD_POSITIONS],
                         part->memory.staging_batch, &self->y_mapping);
    clf_describe_tiles(work, part, &self->parameters);
    clf_describe_weights(&work->pass->forward, weights, &part->config, self);
    describe_launch(work, &part->memory, self);
    self->has_tma = clf_uses(work->engine, CLF_TMA);
}

void clf_forward_tensors(const clf_problem *problem, const clf_operands *operands,
                         clf_buffer tensor[CLF_CONV_ROLES]) {
    for (clf_role role = 0; role < CLF_CONV_ROLES; role++)
        tensor[role] = clf_problem_uses(problem, role) ? operands->tensor[role] : (clf_buffer){0};
    if (problem->direction == CLF_BACKWARD_DATA) {
        tensor[CLF_X] = operands->tensor[CLF_Y];
        tensor[CLF_Y] = operands->tensor[CLF_X];
    }
}

static bool is_aligned(clf_buffer buffer) { return clf_widest_move(buffer, 16) == 16; }

clf_status clf_launcher_aim(const clf_gpu *gpu, const clf_launcher *self, const clf_source *x,
                            const clf_buffer tensor[CLF_CONV_ROLES], clf_tc_forward *k) {
    k->store.run_bytes = clf_widest_move(tensor[CLF_Y], k->store.run_bytes);
    if (k->store.run_bytes < 16 || !is_aligned(tensor[CLF_RESIDUAL]))
        k->boxes.batch = 0;
    if (k->boxes.batch)
        CLF_TRY(clf_encode_map(gpu, &self->y_mapping, clf_address(tensor[CLF_Y]), &k->y_map));
    if (k->boxes.batch && tensor[CLF_RESIDUAL].base)
        CLF_TRY(clf_encode_map(gpu, &self->y_mapping, clf_address(tensor[CLF_RESIDUAL]),
                               &k->residual_map));
    k->w.aligned = is_aligned(tensor[CLF_W]);
    if (k->w.aligned && self->has_tma)
        CLF_TRY(
            clf_encode_map(gpu, &self->weight_mapping, clf_address(tensor[CLF_W]), &k->weight_map));
    CLF_TRY(
        clf_fit_input_to_pointer(gpu, x, tensor[CLF_X], &k->in, self->has_tma ? &k->x_map : NULL));
    k->unbiases = k->in.load != CLF_TC_GATHER && k->in.load != CLF_TC_FLAT;
    return CLF_OK;
}
