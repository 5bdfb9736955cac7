/* Stands in for malloc and its kin, and for mmap. Each call goes on to the next allocator. */
#ifndef CLIENT_LIB_PRELOAD_ALLOCATORS_H
#define CLIENT_LIB_PRELOAD_ALLOCATORS_H

/* Returns the GAP_ bits of what will go unseen. */
unsigned allocators_start(void);

#endif
