/* Python calls the package's C through ctypes, with numbers, strings and opaque pointers. */
#ifndef CLF_PYTHON_GLUE_H
#define CLF_PYTHON_GLUE_H

#include "cliffless.h"

CLF_API int clf_python_has_cuda(void);

/* `torch_parallel_for` is the function of that name in PyTorch's stable C interface, or NULL. */
CLF_API clf_status clf_python_open(const char *name, int32_t threads, void *torch_parallel_for,
                                   clf_device **device);
CLF_API const char *clf_python_model(const clf_device *device);
CLF_API const char *clf_python_architecture(const clf_device *device);
CLF_API double clf_python_bytes_per_second(const clf_device *device);

CLF_API clf_status clf_python_format(const char *problem, char *text, size_t capacity);
CLF_API clf_status clf_python_output_size(const char *problem, int64_t output[CLF_MAX_RANK]);

CLF_API clf_status clf_python_plan(clf_device *device, const char *problem, clf_find_mode find,
                                   int packed, clf_plan **plan);
CLF_API const char *clf_python_solver(const clf_plan *plan);
CLF_API double clf_python_estimate(const clf_plan *plan);
CLF_API clf_status clf_python_time(const clf_plan *plan, double *seconds);
CLF_API clf_status clf_python_run(const clf_plan *plan, const void *x, const void *w,
                                  const void *dy, const void *bias, void *out, void *workspace,
                                  void *stream);
CLF_API clf_status clf_python_run_once(clf_device *device, const char *problem, const void *x,
                                       const void *w, const void *bias, void *out);

/* Reads what a DLPack capsule points to. `sizes` and `strides` hold CLF_PYTHON_MOST_DIMENSIONS.
 * Gives the number of dimensions, or -1 if it is of a later major version or has too many. */
enum { CLF_PYTHON_MOST_DIMENSIONS = 64 };
CLF_API int32_t clf_python_read_dlpack(const void *exported, int is_versioned, void **address,
                                       int64_t *sizes, int64_t *strides, const char **dtype,
                                       int *is_writable);

#endif
