#include "commands/commands.h"
#include "system.h"
#include "workload/support.h"

#include <stdlib.h>

static int exec(const options *given) {
    char *drop_in = find_drop_in();
    if (!drop_in)
        complain("the cuDNN drop-in is missing from this installation; see 'cliffless doctor'");
    bool preloaded = drop_in && preload_library(drop_in);
    free(drop_in);
    if (given->stats)
        set_variable("CLIFFLESS_CUDNN_STATS", "1");
    if (given->no_forward)
        set_variable("CLIFFLESS_CUDNN_FORWARD", "0");
    return preloaded ? replace_program(given->arguments) : EXIT_WRONG;
}

const command exec_command = {
    .name = "exec",
    .operands = "-- COMMAND...",
    .summary = "Run a cuDNN program with its convolutions on Cliffless",
    .details =
        "The program needs no change, whatever its RPATH. What Cliffless does not serve goes\n"
        "to NVIDIA's cuDNN 9 if there is one. The exit status is the command's.\n",
    .groups = FOR_EXEC,
    .least_arguments = 1,
    .most_arguments = SIZE_MAX,
    .run = exec,
};
