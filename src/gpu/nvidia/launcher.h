/* One launch of the forward kernel: its parameters, and how a run's pointers complete them. */
#pragma once

#include "gpu/nvidia/forward.h"

typedef struct clf_launcher {
    clf_tc_forward parameters;
    clf_mapping weight_mapping, y_mapping;
    clf_gpu_launch launch;
    clf_gpu_kernel *kernel;
    bool has_tma;
} clf_launcher;

/* All but the kernel, in a zeroed launcher. */
void clf_launcher_describe(const clf_forward_work *work, const clf_forward_part *part,
                           const clf_weight_stack *weights, clf_launcher *launcher);

/* Two parts of that. */
void clf_describe_tiles(const clf_forward_work *work, const clf_forward_part *part,
                        clf_tc_forward *parameters);
void clf_describe_weights(const clf_problem *problem, const clf_weight_stack *stack,
                          const clf_config *config, clf_launcher *launcher);

/* The kernel's arguments, with x and y exchanged in backward-data. */
void clf_forward_tensors(const clf_problem *problem, const clf_operands *operands,
                         clf_buffer tensor[CLF_CONV_ROLES]);

/* Completes a copy of the launcher's parameters. Plans do not know their pointers, so misaligned
 * ones fall back to slower moves here. */
clf_status clf_launcher_aim(const clf_gpu *gpu, const clf_launcher *launcher, const clf_source *x,
                            const clf_buffer tensor[CLF_CONV_ROLES], clf_tc_forward *parameters);
