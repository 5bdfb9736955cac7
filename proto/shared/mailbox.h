/* The memory that `run` shares with every preloaded sampler: a ring with many writers.
 *
 * It is a System V segment, whose id passes through the environment. Unlike a descriptor, that
 * survives programs that close what they inherit; unlike a file, it leaves nothing behind. */
#ifndef PROTO_SHARED_MAILBOX_H
#define PROTO_SHARED_MAILBOX_H

#include <stdatomic.h>

#include "proto/shared/capture.h"

/* Holds "ID:COOKIE". The cookie tells the segment from another that has the id later or elsewhere.
 */
#define MAILBOX_VARIABLE "MILLIMON_SAMPLE_MAILBOX"
/* The batch job that it is meant for. */
#define MAILBOX_JOB_VARIABLE "MILLIMON_SAMPLE_JOB"

enum { MAILBOX_VERSION = 2, LETTER_BYTES = 3072, MAILBOX_DOUBTS = 256 };

enum letter_kind {
    LETTER_CAPTURE,
    LETTER_MAPS,  /* whole lines of the process's maps, executable ones only */
    LETTER_STACK, /* a piece of the copy; all pieces and their capture have consecutive tickets */
};

struct letter {
    uint32_t process; /* from mailbox.processes; a pid could repeat, or be in another namespace */
    uint16_t kind, size;
    uint32_t weight; /* of a capture */
    int32_t thread;  /* of maps: who read them, */
    int64_t time_ns; /* and when, by CLOCK_MONOTONIC */
    union {
        struct capture capture;
        char bytes[LETTER_BYTES];
    };
};

struct slot {
    /* The ticket plus one, stored with release once the letter is whole; the reader acquires it. */
    _Atomic uint64_t stamp;
    struct letter letter;
};

struct mailbox {
    uint64_t cookie;
    uint32_t version, slot_count;
    int64_t period_ns;
    /* These four are plain flags and counters, which order nothing. */
    /* Set by the reader, at a process's number modulo their count: it met a caller in no mapping.
     */
    atomic_bool doubts[MAILBOX_DOUBTS];
    _Atomic uint32_t processes; /* each fork and exec draws the next number */
    _Atomic uint64_t lost;      /* weight that found the ring full */
    _Atomic uint64_t head;      /* the next ticket */
    /* The reader releases it after copying a letter out; writers acquire it before reusing one. */
    _Atomic uint64_t tail;
    struct slot slots[];
};

#endif
