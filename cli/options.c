#include "options.h"

#include "option_table.h"
#include "workload/driver_command.h"

#include <stdlib.h>
#include <string.h>

static void print_help(const command *chosen) {
    printf("Usage: cliffless %s [OPTION...] %s\n\n%s.\n", chosen->name, chosen->operands,
           chosen->summary);
    if (chosen->details)
        printf("\n%s", chosen->details);
    if (chosen->groups & FOR_PROBLEMS)
        puts(
            "\nProblems are given as any of these:\n"
            "  n1,c64,56x56,k64,f3,p1    batch, channels, size, output channels, filter, padding;\n"
            "                            also s2 d2 g4 transposed fp16 nhwc bwd-data bias relu\n"
            "  gemm,m256,n2,k256         a matrix product, on the CPU; also batch8 b=columns\n"
            "  'MIOpenDriver conv ...'   a MIOpenDriver command, or a find-db key\n"
            "  FILE                      lines of those, a MIOpen log or a find-db; - is stdin");
    puts("\nOptions:");
    for (const option *known = option_table; known->name; known++) {
        if (!(known->group & chosen->groups))
            continue;
        int width = printf("  --%s %s", known->name, known->value ? known->value : "");
        printf("%s%*s%s\n", width < 27 ? "" : "\n", width < 27 ? 28 - width : 28, "", known->help);
    }
    puts("  -h, --help                print this help");
}

static const option *find_option(const command *chosen, const char *word) {
    size_t length = strcspn(word, "=");
    for (const option *known = option_table; known->name && word[1] == '-'; known++)
        if ((known->group & chosen->groups) && strlen(known->name) + 2 == length &&
            strncmp(word + 2, known->name, length - 2) == 0)
            return known;
    complain("%s has no option '%.60s'; see 'cliffless %s --help'", chosen->name, word,
             chosen->name);
    return NULL;
}

/* Returns how many words the option took, 0 for an error. */
static int read_option(const command *chosen, int count, char **words, options *given) {
    const option *known = find_option(chosen, words[0]);
    if (!known)
        return 0;
    const char *equals = strchr(words[0], '=');
    const char *value = equals ? equals + 1 : known->value && count > 1 ? words[1] : NULL;
    if (!known->value && value)
        complain("--%s takes no value", known->name);
    else if (known->value && (!value || !*value || after_prefix(value, "--")))
        complain("--%s needs a value: %s", known->name, known->value);
    else if (!apply_option(known, value, given))
        complain("--%s cannot be '%.60s'; it takes %s: %s", known->name, value, known->value,
                 known->help);
    else
        return value && !equals ? 2 : 1;
    return 0;
}

static void add_argument(options *given, int count, char **words) {
    size_t capacity = 1, length = 0;
    for (int i = 0; i < count; i++)
        capacity += strlen(words[i]) + 1;
    char *joined = allocate(capacity, 1);
    for (int i = 0; i < count; i++)
        length += (size_t)snprintf(joined + length, capacity - length, i ? " %s" : "%s", words[i]);
    given->arguments[given->argument_count++] = joined;
}

enum { CARRY_ON = -1 };

static int read_words(const command *chosen, int count, char **words, options *given) {
    bool options_ended = false;
    for (int used; count > 0; count -= used, words += used) {
        used = 1;
        if (options_ended || words[0][0] != '-' || !words[0][1]) {
            int joined = chosen->groups & FOR_PROBLEMS ? driver_command_words(count, words) : 0;
            used = joined ? joined : 1;
            add_argument(given, used, words);
            options_ended |= (chosen->groups & FOR_EXEC) != 0;
        } else if (strcmp(words[0], "--") == 0) {
            options_ended = true;
        } else if (strcmp(words[0], "--help") == 0 || strcmp(words[0], "-h") == 0) {
            print_help(chosen);
            return EXIT_SUCCESS;
        } else if ((used = read_option(chosen, count, words, given)) == 0) {
            return EXIT_USAGE;
        }
    }
    if (given->argument_count < chosen->least_arguments)
        complain("%s needs %s; see 'cliffless %s --help'", chosen->name, chosen->operands,
                 chosen->name);
    else if (given->argument_count > chosen->most_arguments)
        complain("%s did not expect '%.60s'; see 'cliffless %s --help'", chosen->name,
                 given->arguments[chosen->most_arguments], chosen->name);
    else
        return CARRY_ON;
    return EXIT_USAGE;
}

int dispatch(const command *chosen, int count, char **words) {
    options given = {.device = {.size = sizeof given.device},
                     .plan = {.size = sizeof given.plan, .flags = CLF_PLAN_PACKED_WEIGHTS},
                     .tolerance = 0.2,
                     .shard_count = 1,
                     .arguments = allocate((size_t)count + 1, sizeof(char *))};
    int status = read_words(chosen, count, words, &given);
    if (status == CARRY_ON)
        status = chosen->run(&given);
    for (size_t i = 0; i < given.argument_count; i++)
        free(given.arguments[i]);
    free((void *)given.arguments);
    return status;
}
