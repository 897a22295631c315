/* The parts lie in other cores' caches, which one thread reads slowly. So a few large items are
 * added in slices first, and finished afterwards. */
#include "cpu/shared/parts.h"

#include "cpu/shared/cache_line.h"
#include "cpu/shared/cost.h"
#include "cpu/shared/parallel.h"
#include "cpu/shared/sums.h"

/* Of all of an item's parts together. */
enum { LEAST_SLICE_FLOATS = 4096, LEAST_SLICES = 4 };

typedef struct joining {
    clf_parts parts;
    int64_t slices, slice_floats;
} joining;

static int64_t count_slices(const clf_cpu *cpu, int64_t items, int64_t count, int64_t floats) {
    int64_t most = count * floats / LEAST_SLICE_FLOATS;
    return count > 1 && items < cpu->device.threads && most >= LEAST_SLICES
               ? clf_min(most, clf_ceil_div(4 * cpu->device.threads, items))
               : 1;
}

static void add_in_pairs(float *sums, int64_t floats, int64_t pitch, int64_t count) {
    if (count < 2)
        return;
    int64_t half = count / 2;
    add_in_pairs(sums, floats, pitch, half);
    add_in_pairs(sums + half * pitch, floats, pitch, count - half);
    clf_add_floats(sums, sums + half * pitch, floats);
}

static void add_slice(const void *data, int64_t index, clf_worker *worker) {
    (void)worker;
    const joining *j = data;
    const clf_parts *p = &j->parts;
    int64_t first = index % j->slices * j->slice_floats;
    add_in_pairs(p->sums + index / j->slices * p->count * p->floats + first,
                 clf_min(j->slice_floats, p->floats - first), p->floats, p->count);
}

static void finish_item(const void *data, int64_t item, clf_worker *worker) {
    const joining *j = data;
    const clf_parts *p = &j->parts;
    if (j->slices == 1)
        add_slice(j, item, worker);
    p->finish(p->data, item, p->sums + item * p->count * p->floats);
}

void clf_join_parts(const clf_cpu *cpu, const clf_parts *p, int threads, clf_math math) {
    joining j = {*p, count_slices(cpu, p->items, p->count, p->floats), 0};
    j.slice_floats = clf_round_up(clf_ceil_div(p->floats, j.slices), LINE_FLOATS);
    j.slices = clf_ceil_div(p->floats, j.slice_floats);
    clf_job job = {.run = add_slice,
                   .data = &j,
                   .items = p->items * j.slices,
                   .threads = threads,
                   .math = math};
    if (j.slices > 1)
        clf_run_job(cpu, &job);
    job.run = finish_item;
    job.items = p->items;
    clf_run_job(cpu, &job);
}

double clf_joining_cycles(const clf_cpu *cpu, int64_t items, int64_t count, int64_t floats,
                          double finishing) {
    int64_t slices = count_slices(cpu, items, count, floats);
    double adding = clf_adding_cycles(cpu, floats, count) / (double)slices;
    finishing += slices > 1 ? clf_adding_cycles(cpu, floats, 1) : adding;
    return clf_schedule_items(cpu, items, finishing, finishing).cycles +
           (slices > 1 ? clf_schedule_items(cpu, items * slices, adding, adding).cycles : 0);
}
