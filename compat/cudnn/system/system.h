/* What the drop-in asks of the operating system. Text is UTF-8. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#ifdef _WIN32
#define DRIVER_FILE "nvcuda.dll"
#define CUDNN_PART(name) "cudnn_" name "64_9.dll"
#define SEPARATORS "\\/"
#else
#define DRIVER_FILE "libcuda.so.1"
#define CUDNN_PART(name) "libcudnn_" name ".so.9"
#define SEPARATORS "/"
#endif

#define LANDMARK CUDNN_PART("graph")
#define ATTENTION_SWITCH "TORCH_CUDNN_SDPA_DEPRIORITIZED"
#define STEERED_MARK "CLIFFLESS_STEERED_ATTENTION"

enum { PATH_SIZE = 4096 };

typedef void (*any_function)(void);

/* An environment variable, or NULL. Valid until the thread's next call. */
const char *setting(const char *name);

/* The first sets ATTENTION_SWITCH and STEERED_MARK to 1, and the second the switch back to 0. */
void steer_attention_away(void);
void steer_attention_back(void);

bool is_regular_file(const char *path);

/* NULL on failure; library_error() then says why. */
void *library_open(const char *path);
const char *library_error(void);
any_function library_function(void *library, const char *name);

/* The length of the part before the file's name; 0 if there is none. */
static inline size_t folder_length(const char *file) {
    size_t length = 0;
    for (size_t i = 0; file[i]; i++)
        for (const char *separator = SEPARATORS; *separator; separator++)
            length = file[i] == *separator ? i : length;
    return length;
}

/* Shows `accept` the folders where NVIDIA's cuDNN may be, likeliest first, until it takes one. */
typedef bool folder_test(const char *folder, size_t length);
bool search_cudnn_folders(folder_test *accept);
