/* A connection whose writes are joined, beside a plain one such as a backup's. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/store/wal_writer.h"
#include "tests/unit/daemon/support.h"

static char folder[sizeof "/tmp/mm-XXXXXX"], path[sizeof folder + 8];
static sqlite3 *joining, *plain;
static size_t writes, failing_write;

static int64_t ask(sqlite3 *sqlite, const char *sql)
{
    sqlite3_stmt *statement = NULL;
    assert_int_equal(sqlite3_prepare_v2(sqlite, sql, -1, &statement, NULL), SQLITE_OK);
    assert_int_equal(sqlite3_step(statement), SQLITE_ROW);
    int64_t answer = sqlite3_column_int64(statement, 0);
    sqlite3_finalize(statement);
    return answer;
}

static void execute(sqlite3 *sqlite, const char *sql)
{
    assert_int_equal(sqlite3_exec(sqlite, sql, NULL, NULL, NULL), SQLITE_OK);
}

static int set_up(void **state)
{
    (void)state;
    memcpy(folder, "/tmp/mm-XXXXXX", sizeof folder);
    assert_non_null(mkdtemp(folder));
    snprintf(path, sizeof path, "%s/test.db", folder);
    assert_int_equal(wal_writer_open(path, &joining), SQLITE_OK);
    execute(joining, "PRAGMA synchronous = FULL; PRAGMA journal_mode = WAL;"
                     "PRAGMA wal_autocheckpoint = 300; CREATE TABLE t (n, data)");
    return sqlite3_open(path, &plain);
}

static int tear_down(void **state)
{
    (void)state;
    writes = failing_write = 0;
    sqlite3_close(plain);
    sqlite3_close(joining);
    return unlink(path) || rmdir(folder);
}

/* The row is `n` bytes long, and can be told from any other. */
static int64_t add_row(sqlite3 *sqlite, int64_t n)
{
    char sql[96];
    snprintf(sql, sizeof sql, "INSERT INTO t VALUES (%d, printf('%%.*c', %d, char(%d)))", (int)n,
             (int)n, 'a' + (int)(n % 26));
    execute(sqlite, sql);
    return n;
}

static int64_t sound_bytes(sqlite3 *sqlite)
{
    sqlite3_db_release_memory(sqlite);
    return ask(sqlite, "SELECT total(n) FROM t WHERE data = printf('%.*c', n, char(97 + n % 26))");
}

TEST(both_see_just_what_either_has_committed)
{
    random_seed(1);
    execute(joining, "PRAGMA cache_size = 10"); /* so that pages reach the log before the commit */
    int64_t committed = 0;
    for (int round = 0; round < 120; round++) {
        sqlite3 *writer = random_below(3) ? joining : plain;
        int64_t pending = committed;
        execute(writer, "BEGIN");
        if (committed > 300000) {
            execute(writer, "DELETE FROM t");
            pending = 0;
        }
        for (uint64_t left = 1 + random_below(4); left > 0; left--)
            pending += add_row(writer, 1 + (int64_t)random_below(BIT(10 + random_below(8))));
        if (random_below(4) == 0)
            assert_int_equal(sound_bytes(writer), pending);
        bool commits = random_below(3) > 0;
        execute(writer, commits ? "COMMIT" : "ROLLBACK");
        committed = commits ? pending : committed;
        assert_int_equal(sound_bytes(plain), committed);
        if (writer == plain)
            assert_int_equal(sound_bytes(joining), committed);
    }
    assert_true(ask(plain, "SELECT integrity_check = 'ok' FROM pragma_integrity_check"));
}

TEST(what_was_given_up_is_not_written_over_a_later_commit)
{
    /* With an empty log the rollback reads nothing from it, which would have written the rest. */
    execute(joining, "PRAGMA wal_checkpoint(TRUNCATE); PRAGMA cache_size = 10; BEGIN");
    add_row(joining, 60000);
    execute(joining, "ROLLBACK");
    add_row(plain, 70000);
    assert_int_equal(sound_bytes(joining), 70000);
    assert_int_equal(sound_bytes(plain), 70000);
}

TEST(a_commit_is_whole_where_sqlite_would_pad_it)
{
    /* As with a library that was built without SQLITE_POWERSAFE_OVERWRITE. */
    char uri[sizeof path + 16];
    snprintf(uri, sizeof uri, "file:%s?psow=0", path);
    sqlite3_close(joining);
    assert_int_equal(wal_writer_open(uri, &joining), SQLITE_OK);
    execute(joining, "PRAGMA synchronous = FULL");
    add_row(joining, 100);
    assert_int_equal(sound_bytes(plain), 100);
}

static ssize_t count_write(int fd, const void *data, size_t size, off_t offset)
{
    if (++writes != failing_write)
        return pwrite(fd, data, size, offset);
    errno = ENOSPC;
    return -1;
}

/* `failing` counts from 1. Which call SQLite writes with depends on how it was built. */
static void watch_writes(size_t failing)
{
    sqlite3_vfs *vfs = sqlite3_vfs_find(NULL);
    vfs->xSetSystemCall(vfs, "pwrite", (sqlite3_syscall_ptr)count_write);
    vfs->xSetSystemCall(vfs, "pwrite64", (sqlite3_syscall_ptr)count_write);
    writes = 0;
    failing_write = failing;
}

static size_t writes_for_100_pages(sqlite3 *sqlite)
{
    watch_writes(0);
    add_row(sqlite, 409600);
    return writes;
}

TEST(a_commit_takes_few_writes)
{
    assert_true(writes_for_100_pages(plain) >= 200);
    assert_in_range(writes_for_100_pages(joining), 1, 8);
}

/* On a full disk SQLite may undo just one statement, and let the transaction go on. */
TEST(a_full_disk_leaves_no_hole_in_a_transaction)
{
    execute(joining, "PRAGMA cache_size = 10");
    for (size_t failing = 1; writes >= failing_write; failing++) {
        watch_writes(0);
        execute(joining, "DELETE FROM t; BEGIN");
        int64_t pending = add_row(joining, 60000);
        watch_writes(failing);
        if (sqlite3_exec(joining, "INSERT INTO t SELECT n, lower(data) FROM t", NULL, NULL, NULL) ==
            SQLITE_OK)
            pending *= 2;
        bool commits = sqlite3_exec(joining, "COMMIT", NULL, NULL, NULL) == SQLITE_OK;
        assert_int_equal(sound_bytes(plain), commits ? pending : 0);
    }
    assert_true(failing_write > 2);
}

#define WITH_FILE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    sqlite3_config(SQLITE_CONFIG_URI, 1);
    const struct CMUnitTest tests[] = {
        WITH_FILE(both_see_just_what_either_has_committed),
        WITH_FILE(what_was_given_up_is_not_written_over_a_later_commit),
        WITH_FILE(a_commit_is_whole_where_sqlite_would_pad_it),
        WITH_FILE(a_commit_takes_few_writes),
        WITH_FILE(a_full_disk_leaves_no_hole_in_a_transaction),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
