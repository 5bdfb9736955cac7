/* A growing buffer of variable-length integers and text, and its reader. */
#ifndef COMMON_BYTES_H
#define COMMON_BYTES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { VARINT_MAX_BYTES = 10 };

struct bytes {
    uint8_t *data;
    size_t size, capacity;
};

/* Reading past the end or something malformed sets `failed` and gives zeros from then on. */
struct reader {
    const uint8_t *at, *end;
    bool failed;
};

void bytes_grow(struct bytes *bytes, size_t more);

/* Returns room for `more` bytes at the end. The caller adds what it used to `size`. */
static inline uint8_t *bytes_reserve(struct bytes *bytes, size_t more)
{
    if (!bytes->data || more > bytes->capacity - bytes->size)
        bytes_grow(bytes, more);
    return bytes->data + bytes->size;
}

void bytes_append(struct bytes *bytes, const void *data, size_t size);
void bytes_put(struct bytes *bytes, uint64_t value);
void bytes_put_signed(struct bytes *bytes, int64_t value);
void bytes_put_blob(struct bytes *bytes, const void *data, size_t size);
/* A blob whose size is not known beforehand: the second call takes what the first returned. */
size_t bytes_begin_blob(struct bytes *bytes);
void bytes_end_blob(struct bytes *bytes, size_t start);
void bytes_put_text(struct bytes *bytes, const char *text); /* NULL is allowed */
/* Gives back spare capacity. */
void bytes_trim(struct bytes *bytes);
void bytes_free(struct bytes *bytes);

struct reader reader_of(const void *data, size_t size);
void reader_fail(struct reader *reader);
/* A number that must be at most `most`. */
size_t reader_bounded(struct reader *reader, size_t most);
void reader_copy(struct reader *reader, void *out, size_t size);
struct reader reader_blob(struct reader *reader);
/* Replaces *text, which is NULL or from malloc, with valid UTF-8. */
void reader_text(struct reader *reader, char **text);

/* Maps differences near zero, of either sign, to small numbers. */
static inline uint64_t zigzag(uint64_t difference)
{
    return difference << 1U ^ (0 - (difference >> 63U));
}

static inline uint64_t unzigzag(uint64_t value)
{
    return value >> 1U ^ (0 - (value & 1U));
}

static inline uint8_t *varint_write(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7U)
        *at++ = (uint8_t)(value | 0x80U);
    *at++ = (uint8_t)value;
    return at;
}

static inline uint64_t reader_get(struct reader *reader)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && reader->at != reader->end; shift += 7) {
        uint8_t byte = *reader->at++;
        value |= (uint64_t)(byte & 0x7fU) << shift;
        if (byte < 0x80)
            return value;
    }
    reader_fail(reader);
    return 0;
}

static inline int64_t reader_signed(struct reader *reader)
{
    return (int64_t)unzigzag(reader_get(reader));
}

static inline bool reader_more(const struct reader *reader)
{
    return reader->at != reader->end;
}

#endif
