#include "daemon/model/intern.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/model/alloc.h"
#include "daemon/model/hash.h"

struct intern_entry {
    UT_hash_handle hh;
    uint32_t number;
    char key[];
};

uint32_t intern_find(const struct intern *table, const void *key, size_t size)
{
    const struct intern_entry *entry;
    HASH_FIND(hh, table->by_key, key, (unsigned)size, entry);
    return entry ? entry->number : INTERN_NONE;
}

uint32_t intern_add(struct intern *table, const void *key, size_t size)
{
    uint32_t number = intern_find(table, key, size);
    if (number != INTERN_NONE)
        return number;
    struct intern_entry *entry = alloc_zeroed(1, sizeof *entry + size + 1);
    entry->number = table->count;
    memcpy(entry->key, key, size);
    HASH_ADD_KEYPTR(hh, table->by_key, entry->key, (unsigned)size, entry);
    table->by_number = alloc_grow(table->by_number, table->count, sizeof(struct intern_entry *));
    table->by_number[table->count] = entry;
    return table->count++;
}

const char *intern_text(const struct intern *table, uint32_t number)
{
    return table->by_number[number]->key;
}

void intern_free(struct intern *table)
{
    HASH_CLEAR(hh, table->by_key);
    for (uint32_t i = 0; i < table->count; i++)
        free(table->by_number[i]);
    free(table->by_number);
    *table = (struct intern){0};
}
