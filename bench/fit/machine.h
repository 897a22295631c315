/* All that estimates know of a device, so that they can be repeated where the device is not. */
#pragma once

#include "cpu/device.h"
#include "gpu/device.h"

#include <stdio.h>

typedef struct machine {
    char name[24], model[96], architecture[32];
    char chip[32]; /* names a GPU's clf_gpu_architecture */
    double threads, peak_flops, matrix_flops, bytes_per_second;
    double level2_bytes, avx512_bf16, amx, slow_bf16_vectors;   /* a CPU's */
    double api, wave_size, max_block_threads, max_shared_bytes; /* a GPU's */
} machine;

/* A device that can estimate, but cannot run. */
typedef union stand_in {
    clf_device device;
    clf_cpu cpu;
    clf_gpu gpu;
} stand_in;

machine machine_of(const clf_device *device);
clf_status machine_stand_in(const machine *m, stand_in *result);

/* Each fact is a line of a name and a value. Reading returns whether the line was one. */
void machine_write(const machine *m, FILE *file);
bool machine_read(machine *m, const char *name, const char *value);
