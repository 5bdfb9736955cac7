#include "daemon/store/database.h"

#include <assert.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "common/alloc.h"

/* Checking a larger file would hold up the start. Its blobs are still checked as they are read. */
enum { FULL_CHECK_MAX_BYTES = 256 << 20 };

int database_fail(struct database *database, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(database->error, sizeof database->error, format, arguments);
    va_end(arguments);
    database->unfit = true;
    return -EIO;
}

static int sqlite_failure(struct database *database)
{
    int code = sqlite3_errcode(database->sqlite);
    int cause = code == SQLITE_IOERR || code == SQLITE_CANTOPEN
                    ? sqlite3_system_errno(database->sqlite)
                    : 0;
    /* The statements are fixed, so a plain error means that a table or column is missing. */
    database->unfit = code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR;
    snprintf(database->error, sizeof database->error, "%s%s%s%s",
             database->unfit ? "it is damaged: " : "", sqlite3_errmsg(database->sqlite),
             cause ? ": " : "", cause ? strerror(cause) : "");
    return -EIO;
}

static int execute(struct database *database, const char *sql)
{
    return sqlite3_exec(database->sqlite, sql, NULL, NULL, NULL) == SQLITE_OK
               ? 0
               : sqlite_failure(database);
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

static int bind(sqlite3_stmt *statement, int index, const struct value *value)
{
    if (value->type == SQLITE_INTEGER)
        return sqlite3_bind_int64(statement, index, value->integer);
    if (value->type == SQLITE_TEXT)
        return sqlite3_bind_text64(statement, index, value->data, value->size, SQLITE_STATIC,
                                   SQLITE_UTF8);
    if (value->type == SQLITE_NULL)
        return sqlite3_bind_null(statement, index);
    uint64_t checksum = XXH3_64bits(value->data, value->size);
    uint8_t *sealed = alloc_resize(NULL, value->size + sizeof checksum, 1);
    memcpy(sealed, value->data, value->size);
    memcpy(sealed + value->size, &checksum, sizeof checksum);
    return sqlite3_bind_blob64(statement, index, sealed, value->size + sizeof checksum, free);
}

int database_blob(struct database *database, sqlite3_stmt *row, int column, struct reader *out)
{
    const uint8_t *data = sqlite3_column_blob(row, column);
    size_t size = (size_t)sqlite3_column_bytes(row, column);
    uint64_t checksum = 0;
    if (size > sizeof checksum) {
        size -= sizeof checksum;
        memcpy(&checksum, data + size, sizeof checksum);
        *out = reader_of(data, size);
        if (checksum == XXH3_64bits(data, size))
            return 0;
    }
    return database_fail(database, "it is damaged: a record fails its checksum");
}

static int run(struct database *database, sqlite3_stmt *statement, struct values values,
               row_reader *read, void *context)
{
    int code = SQLITE_OK;
    int status = 0;
    for (size_t i = 0; code == SQLITE_OK && i < values.count; i++)
        code = bind(statement, (int)i + 1, &values.list[i]);
    while (status == 0 && (code == SQLITE_OK || code == SQLITE_ROW)) {
        code = sqlite3_step(statement);
        if (code == SQLITE_ROW && read)
            status = read(context, database, statement);
    }
    if (status == 0 && code != SQLITE_DONE)
        status = sqlite_failure(database);
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
    return status;
}

int database_query(struct database *database, enum statement statement, struct values values,
                   row_reader *read, void *context)
{
    sqlite3_stmt **prepared = &database->statements[statement];
    if (!*prepared && sqlite3_prepare_v2(database->sqlite, schema_statements[statement], -1,
                                         prepared, NULL) != SQLITE_OK)
        return sqlite_failure(database);
    return run(database, *prepared, values, read, context);
}

static int query_once(struct database *database, const char *sql, row_reader *read, void *context)
{
    sqlite3_stmt *statement = NULL;
    if (sqlite3_prepare_v2(database->sqlite, sql, -1, &statement, NULL) != SQLITE_OK)
        return sqlite_failure(database);
    int status = run(database, statement, NO_VALUES, read, context);
    sqlite3_finalize(statement);
    return status;
}

static int read_integer(void *context, struct database *database, sqlite3_stmt *row)
{
    (void)database;
    *(int64_t *)context = sqlite3_column_int64(row, 0);
    return 0;
}

int database_integer(struct database *database, enum statement statement, struct values values,
                     int64_t *out)
{
    *out = 0;
    return database_query(database, statement, values, read_integer, out);
}

int database_transact(struct database *database,
                      int (*work)(struct database *database, void *context), void *context)
{
    int status = database_query(database, BEGIN_TRANSACTION, NO_VALUES, NULL, NULL);
    if (status == 0)
        status = work(database, context);
    if (status == 0)
        status = database_query(database, COMMIT_TRANSACTION, NO_VALUES, NULL, NULL);
    if (!sqlite3_get_autocommit(database->sqlite))
        sqlite3_exec(database->sqlite, "ROLLBACK", NULL, NULL, NULL);
    return status;
}

enum { MAX_VALUES = 16 };

void database_defer(struct bytes *batch, enum statement statement, struct values values)
{
    assert(values.count <= MAX_VALUES);
    bytes_put(batch, statement);
    bytes_put(batch, values.count);
    for (size_t i = 0; i < values.count; i++) {
        bytes_put(batch, (uint64_t)values.list[i].type);
        bytes_put_signed(batch, values.list[i].integer);
        bytes_put_blob(batch, values.list[i].data, values.list[i].size);
    }
}

static int run_all(struct database *database, void *context)
{
    const struct bytes *batch = context;
    int status = 0;
    for (struct reader in = reader_of(batch->data, batch->size); status == 0 && reader_more(&in);) {
        struct value list[MAX_VALUES];
        enum statement statement = (enum statement)reader_bounded(&in, STATEMENT_COUNT - 1);
        size_t count = reader_bounded(&in, MAX_VALUES);
        for (size_t i = 0; i < count; i++) {
            list[i].type = (int)reader_get(&in);
            list[i].integer = reader_signed(&in);
            struct reader data = reader_blob(&in);
            list[i].data = data.at;
            list[i].size = (size_t)(data.end - data.at);
        }
        status = database_query(database, statement, (struct values){list, count}, NULL, NULL);
    }
    return status;
}

int database_run_deferred(struct database *database, struct bytes *batch)
{
    return database_transact(database, run_all, batch);
}

static int read_verdict(void *context, struct database *database, sqlite3_stmt *row)
{
    (void)context;
    const char *verdict = (const char *)sqlite3_column_text(row, 0);
    return verdict && strcmp(verdict, "ok") == 0
               ? 0
               : database_fail(database, "it is damaged: %s", verdict ? verdict : "");
}

static int inspect(struct database *database, off_t size, int64_t *version)
{
    int64_t application = 0;
    int64_t tables = 0;
    if (query_once(database, "PRAGMA application_id", read_integer, &application) != 0 ||
        query_once(database, "PRAGMA user_version", read_integer, version) != 0)
        return -EIO;
    if (application == SCHEMA_APPLICATION_ID && *version > (int64_t)schema_version)
        return database_fail(
            database,
            "its schema, version %lld, is newer than this daemon's, version %zu; upgrade millimond",
            (long long)*version, schema_version);
    if (query_once(database, "SELECT count(*) FROM sqlite_schema", read_integer, &tables) != 0)
        return -EIO;
    if (tables == 0 && application == 0 && *version == 0)
        return 0;
    if (application != SCHEMA_APPLICATION_ID || *version < 1)
        return database_fail(database, "it is not a Millimon history");
    return query_once(database,
                      size <= FULL_CHECK_MAX_BYTES ? "PRAGMA quick_check(1)"
                                                   : "PRAGMA quick_check(jobs)",
                      read_verdict, NULL);
}

static int begin_migration(struct database *database, size_t version)
{
    /* auto_vacuum counts only if it comes before the first table. */
    if ((version == 0 && execute(database, "PRAGMA auto_vacuum = INCREMENTAL") != 0) ||
        execute(database, "BEGIN IMMEDIATE") != 0)
        return -EIO;
    for (; version < schema_version; version++)
        if (execute(database, schema_steps[version]) != 0)
            return -EIO;
    char sql[96];
    snprintf(sql, sizeof sql, "PRAGMA application_id = %d; PRAGMA user_version = %zu",
             SCHEMA_APPLICATION_ID, schema_version);
    return execute(database, sql);
}

static off_t file_size(const char *path, const char *suffix)
{
    struct stat file;
    char *name = sqlite3_mprintf("%s%s", path, suffix);
    off_t size = name && stat(name, &file) == 0 ? file.st_size : 0;
    sqlite3_free(name);
    return size;
}

int database_open(struct database *database, const char *path)
{
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    if (sqlite3_open_v2(path, &database->sqlite, flags, NULL) != SQLITE_OK)
        return sqlite_failure(database);
    /* Closing would fold a crashed daemon's log into a file that may yet be refused. */
    sqlite3_db_config(database->sqlite, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE,
                      file_size(path, "-wal") > 0, NULL);
    sqlite3_busy_timeout(database->sqlite, 1000);
    /* FULL makes an acknowledgement outlast a power cut. */
    if (inspect(database, file_size(path, ""), &database->version) != 0 ||
        execute(database, "PRAGMA synchronous = FULL") != 0)
        return -EIO;
    size_t version = (size_t)database->version;
    return version == schema_version ? 0 : begin_migration(database, version);
}

int database_accept(struct database *database)
{
    sqlite3_db_config(database->sqlite, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    if (!sqlite3_get_autocommit(database->sqlite) && execute(database, "COMMIT") != 0)
        return -EIO;
    database->version = (int64_t)schema_version;
    return execute(database, "PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 8388608;"
                             "PRAGMA secure_delete = OFF; PRAGMA temp_store = MEMORY");
}

void database_close(struct database *database)
{
    for (size_t i = 0; i < STATEMENT_COUNT; i++)
        sqlite3_finalize(database->statements[i]);
    sqlite3_close(database->sqlite);
}
