/* Counts the library's own memory as it is first touched, since the kernel tells only the whole
 * process's at a price that an event can pay. Nothing here takes a lock. */
#ifndef CLIENT_HOST_OWN_MEMORY_H
#define CLIENT_HOST_OWN_MEMORY_H

#include "client-lib/src/host/common.h"
#include "proto/shared/footprint.h"

/* Address space, and two kinds of resident page. */
enum own_memory_kind { OWN_RESERVED, OWN_PRIVATE, OWN_SHARED, OWN_KINDS };

void own_memory_add(enum own_memory_kind kind, int64_t bytes);

/* For the next bytes of shared memory that fills from the start of a page. */
void own_memory_fill(const void *start, size_t size);

/* Zeroed private memory, or NULL with errno set. */
void *own_memory_map(size_t size);
/* Likewise, as mmap would with these flags. */
void *own_memory_map_file(size_t size, int flags, int fd);
void own_memory_unmap(void *memory, size_t size, int64_t counted_bytes);

/* For private memory that is touched in no order: asks the kernel how much of it is resident, and
 * brings `counted_bytes` and the total up to that. It needs the guard. */
void own_memory_recount(const void *start, size_t size, int64_t *counted_bytes);

struct footprint own_memory_read(void);

/* Keeps a copy up to date there, for the daemon and for observers. */
void own_memory_publish_at(struct shared_footprint *copy);

void own_memory_after_fork(void);

#endif
