#include "system/system.h"

#include <stdio.h>
#include <wchar.h>
#include <windows.h>

static bool widen(const char *text, wchar_t wide[PATH_SIZE]) {
    return MultiByteToWideChar(CP_UTF8, 0, text, -1, wide, PATH_SIZE) > 0;
}

/* `length` is what the call that filled `wide` returned. */
static bool narrow(const wchar_t *wide, DWORD length, char text[PATH_SIZE]) {
    return length > 0 && length < PATH_SIZE &&
           WideCharToMultiByte(CP_UTF8, 0, wide, -1, text, PATH_SIZE, NULL, NULL) > 0;
}

const char *setting(const char *name) {
    static _Thread_local char value[PATH_SIZE];
    wchar_t wide_name[PATH_SIZE], wide[PATH_SIZE];
    DWORD length = widen(name, wide_name) ? GetEnvironmentVariableW(wide_name, wide, PATH_SIZE) : 0;
    return narrow(wide, length, value) ? value : NULL;
}

/* PyTorch reads the Universal C Runtime's own copy of the environment. */
static void set_variable(const char *name, const char *value) {
    SetEnvironmentVariableA(name, value);
    HMODULE runtime = GetModuleHandleW(L"ucrtbase.dll");
    any_function put = runtime ? library_function(runtime, "_putenv_s") : NULL;
    if (put)
        ((int (*)(const char *, const char *))put)(name, value);
}

void steer_attention_away(void) {
    set_variable(ATTENTION_SWITCH, "1");
    set_variable(STEERED_MARK, "1");
}

void steer_attention_back(void) { set_variable(ATTENTION_SWITCH, "0"); }

bool is_regular_file(const char *path) {
    wchar_t wide[PATH_SIZE];
    DWORD attributes = widen(path, wide) ? GetFileAttributesW(wide) : INVALID_FILE_ATTRIBUTES;
    return attributes != INVALID_FILE_ATTRIBUTES && !(attributes & FILE_ATTRIBUTE_DIRECTORY);
}

/* A library that is named with its folder finds its own dependencies there. */
void *library_open(const char *path) {
    wchar_t wide[PATH_SIZE], full[PATH_SIZE];
    if (!widen(path, wide))
        return NULL;
    if (folder_length(path) == 0)
        return LoadLibraryW(wide);
    DWORD length = GetFullPathNameW(wide, PATH_SIZE, full, NULL);
    return LoadLibraryExW(length && length < PATH_SIZE ? full : wide, NULL,
                          LOAD_WITH_ALTERED_SEARCH_PATH);
}

const char *library_error(void) {
    if (GetLastError() == ERROR_MOD_NOT_FOUND)
        return "it, or a DLL that it needs, is not on the search path";
    return "it is there but does not load; try 'cliffless doctor' on it";
}

any_function library_function(void *library, const char *name) {
    return (any_function)GetProcAddress(library, name);
}

/* Devices and their threads outlive every handle, so the library must never be unloaded. */
static HMODULE own_module;

__attribute__((constructor)) static void pin_own_module(void) {
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                       (const void *)&own_module, &own_module);
}

static bool try_beside(const wchar_t *file, DWORD length, folder_test *accept) {
    char path[PATH_SIZE];
    return narrow(file, length, path) && accept(path, folder_length(path));
}

bool search_cudnn_folders(folder_test *accept) {
    const HMODULE neighbours[] = {GetModuleHandleA(LANDMARK), own_module};
    wchar_t file[PATH_SIZE];
    for (size_t i = 0; i < ARRAYSIZE(neighbours); i++)
        if (neighbours[i] &&
            try_beside(file, GetModuleFileNameW(neighbours[i], file, PATH_SIZE), accept))
            return true;
    return try_beside(file, SearchPathW(NULL, L"" LANDMARK, NULL, PATH_SIZE, file, NULL), accept);
}
