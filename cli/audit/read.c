#include "audit/audit.h"

#include <stdlib.h>
#include <string.h>

static uint32_t count_solver(audit *study, const find_db_item *item) {
    size_t known = study->solver_names.count, index = names_add(&study->solver_names, item->solver);
    if (index == known) {
        study->solvers = make_room(study->solvers, known, sizeof *study->solvers);
        study->solvers[index] = (audit_solver){.name = study->solver_names.entries[index].text};
    }
    study->solvers[index].ms += item->ms;
    study->solvers[index].timed++;
    return (uint32_t)index;
}

static bool keep_least(double *least, double ms) {
    bool better = *least == 0 || ms < *least;
    if (better)
        *least = ms;
    return better;
}

static void add_item(audit *study, audit_record *record, const find_db_item *item) {
    uint32_t solver = count_solver(study, item);
    if (item->workspace_bytes > record->largest_workspace_bytes) {
        record->largest_workspace_bytes = item->workspace_bytes;
        record->hungriest = solver;
    }
    if (item->ms == 0) {
        study->zero_times++;
        return;
    }
    bool naive = after_prefix(item->solver, "ConvDirectNaive") != NULL;
    study->total_ms += item->ms;
    if (naive) {
        study->naive_ms += item->ms;
        study->naive[record->direction].ms += item->ms;
    }
    keep_least(naive ? &record->naive_ms : &record->rival_ms, item->ms);
    if (item->workspace_bytes == 0)
        keep_least(&record->lean_ms, item->ms);
    if (keep_least(&record->best_ms, item->ms)) {
        record->winner = solver;
        record->workspace_bytes = item->workspace_bytes;
    }
}

static uint64_t mix(uint64_t hash, int64_t value) {
    hash = (hash ^ (uint64_t)value) * 0x9E3779B97F4A7C15u;
    return hash ^ hash >> 29;
}

/* A hash of everything but the batch and the sizes. Files may come from different GPUs, so each
 * has families of its own. */
static uint64_t family_of(const clf_conv_desc *conv, const char *key, size_t file) {
    uint64_t hash = mix(mix(mix(1, (int64_t)file), conv->in_channels), conv->out_channels);
    for (int axis = 0; axis < conv->rank; axis++) {
        hash = mix(mix(hash, conv->filter[axis]), conv->pad_before[axis]);
        hash = mix(mix(hash, conv->stride[axis]), conv->dilation[axis]);
    }
    for (const char *tail = key + strspn(key, "0123456789x-"); *tail; tail++)
        hash = mix(hash, *tail);
    return hash;
}

static void place(audit_record *record, const clf_conv_desc *conv, size_t file) {
    int64_t output[CLF_MAX_RANK] = {1, 1, 1};
    clf_conv_output_size(conv, output);
    record->family = family_of(conv, record->key, file);
    record->batch = (int32_t)conv->batch;
    record->pixels = 1;
    for (int axis = 0; axis < conv->rank; axis++) {
        record->size[axis] = (int32_t)conv->input[axis];
        record->pixels *= (double)output[axis];
    }
}

/* Of repeated keys the first counts, as in MIOpen. */
static void add_record(audit *study, line_kind kind, const reading *result,
                       const find_db_record *parsed) {
    name_table *keys = &study->keys[study->file_count - 1];
    size_t index = names_add(keys, parsed->key);
    if (keys->entries[index].count > 1) {
        study->duplicates++;
        return;
    }
    if (kind == LINE_UNSUPPORTED)
        names_add(&study->unsupported, result->cause);
    study->odd_sizes += result->odd_size;
    audit_record record = {.key = keys->entries[index].text, .direction = result->conv.direction};
    place(&record, &result->conv, study->file_count);
    for (size_t i = 0; i < parsed->item_count; i++)
        add_item(study, &record, &parsed->items[i]);
    study->best_ms += record.best_ms;
    if (record.best_ms > 0)
        study->solvers[record.winner].wins++;
    audit_naive *naive = &study->naive[record.direction];
    if (naive_won(&record) && record.rival_ms == 0) {
        naive->only_choice++;
    } else if (naive_won(&record)) {
        naive->won++;
        naive->lost_ms += record.rival_ms - record.naive_ms;
    }
    study->records = make_room(study->records, study->record_count, sizeof record);
    study->records[study->record_count++] = record;
}

static void read_lines(audit *study, source *from) {
    size_t before = study->record_count;
    long perf_db = 0;
    for (char *line; (line = source_next_line(from)) != NULL;) {
        reading result;
        find_db_record parsed;
        line_kind kind = read_find_db_line(line, &result, &parsed);
        bool any_read = study->record_count > before;
        if (kind == LINE_OTHER && any_read && !after_prefix(line, "~~~") &&
            !after_prefix(line, "<"))
            kind = conclude(&result, LINE_BAD, "not a find-db record: '%.40s'", line);
        else if (kind == LINE_PERF_DB && any_read)
            kind = conclude(&result, LINE_BAD, "a perf-db record, which holds no times");
        else if ((kind == LINE_READ || kind == LINE_UNSUPPORTED) && parsed.item_count == 0)
            kind = conclude(&result, LINE_BAD, "a key without measurements");
        if (kind == LINE_READ || kind == LINE_UNSUPPORTED)
            add_record(study, kind, &result, &parsed);
        else if (kind == LINE_BAD)
            source_report_line(from, result.cause);
        study->skipped += kind == LINE_BAD || kind == LINE_PERF_DB;
        perf_db += kind == LINE_PERF_DB;
    }
    if (study->record_count == before && !source_refused(from))
        source_refuse(from, perf_db ? PERF_DB_ADVICE
                                    : "holds no find-db record; MIOpen keeps those in "
                                      "~/.config/miopen/*.ufdb.txt");
}

bool audit_read(audit *study, source *from) {
    study->keys = make_room(study->keys, study->file_count, sizeof *study->keys);
    study->keys[study->file_count++] = (name_table){0};
    read_lines(study, from);
    bool usable = !source_refused(from);
    source_close(from);
    return usable;
}

void audit_free(audit *study) {
    for (size_t i = 0; i < study->file_count; i++)
        names_free(&study->keys[i]);
    names_free(&study->solver_names);
    names_free(&study->unsupported);
    free(study->keys);
    free(study->records);
    free(study->solvers);
    free(study->cliffs);
}
