/* What the hosts of kernels/band.h share: the order of bands, and how panels are filled. */
#pragma once

#include "gpu/nvidia/kernels/band.h"
#include "gpu/nvidia/tensor_map.h"

#define CLF_COSTS clf_band_costs
#define CLF_COSTS_FILE "gpu/nvidia/bands/bands.costs"
#include "core/cost_table.h"

/* The values of a configuration. */
enum {
    CLF_BAND_FILTERS,
    CLF_BAND_WIDTH,
    CLF_BAND_HEIGHT, /* 0 for one run each */
    CLF_BAND_PLANES,
    CLF_BAND_PANELS, /* of x, in a tile of the weight gradient */
    CLF_BAND_COPIES
};

/* NULL if the filter and the tensors suit these kernels. */
const char *clf_why_not_bands(const clf_gpu *gpu, const clf_problem *problem);

bool clf_bands_have_planes(const clf_problem *problem);

/* How many groups share a bundle that has room for so many channels and filters. */
int64_t clf_bundle_groups(const clf_problem *problem, int64_t channels, int64_t filters);

/* For positions of this size in each image. False if they are too many. */
bool clf_band_order_init(clf_band_order *order, int64_t batch, const int64_t size[CLF_AXES],
                         const clf_config *config, int64_t takers);

/* The rows and the bands of the busiest taker. */
int64_t clf_most_rows(const clf_band_order *order);
double clf_most_bands(const clf_band_order *order);

/* `start` is the column at which runs of memory are taken to begin. */
clf_band_tensor clf_band_tensor_of(const clf_problem *problem, clf_role role, int64_t bundle_groups,
                                   int64_t start);

/* The panels of x, whose first tap across is `pad` before a position. With planes, their lines
 * start a margin before column `start`. The caller sets the outer axes' first pixels and steps. */
clf_band_input clf_haloed_panels(const clf_problem *problem, int64_t bundle_groups, int32_t width,
                                 int32_t stride, int32_t pad, int32_t start);

/* Those of dy, as wgmma's second operand, in a ring of so many. */
clf_band_input clf_plain_panels(const clf_problem *problem, int64_t bundle_groups, int32_t width,
                                int32_t ring);

/* Fills the map, or falls back to narrower moves. */
clf_status clf_fit_panels_to_pointer(const clf_gpu *gpu, int64_t batch, bool has_planes,
                                     clf_buffer buffer, clf_band_input *in);

/* Calls `offer_one` for each width, with a few heights, and offers each width's best. */
typedef bool clf_band_estimate(const clf_gpu *gpu, const clf_problem *problem,
                               clf_candidate *candidate);
void clf_offer_bands(const clf_gpu *gpu, const clf_problem *problem, clf_config config,
                     const int64_t size[CLF_AXES], clf_band_estimate *estimate,
                     clf_candidates *candidates);

/* Words come through the level 1 cache, which gets what shared memory leaves. */
int64_t clf_room_for_panels(const clf_gpu *gpu, const clf_band_input *in);

/* Through all groups, or 0 if they do not follow one another. */
int64_t clf_channel_stride(const clf_problem *problem, const clf_strides *strides, int64_t members);

/* What a panel costs, in cycles: of its loading warp, and of the multiprocessor's way to memory. */
typedef struct clf_panel_cost {
    double warp, path;
} clf_panel_cost;

clf_panel_cost clf_panel_cost_of(const clf_gpu *gpu, const clf_band_input *in,
                                 const clf_band_order *order, bool has_planes);

double clf_band_bytes(const clf_problem *problem, const clf_band_tensor *tensor);

/* The share of bands that miss their neighbours in the cache. Those that are dealt out do not. */
double clf_share_apart(const clf_gpu *gpu, const clf_problem *problem, const clf_config *config);

/* The bytes that memory gives for an input, which may be read more than once. */
double clf_band_traffic(const clf_gpu *gpu, const clf_problem *problem, const clf_band_input *in,
                        const clf_band_order *order, const clf_config *config, int64_t depth_taps);
