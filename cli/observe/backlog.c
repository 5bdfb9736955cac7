#include "cli/observe/backlog.h"

#include <string.h>

#include "proto/frames/frame.h"

static size_t frame_end(const struct backlog *backlog, size_t offset)
{
    struct frame_header header;
    memcpy(&header, backlog->bytes + offset, sizeof header);
    return offset + header.size;
}

static void discard(struct backlog *backlog, size_t size)
{
    struct frame_header header;
    for (size_t offset = 0; offset < size; offset += header.size) {
        memcpy(&header, backlog->bytes + offset, sizeof header);
        backlog->events += header.type == FRAME_EVENT;
    }
    backlog->size -= size;
    backlog->sent = backlog->sent > size ? backlog->sent - size : 0;
    memmove(backlog->bytes, backlog->bytes + size, backlog->size);
}

char *backlog_append(struct backlog *backlog, size_t size, bool *broken)
{
    assert(size <= backlog->capacity / 2);
    *broken = false;
    if (backlog->size + size > backlog->capacity) {
        size_t offset = 0;
        for (; offset < backlog->capacity / 2; backlog->first++)
            offset = frame_end(backlog, offset);
        *broken = offset > backlog->sent;
        discard(backlog, offset);
    }
    backlog->size += size;
    return backlog->bytes + backlog->size - size;
}

void backlog_acknowledge(struct backlog *backlog, uint64_t sequence)
{
    size_t offset = 0;
    for (; backlog->first < sequence && offset < backlog->sent; backlog->first++) {
        size_t end = frame_end(backlog, offset);
        if (end > backlog->sent)
            break;
        offset = end;
    }
    if (offset)
        discard(backlog, offset);
}
