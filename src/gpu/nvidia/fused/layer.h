/* A fused convolution as Hopper's kernels see it: a plain pass, and an input that the kernel makes.
 */
#pragma once

#include "core/solver.h"
#include "gpu/nvidia/kernels/fused.h"
#include "gpu/nvidia/pass.h"

/* Returns why the kernel cannot do the whole problem, or NULL. */
const char *clf_fused_pass_of(const clf_problem *problem, clf_pass *pass);

/* CLF_TC_GATHER, CLF_TC_COPY or CLF_TC_TMA_ROWS. An input that suits one suits those before it. */
clf_tc_load clf_fused_best_load(const clf_problem *problem, const clf_pass *pass);

/* Whether slabs need more than loading. The problem may be of any kind. */
bool clf_fused_has_prologue(const clf_problem *problem);

/* Whether its activation needs the special function units. */
bool clf_fused_is_smooth(const clf_problem *problem);

/* All but `forward`, the partials and the pointers. */
clf_fused clf_fused_input_of(const clf_problem *problem, const clf_pass *pass);

/* With a run's tables. */
clf_prologue clf_aimed_prologue(const clf_problem *problem, const clf_operands *operands,
                                clf_prologue prologue);

/* Gives the kernel a run's whole input, after clf_launcher_aim(). */
void clf_fused_aim(const clf_problem *problem, const clf_operands *operands, clf_fused *k);
