#include "client-lib/src/host/names.h"

#include <errno.h>
#include <string.h>

#include "common/utf8.h"

enum { HASH_DIGITS = 16 };

static uint64_t fnv1a(const char *text, size_t length)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (uint8_t)text[i]) * UINT64_C(0x100000001b3);
    return hash;
}

void name_from_string(struct name *name, const char *string)
{
    if (!string)
        string = "";
    name->length = strlen(string);
    name->hash = fnv1a(string, name->length);
    if (name->length <= sizeof name->text) {
        memcpy(name->text, string, name->length);
        return;
    }
    size_t kept = utf8_cut(string, sizeof name->text - HASH_DIGITS - 1);
    memcpy(name->text, string, kept);
    name->text[kept++] = '~';
    for (unsigned digit = HASH_DIGITS; digit-- > 0;)
        name->text[kept++] = "0123456789abcdef"[name->hash >> (4 * digit) & 15U];
    name->length = kept;
}

uint32_t names_count(const struct names *names)
{
    return LOAD_ACQUIRE(names->count);
}

/* Returns the name's index, or else -ENOENT and the slot where it belongs. */
static int probe(const struct names *names, const struct name *name, uint32_t *slot)
{
    uint32_t count = names_count(names);
    uint32_t slots = 2 * names->capacity;
    for (*slot = (uint32_t)(name->hash ^ name->hash >> 32U) % slots;; *slot = (*slot + 1) % slots) {
        uint32_t number = LOAD(names->slots[*slot]);
        if (number == 0 || number > count)
            return -ENOENT;
        const struct name_entry *entry = &names->entries[number - 1];
        if (entry->length == name->length &&
            memcmp(names->text + entry->offset, name->text, name->length) == 0)
            return (int)number - 1;
    }
}

int names_find(const struct names *names, const struct name *name)
{
    uint32_t slot;
    return probe(names, name, &slot);
}

int names_add(struct names *names, const struct name *name, unsigned flags)
{
    uint32_t slot;
    int index = probe(names, name, &slot);
    if (index >= 0)
        return index;
    uint32_t count = names_count(names);
    uint32_t used = count ? names->entries[count - 1].offset + names->entries[count - 1].length : 0;
    if (count == names->capacity || name->length > names->text_capacity - used)
        return -ENOSPC;
    memcpy(names->text + used, name->text, name->length);
    names->entries[count] = (struct name_entry){used, (uint16_t)name->length, (uint16_t)flags};
    STORE(names->slots[slot], (uint16_t)(count + 1));
    STORE_RELEASE(names->count, count + 1);
    return (int)count;
}
