/* Finds the functions that this library stands in for. */
#ifndef CLIENT_MPI_NEXT_H
#define CLIENT_MPI_NEXT_H

typedef void *_Atomic next_cache;

/* Looks it up once. If there is none, the program ends as it would have without this library. */
__attribute__((visibility("hidden"))) void *next_function(next_cache *cache, const char *name);

#endif
