/* The BLAS libraries that Cliffless is timed against. */
#pragma once

#include "blas.h"

#include <stdbool.h>

typedef struct library {
    char name[96];
    __typeof__(cblas_sgemm) *sgemm;
    void (*set_threads)(int count); /* NULL for Cliffless, which decides for itself */
} library;

/* Takes OpenBLAS or MKL. Says why not, if it returns false. */
bool load_peer(const char *path, library *peer);
