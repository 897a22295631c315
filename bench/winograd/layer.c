#include "layer.h"

#include "../find/common.h"
#include "base/clock.h"
#include "base/random.h"
#include "core/describe.h"
#include "core/plan.h"
#include "cpu/solvers.h"
#include "cpu/winograd/winograd.h"

#include <dlfcn.h>
#include <math.h>

library library_open(const char *path, const char *device, int threads) {
    void *handle = path ? dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND) : NULL;
    if (path && !handle) {
        fprintf(stderr, "error: %s\n", dlerror());
        exit(1);
    }
    library lib;
#define FIND(name)                                                                                 \
    lib.name = handle ? (__typeof__(lib.name))dlsym(handle, "clf_" #name) : clf_##name;
    LIBRARY_FUNCTIONS(FIND)
    clf_device_desc desc = {.size = sizeof desc, .name = device, .threads = threads};
    must(lib.device_open(&desc, &lib.device));
    if (!path && strcmp(device, "cpu") != 0) {
        clf_device_info info = {.size = sizeof info};
        must(clf_device_get_info(lib.device, &info));
        printf("{\"versions\": {}, \"hardware\": \"%s\"}\n", info.model);
    }
    return lib;
}

static float *floats(size_t count) {
    float *all = malloc(count * sizeof *all);
    if (!all)
        abort();
    return all;
}

values values_draw(const clf_conv_desc *conv) {
    clf_problem p;
    must(clf_problem_from_conv(conv, &p));
    clf_role written = clf_written_role(&p);
    clf_role roles[TENSORS] = {written == CLF_X ? CLF_Y : CLF_X, written == CLF_W ? CLF_Y : CLF_W,
                               written};
    clf_random random = {1};
    values v;
    for (int i = 0; i < TENSORS; i++) {
        clf_view view = clf_problem_view(&p, roles[i]);
        v.count[i] = (size_t)clf_view_elements(&view);
        v.of[i] = floats(v.count[i]);
        for (size_t j = 0; j < v.count[i] && i != RESULT; j++)
            v.of[i][j] = clf_random_normal(&random);
    }
    return v;
}

void values_free(values *v) {
    for (int i = 0; i < TENSORS; i++)
        free(v->of[i]);
}

layer layer_open(const library *lib, const clf_conv_desc *conv, bool packed, const values *v) {
    bool is_gradient = conv->direction == CLF_BACKWARD_WEIGHTS;
    packed &= !is_gradient;
    layer l = {.library = lib, .seconds = INFINITY};
    clf_plan_options options = {.size = sizeof options,
                                .flags = packed ? CLF_PLAN_PACKED_WEIGHTS : 0,
                                .find = CLF_FIND_REPRODUCIBLE};
    must(lib->plan_create(lib->device, conv, &options, &l.plan));
    for (int i = 0; i < TENSORS; i++) {
        must(lib->buffer_create(lib->device, v->count[i] * sizeof(float), &l.buffer[i]));
        if (i != RESULT)
            must(lib->buffer_write(lib->device, l.buffer[i], 0, v->of[i],
                                   v->count[i] * sizeof(float)));
    }
    bool exchanges = is_gradient && conv->flags & CLF_CONV_TRANSPOSED;
    l.args = (clf_run_args){.size = offsetof(clf_run_args, out_offset) + sizeof(size_t),
                            .x = l.buffer[exchanges ? FILTER : IMAGE],
                            .dy = l.buffer[is_gradient && !exchanges ? FILTER : IMAGE],
                            .w = l.buffer[FILTER],
                            .out = l.buffer[RESULT],
                            .workspace_bytes = lib->plan_workspace_size(l.plan)};
    must(lib->buffer_create(lib->device, l.args.workspace_bytes + 1, &l.args.workspace));
    if (packed) {
        must(lib->buffer_create(lib->device, lib->plan_packed_size(l.plan), &l.packed));
        must(lib->plan_pack(l.plan, l.buffer[FILTER], 0, l.packed, NULL));
        l.args.packed_w = l.packed;
    }
    return l;
}

void layer_close(layer *l) {
    const library *lib = l->library;
    for (int i = 0; i < TENSORS; i++)
        lib->buffer_destroy(lib->device, l->buffer[i]);
    lib->buffer_destroy(lib->device, l->args.workspace);
    lib->buffer_destroy(lib->device, l->packed);
    lib->plan_destroy(l->plan);
}

static void time_once(layer *l) {
    const library *lib = l->library;
    int repeats = 1 + (int)(2e-3 / l->seconds);
    double start = clf_now();
    for (int i = 0; i < repeats; i++)
        must(lib->plan_run(l->plan, &l->args));
    must(lib->device_synchronize(lib->device, NULL));
    l->seconds = clf_fmin(l->seconds, (clf_now() - start) / repeats);
}

void layers_race(layer *a, layer *b, const values *v, int rounds) {
    for (int round = 0; round <= rounds; round++) {
        time_once(a);
        time_once(b);
    }
    size_t bytes = v->count[RESULT] * sizeof(float);
    float *ours = v->of[RESULT];
    float *theirs = floats(v->count[RESULT]);
    must(a->library->buffer_read(a->library->device, a->buffer[RESULT], 0, ours, bytes));
    must(b->library->buffer_read(b->library->device, b->buffer[RESULT], 0, theirs, bytes));
    double difference = 0, size = 0;
    for (size_t i = 0; i < v->count[RESULT]; i++) {
        if (isnan(ours[i]) && isnan(theirs[i]))
            continue;
        difference += ((double)ours[i] - theirs[i]) * ((double)ours[i] - theirs[i]);
        size += (double)theirs[i] * theirs[i];
    }
    free(theirs);
    if (!(difference <= 4e-10 * size)) {
        fputs("error: the results differ\n", stderr);
        exit(1);
    }
}

double layer_repaired_share(const layer *l) {
    if (l->plan->candidate.solver != &clf_cpu_winograd_solver)
        return -1;
    clf_nest_tensors tensors = {
        l->buffer[IMAGE],
        l->packed ? l->packed : l->buffer[FILTER],
        {CLF_FLOAT32, &l->plan->problem.epilogue, l->buffer[RESULT], NULL, NULL}};
    return clf_winograd_run(l->plan->state, &tensors,
                            clf_address(clf_align_workspace(l->plan->device, l->args.workspace)));
}
