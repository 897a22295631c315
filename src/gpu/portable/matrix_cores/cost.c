#include "gpu/portable/cost.h"
#include "base/arithmetic.h"
#include "gpu/portable/matrix_cores/cores.h"

#include <math.h>

#define CLF_COSTS cores_costs
#define CLF_COSTS_FILE "gpu/portable/matrix_cores/matrix_cores.costs"
#include "core/cost_table.h"

/* `turns` counts how often the average thread carries its two runs. */
static void add_feeding(const cores_costs *c, clf_kernel_work *work, const clf_factor *factor,
                        clf_footprint touched, double turns) {
    if (factor->has_runs) {
        work->instructions += turns * c->wide_runs;
        work->load_cycles += turns * c->wide_runs_load;
        work->sectors += turns * c->wide_runs_sectors;
    } else {
        work->instructions += turns * c->narrow_runs;
        work->load_cycles += turns * (c->narrow_runs_load + c->narrow_line * touched.lines);
        work->sectors += turns * c->narrow_sectors * touched.sectors;
    }
}

/* As clf_kernel_seconds() counts them: those of 128 float32 lanes. */
static double matrix_cycles(const clf_gpu_architecture *chip, int dtype, double multiply_adds) {
    int slowdown = dtype == CLF_KERNEL_FLOAT16 && chip->flushes_subnormals ? 4 : 1;
    return multiply_adds * slowdown / chip->matrix_lanes * chip->float_lanes / 128;
}

double clf_cores_seconds(const clf_gpu *gpu, const clf_cores_shape *s, const clf_cores_job *job,
                         int64_t parts, double bytes) {
    const cores_costs *c = cores_costs_of(&gpu->device);
    const clf_cores_parameters *all = &job->parameters;
    const clf_product *p = &all->product;
    int64_t length = clf_ceil_div(p->terms.count, parts);
    double blocks = clf_cores_blocks(s, job) * (double)parts;
    if (blocks > clf_most_blocks(gpu) || length > clf_longest_plain_sum(p->dtype))
        return INFINITY;
    int threads = clf_cores_threads(gpu, s);
    double steps = (double)clf_ceil_div(length, CLF_CORES_DEPTH);
    double results = (double)s->rows * s->columns / threads;
    double cycles = matrix_cycles(gpu->architecture, p->dtype, 32 * results * CLF_CORES_DEPTH);
    double wave_columns = s->columns >= 64 ? s->columns / 2.0 : s->columns;
    double fragments = 2 * (wave_columns + 32 * results / wave_columns) / 16;
    clf_footprint stored = clf_dense_footprint(&p->out, &p->rows, &p->columns);
    clf_kernel_work work = {
        .blocks = blocks,
        .threads = threads,
        .resident = clf_cores_resident_blocks(gpu, s),
        .instructions = c->block + steps * (c->step + cycles * c->matrix_cycle) +
                        results * (all->stores_quads ? c->result_in_a_quad : c->result),
        .load_cycles = steps * fragments * c->fragment + results * c->result_store,
        .sectors = results * c->stored_sectors * stored.sectors,
        .round_trips = steps * c->step_wait + c->block_wait,
        .bytes = bytes};
    double turns = (steps + 1) * 2 / threads;
    add_feeding(c, &work, &all->data, clf_dense_footprint(&p->data, &p->rows, &p->terms),
                turns * s->rows);
    add_feeding(c, &work, &all->filter, clf_dense_footprint(&p->filter, &p->columns, &p->terms),
                turns * s->columns);
    return clf_kernel_seconds(gpu, &work);
}
