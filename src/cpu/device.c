#include "cpu/device.h"

#include "base/arithmetic.h"
#include "base/clock.h"
#include "base/environment.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/pool.h"
#include "cpu/bf16/kernels/contracts.h"
#include "cpu/matrix/matrix.h"
#include "cpu/shared/cost.h"
#include "cpu/solvers.h"
#include "cpu/staging/staging.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_THREADS = 1024 };

/* Likely winners come first, so that the others can tell when they are outclassed. */
static const clf_solver *const solvers[] = {&clf_cpu_bf16_solver, /* only where it has kernels */
                                            &clf_cropped_solver,
                                            &clf_cpu_winograd_solver,
                                            &clf_cpu_matrix_solver,
                                            &clf_cpu_unfold_solver,
                                            &clf_cpu_depthwise_solver,
                                            &clf_cpu_gemm_solver,
                                            &clf_cpu_narrow_solver,
                                            &clf_cpu_lanewise_solver,
                                            &clf_cpu_planar_solver,
                                            &clf_cpu_dot_solver,
                                            &clf_cpu_im2col_solver,
                                            &clf_phases_solver,
                                            &clf_cpu_weave_solver,
                                            &clf_cpu_scatter_solver,
                                            &clf_cpu_empty_sum_solver,
                                            &clf_cpu_norm_solver,
                                            &clf_cpu_resample_solver,
                                            &clf_composed_solver,
                                            &clf_cpu_winograd_fused_solver,
                                            NULL};

static void close_device(clf_device *device) {
    clf_pool_destroy(clf_cpu_of(device)->pool);
    clf_free(device);
}

static clf_status allocate(clf_device *device, size_t bytes, void **base) {
    (void)device;
    *base = clf_allocate(bytes);
    return *base ? CLF_OK : CLF_OUT_OF_MEMORY;
}

static void release(clf_device *device, void *base) {
    (void)device;
    clf_free(base);
}

static clf_status write_buffer(clf_device *device, clf_buffer to, const void *from, size_t bytes) {
    (void)device;
    memcpy(clf_address(to), from, bytes);
    return CLF_OK;
}

static clf_status read_buffer(clf_device *device, clf_buffer from, void *to, size_t bytes) {
    return write_buffer(device, (clf_buffer){to, 0}, clf_address(from), bytes);
}

static clf_status copy_buffer(clf_device *device, clf_buffer to, clf_buffer from, size_t bytes,
                              void *stream) {
    (void)stream;
    return write_buffer(device, to, clf_address(from), bytes);
}

static clf_status synchronize(clf_device *device, void *stream) {
    (void)device;
    (void)stream;
    return CLF_OK;
}

static clf_status time_work(clf_device *device, clf_work work, void *data, int repeats,
                            double *seconds) {
    (void)device;
    double start = clf_now();
    for (int i = 0; i < repeats; i++)
        CLF_TRY(work(data, NULL));
    *seconds = (clf_now() - start) / repeats;
    return CLF_OK;
}

static const clf_device_ops device_ops = {
    .close = close_device,
    .allocate = allocate,
    .release = release,
    .write = write_buffer,
    .read = read_buffer,
    .copy = copy_buffer,
    .synchronize = synchronize,
    .time = time_work,
};

/* Overlays each instruction set that the processor has, up to the one that CLIFFLESS_ISA names. */
static clf_status choose_kernels(const clf_processor *processor, clf_cpu *cpu) {
    const struct {
        const char *name;
        bool present;
        clf_overlay *overlay;
        double fma_cycles;
    } sets[] = {
        {"plain", true, clf_plain_overlay, 1},
#if defined(__x86_64__)
        {"avx2", processor->avx2, clf_avx2_overlay, 0.5},
        {"avx512", processor->avx512, clf_avx512_overlay, 0.5},
#elif defined(__aarch64__)
        {"neon", processor->neon, clf_neon_overlay, 0.5},
#endif
    };
    (void)processor;
    const char *limit = clf_setting("CLIFFLESS_ISA");
    cpu->kernels = &cpu->table;
    for (size_t i = 0; i < CLF_COUNT(sets); i++) {
        if (sets[i].present) {
            sets[i].overlay(&cpu->table);
            cpu->fma_cycles = sets[i].fma_cycles;
            snprintf(cpu->device.architecture, sizeof cpu->device.architecture, "%s", sets[i].name);
        }
        if (limit && strcmp(limit, sets[i].name) == 0)
            return CLF_OK;
    }
#if defined(__x86_64__)
    /* These keep AVX-512's name, under which plans for all other types were tuned. */
    cpu->bf16 = processor->avx512_bf16 ? &clf_avx512_bf16_kernels : NULL;
    if (limit && strcmp(limit, "avx512_bf16") == 0)
        return CLF_OK;
    if (!limit || !*limit || strcmp(limit, "amx") == 0) {
        if (processor->amx && processor->avx512_bf16)
            cpu->bf16 = &clf_amx_kernels;
        return CLF_OK;
    }
#endif
    if (!limit || !*limit)
        return CLF_OK;
    return clf_fail(
        CLF_INVALID_ARGUMENT,
        "CLIFFLESS_ISA is '%.40s', but must be plain, avx2, avx512, avx512_bf16 or amx on "
        "x86-64, and plain or neon on AArch64",
        limit);
}

clf_status clf_cpu_describe(const clf_processor *processor, int threads, clf_cpu *cpu) {
    CLF_TRY(choose_kernels(processor, cpu));
    clf_device *device = &cpu->device;
    device->solvers = solvers + !cpu->bf16;
    device->stager = &clf_cpu_stager;
    device->flushes_bfloat16 = cpu->bf16;
    snprintf(device->model, sizeof device->model, "%s", processor->model);
    cpu->level2_bytes = processor->level2_bytes;
    cpu->slow_subnormals = processor->slow_subnormals;
    cpu->slow_bf16_vectors = processor->slow_bf16_vectors;
    device->threads = threads;
    device->peak_flops = 2 * cpu->kernels->lanes / cpu->fma_cycles * CLF_HERTZ * device->threads;
    device->bytes_per_second = 64 / clf_memory_line_cycles(cpu) * CLF_HERTZ * device->threads;
    return CLF_OK;
}

static clf_status set_up(const clf_device_desc *desc, clf_cpu *cpu) {
    clf_processor processor = clf_processor_detect();
    int threads =
        desc->threads ? desc->threads : (int)clf_min(clf_usable_processors(), MOST_THREADS);
    CLF_TRY(clf_cpu_describe(&processor, threads, cpu));
    if (cpu->bf16 && cpu->bf16->has_tile_registers && !clf_may_use_tiles()) {
        processor.amx = false;
        CLF_TRY(clf_cpu_describe(&processor, threads, cpu));
    }
    cpu->parallel_for = desc->parallel_for;
    cpu->parallel_for_data = desc->parallel_for_data;
    if (cpu->parallel_for)
        return CLF_OK;
    CLF_TRY(clf_pool_create(threads, &cpu->pool));
    cpu->parallel_for = clf_pool_run;
    cpu->parallel_for_data = cpu->pool;
    return CLF_OK;
}

clf_status clf_cpu_open(const clf_device_desc *desc, int index, clf_device **result) {
    if (index > 0)
        return clf_fail(CLF_UNAVAILABLE, "there is no cpu:%d: all cores are one device", index);
    if (desc->threads > MOST_THREADS)
        return clf_fail(CLF_INVALID_ARGUMENT, "threads is %d, but must be at most %d",
                        desc->threads, MOST_THREADS);
    clf_cpu *cpu = clf_allocate(sizeof *cpu);
    if (!cpu)
        return CLF_OUT_OF_MEMORY;
    *cpu = (clf_cpu){.device = {.ops = &device_ops, .name = "cpu", .multiply = clf_cpu_multiply}};
    clf_status status = set_up(desc, cpu);
    if (status == CLF_OK)
        *result = &cpu->device;
    else
        close_device(&cpu->device);
    return status;
}
