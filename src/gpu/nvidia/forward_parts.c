/* Divides a configuration of the forward kernel into its launches. */
#include "base/arithmetic.h"
#include "gpu/nvidia/forward.h"
#include "gpu/nvidia/im2col.h"

void clf_forward_tile(clf_forward_work *work, const clf_config *config) {
    const clf_problem *p = &work->pass->forward;
    const int32_t *value = config->value;
    work->tiling = clf_tc_tiling_of(p, (clf_tc_load)value[CLF_FORWARD_LOAD],
                                    value[CLF_FORWARD_HALOS], value[CLF_FORWARD_STRIP]);
    work->slots = clf_slab_slots(p, &work->tiling, value[CLF_FORWARD_POSITIONS]);
}

static int64_t tiles_across(const clf_forward_work *work, const clf_config *config) {
    const clf_problem *p = &work->pass->forward;
    return p->groups * clf_ceil_div(p->out_channels, config->value[CLF_FORWARD_CHANNELS]);
}

static clf_forward_part all_tiles_of(const clf_forward_work *work, const clf_config *config) {
    int64_t along = clf_ceil_div(work->tiling.positions, config->value[CLF_FORWARD_POSITIONS]);
    return (clf_forward_part){*config, .position_tiles = along,
                              .tiles = along * tiles_across(work, config)};
}

static bool cut_off_tail(const clf_forward_work *work, clf_forward_part *body,
                         clf_forward_part *tail) {
    int64_t wave = work->gpu->device.threads, across = tiles_across(work, &body->config);
    *tail = *body;
    body->position_tiles = tail->first_tile = body->tiles / wave * wave / across;
    body->tiles = body->position_tiles * across;
    int32_t *value = tail->config.value;
    value[CLF_FORWARD_CHANNELS] = value[CLF_FORWARD_TAIL];
    tail->position_tiles -= tail->first_tile;
    tail->tiles = tail->position_tiles * tiles_across(work, &tail->config);
    if (body->tiles == 0 || tail->tiles == 0 || tail->tiles > wave)
        return false;
    value[CLF_FORWARD_SPLITS] = clf_forward_quickest_splits(
        work, tail->tiles, value[CLF_FORWARD_POSITIONS] * value[CLF_FORWARD_CHANNELS]);
    return clf_forward_memory_of(work, &tail->config, &tail->memory);
}

clf_forward_part clf_forward_pieces_of(const clf_forward_work *work, const clf_config *config) {
    clf_config piece = *config;
    piece.value[CLF_FORWARD_POSITIONS] = CLF_TC_SUM_PIECE_POSITIONS;
    piece.value[CLF_FORWARD_CHANNELS] = CLF_TC_CHUNK_CHANNELS;
    return all_tiles_of(work, &piece);
}

double clf_forward_scratch_bytes(const clf_forward_work *work, const clf_config *config) {
    if (config->value[CLF_FORWARD_UNFOLDS])
        return clf_im2col_bytes(&work->pass->forward, &work->tiling);
    if (!clf_forward_adds_pieces(work, config))
        return 0;
    return (double)clf_forward_pieces_of(work, config).tiles * config->value[CLF_FORWARD_SPLITS] *
           CLF_TC_SUM_PIECE_BYTES;
}

int clf_forward_parts_of(const clf_forward_work *work, const clf_config *config,
                         clf_forward_part parts[CLF_FORWARD_MOST_PARTS]) {
    *parts = all_tiles_of(work, config);
    if (!clf_forward_memory_of(work, config, &parts->memory))
        return 0;
    if (!config->value[CLF_FORWARD_TAIL])
        return 1;
    return cut_off_tail(work, &parts[0], &parts[1]) ? 2 : 0;
}
