#include "doctor/report.h"

#include <stdarg.h>

void report(session *state, grade how, const char *remedy, const char *format, ...) {
    static const char *const labels[] = {"ok", "note", "PROBLEM"};
    char finding[4 * CLF_PATH_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(finding, sizeof finding, format, arguments);
    va_end(arguments);
    printf("%-9s", labels[how]);
    write_visible(stdout, finding);
    putchar('\n');
    if (remedy)
        printf("%9sremedy: %s\n", "", remedy);
    session_fail(state, how == PROBLEM ? EXIT_WRONG : 0);
}
