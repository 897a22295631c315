/* Checks the AMD code objects that the library embeds: that their arguments lie where the host puts
 * them, that nothing spills to memory, that two waves of whatever is offered fit a SIMD, and that
 * the matrix instructions are there.
 *
 *     hip_code_objects CHIP...
 */
#include "gpu/embedded.h"
#include "gpu/portable/matrix.h"
#include "gpu/portable/norm/kernels/norm_parameters.h"
#include "gpu/portable/resample/kernels/resample_parameters.h"
#include "gpu/portable/staging/kernels/staging_parameters.h"
#include "gpu/portable/tiling.h"
#include "gpu/runtimes/hip/bundle.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SKIPPED = 77, LOCAL_BYTES = 65536 };

typedef struct bytes {
    const unsigned char *begin, *end;
} bytes;

/* The number after the next `key` in the MessagePack metadata, or -1. Moves past it. */
static long next_number(bytes *rest, const char *key) {
    char packed[64];
    size_t length = (size_t)snprintf(packed, sizeof packed, "%c%s", 0xa0 | (int)strlen(key), key);
    const unsigned char *at =
        memmem(rest->begin, (size_t)(rest->end - rest->begin), packed, length);
    if (!at)
        return -1;
    rest->begin = at += length;
    long number = *at < 0x80 ? *at : 0;
    for (int i = 1; *at >= 0xcc && i <= 1 << (*at - 0xcc); i++)
        number = number << 8 | at[i];
    return number;
}

static long number(bytes code, const char *key) { return next_number(&code, key); }

static bool starts(const char *text, const char *with) {
    return !strncmp(text, with, strlen(with));
}

typedef struct arguments {
    const char *prefix; /* of the modules' names */
    long buffers, parameter_bytes;
} arguments;

static arguments arguments_of(const char *module) {
    static const arguments kernels[] = {{"gemm", 6, sizeof(clf_gemm_parameters)},
                                        {"matrix_cores", 6, sizeof(clf_cores_parameters)},
                                        {"stencil_gradient", 6, sizeof(clf_gradient_parameters)},
                                        {"stencil", 6, sizeof(clf_stencil_parameters)},
                                        {"dots", 6, sizeof(clf_dots_parameters)},
                                        {"winograd", 6, sizeof(clf_winograd_parameters)},
                                        {"finish", 6, sizeof(clf_finish_parameters)},
                                        {"normalise", 10, sizeof(clf_norm_parameters)},
                                        {"rms_norm", 5, sizeof(clf_rms_parameters)},
                                        {"stage", 6, sizeof(clf_stage_parameters)},
                                        {"fold", 2, sizeof(clf_fold_parameters)},
                                        {"remap", 3, sizeof(clf_resample_parameters)},
                                        {"max_pool", 3, sizeof(clf_resample_parameters)},
                                        {"gather_gradient", 3, sizeof(clf_resample_parameters)}};
    for (size_t i = 0; i < sizeof kernels / sizeof *kernels; i++)
        if (starts(module, kernels[i].prefix))
            return kernels[i];
    return (arguments){.parameter_bytes = -2};
}

static bool is_offered(const clf_gpu *gpu, const char *module) {
    union {
        int numbers[8];
        clf_gemm_shape gemm;
        clf_stencil_shape stencil;
    } shape = {0};
    const char *dash = module;
    for (int i = 0; i < 8 && (dash = strchr(dash, '-')); i++)
        shape.numbers[i] = (int)strtol(++dash, NULL, 10);
    if (starts(module, "stencil") && !starts(module, "stencil_pairs"))
        return clf_stencil_fits(gpu, &shape.stencil, starts(module, "stencil_gradient"));
    for (int i = 0; starts(module, "gemm") && i < clf_matrix_shapes(false); i++)
        if (memcmp(clf_matrix_shape_at(i), &shape.gemm, sizeof shape.gemm) == 0)
            return clf_matrix_shape_is_usable(gpu, i, shape.gemm.is_far);
    return true;
}

/* Four SIMDs share 64 KiB on CDNA, and twice that on RDNA, whose smallest chips have 1024 registers
 * for each lane. */
static bool holds_two_waves(bytes code, bool is_cdna) {
    long local = number(code, ".group_segment_fixed_size");
    long waves = number(code, ".max_flat_workgroup_size") / (is_cdna ? 64 : 32);
    return number(code, ".vgpr_count") * 2 <= (is_cdna ? 512 : 1024) &&
           (local == 0 || (is_cdna ? 1 : 2) * LOCAL_BYTES / local * waves >= 2L * 4);
}

/* The upper halves of the instructions' first words, for float16 and for bfloat16. */
static bool has_matrix_instructions(bytes code, const char *chip) {
    static const uint16_t wmma[] = {0xcc40, 0xcc41}, cdna2[] = {0xd3c5, 0xd3e7},
                          cdna3[] = {0xd3cd, 0xd3e1};
    const uint16_t *wanted = starts(chip, "gfx1") ? wmma : starts(chip, "gfx90a") ? cdna2 : cdna3;
    int counts[2] = {0};
    for (const unsigned char *at = code.begin; at + 4 <= code.end; at += 4)
        for (int i = 0; i < 2; i++)
            counts[i] += (at[3] << 8 | at[2]) == wanted[i];
    return counts[0] >= 16 && counts[1] >= 16;
}

static const char *fault_of(const unsigned char *bundle, const char *module, const char *chip) {
    clf_gpu gpu = {.max_shared_bytes = LOCAL_BYTES};
    clf_gpu_set_architecture(&gpu, chip, 1);
    bool needs_cores = starts(module, "matrix_cores");
    if (needs_cores && !clf_gpu_has(&gpu, CLF_FRAGMENTS))
        return NULL;
    clf_code_object object = clf_bundled_code(bundle, chip);
    if (object.bytes == 0)
        return "there is no code";
    bytes code = {object.begin, object.begin + object.bytes};
    if (needs_cores && !has_matrix_instructions(code, chip))
        return "it lacks matrix instructions";
    if (is_offered(&gpu, module) && !holds_two_waves(code, starts(chip, "gfx9")))
        return "two waves do not fit a SIMD";
    bytes rest = code;
    arguments host = arguments_of(module);
    for (long i = 0; i <= host.buffers; i++)
        if (next_number(&rest, ".offset") != 8 * i ||
            next_number(&rest, ".size") != (i < host.buffers ? 8 : host.parameter_bytes))
            return "its arguments differ from the host's";
    long local = number(code, ".group_segment_fixed_size");
    if (local < 0 || local > LOCAL_BYTES)
        return "its local memory does not fit";
    return number(code, ".private_segment_fixed_size") != 0 ? "it spills to memory" : NULL;
}

int main(int argc, char **argv) {
    int checked = 0;
    int faults = 0;
    for (const clf_embedded_file *file = clf_embedded_files; file->name; file++) {
        for (int i = 1; i < argc && strncmp(file->name, "hip/", 4) == 0; i++, checked++) {
            const char *fault = fault_of(file->begin, file->name + 4, argv[i]);
            if (fault)
                printf("%s on %s: %s\n", file->name, argv[i], fault);
            faults += fault != NULL;
        }
    }
    printf("%d code objects, %d faults\n", checked, faults);
    return checked ? faults > 0 : SKIPPED;
}
