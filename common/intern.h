/* Numbers distinct keys from 0, in the order that they are added. A table starts zeroed.
 * It is for tables that only grow, to millions of small keys. There uthash, with an allocation and
 * 56 bytes to an entry, takes twice as long. */
#ifndef COMMON_INTERN_H
#define COMMON_INTERN_H

#include "common/bytes.h"

#define INTERN_NONE UINT32_MAX

struct intern {
    struct bytes keys;
    struct intern_entry *entries; /* by number */
    uint32_t *slots;              /* a number plus one, or 0 */
    uint32_t count, slot_count;
    uintptr_t seed; /* an address, so that input cannot be made to collide */
};

/* The key's number, or INTERN_NONE. */
uint32_t intern_find(const struct intern *table, const void *key, size_t size);

/* The key's number. A new key is copied, and gets the former `count`. */
uint32_t intern_add(struct intern *table, const void *key, size_t size);

/* The table's copy of a key, followed by a NUL. Adding a key may move it. */
const char *intern_text(const struct intern *table, uint32_t number);

void intern_free(struct intern *table);

#endif
