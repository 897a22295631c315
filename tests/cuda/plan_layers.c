/* Plans each layer of a file in three directions, on a driver that runs nothing, and holds
 * the workspace to 64 MiB or twice the weights. Words after the file's name join each layer's. */
#include "cliffless.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

static bool is_modest(const clf_conv_desc *conv, size_t workspace) {
    int64_t bytes = conv->in_channels / conv->groups * conv->out_channels;
    for (int axis = 0; axis < conv->rank; axis++)
        bytes *= conv->filter[axis];
    bytes *= conv->dtype == CLF_FLOAT32 ? 4 : 2;
    size_t aligning = 128;
    return workspace <= (64 << 20) + aligning || workspace <= 2 * (size_t)bytes + aligning;
}

static int plan_line(clf_device *device, const char *layer, const char *words) {
    char line[CLF_CONV_TEXT_SIZE];
    snprintf(line, sizeof line, "%s%s", layer, words);
    clf_conv_desc conv = {.size = sizeof conv};
    clf_plan_options options = {.size = sizeof options, .find = CLF_FIND_REPRODUCIBLE};
    clf_status status = clf_conv_parse(line, &conv);
    for (; status == CLF_OK && conv.direction <= CLF_BACKWARD_WEIGHTS; conv.direction++) {
        clf_plan *plan;
        status = clf_plan_create(device, &conv, &options, &plan);
        size_t workspace = status == CLF_OK ? clf_plan_workspace_size(plan) : 0;
        clf_plan_destroy(plan);
        if (!is_modest(&conv, workspace))
            return printf("%s: direction %d takes %zu bytes\n", line, conv.direction, workspace), 0;
    }
    if (status != CLF_OK)
        printf("%s: %s\n", line, clf_last_error());
    return status == CLF_OK;
}

int main(int argc, char **argv) {
    clf_device *device;
    clf_device_desc desc = {.size = sizeof desc, .name = "cuda"};
    if (clf_device_open(&desc, &device) != CLF_OK)
        return puts(clf_last_error()), EXIT_FAILURE;
    FILE *file = argc >= 2 ? fopen(argv[1], "r") : NULL;
    int count = 0, planned = 0;
    for (char line[256]; file && fscanf(file, " %255[^\n]", line) == 1;) {
        count += line[0] != '#';
        planned += line[0] != '#' && plan_line(device, line, argc > 2 ? argv[2] : "");
    }
    printf("%d of %d layers have their plans\n", planned, count);
    if (file)
        fclose(file);
    clf_device_close(device);
    return count > 0 && planned == count ? EXIT_SUCCESS : EXIT_FAILURE;
}
