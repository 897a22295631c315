#include "system/system.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { MOST_CLIENTS = 16 };

const char *setting(const char *name) { return getenv(name); }

/* The environment points into this, so one byte changes it later without a race on `environ`. */
static char attention_setting[] = ATTENTION_SWITCH "=1";

void steer_attention_away(void) {
    static char mark[] = STEERED_MARK "=1";
    putenv(attention_setting);
    putenv(mark);
}

void steer_attention_back(void) { attention_setting[sizeof attention_setting - 2] = '0'; }

bool is_regular_file(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

void *library_open(const char *path) { return dlopen(path, RTLD_LAZY | RTLD_LOCAL); }

const char *library_error(void) { return dlerror(); }

any_function library_function(void *library, const char *name) {
    return (any_function)dlsym(library, name);
}

/* The folders that the loader would search for this object: RPATH, LD_LIBRARY_PATH, the system's.
 */
static bool try_search_path(const char *name, folder_test *accept) {
    void *library = dlopen(*name ? name : NULL, RTLD_LAZY | RTLD_NOLOAD);
    Dl_serinfo sizes, *paths = NULL;
    if (library && dlinfo(library, RTLD_DI_SERINFOSIZE, &sizes) == 0)
        paths = malloc(sizes.dls_size);
    bool found = false;
    if (paths && dlinfo(library, RTLD_DI_SERINFOSIZE, paths) == 0 &&
        dlinfo(library, RTLD_DI_SERINFO, paths) == 0) {
        const Dl_serpath *entries = paths->dls_serpath;
        for (unsigned i = 0; i < paths->dls_cnt && !found; i++)
            found = accept(entries[i].dls_name, strlen(entries[i].dls_name));
    }
    free(paths);
    if (library)
        dlclose(library);
    return found;
}

typedef struct clients {
    char *names[MOST_CLIENTS];
    size_t count;
    folder_test *accept;
} clients;

static bool needs_cudnn(const struct dl_phdr_info *loaded) {
    /* NOLINTBEGIN(performance-no-int-to-ptr): the loader gives addresses as integers */
    const ElfW(Dyn) *dynamic = NULL;
    const char *strings = NULL;
    for (int i = 0; i < loaded->dlpi_phnum; i++)
        if (loaded->dlpi_phdr[i].p_type == PT_DYNAMIC)
            dynamic = (const void *)(loaded->dlpi_addr + loaded->dlpi_phdr[i].p_vaddr);
    for (const ElfW(Dyn) *entry = dynamic; entry && entry->d_tag != DT_NULL; entry++) {
        ElfW(Addr) address = entry->d_un.d_ptr; /* relocated by some loaders only */
        if (entry->d_tag == DT_STRTAB)
            strings =
                (const char *)(address < loaded->dlpi_addr ? loaded->dlpi_addr + address : address);
    }
    /* NOLINTEND(performance-no-int-to-ptr) */
    for (const ElfW(Dyn) *entry = dynamic; strings && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED && strcmp(strings + entry->d_un.d_val, "libcudnn.so.9") == 0)
            return true;
    return false;
}

/* The loader's lock is held here, so opening the clients has to wait. */
static int visit(struct dl_phdr_info *loaded, size_t size, void *data) {
    (void)size;
    clients *found = data;
    if (strstr(loaded->dlpi_name, "/libcudnn") &&
        found->accept(loaded->dlpi_name, folder_length(loaded->dlpi_name)))
        return 1;
    if (found->count < MOST_CLIENTS && needs_cudnn(loaded))
        found->names[found->count++] = strdup(loaded->dlpi_name);
    return 0;
}

/* The cache holds every library's full path as a string. */
static bool try_loader_cache(folder_test *accept) {
    FILE *cache = fopen("/etc/ld.so.cache", "rbe");
    char *path = NULL;
    size_t capacity = 0;
    bool found = false;
    while (cache && !found && getdelim(&path, &capacity, '\0', cache) > 0)
        found = path[0] == '/' && strstr(path, "/" LANDMARK) && accept(path, folder_length(path));
    free(path);
    if (cache)
        fclose(cache);
    return found;
}

bool search_cudnn_folders(folder_test *accept) {
    clients loaded = {.accept = accept};
    bool found = dl_iterate_phdr(visit, &loaded);
    for (size_t i = 0; i < loaded.count; i++) {
        found = found || (loaded.names[i] && try_search_path(loaded.names[i], accept));
        free(loaded.names[i]);
    }
    return found || try_search_path("", accept) || try_loader_cache(accept);
}
