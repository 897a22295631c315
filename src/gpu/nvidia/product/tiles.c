/* Fits a configuration of wgmma-product to the matrices, the multiprocessors and shared memory. */
#include "base/arithmetic.h"
#include "gpu/nvidia/cost.h"
#include "gpu/nvidia/product/plan.h"

enum { FEWEST_STAGES = 3, AMPLE_STAGES = 4, MOST_STAGES = 16, MOST_WARPS = 16 };
enum { BARRIER_BYTES = 16 * MOST_STAGES + 8 * MOST_WARPS, DRIVER_BYTES = 1024 };

static void fit_boxes(const clf_product *k, int32_t count, int32_t pairs, clf_product_matrix *m) {
    int32_t boxes = m->is_transposed ? (int32_t)clf_ceil_div(count, CLF_PRODUCT_PANEL) : 1;
    int32_t lines = m->is_transposed ? 16 * k->quarters
                    : pairs          ? count
                                     : (int32_t)clf_min(count, m->lines);
    m->box_lines = lines >> pairs;
    m->step_bytes = boxes * lines * CLF_TC_ROW_BYTES;
    m->room = m->is_transposed ? boxes * CLF_PRODUCT_PANEL_BYTES : count * CLF_TC_ROW_BYTES;
}

/* Results get room for two tiles if stages are left over, and else what ample stages leave. */
static void share_memory(int64_t room, bool stages_whole_tiles, clf_product_plan *plan) {
    clf_product *k = &plan->parameters;
    int32_t chunk = CLF_PRODUCT_CHUNK(plan->width), chunks = plan->width / chunk;
    int32_t slot_bytes = k->rows * 2 * chunk, bias_bytes = 2 * 2 * plan->width;
    int32_t kept = k->a.is_kept * k->a.room + k->b.is_kept * k->b.room;
    int32_t stage_bytes = k->a.room + k->b.room - kept;
    room -= bias_bytes + BARRIER_BYTES + k->split_steps * kept;
    int64_t spare = (room - AMPLE_STAGES * stage_bytes) / slot_bytes;
    k->batch = stages_whole_tiles || spare >= chunks ? chunks : 1;
    k->rooms =
        1 + (spare >= 2 * k->batch + (k->batch > 1 && k->steps > 2) * stage_bytes / slot_bytes);
    int32_t staging_bytes = k->splits > 1 ? 0 : k->rooms * k->batch * slot_bytes;
    k->stages = (int32_t)clf_min((room - staging_bytes) / stage_bytes, MOST_STAGES);
    k->a.end = k->b.offset = (k->a.is_kept ? k->split_steps : k->stages) * k->a.room;
    k->b.end = k->staging_offset = k->stages * stage_bytes + k->split_steps * kept;
    k->bias_offset = k->staging_offset + staging_bytes;
    k->barrier_offset = k->bias_offset + bias_bytes;
    plan->shared_bytes = k->barrier_offset + BARRIER_BYTES;
}

/* A block's tiles have the inner operand in common if each turn takes whole rounds of it. */
static bool deal_tiles(const clf_gpu *gpu, bool keeps, clf_product_plan *plan) {
    clf_product *k = &plan->parameters;
    int64_t row_tiles = clf_ceil_div(k->c.lines, k->rows << k->pairs);
    int64_t column_tiles = clf_ceil_div(k->columns, plan->width);
    int64_t inner = k->rows_are_inner ? row_tiles : column_tiles;
    int64_t split_tiles = row_tiles * column_tiles << k->pairs, tiles = split_tiles * k->splits;
    int64_t round = (keeps ? inner : 1) << k->pairs;
    int64_t most = (gpu->device.threads >> k->pairs << k->pairs) * plan->together / round * round;
    k->a.is_kept = keeps && k->rows_are_inner;
    k->b.is_kept = keeps && !k->rows_are_inner;
    k->inner_tiles = clf_tc_divisor_of(inner);
    k->split_tiles = clf_tc_divisor_of(clf_min(split_tiles, CLF_TC_LARGEST_COUNT));
    k->tiles = (int32_t)tiles;
    plan->blocks = (int32_t)clf_min(tiles, most);
    /* Blocks that could share do so even while other multiprocessors are idle. */
    return most > 0 && tiles <= CLF_TC_LARGEST_COUNT &&
           (!keeps || (tiles > most && k->splits == 1)) &&
           (plan->together == 1 || tiles > gpu->device.threads);
}

/* Pairs wait for each other, which small tiles and windows repay only if they split sectors. */
static bool may_pair(const clf_product_plan *plan) {
    enum { NARROWEST = 128 };
    const clf_product *k = &plan->parameters;
    bool splits_sectors = (k->a.line_stride | k->b.line_stride) % CLF_SECTOR_ELEMENTS != 0;
    return (splits_sectors || (k->rows > CLF_PRODUCT_PANEL && !k->a.is_windows)) &&
           plan->width >= NARROWEST && k->steps >= FEWEST_STAGES && k->c.lines > k->rows &&
           !k->b.is_kept && !k->b.is_windows;
}

int32_t clf_product_splits(const clf_gpu *gpu, const clf_problem *p, const clf_config *config,
                           const clf_product_plan *plan) {
    const clf_product *k = &plan->parameters;
    const int32_t *value = config->value;
    if (plan->role[2] != CLF_W || plan->role[1] != CLF_X || value[CLF_PRODUCT_SHARES])
        return 1;
    int64_t tiles = clf_ceil_div(k->c.lines, value[CLF_PRODUCT_ROWS] << value[CLF_PRODUCT_PAIRS]) *
                        clf_ceil_div(k->columns, value[CLF_PRODUCT_COLUMNS])
                    << value[CLF_PRODUCT_PAIRS];
    int64_t steps = clf_ceil_div(k->steps, clf_max(gpu->device.threads / tiles, 1));
    return (int32_t)clf_ceil_div(k->steps,
                                 clf_min(clf_max(steps, AMPLE_STAGES), clf_tc_most_steps(p)));
}

bool clf_product_tiles(const clf_gpu *gpu, const clf_problem *p, const clf_config *config,
                       clf_product_plan *plan) {
    clf_product *k = &plan->parameters;
    k->rows = config->value[CLF_PRODUCT_ROWS];
    k->pairs = config->value[CLF_PRODUCT_PAIRS];
    plan->width = config->value[CLF_PRODUCT_COLUMNS];
    plan->together = 1 + config->value[CLF_PRODUCT_SHARES];
    k->splits = config->value[CLF_PRODUCT_SPLITS];
    k->split_steps = (int32_t)clf_ceil_div(k->steps, k->splits);
    if (k->split_steps > clf_tc_most_steps(p) ||
        !clf_is_modest_workspace(p, clf_product_sum_bytes(k)) ||
        plan->together * k->rows > CLF_PRODUCT_MOST_ROWS(plan->width) ||
        (k->c.images > 1 && plan->width % CLF_PRODUCT_PANEL != 0) ||
        !deal_tiles(gpu, config->value[CLF_PRODUCT_KEEPS], plan) || (k->pairs && !may_pair(plan)))
        return false;
    fit_boxes(k, k->rows, 0, &k->a);
    fit_boxes(k, plan->width, k->pairs, &k->b);
    k->stores_runs = k->splits == 1 && !p->epilogue.residual && !k->stores_cells &&
                     k->c.images == 1 && k->c.length <= plan->width &&
                     k->c.line_stride == k->c.length && k->c.length % CLF_PRODUCT_PANEL != 0;
    k->stores_plainly = !k->stores_runs && !k->stores_cells && !k->epilogue.reads_or_activates;
    share_memory((gpu->max_shared_bytes + DRIVER_BYTES) / plan->together - DRIVER_BYTES,
                 k->stores_runs || p->epilogue.residual, plan);
    return k->stages >= FEWEST_STAGES;
}
