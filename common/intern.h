/* Numbers distinct keys from 0, in the order that they are added. A table starts zeroed.
 * It is flat, unlike uthash, because each reply of /profile fills several on the loop thread. */
#ifndef COMMON_INTERN_H
#define COMMON_INTERN_H

#include "common/bytes.h"

#define INTERN_NONE UINT32_MAX

struct intern {
    struct bytes keys;
    struct intern_entry *entries; /* by number */
    uint32_t *slots;              /* a number plus one, or 0 */
    uint32_t count, slot_count;
};

/* The key's number, or INTERN_NONE. */
uint32_t intern_find(const struct intern *table, const void *key, size_t size);

/* The key's number. A new key is copied, and gets the former `count`. */
uint32_t intern_add(struct intern *table, const void *key, size_t size);

/* The table's copy of a key, followed by a NUL. Adding a key may move it. */
const char *intern_text(const struct intern *table, uint32_t number);

void intern_free(struct intern *table);

#endif
