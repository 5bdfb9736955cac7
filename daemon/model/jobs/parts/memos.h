/* The newest memoization report of each function of each of a job's streams. They belong to the
 * job, so that they outlast a process that is folded. It starts zeroed. */
#ifndef MODEL_JOBS_PARTS_MEMOS_H
#define MODEL_JOBS_PARTS_MEMOS_H

#include "daemon/model/part.h"
#include "proto/frames/memo.h"

enum { MEMOS_MAX = 1024 };

struct memo {
    uint8_t stream_id[FRAME_ID_BYTES];
    uint64_t process_index;
    uint32_t pid;
    int32_t rank;
    struct frame_memo report;
    uint64_t *rows; /* report.top_count of them, each memo_row_words long */
    char *name, *signature;
    uint64_t names; /* what it has counted against its user */
    bool changed;   /* since the last save */
};

struct memos {
    struct memo *list; /* in order of first reports */
    size_t count;
};

static inline size_t memo_row_words(const struct frame_memo *report)
{
    return sizeof(struct memo_row) / sizeof(uint64_t) + report->input_count + report->output_count;
}

static inline size_t memo_rows_bytes(const struct frame_memo *report)
{
    return report->top_count * memo_row_words(report) * sizeof(uint64_t);
}

/* What is wrong with the fixed part of a report, or NULL. */
const char *memo_fault(const struct frame_memo *report);

/* NULL if there is none. */
struct memo *memos_find(const struct memos *memos, const uint8_t stream_id[FRAME_ID_BYTES],
                        uint32_t index);

/* Takes the memo's rows and texts. It replaces the one that memos_find gives. */
void memos_put(struct memos *memos, const struct memo *memo);

extern const struct part memos_part;

#endif
