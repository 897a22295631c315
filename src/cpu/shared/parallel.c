/* Each thread starts on a range of neighbouring items of its own, which share data, and then helps
 * with the others' ranges. A range's first item or items are its owner's, so that a job of one item
 * for each thread shares no counter. */
#include "cpu/shared/parallel.h"

#include "base/arithmetic.h"
#include "cpu/shared/cache_line.h"

#include <stdatomic.h>

enum { MOST_RANGES = 64, PAGE_BYTES = 4096, DATA_LINES = 3 };

typedef struct range {
    _Alignas(64) _Atomic int64_t next;
    int64_t end;
} range;

typedef struct crew {
    _Alignas(64) clf_job job; /* a copy, so that a thread gets all it needs in one line */
    int count;
    bool flushes;
    range ranges[MOST_RANGES];
} crew;

size_t clf_scratch_workspace(int threads, int64_t bytes) {
    return bytes <= CLF_STACK_SCRATCH_BYTES ? 0
                                            : (size_t)(threads * clf_round_up(bytes, PAGE_BYTES));
}

static int64_t start_of(const crew *c, int index) { return c->job.items * index / c->count; }

static int64_t first_claim(const crew *c, int index) {
    return c->job.merges ? clf_max(1, (start_of(c, index + 1) - start_of(c, index)) * 3 / 5) : 1;
}

/* Not inlined, so that no arithmetic moves across the change of floating-point state. */
static __attribute__((noinline)) void take_items(crew *c, int32_t index, clf_worker worker) {
    const clf_job *job = &c->job;
    worker.end = start_of(c, index + 1);
    worker.count = first_claim(c, index);
    if (index < c->count)
        job->run(job->data, start_of(c, index), &worker);
    worker.count = 1;
    for (int i = 0; i < c->count && job->items > c->count; i++) {
        range *from = &c->ranges[(index + i) % c->count];
        while (atomic_load_explicit(&from->next, memory_order_relaxed) < from->end) {
            int64_t item = atomic_fetch_add_explicit(&from->next, 1, memory_order_relaxed);
            worker.end = from->end;
            if (item < from->end)
                job->run(job->data, item, &worker);
        }
    }
}

static __attribute__((noinline)) void take_items_on_stack(crew *c, int32_t index) {
    _Alignas(64) float scratch[CLF_STACK_SCRATCH_BYTES / sizeof(float)];
    take_items(c, index, (clf_worker){scratch, .memo = -1});
}

static void work(void *data, int32_t index) {
    crew *c = data;
    /* The caller has just written all these, and they would come from its cache one by one. */
    for (int line = 0; line < DATA_LINES; line++)
        __builtin_prefetch((const char *)c->job.data + line * LINE_BYTES);
    if (index < c->count && c->job.items > c->count)
        __builtin_prefetch(&c->ranges[index], 1);
    size_t share = clf_scratch_workspace(1, c->job.scratch_bytes);
    const clf_microkernel *kernel = c->job.kernel;
    clf_float_state callers = (kernel ? kernel->enter : clf_float_state_enter)(c->flushes);
    if (share)
        take_items(c, index,
                   (clf_worker){(char *)c->job.workspace + share * (size_t)index, .memo = -1});
    else
        take_items_on_stack(c, index);
    (kernel ? kernel->leave : clf_float_state_restore)(callers);
}

void clf_run_job(const clf_cpu *cpu, const clf_job *job) {
    int threads = (int)clf_min(job->threads, job->items);
    crew c;
    c.job = *job;
    c.flushes = clf_may_flush(job->math);
    c.count = (int)clf_min(threads, MOST_RANGES);
    for (int i = 0; i < c.count && job->items > c.count; i++) {
        atomic_init(&c.ranges[i].next, start_of(&c, i) + first_claim(&c, i));
        c.ranges[i].end = start_of(&c, i + 1);
    }
    if (threads > 1)
        cpu->parallel_for(cpu->parallel_for_data, threads, work, &c);
    else
        work(&c, 0);
}

void clf_prepare_and_run(const clf_cpu *cpu, const clf_job *job, clf_preparer *prepare,
                         const void *plan, const void **w) {
    if (prepare) {
        prepare(plan, *w, clf_after_scratch(job));
        *w = clf_after_scratch(job);
    }
    clf_run_job(cpu, job);
}
