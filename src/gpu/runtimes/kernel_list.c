#include "gpu/runtimes/kernel_list.h"

#include "base/memory.h"

#include <stdio.h>
#include <string.h>

static void destroy(const clf_kernel_list *list, clf_gpu_kernel *kernel) {
    list->release(kernel);
    clf_lock_destroy(&kernel->lock);
    clf_free(kernel);
}

static clf_status find_or_build(clf_kernel_list *list, clf_gpu *gpu, const char *module,
                                const char *name, clf_gpu_kernel **found) {
    for (*found = list->first; *found; *found = (*found)->next)
        if (strcmp((*found)->module, module) == 0)
            return CLF_OK;
    clf_gpu_kernel *kernel = clf_allocate_zeroed(sizeof *kernel);
    if (!kernel)
        return CLF_OUT_OF_MEMORY;
    snprintf(kernel->module, sizeof kernel->module, "%s", module);
    clf_lock_init(&kernel->lock);
    clf_status status = list->build(gpu, name, kernel);
    if (status != CLF_OK) {
        destroy(list, kernel);
        return status;
    }
    kernel->next = list->first;
    *found = list->first = kernel;
    return CLF_OK;
}

clf_status clf_kernel_list_get(clf_kernel_list *list, clf_gpu *gpu, const char *module,
                               const char *name, clf_gpu_kernel **kernel) {
    clf_lock_acquire(&list->lock);
    clf_status status = find_or_build(list, gpu, module, name, kernel);
    clf_lock_release(&list->lock);
    return status;
}

void clf_kernel_list_close(clf_kernel_list *list) {
    while (list->first) {
        clf_gpu_kernel *kernel = list->first;
        list->first = kernel->next;
        destroy(list, kernel);
    }
    clf_lock_destroy(&list->lock);
}
