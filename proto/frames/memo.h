/* FRAME_MEMO: one function's memoization report. The conventions are those of frame.h.
 *
 * A report is cumulative: it replaces the earlier one with the same `index` from the same process.
 * Several indexes, in one process or in many, may have the same name. */
#ifndef PROTO_FRAMES_MEMO_H
#define PROTO_FRAMES_MEMO_H

#include "proto/frames/frame.h"

enum {
    MEMO_MAX_VALUES = 16, /* inputs of one function, and likewise outputs */
    MEMO_MAX_TOP = 32,
    MEMO_CACHES = 3,
};

/* Entries of simulated cache 0, 1 and 2: 256, 4,096 and 65,536. Each is direct-mapped. */
#define MEMO_CACHE_BITS(cache) (8U + 4U * (unsigned)(cache))
#define MEMO_CACHE_ENTRIES(cache) (1U << MEMO_CACHE_BITS(cache))

#define MEMO_CULL_WHOLE 1000000000U /* the cull_ppb that stands for 100% */

/* A value travels as its raw bits in a uint64_t; a float or an int is zero-extended from 32 bits.
 * millimon.h has the same numbers. */
enum memo_type { MEMO_FLOAT, MEMO_DOUBLE, MEMO_INT, MEMO_INT64, MEMO_TYPES };

/* millimon_sampling has the same numbers. */
enum memo_sampling { MEMO_SAMPLING_OFF, MEMO_SAMPLING_FIXED, MEMO_SAMPLING_RANDOM };

/* Bits of frame_memo.flags. */
enum { MEMO_FINAL = 1 /* the profile was destroyed, or the library stopped */ };

/* Followed by `top_count` rows, most calls first, and then text: the name, NUL, the signature, each
 * at most FRAME_MAX_TEXT_BYTES. The signature may be empty.
 *
 * A row is a struct memo_row, a uint64_t for each input (its low bits already dropped), and one for
 * each output of the first call with those inputs. */
struct frame_memo {
    struct frame_header header;
    uint32_t index; /* from 0, never reused within a process */
    uint32_t flags;

    /* Options. */
    uint32_t sampling;           /* enum memo_sampling */
    uint32_t sampling_one_in;    /* 1 when sampling is off */
    uint64_t period_calls;       /* 0: off */
    uint32_t cull_ppb;           /* rows with a smaller share of `sampled` were left out; 0: off */
    uint32_t approximation_bits; /* 0 to 64 */
    uint32_t max_distinct;       /* the bound on `distinct` */

    uint8_t input_count, output_count; /* each 0 to MEMO_MAX_VALUES */
    uint16_t top_count;                /* at most MEMO_MAX_TOP */
    uint8_t input_types[MEMO_MAX_VALUES], output_types[MEMO_MAX_VALUES]; /* enum memo_type */

    uint64_t calls;   /* all that were seen */
    uint64_t sampled; /* = distinct + hits + untracked; every count below is out of these */
    uint64_t distinct;
    uint64_t hits;      /* calls whose inputs had been seen before: what an endless cache gets */
    uint64_t untracked; /* calls whose inputs the bound turned away; `hits` is then a lower bound */
    uint64_t cache_hits[MEMO_CACHES]; /* over `sampled`, the hit rates; the bound has no effect */

    /* Hits whose outputs differed in any bit from those of the first call with the same inputs. */
    uint64_t inconsistent_calls;
    uint64_t inconsistent_inputs; /* distinct inputs that had such a call */
    /* The largest |first - later| of any output, and the largest such difference over the greater
     * of the two magnitudes. Never negative or NaN; +infinity if either output was not finite. */
    double max_error, max_relative_error;
};

struct memo_row {
    uint64_t calls;
    uint64_t inconsistent_calls;
};

enum {
    MEMO_MAX_ROW_BYTES = sizeof(struct memo_row) + sizeof(uint64_t) * 2 * MEMO_MAX_VALUES,
    MEMO_MAX_FRAME_BYTES = (int)sizeof(struct frame_memo) + MEMO_MAX_TOP * MEMO_MAX_ROW_BYTES +
                           2 * FRAME_MAX_TEXT_BYTES + 1,
};

static_assert(sizeof(struct frame_memo) == 176, "wire layout");
static_assert(sizeof(struct memo_row) == 16, "wire layout");
static_assert((int)MEMO_MAX_FRAME_BYTES <= (int)FRAME_MAX_BYTES, "a report is one frame");

#endif
