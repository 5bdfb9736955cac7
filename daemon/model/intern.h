/* Numbers distinct keys from 0, in the order that they are added. A table starts zeroed. */
#ifndef MODEL_INTERN_H
#define MODEL_INTERN_H

#include <stddef.h>
#include <stdint.h>

#define INTERN_NONE UINT32_MAX

struct intern {
    struct intern_entry *by_key;
    struct intern_entry **by_number;
    uint32_t count;
};

/* The key's number, or INTERN_NONE. */
uint32_t intern_find(const struct intern *table, const void *key, size_t size);

/* The key's number. A new key is copied, and gets the former `count`. */
uint32_t intern_add(struct intern *table, const void *key, size_t size);

/* The table's copy of a key, followed by a NUL. */
const char *intern_text(const struct intern *table, uint32_t number);

void intern_free(struct intern *table);

#endif
