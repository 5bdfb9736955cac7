#include "cli/report/turns.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "common/numbers.h"

enum { SLOTS = 1024 };

/* Daemons that share a slot share a rate. A group that has lost its slot to another only writes
 * more often. Each atomic stands alone, and orders nothing else. */
struct table {
    _Atomic int64_t paid_until_us[SLOTS]; /* by the daemon's socket */
    struct slot {
        _Atomic uint64_t group;
        uint8_t id[FRAME_ID_BYTES]; /* under LOCK_DOOR */
        _Atomic int64_t claimed_until_ms[OCCASIONS];
    } slots[SLOTS];
};

/* Each is a byte of the file, far past its end, at a place that the group's hash gives. */
enum lock { LOCK_DOOR, LOCK_MEMBER, LOCK_WRITER, LOCKS };

struct turns {
    int fd; /* -1: the table is this run's own */
    struct table *table;
    uint64_t node, group;
    bool claimed[OCCASIONS];
};

static int open_shared(void)
{
    char path[64];
    struct stat status;
    snprintf(path, sizeof path, "/dev/shm/millimon-turns-%u", geteuid());
    int fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    /* Allocated, since touching a hole in a full tmpfs is fatal. */
    if (fd < 0 || (fstat(fd, &status) == 0 && status.st_uid == geteuid() &&
                   posix_fallocate(fd, 0, sizeof(struct table)) == 0))
        return fd;
    close(fd);
    return -1;
}

static struct flock range_of(const struct turns *turns, enum lock lock, short type)
{
    return (struct flock){
        .l_type = type, .l_start = (off_t)((turns->group >> 8U) * LOCKS + lock), .l_len = 1};
}

static bool set_lock(const struct turns *turns, int command, enum lock lock, short type)
{
    struct flock range = range_of(turns, lock, type);
    return turns->fd < 0 || fcntl(turns->fd, command, &range) == 0;
}

bool turns_has_others(const struct turns *turns)
{
    struct flock range = range_of(turns, LOCK_MEMBER, F_WRLCK);
    return fcntl(turns->fd, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

static struct slot *slot_of(const struct turns *turns)
{
    return &turns->table->slots[turns->group % SLOTS];
}

static uint64_t hash_on(uint64_t seed, const char *text)
{
    return XXH3_64bits_withSeed(text, strlen(text), seed);
}

struct turns *turns_join(const char *socket, const char *job, const char *folder,
                         uint8_t id[FRAME_ID_BYTES], bool *is_first)
{
    struct turns *turns = calloc(1, sizeof *turns);
    if (!turns)
        return NULL;
    turns->node = hash_on(0, socket);
    turns->group = hash_on(hash_on(turns->node, job), folder);
    turns->fd = open_shared();
    turns->table = mmap(NULL, sizeof(struct table), PROT_READ | PROT_WRITE,
                        MAP_SHARED | (turns->fd < 0 ? MAP_ANONYMOUS : 0), turns->fd, 0);
    if (turns->table == MAP_FAILED) {
        turns_close(turns);
        return NULL;
    }
    struct slot *slot = slot_of(turns);
    set_lock(turns, F_OFD_SETLKW, LOCK_DOOR, F_WRLCK);
    *is_first = !turns_has_others(turns);
    if (*is_first) {
        slot->group = turns->group;
        memcpy(slot->id, id, FRAME_ID_BYTES);
        for (size_t i = 0; i < OCCASIONS; i++)
            slot->claimed_until_ms[i] = 0;
        turns_is_writer(turns);
    } else if (slot->group == turns->group) {
        memcpy(id, slot->id, FRAME_ID_BYTES);
    }
    set_lock(turns, F_OFD_SETLKW, LOCK_MEMBER, F_RDLCK);
    set_lock(turns, F_OFD_SETLK, LOCK_DOOR, F_UNLCK);
    return turns;
}

bool turns_is_writer(struct turns *turns)
{
    return set_lock(turns, F_OFD_SETLK, LOCK_WRITER, F_WRLCK);
}

bool turns_claim(struct turns *turns, enum occasion occasion, int64_t now_ms)
{
    struct slot *slot = slot_of(turns);
    int64_t until_ms = slot->claimed_until_ms[occasion];
    turns->claimed[occasion] |=
        now_ms >= until_ms && atomic_compare_exchange_strong(&slot->claimed_until_ms[occasion],
                                                             &until_ms, now_ms + TURNS_OCCASION_MS);
    return turns->claimed[occasion] || slot->group != turns->group;
}

int64_t turns_book(struct turns *turns, int64_t bytes, int64_t now_ms)
{
    _Atomic int64_t *paid_until_us = &turns->table->paid_until_us[turns->node % SLOTS];
    int64_t before_us = *paid_until_us, turn_us = 0;
    do
        turn_us = max_i64(before_us, now_ms * 1000);
    while (!atomic_compare_exchange_weak(paid_until_us, &before_us,
                                         turn_us + bytes * 1000000 / TURNS_BYTES_PER_S));
    return turn_us / 1000;
}

/* Of several that leave together one gets the whole lock, and by then all have sent their last. */
bool turns_leave(struct turns *turns)
{
    set_lock(turns, F_OFD_SETLK, LOCK_WRITER, F_UNLCK);
    set_lock(turns, F_OFD_SETLK, LOCK_MEMBER, F_UNLCK);
    return set_lock(turns, F_OFD_SETLK, LOCK_MEMBER, F_WRLCK);
}

void turns_close(struct turns *turns)
{
    if (!turns)
        return;
    if (turns->table != MAP_FAILED)
        munmap(turns->table, sizeof(struct table));
    if (turns->fd >= 0)
        close(turns->fd);
    free(turns);
}
