#include "machine.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "cpu/bf16/kernels/contracts.h"
#include "gpu/portable/solvers.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#define NUMBER(field) #field, offsetof(machine, field), 0
#define TEXT(field) #field, offsetof(machine, field), sizeof(((machine *)0)->field)

static const struct {
    const char *name;
    size_t offset, text_size;
} facts[] = {{TEXT(name)},
             {TEXT(model)},
             {TEXT(architecture)},
             {TEXT(chip)},
             {NUMBER(threads)},
             {NUMBER(peak_flops)},
             {NUMBER(matrix_flops)},
             {NUMBER(bytes_per_second)},
             {NUMBER(level2_bytes)},
             {NUMBER(avx512_bf16)},
             {NUMBER(amx)},
             {NUMBER(slow_bf16_vectors)},
             {NUMBER(api)},
             {NUMBER(wave_size)},
             {NUMBER(max_block_threads)},
             {NUMBER(max_shared_bytes)}};

static bool is_cpu(const machine *m) { return strcmp(m->name, "cpu") == 0; }

machine machine_of(const clf_device *device) {
    machine m = {.threads = device->threads,
                 .peak_flops = device->peak_flops,
                 .matrix_flops = device->matrix_flops,
                 .bytes_per_second = device->bytes_per_second};
    memcpy(m.name, device->name, sizeof m.name);
    memcpy(m.model, device->model, sizeof m.model);
    memcpy(m.architecture, device->architecture, sizeof m.architecture);
    if (is_cpu(&m)) {
        const clf_cpu *cpu = clf_cpu_of(device);
        m.level2_bytes = (double)cpu->level2_bytes;
        m.avx512_bf16 = cpu->bf16 != NULL;
        m.amx = cpu->bf16 && cpu->bf16->has_tile_registers;
        m.slow_bf16_vectors = cpu->bf16 && cpu->slow_bf16_vectors;
        return m;
    }
    const clf_gpu *gpu = clf_gpu_of(device);
    m.api = gpu->api;
    snprintf(m.chip, sizeof m.chip, "%s", gpu->architecture->name);
    m.wave_size = gpu->wave_size;
    m.max_block_threads = gpu->max_block_threads;
    m.max_shared_bytes = gpu->max_shared_bytes;
    return m;
}

static clf_status stand_in_for_cpu(const machine *m, clf_cpu *cpu) {
    clf_processor processor = {.avx2 = strcmp(m->architecture, "avx2") == 0,
                               .avx512 = strcmp(m->architecture, "avx512") == 0,
                               .avx512_bf16 = m->avx512_bf16 != 0,
                               .amx = m->amx != 0,
                               .slow_bf16_vectors = m->slow_bf16_vectors != 0,
                               .neon = strcmp(m->architecture, "neon") == 0,
                               .level2_bytes = (int64_t)m->level2_bytes};
    CLF_TRY(clf_cpu_describe(&processor, (int)m->threads, cpu));
    if (strcmp(cpu->device.architecture, m->architecture) != 0)
        return clf_fail(
            CLF_UNAVAILABLE,
            "the timings are for %s, which this build lacks or CLIFFLESS_ISA holds back",
            m->architecture);
    return CLF_OK;
}

clf_status machine_stand_in(const machine *m, stand_in *result) {
    memset(result, 0, sizeof *result);
    if (!m->name[0] || !(m->threads >= 1 && m->threads < 1e6 && m->peak_flops > 0) ||
        !(m->bytes_per_second > 0 && (is_cpu(m) ? m->level2_bytes : m->max_shared_bytes) > 0))
        return clf_fail(CLF_INVALID_ARGUMENT, "the timings do not describe their device");
    if (is_cpu(m))
        CLF_TRY(stand_in_for_cpu(m, &result->cpu));
    else
        result->gpu = (clf_gpu){.device.solvers = clf_gpu_solvers,
                                .device.stager = &clf_gpu_stager,
                                .api = (clf_gpu_api)m->api,
                                .architecture = clf_gpu_architecture_of(m->chip, m->model),
                                .wave_size = (int)m->wave_size,
                                .max_block_threads = (int)m->max_block_threads,
                                .max_shared_bytes = (int)m->max_shared_bytes};
    clf_device *device = &result->device;
    memcpy(device->name, m->name, sizeof m->name);
    memcpy(device->model, m->model, sizeof m->model);
    memcpy(device->architecture, m->architecture, sizeof m->architecture);
    device->threads = (int32_t)m->threads;
    device->peak_flops = m->peak_flops;
    device->matrix_flops = m->matrix_flops;
    device->bytes_per_second = m->bytes_per_second;
    return CLF_OK;
}

void machine_write(const machine *m, FILE *file) {
    for (size_t i = 0; i < CLF_COUNT(facts); i++) {
        const void *value = (const char *)m + facts[i].offset;
        if (facts[i].text_size && *(const char *)value)
            fprintf(file, "%s %s\n", facts[i].name, (const char *)value);
        else if (!facts[i].text_size && *(const double *)value != 0)
            fprintf(file, "%s %.17g\n", facts[i].name, *(const double *)value);
    }
}

bool machine_read(machine *m, const char *name, const char *value) {
    for (size_t i = 0; i < CLF_COUNT(facts); i++) {
        void *place = (char *)m + facts[i].offset;
        if (strcmp(name, facts[i].name) != 0)
            continue;
        if (facts[i].text_size)
            return snprintf(place, facts[i].text_size, "%s", value) >= 0;
        char *end;
        *(double *)place = strtod(value, &end);
        return end != value && !*end;
    }
    return false;
}
