/* The tables, and every statement that runs against them. */
#ifndef STORE_SCHEMA_H
#define STORE_SCHEMA_H

#include <stddef.h>

enum { SCHEMA_APPLICATION_ID = 0x4d4d4f4e }; /* "MMON" */

/* Step N takes a history of version N to N + 1, so their number is the current version. A change
 * to what the model saves needs a step too, if only so that older daemons refuse the result. */
extern const char *const schema_steps[];
extern const size_t schema_version;

enum statement {
    BEGIN_TRANSACTION,
    COMMIT_TRANSACTION,
    PUT_STATE,
    GET_STATE,
    PUT_JOB,
    LIST_JOBS,
    LIST_JOBS_BY_NAME,
    LIST_JOBS_BY_KEY,
    LIST_JOBS_BY_UID,
    LIST_RUNNING_JOBS,
    FIND_OLDEST_ENDED,
    DELETE_JOB,
    PUT_SAVE,
    GET_SAVE,
    GET_NEXT_SAVE,
    APPEND_LOG,
    READ_LOG,
    TRIM_LOG,
    PUT_CHUNK,
    LIST_CHUNKS,
    GET_CHUNK,
    DELETE_CHUNK,
    DELETE_PROCESS_CHUNKS,
    PUT_BENCHMARK,
    LIST_BENCHMARKS,
    LIST_BENCHMARKS_BY_SUITE,
    LIST_BENCHMARKS_BY_UID,
    TRIM_BENCHMARKS,
    COUNT_OLD_BENCHMARKS,
    DELETE_OLD_BENCHMARKS,
    GET_USED_BYTES,
    RELEASE_FREE_PAGES,
    SHRINK_FILES,
    STATEMENT_COUNT,
};

extern const char *const schema_statements[STATEMENT_COUNT];

#endif
