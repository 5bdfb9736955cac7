#include "cli/report/turns.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "common/alloc.h"
#include "common/clock.h"

enum {
    SLOTS = 1024,
    BYTES_PER_S = 256 << 10,
    WRITER_MS = 2000,    /* of silence, after which another member takes over */
    OCCASION_MS = 30000, /* about what the largest file takes at that rate */
    DOOR_MS = 200,
    TAG_BITS = 16,
};

/* Daemons that share a slot share a rate. Whoever loses a slot to another only writes more often.
 * Each atomic stands alone, and orders nothing else. */
struct turns_table {
    _Atomic int64_t paid_until_us[SLOTS]; /* by the daemon's socket */
    _Atomic uint64_t leases[SLOTS];       /* when each ends, and below that a tag of its subject */
    struct file {
        uint64_t group;
        uint8_t id[FRAME_ID_BYTES];
    } files[SLOTS]; /* under LOCK_DOOR */
};

/* Each is a byte of the file, far past its end, at a place that the group's hash gives. */
enum lock { LOCK_DOOR, LOCK_MEMBER, LOCKS };

static int open_shared(void)
{
    char path[64];
    struct stat status;
    snprintf(path, sizeof path, "/dev/shm/millimon-turns-%u", geteuid());
    int fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    /* Allocated, since touching a hole in a full tmpfs is fatal. */
    if (fd < 0 || (fstat(fd, &status) == 0 && status.st_uid == geteuid() &&
                   posix_fallocate(fd, 0, sizeof(struct turns_table)) == 0))
        return fd;
    close(fd);
    return -1;
}

static struct flock range_of(const struct turns *turns, enum lock lock, short type)
{
    return (struct flock){
        .l_type = type, .l_start = (off_t)((turns->group >> 8U) * LOCKS + lock), .l_len = 1};
}

static bool set_lock(const struct turns *turns, enum lock lock, short type)
{
    struct flock range = range_of(turns, lock, type);
    return turns->fd < 0 || fcntl(turns->fd, F_OFD_SETLK, &range) == 0;
}

bool turns_has_others(const struct turns *turns)
{
    struct flock range = range_of(turns, LOCK_MEMBER, F_WRLCK);
    return fcntl(turns->fd, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

static uint64_t hash_on(uint64_t seed, const char *text)
{
    return XXH3_64bits_withSeed(text, strlen(text), seed);
}

/* Daemons in containers, or one after another, can have one path and give the same ids. A daemon
 * that restarts costs its job a second file at worst. */
static uint64_t hash_daemon(const char *socket)
{
    struct stat file = {0};
    stat(socket, &file);
    uint64_t marks[] = {file.st_dev, file.st_ino, (uint64_t)file.st_mtim.tv_sec,
                        (uint64_t)file.st_mtim.tv_nsec};
    return XXH3_64bits(marks, sizeof marks);
}

void turns_join(struct turns *turns, const char *socket, const char *job, const char *pattern,
                const char *folder, uint8_t id[FRAME_ID_BYTES])
{
    turns->node = hash_on(0, socket);
    uint64_t of_job = hash_on(hash_daemon(socket), job);
    turns->job = hash_on(of_job, pattern);
    turns->group = hash_on(of_job, folder);
    turns->fd = open_shared();
    void *table = mmap(NULL, sizeof *turns->table, PROT_READ | PROT_WRITE,
                       MAP_SHARED | (turns->fd < 0 ? MAP_ANONYMOUS : 0), turns->fd, 0);
    turns->table = alloc_checked(table == MAP_FAILED ? NULL : table);
    /* Whoever holds it may have been stopped. Going on without it costs a second file at worst. */
    for (int waited_ms = 0; waited_ms < DOOR_MS && !set_lock(turns, LOCK_DOOR, F_WRLCK);
         waited_ms++)
        clock_pause_ms(1);
    struct file *file = &turns->table->files[turns->group % SLOTS];
    if (!turns_has_others(turns)) {
        file->group = turns->group;
        memcpy(file->id, id, FRAME_ID_BYTES);
    } else if (file->group == turns->group) {
        memcpy(id, file->id, FRAME_ID_BYTES);
    }
    set_lock(turns, LOCK_MEMBER, F_RDLCK);
    set_lock(turns, LOCK_DOOR, F_UNLCK);
}

bool turns_claim(struct turns *turns, enum occasion occasion, int64_t now_ms)
{
    uint64_t subject = (occasion == OCCASION_SAMPLE ? turns->group : turns->job) + occasion;
    uint64_t tag = subject >> (64U - TAG_BITS);
    int64_t until_ms = now_ms + (occasion == OCCASION_SAMPLE ? WRITER_MS : OCCASION_MS);
    _Atomic uint64_t *slot = &turns->table->leases[subject % SLOTS];
    uint64_t lease = *slot, renewed = (uint64_t)until_ms << TAG_BITS | tag;
    bool is_taken = lease != turns->leases[occasion] && lease % BIT(TAG_BITS) == tag &&
                    now_ms < (int64_t)(lease >> TAG_BITS);
    if (is_taken || !atomic_compare_exchange_strong(slot, &lease, renewed))
        return false;
    turns->leases[occasion] = renewed;
    return true;
}

int64_t turns_book(struct turns *turns, int64_t bytes, int64_t now_ms)
{
    _Atomic int64_t *paid_until_us = &turns->table->paid_until_us[turns->node % SLOTS];
    int64_t before_us = *paid_until_us, turn_us = 0;
    do
        turn_us = max_i64(before_us, now_ms * 1000);
    while (!atomic_compare_exchange_weak(paid_until_us, &before_us,
                                         turn_us + bytes * 1000000 / BYTES_PER_S));
    return turn_us / 1000;
}

/* Of several that leave together at least one finds no other, and by then all have sent their last.
 */
bool turns_leave(const struct turns *turns)
{
    set_lock(turns, LOCK_MEMBER, F_UNLCK);
    return !turns_has_others(turns);
}
