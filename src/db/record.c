#include "db/record.h"

#include "base/hash.h"

#include <inttypes.h>
#include <stdio.h>

enum { CHECKSUM_DIGITS = 16, BODY_START = CHECKSUM_DIGITS + 1 };

enum { LONGEST_RECORD = CLF_RECORD_SIZE - 2 };

static bool is_printable(char c) { return c >= ' ' && c <= '~'; }

void clf_device_key(const clf_device *device, char key[CLF_DEVICE_KEY_SIZE]) {
    snprintf(key, CLF_DEVICE_KEY_SIZE, "%s/%s/%d", device->model, device->architecture,
             device->threads);
    for (; *key; key++)
        if (!is_printable(*key))
            *key = '?';
}

uint64_t clf_record_key_hash(const clf_record_key *key) {
    uint64_t hash = clf_hash_word(key->packed, clf_hash_text(0, key->device));
    hash = clf_hash_word(hash, (uint64_t)key->max_workspace);
    hash = clf_hash_word(hash, clf_hash_text(0, key->solvers));
    return clf_hash_word(hash, clf_hash_text(0, key->problem));
}

const clf_solver *clf_record_solver(const clf_record *record, const clf_device *device) {
    for (const clf_solver *const *solver = device->solvers; *solver; solver++)
        if ((*solver)->version == record->version && !strcmp((*solver)->name, record->solver))
            return *solver;
    return NULL;
}

bool clf_result_supersedes(const clf_result *result, const clf_result *other) {
    if (result->written != other->written)
        return result->written > other->written;
    return result->nanoseconds < other->nanoseconds;
}

void clf_format_config_values(const clf_config *config, char *text, size_t capacity) {
    int count = CLF_CONFIG_VALUES;
    while (count > 1 && config->value[count - 1] == 0)
        count--;
    size_t used = 0;
    for (int i = 0; i < count && used < capacity; i++)
        used += (size_t)snprintf(text + used, capacity - used, i ? ",%d" : "%d", config->value[i]);
}

static void write_checksum(const char *body, size_t length, char digits[CHECKSUM_DIGITS]) {
    uint64_t checksum = clf_hash(0, body, length);
    for (int i = CHECKSUM_DIGITS - 1; i >= 0; i--, checksum >>= 4)
        digits[i] = "0123456789abcdef"[checksum & 15];
}

size_t clf_record_format(const clf_record *record, char line[CLF_RECORD_SIZE]) {
    const clf_record_key *key = &record->key;
    const clf_result *result = &record->result;
    char config[CLF_CONFIG_VALUES * 12];
    clf_format_config_values(&result->config, config, sizeof config);
    char *body = line + BODY_START;
    snprintf(body, CLF_RECORD_SIZE - BODY_START - 1,
             "%s\t%s\t%s\t%" PRId64 "\t%s\t%s\t%d\t%s\t%" PRId64 "\t%" PRId64 "\t%" PRId64
             "\t%d\t%s\t%" PRId64,
             key->device, key->problem, key->packed ? "packed" : "raw", key->max_workspace,
             key->solvers, record->solver, record->version, config, record->workspace_bytes,
             result->nanoseconds, result->pick_nanoseconds, result->handicap,
             result->exhaustive ? "exhaustive" : "measure", result->written);
    size_t length = strlen(body);
    write_checksum(body, length, line);
    line[CHECKSUM_DIGITS] = '\t';
    memcpy(body + length, "\n", 2);
    return BODY_START + length + 1;
}

/* Reads fields in turn. After a fault it stays in bounds, and `sound` stays false. */
typedef struct cursor {
    char *next, *end;
    bool sound;
} cursor;

static const char *take_text(cursor *at) {
    char *text = at->next;
    char *tab = memchr(text, '\t', (size_t)(at->end - text));
    at->sound &= tab && tab > text;
    if (tab) {
        *tab = '\0';
        at->next = tab + 1;
    }
    return text;
}

static bool take_choice(cursor *at, const char *no, const char *yes) {
    const char *word = take_text(at);
    bool chosen = strcmp(word, yes) == 0;
    at->sound &= chosen || strcmp(word, no) == 0;
    return chosen;
}

static int64_t take_digits(cursor *at, int64_t least, int64_t most) {
    bool negative = *at->next == '-';
    const char *digits = at->next + negative;
    int64_t value = 0;
    int count = 0;
    for (; count < 18 && digits[count] >= '0' && digits[count] <= '9'; count++)
        value = 10 * value + (digits[count] - '0');
    at->next += negative + count;
    value = negative ? -value : value;
    at->sound &= count > 0 && value >= least && value <= most;
    return value;
}

static bool take(cursor *at, char separator) {
    bool found = *at->next == separator;
    at->next += found;
    return found;
}

static int64_t take_number(cursor *at, int64_t least, int64_t most) {
    int64_t value = take_digits(at, least, most);
    at->sound &= take(at, '\t');
    return value;
}

static void take_config(cursor *at, clf_config *config) {
    *config = (clf_config){{0}};
    for (int i = 0; i < CLF_CONFIG_VALUES && (i == 0 || take(at, ',')); i++)
        config->value[i] = (int32_t)take_digits(at, INT32_MIN, INT32_MAX);
    at->sound &= take(at, '\t');
}

static bool is_plain_text(const char *text, size_t length) {
    unsigned char odd = 0;
    for (size_t i = 0; i < length; i++)
        odd |= (unsigned char)((unsigned char)(text[i] - ' ') > '~' - ' ') & (text[i] != '\t');
    return !odd;
}

const char *clf_record_parse(char *line, size_t length, clf_record *record) {
    if (length > LONGEST_RECORD)
        return "the line is too long";
    if (length <= BODY_START || line[CHECKSUM_DIGITS] != '\t')
        return "the line is not a record";
    char checksum[CHECKSUM_DIGITS];
    write_checksum(line + BODY_START, length - BODY_START, checksum);
    if (memcmp(line, checksum, sizeof checksum) != 0)
        return "the checksum is wrong";
    if (!is_plain_text(line, length))
        return "the line is not plain text";
    cursor at = {line + BODY_START, line + length, true};
    record->key.device = take_text(&at);
    record->key.problem = take_text(&at);
    record->key.packed = take_choice(&at, "raw", "packed");
    record->key.max_workspace = take_number(&at, -1, INT64_MAX);
    record->key.solvers = take_text(&at);
    record->solver = take_text(&at);
    record->version = (int32_t)take_number(&at, 0, INT32_MAX);
    take_config(&at, &record->result.config);
    record->workspace_bytes = take_number(&at, 0, INT64_MAX);
    record->result.nanoseconds = take_number(&at, 1, INT64_MAX);
    record->result.pick_nanoseconds = take_number(&at, 0, INT64_MAX);
    record->result.handicap = (int32_t)take_number(&at, 0, INT32_MAX);
    record->result.exhaustive = take_choice(&at, "measure", "exhaustive");
    record->result.written = take_digits(&at, 0, INT64_MAX);
    return at.sound && at.next == at.end ? NULL : "a field is missing or out of range";
}
