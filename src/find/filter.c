#include "find/filter.h"

#include "base/log.h"

#include <stdio.h>
#include <string.h>

#define SEPARATORS ", \t"

static bool spells(const char *name, const char *word, size_t length) {
    return name && strlen(name) == length && memcmp(name, word, length) == 0;
}

static uint64_t solvers_called(const clf_device *device, const char *word, size_t length) {
    uint64_t found = 0;
    for (int i = 0; i < CLF_MOST_SOLVERS && device->solvers[i]; i++)
        if (spells(device->solvers[i]->name, word, length) ||
            spells(device->solvers[i]->family, word, length))
            found |= (uint64_t)1 << i;
    return found;
}

clf_status clf_filter_parse(const clf_device *device, const char *list, const char *source,
                            bool forgiving, clf_filter *filter) {
    *filter = (clf_filter){0};
    if (strlen(list) >= CLF_FILTER_SIZE)
        return clf_fail(CLF_INVALID_ARGUMENT, "%s is longer than %d characters", source,
                        CLF_FILTER_SIZE - 1);
    uint64_t forced = 0;
    for (size_t length = 0; list += length, *(list += strspn(list, SEPARATORS));) {
        length = strcspn(list, SEPARATORS);
        bool off = *list == '-';
        uint64_t called = solvers_called(device, list + off, length - off);
        if (!called) {
            clf_set_message("%s names '%.*s', which is no solver or family on %s", source,
                            (int)(length - off), list + off, device->name);
            if (!forgiving)
                return CLF_INVALID_ARGUMENT;
            clf_warn("%s", clf_message());
            continue;
        }
        *(off ? &filter->banned : &forced) |= called;
        size_t used = strlen(filter->text);
        snprintf(filter->text + used, CLF_FILTER_SIZE - used, "%s%.*s", used ? "," : "",
                 (int)length, list);
    }
    filter->excluded = filter->banned | (forced ? ~forced : 0);
    return CLF_OK;
}
