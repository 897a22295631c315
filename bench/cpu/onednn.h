/* One problem in oneDNN, in the layouts that oneDNN prefers. */
#pragma once

#include "cliffless.h"

#include <stdbool.h>

/* The roles of a layer's tensors, whichever of them are gradients. */
enum { TENSOR_X, TENSOR_W, TENSOR_Y, TENSORS };

static inline int written_tensor(const clf_conv_desc *conv) {
    return conv->direction == CLF_FORWARD         ? TENSOR_Y
           : conv->direction == CLF_BACKWARD_DATA ? TENSOR_X
                                                  : TENSOR_W;
}

typedef struct peer peer;

/* Restarts the program with OMP_PROC_BIND, unless that is set. Until peer_start(), the caller may
 * still use every processor, and so may the threads that it starts. */
void peer_bind_threads(char **argv);

/* Returns its version. */
const char *peer_start(int threads);

/* NULL if oneDNN cannot do it. */
peer *peer_create(const clf_conv_desc *conv);
void peer_destroy(peer *p);

const char *peer_kernel(const peer *p);
size_t peer_tensor_bytes(const peer *p, int tensor);
size_t peer_scratch_bytes(const peer *p);

/* Copies a tensor between a dense layout and oneDNN's own. */
void peer_reorder(const peer *p, int tensor, clf_layout layout, void *dense, void *own,
                  bool to_own);

void peer_run(const peer *p, void *const tensor[TENSORS], void *scratch);
