/* A CUDA driver that claims an H100, loads only PTX text without tensor-core instructions, and
 * counts launches without running them. */
#pragma once

typedef struct layer_counts {
    int refused_modules, loaded_modules, launches, early_launches;
} layer_counts;

/* Since the last call. */
layer_counts layer_take_counts(void);

/* The model that devices opened from now on report. */
void layer_pose_as(const char *name);
