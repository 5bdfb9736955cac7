/* What the library tells the `millimon run` that it is under, if any. */
#ifndef CLIENT_SESSION_OBSERVER_H
#define CLIENT_SESSION_OBSERVER_H

/* The kernel's high-water mark includes the library, and reaches `run` even from a process that it
 * never saw. So this says what to take off, if that has grown much. It needs the guard, and never
 * waits. */
void observer_tell_peak(void);

#endif
