/* Hands a call to NVIDIA's cuDNN, with each of this library's objects replaced by its twin there.
 * A failure of any step is left in call_status(). */
#pragma once

#include "backend/backend.h"
#include "forward/locate.h"

/* The real function of the call in progress, or NULL after refusing the call. */
any_function forward_begin(void);

void *forward_argument(void *token, object_kind kind, int position);

/* Keeps the real library's message with its status. */
int forward_result(int status);

/* Copies what the real function wrote into a descriptor's twin. */
int forward_read_back(void *token, int status);

void forward_destroy_twin(object *held);

/* Backend descriptors that the real library has taken over. */
int forward_finalize(descriptor *target);
int forward_set_attribute(descriptor *target, const attribute *given);
int forward_get_attribute(descriptor *owner, const query *asked);
