/* Pointwise layers as one matrix product (kernels/product.h). */
#include "base/arithmetic.h"
#include "base/error.h"
#include "core/plan.h"
#include "gpu/nvidia/check.h"
#include "gpu/nvidia/cost.h"
#include "gpu/nvidia/kernels/product.h"
#include "gpu/nvidia/solvers.h"
#include "gpu/nvidia/store.h"

#include <stdio.h>

#define CLF_COSTS product_costs
#define CLF_COSTS_FILE "gpu/nvidia/product/product.costs"
#include "core/cost_table.h"

enum { ROWS, COLUMNS, SHARES, PAIRS }; /* the values of a configuration */

enum { FEWEST_STAGES = 3, AMPLE_STAGES = 4, MOST_STAGES = 16, MOST_WARPS = 16 };
enum { BARRIER_BYTES = 16 * MOST_STAGES + 8 * MOST_WARPS, DRIVER_BYTES = 1024 };
enum { NARROWEST_PAIR = 128, LONGEST = 1 << 30 };

typedef struct state {
    clf_product parameters;
    clf_role role[3]; /* of a, b and c */
    int64_t columns;
    clf_gpu_kernel *kernel;
} state;

/* The indices of a pointwise layer. Each tensor lacks one. */
typedef enum axis { PIXELS, CHANNELS, FILTERS } axis;

static const clf_role lacking[] = {[PIXELS] = CLF_W, [CHANNELS] = CLF_Y, [FILTERS] = CLF_X};

typedef struct layer {
    int64_t size[3], images;
    int64_t stride[3][3], image_stride[3]; /* by role, and then by axis */
} layer;

static bool layer_of(const clf_problem *problem, layer *l) {
    clf_problem p = clf_problem_join_axes(problem);
    *l = (layer){{p.in[2], p.in_channels, p.out_channels},
                 p.batch,
                 {[CLF_X] = {p.x.axis[2], p.x.channel, 0},
                  [CLF_W] = {0, p.w.channel, p.w.outer},
                  [CLF_Y] = {p.y.axis[2], 0, p.y.channel}},
                 {[CLF_X] = p.x.outer, [CLF_Y] = p.y.outer}};
    if (p.in[2] == 1) {
        l->stride[CLF_X][PIXELS] = p.x.outer;
        l->stride[CLF_Y][PIXELS] = p.y.outer;
    }
    if (p.x.outer == p.in[2] * l->stride[CLF_X][PIXELS] &&
        p.y.outer == p.in[2] * l->stride[CLF_Y][PIXELS]) {
        l->size[PIXELS] *= p.batch;
        l->images = 1;
    }
    return clf_is_one_pointwise_row(&p) && p.groups == 1 &&
           (double)p.batch * (double)(p.in[2] + CLF_PRODUCT_PANEL) < LONGEST &&
           clf_max(p.in_channels, p.out_channels) < LONGEST &&
           (l->images == 1 || (p.x.axis[2] == 1 && p.y.axis[2] == 1));
}

static bool is_mappable(int64_t size, int64_t stride) {
    return clf_tma_takes(size, stride) && (size == 1 || stride % 8 == 0);
}

static bool matrix_of(const layer *l, clf_role role, axis outer, axis inner,
                      clf_product_matrix *m) {
    const int64_t *stride = l->stride[role];
    bool is_transposed = stride[inner] != 1;
    axis along = is_transposed ? outer : inner, across = is_transposed ? inner : outer;
    *m = (clf_product_matrix){.line_stride = stride[across],
                              .image_stride = l->image_stride[role],
                              .length = (int32_t)l->size[along],
                              .lines = (int32_t)l->size[across],
                              .images = role == CLF_W ? 1 : (int32_t)l->images,
                              .is_transposed = is_transposed};
    return stride[along] == 1 && is_mappable(m->lines, m->line_stride) &&
           is_mappable(m->images, m->image_stride);
}

/* Turns strided backward-data with channels last into the dense product of its cells. */
static bool take_cells(clf_problem *p, clf_product_cells *cells) {
    const clf_epilogue *e = &p->epilogue;
    if (p->direction != CLF_BACKWARD_DATA || clf_volume(p->filter) > 1 ||
        clf_volume(p->stride) == 1 || p->x.channel != 1 || p->y.channel != 1 || p->in_channels % 8 != 0 || e->bias ||
        e->residual || e->activation || !is_mappable(p->batch, p->x.outer))
        return false;
    cells->dx = clf_tc_strides_of(&p->x);
    for (int i = 0; i < CLF_AXES; i++) {
        if (p->pad[i] != 0 || p->in[i] >= LONGEST || p->stride[i] >= LONGEST ||
            p->out[i] != clf_ceil_div(p->in[i], p->stride[i]) ||
            !is_mappable(p->in[i], p->x.axis[i]))
            return false;
        cells->count[i] = clf_tc_divisor_of(p->out[i]);
        cells->side[i] = (int32_t)p->stride[i];
        cells->pixels[i] = (int32_t)p->in[i];
    }
    clf_make_pointwise(p, p->out);
    p->x.outer = p->in_channels;
    for (int i = CLF_AXES - 1; i >= 0; p->x.outer *= p->in[i--])
        p->x.axis[i] = p->x.outer;
    return true;
}

static const char *describe_product(const clf_problem *problem, state *self) {
    clf_product *k = &self->parameters;
    clf_problem dense = *problem, *p = &dense;
    layer l;
    k->stores_cells = take_cells(p, &k->cells);
    if (clf_volume(p->filter) > 1 || !layer_of(p, &l))
        return "is only for pointwise layers of one group, with dense images";
    clf_role written = clf_written_role(p);
    axis depth = written == CLF_W ? PIXELS : written == CLF_Y ? CHANNELS : FILTERS;
    axis column = (depth + 1) % 3, row = (depth + 2) % 3;
    if (l.stride[written][column] != 1)
        column = row, row = (depth + 1) % 3;
    self->role[0] = lacking[column];
    self->role[1] = lacking[row];
    self->role[2] = written;
    if (p->unaligned || !matrix_of(&l, self->role[0], row, depth, &k->a) ||
        !matrix_of(&l, self->role[1], column, depth, &k->b) ||
        !matrix_of(&l, written, row, column, &k->c) || k->c.is_transposed || k->c.length % 8 != 0)
        return "needs rows that start and end on 16 bytes";
    int64_t padded = clf_round_up(l.size[PIXELS], CLF_PRODUCT_PANEL);
    bool spans_images = column == PIXELS && l.images > 1;
    int64_t steps = clf_ceil_div(l.size[depth], CLF_PRODUCT_PANEL);
    self->columns = spans_images ? l.images * padded : l.size[column];
    k->image_columns = clf_tc_divisor_of(spans_images ? padded : LONGEST + 256);
    k->image_depth = (int32_t)steps * CLF_PRODUCT_PANEL;
    k->steps = (int32_t)(steps * (depth == PIXELS ? l.images : 1));
    k->quarters = k->b.is_transposed ? (int32_t)clf_min(clf_ceil_div(l.size[depth], 16), 4) : 4;
    k->bias_by_rows = column == PIXELS;
    k->residual = k->c;
    k->rows_are_inner = k->c.lines < self->columns;
    k->epilogue = clf_tc_epilogue_of(&p->epilogue);
    return k->steps > clf_tc_most_steps(p) ? "the sum is too long for one block" : NULL;
}

static void fit_boxes(const clf_product *k, int32_t count, int32_t pairs, clf_product_matrix *m) {
    int64_t boxes = m->is_transposed ? clf_ceil_div(count, CLF_PRODUCT_PANEL) : 1;
    int32_t lines = m->is_transposed ? 16 * k->quarters
                    : pairs          ? count
                                     : (int32_t)clf_min(count, m->lines);
    m->box_lines = lines >> pairs;
    m->step_bytes = (int32_t)boxes * lines * CLF_TC_ROW_BYTES;
}

/* Slots for two tiles if that leaves stages to spare, and else as many as leave ample stages. */
static void share_memory(int64_t room, int32_t width, bool stages_whole_tiles, clf_product *k) {
    int32_t chunks = width / CLF_PRODUCT_CHUNK(width), fewest = stages_whole_tiles ? chunks : 1;
    int32_t slot_bytes = k->rows * 2 * CLF_PRODUCT_CHUNK(width), bias_bytes = 2 * 2 * width;
    k->stage_bytes =
        CLF_TC_ROW_BYTES *
        (k->rows + (int32_t)clf_round_up(width, k->b.is_transposed ? CLF_PRODUCT_PANEL : 1));
    room -= bias_bytes + BARRIER_BYTES;
    k->slots = 2 * chunks;
    if (room < k->slots * slot_bytes + (AMPLE_STAGES + (k->steps > 2)) * k->stage_bytes)
        k->slots = (int32_t)clf_max(
            clf_min((room - AMPLE_STAGES * k->stage_bytes) / slot_bytes, chunks), fewest);
    k->stages = (int32_t)clf_min((room - k->slots * slot_bytes) / k->stage_bytes, MOST_STAGES);
    k->slot_offset = k->stages * k->stage_bytes;
    k->bias_offset = k->slot_offset + k->slots * slot_bytes;
    k->barrier_offset = k->bias_offset + bias_bytes;
}

static bool fit_tile(const clf_gpu *gpu, const clf_problem *p, const int32_t *value, state *self) {
    clf_product *k = &self->parameters;
    int32_t rows = value[ROWS], width = value[COLUMNS];
    int32_t pairs = k->pairs = value[PAIRS];
    int64_t row_tiles = clf_ceil_div(k->c.lines, rows << pairs),
            column_tiles = clf_ceil_div(self->columns, width);
    int64_t room = (gpu->max_shared_bytes + DRIVER_BYTES) / (1 + value[SHARES]) - DRIVER_BYTES;
    k->rows = rows;
    fit_boxes(k, rows, 0, &k->a);
    fit_boxes(k, width, pairs, &k->b);
    k->stores_runs = !p->epilogue.residual && !k->stores_cells && k->c.images == 1 && k->c.length <= width &&
                     k->c.line_stride == k->c.length && k->c.length % CLF_PRODUCT_PANEL != 0;
    share_memory(room, width, k->stores_runs || p->epilogue.residual, k);
    k->inner_tiles = clf_tc_divisor_of(k->rows_are_inner ? row_tiles : column_tiles);
    k->tiles = (int32_t)(row_tiles * column_tiles << pairs);
    /* Blocks that could share do so even while other multiprocessors are idle. */
    return k->stages >= FEWEST_STAGES &&
           row_tiles * column_tiles << pairs <= CLF_TC_LARGEST_COUNT &&
           (!value[SHARES] || k->tiles > gpu->device.threads) &&
           (!pairs || (k->steps >= FEWEST_STAGES && k->c.lines > rows)) &&
           (k->c.images == 1 || width % CLF_PRODUCT_PANEL == 0);
}

/* Lines that do not start on 128 bytes touch two lines of the cache, and some split sectors. */
static double moved_bytes(const product_costs *c, const clf_product_matrix *m, int64_t tile,
                          double bytes) {
    int64_t starts = m->line_stride | tile;
    return bytes * (starts % 16                  ? c->split_sectors
                    : starts % CLF_PRODUCT_PANEL ? c->straddling
                                                 : 1);
}

/* For one step of an operand, whose tiles take `count` of its `size` rows or columns. */
static double fetching_cycles(const product_costs *c, const clf_product *k,
                              const clf_product_matrix *m, int64_t count, double busy) {
    int64_t size = m->is_transposed ? m->length : m->lines,
            depth = m->is_transposed ? m->lines : m->length;
    double lines = (double)m->step_bytes / CLF_TC_ROW_BYTES;
    /* The share of lines that are not cut short by an end of the matrix. */
    double along = m->is_transposed ? (double)(size - size % CLF_PRODUCT_PANEL) /
                                          (double)clf_round_up(size, count)
                                    : (double)(depth - depth % CLF_PRODUCT_PANEL) / k->image_depth;
    double across = (double)m->lines / (double)clf_round_up(m->lines, m->box_lines);
    return moved_bytes(c, m, m->is_transposed * count, m->step_bytes) *
               (c->own_byte + busy * c->shared_byte) +
           lines * (1 - clf_fmin(along, 1) * across) * c->padded_line;
}

/* For a tile, weighed by how slowly memory takes them. */
static double stored_bytes(const product_costs *c, const clf_product *k, int32_t width) {
    double bytes = 2.0 * k->rows * (double)clf_min(width, k->c.length);
    if (k->stores_cells)
        return bytes * k->cells.side[0] * k->cells.side[1] * k->cells.side[2] * c->stored_cells;
    if (k->stores_runs)
        return bytes * c->stored_run;
    int64_t starts = k->c.lines > 1 ? k->c.line_stride : 0;
    return bytes * (1 + (CLF_PRODUCT_CHUNK(width) < CLF_PRODUCT_PANEL) * c->stored_halves +
                    (starts % CLF_PRODUCT_PANEL != 0) * c->stored_straddling +
                    (starts % 16 != 0) * c->stored_split);
}

static double seconds_of(const clf_gpu *gpu, const clf_problem *p, const int32_t *value,
                         const state *self) {
    const product_costs *c = product_costs_of(&gpu->device);
    const clf_product *k = &self->parameters;
    double rows = value[ROWS], width = value[COLUMNS], a_bytes = rows * CLF_TC_ROW_BYTES;
    int64_t together = 1 + value[SHARES],
            turns = clf_ceil_div(k->tiles, together * gpu->device.threads);
    double products = clf_overlapped(c->slowdown * rows * width * CLF_PRODUCT_PANEL /
                                         clf_matrix_lanes(gpu, &clf_wgmma_engine),
                                     c->operand_byte * a_bytes * (1 + width / CLF_PRODUCT_PANEL));
    double busy = (double)k->tiles / (double)(turns * together * gpu->device.threads);
    double fetching =
        fetching_cycles(c, k, &k->a, value[ROWS], busy) +
        fetching_cycles(c, k, &k->b, value[COLUMNS], busy) * (k->pairs ? c->paired : 1);
    double waiting = clf_overlapped(c->step, c->latency / (k->stages - 1));
    double step = clf_overlapped(
        (double)together * clf_overlapped(products * k->quarters / 4, fetching), waiting);
    double stored = stored_bytes(c, k, value[COLUMNS]) * (1 + p->epilogue.residual * c->residual);
    double ends =
        c->tile + width * c->stored_column * (1 + k->epilogue.reads_or_activates * c->activating);
    double tile = k->steps * step + stored * c->stored_byte * (double)together +
                  ends * (together > 1 ? c->unhidden : 1);
    double crowding = clf_crowding(k->tiles, together * gpu->device.threads);
    return (c->launch + c->crowded_launch * crowding + c->pairing * k->pairs) *
               clf_cycle_seconds(gpu) +
           clf_overlapped((double)turns * tile * clf_cycle_seconds(gpu),
                          c->traffic * clf_moving_seconds(gpu, clf_problem_bytes(p) +
                                                                   c->written * k->tiles * stored));
}

static void offer_tile(const clf_gpu *gpu, const clf_problem *p, int32_t rows, int32_t width,
                       state *self, clf_candidates *candidates) {
    bool may_share = 2 * rows <= CLF_PRODUCT_MOST_ROWS(width);
    for (int32_t shares = 0; shares <= may_share; shares++)
        for (int32_t pairs = 0; pairs <= (width >= NARROWEST_PAIR); pairs++) {
            clf_config config = {{rows, width, shares, pairs}};
            if (fit_tile(gpu, p, config.value, self))
                clf_offer(candidates,
                          (clf_candidate){.config = config,
                                          .seconds = seconds_of(gpu, p, config.value, self)});
        }
}

static const char *offer(const clf_device *device, const clf_problem *p,
                         clf_candidates *candidates) {
#define LISTED(width) width,
    static const int32_t widths[] = {CLF_PRODUCT_WIDTHS(LISTED)};
    const clf_gpu *gpu = clf_gpu_of(device);
    const char *obstacle = clf_why_not_engine(gpu, &clf_wgmma_engine, p);
    if (obstacle)
        return obstacle;
    if (p->direction == CLF_BACKWARD_BIAS || p->epilogue.beta != 0)
        return "takes no beta, and no bias gradient";
    if (p->epilogue.residual && !clf_residual_is_like_result(p))
        return "takes only a residual that is laid out as the result";
    state self;
    obstacle = describe_product(p, &self);
    if (obstacle)
        return obstacle;
    for (size_t i = 0; i < CLF_COUNT(widths) && widths[i] < self.columns + CLF_PRODUCT_PANEL; i++)
        for (int32_t rows = CLF_PRODUCT_PANEL; rows <= CLF_PRODUCT_MOST_ROWS(widths[i]) &&
                                               rows < self.parameters.c.lines + CLF_PRODUCT_PANEL;
             rows += CLF_PRODUCT_PANEL)
            offer_tile(gpu, p, rows, widths[i], &self, candidates);
    return NULL;
}

static int variant_of(const clf_candidate *candidate) { return candidate->config.value[COLUMNS]; }

static clf_status build(clf_plan *plan) {
    state *self = plan->state;
    clf_gpu *gpu = (clf_gpu *)plan->device;
    const clf_config *config = &plan->candidate.config;
    describe_product(&plan->problem, self);
    fit_tile(gpu, &plan->problem, config->value, self);
    char name[32];
    snprintf(name, sizeof name, "product_%d", config->value[COLUMNS]);
    CLF_TRY(clf_tc_kernel(gpu, "product", clf_tc_type_name(&plan->problem), name, &self->kernel));
    return clf_tc_check(plan, config, variant_of);
}

static clf_status map_matrix(const clf_gpu *gpu, clf_buffer tensor, uint32_t rank, int64_t length,
                             int64_t lines, clf_product_matrix *m) {
    const clf_map_axis axes[] = {{m->length, 1, length},
                                 {m->lines, m->line_stride, lines},
                                 {m->images, m->image_stride, 1},
                                 {1, 0, 1},
                                 {1, 0, 1}};
    clf_mapping mapping = clf_exact_mapping(2, rank, axes);
    m->is_mapped = clf_widest_move(tensor, 16) == 16;
    return m->is_mapped ? clf_encode_map(gpu, &mapping, clf_address(tensor), &m->map) : CLF_OK;
}

static clf_status run(const clf_plan *plan, const clf_operands *operands) {
    const state *self = plan->state;
    clf_gpu *gpu = (clf_gpu *)plan->device;
    clf_product k = self->parameters;
    const int32_t *value = plan->candidate.config.value;
    int64_t slots = (gpu->device.threads >> k.pairs << k.pairs) * (1 + value[SHARES]);
    int64_t chunk = CLF_PRODUCT_CHUNK(value[COLUMNS]);
    clf_gpu_launch launch = {.blocks = {(uint32_t)clf_min(k.tiles, slots), 1, 1},
                             .threads = 2 * (uint32_t)k.rows + CLF_PRODUCT_LOADING_THREADS,
                             .shared_bytes = (uint32_t)k.barrier_offset + BARRIER_BYTES,
                             .cluster = 1 + (uint32_t)k.pairs,
                             .starts_early = true,
                             .buffer_count = 5,
                             .parameters = &k,
                             .parameter_bytes = sizeof k};
    for (int i = 0; i < 3; i++)
        launch.buffers[i] = operands->tensor[self->role[i]];
    if (plan->problem.epilogue.bias)
        launch.buffers[3] = operands->tensor[CLF_BIAS];
    CLF_TRY(map_matrix(gpu, launch.buffers[0], 4, CLF_PRODUCT_PANEL, k.a.box_lines, &k.a));
    CLF_TRY(map_matrix(gpu, launch.buffers[1], 4, CLF_PRODUCT_PANEL, k.b.box_lines, &k.b));
    CLF_TRY(map_matrix(gpu, launch.buffers[2], 5, chunk, CLF_PRODUCT_WARP_ROWS, &k.c));
    k.stores_runs &= k.c.is_mapped;
    if (plan->problem.epilogue.residual) {
        launch.buffers[4] = operands->tensor[CLF_RESIDUAL];
        CLF_TRY(map_matrix(gpu, launch.buffers[4], 5, chunk, CLF_PRODUCT_WARP_ROWS, &k.residual));
    }
    return gpu->ops->launch(gpu, self->kernel, &launch, operands->stream);
}

const clf_solver clf_wgmma_product_solver = {
    .name = "wgmma-product",
    .family = "tensor-core",
    .version = 3,
    .config_names = {"rows", "columns", "shares", "pairs"},
    .config_words = {"tiles of # rows", "# columns", "|two blocks to a multiprocessor",
                     "|in pairs"},
    .accepts = {CLF_KIND_CONV, 1 << CLF_FLOAT16 | 1 << CLF_BFLOAT16,
                CLF_FEATURE_SCALING | CLF_FEATURE_BIAS | CLF_FEATURE_RESIDUAL | CLF_FEATURE_CLAMP |
                    CLF_FEATURE_SILU | CLF_FEATURE_LEAKY_RELU | CLF_FEATURE_BACKWARD},
    .offer = offer,
    .build = build,
    .state_bytes = sizeof(state),
    .run = run,
};
