#include "doctor/pe_file.h"

#include "workload/support.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { EXPORTS = 0, IMPORTS = 1, DELAYED_IMPORTS = 13, TABLES = 16 };
enum { MAGIC_32 = 0x10b, MAGIC_64 = 0x20b, SECTION_HEADER_BYTES = 40 };

/* Tables may overlap, so a small file could otherwise ask for gigabytes of reading. */
enum { LONGEST_NAME = 1 << 14, MOST_ORDINALS = 1 << 16, MOST_NAME_BYTES = 1 << 26, NAME_COST = 64 };
enum { MOST_LIBRARIES = 4096 };

/* An address is relative to where the file is loaded, and an offset to its first byte. */
typedef struct section {
    uint64_t address, loaded_bytes, offset, stored_bytes;
} section;

/* After the first fault every read gives zero, which ends every table. */
typedef struct reader {
    FILE *stream;
    const char *fault;
    section *sections;
    size_t section_count;
    int pointer_bytes;
    struct {
        uint64_t address, bytes;
    } tables[TABLES];
    size_t name_bytes;
    char name[LONGEST_NAME];
} reader;

static void find_fault(reader *from, const char *fault) {
    if (!from->fault)
        from->fault = fault;
}

static void seek(reader *from, uint64_t offset) {
    if (offset > LONG_MAX || fseek(from->stream, (long)offset, SEEK_SET) != 0)
        find_fault(from, "it is cut short");
}

static unsigned next_byte(reader *from) {
    int byte = from->fault ? 0 : getc(from->stream);
    if (byte == EOF)
        find_fault(from, "it is cut short");
    return byte == EOF ? 0 : (unsigned)byte;
}

static uint64_t next_number(reader *from, uint64_t bytes) {
    uint64_t number = 0;
    for (uint64_t i = 0; i < bytes; i++)
        number |= (uint64_t)next_byte(from) << 8 * i;
    return number;
}

static uint64_t stored_number(reader *from, uint64_t offset, int bytes) {
    seek(from, offset);
    return next_number(from, bytes);
}

/* Returns how many bytes are stored from there on. The rest of a section is zeros. */
static uint64_t go_to(reader *from, uint64_t address) {
    for (const section *s = from->sections; s < from->sections + from->section_count; s++) {
        uint64_t inside = address - s->address;
        if (address >= s->address && inside < s->stored_bytes) {
            seek(from, s->offset + inside);
            return s->stored_bytes - inside;
        }
        if (address >= s->address && inside < s->loaded_bytes)
            return 0;
    }
    find_fault(from, "a table of imports or exports points outside the file");
    return 0;
}

static uint64_t number_at(reader *from, uint64_t address, uint64_t bytes) {
    uint64_t stored = go_to(from, address);
    return next_number(from, stored < bytes ? stored : bytes);
}

static const char *spend_on_name(reader *from) {
    from->name_bytes += NAME_COST + strlen(from->name);
    if (from->name_bytes > MOST_NAME_BYTES)
        find_fault(from, "it has too many imports or exports");
    return from->name;
}

/* These two are valid until the next call of either. */
static const char *name_at(reader *from, uint64_t address) {
    uint64_t stored = go_to(from, address);
    size_t length = 0;
    for (unsigned byte; length < stored && length + 1 < LONGEST_NAME && (byte = next_byte(from));)
        from->name[length++] = (char)byte;
    from->name[length] = '\0';
    if (length == 0 || length + 1 == LONGEST_NAME)
        find_fault(from, "a name in its imports or exports is empty or has no end");
    return spend_on_name(from);
}

static const char *ordinal_name(reader *from, uint64_t ordinal) {
    snprintf(from->name, sizeof from->name, "#%u", (unsigned)(ordinal % MOST_ORDINALS));
    return spend_on_name(from);
}

static void read_sections(reader *from, uint64_t offset, size_t count) {
    from->sections = allocate(count + 1, sizeof(section));
    for (; from->section_count < count && !from->fault; offset += SECTION_HEADER_BYTES) {
        section *next = &from->sections[from->section_count++];
        next->loaded_bytes = stored_number(from, offset + 8, 4);
        next->address = next_number(from, 4);
        next->stored_bytes = next_number(from, 4);
        next->offset = next_number(from, 4);
        /* An interrupted download leaves the tables, which come early, and does not load. */
        if (next->stored_bytes)
            stored_number(from, next->offset + next->stored_bytes - 1, 1);
    }
}

static void read_headers(reader *from, pe_file *file) {
    if (stored_number(from, 0, 2) != ('M' | 'Z' << 8))
        from->fault = "it does not start with MZ";
    uint64_t header = stored_number(from, 0x3c, 4), optional = header + 24;
    if (stored_number(from, header, 4) != ('P' | 'E' << 8))
        find_fault(from, "its PE header is missing");
    file->machine = (unsigned)next_number(from, 2);
    size_t sections = next_number(from, 2);
    uint64_t optional_bytes = stored_number(from, header + 20, 2);
    uint64_t magic = stored_number(from, optional, 2);
    if (magic != MAGIC_32 && magic != MAGIC_64)
        find_fault(from, "its header is for neither 32 nor 64 bits");
    from->pointer_bytes = magic == MAGIC_64 ? 8 : 4;
    uint64_t tables = stored_number(from, optional + (magic == MAGIC_64 ? 108 : 92), 4);
    for (uint64_t i = 0; i < tables && i < TABLES; i++) {
        from->tables[i].address = next_number(from, 4);
        from->tables[i].bytes = next_number(from, 4);
    }
    if (sections == 0)
        find_fault(from, "it has no sections");
    read_sections(from, optional + optional_bytes, sections);
}

static void read_library(reader *from, pe_file *file, uint64_t name, uint64_t list, bool delayed) {
    if (file->import_count == MOST_LIBRARIES)
        find_fault(from, "it has too many imports or exports");
    file->imports = make_room(file->imports, file->import_count, sizeof(pe_import));
    pe_import *import = &file->imports[file->import_count++];
    *import = (pe_import){.library = copy_text(name_at(from, name)), .delayed = delayed};
    int width = from->pointer_bytes;
    for (uint64_t entry; (entry = number_at(from, list, width)); list += width) {
        bool by_ordinal = entry >> (8 * width - 1);
        names_add(&import->functions,
                  by_ordinal ? ordinal_name(from, entry) : name_at(from, entry + 2));
    }
}

static void read_imports(reader *from, pe_file *file) {
    uint64_t name, row = from->tables[IMPORTS].address;
    for (; row && (name = number_at(from, row + 12, 4)); row += 20) {
        uint64_t list = number_at(from, row, 4);
        read_library(from, file, name, list ? list : number_at(from, row + 16, 4), false);
    }
    /* The first word is 1, except in an early form that held absolute addresses. */
    for (row = from->tables[DELAYED_IMPORTS].address; row && number_at(from, row, 4); row += 32)
        read_library(from, file, number_at(from, row + 4, 4), number_at(from, row + 16, 4), true);
}

/* An export whose address lies inside the table is the name of another. */
static void add_export(reader *from, pe_file *file, const char *name, uint64_t address) {
    size_t count = file->exports.count;
    if (!address || names_add(&file->exports, name) != count)
        return;
    bool forwarded = address - from->tables[EXPORTS].address < from->tables[EXPORTS].bytes;
    file->forwards = make_room(file->forwards, count, sizeof(char *));
    file->forwards[count] = forwarded ? copy_text(name_at(from, address)) : NULL;
}

static void read_exports(reader *from, pe_file *file) {
    uint64_t table = from->tables[EXPORTS].address;
    if (!table)
        return;
    uint64_t first_ordinal = number_at(from, table + 16, 4);
    uint64_t count = number_at(from, table + 20, 4), named = number_at(from, table + 24, 4);
    uint64_t addresses = number_at(from, table + 28, 4), names = number_at(from, table + 32, 4);
    uint64_t indices = number_at(from, table + 36, 4);
    if (count > MOST_ORDINALS)
        find_fault(from, "it has too many imports or exports");
    for (uint64_t i = 0; i < count && !from->fault; i++)
        add_export(from, file, ordinal_name(from, first_ordinal + i),
                   number_at(from, addresses + 4 * i, 4));
    for (uint64_t i = 0; i < named && !from->fault; i++) {
        uint64_t index = number_at(from, indices + 2 * i, 2);
        if (index >= count)
            find_fault(from, "an exported name belongs to no function");
        uint64_t address = number_at(from, addresses + 4 * index, 4);
        add_export(from, file, name_at(from, number_at(from, names + 4 * i, 4)), address);
    }
}

bool pe_has_signature(const char *path) {
    FILE *stream = fopen(path, "rb");
    char start[2];
    bool has = stream && fread(start, 1, 2, stream) == 2 && memcmp(start, "MZ", 2) == 0;
    if (stream)
        fclose(stream);
    return has;
}

const char *pe_read(const char *path, pe_file *file) {
    *file = (pe_file){0};
    reader from = {.stream = fopen(path, "rb")};
    if (!from.stream)
        return strerror(errno);
    read_headers(&from, file);
    read_imports(&from, file);
    read_exports(&from, file);
    fclose(from.stream);
    free(from.sections);
    return from.fault;
}

void pe_free(pe_file *file) {
    for (size_t i = 0; i < file->import_count; i++) {
        free(file->imports[i].library);
        names_free(&file->imports[i].functions);
    }
    for (size_t i = 0; i < file->exports.count; i++)
        free(file->forwards[i]);
    free(file->imports);
    free(file->forwards);
    names_free(&file->exports);
    *file = (pe_file){0};
}

const char *pe_machine_name(unsigned machine) {
    return machine == 0x8664   ? "x86-64"
           : machine == 0x14c  ? "32-bit x86"
           : machine == 0xaa64 ? "ARM64"
                               : "an unknown processor";
}
