/* Finds the matrices of wgmma-product in a layer's tensors. */
#include "base/arithmetic.h"
#include "core/phase.h"
#include "gpu/nvidia/product/plan.h"
#include "gpu/nvidia/store.h"
#include "gpu/nvidia/weights.h"

enum { LONGEST = 1 << 30 };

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

/* Takes x as the grid's tensor, with a line for each pixel of y. */
static bool describe_grid(const clf_problem *p, clf_product_grid *grid) {
    *grid = (clf_product_grid){.tensor = clf_tc_strides_of(&p->x)};
    for (int i = 0; i < CLF_AXES; i++) {
        if (clf_max(p->in[i], p->stride[i]) >= LONGEST || !is_mappable(p->in[i], p->x.axis[i]))
            return false;
        grid->lines[i] = clf_tc_divisor_of(p->out[i]);
        grid->filter[i] = clf_tc_divisor_of(p->filter[i]);
        grid->pixels[i] = (int32_t)p->in[i];
        grid->stride[i] = (int32_t)p->stride[i];
        grid->pad[i] = (int32_t)p->pad[i];
        grid->tap_step[i] = (int32_t)p->dilation[i];
    }
    return p->x.channel == 1 && p->y.channel == 1 && (p->in_channels | p->out_channels) % 8 == 0 &&
           is_mappable(p->batch, p->x.outer);
}

/* Leaves the pointwise layer in which `grid` has a dense pixel for each of its lines. */
static void make_dense(clf_problem *p, clf_role grid) {
    clf_make_pointwise(p, grid == CLF_X ? p->out : p->in);
    clf_strides *s = grid == CLF_X ? &p->x : &p->y;
    s->outer = grid == CLF_X ? p->in_channels : p->out_channels;
    for (int i = CLF_AXES - 1; i >= 0; s->outer *= p->in[i--])
        s->axis[i] = s->outer;
}

static bool take_cells(clf_problem *p, clf_product_grid *grid) {
    const clf_epilogue *e = &p->epilogue;
    for (int i = 0; i < CLF_AXES; i++)
        if (p->filter[i] > 1 || p->pad[i] != 0 || p->out[i] != clf_ceil_div(p->in[i], p->stride[i]))
            return false;
    if (e->bias || e->residual || e->activation || !describe_grid(p, grid))
        return false;
    make_dense(p, CLF_X);
    return true;
}

/* Backward-data at stride 1 is the forward pass over dy, with the taps in reverse. */
static bool take_windows(clf_problem *p, clf_product_plan *plan) {
    bool goes_back = p->direction == CLF_BACKWARD_DATA;
    clf_problem forward = goes_back ? clf_swap_sides(p) : *p;
    clf_product_grid *grid = &plan->parameters.grid;
    for (int i = 0; i < CLF_AXES && goes_back; i++)
        forward.pad[i] = (p->filter[i] - 1) * p->dilation[i] - p->pad[i];
    if (p->w.channel != 1 || !clf_can_map_windows(&forward) || !describe_grid(&forward, grid))
        return false;
    for (int i = 0; i < CLF_AXES && goes_back; i++) {
        grid->first_tap[i] = (int32_t)(p->filter[i] - 1) * grid->tap_step[i];
        grid->tap_step[i] *= -1;
    }
    plan->windows = clf_window_mapping(&forward, CLF_PRODUCT_PANEL);
    grid->is_deep = plan->windows.rank == CLF_MOST_MAP_AXES;
    make_dense(p, goes_back ? CLF_Y : CLF_X);
    return true;
}

static void count_steps(const layer *l, axis column, axis depth, int64_t taps, clf_product *k) {
    int64_t across = column == PIXELS ? l->images : depth == PIXELS ? taps : 1;
    int64_t padded = clf_round_up(l->size[column], CLF_PRODUCT_PANEL);
    int64_t steps = clf_ceil_div(l->size[depth], CLF_PRODUCT_PANEL);
    k->columns = (int32_t)clf_min(across > 1 ? across * padded : l->size[column], LONGEST);
    k->image_columns = clf_tc_divisor_of(across > 1 ? padded : LONGEST + 256);
    k->steps = (int32_t)clf_min(steps * (depth == PIXELS ? l->images : taps), LONGEST);
    if (depth == PIXELS)
        k->walk = (clf_product_walk){clf_tc_divisor_of(steps),
                                     {CLF_PRODUCT_PANEL, (int32_t)(1 - steps) * CLF_PRODUCT_PANEL},
                                     {0, 1}};
    else
        k->walk = (clf_product_walk){
            clf_tc_divisor_of(taps), {0, CLF_PRODUCT_PANEL}, {1, (int32_t)(1 - taps)}};
    k->quarters = k->b.is_transposed ? (int32_t)clf_min(clf_ceil_div(l->size[depth], 16), 4) : 4;
}

const char *clf_product_matrices(const clf_problem *problem, clf_product_plan *plan) {
    clf_product *k = &plan->parameters;
    clf_problem dense = *problem, *p = &dense;
    clf_role written = clf_written_role(p);
    int64_t taps = clf_volume(p->filter), tap_stride = 0;
    layer l;
    bool has_windows = false;
    k->stores_cells = false;
    if (taps > 1 || !layer_of(p, &l)) {
        if (written == CLF_X && clf_volume(p->stride) > 1)
            k->stores_cells = take_cells(p, &k->grid);
        else if (clf_has_even_taps(p, &tap_stride) && is_mappable(taps, tap_stride))
            has_windows = take_windows(p, plan);
        if (!(k->stores_cells || has_windows) || !layer_of(p, &l) || l.images > 1)
            return "is for one group and dense images, and with channels first only pointwise";
    }
    axis depth = written == CLF_W ? PIXELS : written == CLF_Y ? CHANNELS : FILTERS;
    axis column = (depth + 1) % 3, row = (depth + 2) % 3;
    if (l.stride[written][column] != 1)
        column = row, row = (depth + 1) % 3;
    plan->role[0] = lacking[column];
    plan->role[1] = lacking[row];
    plan->role[2] = written;
    if (p->unaligned || !matrix_of(&l, plan->role[0], row, depth, &k->a) ||
        !matrix_of(&l, plan->role[1], column, depth, &k->b) ||
        !matrix_of(&l, written, row, column, &k->c) || k->c.is_transposed || k->c.length % 8 != 0)
        return "needs rows that start and end on 16 bytes";
    if (has_windows) {
        clf_product_matrix *w = written == CLF_W ? &k->c : &k->b;
        (written == CLF_W ? &k->b : &k->a)->is_windows = true;
        w->images = (int32_t)taps;
        w->image_stride = tap_stride;
    }
    count_steps(&l, column, depth, taps, k);
    k->bias_by_rows = column == PIXELS;
    k->residual = k->c;
    k->rows_are_inner = k->c.lines < k->columns;
    k->epilogue = clf_tc_epilogue_of(&p->epilogue);
    return clf_max(k->columns, k->steps) < LONGEST ? NULL : "the layer is too large";
}
