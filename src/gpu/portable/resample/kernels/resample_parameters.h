/* What the host tells the resampling kernels. Offsets and strides count elements. */

#define CLF_RESAMPLE_THREADS 256

/* The channels that a thread takes where they are not one pack. */
#define CLF_RESAMPLE_SCALARS 8

/* The values of clf_resample_method that kernels tell apart. */
enum { CLF_KERNEL_NEAREST, CLF_KERNEL_MAX_POOL = 2, CLF_KERNEL_CONSTANT, CLF_KERNEL_REFLECT };

typedef struct clf_resample_axis {
    clf_divisor stride;
    int in, out, window, dilation, pad;
    float step, inverse_step;
} clf_resample_axis;

typedef struct clf_resample_strides {
    clf_offset image, channel;
} clf_resample_strides;

/* A thread writes one pixel in a bunch of neighbouring channels. With channels first the batch is
 * one image. A launch takes whole rows, which run along the last axis. */
typedef struct clf_resample_parameters {
    clf_resample_strides read, written;
    clf_resample_axis axis[3];
    clf_divisor bunches; /* in a pixel with channels last, else 1 */
    clf_divisor size[3]; /* of what is written */
    unsigned first_row, count;
    unsigned channels, pixel_stride;
    unsigned value_bits;
    float shift;
    int method, dtype, channels_last, has_indices;
    int is_paired, unused; /* 16-bit pixels are written in twos, which `size` and `written` count */
} clf_resample_parameters;
