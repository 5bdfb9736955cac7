/* Names of users. A look-up may go to a directory server, so it stays off the loop thread. */
#include <pwd.h>
#include <stdio.h>
#include <utlist.h>

#include "common/alloc.h"
#include "common/text.h"
#include "daemon/ingest/socket/internal.h"

struct lookup {
    uv_work_t work;
    struct ingest *ingest;
    struct user *user;
    char *name;
};

static char *user_name(uint32_t uid)
{
    char buffer[16384];
    struct passwd entry;
    struct passwd *found = NULL;
    if (getpwuid_r(uid, &entry, buffer, sizeof buffer, &found) == 0 && found)
        return text_clean(found->pw_name, strlen(found->pw_name));
    snprintf(buffer, sizeof buffer, "%u", uid);
    return alloc_text(buffer);
}

static void look_up(uv_work_t *work)
{
    struct lookup *lookup = work->data;
    lookup->name = user_name(lookup->user->uid);
}

static void on_looked_up(uv_work_t *work, int status)
{
    (void)status;
    struct lookup *lookup = work->data;
    struct connection *connection = NULL;
    struct connection *next = NULL;
    lookup->user->name = lookup->name;
    DL_FOREACH_SAFE (lookup->ingest->connections, connection, next)
        if (connection->user == lookup->user)
            connection_start_reading(connection);
    ingest_release(lookup->ingest);
    free(lookup);
}

struct user *user_get(struct ingest *ingest, uint32_t uid)
{
    struct user *user = NULL;
    HASH_FIND(hh, ingest->users, &uid, sizeof uid, user);
    if (user)
        return user;
    user = alloc_zeroed(1, sizeof *user);
    user->uid = uid;
    HASH_ADD(hh, ingest->users, uid, sizeof uid, user);

    struct lookup *lookup = alloc_zeroed(1, sizeof *lookup);
    *lookup = (struct lookup){.work.data = lookup, .ingest = ingest, .user = user};
    ingest->busy++;
    uv_queue_work(ingest->loop, &lookup->work, look_up, on_looked_up);
    return user;
}

void users_free(struct ingest *ingest)
{
    struct user *user = ingest->users;
    HASH_CLEAR(hh, ingest->users);
    while (user) {
        struct user *next = user->hh.next;
        free(user->name);
        free(user);
        user = next;
    }
}
