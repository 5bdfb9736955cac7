#include <stddef.h>

#include "client-lib/preload/preload.h"

/* Signed, since the tail may have passed a head that was read a while ago. */
static bool is_full_at(const struct post *post, uint64_t head)
{
    return (int64_t)(head - atomic_load(&post->mailbox->tail)) >= (int64_t)post->slot_count;
}

bool post_is_full(const struct post *post)
{
    return is_full_at(post, atomic_load(&post->mailbox->head));
}

struct slot *post_reserve(const struct post *post, enum letter_kind kind, uint64_t *ticket)
{
    struct mailbox *mailbox = post->mailbox;
    uint64_t head = atomic_load(&mailbox->head);
    do {
        if (is_full_at(post, head))
            return NULL;
    } while (!atomic_compare_exchange_weak(&mailbox->head, &head, head + 1));
    struct slot *slot = &mailbox->slots[head % post->slot_count];
    slot->letter.process = post->process;
    slot->letter.kind = kind;
    *ticket = head;
    return slot;
}

void post_commit(struct slot *slot, uint64_t ticket)
{
    atomic_store_explicit(&slot->stamp, ticket + 1, memory_order_release);
}
