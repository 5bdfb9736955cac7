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

/* `size` is at most a page. Not memcpy, which a sanitizer in the program would check. */
static bool read_stack(struct reader *reader, uintptr_t address, void *out, size_t size)
{
    if (address < reader->bounds.low || address >= reader->bounds.high ||
        size > reader->bounds.high - address || address % sizeof(uint64_t) ||
        !is_readable(reader, address) || !is_readable(reader, address + size - 1))
        return false;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it comes from a register */
    const volatile uint64_t *words = (const volatile uint64_t *)address;
    for (size_t i = 0; i < size / sizeof *words; i++) {
        uint64_t word = words[i];
        memcpy((char *)out + i * sizeof word, &word, sizeof word);
    }
    return true;
}

uint64_t walk_ip(const ucontext_t *context)
{
#ifdef __x86_64__
    return (uint64_t)context->uc_mcontext.gregs[REG_RIP];
#else
    return context->uc_mcontext.pc;
#endif
}

void walk_capture(struct capture *capture, const ucontext_t *context, struct stack_bounds bounds)
{
#ifdef __x86_64__
    uintptr_t sp = (uintptr_t)context->uc_mcontext.gregs[REG_RSP];
    uintptr_t fp = (uintptr_t)context->uc_mcontext.gregs[REG_RBP];
#else
    uintptr_t sp = context->uc_mcontext.sp, fp = context->uc_mcontext.regs[29];
#endif
    capture->ip = walk_ip(context);
    capture->sp = sp;
    capture->fp = fp;
    capture->caller_count = capture->stack_bytes = 0;
    if (sp < bounds.low || sp >= bounds.high)
        return;
    struct reader reader = {.bounds = {sp, bounds.high}};
    size_t size = bounds.high - sp < CAPTURE_STACK_BYTES ? bounds.high - sp : CAPTURE_STACK_BYTES;
    if (read_stack(&reader, sp, capture->stack, size))
        capture->stack_bytes = (uint16_t)size;
    uint16_t count = 0;
    for (uint64_t frame[2];
         count < CAPTURE_MAX_CALLERS && read_stack(&reader, fp, frame, sizeof frame);
         fp = frame[0]) {
        capture->callers[count++] = frame[1];
        reader.bounds.low = fp + sizeof frame;
    }
    capture->caller_count = count;
}
