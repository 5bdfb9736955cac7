/* The names of the regions that libmillimon_mpi makes, by which the model knows them. */
#ifndef PROTO_FRAMES_MPI_REGIONS_H
#define PROTO_FRAMES_MPI_REGIONS_H

/* From MPI_Init to MPI_Finalize. Its self time is whatever a rank does outside other regions. */
#define MPI_RUN_REGION "MPI program"

/* The region of a call has the call's name. */
#define MPI_CALL_PREFIX "MPI_"

#endif
