#include "daemon/store/schema.h"

const char *const schema_steps[] = {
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

    /* Version 2 has the same tables, and saves of tagged sections; see migrate.c. */
    "",
};

const size_t schema_version = sizeof schema_steps / sizeof schema_steps[0];

#define JOB_COLUMNS "id, uid, user, host, name, key, state, start_ms, end_ms, exit_code, signal"

/* Each filter is optional, but an index serves only the one that a statement names outright. */
#define LIST(indexed)                                                                              \
    "SELECT " JOB_COLUMNS " FROM jobs WHERE " indexed "id > ?1 AND id < ?2"                        \
    " AND (?3 IS NULL OR name = ?3) AND (?4 IS NULL OR key = ?4) AND (?5 IS NULL OR uid = ?5)"     \
    " AND (?6 IS NULL OR user = ?6) ORDER BY id DESC LIMIT ?7"

#define LIST_RESULTS(indexed)                                                                      \
    "SELECT id, uid, user, data FROM benchmarks WHERE " indexed "id < ?1"                          \
    " AND (?2 IS NULL OR uid = ?2) AND (?3 IS NULL OR user = ?3) AND (?4 IS NULL OR suite = ?4)"   \
    " AND (?5 IS NULL OR host = ?5) AND (?6 IS NULL OR label = ?6) ORDER BY id DESC"

const char *const schema_statements[STATEMENT_COUNT] = {
    [BEGIN_TRANSACTION] = "BEGIN IMMEDIATE",
    [COMMIT_TRANSACTION] = "COMMIT",
    [PUT_STATE] = "REPLACE INTO state VALUES (1, ?, ?, ?, ?, ?, ?)",
    [GET_STATE] =
        "SELECT boot_id, offset_ms, suspended_ms, latest_ms, next_job, next_log FROM state",
    [PUT_JOB] = "INSERT INTO jobs VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11) ON "
                "CONFLICT DO UPDATE"
                " SET state = ?7, start_ms = ?8, end_ms = ?9, exit_code = ?10, signal = ?11",
    [LIST_JOBS] = LIST(""),
    [LIST_JOBS_BY_NAME] = LIST("name = ?3 AND "),
    [LIST_JOBS_BY_KEY] = LIST("key = ?4 AND "),
    [LIST_JOBS_BY_UID] = LIST("uid = ?5 AND "),
    [LIST_RUNNING_JOBS] = "SELECT " JOB_COLUMNS " FROM jobs WHERE end_ms IS NULL ORDER BY id",
    [FIND_OLDEST_ENDED] = "SELECT id, end_ms FROM jobs WHERE end_ms IS NOT NULL ORDER BY end_ms",
    [DELETE_JOB] = "DELETE FROM jobs WHERE id = ?",
    [PUT_SAVE] = "REPLACE INTO saves VALUES (?, ?, ?)",
    [GET_SAVE] = "SELECT next_log, data FROM saves WHERE job = ?",
    [GET_NEXT_SAVE] = "SELECT job, data FROM saves WHERE job > ? ORDER BY job LIMIT 1",
    [APPEND_LOG] = "REPLACE INTO log VALUES (?, ?)",
    [READ_LOG] = "SELECT data FROM log ORDER BY id",
    [TRIM_LOG] = "DELETE FROM log WHERE id < ?",
    [PUT_CHUNK] = "REPLACE INTO chunks VALUES (?, ?, ?, ?, ?, ?)",
    [LIST_CHUNKS] = "SELECT process, id, length(data) IS NULL, digest FROM chunks WHERE job = ? "
                    "ORDER BY process, place",
    [GET_CHUNK] = "SELECT data FROM chunks WHERE job = ? AND process = ? AND id = ?",
    [DELETE_CHUNK] = "DELETE FROM chunks WHERE job = ? AND process = ? AND id = ?",
    [DELETE_PROCESS_CHUNKS] = "DELETE FROM chunks WHERE job = ? AND process = ?",
    [PUT_BENCHMARK] = "INSERT INTO benchmarks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
    [LIST_BENCHMARKS] = LIST_RESULTS(""),
    [LIST_BENCHMARKS_BY_SUITE] = LIST_RESULTS("suite = ?4 AND "),
    [LIST_BENCHMARKS_BY_UID] = LIST_RESULTS("uid = ?2 AND "),
    [TRIM_BENCHMARKS] = "DELETE FROM benchmarks WHERE id IN (SELECT id FROM (SELECT id,"
                        " sum(weight) OVER (ORDER BY id DESC) AS total FROM benchmarks"
                        " WHERE uid = ?1) WHERE total > ?2)",
    [COUNT_OLD_BENCHMARKS] = "SELECT count(*) FROM benchmarks WHERE stored_ms < ?",
    [DELETE_OLD_BENCHMARKS] = "DELETE FROM benchmarks WHERE stored_ms < ?",
    [GET_USED_BYTES] = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, "
                       "pragma_freelist_count, pragma_page_size",
    [RELEASE_FREE_PAGES] = "PRAGMA incremental_vacuum",
    [SHRINK_FILES] = "PRAGMA wal_checkpoint(TRUNCATE)",
};
