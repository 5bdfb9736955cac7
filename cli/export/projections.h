/* The text of Charm++ summary files, as Projections reads them. */
#ifndef CLI_EXPORT_PROJECTIONS_H
#define CLI_EXPORT_PROJECTIONS_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* What an entry point stands for. */
enum chare { CHARE_REGIONS, CHARE_PROGRAMS, CHARE_COUNT };

struct entry_point {
    enum chare chare;
    const char *name;
};

struct entry_totals {
    double time_s, calls, longest_s;
};

/* What all the files of a set agree on. */
struct summary_set {
    size_t processor_count, bin_count, entry_count;
    double bin_s;
    struct entry_point *entries;
};

/* BASE.sum.sts */
void projections_write_index(FILE *out, const struct summary_set *set);

/* BASE.N.sum, from a percentage for each bin and totals for each entry point. Returns false if a
 * total was past what the format can hold, and was cut. */
bool projections_write_processor(FILE *out, const struct summary_set *set, size_t number,
                                 const uint8_t *busy, const struct entry_totals *totals);

#endif
