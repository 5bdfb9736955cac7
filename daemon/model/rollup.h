/* A tree of merged digests over a process's chunks, so that a query need not visit each of them.
 *
 * It is a cache, in memory only: a change marks one path, and the next query mends that. Its shape
 * follows the bits of the chunks' first numbers. So it is not upset when chunks shift in their
 * list, and a job that is read back from disk rounds its sums just as it did before. */
#ifndef MODEL_ROLLUP_H
#define MODEL_ROLLUP_H

#include "daemon/model/events.h"

void rollup_free(struct rollup *rollup);

/* A chunk that starts at this number has come or gone. */
void rollup_outdate(struct rollup *rollup, uint64_t first);

/* Adds the digests of the chunks from a place in the list to its end. */
void rollup_merge(struct events *events, size_t from, struct digest *digest);

/* The earliest chunk with most rss among the places from `from` up to `end`, of which there are
 * some. */
const struct chunk *rollup_largest(struct events *events, size_t from, size_t end);

#endif
