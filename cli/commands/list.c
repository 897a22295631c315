#include "commands/commands.h"
#include "output.h"
#include "session.h"

static int list(const options *given) {
    session state;
    session_read(&state, given);
    for (size_t i = 0; i < state.work.count; i++) {
        const workload_problem *problem = &state.work.problems[i];
        if (given->json) {
            json_open(NULL, '{');
            json_text("problem", problem->text);
            json_integer("count", problem->count);
            json_close('}');
        } else if (problem->count > 1) {
            printf("%-*s  # %ld times\n", state.problem_width, problem->text, problem->count);
        } else {
            puts(problem->text);
        }
    }
    return session_close(&state);
}

const command list_command = {
    .name = "list",
    .operands = "PROBLEM...",
    .summary = "Print the distinct problems that the arguments hold, without running them",
    .groups = FOR_JSON | FOR_PROBLEMS | FOR_SHARDS,
    .least_arguments = 1,
    .most_arguments = SIZE_MAX,
    .run = list,
};
