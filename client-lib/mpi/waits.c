/* libmillimon_mpi: stands in for MPI's blocking calls, through the profiling interface.
 *
 * MPI waits by spinning, so a rank with nothing to do looks as busy as the one that it waits for.
 * Each call here is idle time, and a region too, which shows where a stuck or killed rank stood. */
#include <millimon.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

/* Open from MPI_Init to MPI_Finalize, which MPI requires of one thread. 0: not open. */
static millimon_region whole_run;

/* Only time inside a region is busy, and the program may have none of its own. */
static int begin_run(int result)
{
    const char *wanted = getenv("MILLIMON_MPI_REGION");
    if (result == MPI_SUCCESS && !(wanted && strcmp(wanted, "0") == 0)) {
        whole_run = millimon_region_define("MPI program", 0);
        millimon_begin(whole_run);
    }
    return result;
}

static int call_finalize(void)
{
    MILLIMON_SCOPE("MPI_Finalize");
    return PMPI_Finalize();
}

/* Each MPI names the parameters in its own way. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

int MPI_Init(int *argc, char ***argv)
{
    return begin_run(PMPI_Init(argc, argv));
}

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    return begin_run(PMPI_Init_thread(argc, argv, required, provided));
}

int MPI_Finalize(void)
{
    if (whole_run)
        millimon_end(whole_run);
    whole_run = 0;
    millimon_idle_begin();
    int result = call_finalize();
    millimon_idle_end();
    return result;
}

/* The region lies within the idle span, so that it adds no busy time. */
#define WAITS(name, parameters, arguments)                                                         \
    int name parameters                                                                            \
    {                                                                                              \
        int result;                                                                                \
        millimon_idle_begin();                                                                     \
        {                                                                                          \
            MILLIMON_SCOPE(#name);                                                                 \
            result = P##name arguments;                                                            \
        }                                                                                          \
        millimon_idle_end();                                                                       \
        return result;                                                                             \
    }

/* clang-format off */

/* Point to point */
WAITS(MPI_Send, (const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm),
      (data, count, type, to, tag, comm))
WAITS(MPI_Ssend, (const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm),
      (data, count, type, to, tag, comm))
WAITS(MPI_Rsend, (const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm),
      (data, count, type, to, tag, comm))
WAITS(MPI_Recv, (void *buffer, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm,
       MPI_Status *status),
      (buffer, count, type, source, tag, comm, status))
WAITS(MPI_Mrecv, (void *buffer, int count, MPI_Datatype type, MPI_Message *message,
       MPI_Status *status),
      (buffer, count, type, message, status))
WAITS(MPI_Sendrecv, (const void *data, int send_count, MPI_Datatype send_type, int to, int send_tag,
       void *buffer, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm,
       MPI_Status *status),
      (data, send_count, send_type, to, send_tag, buffer, count, type, source, tag, comm, status))
WAITS(MPI_Sendrecv_replace, (void *buffer, int count, MPI_Datatype type, int to, int send_tag,
       int source, int tag, MPI_Comm comm, MPI_Status *status),
      (buffer, count, type, to, send_tag, source, tag, comm, status))

/* Probes and waits */
WAITS(MPI_Probe, (int source, int tag, MPI_Comm comm, MPI_Status *status),
      (source, tag, comm, status))
WAITS(MPI_Mprobe, (int source, int tag, MPI_Comm comm, MPI_Message *message, MPI_Status *status),
      (source, tag, comm, message, status))
WAITS(MPI_Wait, (MPI_Request *request, MPI_Status *status), (request, status))
WAITS(MPI_Waitall, (int count, MPI_Request *requests, MPI_Status *statuses),
      (count, requests, statuses))
WAITS(MPI_Waitany, (int count, MPI_Request *requests, int *which, MPI_Status *status),
      (count, requests, which, status))
WAITS(MPI_Waitsome, (int count, MPI_Request *requests, int *done, int *which, MPI_Status *statuses),
      (count, requests, done, which, statuses))

/* Collectives */
WAITS(MPI_Barrier, (MPI_Comm comm), (comm))
WAITS(MPI_Bcast, (void *buffer, int count, MPI_Datatype type, int root, MPI_Comm comm),
      (buffer, count, type, root, comm))
WAITS(MPI_Gather, (const void *data, int send_count, MPI_Datatype send_type, void *buffer,
       int count, MPI_Datatype type, int root, MPI_Comm comm),
      (data, send_count, send_type, buffer, count, type, root, comm))
WAITS(MPI_Gatherv, (const void *data, int send_count, MPI_Datatype send_type, void *buffer,
       const int *counts, const int *offsets, MPI_Datatype type, int root, MPI_Comm comm),
      (data, send_count, send_type, buffer, counts, offsets, type, root, comm))
WAITS(MPI_Scatter, (const void *data, int send_count, MPI_Datatype send_type, void *buffer,
       int count, MPI_Datatype type, int root, MPI_Comm comm),
      (data, send_count, send_type, buffer, count, type, root, comm))
WAITS(MPI_Scatterv, (const void *data, const int *send_counts, const int *send_offsets,
       MPI_Datatype send_type, void *buffer, int count, MPI_Datatype type, int root, MPI_Comm comm),
      (data, send_counts, send_offsets, send_type, buffer, count, type, root, comm))
WAITS(MPI_Allgather, (const void *data, int send_count, MPI_Datatype send_type, void *buffer,
       int count, MPI_Datatype type, MPI_Comm comm),
      (data, send_count, send_type, buffer, count, type, comm))
WAITS(MPI_Allgatherv, (const void *data, int send_count, MPI_Datatype send_type, void *buffer,
       const int *counts, const int *offsets, MPI_Datatype type, MPI_Comm comm),
      (data, send_count, send_type, buffer, counts, offsets, type, comm))
WAITS(MPI_Alltoall, (const void *data, int send_count, MPI_Datatype send_type, void *buffer,
       int count, MPI_Datatype type, MPI_Comm comm),
      (data, send_count, send_type, buffer, count, type, comm))
WAITS(MPI_Alltoallv, (const void *data, const int *send_counts, const int *send_offsets,
       MPI_Datatype send_type, void *buffer, const int *counts, const int *offsets,
       MPI_Datatype type, MPI_Comm comm),
      (data, send_counts, send_offsets, send_type, buffer, counts, offsets, type, comm))
WAITS(MPI_Alltoallw, (const void *data, const int *send_counts, const int *send_offsets,
       const MPI_Datatype *send_types, void *buffer, const int *counts, const int *offsets,
       const MPI_Datatype *types, MPI_Comm comm),
      (data, send_counts, send_offsets, send_types, buffer, counts, offsets, types, comm))
WAITS(MPI_Reduce, (const void *data, void *buffer, int count, MPI_Datatype type, MPI_Op op,
       int root, MPI_Comm comm),
      (data, buffer, count, type, op, root, comm))
WAITS(MPI_Allreduce, (const void *data, void *buffer, int count, MPI_Datatype type, MPI_Op op,
       MPI_Comm comm),
      (data, buffer, count, type, op, comm))
WAITS(MPI_Reduce_scatter, (const void *data, void *buffer, const int *counts, MPI_Datatype type,
       MPI_Op op, MPI_Comm comm),
      (data, buffer, counts, type, op, comm))
WAITS(MPI_Reduce_scatter_block, (const void *data, void *buffer, int count, MPI_Datatype type,
       MPI_Op op, MPI_Comm comm),
      (data, buffer, count, type, op, comm))
WAITS(MPI_Scan, (const void *data, void *buffer, int count, MPI_Datatype type, MPI_Op op,
       MPI_Comm comm),
      (data, buffer, count, type, op, comm))
WAITS(MPI_Exscan, (const void *data, void *buffer, int count, MPI_Datatype type, MPI_Op op,
       MPI_Comm comm),
      (data, buffer, count, type, op, comm))
WAITS(MPI_Neighbor_allgather, (const void *data, int send_count, MPI_Datatype send_type,
       void *buffer, int count, MPI_Datatype type, MPI_Comm comm),
      (data, send_count, send_type, buffer, count, type, comm))
WAITS(MPI_Neighbor_allgatherv, (const void *data, int send_count, MPI_Datatype send_type,
       void *buffer, const int *counts, const int *offsets, MPI_Datatype type, MPI_Comm comm),
      (data, send_count, send_type, buffer, counts, offsets, type, comm))
WAITS(MPI_Neighbor_alltoall, (const void *data, int send_count, MPI_Datatype send_type,
       void *buffer, int count, MPI_Datatype type, MPI_Comm comm),
      (data, send_count, send_type, buffer, count, type, comm))
WAITS(MPI_Neighbor_alltoallv, (const void *data, const int *send_counts, const int *send_offsets,
       MPI_Datatype send_type, void *buffer, const int *counts, const int *offsets,
       MPI_Datatype type, MPI_Comm comm),
      (data, send_counts, send_offsets, send_type, buffer, counts, offsets, type, comm))
WAITS(MPI_Neighbor_alltoallw, (const void *data, const int *send_counts, const MPI_Aint *send_bytes,
       const MPI_Datatype *send_types, void *buffer, const int *counts, const MPI_Aint *bytes,
       const MPI_Datatype *types, MPI_Comm comm),
      (data, send_counts, send_bytes, send_types, buffer, counts, bytes, types, comm))
WAITS(MPI_Comm_dup, (MPI_Comm comm, MPI_Comm *out), (comm, out))
WAITS(MPI_Comm_split, (MPI_Comm comm, int color, int key, MPI_Comm *out), (comm, color, key, out))
WAITS(MPI_Comm_create, (MPI_Comm comm, MPI_Group group, MPI_Comm *out), (comm, group, out))

/* One-sided synchronization */
WAITS(MPI_Win_fence, (int flags, MPI_Win window), (flags, window))
WAITS(MPI_Win_start, (MPI_Group group, int flags, MPI_Win window), (group, flags, window))
WAITS(MPI_Win_complete, (MPI_Win window), (window))
WAITS(MPI_Win_wait, (MPI_Win window), (window))
WAITS(MPI_Win_lock, (int lock, int rank, int flags, MPI_Win window), (lock, rank, flags, window))
WAITS(MPI_Win_unlock, (int rank, MPI_Win window), (rank, window))
WAITS(MPI_Win_lock_all, (int flags, MPI_Win window), (flags, window))
WAITS(MPI_Win_unlock_all, (MPI_Win window), (window))
WAITS(MPI_Win_flush, (int rank, MPI_Win window), (rank, window))
WAITS(MPI_Win_flush_all, (MPI_Win window), (window))

/* clang-format on */
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
