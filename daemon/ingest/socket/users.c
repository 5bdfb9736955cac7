#include "daemon/ingest/socket/users.h"

#include <pwd.h>
#include <stdio.h>
#include <utlist.h>

#include "common/alloc.h"
#include "common/text.h"

/* Of the pool's four threads, so that a directory server that hangs leaves one to the store. */
enum { MAX_LOOKUPS = 3 };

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

static void look_up(uv_work_t *lookup)
{
    struct user *user = (struct user *)lookup;
    user->found = user_name(user->uid);
}

static void start_lookups(struct users *users);

static void on_looked_up(uv_work_t *lookup, int status)
{
    (void)status;
    struct users *users = lookup->data;
    struct user *user = (struct user *)lookup;
    user->name = user->found;
    users->lookups--;
    users->on_named(users->context, user);
    start_lookups(users);
}

static void start_lookups(struct users *users)
{
    for (struct user *user = users->table; user; user = user->hh.next) {
        if (!user->lookup.data && users->lookups < MAX_LOOKUPS) {
            user->lookup.data = users;
            users->lookups++;
            uv_queue_work(users->loop, &user->lookup, look_up, on_looked_up);
        }
    }
}

struct user *users_get(struct users *users, uint32_t uid)
{
    struct user *user = NULL;
    HASH_FIND(hh, users->table, &uid, sizeof uid, user);
    if (!user) {
        user = alloc_zeroed(1, sizeof *user);
        user->uid = uid;
        HASH_ADD(hh, users->table, uid, sizeof uid, user);
        start_lookups(users);
    }
    return user;
}

void users_free(struct users *users)
{
    struct user *user = users->table;
    HASH_CLEAR(hh, users->table);
    while (user) {
        struct user *next = user->hh.next;
        free(user->name);
        free(user);
        user = next;
    }
}
