#include "output.h"

#include "system.h"

#include <math.h>

static int json_depth;
static bool json_has_item;

static void write_string(const char *text) {
    putchar('"');
    while (*text) {
        size_t length = printable_length(text);
        unsigned char first = (unsigned char)*text;
        if (first == '"' || first == '\\')
            putchar('\\');
        if (length)
            fwrite(text, 1, length, stdout);
        else
            printf("\\u%04x", first < 0x80 ? first : 0xFFFD);
        text += length ? length : 1;
    }
    putchar('"');
}

static void begin_item(const char *key) {
    if (json_has_item)
        fputs(", ", stdout);
    json_has_item = true;
    if (key) {
        write_string(key);
        fputs(": ", stdout);
    }
}

void json_open(const char *key, char bracket) {
    begin_item(key);
    putchar(bracket);
    json_depth++;
    json_has_item = false;
}

void json_close(char bracket) {
    putchar(bracket);
    json_has_item = --json_depth > 0;
    if (json_depth == 0)
        putchar('\n');
}

void json_text(const char *key, const char *text) {
    begin_item(key);
    if (text)
        write_string(text);
    else
        fputs("null", stdout);
}

void json_number(const char *key, double value) {
    begin_item(key);
    if (isnan(value))
        fputs("null", stdout);
    else
        printf("%.10g", fmax(fmin(value, 1e308), -1e308));
}

void json_integer(const char *key, long long value) {
    begin_item(key);
    printf("%lld", value);
}

void json_bool(const char *key, bool value) {
    begin_item(key);
    fputs(value ? "true" : "false", stdout);
}

short_text show_bytes(double bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    size_t unit = 0;
    for (; bytes >= 1000 && unit + 1 < COUNT(units); unit++)
        bytes /= 1024;
    short_text shown;
    snprintf(shown.text, sizeof shown.text, "%.*f %s", unit > 0, bytes, units[unit]);
    return shown;
}

short_text show_ms(double ms) {
    if (isnan(ms))
        return (short_text){"-"};
    double value = ms < 1 ? ms * 1e3 : ms < 1e3 ? ms : ms / 1e3;
    const char *unit = ms < 1 ? "us" : ms < 1e3 ? "ms" : "s";
    short_text shown;
    snprintf(shown.text, sizeof shown.text, "%.*f %s", (value < 10) + (value < 100), value, unit);
    return shown;
}

static bool progress_shown;

void progress_show(size_t done, size_t total, const char *what) {
    fflush(stdout);
    progress_shown = is_terminal(stderr);
    if (progress_shown)
        fprintf(stderr, "\r[%zu/%zu] %.60s\x1b[K", done + 1, total, what);
}

void progress_clear(void) {
    if (progress_shown)
        fputs("\r\x1b[K", stderr);
    progress_shown = false;
}
