/* Where a rank shows `run` the MPI call that it is in. MPI waits by spinning, so the kernel cannot
 * tell. Only the thread that called MPI_Init writes it. */
#ifndef PROTO_SHARED_MPI_CALL_H
#define PROTO_SHARED_MPI_CALL_H

#include <stdalign.h>
#include <stdatomic.h>
#include <stdint.h>

struct mpi_call {
    /* Odd within a call. Release after `ip` and `fp`; pairs with the reader's acquire. */
    alignas(64) _Atomic uint64_t sequence;
    _Atomic uint64_t ip, fp;  /* in the stand-in for that call */
    _Atomic int64_t start_ns; /* when the rank took it */
    _Atomic int32_t pid, tid;
};

/* In libmillimon_diagnose: one for the calling thread, or NULL. */
struct mpi_call *millimon_diagnose_rank(void);

#endif
