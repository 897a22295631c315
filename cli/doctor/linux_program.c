/* Asks the loader, through ldd, what a program would get with and without the drop-in. */
#include "doctor/report.h"
#include "system.h"

#include <string.h>

typedef struct loading {
    name_table cudnn; /* "NAME => PATH" of each cuDNN library */
    name_table missing_libraries, missing_functions;
} loading;

static void note_line(void *data, char *line) {
    loading *found = data;
    char *address = strstr(line, " (0x");
    if (address)
        *address = '\0';
    if (after_prefix(line, "undefined symbol: cudnn")) {
        char *name = line + strlen("undefined symbol: ");
        name[strcspn(name, ", \t")] = '\0';
        names_add(&found->missing_functions, name);
    } else if (after_prefix(line, "libcudnn") && strstr(line, " => ")) {
        names_add(&found->cudnn, line);
    } else if (strstr(line, " => not found")) {
        names_add(&found->missing_libraries, cut_field(&line, ' '));
    }
}

static void free_loading(loading *found) {
    names_free(&found->cudnn);
    names_free(&found->missing_libraries);
    names_free(&found->missing_functions);
}

/* Returns whether the drop-in can stand in for what the program links. */
static bool check_linking(session *state, const char *path, const loading *alone) {
    bool replaceable = false;
    for (size_t i = 0; i < alone->cudnn.count; i++) {
        const char *line = alone->cudnn.entries[i].text;
        bool front = after_prefix(line, DROP_IN_NAME " ") != NULL;
        replaceable |= front;
        if (front)
            report(state, strstr(line, "not found") ? NOTE : FINE,
                   strstr(line, "not found") ? "start it through 'cliffless exec --'" : NULL,
                   "started by itself, it loads %s", line);
        else if (after_prefix(line, "libcudnn.so."))
            report(state, PROBLEM, "use a build of the program for cuDNN 9",
                   "it needs another major version: %s", line);
        else
            report(state, NOTE, "link the program with -lcudnn alone",
                   "it links a part of NVIDIA's cuDNN directly, which bypasses the drop-in: %s",
                   line);
    }
    if (alone->cudnn.count == 0)
        report(state, NOTE,
               "name the library that does, such as PyTorch's "
               "site-packages/torch/lib/libtorch_cuda.so",
               "%s does not link cuDNN itself", path);
    return replaceable;
}

static void check_replacement(session *state, const char *path, const char *drop_in) {
    loading replaced = {0};
    if (!preload_library(drop_in) || !trace_loading(path, note_line, &replaced))
        report(state, PROBLEM, "install Cliffless again, in a plain folder",
               "%s cannot be preloaded", drop_in);
    else if (replaced.missing_functions.count == 0)
        report(
            state, FINE, NULL,
            "through 'cliffless exec' it loads %s, which has every cuDNN function that it imports",
            drop_in);
    for (size_t i = 0; i < replaced.missing_functions.count; i++)
        report(state, PROBLEM, "upgrade Cliffless, or run the program on NVIDIA's cuDNN",
               "it imports %s, which the drop-in lacks",
               replaced.missing_functions.entries[i].text);
    for (size_t i = 0; i < replaced.missing_libraries.count; i++)
        report(state, PROBLEM, "install it, or add its folder to LD_LIBRARY_PATH",
               "it needs %s, which was not found", replaced.missing_libraries.entries[i].text);
    free_loading(&replaced);
}

void check_linux_program(session *state, const char *path, const char *drop_in) {
    loading alone = {0};
    if (!trace_loading(path, note_line, &alone))
        report(state, PROBLEM,
               "name the program or library that links cuDNN, not a script; ldd must be installed",
               "%s is not a dynamically linked program or library", path);
    else if (check_linking(state, path, &alone) && drop_in)
        check_replacement(state, path, drop_in);
    free_loading(&alone);
}
