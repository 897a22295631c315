#pragma once

#include "gpu/gpu.h"
#include "object.h"

typedef struct handle {
    object base;
    gpu *on;
    void *stream;
    void *twin_stream; /* what the twin was last told */
} handle;
