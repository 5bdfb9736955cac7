/* Small things that every part of the library uses. */
#ifndef CLIENT_HOST_COMMON_H
#define CLIENT_HOST_COMMON_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define NEVER_INLINE __attribute__((noinline))

/* Where on the stack this function was called. All that it calls stands at lower addresses. */
#define STACK_PLACE ((uintptr_t)__builtin_dwarf_cfa())

/* An atomic whose comment names no pairing stands alone: nothing else is ordered by it. */
#define LOAD(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define LOAD_ACQUIRE(field) atomic_load_explicit(&(field), memory_order_acquire)
#define STORE(field, value) atomic_store_explicit(&(field), value, memory_order_relaxed)
#define STORE_RELEASE(field, value) atomic_store_explicit(&(field), value, memory_order_release)

/* The static library leaves the model to the linker. Inside a plugin, initial-exec would claim
 * scarce static space for all of that plugin's thread-local data, and dlopen could fail. */
#ifdef MILLIMON_SHARED
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))
#else
#define THREAD_LOCAL _Thread_local
#endif

#endif
