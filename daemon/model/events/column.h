/* A series of integers as the steps between them, each in just the bits that tell it from the least
 * step. The first value and the count are the caller's to keep. */
#ifndef MODEL_EVENTS_COLUMN_H
#define MODEL_EVENTS_COLUMN_H

#include "common/bytes.h"

enum { COLUMN_MAX_VALUES = 256 };

/* `count` is from 2 to COLUMN_MAX_VALUES. Steps wrap, so any values will do. */
void column_pack(struct bytes *out, const int64_t *values, size_t count);

/* Fills in what follows values[0]. */
void column_unpack(struct reader *in, int64_t *values, size_t count);

int64_t column_most(const int64_t *values, size_t count);

#endif
