/* The SQLite connection and its tables. One thread at a time may use it. Once `error` is set, calls
 * do nothing and find nothing until that is cleared, so a piece of work checks only at its end. */
#ifndef STORE_DATABASE_H
#define STORE_DATABASE_H

#include <sqlite3.h>

#include "common/bytes.h"

struct database {
    sqlite3 *sqlite;
    int64_t version;    /* of the saves in it; 0 in a new one */
    int64_t used_bytes; /* after the last transaction */
    char error[256];    /* the cause of the first failure; empty without one */
    bool unfit;         /* that cause lies in the file's contents, not in the disk */
};

struct value {
    int type; /* SQLITE_INTEGER, SQLITE_TEXT, SQLITE_BLOB or SQLITE_NULL */
    int64_t integer;
    const void *data;
    size_t size;
    bool is_compressed; /* as it is stored */
};

struct values {
    const struct value *list;
    size_t count;
};

#define VALUES(...)                                                                                \
    ((struct values){(const struct value[]){__VA_ARGS__},                                          \
                     sizeof((const struct value[]){__VA_ARGS__}) / sizeof(struct value)})
#define NO_VALUES ((struct values){0})

struct value integer_value(int64_t integer);
struct value optional_value(bool present, int64_t integer);
struct value text_value(const char *text); /* NULL is allowed */

/* A blob is stored with a checksum, so damage is found before its contents are believed. */
struct value blob_value(const struct bytes *bytes);
/* Saves and the log repeat much, from job to process to thread and from one process to the next. */
struct value compressed_value(const struct bytes *bytes);

/* Checks the file, then creates or migrates the schema in a transaction that stays open. */
void database_open(struct database *database, const char *path);
/* The contents have been read and found good. Until this call, closing leaves the files as they
 * were. */
void database_accept(struct database *database);
/* If its files have been deleted, copies it to `path` and goes on there. Returns whether it did. */
bool database_restore(struct database *database, const char *path);
void database_close(struct database *database);

/* Starts a statement. Call database_next until it is false, or leave early with sqlite3_reset. */
sqlite3_stmt *database_select(struct database *database, const char *sql, struct values values);
bool database_next(struct database *database, sqlite3_stmt *row);
/* Points into the row. Empty if the checksum is wrong. */
struct reader database_blob(struct database *database, sqlite3_stmt *row, int column);
/* For a compressed_value, which version 1 stored as a plain blob. Free the result. */
struct bytes database_decompress(struct database *database, sqlite3_stmt *row, int column);

/* Runs a statement to its end. Returns the integer in its last row, or 0 if there is none. */
int64_t database_run(struct database *database, const char *sql, struct values values);
int64_t database_measure_bytes(struct database *database);

void database_begin(struct database *database);
/* Rolls back instead if anything has failed. */
void database_commit(struct database *database);

/* Adds a statement to a batch, with copies of its values, for another thread to run. But a
 * compressed_value can take long to copy, so its memory becomes the batch's. */
void database_defer(struct bytes *batch, const char *sql, struct values values);
/* In one transaction. */
void database_run_deferred(struct database *database, const struct bytes *batch);
void database_free_deferred(struct bytes *batch);

/* Notes what is wrong with the file's contents. */
void database_fail(struct database *database, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
