/* The library's text is UTF-8, whatever code page the program uses. */
#pragma once

#include <windows.h>

#include <stdbool.h>

/* False if the text is malformed or does not fit. */
static inline bool clf_widen(const char *text, wchar_t *wide, int capacity) {
    return MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text, -1, wide, capacity) > 0;
}

static inline bool clf_narrow(const wchar_t *wide, char *text, int capacity) {
    return WideCharToMultiByte(CP_UTF8, WC_ERR_INVALID_CHARS, wide, -1, text, capacity, NULL,
                               NULL) > 0;
}
