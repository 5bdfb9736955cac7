#ifndef CLI_TERMINAL_COMPLAIN_H
#define CLI_TERMINAL_COMPLAIN_H

/* Prints a line on standard error, safe for a terminal. Returns EXIT_FAILURE. */
__attribute__((format(printf, 1, 2))) int complain(const char *format, ...);

#endif
