/* uthash, with a faster function than its own. */
#ifndef COMMON_HASH_H
#define COMMON_HASH_H

#include <xxhash.h>

#define HASH_FUNCTION(key, size, hash) ((hash) = (unsigned)XXH3_64bits(key, size))
#include <uthash.h>

#endif
