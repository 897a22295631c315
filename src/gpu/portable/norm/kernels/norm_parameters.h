/* What the host tells the normalisation kernels. Offsets and strides count elements. */

#define CLF_NORM_THREADS 256

/* Of `normalise`: the blocks that a multiprocessor holds, and the packs that a thread loads at
 * once. */
#define CLF_NORM_RESIDENT(channels_last, backward, pack)                                           \
    ((channels_last) && (pack) == 8 ? 2 : (channels_last) || (backward) ? 3 : 4)
#define CLF_NORM_IN_FLIGHT(pack) ((pack) == 1 ? 8 : 4)

/* Only whole flat planes, in one launch, make a tile of more channels than there are threads. */
#define CLF_NORM_WIDEST_TILE(channels_in_pack) ((channels_in_pack) > 1 ? 512 : CLF_NORM_THREADS)

/* What both kernels know of the problem. */
typedef struct clf_norm_formula {
    clf_finishing finishing; /* of which the activation, the two flags and the type count */
    float epsilon, floor;    /* one is added to a variance, which is then raised to the other */
    int has_weight, parameter_dtype;
} clf_norm_formula;

/* The steps that one launch of `normalise` takes, in this order. */
enum {
    CLF_NORM_STEP_SUM = 1,        /* sums its share of each channel; alone, into the workspace */
    CLF_NORM_STEP_COLLAPSE = 2,   /* merges each channel's partial sums into one */
    CLF_NORM_STEP_GRADIENTS = 4,  /* merges them over the images too, into dw and dbias */
    CLF_NORM_STEP_STATISTICS = 8, /* merges them for each set of channels */
    CLF_NORM_STEP_APPLY = 16
};

/* A block's threads as `count` interleaved teams of `size`. */
typedef struct clf_norm_teams {
    clf_divisor count;
    unsigned size;
} clf_norm_teams;

/* A set is `members` neighbouring channels of an image, which share their statistics; batch norm
 * has one image. In an image a channel has `runs` of `run_length` neighbouring values. A block
 * takes a tile of channels, and one part of each: the same piece of each run in a bundle of runs.
 * Partial sums lie in the workspace as [image][part][channel].
 *
 * A flat batch norm treats small planes, which packs would straddle, as channels last: each of an
 * image's values is a channel, and each plane a set, which has the parameters. */
typedef struct clf_norm_parameters {
    clf_offset image_stride, run_stride, runs, run_length;
    clf_offset partials_in, partials_out;
    clf_norm_formula formula;
    clf_divisor pieces, tiles, bundles; /* the digits of a block's number, lowest first */
    clf_divisor slots;                  /* the most packs that a piece touches */
    clf_divisor members;
    clf_divisor neighbours; /* `lanes` with channels last, else `depth` */
    clf_norm_teams set_teams, channel_teams;
    unsigned lanes,
        depth; /* `depth` threads share a channel, or with channels last a pack of them */
    unsigned images, channels, sets, tile_channels, piece_length, bundle_runs;
    unsigned parts; /* that the workspace holds */
    unsigned last_block;
    unsigned steps;
    int is_flat, has_output;
    int statistics_dtype;
    int inference, saves_statistics, saves_tables, updates_running, writes_dw, writes_dbias;
    float population, unbias, momentum;
} clf_norm_parameters;

/* A block of `rms_norm` takes `lanes` pixels, or with channels first as many packs of pixels, and
 * `depth` threads share the channels of each. With channels last the batch is one image. */
typedef struct clf_rms_parameters {
    clf_offset pixels;
    clf_norm_formula formula;
    clf_divisor tiles;      /* in an image */
    clf_divisor neighbours; /* `depth` with channels last, else `lanes` */
    unsigned lanes, depth, channels;
    float inverse_channels;
} clf_rms_parameters;
