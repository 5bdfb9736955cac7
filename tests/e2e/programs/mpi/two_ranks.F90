! Rank 1 works ten times as long as rank 0, which waits for it. -DHEADER or -DMODULE=NAME chooses the
! binding. Some MPIs make further calls of their own inside Sendrecv_replace.
program two_ranks
#ifdef MODULE
  use MODULE
#endif
  implicit none
#ifdef HEADER
  include "mpif.h"
#endif
  integer :: rank, step, total, error
  double precision :: until
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Barrier(MPI_COMM_WORLD, error)
  do step = 1, 5
    until = MPI_Wtime() + merge(0.1d0, 0.01d0, rank == 1)
    do while (MPI_Wtime() < until)
    end do
    call MPI_Allreduce(step, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
    if (total /= 2 * step) stop 1
  end do
  total = rank
  call MPI_Sendrecv_replace(total, 1, MPI_INTEGER, 1 - rank, 7, 1 - rank, 7, MPI_COMM_WORLD, &
                            MPI_STATUS_IGNORE, error)
  if (total /= 1 - rank) stop 2
  call MPI_Finalize(error)
end program
