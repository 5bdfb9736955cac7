#include "client-lib/src/memo/files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client-lib/src/host/log.h"
#include "client-lib/src/host/sampler.h"
#include "client-lib/src/host/settings.h"
#include "common/utf8.h"

enum { MAX_PIECE_BYTES = 512 };

int memo_files_load(struct memo_files *files, const millimon_memo_options *options)
{
    int error = settings_absolute_path(files->path, sizeof files->path, options->path);
    for (char *next = files->call_sites;
         !error && files->call_site_count < options->call_site_count;) {
        const char *site =
            options->call_sites ? options->call_sites[files->call_site_count++] : NULL;
        if (!site)
            return -EINVAL;
        next =
            memccpy(next, site, 0, sizeof files->call_sites - (size_t)(next - files->call_sites));
        error = next ? 0 : -E2BIG;
    }
    return error;
}

void memo_files_begin(struct memo_files *files, pid_t child)
{
    files->parts = 0;
    files->error = 0;
    descriptor_close(&files->output.file); /* a fork may have come in the middle of a file */
    if (child)
        snprintf(files->process_suffix, sizeof files->process_suffix, ".%d", (int)child);
    uint64_t high = sampler_seed(), low = sampler_seed();
    snprintf(files->uuid, sizeof files->uuid, "%08X-%04X-4%03X-%04X-%012" PRIX64,
             (uint32_t)(high >> 32U), (uint16_t)(high >> 16U), (uint32_t)high & 0xfffU,
             ((uint32_t)low & 0x3fffU) | 0x8000U, low >> 16U);
}

static void flush(struct memo_output *out)
{
    if (!out->error && out->used > out->room_bytes)
        out->error = -EFBIG; /* the kernel would answer with SIGXFSZ */
    if (!out->error && !descriptor_valid(&out->file))
        out->error = -EBADF;
    for (size_t done = 0; !out->error && done < out->used;) {
        ssize_t written = write(LOAD(out->file.fd), out->buffer + done, out->used - done);
        if (written > 0)
            done += (size_t)written;
        else if (written == 0 || errno != EINTR)
            out->error = written ? -errno : -EIO;
    }
    out->room_bytes -= out->used;
    out->used = 0;
}

static void put_bytes(struct memo_output *out, const char *piece, size_t length)
{
    if (length > sizeof out->buffer - out->used)
        flush(out);
    memcpy(out->buffer + out->used, piece, length);
    out->used += length;
}

static void put_text(struct memo_output *out, const char *text)
{
    put_bytes(out, text, strlen(text));
}

__attribute__((format(printf, 2, 3))) static void put(struct memo_output *out, const char *format,
                                                      ...)
{
    char piece[MAX_PIECE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(piece, sizeof piece, format, arguments);
    va_end(arguments);
    put_text(out, piece);
}

/* A byte that is not part of valid UTF-8 becomes U+FFFD. */
static void put_string(struct memo_output *out, const char *before, const char *text, size_t length)
{
    put(out, "%s\"", before);
    for (size_t at = 0; at < length;) {
        uint32_t code;
        size_t bytes = utf8_decode(text + at, length - at, &code);
        if (!bytes || code < ' ')
            put(out, "\\u%04x", bytes ? code : 0xfffdU);
        else if (code == '"' || code == '\\')
            put(out, "\\%c", text[at]);
        else
            put_bytes(out, text + at, bytes);
        at += bytes ? bytes : 1;
    }
    put_text(out, "\"");
}

static void put_identity(struct memo_files *files, const struct memo_counts *counts)
{
    struct memo_output *out = &files->output;
    const struct name *signature = counts->signature.length ? &counts->signature : &counts->name;
    put_string(out, "{\"id\":", counts->name.text, counts->name.length);
    put_string(out, ",\"funcSig\":", signature->text, signature->length);
    put_text(out, ",\"call_sites\":[");
    const char *site = files->call_sites;
    for (uint32_t i = 0; i < files->call_site_count; i++, site += strlen(site) + 1)
        put_string(out, i ? "," : "", site, strlen(site));
    put_text(out, "]");
}

static void put_types(struct memo_output *out, const char *key, const uint8_t *types,
                      unsigned count)
{
    static const char *const names[MEMO_TYPES] = {"float", "double", "int", "int64"};
    put(out, ",\"%s\":[", key);
    for (unsigned i = 0; i < count; i++)
        put(out, "%s\"%s\"", i ? "," : "", names[types[i]]);
    put_text(out, "]");
}

/* Not through printf: a table may have millions. */
static void put_values(struct memo_output *out, const char *before, const uint64_t *values,
                       unsigned count)
{
    put_text(out, before);
    for (unsigned i = 0; i < count; i++) {
        char digits[NAME_HEX_DIGITS];
        name_write_hex(digits, values[i]);
        put_text(out, i ? "#" : "");
        put_bytes(out, digits, sizeof digits);
    }
}

static void put_report(struct memo_files *files, const struct memo_counts *counts,
                       const struct memo_table *table)
{
    struct memo_output *out = &files->output;
    unsigned inputs = counts->report.input_count, outputs = counts->report.output_count;
    uint64_t misses = table->count + table->untracked;
    put(out, ",\"uuid\":\"%s\",\"inputCount\":%u,\"outputCount\":%u", files->uuid, inputs, outputs);
    put_types(out, "inputTypes", counts->report.input_types, inputs);
    put_types(out, "outputTypes", counts->report.output_types, outputs);
    put(out, ",\"calls\":%" PRIu64 ",\"elements\":%u,\"hits\":%" PRIu64 ",\"misses\":%" PRIu64,
        table->calls, table->count, table->calls - misses, misses);
    if (table->untracked)
        put(out, ",\"untracked\":%" PRIu64, table->untracked);
    put_text(out, ",\"counts\":{");
    uint64_t least_calls = memo_counts_least_calls(counts, table);
    for (uint32_t i = 0, written = 0; i < table->count && !out->error; i++) {
        const struct memo_entry *entry = memo_counts_entry(table, i);
        if (entry->calls < least_calls)
            continue;
        put_values(out, written++ ? ",\"" : "\"", entry->values, inputs);
        put_values(out, "\":{\"key\":\"", entry->values, inputs);
        put_values(out, "\",\"output\":\"", entry->values + inputs, outputs);
        put(out, "\",\"counter\":%" PRIu64 "}", entry->calls);
    }
    put_text(out, "}");
}

/* Only a regular file will do: a pipe could block the program, or kill it with SIGPIPE. */
static int open_output(struct memo_output *out, const struct memo_files *files, const char *suffix)
{
    if ((size_t)snprintf(out->path, sizeof out->path, "%s%s%s", files->path, files->process_suffix,
                         suffix) >= sizeof out->path)
        return -ENAMETOOLONG;
    struct rlimit limit;
    out->room_bytes = getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : UINT64_MAX;
    out->used = 0;
    int flags = O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
    int error = descriptor_adopt(&out->file, open(out->path, flags, 0666));
    struct stat status;
    if (!error && (fstat(LOAD(out->file.fd), &status) != 0 || !S_ISREG(status.st_mode)))
        return -EINVAL;
    return error;
}

/* With no table, it writes what an index holds. */
static void write_file(struct memo_files *files, const struct memo_counts *counts,
                       const char *suffix, const struct memo_table *table)
{
    struct memo_output *out = &files->output;
    out->error = open_output(out, files, suffix);
    put_identity(files, counts);
    if (table)
        put_report(files, counts, table);
    put_text(out, "}");
    flush(out);
    descriptor_close(&out->file);
    if (out->error && !files->error) {
        files->error = out->error;
        log_line(out->error, "cannot write %s", out->path);
    }
}

void memo_files_write(struct memo_files *files, const struct memo_counts *counts, bool is_part)
{
    if (!files->path[0])
        return;
    char suffix[32] = "";
    if (is_part)
        snprintf(suffix, sizeof suffix, ".part%" PRIu64, ++files->parts);
    write_file(files, counts, suffix, counts->part.slots ? &counts->part : &counts->table);
    /* Clava finds parts through the index, and a killed program will write no report. */
    if (!is_part || files->parts == 1)
        write_file(files, counts, ".index", NULL);
}
