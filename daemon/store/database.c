#include "daemon/store/database.h"

#include <assert.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>
#include <zstd.h>

#include "common/alloc.h"
#include "common/folder.h"

enum {
    APPLICATION_ID = 0x4d4d4f4e, /* "MMON" */
    /* Checking a larger file would hold up the start. Its blobs are still checked when read. */
    FULL_CHECK_MAX_BYTES = 256 << 20,
    MAX_VALUES = 16,
    COMPRESSION_LEVEL = 1,
};

/* Step N takes a history of version N to N + 1, so their number is the current version. A change
 * to what the model saves needs a step too, if only so that older daemons refuse the result. */
static const char *const schema_steps[] = {
    /* One row: the timeline, and the next ids. */
    "CREATE TABLE state (one INTEGER PRIMARY KEY CHECK (one = 1), boot_id TEXT NOT NULL,"
    " offset_ms INTEGER NOT NULL, suspended_ms INTEGER NOT NULL, latest_ms INTEGER NOT NULL,"
    " next_job INTEGER NOT NULL, next_log INTEGER NOT NULL);"

    /* end_ms is null while a job runs. */
    "CREATE TABLE jobs (id INTEGER PRIMARY KEY, uid INTEGER NOT NULL, user TEXT NOT NULL,"
    " host TEXT NOT NULL, name TEXT NOT NULL, key TEXT, state INTEGER NOT NULL,"
    " start_ms INTEGER NOT NULL, end_ms INTEGER, exit_code INTEGER NOT NULL, signal INTEGER NOT "
    "NULL);"
    "CREATE INDEX jobs_by_name ON jobs (name);"
    "CREATE INDEX jobs_by_key ON jobs (key) WHERE key IS NOT NULL;"
    "CREATE INDEX jobs_by_uid ON jobs (uid);"
    "CREATE INDEX jobs_by_end ON jobs (end_ms);"

    /* A job's last whole save, which includes the log before next_log. Job 0 is the sum of all. */
    "CREATE TABLE saves (job INTEGER PRIMARY KEY, next_log INTEGER NOT NULL, data BLOB NOT NULL);"

    /* Changes since. A row has many entries, each its number, its job and its data, and the id of
     * the last. SQLite frees a long blob's pages unwritten, but rewrites those of small rows. */
    "CREATE TABLE log (id INTEGER PRIMARY KEY, data BLOB NOT NULL);"

    /* Events. place is the first one's number less 2^63; a thinned chunk has no data. */
    "CREATE TABLE chunks (job INTEGER NOT NULL, process INTEGER NOT NULL, id INTEGER NOT NULL,"
    " place INTEGER NOT NULL, digest BLOB NOT NULL, data BLOB, UNIQUE (job, process, id));"

    /* data is a result's frames; weight is what it counts against its user's limit. */
    "CREATE TABLE benchmarks (id INTEGER PRIMARY KEY AUTOINCREMENT, uid INTEGER NOT NULL,"
    " user TEXT NOT NULL, suite TEXT NOT NULL, host TEXT NOT NULL, label TEXT,"
    " stored_ms INTEGER NOT NULL, weight INTEGER NOT NULL, data BLOB NOT NULL);"
    "CREATE INDEX benchmarks_by_suite ON benchmarks (suite);"
    "CREATE INDEX benchmarks_by_uid ON benchmarks (uid, id, weight);"
    "CREATE INDEX benchmarks_by_age ON benchmarks (stored_ms);"

    "CREATE TRIGGER delete_job AFTER DELETE ON jobs BEGIN"
    " DELETE FROM saves WHERE job = old.id; DELETE FROM chunks WHERE job = old.id; END;",

    /* Version 2 has saves of tagged sections, which load.c converts. They and the log are
       compressed. */

    /* Where the part of the history begins that no token guards; see guard.h. */
    "ALTER TABLE state ADD COLUMN open_job INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE state ADD COLUMN open_benchmark INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE state ADD COLUMN open_ms INTEGER NOT NULL DEFAULT 0;"

    /* What the timeline has skipped; see jumps.h. */
    "ALTER TABLE state ADD COLUMN jumps BLOB;"

    /* Old bins of 100 ms; see shelves.h. */
    "CREATE TABLE shelves (job INTEGER NOT NULL, id INTEGER NOT NULL, data BLOB NOT NULL,"
    " UNIQUE (job, id));"
    "CREATE TRIGGER delete_shelves AFTER DELETE ON jobs BEGIN"
    " DELETE FROM shelves WHERE job = old.id; END;"

    /* What an ended job takes up; null until retention has needed to know. */
    "ALTER TABLE jobs ADD COLUMN bytes INTEGER;",
};

enum { SCHEMA_VERSION = sizeof schema_steps / sizeof schema_steps[0] };

void database_fail(struct database *database, const char *format, ...)
{
    if (database->error[0])
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(database->error, sizeof database->error, format, arguments);
    va_end(arguments);
    database->unfit = true;
}

static void check(struct database *database, int code)
{
    if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE)
        return;
    int cause = code == SQLITE_IOERR || code == SQLITE_CANTOPEN
                    ? sqlite3_system_errno(database->sqlite)
                    : 0;
    /* The statements are fixed, so a plain error means that a table or column is missing. */
    database->unfit = code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR;
    snprintf(database->error, sizeof database->error, "%s%s%s%s",
             database->unfit ? "it is damaged: " : "", sqlite3_errmsg(database->sqlite),
             cause ? ": " : "", cause ? strerror(cause) : "");
}

static void execute(struct database *database, const char *sql)
{
    if (!database->error[0])
        check(database, sqlite3_exec(database->sqlite, sql, NULL, NULL, NULL));
}

struct value integer_value(int64_t integer)
{
    return (struct value){.type = SQLITE_INTEGER, .integer = integer};
}

struct value optional_value(bool present, int64_t integer)
{
    return present ? integer_value(integer) : (struct value){.type = SQLITE_NULL};
}

struct value text_value(const char *text)
{
    return (struct value){
        .type = text ? SQLITE_TEXT : SQLITE_NULL, .data = text, .size = text ? strlen(text) : 0};
}

struct value blob_value(const struct bytes *bytes)
{
    return (struct value){
        .type = bytes->size ? SQLITE_BLOB : SQLITE_NULL, .data = bytes->data, .size = bytes->size};
}

struct value compressed_value(const struct bytes *bytes)
{
    struct value value = blob_value(bytes);
    value.is_compressed = true;
    return value;
}

static int bind(sqlite3_stmt *statement, int index, const struct value *value)
{
    if (value->type == SQLITE_INTEGER)
        return sqlite3_bind_int64(statement, index, value->integer);
    if (value->type == SQLITE_TEXT)
        return sqlite3_bind_text64(statement, index, value->data, value->size, SQLITE_STATIC,
                                   SQLITE_UTF8);
    if (value->type == SQLITE_NULL)
        return sqlite3_bind_null(statement, index);
    size_t size = value->is_compressed ? ZSTD_compressBound(value->size) : value->size;
    uint8_t *sealed = alloc_resize(NULL, size + sizeof(uint64_t), 1);
    if (value->is_compressed)
        size = ZSTD_compress(sealed, size, value->data, value->size, COMPRESSION_LEVEL);
    else
        memcpy(sealed, value->data, size);
    alloc_checked(ZSTD_isError(size) ? NULL : sealed);
    memcpy(sealed + size, &(uint64_t){XXH3_64bits(sealed, size)}, sizeof(uint64_t));
    return sqlite3_bind_blob64(statement, index, sealed, size + sizeof(uint64_t), free);
}

struct reader database_blob(struct database *database, sqlite3_stmt *row, int column)
{
    const uint8_t *data = sqlite3_column_blob(row, column);
    size_t size = (size_t)sqlite3_column_bytes(row, column);
    uint64_t checksum = 0;
    if (size > sizeof checksum) {
        size -= sizeof checksum;
        memcpy(&checksum, data + size, sizeof checksum);
        if (checksum == XXH3_64bits(data, size))
            return reader_of(data, size);
    }
    database_fail(database, "it is damaged: a record fails its checksum");
    return reader_of(NULL, 0);
}

struct bytes database_decompress(struct database *database, sqlite3_stmt *row, int column)
{
    struct reader in = database_blob(database, row, column);
    struct bytes out = {0};
    size_t stored = (size_t)(in.end - in.at);
    if (database->version == 1) {
        bytes_append(&out, in.at, stored);
        return out;
    }
    size_t size = ZSTD_getFrameContentSize(in.at, stored);
    if (size <= UINT32_MAX &&
        ZSTD_decompress(bytes_reserve(&out, size), size, in.at, stored) == size)
        out.size = size;
    else
        database_fail(database, "it is damaged: a record cannot be decompressed");
    return out;
}

/* Each statement is prepared once, and found again in SQLite's own list. */
sqlite3_stmt *database_select(struct database *database, const char *sql, struct values values)
{
    sqlite3_stmt *statement = sqlite3_next_stmt(database->sqlite, NULL);
    while (statement && strcmp(sqlite3_sql(statement), sql) != 0)
        statement = sqlite3_next_stmt(database->sqlite, statement);
    if (!statement && !database->error[0])
        check(database, sqlite3_prepare_v2(database->sqlite, sql, -1, &statement, NULL));
    for (size_t i = 0; i < values.count && !database->error[0]; i++)
        check(database, bind(statement, (int)i + 1, &values.list[i]));
    return statement;
}

bool database_next(struct database *database, sqlite3_stmt *row)
{
    int code = database->error[0] ? SQLITE_DONE : sqlite3_step(row);
    check(database, code);
    if (code != SQLITE_ROW && row) {
        sqlite3_reset(row);
        sqlite3_clear_bindings(row);
    }
    return code == SQLITE_ROW;
}

int64_t database_run(struct database *database, const char *sql, struct values values)
{
    int64_t integer = 0;
    for (sqlite3_stmt *row = database_select(database, sql, values); database_next(database, row);)
        integer = sqlite3_column_int64(row, 0);
    return integer;
}

int64_t database_measure_bytes(struct database *database)
{
    return database_run(database,
                        "SELECT (page_count - freelist_count) * page_size"
                        " FROM pragma_page_count, pragma_freelist_count, pragma_page_size",
                        NO_VALUES);
}

void database_begin(struct database *database)
{
    database_run(database, "BEGIN IMMEDIATE", NO_VALUES);
}

void database_commit(struct database *database)
{
    int64_t used_bytes = database_measure_bytes(database);
    database_run(database, "COMMIT", NO_VALUES);
    if (!database->error[0])
        database->used_bytes = used_bytes;
    else if (!sqlite3_get_autocommit(database->sqlite))
        sqlite3_exec(database->sqlite, "ROLLBACK", NULL, NULL, NULL);
}

void database_defer(struct bytes *batch, const char *sql, struct values values)
{
    assert(values.count <= MAX_VALUES);
    bytes_put_text(batch, sql);
    bytes_put(batch, values.count);
    bytes_append(batch, values.list, values.count * sizeof *values.list);
    for (size_t i = 0; i < values.count; i++)
        if (!values.list[i].is_compressed)
            bytes_put_blob(batch, values.list[i].data, values.list[i].size);
}

/* Reads a statement of a batch, and returns how many values it has. */
static size_t read_deferred(struct reader *in, const char **sql, struct value list[MAX_VALUES])
{
    *sql = (const char *)reader_blob(in).at;
    size_t count = reader_bounded(in, MAX_VALUES);
    reader_copy(in, list, count * sizeof *list);
    for (size_t i = 0; i < count; i++)
        if (!list[i].is_compressed)
            list[i].data = reader_blob(in).at;
    return count;
}

void database_run_deferred(struct database *database, const struct bytes *batch)
{
    database_begin(database);
    for (struct reader in = reader_of(batch->data, batch->size); reader_more(&in);) {
        struct value list[MAX_VALUES];
        const char *sql = NULL;
        size_t count = read_deferred(&in, &sql, list);
        database_run(database, sql, (struct values){list, count});
    }
    database_commit(database);
}

void database_free_deferred(struct bytes *batch)
{
    for (struct reader in = reader_of(batch->data, batch->size); reader_more(&in);) {
        struct value list[MAX_VALUES];
        for (size_t i = read_deferred(&in, &(const char *){NULL}, list); i-- > 0;)
            if (list[i].is_compressed)
                free((void *)list[i].data);
    }
    bytes_free(batch);
}

static void inspect(struct database *database, off_t size)
{
    int64_t application = database_run(database, "PRAGMA application_id", NO_VALUES);
    int64_t version = database->version = database_run(database, "PRAGMA user_version", NO_VALUES);
    if (application == APPLICATION_ID && version > SCHEMA_VERSION)
        database_fail(
            database,
            "its schema, version %lld, is newer than this daemon's, version %d; upgrade millimond",
            (long long)version, SCHEMA_VERSION);
    int64_t tables = database_run(database, "SELECT count(*) FROM sqlite_master", NO_VALUES);
    if (tables == 0 && application == 0 && version == 0)
        return;
    if (application != APPLICATION_ID || version < 1)
        database_fail(database, "it is not a Millimon history");
    if (size > FULL_CHECK_MAX_BYTES) {
        /* No index has this column, so it reads the whole list. */
        database_run(database, "SELECT max(signal) FROM jobs", NO_VALUES);
        return;
    }
    sqlite3_stmt *row = database_select(database, "PRAGMA quick_check(1)", NO_VALUES);
    while (database_next(database, row)) {
        const char *verdict = (const char *)sqlite3_column_text(row, 0);
        if (!verdict || strcmp(verdict, "ok") != 0)
            database_fail(database, "it is damaged: %s", verdict ? verdict : "");
    }
}

static void begin_migration(struct database *database)
{
    if (database->version == 0) /* it counts only if it comes before the first table */
        execute(database, "PRAGMA auto_vacuum = INCREMENTAL");
    database_begin(database);
    for (int64_t version = database->version; version < SCHEMA_VERSION; version++)
        execute(database, schema_steps[version]);
    char sql[96];
    snprintf(sql, sizeof sql, "PRAGMA application_id = %d; PRAGMA user_version = %d",
             APPLICATION_ID, SCHEMA_VERSION);
    execute(database, sql);
}

static off_t file_size(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 ? file.st_size : 0;
}

void database_open(struct database *database, const char *path)
{
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    int code = sqlite3_open_v2(path, &database->sqlite, flags, NULL);
    alloc_checked(database->sqlite);
    check(database, code);
    if (database->error[0])
        return;
    /* Closing would fold a crashed daemon's log into a file that may yet be refused. */
    char log[PATH_MAX + sizeof "-wal"];
    snprintf(log, sizeof log, "%s-wal", sqlite3_db_filename(database->sqlite, "main"));
    sqlite3_db_config(database->sqlite, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, file_size(log) > 0, NULL);
    sqlite3_busy_timeout(database->sqlite, 1000);
    inspect(database, file_size(path));
    /* FULL makes an acknowledgement outlast a power cut. */
    execute(database, "PRAGMA synchronous = FULL");
    if (!database->error[0] && database->version < SCHEMA_VERSION)
        begin_migration(database);
}

void database_accept(struct database *database)
{
    database->used_bytes = database_measure_bytes(database);
    if (database->error[0])
        return;
    sqlite3_db_config(database->sqlite, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    if (database->version < SCHEMA_VERSION)
        execute(database, "COMMIT");
    database->version = SCHEMA_VERSION;
    execute(database, "PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 8388608;"
                      "PRAGMA secure_delete = OFF; PRAGMA temp_store = MEMORY");
}

static void copy_to(struct database *database, const char *path)
{
    sqlite3 *copy = NULL;
    unlink(path);
    sqlite3_open(path, &copy);
    sqlite3_backup *backup = sqlite3_backup_init(copy, "main", database->sqlite, "main");
    int code = backup ? sqlite3_backup_step(backup, -1) : SQLITE_CANTOPEN;
    if (code != SQLITE_DONE)
        database_fail(database, "it was deleted, and cannot be made again: %s",
                      sqlite3_errstr(code));
    sqlite3_backup_finish(backup);
    sqlite3_close(copy);
}

bool database_restore(struct database *database, const char *path)
{
    int has_moved = 0;
    sqlite3_file_control(database->sqlite, "main", SQLITE_FCNTL_HAS_MOVED, &has_moved);
    if (!has_moved && access(path_with(path, "-wal").text, F_OK) == 0)
        return false;
    struct path copy = path_with(path, ".new");
    if (has_moved && access(path, F_OK) == 0)
        database_fail(database, "another file has taken its place; restart the daemon to use that");
    else
        copy_to(database, copy.text);
    if (database->error[0])
        return false;
    /* The old log would be applied to the new file. */
    unlink(path_with(path, "-wal").text);
    unlink(path_with(path, "-shm").text);
    if (rename(copy.text, path) != 0) {
        database_fail(database, "it was deleted, and cannot be made again: %s", strerror(errno));
        return false;
    }
    sqlite3_db_config(database->sqlite, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    database_close(database);
    database_open(database, path);
    database_accept(database);
    return true;
}

void database_close(struct database *database)
{
    for (sqlite3_stmt *each; (each = sqlite3_next_stmt(database->sqlite, NULL));)
        sqlite3_finalize(each);
    sqlite3_close(database->sqlite);
}
