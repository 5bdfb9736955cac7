#include "client-lib/src/session/definitions.h"

#include <errno.h>
#include <string.h>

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

static struct name_entry region_entries[NAMED_REGIONS];
static _Atomic uint16_t region_slots[2 * NAMED_REGIONS];
static char region_text[REGION_TEXT_BYTES];
static struct names regions = {NAMED_REGIONS, REGION_TEXT_BYTES, region_entries,
                               region_slots,  region_text,       0};

static struct name_entry stat_entries[FRAME_MAX_STATS];
static _Atomic uint16_t stat_slots[2 * FRAME_MAX_STATS];
static char stat_text[STAT_TEXT_BYTES];
static struct names stats = {FRAME_MAX_STATS, STAT_TEXT_BYTES, stat_entries,
                             stat_slots,      stat_text,       0};

/* Release after the frame; pairs with the acquire in definitions_stat. */
static _Atomic uint32_t published_regions, published_stats;

void definitions_append(const void *frame, size_t size)
{
    struct shared_header *header = session.header;
    uint32_t used = LOAD(header->definitions_bytes);
    if (used + size > SHARED_DEFINITIONS_BYTES)
        return;
    memcpy((uint8_t *)header + SHARED_DEFINITIONS_OFFSET + used, frame, size);
    STORE_RELEASE(header->definitions_bytes, used + (uint32_t)size);
}

static void publish(const struct names *names, uint16_t type, _Atomic uint32_t *published)
{
    for (uint32_t index = LOAD(*published); index < names_count(names); index++) {
        const struct name_entry *entry = &names->entries[index];
        struct {
            struct frame_define fixed;
            char text[FRAME_MAX_TEXT_BYTES];
        } frame;
        frame.fixed = (struct frame_define){
            .header = {.size = (uint32_t)sizeof frame.fixed + entry->length, .type = type},
            .index = type == FRAME_REGION ? index + 1 : index,
            .detail = entry->flags,
        };
        memcpy(frame.text, names->text + entry->offset, entry->length);
        definitions_append(&frame, frame.fixed.header.size);
        STORE_RELEASE(*published, index + 1);
    }
}

void definitions_publish(void)
{
    publish(&regions, FRAME_REGION, &published_regions);
    publish(&stats, FRAME_STAT, &published_stats);
}

static int define(struct names *names, const struct name *name, unsigned flags)
{
    lock_take(&session.lock);
    int index = names_add(names, name, flags);
    if (session_running())
        definitions_publish();
    lock_release(&session.lock);
    return index;
}

uint32_t definitions_find_region(const struct name *name)
{
    int index = names_find(&regions, name);
    return index < 0 ? REGION_OVERFLOW : (uint32_t)index + 1;
}

uint32_t definitions_add_region(const struct name *name, unsigned flags)
{
    int index = define(&regions, name, flags);
    return index < 0 ? REGION_OVERFLOW : (uint32_t)index + 1;
}

int definitions_region_flags(uint32_t region)
{
    if (region == REGION_OVERFLOW)
        return 0;
    return region <= names_count(&regions) ? region_entries[region - 1].flags : -1;
}

int definitions_stat(const struct name *name)
{
    int index = names_find(&stats, name);
    if (index >= 0 && (uint32_t)index < LOAD_ACQUIRE(published_stats))
        return index;
    return define(&stats, name, 0);
}

void definitions_after_fork(void)
{
    STORE(published_regions, 0);
    STORE(published_stats, 0);
}
