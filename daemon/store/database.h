/* The SQLite connection. One thread at a time may use it. Calls return 0 or -EIO. */
#ifndef STORE_DATABASE_H
#define STORE_DATABASE_H

#include <sqlite3.h>

#include "common/bytes.h"
#include "daemon/store/schema.h"

struct database {
    sqlite3 *sqlite;
    sqlite3_stmt *statements[STATEMENT_COUNT];
    int64_t version; /* of the saves in it; 0 in a new one */
    char error[256]; /* the cause of the last -EIO */
    bool unfit;      /* that cause lies in the file's contents, not in the disk */
};

struct value {
    int type; /* SQLITE_INTEGER, SQLITE_TEXT, SQLITE_BLOB or SQLITE_NULL */
    int64_t integer;
    const void *data;
    size_t size;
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

/* Checks the file, then creates or migrates the schema in a transaction that stays open. */
int database_open(struct database *database, const char *path);
/* The contents have been read and found good. Until this call, closing leaves the files as they
 * were. */
int database_accept(struct database *database);

void database_close(struct database *database);

/* Called for each row. Anything but 0 ends the query and is returned. */
typedef int row_reader(void *context, struct database *database, sqlite3_stmt *row);

/* `read` may be NULL. */
int database_query(struct database *database, enum statement statement, struct values values,
                   row_reader *read, void *context);

/* Runs a statement for the integer in its first row, which is 0 if there is none. */
int database_integer(struct database *database, enum statement statement, struct values values,
                     int64_t *out);

/* Points `out` into the row. */
int database_blob(struct database *database, sqlite3_stmt *row, int column, struct reader *out);

/* Runs `work` in a transaction, and rolls back if either fails. */
int database_transact(struct database *database,
                      int (*work)(struct database *database, void *context), void *context);

/* Adds a statement to a batch, with copies of its values, for another thread to run. */
void database_defer(struct bytes *batch, enum statement statement, struct values values);
/* In one transaction. */
int database_run_deferred(struct database *database, struct bytes *batch);

/* Notes what is wrong with the file's contents, and returns -EIO. */
int database_fail(struct database *database, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
