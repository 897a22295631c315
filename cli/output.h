/* JSON on standard output, amounts for people, and progress. */
#pragma once

#include "workload/support.h"

/* `key` is NULL at the top and inside an array. Closing the outermost value ends the line. */
void json_open(const char *key, char bracket);
void json_close(char bracket);
void json_text(const char *key, const char *text); /* NULL gives null */
void json_number(const char *key, double value);   /* NaN gives null */
void json_integer(const char *key, long long value);
void json_bool(const char *key, bool value);

typedef struct short_text {
    char text[32];
} short_text;

/* "1.5 MiB", "850 us" */
short_text show_bytes(double bytes);
short_text show_ms(double ms);

/* Shows what is being worked on, if standard error is a terminal. Clear it before printing. */
void progress_show(size_t done, size_t total, const char *what);
void progress_clear(void);
