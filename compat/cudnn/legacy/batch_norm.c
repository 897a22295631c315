/* Batch normalisation of dense tensors, channels first or last, with float32 parameters. */
#include "gpu/kernels.h"
#include "served.h"

enum { MOST_LANES = 16, LEAST_THREADS = 64, PACKS_PER_THREAD = 4, RESIDENT_BLOCKS = 2 };

typedef struct norm {
    const handle *session;
    clf_dtype dtype;
    norm_arguments arguments;
} norm;

static int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

/* `others` are the tensors that must be laid out as x; they and `parameters` may be NULL. */
static int describe(norm *result, const handle *session, int mode, int fused, const tensor *x_desc,
                    const tensor *const others[2], const tensor *parameters) {
    const shape *x = &x_desc->shape;
    *result = (norm){.session = session};
    REQUIRE(mode >= 0 && mode <= BATCHNORM_SPATIAL_PERSISTENT, "%d is not a batch-norm mode", mode);
    REQUIRE(x->rank == 4 || x->rank == 5, "x must have 4 or 5 dimensions");
    bool each_pixel = mode == BATCHNORM_PER_ACTIVATION;
    for (int i = 0; parameters && i < x->rank; i++)
        REQUIRE(parameters->shape.size[i] == (i == 1 || (i && each_pixel) ? x->size[i] : 1),
                "the parameters' sizes do not suit x and the mode");
    if (fused != BATCHNORM_OPS_BN)
        return pass_on("batch norm with a fused addition or activation");
    bool first = shape_is_dense(x, false), last = !each_pixel && shape_is_dense(x, true);
    bool typed = dtype_of(x->type, &result->dtype);
    for (int i = 0; i < 2; i++) {
        const shape *other = others[i] ? &others[i]->shape : x;
        REQUIRE(shape_same_sizes(other, x), "the tensors differ in size");
        first &= shape_is_dense(other, false);
        last &= shape_is_dense(other, true);
        typed &= other->type == x->type;
    }
    if (!typed || (parameters && parameters->shape.type != DATA_FLOAT))
        return pass_on("batch norm in this type");
    if ((!first && !last) || (parameters && !shape_is_dense(&parameters->shape, false)))
        return pass_on("batch norm in this layout");
    int64_t pixels = x->size[2] * x->size[3] * (x->rank == 5 ? x->size[4] : 1);
    int64_t channels = x->size[1] * (each_pixel ? pixels : 1);
    int64_t population = x->size[0] * (each_pixel ? 1 : pixels);
    if (population > INT32_MAX || channels > INT32_MAX)
        return pass_on("batch norm over more than 2^31 values for each channel");
    result->arguments.channels = (uint32_t)channels;
    result->arguments.inner = last || each_pixel ? 1 : (uint32_t)pixels;
    result->arguments.outer = (uint32_t)population / result->arguments.inner;
    return STATUS_SUCCESS;
}

/* Splits the channels' values only as far as it takes to fill the GPU. */
static gpu_grid arrange(norm *job, bool vectors) {
    norm_arguments *a = &job->arguments;
    int64_t width = vectors ? NORM_VECTOR : 1;
    int64_t columns = a->inner == 1 ? a->channels / width : a->channels;
    int64_t packs = a->inner == 1 ? a->outer : (int64_t)a->outer * a->inner / width;
    for (a->lanes = 1; a->inner == 1 && a->lanes < MOST_LANES && a->lanes < columns;)
        a->lanes *= 2;
    gpu_grid grid = {(unsigned)divide_up(columns, a->lanes), 1, LEAST_THREADS};
    int64_t wanted_threads = divide_up(packs * a->lanes, PACKS_PER_THREAD);
    while (grid.threads < NORM_MOST_THREADS && 2 * grid.threads <= wanted_threads)
        grid.threads *= 2;
    int64_t to_fill = RESIDENT_BLOCKS * job->session->on->multiprocessors / (grid.x ? grid.x : 1);
    int64_t worthwhile = wanted_threads / grid.threads;
    if (to_fill > 1 && worthwhile > 1)
        grid.y = (unsigned)(to_fill < worthwhile ? to_fill : worthwhile);
    return grid;
}

static bool sizes_allow_vectors(const norm_arguments *a) {
    return (a->inner == 1 ? a->channels : a->inner) % NORM_VECTOR == 0;
}

static size_t partial_bytes(const norm *job, gpu_grid grid) {
    return grid.y > 1 ? 2 * sizeof(float) * (grid.y + 1) * job->arguments.channels : 0;
}

/* Enough whether or not the pointers turn out to allow vectors. */
static size_t workspace_needed(norm job) {
    size_t scalar = partial_bytes(&job, arrange(&job, false));
    size_t vector = partial_bytes(&job, arrange(&job, sizes_allow_vectors(&job.arguments)));
    return scalar > vector ? scalar : vector;
}

static int launch(norm job, void *workspace) {
    norm_arguments *a = &job.arguments;
    uintptr_t addresses = (uintptr_t)a->x | (uintptr_t)a->dy | (uintptr_t)a->out;
    size_t pack_bytes = NORM_VECTOR * (job.dtype == CLF_FLOAT32 ? 4 : 2);
    bool vectors = sizes_allow_vectors(a) && addresses % pack_bytes == 0;
    gpu_grid grid = arrange(&job, vectors);
    int kernel = (a->operation == NORM_BACKWARD ? KERNEL_BACKWARD : 0) |
                 (a->inner == 1 ? KERNEL_CHANNELS_LAST : 0) | (vectors ? KERNEL_VECTORS : 0);
    a->partials = workspace;
    a->phases = a->operation == NORM_INFER ? NORM_APPLY
                : grid.y > 1               ? NORM_SUM
                                           : NORM_SUM | NORM_APPLY;
    TRY(gpu_launch(job.session->on, job.dtype, kernel, grid, a, job.session->stream));
    if (a->phases & NORM_APPLY)
        return STATUS_SUCCESS;
    a->phases = NORM_APPLY;
    return gpu_launch(job.session->on, job.dtype, kernel, grid, a, job.session->stream);
}

/* A backward pass without saved statistics computes them first. */
static int run(norm job, void *workspace) {
    const handle *session = job.session;
    norm_arguments *a = &job.arguments;
    bool recompute = a->operation == NORM_BACKWARD && !a->mean;
    size_t floats = recompute ? 2 * (size_t)a->channels : 0;
    size_t partials = workspace ? 0 : workspace_needed(job);
    void *borrowed;
    TRY(gpu_borrow(session->on, floats * sizeof(float) + partials, session->stream, &borrowed));
    if (partials)
        workspace = (float *)borrowed + floats;
    int status = STATUS_SUCCESS;
    if (recompute) {
        a->mean = borrowed;
        a->inverse_deviation = a->mean + a->channels;
        norm statistics = job;
        statistics.arguments.operation = NORM_TRAIN;
        statistics.arguments.out = NULL;
        status = launch(statistics, workspace);
    }
    if (status == STATUS_SUCCESS)
        status = launch(job, workspace);
    gpu_return(session->on, borrowed, session->stream);
    return status;
}

static int bind(norm *job, norm_operation operation, const float *alpha, const float *beta,
                const void *x, void *out, const float *scale, double epsilon) {
    REQUIRE(alpha && beta && x && out && scale, "alpha, beta, a tensor or the scale is NULL");
    REQUIRE(epsilon >= 0, "epsilon is negative");
    norm_arguments *a = &job->arguments;
    a->operation = operation;
    a->alpha = *alpha;
    a->beta = *beta;
    a->x = x;
    a->out = out;
    a->scale = scale;
    a->epsilon = (float)epsilon;
    return STATUS_SUCCESS;
}

/* The older calls, which take no workspace, give SIZE_MAX bytes at NULL. */
static int run_in(norm job, void *workspace, size_t bytes) {
    size_t needed = workspace_needed(job);
    REQUIRE(bytes == SIZE_MAX || (workspace ? bytes : 0) >= needed,
            "the workspace has %zu bytes, but %zu are needed", workspace ? bytes : 0, needed);
    REQUIRE((uintptr_t)workspace % 8 == 0, "the workspace is not aligned");
    return run(job, workspace);
}

int serve_BatchNormalizationForwardInference(const handle *session, int mode, const float *alpha,
                                             const float *beta, const tensor *x_desc, const void *x,
                                             const tensor *y_desc, void *y,
                                             const tensor *parameters, const float *scale,
                                             const float *bias, float *mean, float *variance,
                                             double epsilon) {
    norm job;
    TRY(describe(&job, session, mode, BATCHNORM_OPS_BN, x_desc, (const tensor *[]){y_desc, NULL},
                 parameters));
    TRY(bind(&job, NORM_INFER, alpha, beta, x, y, scale, epsilon));
    REQUIRE(bias && mean && variance, "the bias, mean or variance is NULL");
    job.arguments.bias = bias;
    job.arguments.running_mean = mean;
    job.arguments.running_variance = variance;
    return launch(job, NULL);
}

int serve_BatchNormalizationForwardTrainingEx(
    const handle *session, int mode, int fused, const float *alpha, const float *beta,
    const tensor *x_desc, const void *x, const tensor *y_desc, void *y, const tensor *parameters,
    const float *scale, const float *bias, double momentum, float *running_mean,
    float *running_variance, double epsilon, float *mean, float *inverse_deviation, void *workspace,
    size_t workspace_bytes) {
    norm job;
    TRY(describe(&job, session, mode, fused, x_desc, (const tensor *[]){y_desc, NULL}, parameters));
    TRY(bind(&job, NORM_TRAIN, alpha, beta, x, y, scale, epsilon));
    REQUIRE(bias, "the bias is NULL");
    REQUIRE(!running_mean == !running_variance && !mean == !inverse_deviation,
            "a mean and its variance must both be given, or neither");
    job.arguments.bias = bias;
    job.arguments.momentum = (float)momentum;
    job.arguments.running_mean = running_mean;
    job.arguments.running_variance = running_variance;
    job.arguments.mean = mean;
    job.arguments.inverse_deviation = inverse_deviation;
    return run_in(job, workspace, workspace_bytes);
}

int serve_BatchNormalizationForwardTraining(const handle *session, int mode, const float *alpha,
                                            const float *beta, const tensor *x_desc, const void *x,
                                            const tensor *y_desc, void *y, const tensor *parameters,
                                            const float *scale, const float *bias, double momentum,
                                            float *running_mean, float *running_variance,
                                            double epsilon, float *mean, float *inverse_deviation) {
    return serve_BatchNormalizationForwardTrainingEx(
        session, mode, BATCHNORM_OPS_BN, alpha, beta, x_desc, x, y_desc, y, parameters, scale, bias,
        momentum, running_mean, running_variance, epsilon, mean, inverse_deviation, NULL, SIZE_MAX);
}

int serve_BatchNormalizationBackwardEx(const handle *session, int mode, int fused,
                                       const float *alpha, const float *beta,
                                       const float *gradient_alpha, const float *gradient_beta,
                                       const tensor *x_desc, const void *x, const tensor *dy_desc,
                                       const void *dy, const tensor *dx_desc, void *dx,
                                       const tensor *parameters, const float *scale,
                                       float *scale_gradient, float *bias_gradient, double epsilon,
                                       float *mean, float *inverse_deviation, void *workspace,
                                       size_t workspace_bytes) {
    norm job;
    TRY(describe(&job, session, mode, fused, x_desc, (const tensor *[]){dy_desc, dx_desc},
                 parameters));
    TRY(bind(&job, NORM_BACKWARD, alpha, beta, x, dx, scale, epsilon));
    REQUIRE(gradient_alpha && gradient_beta && dy && scale_gradient && bias_gradient,
            "a gradient or one of its factors is NULL");
    REQUIRE(!mean == !inverse_deviation,
            "the saved mean and variance must both be given, or neither");
    job.arguments.dy = dy;
    job.arguments.gradient_alpha = *gradient_alpha;
    job.arguments.gradient_beta = *gradient_beta;
    job.arguments.scale_gradient = scale_gradient;
    job.arguments.bias_gradient = bias_gradient;
    job.arguments.mean = mean;
    job.arguments.inverse_deviation = inverse_deviation;
    return run_in(job, workspace, workspace_bytes);
}

int serve_BatchNormalizationBackward(const handle *session, int mode, const float *alpha,
                                     const float *beta, const float *gradient_alpha,
                                     const float *gradient_beta, const tensor *x_desc,
                                     const void *x, const tensor *dy_desc, const void *dy,
                                     const tensor *dx_desc, void *dx, const tensor *parameters,
                                     const float *scale, float *scale_gradient,
                                     float *bias_gradient, double epsilon, float *mean,
                                     float *inverse_deviation) {
    return serve_BatchNormalizationBackwardEx(
        session, mode, BATCHNORM_OPS_BN, alpha, beta, gradient_alpha, gradient_beta, x_desc, x,
        dy_desc, dy, dx_desc, dx, parameters, scale, scale_gradient, bias_gradient, epsilon, mean,
        inverse_deviation, NULL, SIZE_MAX);
}

static int answer_size(const handle *session, int mode, int fused, const tensor *x,
                       const tensor *const others[2], const tensor *parameters, size_t *bytes) {
    norm job;
    REQUIRE(bytes, "the place for the size is NULL");
    TRY(describe(&job, session, mode, fused, x, others, parameters));
    *bytes = workspace_needed(job);
    return STATUS_SUCCESS;
}

int serve_GetBatchNormalizationForwardTrainingExWorkspaceSize(const handle *session, int mode,
                                                              int fused, const tensor *x,
                                                              const tensor *y,
                                                              const tensor *parameters,
                                                              size_t *bytes) {
    return answer_size(session, mode, fused, x, (const tensor *[]){y, NULL}, parameters, bytes);
}

int serve_GetBatchNormalizationBackwardExWorkspaceSize(const handle *session, int mode, int fused,
                                                       const tensor *x, const tensor *dy,
                                                       const tensor *dx, const tensor *parameters,
                                                       size_t *bytes) {
    return answer_size(session, mode, fused, x, (const tensor *[]){dy, dx}, parameters, bytes);
}

int serve_GetBatchNormalizationTrainingExReserveSpaceSize(const handle *session, int mode,
                                                          int fused, const tensor *x,
                                                          size_t *bytes) {
    TRY(answer_size(session, mode, fused, x, (const tensor *[]){NULL, NULL}, NULL, bytes));
    *bytes = 0;
    return STATUS_SUCCESS;
}
