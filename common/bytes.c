#include "common/bytes.h"

#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "common/utf8.h"

void bytes_grow(struct bytes *bytes, size_t more)
{
    bytes->capacity = bytes->size + more + bytes->size / 2 + 64;
    bytes->data = alloc_resize(bytes->data, bytes->capacity, 1);
}

void bytes_append(struct bytes *bytes, const void *data, size_t size)
{
    if (size == 0)
        return;
    memcpy(bytes_reserve(bytes, size), data, size);
    bytes->size += size;
}

void bytes_put(struct bytes *bytes, uint64_t value)
{
    uint8_t *at = bytes_reserve(bytes, VARINT_MAX_BYTES);
    bytes->size += (size_t)(varint_write(at, value) - at);
}

void bytes_put_signed(struct bytes *bytes, int64_t value)
{
    bytes_put(bytes, zigzag((uint64_t)value));
}

void bytes_put_blob(struct bytes *bytes, const void *data, size_t size)
{
    bytes_put(bytes, size);
    bytes_append(bytes, data, size);
}

size_t bytes_begin_blob(struct bytes *bytes)
{
    bytes_put(bytes, 0);
    return bytes->size;
}

void bytes_end_blob(struct bytes *bytes, size_t start)
{
    uint8_t prefix[VARINT_MAX_BYTES];
    size_t size = bytes->size - start, more = (size_t)(varint_write(prefix, size) - prefix) - 1;
    if (more > 0) {
        bytes_reserve(bytes, more);
        memmove(bytes->data + start + more, bytes->data + start, size);
        bytes->size += more;
    }
    memcpy(bytes->data + start - 1, prefix, more + 1);
}

/* The terminator is kept, which leaves the empty blob for NULL. */
void bytes_put_text(struct bytes *bytes, const char *text)
{
    bytes_put_blob(bytes, text, text ? strlen(text) + 1 : 0);
}

void bytes_trim(struct bytes *bytes)
{
    /* A copy fills a hole of its own size. Shrinking in place would cut up a larger one. */
    uint8_t *copy = alloc_copy(bytes->data, bytes->size);
    free(bytes->data);
    bytes->data = copy;
    bytes->capacity = bytes->size;
}

void bytes_free(struct bytes *bytes)
{
    free(bytes->data);
    *bytes = (struct bytes){0};
}

struct reader reader_of(const void *data, size_t size)
{
    const uint8_t *start = size ? data : (const void *)"";
    return (struct reader){.at = start, .end = start + size};
}

void reader_fail(struct reader *reader)
{
    reader->at = reader->end;
    reader->failed = true;
}

size_t reader_bounded(struct reader *reader, size_t most)
{
    uint64_t value = reader_get(reader);
    if (value <= most)
        return value;
    reader_fail(reader);
    return 0;
}

static struct reader take(struct reader *reader, size_t size)
{
    if (size > (size_t)(reader->end - reader->at)) {
        reader_fail(reader);
        return *reader;
    }
    reader->at += size;
    return (struct reader){.at = reader->at - size, .end = reader->at};
}

void reader_copy(struct reader *reader, void *out, size_t size)
{
    struct reader part = take(reader, size);
    if (part.failed)
        memset(out, 0, size);
    else
        memcpy(out, part.at, size);
}

struct reader reader_blob(struct reader *reader)
{
    return take(reader, reader_get(reader));
}

void reader_text(struct reader *reader, char **text)
{
    struct reader blob = reader_blob(reader);
    free(*text);
    *text = NULL;
    if (!reader_more(&blob))
        return;
    if (blob.end[-1] != '\0') {
        reader_fail(reader);
        return;
    }
    *text = alloc_text((const char *)blob.at);
    for (char *at = *text; *at;) {
        size_t length = utf8_decode(at, SIZE_MAX, &(uint32_t){0});
        if (length == 0)
            *at = '?';
        at += length;
    }
}
