/* Rank 1 polls once and then waits for a message that never comes, so the others wait for it. */
#include <mpi.h>
#include <stddef.h>

int main(void)
{
    int rank, found;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 1) {
        MPI_Iprobe(0, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
        MPI_Probe(0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* waits */
    }
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
