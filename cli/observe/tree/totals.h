/* A tree's running totals, from readings of its processes. No I/O.
 *
 * The kernel adds a process's figures to its parent's when the parent waits for it. The tree's
 * total is therefore that of each live process with the children it waited for, plus those that
 * left the tree with nobody in it to wait for them. Read parents before their children: one that is
 * waited for in between is then missed until the next reading, instead of counted twice. */
#ifndef CLI_OBSERVE_TREE_TOTALS_H
#define CLI_OBSERVE_TREE_TOTALS_H

#include "proto/sender/sample.h"

struct totals {
    int64_t values[USAGE_FIELDS]; /* 0 for a level */
};

struct account {
    struct totals own;
    struct totals waited; /* its ended children, by the kernel */
    struct totals seen;   /* its ended children, by their last readings */
    bool discards;        /* the kernel never adds its children to `waited` */
};

struct tree_totals {
    struct totals departed;
    struct totals reported;
};

int64_t totals_cpu_ns(const struct totals *totals);

/* Raises each total to a new reading. The kernel only estimates how CPU time divides into user and
 * system, so their sum is kept exact where raising each alone would overshoot it. */
void totals_raise(struct totals *totals, const struct totals *reading);

/* Puts in a sample CPU time, those of `stat`, and those of `more`, a set of bits. */
void totals_show(const struct totals *totals, uint64_t more, struct sample *sample);

/* Adds the process, with its ended children. */
void account_add_to(const struct account *account, struct totals *sum);

/* Takes what waiting for the process gave, which includes its children. */
void account_settle(struct account *account, const struct totals *final);

/* The process is gone. `parent` is NULL if none in the tree waits for it. Close children first. */
void totals_close(struct tree_totals *totals, const struct account *account,
                  struct account *parent);

/* Brings `reported`, which never falls, up to date with the sum of the open accounts. */
void totals_report(struct tree_totals *totals, const struct totals *open);

#endif
