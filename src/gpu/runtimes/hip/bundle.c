#include "gpu/runtimes/hip/bundle.h"

#include "base/arithmetic.h"
#include "base/memory.h"

#include <stdio.h>
#include <string.h>

#define SIGNATURE "__CLANG_OFFLOAD_BUNDLE__"
#define TARGET "amdgcn-amd-amdhsa--"

enum { ELF_FLAGS = 48 }; /* their first byte numbers the chip */

/* A chip runs the code of its donor, which has every workaround that the chip needs. The one
 * that gfx115x adds to gfx1100's is for graphics shaders alone. */
static const struct sibling {
    const char *chip, *donor;
    unsigned char number;
} siblings[] = {
    {"gfx1031", "gfx1030", 0x37}, {"gfx1032", "gfx1030", 0x38}, {"gfx1033", "gfx1030", 0x39},
    {"gfx1034", "gfx1030", 0x3e}, {"gfx1035", "gfx1030", 0x3d}, {"gfx1036", "gfx1030", 0x45},
    {"gfx1101", "gfx1100", 0x46}, {"gfx1102", "gfx1100", 0x47}, {"gfx1103", "gfx1100", 0x44},
    {"gfx1150", "gfx1100", 0x43}, {"gfx1151", "gfx1100", 0x4a}, {"gfx1152", "gfx1100", 0x55},
    {"gfx1153", "gfx1100", 0x58}, {"gfx1200", "gfx1201", 0x48}};

static size_t word_at(const unsigned char *at) {
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return (size_t)word;
}

/* After the signature come a count, and for each entry its offset, its size and its name. */
clf_code_object clf_bundled_code(const unsigned char *bundle, const char *chip) {
    const unsigned char *entry = bundle + strlen(SIGNATURE) + 8;
    size_t length = strlen(chip);
    for (size_t left = word_at(entry - 8); left > 0; left--) {
        size_t name_length = word_at(entry + 16);
        const unsigned char *next = entry + 24 + name_length;
        if (name_length > length && memcmp(next - length, chip, length) == 0)
            return (clf_code_object){bundle + word_at(entry), word_at(entry + 8)};
        entry = next;
    }
    return (clf_code_object){0};
}

/* The metadata names the target too. */
static void rename_target(unsigned char *code, size_t bytes, const struct sibling *s) {
    char old[32];
    size_t length = (size_t)snprintf(old, sizeof old, TARGET "%s", s->donor);
    for (size_t i = 0; i + length <= bytes; i++)
        if (code[i] == (unsigned char)old[0] && memcmp(code + i, old, length) == 0)
            memcpy(code + i + strlen(TARGET), s->chip, length - strlen(TARGET));
}

clf_status clf_adopt_bundled_code(const unsigned char *bundle, const char *chip,
                                  clf_code_object *code) {
    const struct sibling *s = siblings;
    while (s < siblings + CLF_COUNT(siblings) && strcmp(s->chip, chip) != 0)
        s++;
    *code = s < siblings + CLF_COUNT(siblings) ? clf_bundled_code(bundle, s->donor)
                                               : (clf_code_object){0};
    if (code->bytes == 0)
        return CLF_OK;
    unsigned char *copy = clf_allocate(code->bytes);
    if (!copy)
        return CLF_OUT_OF_MEMORY;
    memcpy(copy, code->begin, code->bytes);
    copy[ELF_FLAGS] = s->number;
    rename_target(copy, code->bytes, s);
    code->begin = copy;
    return CLF_OK;
}
