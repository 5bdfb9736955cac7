#include "client-lib/src/memo/files.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "client-lib/src/host/log.h"
#include "client-lib/src/host/sampler.h"

void memo_files_init(struct memo_files *files, const struct memo_settings *settings, uint64_t seed,
                     pid_t child)
{
    files->settings = settings;
    files->parts = 0;
    files->error = 0;
    descriptor_close(&files->writer.file); /* a fork may have come in the middle of a file */
    if (child)
        snprintf(files->process_suffix, sizeof files->process_suffix, ".%d", (int)child);
    memcpy(files->uuid, "xxxxxxxx-xxxx-4xxx-yxxx-xxxxxxxxxxxx", sizeof files->uuid);
    for (size_t i = 0; files->uuid[i]; i++) {
        uint64_t draw = sampler_random(seed, i);
        if (files->uuid[i] == 'x')
            files->uuid[i] = "0123456789ABCDEF"[draw % 16];
        else if (files->uuid[i] == 'y')
            files->uuid[i] = "89AB"[draw % 4];
    }
}

static void put_identity(struct memo_writer *writer, const struct memo_settings *settings)
{
    const struct name *signature =
        settings->signature.length ? &settings->signature : &settings->name;
    memo_writer_raw(writer, "\"id\":");
    memo_writer_string(writer, settings->name.text, settings->name.length);
    memo_writer_raw(writer, ",\"funcSig\":");
    memo_writer_string(writer, signature->text, signature->length);
    memo_writer_raw(writer, ",\"call_sites\":[");
    const char *site = settings->call_sites;
    for (uint32_t i = 0; i < settings->call_site_count; i++, site += strlen(site) + 1) {
        memo_writer_raw(writer, i ? "," : "");
        memo_writer_string(writer, site, strlen(site));
    }
    memo_writer_raw(writer, "]");
}

static void put_count(struct memo_writer *writer, const char *key, uint64_t count)
{
    memo_writer_format(writer, ",\"%s\":%" PRIu64, key, count);
}

static void put_types(struct memo_writer *writer, const char *key, const uint8_t *types,
                      unsigned count)
{
    static const char *const names[MEMO_TYPES] = {"float", "double", "int", "int64"};
    memo_writer_format(writer, ",\"%s\":[", key);
    for (unsigned i = 0; i < count; i++)
        memo_writer_format(writer, "%s\"%s\"", i ? "," : "", names[types[i]]);
    memo_writer_raw(writer, "]");
}

static void put_values(struct memo_writer *writer, const uint64_t *values, unsigned count)
{
    memo_writer_raw(writer, "\"");
    for (unsigned i = 0; i < count; i++) {
        if (i)
            memo_writer_raw(writer, "#");
        memo_writer_hex(writer, values[i]);
    }
    memo_writer_raw(writer, "\"");
}

static void put_entries(struct memo_writer *writer, const struct memo_settings *settings,
                        const struct memo_table *table)
{
    const struct memo_shape *shape = &settings->shape;
    uint64_t least_calls = memo_table_cull_calls(table, settings->cull_ppb);
    const char *separator = "";
    memo_writer_raw(writer, ",\"counts\":{");
    for (uint32_t i = 0; i < table->count && !writer->error; i++) {
        const struct memo_entry *entry = memo_table_entry(table, i);
        if (entry->calls < least_calls)
            continue;
        memo_writer_raw(writer, separator);
        put_values(writer, entry->values, shape->inputs);
        memo_writer_raw(writer, ":{\"key\":");
        put_values(writer, entry->values, shape->inputs);
        memo_writer_raw(writer, ",\"output\":");
        put_values(writer, entry->values + shape->inputs, shape->outputs);
        put_count(writer, "counter", entry->calls);
        memo_writer_raw(writer, "}");
        separator = ",";
    }
    memo_writer_raw(writer, "}");
}

static void put_report(struct memo_files *files, const struct memo_table *table)
{
    struct memo_writer *writer = &files->writer;
    const struct memo_shape *shape = &files->settings->shape;
    memo_writer_format(writer, ",\"uuid\":\"%s\"", files->uuid);
    put_count(writer, "inputCount", shape->inputs);
    put_count(writer, "outputCount", shape->outputs);
    put_types(writer, "inputTypes", shape->types, shape->inputs);
    put_types(writer, "outputTypes", shape->types + shape->inputs, shape->outputs);
    put_count(writer, "calls", table->calls);
    put_count(writer, "elements", table->count);
    put_count(writer, "hits", memo_table_hits(table));
    put_count(writer, "misses", table->count + table->untracked);
    if (table->untracked)
        put_count(writer, "untracked", table->untracked);
    put_entries(writer, files->settings, table);
}

/* With no table, it writes what an index holds. */
static int try_write(struct memo_files *files, const char *suffix, const struct memo_table *table)
{
    int length = snprintf(files->path, sizeof files->path, "%s%s%s", files->settings->path,
                          files->process_suffix, suffix);
    if (length < 0 || (size_t)length >= sizeof files->path)
        return -ENAMETOOLONG;
    int error = memo_writer_open(&files->writer, files->path);
    if (error)
        return error;
    memo_writer_raw(&files->writer, "{");
    put_identity(&files->writer, files->settings);
    if (table)
        put_report(files, table);
    memo_writer_raw(&files->writer, "}");
    return memo_writer_close(&files->writer);
}

static void write_file(struct memo_files *files, const char *suffix, const struct memo_table *table)
{
    int error = *files->settings->path ? try_write(files, suffix, table) : 0;
    if (error && !files->error) {
        files->error = error;
        log_line(error, "cannot write %s", files->path);
    }
}

void memo_files_write_part(struct memo_files *files, const struct memo_table *table)
{
    char suffix[32];
    snprintf(suffix, sizeof suffix, ".part%" PRIu64, ++files->parts);
    write_file(files, suffix, table);
    /* Clava finds parts through the index, and a killed program will write no report. */
    if (files->parts == 1)
        write_file(files, ".index", NULL);
}

void memo_files_write_report(struct memo_files *files, const struct memo_table *table)
{
    write_file(files, "", table);
    write_file(files, ".index", NULL);
}
