#include "cli/observe/sampler/labels.h"

#include <uthash.h>

#include "common/demangle.h"
#include "proto/frames/frame.h"

struct known_label {
    UT_hash_handle hh;
    const char *function;
    char text[];
};

const char *labels_find(struct labels *labels, const char *function)
{
    struct known_label *known;
    HASH_FIND_PTR(labels->entries, &function, known);
    if (known)
        return known->text;
    char *whole = demangle(function);
    size_t size = whole ? strnlen(whole, FRAME_MAX_TEXT_BYTES) : 0;
    if (whole && whole[size])
        memset(whole + size - 3, '.', 3);
    if ((known = calloc(1, sizeof *known + size + 1))) {
        known->function = function;
        memcpy(known->text, whole ? whole : "", size);
        HASH_ADD_PTR(labels->entries, function, known);
        labels->bytes += sizeof *known + size;
    }
    free(whole);
    return known ? known->text : "";
}

void labels_clear(struct labels *labels)
{
    struct known_label *known = labels->entries;
    HASH_CLEAR(hh, labels->entries);
    for (struct known_label *next; known; known = next) {
        next = known->hh.next;
        free(known);
    }
    labels->bytes = 0;
}
