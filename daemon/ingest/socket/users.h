/* Names of users. A look-up may go to a directory server, so it stays off the loop thread. */
#ifndef INGEST_SOCKET_USERS_H
#define INGEST_SOCKET_USERS_H

#include <stdbool.h>
#include <uv.h>

#include "common/hash.h"

struct user {
    uv_work_t lookup;
    uint32_t uid;
    char *found; /* the look-up's own */
    char *name;  /* NULL until that has ended; its connections are not read till then */
    size_t connections;
    size_t uploading_bytes; /* of benchmark results that are not yet stored */
    UT_hash_handle hh;
};

struct users {
    uv_loop_t *loop;
    void (*on_named)(void *context, struct user *user);
    void *context;
    struct user *table;
    size_t lookups; /* under way */
};

/* Finds or adds a user, and has the name looked up. */
struct user *users_get(struct users *users, uint32_t uid);
/* Once the loop has run out. */
void users_free(struct users *users);

#endif
