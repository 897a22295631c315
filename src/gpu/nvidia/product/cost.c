/* How long wgmma-product takes. A step lasts about as long as the slowest of the tensor cores,
 * shared memory and the loads; a tile's stores go on beside the next. Times are in cycles. */
#include "gpu/nvidia/cost.h"
#include "base/arithmetic.h"
#include "gpu/nvidia/adder.h"
#include "gpu/nvidia/pass.h"
#include "gpu/nvidia/product/plan.h"

#define CLF_COSTS product_costs
#define CLF_COSTS_FILE "gpu/nvidia/product/product.costs"
#include "core/cost_table.h"

typedef struct pace {
    const product_costs *c;
    const clf_product_plan *plan;
    const clf_product *k;
    double turns, busy; /* busy: the share of the multiprocessors, over all turns */
    double cold;        /* the share of loads that wait for memory */
} pace;

static double loaded_share(const pace *w, const clf_product_matrix *m) {
    return m->is_kept ? 1 / w->turns : 1;
}

/* For one step of an operand, whose tiles take `count` of its rows or columns. */
static double fetching_cycles(const pace *w, const clf_product_matrix *m, int64_t count) {
    const product_costs *c = w->c;
    double lines = (double)m->step_bytes / CLF_TC_ROW_BYTES;
    int64_t reach = clf_round_up(m->length, m->is_transposed ? count : CLF_PRODUCT_PANEL);
    double filled = (double)m->length / (double)reach;
    double whole = (double)(m->length - m->length % CLF_PRODUCT_PANEL) / (double)reach;
    bool splits = m->line_stride % CLF_SECTOR_ELEMENTS != 0;
    bool straddles = m->is_transposed && count < m->length && count % CLF_PRODUCT_PANEL != 0;
    double touched = splits ? c->split_sectors : straddles ? c->straddling : 1;
    /* All blocks queue for the few parts of the cache that hold a small operand. */
    double size = 2.0 * m->length * m->lines * m->images;
    double queue =
        w->busy * (c->queued_line + splits * c->queued_split) / (1 + size / c->narrow_bytes);
    double line = filled * touched * w->busy * c->line +
                  (1 - clf_fmin(whole, 1)) * (m->is_windows ? c->padded_window : c->padded_line) +
                  queue + m->is_windows * c->window_line + m->is_transposed * c->transposed_line;
    /* Lines past the end are slow to fill too, if many blocks meet them. */
    int64_t tiles = clf_ceil_div(m->lines, count);
    double empty = m->is_transposed || m->lines < count ? 0 : (double)(tiles * count - m->lines);
    double emptiness = empty * c->empty_line * w->busy / (double)tiles;
    return (lines * line + emptiness) * loaded_share(w, m);
}

static double asking_cycles(const pace *w, const clf_product_matrix *m) {
    double boxes = m->is_transposed ? (double)m->room / CLF_PRODUCT_PANEL_BYTES : 1;
    return boxes * (m->is_windows ? w->c->window_box : w->c->box) * loaded_share(w, m);
}

static double step_cycles(const pace *w, double lanes) {
    const product_costs *c = w->c;
    const clf_product *k = w->k;
    double width = w->plan->width, depth = k->quarters / 4.0;
    double products =
        depth * k->rows * width * CLF_PRODUCT_PANEL / lanes * (c->slowdown + c->heat * w->busy);
    double read = depth * k->rows * CLF_TC_ROW_BYTES * (1 + width / CLF_PRODUCT_PANEL);
    double written =
        k->a.step_bytes * loaded_share(w, &k->a) + k->b.step_bytes * loaded_share(w, &k->b);
    double fetching = fetching_cycles(w, &k->a, k->rows) +
                      fetching_cycles(w, &k->b, w->plan->width) * (k->pairs ? c->paired : 1);
    double busy = clf_overlapped(
        clf_overlapped(products, c->read_byte * read + c->written_byte * written), fetching);
    double waiting =
        (c->latency + w->cold * c->cold_latency + k->pairs * c->paired_latency) / (k->stages - 1);
    double loop = c->step + k->pairs * c->paired_step +
                  clf_overlapped(asking_cycles(w, &k->a), asking_cycles(w, &k->b));
    return clf_overlapped(w->plan->together * busy, clf_overlapped(loop, waiting));
}

/* For a tile, weighed by how slowly memory takes them. */
static double stored_bytes(const pace *w) {
    const product_costs *c = w->c;
    const clf_product *k = w->k;
    int32_t width = w->plan->width;
    double columns = (double)k->c.length * k->c.images / (double)clf_ceil_div(k->columns, width);
    double bytes = 2.0 * (double)clf_min(k->rows, k->c.lines) * columns;
    int64_t starts = k->c.lines > 1 ? k->c.line_stride : 0;
    double factor = 1 + (CLF_PRODUCT_CHUNK(width) < CLF_PRODUCT_PANEL) * c->stored_halves +
                    (starts % CLF_PRODUCT_PANEL != 0) * c->stored_straddling +
                    (starts % CLF_SECTOR_ELEMENTS != 0) * c->stored_split;
    if (k->splits > 1)
        return bytes * c->stored_sums;
    if (k->stores_cells)
        factor *= c->stored_cells * k->grid.stride[0] * k->grid.stride[1] * k->grid.stride[2];
    return bytes * (k->stores_runs ? c->stored_run : factor);
}

static double ending_cycles(const pace *w, const clf_epilogue *e) {
    const product_costs *c = w->c;
    double sum =
        1 + e->bias * c->biasing + (e->activation != 0) * c->activating + e->residual * c->adding;
    int32_t width = w->plan->width;
    double chunk = (w->k->stores_plainly ? c->plain_chunk : c->chunk) + c->batch / w->k->batch;
    return c->tile + chunk * width / CLF_PRODUCT_CHUNK(width) +
           c->finished_sum * sum * width * w->k->rows;
}

double clf_product_seconds(const clf_gpu *gpu, const clf_problem *p, const clf_product_plan *plan) {
    const product_costs *c = product_costs_of(&gpu->device);
    const clf_product *k = &plan->parameters;
    int64_t room = (int64_t)plan->together * gpu->device.threads;
    double turns = (double)clf_ceil_div(k->tiles, plan->blocks);
    double bytes = clf_touched_bytes(p);
    pace w = {c, plan, k, turns, k->tiles / turns / (double)room, clf_cold_share(gpu, bytes)};
    double stored = stored_bytes(&w) * (1 + p->epilogue.residual * c->residual);
    double storing = stored * c->stored_byte * plan->together;
    /* What finds no room, or waits for its residual, holds up the products. */
    double slotted = (double)k->rooms * k->batch * CLF_PRODUCT_CHUNK(plan->width) / plan->width;
    double held =
        k->stores_cells || k->splits > 1 ? 1 : clf_fmax(1 + p->epilogue.residual - slotted, 0);
    double tile = k->split_steps * step_cycles(&w, clf_matrix_lanes(gpu, &clf_wgmma_engine)) +
                  ending_cycles(&w, &p->epilogue) + c->held_up * held * storing;
    double working = tile + (turns - 1) * clf_overlapped(tile, storing) + c->last_stores * storing;
    bool splits_lines = k->c.line_stride % CLF_SECTOR_ELEMENTS != 0 && k->columns > plan->width;
    double traffic = splits_lines * c->split_by_tiles * k->tiles * k->rows + c->traffic * bytes +
                     c->written * k->tiles * stored;
    double start =
        c->launch + c->crowded_launch * clf_crowding(k->tiles, room) + c->pairing * k->pairs;
    double adding = k->splits > 1
                        ? c->splitting * clf_cycle_seconds(gpu) +
                              c->added * clf_adder_seconds(gpu, p, k->columns, false, k->splits)
                        : 0;
    return start * clf_cycle_seconds(gpu) + adding +
           clf_overlapped(working * clf_cycle_seconds(gpu), clf_moving_seconds(gpu, traffic));
}
