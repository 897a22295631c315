/* Cliffless: neural-network convolution, and the operators around it, on CPUs and GPUs.
 *
 * Open a device, describe a convolution, create a plan, run it:
 *
 *     clf_device_open(NULL, &device);
 *     clf_plan_create(device, &conv, NULL, &plan);
 *     clf_plan_run(plan, &args);
 *
 * Conventions
 * - Every struct starts with `size`, which the caller sets to sizeof the struct. Structs only grow,
 *   and a zero field means the default, so initialise them with `{.size = sizeof ...}`.
 * - A function that fails returns a status and leaves a message for clf_last_error(). The library
 *   never exits, aborts or prints unasked.
 * - Devices and plans may be used from many threads at once.
 */
#ifndef CLIFFLESS_H
#define CLIFFLESS_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(CLF_BUILDING_SHARED) && !defined(_WIN32)
#define CLF_API __attribute__((visibility("default")))
#else
#define CLF_API
#endif

#define CLF_VERSION_MAJOR 0
#define CLF_VERSION_MINOR 1
#define CLF_VERSION_PATCH 0

/* The version of the library that is running, as "major.minor.patch". */
CLF_API const char *clf_version(void);

/* ---- Errors ---------------------------------------------------------------------------------- */

typedef enum clf_status {
    CLF_OK = 0,
    CLF_INVALID_ARGUMENT = 1, /* the request is wrong, and would be on any device */
    CLF_UNSUPPORTED = 2,      /* the request is valid, but nothing permitted can serve it */
    CLF_OUT_OF_MEMORY = 3,    /* on the host or on the device */
    CLF_UNAVAILABLE = 4,      /* the device, its driver or its back end is missing */
    CLF_DEVICE_ERROR = 5,     /* the driver reported a failure */
    CLF_IO_ERROR = 6
} clf_status;

CLF_API const char *clf_status_name(clf_status status);

/* Describes this thread's latest failure. Valid until the thread's next call into the library. */
CLF_API const char *clf_last_error(void);

/* Trouble that costs only speed, such as a database that cannot be written, is a warning. Warnings
 * go to `handler`, on any thread; it must not call the library. Without one they are dropped, or
 * logged if CLIFFLESS_LOG is set. */
typedef void (*clf_warning_handler)(void *user_data, const char *message);
CLF_API void clf_set_warning_handler(clf_warning_handler handler, void *user_data);

/* ---- Devices --------------------------------------------------------------------------------- */

typedef struct clf_device clf_device;

/* Must call task(task_data, i) once for each i in [0, count) and return when all are done. Tasks
 * never wait for one another, so any order and any number of threads will do. */
typedef void (*clf_parallel_for)(void *user_data, int32_t count,
                                 void (*task)(void *task_data, int32_t index), void *task_data);

typedef struct clf_device_desc {
    size_t size;
    /* "cpu", "cuda[:N]", "hip[:N]" or "opencl[:N]". Default: a CUDA GPU if any, else the CPU. */
    const char *name;
    /* CPU: how many threads to use. Default: what affinity and the cgroup quota allow. */
    int32_t threads;
    /* CPU: runs the work in place of the library's own pool. */
    clf_parallel_for parallel_for;
    void *parallel_for_data;
    /* GPU: the caller's CUcontext or cl_context. Default for CUDA: the current context if it is on
     * the GPU asked for, else that GPU's primary context, which the CUDA runtime uses too. */
    void *context;
} clf_device_desc;

/* `desc` may be NULL for all defaults. */
CLF_API clf_status clf_device_open(const clf_device_desc *desc, clf_device **device);

/* Destroy the device's plans first. NULL is allowed. */
CLF_API void clf_device_close(clf_device *device);

/* The strings live as long as the device. */
typedef struct clf_device_info {
    size_t size;
    const char *name;         /* as clf_device_desc.name takes it */
    const char *model;        /* as the maker calls it */
    const char *architecture; /* the instruction set in use: "avx2", "sm_90" */
    int32_t threads;          /* CPU threads, or GPU multiprocessors */
    int32_t solver_count;
    double peak_flops;       /* a rough float32 ceiling, in operations a second */
    double bytes_per_second; /* a rough memory ceiling */
} clf_device_info;

CLF_API clf_status clf_device_get_info(const clf_device *device, clf_device_info *info);

/* The stable name of solver `index` and of its family, or NULL past the last. */
CLF_API const char *clf_device_solver_name(const clf_device *device, int32_t index);
CLF_API const char *clf_device_solver_family(const clf_device *device, int32_t index);

/* The name of back end `index` ("cpu", "cuda", ...), built in or not, or NULL past the last. */
CLF_API const char *clf_backend_name(int32_t index);

/* Device memory, for programs that have none of their own. A buffer is a host pointer, a
 * CUdeviceptr or a cl_mem. Copies wait for earlier work on the default stream, and for themselves.
 */
CLF_API clf_status clf_buffer_create(clf_device *device, size_t bytes, void **buffer);
CLF_API void clf_buffer_destroy(clf_device *device, void *buffer);
CLF_API clf_status clf_buffer_write(clf_device *device, void *buffer, size_t offset,
                                    const void *host, size_t bytes);
CLF_API clf_status clf_buffer_read(clf_device *device, const void *buffer, size_t offset,
                                   void *host, size_t bytes);

/* Waits for the work queued on `stream` (NULL: the default one), and reports its failure. */
CLF_API clf_status clf_device_synchronize(clf_device *device, void *stream);

/* ---- Describing a convolution ---------------------------------------------------------------- */

typedef enum clf_dtype {
    CLF_FLOAT32 = 0,
    CLF_FLOAT16 = 1,
    CLF_BFLOAT16 = 2,
    CLF_INT64 = 3 /* only max pooling's indices have it */
} clf_dtype;

/* Sums are kept in float32 in every mode. docs/accuracy.md gives the error bounds. */
typedef enum clf_math {
    /* Every output is as a plain convolution would give it, to the bounds of docs/accuracy.md. */
    CLF_MATH_DEFAULT = 0,
    /* Only products of the actual operands. */
    CLF_MATH_STRICT = 1,
    /* float32 operands may be rounded to TF32. It counts as the default if NVIDIA_TF32_OVERRIDE was
     * 0 when the device opened, and for filter banks: layers with one input channel in a group, and
     * transposed ones with one output channel in a group. */
    CLF_MATH_TF32 = 2
} clf_math;

typedef enum clf_direction {
    CLF_FORWARD = 0,          /* x, w  -> y */
    CLF_BACKWARD_DATA = 1,    /* dy, w -> dx */
    CLF_BACKWARD_WEIGHTS = 2, /* x, dy -> dw */
    CLF_BACKWARD_BIAS = 3,    /* dy    -> one sum for each output channel */
    CLF_BACKWARD = 1          /* of the operators that have only one backward pass */
} clf_direction;

typedef enum clf_layout {
    CLF_LAYOUT_DEFAULT = 0, /* a tensor follows clf_conv_desc.layout, which is then NCHW */
    CLF_NCHW = 1,           /* dense, channels first, at any rank */
    CLF_NHWC = 2,           /* dense, channels last, at any rank */
    CLF_STRIDED = 3         /* as clf_tensor_desc.strides says */
} clf_layout;

typedef enum clf_activation {
    CLF_ACTIVATION_NONE = 0,
    CLF_RELU = 1,
    CLF_CLAMP = 2,
    CLF_SILU = 3,
    CLF_GELU = 4, /* the exact form, with erf */
    CLF_LEAKY_RELU = 5,
    /* x + amplitude * sin(frequency * x)^2, around a convolution's forward pass only */
    CLF_SNAKE = 6
} clf_activation;

/* What lies outside a convolution's input. Reflection does not repeat the border. */
typedef enum clf_padding { CLF_ZEROS = 0, CLF_REPLICATE = 1, CLF_REFLECT = 2 } clf_padding;

enum {
    CLF_CONV_TRANSPOSED = 1 << 0,
    CLF_CONV_BIAS = 1 << 1,
    CLF_CONV_RESIDUAL = 1 << 2,
    /* `alpha` counts as written, even when it is 0. */
    CLF_CONV_EXACT_ALPHA = 1 << 3,
    /* Tensors may be aligned to fewer than 16 bytes. Every plan is correct for those; with this
     * flag it is also chosen to be fast for them. */
    CLF_CONV_UNALIGNED = 1 << 4,
    /* The description is a matrix product, from clf_gemm_describe() or clf_conv_parse(). */
    CLF_CONV_GEMM = 1 << 5,

    /* Forward only. There is a `scale`, a `shift`, a `factor`, an `image_bias`. */
    CLF_CONV_SCALE = 1 << 6,
    CLF_CONV_SHIFT = 1 << 7,
    CLF_CONV_FACTOR = 1 << 8,
    CLF_CONV_IMAGE_BIAS = 1 << 9,
    /* The input's parts are joined along the first spatial axis, and not along channels. */
    CLF_CONV_JOIN_FRAMES = 1 << 10
};

#define CLF_MAX_RANK 3
#define CLF_MAX_PARTS 6

/* Whatever the layout, dimensions are listed as PyTorch lists them:
 *     x  batch, in_channels, input...
 *     y  batch, out_channels, output...
 *     w  out_channels, in_channels / groups, filter...
 *        (transposed: in_channels, out_channels / groups, filter...) */
typedef struct clf_tensor_desc {
    clf_layout layout;
    /* In elements. They may be negative, and 0 where the tensor is only read. */
    int64_t strides[2 + CLF_MAX_RANK];
} clf_tensor_desc;

/* A layer, and which of its passes to compute. Sizes always describe the layer's forward pass.
 * Convolution means cross-correlation, as in every framework. Arrays use their first `rank` items,
 * outermost axis first. */
typedef struct clf_conv_desc {
    size_t size;
    int32_t rank; /* spatial axes, 1 to 3; default 2 */
    uint32_t flags;
    int64_t batch; /* 0 is an empty batch */
    int64_t in_channels;
    int64_t out_channels;
    int64_t groups; /* default 1 */
    int64_t input[CLF_MAX_RANK];
    int64_t filter[CLF_MAX_RANK];
    int64_t stride[CLF_MAX_RANK];   /* default 1 */
    int64_t dilation[CLF_MAX_RANK]; /* default 1 */
    int64_t pad_before[CLF_MAX_RANK];
    int64_t pad_after[CLF_MAX_RANK];
    int64_t output_padding[CLF_MAX_RANK]; /* transposed only; below the stride or the dilation */

    clf_direction direction;
    clf_dtype dtype; /* of every tensor, the bias included */
    clf_math math;
    clf_layout layout;
    clf_tensor_desc x, w, y;  /* a gradient is laid out as the tensor it belongs to */
    clf_tensor_desc residual; /* shaped as the result, and by default laid out as it too */

    /* out = activation(alpha * sum + bias + residual_scale * residual + beta * out)
     * With beta 0, `out` is never read. The gradients of weights and bias take only alpha and
     * beta. */
    float alpha; /* default 1 */
    float beta;
    float residual_scale; /* default 1 */
    clf_activation activation;
    float clamp_min, clamp_max;
    float negative_slope; /* of CLF_LEAKY_RELU; default 0.01 */

    /* The rest is for the forward pass alone: see docs/fusion.md. The parts of the input are
     * joined, turned into input_activation(x * factor * scale + shift), upsampled, and then padded.
     * `input` and `in_channels` are the sizes once joined. All parts have x's layout or strides. */
    clf_activation input_activation; /* any but CLF_CLAMP */
    float input_negative_slope;
    clf_padding padding;
    int64_t parts[CLF_MAX_PARTS];   /* their channels or frames; all 0 for one tensor */
    int64_t upsample[CLF_MAX_RANK]; /* 2 repeats each pixel along that axis; default 1 */
    /* Unless 0, the run also writes `mean` and `inverse_deviation` of the result, in float32, as a
     * group norm with so many groups would. */
    int64_t statistics_groups;
    float epsilon;     /* of those; default 1e-5 */
    uint32_t reserved; /* 0 */
} clf_conv_desc;

/* The layer's spatial output size, in the first `rank` items. */
CLF_API clf_status clf_conv_output_size(const clf_conv_desc *conv, int64_t output[CLF_MAX_RANK]);

/* Twice the multiply-adds of the plain formula. */
CLF_API clf_status clf_conv_flops(const clf_conv_desc *conv, double *flops);

/* Problem strings, such as "n1,c320,64x64,k320,f3,p1,fp16": see docs/problems.md. Set conv->size
 * before parsing. CLF_CONV_TEXT_SIZE bytes hold any problem's string. */
#define CLF_CONV_TEXT_SIZE 1024
CLF_API clf_status clf_conv_parse(const char *text, clf_conv_desc *conv);
CLF_API clf_status clf_conv_format(const clf_conv_desc *conv, char *text, size_t capacity);

/* ---- Plans ----------------------------------------------------------------------------------- */

typedef struct clf_plan clf_plan;

enum {
    /* The weights will go through clf_plan_pack(), so their rearranging costs nothing. */
    CLF_PLAN_PACKED_WEIGHTS = 1 << 0,
    /* `max_workspace` counts as written, even when it is 0. */
    CLF_PLAN_LIMIT_WORKSPACE = 1 << 1,
    /* CLF_FIND_MEASURE and CLF_FIND_EXHAUSTIVE measure even a problem that has a record. */
    CLF_PLAN_RETUNE = 1 << 2
};

/* How a plan is chosen: see docs/tuning.md. What is measured is saved in the database. */
typedef enum clf_find_mode {
    CLF_FIND_DEFAULT = 0,     /* as CLIFFLESS_FIND says, else CLF_FIND_ESTIMATE */
    CLF_FIND_ESTIMATE = 1,    /* the database, else the best estimate; times nothing */
    CLF_FIND_MEASURE = 2,     /* the database, else a short search */
    CLF_FIND_EXHAUSTIVE = 3,  /* an earlier exhaustive search, else every candidate is timed */
    CLF_FIND_REPRODUCIBLE = 4 /* the best estimate alone, so every run has the same plan */
} clf_find_mode;

typedef struct clf_plan_options {
    size_t size;
    uint32_t flags;
    size_t max_workspace; /* bytes; default no limit */
    clf_find_mode find;
    /* Names of solvers or families, between commas: "a,b" permits only those, "-a,-b" all others.
     * A kind with no solver named is not restricted. Default: as CLIFFLESS_SOLVERS says. */
    const char *solvers;
    double find_seconds; /* the budget of a short search; default 10 runs of the winner, or 20 ms */
} clf_plan_options;

/* Chooses a solver and readies it. Asking again for the same problem is a cache look-up. `options`
 * may be NULL. */
CLF_API clf_status clf_plan_create(clf_device *device, const clf_conv_desc *conv,
                                   const clf_plan_options *options, clf_plan **plan);

/* NULL is allowed. */
CLF_API void clf_plan_destroy(clf_plan *plan);

CLF_API size_t clf_plan_workspace_size(const clf_plan *plan);

typedef enum clf_plan_source {
    CLF_SOURCE_ESTIMATE = 0,
    CLF_SOURCE_DATABASE = 1,
    CLF_SOURCE_MEASURED = 2
} clf_plan_source;

/* The strings live as long as the plan. */
typedef struct clf_plan_info {
    size_t size;
    const char *solver;
    const char *config; /* the solver's choices, for people */
    clf_plan_source source;
    double estimated_seconds;
} clf_plan_info;

CLF_API clf_status clf_plan_get_info(const clf_plan *plan, clf_plan_info *info);

/* For a plan made with CLF_PLAN_PACKED_WEIGHTS: rearranges `w` into `packed`, a buffer of the
 * caller's with clf_plan_packed_size() bytes, aligned to 16 bytes (64 is faster on a CPU). The
 * result serves this plan alone, and `w` is not needed afterwards. */
CLF_API size_t clf_plan_packed_size(const clf_plan *plan);
CLF_API clf_status clf_plan_pack(const clf_plan *plan, const void *w, size_t w_offset, void *packed,
                                 void *stream);

/* Each tensor is the address of its first element, or on OpenCL a cl_mem. Those that the plan's
 * direction and flags do not use are ignored. What is written must not overlap another tensor,
 * except that `out` may be the residual itself. A normalisation with one layout also runs in place:
 * `out` may be `x` in its forward pass, and `dy` in its backward pass. */
typedef struct clf_run_args {
    size_t size;
    const void *x;
    const void *w;
    const void *packed_w; /* in place of `w`, for a plan made with CLF_PLAN_PACKED_WEIGHTS */
    const void *dy;
    const void *bias;
    const void *residual;
    void *out;
    void *workspace; /* one for each run in flight; its contents do not matter */
    size_t workspace_bytes;
    void *stream; /* a CUstream or an in-order cl_command_queue; NULL is the default one */
    /* Bytes added to each address, which is how to reach the inside of a cl_mem. */
    size_t x_offset, w_offset, dy_offset, bias_offset, residual_offset, out_offset;

    /* Normalisation: see clf_norm_desc. */
    void *mean, *inverse_deviation;
    void *running_mean, *running_variance;
    void *dw, *dbias;
    size_t mean_offset, inverse_deviation_offset, running_mean_offset, running_variance_offset;
    size_t dw_offset, dbias_offset;
    double momentum; /* for CLF_NORM_UPDATE_RUNNING; it counts as written, even when it is 0 */
    /* Max pooling: see clf_resample_desc. */
    void *indices;
    size_t indices_offset;

    /* A fused convolution. All are dense, and but for the parts and the image bias, float32. */
    const void *more_x[CLF_MAX_PARTS - 1]; /* the parts after `x`, in its layout */
    const void *scale, *shift;             /* batch x in_channels */
    const void *factor;                    /* batch x input */
    const void *image_bias;                /* batch x out_channels; added beside the bias */
    /* For CLF_SNAKE before and after: a frequency for each channel, then an amplitude for each. */
    const void *input_snake, *snake;
    size_t more_x_offset[CLF_MAX_PARTS - 1], scale_offset, shift_offset, factor_offset;
    size_t image_bias_offset, input_snake_offset, snake_offset;
} clf_run_args;

/* On a GPU this queues the work and returns. It neither allocates nor synchronises, so a CUDA
 * graph can capture it. */
CLF_API clf_status clf_plan_run(const clf_plan *plan, const clf_run_args *args);

/* ---- One call -------------------------------------------------------------------------------- */

/* Lends workspace. `allocate` returns NULL when it cannot. On a GPU `release` is called while the
 * work is still queued on `stream`, so the memory may be reused only in that stream's order. */
typedef struct clf_allocator {
    size_t size;
    void *(*allocate)(void *user_data, size_t bytes, void *stream);
    void (*release)(void *user_data, void *buffer, void *stream);
    void *user_data;
} clf_allocator;

/* Plans, borrows workspace and runs, with raw weights. If the workspace cannot be had it moves to
 * the best plan that needs less, and now and then tries the better one again; with
 * CLF_FIND_REPRODUCIBLE it fails instead. `args->workspace` is ignored. `options` may be NULL, and
 * `allocator` too: the device's own then serves, and a run with workspace waits for the stream. */
CLF_API clf_status clf_conv_run(clf_device *device, const clf_conv_desc *conv,
                                const clf_plan_options *options, const clf_run_args *args,
                                const clf_allocator *allocator);

/* ---- Matrix products ------------------------------------------------------------------------- */

typedef enum clf_matrix_layout {
    CLF_BY_ROWS = 0,    /* dense, row after row, and one matrix of the batch after another */
    CLF_BY_COLUMNS = 1, /* the same, column after column */
    CLF_BY_STRIDES = 2
} clf_matrix_layout;

typedef struct clf_matrix_desc {
    clf_matrix_layout layout;
    /* With CLF_BY_STRIDES, in elements. They may be negative, and 0 in a and b. */
    int64_t row_stride, column_stride, batch_stride;
} clf_matrix_desc;

/* c = alpha * a b + beta * c for each product of a batch, on the CPU. a is m by k, b is k by n, and
 * c is m by n. With beta 0, c is never read. */
typedef struct clf_gemm_desc {
    size_t size;
    int64_t m, n, k; /* m may be 0 */
    int64_t batch;   /* default 1 */
    clf_matrix_desc a, b, c;
    clf_dtype dtype;
    clf_math math;
    float alpha; /* default 1 */
    float beta;
} clf_gemm_desc;

/* Writes the product as a description that every function with a `conv` takes, so that it can be
 * planned, tuned and tried like a layer. In a run, a is `x`, b is `w` and c is `out`. Set
 * conv->size first. */
CLF_API clf_status clf_gemm_describe(const clf_gemm_desc *gemm, clf_conv_desc *conv);

/* Multiplies in one call. A float32 product that needs no workspace, as small and skinny ones do,
 * runs at once, with no plan, lock or allocation. Others go through clf_conv_run(). c must not
 * overlap a or b. `allocator` may be NULL. */
CLF_API clf_status clf_gemm_run(clf_device *device, const clf_gemm_desc *gemm, const void *a,
                                const void *b, void *c, const clf_allocator *allocator);

/* ---- Normalisation --------------------------------------------------------------------------- */

/* Which elements share a mean and a variance. */
typedef enum clf_norm_method {
    CLF_GROUP_NORM = 0,    /* those of one image, in one group of channels */
    CLF_INSTANCE_NORM = 1, /* those of one image and channel */
    CLF_BATCH_NORM = 2,    /* those of one channel */
    CLF_RMS_NORM = 3       /* the channels of one pixel, whose mean is taken as 0; forward only */
} clf_norm_method;

enum {
    CLF_NORM_WEIGHT = 1 << 0, /* there is a `w`, in either direction */
    /* `epsilon` counts as written, even when it is 0. */
    CLF_NORM_EXACT_EPSILON = 1 << 1,
    /* Batch norm, in either direction: `running_mean` and `running_variance` are read in place of
     * the batch's own statistics. */
    CLF_NORM_INFERENCE = 1 << 2,

    /* Forward only. */
    CLF_NORM_BIAS = 1 << 3,
    CLF_NORM_RESIDUAL = 1 << 4,
    /* Writes `mean` and `inverse_deviation`, which the backward pass of training reads. In
     * inference they come from the running statistics. Not for RMS norm. */
    CLF_NORM_SAVE_STATISTICS = 1 << 5,
    /* Batch norm in training: running = (1 - momentum) * running + momentum * the batch's, for the
     * mean and the unbiased variance. An empty batch changes nothing. */
    CLF_NORM_UPDATE_RUNNING = 1 << 6,

    /* Backward only: the gradients to write, to `out`, `dw` and `dbias`. Default: CLF_NORM_DX. */
    CLF_NORM_DX = 1 << 7,
    CLF_NORM_DW = 1 << 8,
    CLF_NORM_DBIAS = 1 << 9,

    /* In group and instance norm, with statistics or tables: those are all that is written. */
    CLF_NORM_NO_OUTPUT = 1 << 10,
    /* RMS norm: the mean square is raised to `epsilon`, and not by it. */
    CLF_NORM_EPSILON_IS_FLOOR = 1 << 11,
    /* With CLF_NORM_NO_OUTPUT, in place of the statistics: writes the `scale` and `shift` that make
     * this norm a convolution's prologue, to `inverse_deviation` and `mean`. Each has one element
     * for each image and channel. */
    CLF_NORM_SAVE_TABLES = 1 << 12
};

/* y = activation((x - mean) * inverse_deviation * w + bias + residual)
 *
 * where inverse_deviation is 1 / sqrt(biased variance + epsilon). Tensors are dense. `w`, `bias`,
 * their gradients and the running statistics have one element for each channel. `mean` and
 * `inverse_deviation` have one for each image and group (or channel, in instance norm), and in
 * batch norm one for each channel. The backward pass reads `x`, `dy` and the statistics. */
typedef struct clf_norm_desc {
    size_t size;
    clf_norm_method method;
    uint32_t flags;
    int64_t batch; /* 0 is an empty batch */
    int64_t channels;
    int64_t groups; /* group norm only; default 1 */
    int64_t input[CLF_MAX_RANK];
    int32_t rank;            /* spatial axes, 1 to 3; default 2 */
    clf_direction direction; /* CLF_FORWARD or CLF_BACKWARD */
    clf_dtype dtype;         /* of x, y, the residual, dy and dx */
    /* Each is float32, or the same as `dtype`. */
    clf_dtype parameter_dtype;  /* of w, bias, their gradients and the running statistics */
    clf_dtype statistics_dtype; /* of mean and inverse_deviation */
    clf_layout layout;          /* of x and dx: CLF_NCHW, the default, or CLF_NHWC */
    clf_layout y_layout;        /* of y, dy and the residual; default `layout` */
    float epsilon;              /* default 1e-5 */
    clf_activation activation;  /* forward only */
    float clamp_min, clamp_max;
    float negative_slope; /* of CLF_LEAKY_RELU; default 0.01 */
} clf_norm_desc;

/* ---- Upsampling, pooling and padding --------------------------------------------------------- */

/* Each gives every channel a new spatial size, as PyTorch's operator of that name does. */
typedef enum clf_resample_method {
    /* Along each axis, output o is input min(floor(o * step), input - 1), in float32 arithmetic.
     * The step is 1 / scale if that is given, else input / output. */
    CLF_NEAREST = 0,
    CLF_NEAREST_EXACT = 1, /* the same with o + 0.5 */
    CLF_MAX_POOL = 2,      /* the window's last NaN, else its first maximum */
    CLF_PAD_CONSTANT = 3,  /* padding is forward only */
    CLF_PAD_REFLECT = 4,
    CLF_PAD_REPLICATE = 5
} clf_resample_method;

enum {
    /* Max pooling writes `indices`: int64, laid out as y, each the position of its maximum among
     * one channel's pixels. The backward pass always reads them. A window that lies wholly in the
     * padding gives -Inf, and the index -1. */
    CLF_RESAMPLE_INDICES = 1 << 0,
    /* Max pooling rounds the output's size up, as PyTorch's ceil_mode does. */
    CLF_RESAMPLE_CEIL = 1 << 1
};

/* Forward reads `x`, and backward reads `dy`. Both write `out`. Tensors are dense. Fields that the
 * method does not use must be 0. */
typedef struct clf_resample_desc {
    size_t size;
    clf_resample_method method;
    uint32_t flags;
    int64_t batch; /* 0 is an empty batch */
    int64_t channels;
    int64_t input[CLF_MAX_RANK];
    /* Nearest: either or both. */
    int64_t output[CLF_MAX_RANK]; /* default floor(input * scale) */
    double scale[CLF_MAX_RANK];
    /* Max pooling. */
    int64_t window[CLF_MAX_RANK];
    int64_t stride[CLF_MAX_RANK];   /* default the window */
    int64_t dilation[CLF_MAX_RANK]; /* default 1 */
    /* Max pooling and padding. Padding by a negative amount crops. */
    int64_t pad_before[CLF_MAX_RANK];
    int64_t pad_after[CLF_MAX_RANK];
    double value;            /* CLF_PAD_CONSTANT's */
    int32_t rank;            /* spatial axes, 1 to 3; default 2 */
    clf_direction direction; /* CLF_FORWARD or CLF_BACKWARD */
    clf_dtype dtype;
    clf_layout layout; /* of every tensor: CLF_NCHW, the default, or CLF_NHWC */
} clf_resample_desc;

/* ---- Any operation --------------------------------------------------------------------------- */

/* An operation of any kind. Set one pointer:
 *
 *     clf_op_plan(device, &(clf_op){sizeof(clf_op), .norm = &norm}, NULL, &plan); */
typedef struct clf_op {
    size_t size;
    const char *text; /* a problem string, which is parsed at each call */
    const clf_conv_desc *conv;
    const clf_gemm_desc *gemm;
    const clf_norm_desc *norm;
    const clf_resample_desc *resample;
} clf_op;

typedef enum clf_kind {
    CLF_KIND_CONV = 0,
    CLF_KIND_GEMM = 1,
    CLF_KIND_NORM = 2,
    CLF_KIND_RESAMPLE = 3
} clf_kind;

typedef struct clf_op_info {
    size_t size;
    clf_kind kind;
    clf_dtype dtype;
    clf_direction direction;
    int32_t rank;                 /* 0 for a matrix product */
    int64_t output[CLF_MAX_RANK]; /* the forward pass's spatial size */
    double flops;                 /* of the plain formula */
    double bytes;                 /* of every tensor, moved once */
} clf_op_info;

/* Both check the operation. CLF_CONV_TEXT_SIZE bytes hold any problem's string. */
CLF_API clf_status clf_op_get_info(const clf_op *op, clf_op_info *info);
CLF_API clf_status clf_op_format(const clf_op *op, char *text, size_t capacity);

/* As clf_plan_create() and clf_conv_run(). CLF_PLAN_PACKED_WEIGHTS means nothing to a normalisation
 * or a resampling. */
CLF_API clf_status clf_op_plan(clf_device *device, const clf_op *op,
                               const clf_plan_options *options, clf_plan **plan);
CLF_API clf_status clf_op_run(clf_device *device, const clf_op *op, const clf_plan_options *options,
                              const clf_run_args *args, const clf_allocator *allocator);

/* ---- Trying a plan --------------------------------------------------------------------------- */

typedef struct clf_trial {
    size_t size;
    double time_budget; /* set by the caller: seconds to spend on repeats; default 0.1 */
    double first_seconds;
    double seconds;     /* the median steady run */
    double error;       /* relative L2 distance from the double-precision reference */
    double error_bound; /* what the accuracy contract allows */
} clf_trial;

/* Runs the plan on random data in buffers of its own, times it, and compares the result (a spread
 * sample with the borders, when it is large) with the reference. The result is right when
 * `error <= error_bound`. The error is NaN if part of the output was left unwritten, and infinite
 * if a convolution was inexact on small integers. */
CLF_API clf_status clf_plan_try(const clf_plan *plan, clf_trial *trial);

/* ---- Seeing how a plan is chosen ------------------------------------------------------------- */

typedef struct clf_search clf_search;

/* Chooses as clf_plan_create() does on a cache miss, and keeps an account of every candidate. */
CLF_API clf_status clf_search_create(clf_device *device, const clf_conv_desc *conv,
                                     const clf_plan_options *options, clf_search **search);
CLF_API clf_status clf_op_search(clf_device *device, const clf_op *op,
                                 const clf_plan_options *options, clf_search **search);

/* Before its device is closed. NULL is allowed. */
CLF_API void clf_search_destroy(clf_search *search);

typedef struct clf_search_info {
    size_t size;
    int32_t entry_count;
    int32_t chosen;        /* an entry */
    int32_t estimate_pick; /* the entry that estimates alone would choose */
    int32_t timed;         /* candidates that this search launched */
    int32_t skipped;       /* candidates that it did not */
    clf_plan_source source;
    double seconds; /* that the choice took */
} clf_search_info;

CLF_API clf_status clf_search_get_info(const clf_search *search, clf_search_info *info);

typedef enum clf_verdict {
    CLF_VERDICT_CHOSEN = 0,
    CLF_VERDICT_LOST = 1,          /* measured, and slower */
    CLF_VERDICT_SKIPPED = 2,       /* never launched whole */
    CLF_VERDICT_FAILED = 3,        /* gave an error or a wrong result */
    CLF_VERDICT_EXCLUDED = 4,      /* by the workspace limit or the list of solvers */
    CLF_VERDICT_NOT_APPLICABLE = 5 /* stands for a solver that offered nothing */
} clf_verdict;

/* Permitted candidates come first, best estimate first. The strings live as long as the search. */
typedef struct clf_search_entry {
    size_t size;
    const char *solver;
    const char *family;
    const char *config;
    const char *reason; /* for the verdict, in words */
    clf_verdict verdict;
    int32_t runs; /* by this search */
    size_t workspace_bytes;
    double estimated_seconds;
    double measured_seconds; /* by this search or from the database; 0 if unknown */
    const char *description; /* the configuration in words */
} clf_search_entry;

CLF_API clf_status clf_search_get_entry(const clf_search *search, int32_t index,
                                        clf_search_entry *entry);

/* The plan of any entry that is a candidate, chosen or not. It may outlive the search. */
CLF_API clf_status clf_search_plan(const clf_search *search, int32_t index, clf_plan **plan);

/* ---- The tuning database --------------------------------------------------------------------- */

typedef enum clf_database_kind {
    CLF_DATABASE_USER = 0,  /* CLIFFLESS_DB, else in the user's cache folder */
    CLF_DATABASE_SYSTEM = 1 /* CLIFFLESS_SYSTEM_DB: only read */
} clf_database_kind;

/* The folder, which need not exist yet, or "" if there is none. */
#define CLF_PATH_SIZE 4096
CLF_API clf_status clf_database_path(clf_database_kind kind, char *path, size_t capacity);

/* The strings are printable ASCII, and live until the visitor returns. */
typedef struct clf_record_info {
    size_t size;
    const char *device;  /* model, architecture and threads */
    const char *problem; /* a problem string */
    const char *solver;
    const char *config; /* numbers between commas */
    int32_t solver_version;
    uint32_t flags; /* CLF_PLAN_PACKED_WEIGHTS, CLF_PLAN_LIMIT_WORKSPACE */
    clf_find_mode find;
    size_t max_workspace; /* with CLF_PLAN_LIMIT_WORKSPACE */
    size_t workspace_bytes;
    double seconds;
    int64_t written;     /* Unix time */
    const char *solvers; /* the list that the search was held to, or "" */
} clf_record_info;

typedef void (*clf_record_visitor)(void *user_data, const clf_record_info *record);

typedef struct clf_database_summary {
    size_t size;
    int64_t files;
    int64_t records;       /* in force, afterwards */
    int64_t superseded;    /* by a later record of the same thing */
    int64_t damaged_lines; /* these and skipped files are also named in warnings */
    int64_t skipped_files; /* unreadable, or of another format; they are left alone */
    int64_t added;         /* by merging */
    int64_t removed;       /* by pruning: stale or too old */
} clf_database_summary;

/* Below, a NULL `folder` is the user's database, and `summary` may be NULL. All are safe while
 * other processes tune. A folder that does not exist is empty. */

/* Checks every line, and shows `visitor`, unless NULL, each record in force. `folder` may also be
 * one file. */
CLF_API clf_status clf_database_list(const char *folder, clf_record_visitor visitor,
                                     void *user_data, clf_database_summary *summary);

/* Adds the records of `source`, a folder or one file, which must exist and is not changed. */
CLF_API clf_status clf_database_merge(const char *folder, const char *source,
                                      clf_database_summary *summary);

/* Rewrites the folder as one file without damaged lines and superseded records. It also drops
 * records older than `max_age_seconds`, unless that is 0, and those of `device`, unless NULL, whose
 * solver has changed or gone. */
CLF_API clf_status clf_database_prune(const char *folder, const clf_device *device,
                                      double max_age_seconds, clf_database_summary *summary);

#ifdef __cplusplus
}
#endif

#endif
