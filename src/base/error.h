/* The per-thread message behind clf_last_error(). */
#pragma once

#include "cliffless.h"

#include <stdio.h>

/* On Windows the plain word would mean Microsoft's older dialect. */
#ifdef __MINGW32__
#define CLF_PRINTF_DIALECT __MINGW_PRINTF_FORMAT
#else
#define CLF_PRINTF_DIALECT printf
#endif

#define CLF_PRINTF(format_index, first_argument)                                                   \
    __attribute__((format(CLF_PRINTF_DIALECT, format_index, first_argument)))

enum { CLF_MESSAGE_SIZE = 768 };

void clf_set_message(const char *format, ...) CLF_PRINTF(1, 2);
const char *clf_message(void);

/* A macro, so that compilers and analysers see which status comes back. */
#define clf_fail(status, ...) (clf_set_message(__VA_ARGS__), (status))

#define CLF_TRY(call)                                                                              \
    do {                                                                                           \
        clf_status tried_ = (call);                                                                \
        if (tried_ != CLF_OK)                                                                      \
            return tried_;                                                                         \
    } while (0)
