/* An MPI program in which one rank has five times the work of the others, who wait for it.
 * Every rank looks fully busy to top. It makes no Millimon call: libmillimon_mpi does that.
 *
 *     mpirun -n 4 imbalance [STEPS [SLOW-RANK]]
 */
#include <mpi.h>
#include <stdlib.h>

#define STEP_S 0.02
#define SLOW_FACTOR 5

/* By the clock, so that the imbalance is the same when ranks outnumber processors. */
static double compute(double duration_s)
{
    double rounds = 0;
    double end_s = MPI_Wtime() + duration_s;
    while (MPI_Wtime() < end_s)
        rounds++;
    return rounds;
}

static void pass_round_the_ring(double value, int rank, int ranks)
{
    double neighbours;
    MPI_Request request;
    MPI_Irecv(&neighbours, 1, MPI_DOUBLE, (rank + ranks - 1) % ranks, 0, MPI_COMM_WORLD, &request);
    MPI_Send(&value, 1, MPI_DOUBLE, (rank + 1) % ranks, 0, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv)
{
    int rank;
    int ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    long steps = argc > 1 ? strtol(argv[1], NULL, 10) : 100;
    long slow_rank = argc > 2 ? strtol(argv[2], NULL, 10) : ranks / 2;

    for (long step = 0; step < steps; step++) {
        double rounds = compute(rank == slow_rank ? SLOW_FACTOR * STEP_S : STEP_S);
        double total;
        pass_round_the_ring(rounds, rank, ranks);
        MPI_Allreduce(&rounds, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    MPI_Finalize();
    return 0;
}
