#include "client-lib/src/session/definitions.h"

#include <string.h>

#include "client-lib/src/host/own_memory.h"
#include "client-lib/src/session/session.h"

enum {
    NAMED_REGIONS = FRAME_MAX_REGIONS - 1, /* region N has index N - 1; region 0 is the overflow */
    REGION_TEXT_BYTES = 1536 << 10,
    STAT_TEXT_BYTES = FRAME_MAX_STATS * FRAME_MAX_TEXT_BYTES,
};

static_assert((NAMED_REGIONS + FRAME_MAX_STATS) * sizeof(struct frame_define) + REGION_TEXT_BYTES +
                      STAT_TEXT_BYTES +
                      DEFINITIONS_MAX_PHASES *
                          (sizeof(struct frame_phase) + FRAME_MAX_TEXT_BYTES) <=
                  SHARED_DEFINITIONS_BYTES,
              "the area holds all that the limits allow");
static_assert((int)MILLIMON_CPU == REGION_CPU && (int)MILLIMON_MEMORY == REGION_MEMORY,
              "flags travel as they are");

enum kind { REGIONS, STATS };
static const uint32_t capacities[] = {NAMED_REGIONS, FRAME_MAX_STATS};

/* In private memory, so that the names survive fork. Finding takes no lock. Adding takes the
 * session's, and raises the count last, so that a child forked halfway sees a sound table. */
static struct table {
    _Atomic uint32_t count; /* release after the entry; pairs with each acquire below */
    int64_t counted_bytes;
    _Atomic uint16_t slots[2 * NAMED_REGIONS]; /* an index plus one, or 0 */
    struct entry {
        uint32_t offset;
        uint16_t length, flags;
    } entries[NAMED_REGIONS];
    char text[REGION_TEXT_BYTES];
} tables[2];

__attribute__((constructor)) static void count_tables(void)
{
    own_memory_add(OWN_RESERVED, sizeof tables);
}

void definitions_append(const void *frame, size_t size)
{
    struct shared_header *header = session.header;
    uint32_t used = LOAD(header->definitions_bytes);
    if (used + size > SHARED_DEFINITIONS_BYTES)
        return;
    uint8_t *next = (uint8_t *)header + SHARED_DEFINITIONS_OFFSET + used;
    own_memory_fill(next, size);
    memcpy(next, frame, size);
    STORE_RELEASE(header->definitions_bytes, used + (uint32_t)size);
}

static void publish(enum kind kind, uint16_t type)
{
    const struct table *table = &tables[kind];
    _Atomic uint32_t *published = &session.own.published_names[kind];
    for (uint32_t index = LOAD(*published); index < LOAD(table->count); index++) {
        const struct entry *entry = &table->entries[index];
        struct {
            struct frame_define fixed;
            char text[FRAME_MAX_TEXT_BYTES];
        } frame;
        frame.fixed = (struct frame_define){
            .header = {.size = (uint32_t)sizeof frame.fixed + entry->length, .type = type},
            .index = kind == REGIONS ? index + 1 : index,
            .detail = entry->flags,
        };
        memcpy(frame.text, table->text + entry->offset, entry->length);
        definitions_append(&frame, frame.fixed.header.size);
        STORE_RELEASE(*published, index + 1);
    }
}

void definitions_publish(void)
{
    publish(REGIONS, FRAME_REGION);
    publish(STATS, FRAME_STAT);
}

/* Returns the name's index plus one, or else 0 and the slot where it belongs. */
static uint32_t find(enum kind kind, const struct name *name, uint32_t *slot)
{
    const struct table *table = &tables[kind];
    uint32_t count = LOAD_ACQUIRE(table->count), slots = 2 * capacities[kind];
    for (*slot = (uint32_t)(name->hash ^ name->hash >> 32U) % slots;; *slot = (*slot + 1) % slots) {
        uint32_t number = LOAD(table->slots[*slot]);
        if (number == 0 || number > count)
            return 0;
        const struct entry *entry = &table->entries[number - 1];
        if (entry->length == name->length &&
            memcmp(table->text + entry->offset, name->text, name->length) == 0)
            return number;
    }
}

/* Returns the name's index plus one, or 0 if there is no room. */
static uint32_t define(enum kind kind, const struct name *name, unsigned flags)
{
    struct table *table = &tables[kind];
    lock_take(&session.lock);
    uint32_t slot, number = find(kind, name, &slot), count = LOAD(table->count);
    uint32_t used = count ? table->entries[count - 1].offset + table->entries[count - 1].length : 0;
    if (!number && count < capacities[kind] && name->length <= sizeof table->text - used) {
        memcpy(table->text + used, name->text, name->length);
        table->entries[count] = (struct entry){used, (uint16_t)name->length, (uint16_t)flags};
        number = count + 1;
        STORE(table->slots[slot], (uint16_t)number);
        STORE_RELEASE(table->count, number);
        own_memory_recount(table, offsetof(struct table, text) + used + name->length,
                           &table->counted_bytes);
    }
    if (session_running())
        definitions_publish();
    lock_release(&session.lock);
    return number;
}

uint32_t definitions_find_region(const struct name *name)
{
    return find(REGIONS, name, &(uint32_t){0});
}

uint32_t definitions_add_region(const struct name *name, unsigned flags)
{
    enum { MANY = 128 }; /* a daemon that knows of so many more reads the boards more often */
    uint32_t region = define(REGIONS, name, flags);
    if (region && region % MANY == 0)
        session_wake_helper();
    return region;
}

int definitions_region_flags(uint32_t region)
{
    const struct table *table = &tables[REGIONS];
    if (region == REGION_OVERFLOW)
        return 0;
    return region <= LOAD_ACQUIRE(table->count) ? table->entries[region - 1].flags : -1;
}

int definitions_stat(const struct name *name)
{
    uint32_t number = find(STATS, name, &(uint32_t){0});
    if (!number || number > LOAD_ACQUIRE(session.own.published_names[STATS]))
        number = define(STATS, name, 0);
    return (int)number - 1;
}
