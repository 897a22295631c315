/* Runs a job's items on the device's threads. No result may depend on which thread does an item. */
#pragma once

#include "base/float_state.h"
#include "cpu/device.h"

/* A job whose scratch is no larger needs no workspace: each thread keeps it on its stack. */
enum { CLF_STACK_SCRATCH_BYTES = 64 << 10 };

typedef struct clf_worker {
    void *scratch; /* aligned to 64 bytes */
    int64_t memo;  /* starts as -1; lets an item know what the one before left in the scratch */
    int64_t end;   /* of the range that the item is in, whose next it will probably take too */
    int64_t count; /* of the items from this one on that it has taken: 1 unless the job `merges` */
} clf_worker;

typedef struct clf_job {
    void (*run)(const void *data, int64_t item, clf_worker *worker);
    const void *data;
    const clf_microkernel *kernel; /* that the items call, or NULL */
    int64_t items;
    int threads;
    clf_math math;
    int64_t scratch_bytes;
    void *workspace; /* of clf_scratch_workspace() bytes */
    bool merges;     /* a thread takes over half of its range in its first call */
} clf_job;

/* Subnormals count, unless the calling thread has set flush-to-zero and the math is not strict. */
static inline bool clf_may_flush(clf_math math) {
    return math != CLF_MATH_STRICT && clf_flushes_subnormals();
}

size_t clf_scratch_workspace(int threads, int64_t scratch_bytes);

void clf_run_job(const clf_cpu *cpu, const clf_job *job);

/* The rest of the workspace, for what the threads share. */
static inline void *clf_after_scratch(const clf_job *job) {
    return (char *)job->workspace + clf_scratch_workspace(job->threads, job->scratch_bytes);
}

/* Rearranges raw weights the way that a plan's items read them. */
typedef void clf_preparer(const void *plan, const void *raw, void *prepared);

/* Runs a job whose items read their weights from `*w`. With a preparer, that first writes them
 * after the scratch, and `*w` leads there. */
void clf_prepare_and_run(const clf_cpu *cpu, const clf_job *job, clf_preparer *prepare,
                         const void *plan, const void **w);
