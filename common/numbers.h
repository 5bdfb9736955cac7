/* Small arithmetic that every part needs. */
#ifndef COMMON_NUMBERS_H
#define COMMON_NUMBERS_H

#include <stdint.h>

#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)

/* Stands for a value that was not measured, where measured ones are never negative. */
enum { UNMEASURED = -1 };

static inline int64_t min_i64(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t max_i64(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t clamp_i64(int64_t value, int64_t least, int64_t most)
{
    return min_i64(max_i64(value, least), most);
}

static inline int64_t floor_to(int64_t value, int64_t step)
{
    int64_t rest = value % step;
    return value - (rest < 0 ? rest + step : rest);
}

static inline int64_t ceil_to(int64_t value, int64_t step)
{
    return floor_to(value + step - 1, step);
}

/* Clients choose the values that are summed, so a sum may wrap but must stay defined. */
static inline int64_t wrapping_add(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

static inline int64_t wrapping_subtract(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a - (uint64_t)b);
}

/* A sum that is unmeasured only if both parts are. */
static inline int64_t measured_add(int64_t a, int64_t b)
{
    return a < 0 ? b : b < 0 ? a : wrapping_add(a, b);
}

/* -1, 0 or 1, as qsort wants. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define BIT(index) (UINT64_C(1) << (unsigned)(index))

/* Removes the lowest bit of a non-empty set and returns its index. */
static inline unsigned take_bit(uint64_t *bits)
{
    unsigned index = (unsigned)__builtin_ctzll(*bits);
    *bits &= *bits - 1;
    return index;
}

#endif
