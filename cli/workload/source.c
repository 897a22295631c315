#include "workload/source.h"

#include "workload/tidy.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { BLOCK = 1 << 16, MOST_REPORTS = 20 };

typedef enum encoding { UNKNOWN, BYTES, UTF16_LITTLE, UTF16_BIG } encoding;

struct source {
    const char *name;
    FILE *file;
    const char *memory; /* in place of a file */
    size_t memory_left;
    size_t bytes_read;
    encoding encoding;
    bool refused, after_return, seen_newline;
    long lines_ended, line_number, faults;
    size_t next, end; /* the unread part of `block` */
    size_t length;    /* of `line` */
    unsigned char raw[BLOCK];
    char block[BLOCK / 2 * 3 + 1];
    char line[SOURCE_MOST_LINE_BYTES + 1];
};

const char *source_name(const source *from) { return from->name ? from->name : "the argument"; }

bool source_refused(const source *from) { return from->refused; }

void source_refuse(source *from, const char *format, ...) {
    char cause[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    complain("%s: %s", source_name(from), cause);
    from->refused = true;
}

void source_report_line(source *from, const char *cause) {
    if (++from->faults > MOST_REPORTS)
        return;
    if (from->name)
        complain("%s:%ld: %s", from->name, from->line_number, cause);
    else
        complain("%s", cause);
}

static void refuse_size(source *from) {
    source_refuse(from, "is larger than the limit of %d MiB", SOURCE_MOST_BYTES >> 20);
}

source *source_open_text(const char *name, const char *text, size_t length) {
    source *from = allocate(1, sizeof *from);
    from->name = name;
    from->memory = text;
    from->memory_left = length;
    return from;
}

source *source_open(const char *path) {
    bool piped = strcmp(path, "-") == 0;
    FILE *file = piped ? stdin : fopen(path, "rb");
    if (!file) {
        struct stat facts; /* Windows gives a folder as "Permission denied" */
        if (errno == EACCES && stat(path, &facts) == 0 && S_ISDIR(facts.st_mode))
            errno = EISDIR;
        return NULL;
    }
    source *from = source_open_text(piped ? "standard input" : path, NULL, 0);
    from->file = file;
    if (!piped && fseek(file, SOURCE_MOST_BYTES, SEEK_SET) == 0) {
        if (fgetc(file) != EOF)
            refuse_size(from);
        clearerr(file);
        if (fseek(file, 0, SEEK_SET) != 0)
            source_refuse(from, "%s", strerror(errno));
    }
    return from;
}

bool source_close(source *from) {
    if (from->faults > MOST_REPORTS)
        complain("%s: and %ld more bad lines", source_name(from), from->faults - MOST_REPORTS);
    bool clean = !from->refused && !from->faults;
    if (from->file && from->file != stdin)
        fclose(from->file);
    free(from);
    return clean;
}

static const char *foreign_kind(const unsigned char *bytes, size_t count) {
    static const struct {
        const char *magic;
        size_t length;
        const char *kind;
    } kinds[] = {
        {"SQLite format 3", 16,
         "an SQLite file, such as MIOpen's perf-db or kernel cache, which hold no times; a "
         "find-db is named *.ufdb.txt or *.fdb.txt"},
        {"BZh", 3, "compressed with bzip2 (bz2); unpack it, or pipe it in from bzcat"},
        {"\x1f\x8b", 2, "compressed with gzip; unpack it, or pipe it in from zcat"},
        {"\xfd\x37zXZ", 5, "compressed with xz; unpack it, or pipe it in from xzcat"},
        {"\x28\xb5\x2f\xfd", 4, "compressed with zstd; unpack it, or pipe it in from zstdcat"},
        {"PK\3\4", 4, "a zip archive; unpack it first"},
        {"\xff\xfe\0\0", 4, "UTF-32 text; save it as UTF-8"},
        {"\0\0\xfe\xff", 4, "UTF-32 text; save it as UTF-8"},
    };
    for (size_t i = 0; i < COUNT(kinds); i++)
        if (count >= kinds[i].length && memcmp(bytes, kinds[i].magic, kinds[i].length) == 0)
            return kinds[i].kind;
    return NULL;
}

static encoding guess_encoding(const unsigned char *bytes, size_t count) {
    if (count < 4)
        return BYTES;
    if ((bytes[0] == 0xFF && bytes[1] == 0xFE) || (bytes[0] && !bytes[1] && bytes[2] && !bytes[3]))
        return UTF16_LITTLE;
    if ((bytes[0] == 0xFE && bytes[1] == 0xFF) || (!bytes[0] && bytes[1] && !bytes[2] && bytes[3]))
        return UTF16_BIG;
    return BYTES;
}

/* A few stray bytes, as a crash leaves in a log, do not make a file binary. */
static bool looks_binary(const unsigned char *bytes, size_t count) {
    size_t odd = 0;
    for (size_t i = 0; i < count; i++)
        odd += bytes[i] < '\t' || bytes[i] > '~';
    return memchr(bytes, 0, count) && odd > count / 2;
}

static void identify(source *from, size_t count) {
    const char *kind = foreign_kind(from->raw, count);
    from->encoding = guess_encoding(from->raw, count);
    if (!kind && from->encoding == BYTES && looks_binary(from->raw, count))
        kind = "a binary file, not text";
    if (kind)
        source_refuse(from, "is %s", kind);
}

/* Surrogates come out as malformed UTF-8, which is harmless: nothing that is read needs them. */
static size_t decode_utf16(const unsigned char *bytes, size_t count, bool big, char *text) {
    size_t length = 0;
    for (size_t i = 0; i + 1 < count; i += 2) {
        unsigned code = (unsigned)bytes[i + !big] << 8 | bytes[i + big];
        if (code >= 0x800) {
            text[length++] = (char)(0xE0 | code >> 12);
            text[length++] = (char)(0x80 | (code >> 6 & 0x3F));
        } else if (code >= 0x80) {
            text[length++] = (char)(0xC0 | code >> 6);
        }
        text[length++] = (char)(code < 0x80 ? code : 0x80 | (code & 0x3F));
    }
    return length;
}

static size_t read_raw(source *from) {
    if (from->file) {
        size_t count = fread(from->raw, 1, BLOCK, from->file);
        if (ferror(from->file))
            source_refuse(from, "%s", strerror(errno));
        return count;
    }
    size_t count = from->memory_left < BLOCK ? from->memory_left : BLOCK;
    if (count)
        memcpy(from->raw, from->memory + from->bytes_read, count);
    from->memory_left -= count;
    return count;
}

static bool refill(source *from) {
    size_t count = read_raw(from);
    from->bytes_read += count;
    if (from->bytes_read > SOURCE_MOST_BYTES)
        refuse_size(from);
    if (from->encoding == UNKNOWN)
        identify(from, count);
    if (from->encoding == BYTES)
        memcpy(from->block, from->raw, count);
    else
        count = decode_utf16(from->raw, count, from->encoding == UTF16_BIG, from->block);
    /* A zero would cut its line short unnoticed; DEL spoils it visibly. */
    for (char *zero = from->block; (zero = memchr(zero, 0, from->block + count - zero)) != NULL;)
        *zero = '\x7f';
    from->block[count] = '\0';
    from->next = 0;
    from->end = count;
    return count > 0 && !from->refused;
}

/* A lone carriage return ends a line too, but in a file with newlines it comes from a progress
 * bar, and editors do not count it. Returns false for the second half of CRLF. */
static bool take_line_end(source *from, bool empty) {
    bool newline = from->block[from->next++] == '\n';
    bool second_half = newline && from->after_return && empty;
    from->lines_ended += from->seen_newline ? newline : !second_half;
    from->seen_newline |= newline;
    from->after_return = !newline;
    return !second_half;
}

/* Appends one line of the file to `line`. False if none is left. */
static bool append_line(source *from) {
    size_t start = from->length;
    while (!from->refused && (from->next < from->end || refill(from))) {
        size_t count = strcspn(from->block + from->next, "\r\n");
        if (count > SOURCE_MOST_LINE_BYTES - from->length) {
            source_refuse(from, "line %ld is longer than the limit of %d KiB",
                          from->lines_ended + 1, SOURCE_MOST_LINE_BYTES >> 10);
            break;
        }
        if (from->length == 0)
            from->line_number = from->lines_ended + 1;
        memcpy(from->line + from->length, from->block + from->next, count);
        from->length += count;
        from->next += count;
        from->line[from->length] = '\0';
        if (from->next < from->end && take_line_end(from, from->length == start))
            return true;
    }
    return !from->refused && from->length > start;
}

char *source_next_line(source *from) {
    for (from->length = 0; append_line(from); from->length = 0) {
        size_t start = 0;
        while (drop_continuation(from->line + start)) {
            start = from->length;
            if (!append_line(from))
                break;
        }
        char *line = tidy_line(from->line);
        if (*line && *line != '#' && !from->refused)
            return line;
    }
    return NULL;
}
