/* For the loops that every event passes through, which are written to take many numbers at once. */
#ifndef MODEL_EVENTS_LANES_H
#define MODEL_EVENTS_LANES_H

/* Plain x86-64 has only two lanes, and cannot compare them, so such a function is compiled twice
 * and the loader chooses. That comes too early for a sanitizer, whose builds test the plain one. */
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_ADDRESS__) &&                \
    !defined(__SANITIZE_THREAD__)
#define USES_LANES __attribute__((target_clones("avx2", "default")))
#else
#define USES_LANES
#endif

#endif
