#include "workload/find_db.h"

#include <string.h>

#define ALGORITHM_PREFIX "miopenConvolution"

/* No run takes a year, and the bound keeps every sum of times finite. */
#define LONGEST_MS 3e10

/* How many numbers start the text with `separator` after each. */
static int leading_numbers(const char *text, char separator, const char **end) {
    int count = 0;
    for (size_t digits; (digits = strspn(text, "0123456789")) != 0; count++) {
        *end = text + digits;
        if (**end != separator)
            break;
        text = *end + 1;
    }
    return count;
}

/* A date has fewer numbers, and no filter size after them. */
static bool starts_with_key(const char *text) {
    const char *end = text;
    int count = leading_numbers(text, '-', &end);
    return count >= 5 || (count >= 3 && *end == 'x');
}

static bool starts_with_perf_db_key(const char *text) {
    const char *end;
    return leading_numbers(text, 'x', &end) >= 12;
}

/* Steps over list marks, prompts, and the file names and line numbers that grep and cat add. A key
 * inside a log message is not looked for: the log's commands say what ran. */
static char *find_key(char *line) {
    for (int prefixes = 0; prefixes < 4 && *line; prefixes++) {
        line += strspn(line, " >$*-+|");
        if (starts_with_key(line) || starts_with_perf_db_key(line))
            return line;
        size_t length = strcspn(line, " :");
        if (line[length] != ':' && strspn(line, "0123456789.)") != length)
            break;
        line += length + (line[length] != '\0');
    }
    return NULL;
}

static char *trim(char *text) {
    text += strspn(text, " ");
    for (size_t length = strlen(text); length && text[length - 1] == ' ';)
        text[--length] = '\0';
    return text;
}

static bool is_whole_algorithm(const char *name) {
    static const char *const families[] = {"GEMM",     "Direct",       "FFT",
                                           "Winograd", "ImplicitGEMM", NULL};
    const char *family = after_prefix(name, ALGORITHM_PREFIX) ? strstr(name, "Algo") : NULL;
    return family && word_index(family + strlen("Algo"), families) >= 0;
}

/* SOLVER:time,workspace,ALGORITHM, or up to ROCm 5.5 ALGORITHM:SOLVER,time,workspace,... */
static line_kind read_item(char *text, find_db_item *item, reading *result) {
    char *id = trim(cut_field(&text, ':'));
    if (!text || !*id)
        return conclude(result, LINE_BAD, "the item '%.40s' is not SOLVER:VALUES", id);
    bool old = after_prefix(id, ALGORITHM_PREFIX) != NULL;
    item->solver = old ? trim(cut_field(&text, ',')) : id;
    char *time = cut_field(&text, ','), *workspace = cut_field(&text, ',');
    if (!text || !is_whole_algorithm(old ? id : trim(cut_field(&text, ','))))
        return conclude(result, LINE_BAD, "the item of '%.60s' is cut short or names no algorithm",
                        item->solver);
    if (!parse_real(trim(time), &item->ms) || item->ms < 0 || item->ms > LONGEST_MS)
        return conclude(result, LINE_BAD, "the time of '%.60s' is '%.40s'", item->solver, time);
    if (!parse_integer(trim(workspace), &item->workspace_bytes) || item->workspace_bytes < 0)
        return conclude(result, LINE_BAD, "the workspace of '%.60s' is '%.40s'", item->solver,
                        workspace);
    return LINE_READ;
}

static bool is_repeat(const find_db_record *record, const find_db_item *item) {
    for (size_t i = 0; i < record->item_count; i++)
        if (strcmp(record->items[i].solver, item->solver) == 0)
            return true;
    return false;
}

static line_kind read_items(char *values, find_db_record *record, reading *result) {
    for (char *text; (text = cut_field(&values, ';')) != NULL;) {
        find_db_item item = {.solver = ""};
        if (!text[strspn(text, " ,")])
            continue;
        if (read_item(text, &item, result) == LINE_BAD)
            return LINE_BAD;
        if (record->item_count == FIND_DB_MOST_ITEMS)
            return conclude(result, LINE_BAD, "the record has over %d items", FIND_DB_MOST_ITEMS);
        if (!is_repeat(record, &item))
            record->items[record->item_count++] = item;
    }
    return record->item_count ? LINE_READ : conclude(result, LINE_BAD, "the record has no items");
}

/* The oldest perf-dbs share the find-db's keys, but give each solver whole-number parameters. A
 * find-db line that was cut short has a fraction in its time, or fewer values. */
static bool holds_parameters(const char *values) {
    const char *first = strchr(values, ':'), *end;
    return first && !strstr(values, ALGORITHM_PREFIX) && leading_numbers(first + 1, ',', &end) >= 3;
}

line_kind read_find_db_line(char *line, reading *result, find_db_record *record) {
    char *values = find_key(line);
    if (!values) {
        bool has_items =
            !strstr(line, "MIOpen(") && strchr(line, ':') && strstr(line, "," ALGORITHM_PREFIX);
        return has_items ? conclude(result, LINE_BAD, "the record lacks a valid key") : LINE_OTHER;
    }
    char *key = trim(cut_field(&values, '='));
    if (starts_with_perf_db_key(key) || (values && holds_parameters(values)))
        return LINE_PERF_DB;
    if (!values)
        key[strcspn(key, " ,")] = '\0';
    record->key = key;
    record->item_count = 0;
    line_kind kind = read_find_db_key(key, result);
    if (kind != LINE_BAD && values && read_items(values, record, result) == LINE_BAD)
        return LINE_BAD;
    return kind;
}
