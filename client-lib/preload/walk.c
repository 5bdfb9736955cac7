/* In code without frame pointers the frame register holds anything at all, so no address is
 * trusted. */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client-lib/preload/walk.h"

enum { SMALLEST_PAGE_BYTES = 4096, KERNEL_SIGSET_BYTES = 8 };

struct reader {
    struct stack_bounds bounds;
    uintptr_t readable_page;
};

/* The bounds keep out memory that another thread could unmap; this keeps out guard pages within
 * them. The kernel copies the set in before it rejects the operation, and changes nothing. */
static bool is_readable(struct reader *reader, uintptr_t address)
{
    uintptr_t page = address - address % SMALLEST_PAGE_BYTES;
    if (page != reader->readable_page &&
        (syscall(SYS_rt_sigprocmask, -1, page, NULL, KERNEL_SIGSET_BYTES) == 0 || errno != EINVAL))
        return false;
    reader->readable_page = page;
    return true;
}

/* Not memcpy, which a sanitizer in the program would check. */
static void copy_words(void *out, uintptr_t address, size_t size)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it comes from a register */
    const volatile uint64_t *words = (const volatile uint64_t *)address;
    for (size_t i = 0; i < size / sizeof *words; i++) {
        uint64_t word = words[i];
        memcpy((char *)out + i * sizeof word, &word, sizeof word);
    }
}

/* `size` is at most a page. */
static bool can_read(struct reader *reader, uintptr_t address, size_t size)
{
    return address >= reader->bounds.low && address < reader->bounds.high &&
           size <= reader->bounds.high - address && address % sizeof(uint64_t) == 0 &&
           is_readable(reader, address) && is_readable(reader, address + size - 1);
}

bool walk_can_read(uintptr_t address)
{
    return address >= SMALLEST_PAGE_BYTES && is_readable(&(struct reader){0}, address);
}

struct walk_start walk_from_signal(const ucontext_t *context, struct stack_bounds bounds)
{
#ifdef __x86_64__
    const greg_t *registers = context->uc_mcontext.gregs;
    return (struct walk_start){(uintptr_t)registers[REG_RIP],
                               (uintptr_t)registers[REG_RSP],
                               (uintptr_t)registers[REG_RBP],
                               (uintptr_t)registers[REG_RBX],
                               bounds,
                               0};
#else
    const mcontext_t *registers = &context->uc_mcontext;
    return (struct walk_start){registers->pc, registers->sp, registers->regs[29], 0, bounds, 0};
#endif
}

bool walk_is_after_system_call(const ucontext_t *context)
{
#ifdef __x86_64__
    /* The instruction leaves its end in rcx. A call that is to be restarted stands 2 bytes before.
     */
    const greg_t *registers = context->uc_mcontext.gregs;
    return registers[REG_RCX] == registers[REG_RIP] || registers[REG_RCX] == registers[REG_RIP] + 2;
#else
    uintptr_t before = context->uc_mcontext.pc - sizeof(uint32_t);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it comes from a register */
    return walk_can_read(before) && *(const uint32_t *)before == 0xd4000001; /* svc #0 */
#endif
}

size_t walk_stack_bytes(const struct walk_start *start)
{
    struct reader reader = {.bounds = start->bounds};
    uintptr_t sp = start->sp, end = sp + start->skipped;
    while (end - sp < CAPTURE_MAX_STACK_BYTES && can_read(&reader, end, sizeof(uint64_t)))
        end += SMALLEST_PAGE_BYTES - end % SMALLEST_PAGE_BYTES;
    if (end > sp && end > start->bounds.high)
        end = start->bounds.high;
    return end - sp < CAPTURE_MAX_STACK_BYTES ? end - sp : CAPTURE_MAX_STACK_BYTES;
}

void walk_copy_stack(void *out, const struct walk_start *start, size_t offset, size_t size)
{
    size_t zeros = offset < start->skipped ? start->skipped - offset : 0;
    zeros = zeros < size ? zeros : size;
    memset(out, 0, zeros);
    copy_words((char *)out + zeros, start->sp + offset + zeros, size - zeros);
}

void walk_capture(struct capture *capture, const struct walk_start *start)
{
    uintptr_t sp = start->sp, fp = start->fp;
    capture->ip = start->ip;
    capture->sp = sp;
    capture->fp = fp;
    capture->bx = start->bx;
    struct reader reader = {.bounds = {sp, sp < start->bounds.low ? 0 : start->bounds.high}};
    uint32_t count = 0;
    for (uint64_t frame[2]; count < CAPTURE_MAX_CALLERS && can_read(&reader, fp, sizeof frame);
         fp = frame[0]) {
        copy_words(frame, fp, sizeof frame);
        capture->callers[count++] = frame[1];
        reader.bounds.low = fp + sizeof frame;
    }
    capture->caller_count = count;
}
