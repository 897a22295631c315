#include "gpu/portable/matrix.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "gpu/portable/cost.h"
#include "gpu/portable/packing.h"
#include "gpu/portable/solvers.h"

#include <math.h>

#define CLF_COSTS matrix_costs
#define CLF_COSTS_FILE "gpu/portable/matrix.costs"
#include "core/cost_table.h"

/* As the kernel has them. */
enum { THREADS = 256, RING = 128 };
enum { SPOT_BYTES = 8, PLACE_BYTES = 24, RESULT_BYTES = 32 };

static const clf_gemm_shape plain_shapes[] = {
#include "gpu/portable/kernels/gemm.shapes"
};

static const clf_gemm_shape tf32_shapes[] = {
#include "gpu/portable/kernels/gemm_tf32.shapes"
};

enum { PLAIN_SHAPES = CLF_COUNT(plain_shapes), ALL_SHAPES = PLAIN_SHAPES + CLF_COUNT(tf32_shapes) };

int clf_matrix_shapes(bool with_tf32) { return with_tf32 ? ALL_SHAPES : PLAIN_SHAPES; }

static bool is_tf32(int shape) { return shape >= PLAIN_SHAPES; }

const clf_gemm_shape *clf_matrix_shape_at(int shape) {
    return is_tf32(shape) ? &tf32_shapes[shape - PLAIN_SHAPES] : &plain_shapes[shape];
}

static clf_module module_of(int shape) {
    clf_probe probe = {&clf_gpu_gemm_solver,
                       {{shape, 1}},
                       "n2,c17,9x10,k132,f3,p1",
                       .rounds_to_tf32 = is_tf32(shape)};
    return (clf_module){is_tf32(shape) ? "gemm_tf32" : "gemm", clf_matrix_shape_at(shape),
                        sizeof(clf_gemm_shape), probe};
}

static int own_sums(const clf_gemm_shape *s) { return s->own_rows * s->own_columns; }

static int gathered_columns(const clf_gemm_shape *s) { return 1 << clf_bits_for(s->columns); }

static int slices(const clf_gemm_shape *s) {
    return THREADS * own_sums(s) / (s->rows * s->columns);
}

static int resident_blocks(int shape) {
    const clf_gemm_shape *s = clf_matrix_shape_at(shape);
    return own_sums(s) > 16 || s->depth > 16 ? 2 : 3;
}

static int64_t shared_bytes(const clf_gemm_shape *s) {
    int64_t edges = s->rows + gathered_columns(s);
    int64_t staged = slices(s) * 4 * s->columns / s->own_columns * (s->rows + 4);
    int64_t spots = (edges + 2L * RING) * (s->is_far ? PLACE_BYTES : SPOT_BYTES);
    return 4 * clf_max((edges + 8) * 2 * s->depth, staged) + clf_max(spots, edges * RESULT_BYTES);
}

bool clf_matrix_shape_is_usable(const clf_gpu *gpu, int shape, bool is_far) {
    const clf_gemm_shape *s = clf_matrix_shape_at(shape);
    clf_module module = module_of(shape);
    return s->is_far == is_far && clf_fits_shared_memory(gpu, THREADS, shared_bytes(s)) &&
           !clf_module_is_set_aside(gpu, &module);
}

static bool stores_quads(const clf_product *p) {
    int side = p->out.dense_side;
    const clf_space *dense = side ? &p->columns : &p->rows;
    const clf_addressing *out = &p->out.address;
    int fastest = dense->lead_is_fastest ? 0 : CLF_AXES;
    clf_offset element = p->finishing.dtype == CLF_KERNEL_FLOAT32 ? 4 : 2;
    unsigned run = fastest ? dense->axis[CLF_AXES - 1].size : dense->lead.size;
    clf_offset others = out->origin | out->group | p->part_stride;
    for (int i = 0; i < 2 * (1 + CLF_AXES); i++) {
        const clf_space *space = i % 2 ? &p->columns : &p->rows;
        int digit = i / 2;
        unsigned size = digit ? space->axis[digit - 1].size : space->lead.size;
        if (size > 1 && (i % 2 != side || digit != fastest))
            others |= out->stride[i % 2][digit];
    }
    return p->finishing.is_plain && !p->out.has_holes && run % 4 == 0 &&
           out->stride[side][fastest] == element && others % (4 * element) == 0;
}

static bool pack(const clf_product *p, clf_packing *data, clf_packing *filter) {
    return clf_pack_operand(&p->data, &p->rows, &p->terms, data) &&
           clf_pack_operand(&p->filter, &p->columns, &p->terms, filter);
}

clf_matrix_job clf_matrix_job_of(const clf_product *p, int64_t groups) {
    clf_packing data, filter;
    return (clf_matrix_job){.product = p,
                            .groups = groups,
                            .is_far = !pack(p, &data, &filter),
                            .stores_quads = !p->filter.has_holes && stores_quads(p),
                            .data = clf_dense_footprint(&p->data, &p->rows, &p->terms),
                            .filter = clf_dense_footprint(&p->filter, &p->columns, &p->terms),
                            .out = clf_dense_footprint(&p->out, &p->rows, &p->columns),
                            .level_terms = CLF_LEVEL_TERMS};
}

/* One launch: all the rows, and a range of columns. Tiles are tall, so a product may be turned. */
typedef struct panel {
    int shape;
    bool is_turned;
    int64_t rows, first_column, columns;
} panel;

static double tiles_of(panel part) {
    const clf_gemm_shape *s = clf_matrix_shape_at(part.shape);
    return (double)clf_ceil_div(part.rows, s->rows) *
           (double)clf_ceil_div(part.columns, s->columns);
}

static panel whole_panel(int shape, const clf_product *p) {
    panel upright = {shape, false, p->rows.count, 0, p->columns.count};
    panel turned = {shape, true, p->columns.count, 0, p->rows.count};
    return tiles_of(turned) < tiles_of(upright) ? turned : upright;
}

/* Each multiprocessor gets one block, all that it holds, or twice that. */
int clf_matrix_splits(const clf_gpu *gpu, int shape, const clf_matrix_job *job,
                      int64_t parts[CLF_MOST_MATRIX_SPLITS]) {
    int64_t steps = clf_ceil_div(job->product->terms.count, clf_matrix_shape_at(shape)->depth);
    double blocks = tiles_of(whole_panel(shape, job->product)) * (double)job->groups;
    const int blocks_each[] = {1, resident_blocks(shape), 2 * resident_blocks(shape)};
    int count = 1;
    parts[0] = 1;
    for (size_t i = 0; i < CLF_COUNT(blocks_each); i++) {
        int64_t wanted = (int64_t)(blocks_each[i] * gpu->device.threads / blocks);
        parts[count] = clf_parts_near(steps, wanted);
        count += parts[count] > parts[count - 1];
    }
    return count;
}

static void add_gathering(const matrix_costs *c, clf_kernel_work *work, const clf_matrix_job *job,
                          const clf_operand *tensor, double elements) {
    double checking = job->is_far ? c->far_check : c->check;
    double widening = job->product->dtype == CLF_KERNEL_FLOAT32 ? 0 : c->widening;
    clf_footprint touched = tensor == &job->product->data ? job->data : job->filter;
    work->instructions += elements * (c->gathered + widening + (tensor->has_holes ? checking : 0));
    work->load_cycles +=
        elements * ((tensor->dense_side ? c->gathered_along_terms : c->gathered_across_terms) +
                    c->gathered_line * touched.lines);
    work->sectors += elements * c->gathered_sectors * touched.sectors;
}

static void add_storing(const matrix_costs *c, clf_kernel_work *work, const clf_gemm_shape *s,
                        const clf_matrix_job *job, bool in_parts) {
    double results = (double)s->rows * s->columns / THREADS;
    work->sectors +=
        results * (in_parts ? c->partial_sectors : c->stored_sectors) * job->out.sectors;
    if (slices(s) == 1 && job->stores_quads) {
        work->instructions += results * c->result_in_a_quad;
        work->load_cycles += results * c->result_in_a_quad_store;
        return;
    }
    bool is_plain = in_parts || job->product->finishing.is_plain;
    work->instructions +=
        results * (c->result + (is_plain ? 0 : c->epilogue) + c->result_slice * slices(s));
    work->load_cycles += results * (c->result_store + slices(s) + c->stored_line * job->out.lines);
    bool reads =
        !in_parts && (job->product->finishing.has_residual || job->product->finishing.beta != 0);
    work->round_trips += results * (c->result_wait + reads * c->reading_wait);
}

static double panel_seconds(const clf_gpu *gpu, panel part, const clf_matrix_job *job,
                            int64_t parts, double bytes) {
    const matrix_costs *c = matrix_costs_of(&gpu->device);
    const clf_gemm_shape *s = clf_matrix_shape_at(part.shape);
    const clf_product *p = job->product;
    int64_t length = clf_ceil_div(p->terms.count, parts);
    double blocks = tiles_of(part) * (double)job->groups * (double)parts;
    if (blocks > clf_most_blocks(gpu))
        return INFINITY;
    double steps = (double)clf_ceil_div(length, s->depth);
    double terms = steps * s->depth / slices(s);
    double quads = (double)(s->own_rows + s->own_columns) / 4;
    clf_kernel_work work = {.blocks = blocks,
                            .threads = THREADS,
                            .resident = resident_blocks(part.shape),
                            .instructions =
                                c->block + steps * c->step +
                                terms * (own_sums(s) + quads) *
                                    (is_tf32(part.shape) ? c->tf32_product : c->product),
                            .load_cycles = terms * quads * c->read_quad,
                            .round_trips = steps * c->step_wait + c->block_wait,
                            .bytes = bytes};
    double share = steps * s->depth / THREADS;
    add_gathering(c, &work, job, part.is_turned ? &p->filter : &p->data, share * s->rows);
    add_gathering(c, &work, job, part.is_turned ? &p->data : &p->filter,
                  share * gathered_columns(s));
    add_storing(c, &work, s, job, parts > 1);
    return clf_kernel_seconds(gpu, &work);
}

/* The narrowest tall tile that holds so many columns, if that is narrower than `shape`. */
static int edge_shape(const clf_gpu *gpu, int shape, int64_t columns) {
    const clf_gemm_shape *best = clf_matrix_shape_at(shape);
    int first = is_tf32(shape) ? PLAIN_SHAPES : 0;
    int end = clf_matrix_shapes(is_tf32(shape));
    for (int other = first; other < end; other++) {
        const clf_gemm_shape *s = clf_matrix_shape_at(other);
        if (s->columns >= columns && s->columns < best->columns && s->rows >= 128 &&
            clf_matrix_shape_is_usable(gpu, other, best->is_far))
            best = s, shape = other;
    }
    return shape;
}

/* A few columns past the last whole tile get a launch of their own, where that is faster. */
static int cut_panels(const clf_gpu *gpu, int shape, const clf_matrix_job *job, int64_t parts,
                      panel panels[CLF_MOST_MATRIX_STEPS]) {
    const clf_product *p = job->product;
    const int width = clf_matrix_shape_at(shape)->columns;
    panels[0] = whole_panel(shape, p);
    int count = 1;
    double fastest = 0;
    for (int turned = 0; turned < 2; turned++) {
        int64_t rows = turned ? p->columns.count : p->rows.count;
        int64_t columns = turned ? p->rows.count : p->columns.count;
        int64_t rest = (unsigned)columns % (unsigned)width;
        if (rest == 0 || 2 * rest > width || columns < width || columns > 8L * width)
            continue;
        panel body = {shape, turned, rows, 0, columns - rest};
        panel edge = {edge_shape(gpu, shape, rest), turned, rows, columns - rest, rest};
        if (edge.shape == shape)
            continue;
        fastest = fastest > 0 ? fastest : panel_seconds(gpu, panels[0], job, parts, 0);
        double seconds =
            panel_seconds(gpu, body, job, parts, 0) + panel_seconds(gpu, edge, job, parts, 0);
        if (seconds < fastest)
            panels[0] = body, panels[1] = edge, count = 2, fastest = seconds;
    }
    return count;
}

double clf_matrix_seconds(const clf_gpu *gpu, int shape, const clf_matrix_job *job, int64_t parts,
                          double bytes) {
    const clf_product *p = job->product;
    if ((p->rows.count | p->columns.count | p->terms.count) & CLF_TOO_MANY)
        return INFINITY;
    panel panels[CLF_MOST_MATRIX_STEPS];
    int count = cut_panels(gpu, shape, job, parts, panels);
    double seconds = panel_seconds(gpu, panels[0], job, parts, bytes);
    /* An edge reads one factor again, and writes little. */
    return seconds + (count > 1 ? panel_seconds(gpu, panels[1], job, parts, bytes / 2) : 0);
}

static clf_status add_panel(clf_plan *plan, panel part, const clf_matrix_job *job, int64_t parts,
                            int depth, clf_route route) {
    const clf_gemm_shape *s = clf_matrix_shape_at(part.shape);
    clf_step *step;
    if (part.is_turned)
        route = (clf_route){route.filter, route.data, route.out};
    CLF_TRY(clf_schedule_add(plan, module_of(part.shape), route, &step));
    clf_gemm_parameters *to = &step->gemm;
    to->product = *job->product;
    if (part.is_turned)
        clf_product_transpose(&to->product);
    clf_product_split(&to->product, parts, depth);
    if (!s->is_far && !pack(&to->product, &to->data, &to->filter))
        return clf_fail(CLF_UNSUPPORTED, "the tensors need a tile for far elements");
    to->row_blocks = clf_divisor_of(clf_ceil_div(part.rows, s->rows));
    to->column_blocks = clf_divisor_of(clf_ceil_div(part.columns, s->columns));
    to->first_column = (unsigned)part.first_column;
    to->gate = job->gate;
    to->level_terms = (unsigned)(job->level_terms * slices(s));
    to->lacks_taps = job->product->filter.has_holes;
    to->stores_quads = !to->lacks_taps && stores_quads(&to->product);
    step->blocks = (uint32_t)(tiles_of(part) * (double)(job->groups * parts));
    step->threads = THREADS;
    step->parameter_bytes = sizeof *to;
    return CLF_OK;
}

clf_status clf_matrix_schedule(clf_plan *plan, int shape, const clf_matrix_job *job, int64_t parts,
                               clf_route route) {
    panel panels[CLF_MOST_MATRIX_STEPS];
    int count = cut_panels(clf_gpu_of(plan->device), shape, job, parts, panels);
    for (int i = 0; i < count; i++)
        CLF_TRY(add_panel(plan, panels[i], job, parts, clf_matrix_shape_at(shape)->depth, route));
    return CLF_OK;
}
