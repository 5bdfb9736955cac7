#include "client-lib/src/memo/float.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "proto/frames/memo.h"

struct environment {
    uint64_t control, status;
};

/* By hand, because fenv.h needs libm. The clobbers keep the arithmetic between the two: it starts
 * from loads and ends in stores. */
static void install(struct environment environment)
{
#if defined(__x86_64__)
    uint32_t mxcsr = (uint32_t)environment.control;
    __asm__ volatile("ldmxcsr %0" : : "m"(mxcsr) : "memory");
#elif defined(__aarch64__)
    __asm__ volatile("msr fpcr, %0; msr fpsr, %1"
                     :
                     : "r"(environment.control), "r"(environment.status)
                     : "memory");
#else
    (void)environment;
#endif
}

/* Installs the default environment, and returns the host's. */
static struct environment hold(void)
{
    struct environment host = {0};
    struct environment quiet = {0};
#if defined(__x86_64__)
    uint32_t mxcsr;
    __asm__ volatile("stmxcsr %0" : "=m"(mxcsr));
    host.control = mxcsr;
    quiet.control = 0x1f80; /* every exception masked, rounding to nearest */
#elif defined(__aarch64__)
    __asm__ volatile("mrs %0, fpcr; mrs %1, fpsr" : "=r"(host.control), "=r"(host.status));
#endif
    install(quiet);
    return host;
}

static double number(uint64_t bits, unsigned type)
{
    if (type == MEMO_INT)
        return (int32_t)(uint32_t)bits;
    if (type == MEMO_INT64)
        return (double)(int64_t)bits;
    if (type == MEMO_FLOAT) {
        float single;
        memcpy(&single, &bits, sizeof single);
        return single;
    }
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static double larger(double a, double b)
{
    return a > b ? a : b;
}

static struct memo_error error_of(const struct memo_pair *pair)
{
    double first = number(pair->first, pair->type);
    double later = number(pair->later, pair->type);
    if (!isfinite(first) || !isfinite(later))
        return (struct memo_error){INFINITY, INFINITY};
    double distance = __builtin_fabs(first - later);
    /* Neighbouring 64-bit integers can round to one double. */
    if (pair->type == MEMO_INT64)
        distance =
            (double)((int64_t)pair->first > (int64_t)pair->later ? pair->first - pair->later
                                                                 : pair->later - pair->first);
    double magnitude = larger(__builtin_fabs(first), __builtin_fabs(later));
    return (struct memo_error){distance, magnitude > 0 ? distance / magnitude : 0};
}

void memo_float_widen(struct memo_error *largest, const struct memo_pair *pairs, unsigned count)
{
    if (!count)
        return;
    struct environment host = hold();
    for (unsigned i = 0; i < count; i++) {
        struct memo_error error = error_of(&pairs[i]);
        largest->absolute = larger(largest->absolute, error.absolute);
        largest->relative = larger(largest->relative, error.relative);
    }
    install(host);
}

int memo_float_ppb(const double *percent, uint32_t *ppb)
{
    struct environment host = hold();
    /* NOLINTNEXTLINE(bugprone-incorrect-roundings): it is not negative */
    *ppb = *percent >= 0 && *percent <= 100 ? (uint32_t)(*percent * 1e7 + 0.5) : UINT32_MAX;
    install(host);
    return *ppb > MEMO_CULL_WHOLE ? -EINVAL : 0;
}
