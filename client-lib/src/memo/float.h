/* The library's only floating-point arithmetic. The host may trap exceptions or test their flags,
 * so on x86-64 and AArch64 each function masks the traps and puts the flags back. */
#ifndef CLIENT_MEMO_FLOAT_H
#define CLIENT_MEMO_FLOAT_H

#include "client-lib/src/host/common.h"

struct memo_error {
    double absolute, relative;
};

/* Two outputs of one enum memo_type, as raw bits. */
struct memo_pair {
    uint64_t first, later;
    unsigned type;
};

/* Raises `largest` to cover each pair. It takes many, because masking the traps is slow. */
void memo_float_widen(struct memo_error *largest, const struct memo_pair *pairs, unsigned count);

/* Converts to parts per billion. Returns 0, or -EINVAL outside 0 to 100. */
int memo_float_ppb(const double *percent, uint32_t *ppb);

#endif
