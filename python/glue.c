/* What the Python package needs beside the public interface. It calls these through ctypes. */
#include "cliffless.h"

#include <stdatomic.h>

CLF_API int clf_python_has_cuda(void);
CLF_API clf_status clf_python_run(const clf_plan *plan, const void *x, const void *w,
                                  const void *dy, const void *bias, void *out, void *workspace,
                                  void *stream);
CLF_API void clf_python_parallel_for(void *torch_parallel_for, int32_t count,
                                     void (*task)(void *, int32_t), void *task_data);

int clf_python_has_cuda(void) { return CLF_WITH_CUDA; }

/* Filling a struct from Python would cost several microseconds. */
clf_status clf_python_run(const clf_plan *plan, const void *x, const void *w, const void *dy,
                          const void *bias, void *out, void *workspace, void *stream) {
    clf_run_args args = {.size = sizeof args,
                         .x = x,
                         .w = w,
                         .packed_w = w,
                         .dy = dy,
                         .bias = bias,
                         .out = out,
                         .workspace = workspace,
                         .workspace_bytes = clf_plan_workspace_size(plan),
                         .stream = stream};
    return clf_plan_run(plan, &args);
}

typedef struct job {
    void (*task)(void *, int32_t);
    void *task_data;
    int32_t count;
    atomic_int next;
} job;

/* PyTorch deals each thread a fixed range. Taking tasks from a counter balances them better. */
static void work(int64_t begin, int64_t end, void *data) {
    job *shared = data;
    (void)begin, (void)end;
    for (int index; (index = atomic_fetch_add(&shared->next, 1)) < shared->count;)
        shared->task(shared->task_data, index);
}

/* The first argument is the function of that name in PyTorch's stable C interface. */
void clf_python_parallel_for(void *torch_parallel_for, int32_t count, void (*task)(void *, int32_t),
                             void *task_data) {
    typedef int32_t runner(int64_t, int64_t, int64_t, void (*)(int64_t, int64_t, void *), void *);
    job shared = {task, task_data, count, 0};
    if (count > 1)
        ((runner *)torch_parallel_for)(0, count, 1, work, &shared);
    work(0, 0, &shared);
}
