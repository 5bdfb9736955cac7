/* A tree's totals of CPU time and I/O, from readings of its processes. No I/O.
 *
 * The kernel adds a process's figures to its parent's when the parent waits for it. The tree's
 * total is therefore that of each live process with the children it waited for, plus those that
 * left the tree with nobody in it to wait for them. Read parents before their children: one that is
 * waited for in between is then missed until the next reading, instead of counted twice. */
#ifndef CLI_OBSERVE_TREE_TOTALS_H
#define CLI_OBSERVE_TREE_TOTALS_H

#include <stdbool.h>
#include <stdint.h>

/* In the order of enum usage_field. */
enum { TOTAL_USER, TOTAL_SYSTEM, TOTAL_IO, TOTAL_FIELDS = TOTAL_IO + 4 };

struct totals {
    int64_t values[TOTAL_FIELDS];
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

/* Raises each total to a new reading. The kernel only estimates how CPU time divides into user and
 * system, so their sum is kept exact where raising each alone would overshoot it. */
void totals_raise(struct totals *totals, const struct totals *reading);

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
