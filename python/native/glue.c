/* Fills the public interface's structs for Python. */
#include "glue.h"

#include <stdatomic.h>
#include <string.h>

int clf_python_has_cuda(void) { return CLF_WITH_CUDA; }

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

static void parallel_for(void *torch_parallel_for, int32_t count, void (*task)(void *, int32_t),
                         void *task_data) {
    typedef int32_t runner(int64_t, int64_t, int64_t, void (*)(int64_t, int64_t, void *), void *);
    job shared = {task, task_data, count, 0};
    if (count > 1)
        ((runner *)torch_parallel_for)(0, count, 1, work, &shared);
    work(0, 0, &shared);
}

clf_status clf_python_open(const char *name, int32_t threads, void *torch_parallel_for,
                           clf_device **device) {
    clf_device_desc desc = {.size = sizeof desc,
                            .name = name,
                            .threads = threads,
                            .parallel_for = torch_parallel_for ? parallel_for : NULL,
                            .parallel_for_data = torch_parallel_for};
    return clf_device_open(&desc, device);
}

static clf_device_info device_info(const clf_device *device) {
    clf_device_info info = {.size = sizeof info};
    clf_device_get_info(device, &info);
    return info;
}

const char *clf_python_model(const clf_device *device) { return device_info(device).model; }

const char *clf_python_architecture(const clf_device *device) {
    return device_info(device).architecture;
}

double clf_python_bytes_per_second(const clf_device *device) {
    return device_info(device).bytes_per_second;
}

clf_status clf_python_format(const char *problem, char *text, size_t capacity) {
    return clf_op_format(&(clf_op){sizeof(clf_op), .text = problem}, text, capacity);
}

clf_status clf_python_output_size(const char *problem, int64_t output[CLF_MAX_RANK]) {
    clf_op_info info = {.size = sizeof info};
    clf_status status = clf_op_get_info(&(clf_op){sizeof(clf_op), .text = problem}, &info);
    if (status == CLF_OK)
        memcpy(output, info.output, (size_t)info.rank * sizeof *output);
    return status;
}

clf_status clf_python_plan(clf_device *device, const char *problem, clf_find_mode find, int packed,
                           clf_plan **plan) {
    clf_plan_options options = {
        .size = sizeof options, .flags = packed ? CLF_PLAN_PACKED_WEIGHTS : 0, .find = find};
    return clf_op_plan(device, &(clf_op){sizeof(clf_op), .text = problem}, &options, plan);
}

static clf_plan_info plan_info(const clf_plan *plan) {
    clf_plan_info info = {.size = sizeof info};
    clf_plan_get_info(plan, &info);
    return info;
}

const char *clf_python_solver(const clf_plan *plan) { return plan_info(plan).solver; }

double clf_python_estimate(const clf_plan *plan) { return plan_info(plan).estimated_seconds; }

clf_status clf_python_time(const clf_plan *plan, double *seconds) {
    clf_trial trial = {.size = sizeof trial, .time_budget = 0.01};
    clf_status status = clf_plan_try(plan, &trial);
    *seconds = trial.seconds;
    return status;
}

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

clf_status clf_python_run_once(clf_device *device, const char *problem, const void *x,
                               const void *w, const void *bias, void *out) {
    clf_run_args args = {.size = sizeof args, .x = x, .w = w, .bias = bias, .out = out};
    return clf_op_run(device, &(clf_op){sizeof(clf_op), .text = problem}, NULL, &args, NULL);
}
