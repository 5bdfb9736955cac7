/* Reads the interrupted thread's stack. In code without frame pointers the frame register holds
 * anything at all, so no address is trusted. */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client-lib/preload/preload.h"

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

uint64_t walk_ip(const ucontext_t *context)
{
#ifdef __x86_64__
    return (uint64_t)context->uc_mcontext.gregs[REG_RIP];
#else
    return context->uc_mcontext.pc;
#endif
}

static uintptr_t walk_sp(const ucontext_t *context)
{
#ifdef __x86_64__
    return (uintptr_t)context->uc_mcontext.gregs[REG_RSP];
#else
    return context->uc_mcontext.sp;
#endif
}

size_t walk_stack_bytes(const ucontext_t *context, struct stack_bounds bounds)
{
    struct reader reader = {.bounds = bounds};
    uintptr_t sp = walk_sp(context), end = sp;
    while (end - sp < CAPTURE_MAX_STACK_BYTES && can_read(&reader, end, sizeof(uint64_t)))
        end += SMALLEST_PAGE_BYTES - end % SMALLEST_PAGE_BYTES;
    if (end > sp && end > bounds.high)
        end = bounds.high;
    return end - sp < CAPTURE_MAX_STACK_BYTES ? end - sp : CAPTURE_MAX_STACK_BYTES;
}

void walk_copy_stack(void *out, const ucontext_t *context, size_t offset, size_t size)
{
    copy_words(out, walk_sp(context) + offset, size);
}

void walk_capture(struct capture *capture, const ucontext_t *context, struct stack_bounds bounds)
{
#ifdef __x86_64__
    uintptr_t fp = (uintptr_t)context->uc_mcontext.gregs[REG_RBP];
    capture->bx = (uint64_t)context->uc_mcontext.gregs[REG_RBX];
#else
    uintptr_t fp = context->uc_mcontext.regs[29];
    capture->bx = 0;
#endif
    uintptr_t sp = walk_sp(context);
    capture->ip = walk_ip(context);
    capture->sp = sp;
    capture->fp = fp;
    struct reader reader = {.bounds = {sp, sp < bounds.low ? 0 : bounds.high}};
    uint32_t count = 0;
    for (uint64_t frame[2]; count < CAPTURE_MAX_CALLERS && can_read(&reader, fp, sizeof frame);
         fp = frame[0]) {
        copy_words(frame, fp, sizeof frame);
        capture->callers[count++] = frame[1];
        reader.bounds.low = fp + sizeof frame;
    }
    capture->caller_count = count;
}
