/* The format: the least step; a width in bits; unless that is 0, how many low bits are zero in
 * every step (memory moves by whole pages); and the rest of each step's distance from the least.
 *
 * Those are packed two at a time, side by side in pairs of words, which any vector unit does in one
 * go. Each word of the last pair is cut to the bytes that it uses. */
#include "daemon/model/events/column.h"

#include <string.h>

#include "common/numbers.h"

typedef uint64_t pair __attribute__((vector_size(16)));

enum { MAX_PAIRS = COLUMN_MAX_VALUES / 2 };

struct packing {
    uint64_t least;
    unsigned width, shift;
};

int64_t column_most(const int64_t *values, size_t count)
{
    int64_t most = INT64_MIN;
    for (size_t i = 0; i < count; i++)
        most = max_i64(most, values[i]);
    return most;
}

static struct packing find_steps(const int64_t *values, size_t count, int64_t *restrict steps)
{
    int64_t least = INT64_MAX;
    int64_t most = INT64_MIN;
    uint64_t bits = 0;
    for (size_t i = 1; i < count; i++) {
        int64_t step = steps[i - 1] = wrapping_subtract(values[i], values[i - 1]);
        least = min_i64(least, step);
        most = max_i64(most, step);
        bits |= (uint64_t)step;
    }
    steps[count - 1] = least; /* fills an odd pair */
    if (least == most)
        return (struct packing){.least = (uint64_t)least};
    unsigned shift = (unsigned)__builtin_ctzll(bits);
    unsigned spread = 64 - (unsigned)__builtin_clzll((uint64_t)most - (uint64_t)least);
    return (struct packing){(uint64_t)least, spread - shift, shift};
}

static inline pair bits_of(const int64_t *steps, size_t index, struct packing packing)
{
    pair two;
    memcpy(&two, &steps[2 * index], sizeof two);
    return (two - packing.least) >> packing.shift;
}

struct packer {
    pair words;
    uint8_t *at; /* where they will go */
    unsigned filled;
};

static inline void put(struct packer *packer, pair bits, unsigned width)
{
    packer->words |= bits << packer->filled;
    packer->filled += width;
    if (packer->filled < 64)
        return;
    packer->at = mempcpy(packer->at, &packer->words, sizeof packer->words);
    packer->filled -= 64;
    packer->words = packer->filled ? bits >> (width - packer->filled) : (pair){0};
}

void column_pack(struct bytes *out, const int64_t *values, size_t count)
{
    int64_t steps[COLUMN_MAX_VALUES];
    struct packing packing = find_steps(values, count, steps);
    bytes_put_signed(out, (int64_t)packing.least);
    bytes_put(out, packing.width);
    if (packing.width == 0)
        return;
    bytes_put(out, packing.shift);

    size_t pairs = count / 2;
    struct packer packer = {
        .at = bytes_reserve(out, (pairs * packing.width / 64 + 1) * sizeof(pair))};
    for (size_t i = 0; i < pairs; i++)
        put(&packer, bits_of(steps, i, packing), packing.width);
    for (size_t side = 0; side < 2; side++, packer.at += (packer.filled + 7) / 8)
        memcpy(packer.at, &(uint64_t){packer.words[side]}, sizeof(uint64_t));
    out->size = (size_t)(packer.at - out->data);
}

void column_unpack(struct reader *in, int64_t *values, size_t count)
{
    uint64_t least = (uint64_t)reader_signed(in);
    unsigned width = (unsigned)reader_bounded(in, 64);
    unsigned shift = width ? (unsigned)reader_bounded(in, 64 - width) : 0;
    size_t whole = count / 2 * width / 64;
    uint64_t words[MAX_PAIRS + 2][2];
    memset(words[whole], 0, 2 * sizeof words[0]);
    reader_copy(in, words, whole * sizeof words[0]);
    for (size_t side = 0; side < 2; side++)
        reader_copy(in, &words[whole][side], (count / 2 * width % 64 + 7) / 8);

    uint64_t mask = width ? UINT64_MAX >> (64 - width) : 0;
    for (size_t i = 0; i + 1 < count; i++) {
        size_t bit = i / 2 * width;
        unsigned __int128 both =
            (unsigned __int128)words[bit / 64 + 1][i % 2] << 64U | words[bit / 64][i % 2];
        uint64_t step = least + (((uint64_t)(both >> bit % 64) & mask) << shift);
        values[i + 1] = wrapping_add(values[i], (int64_t)step);
    }
}
