#ifndef CLI_TERMINAL_COMPLAIN_H
#define CLI_TERMINAL_COMPLAIN_H

/* Prints a line on standard error, safe for a terminal. Returns EXIT_FAILURE. */
__attribute__((format(printf, 1, 2))) int complain(const char *format, ...);

enum { CAUSE_BYTES = 1024 };

/* For what must not print: keeps the cause for the caller to complain of, and returns `error`. */
__attribute__((format(printf, 3, 4))) int fail(char cause[CAUSE_BYTES], int error,
                                               const char *format, ...);

#endif
