/* Writes a JSON file with neither a FILE nor the heap, and raises no signal. */
#ifndef CLIENT_MEMO_WRITER_H
#define CLIENT_MEMO_WRITER_H

#include "client-lib/src/host/descriptor.h"

struct memo_writer {
    struct descriptor file;
    int error;           /* the first; what follows it is discarded */
    uint64_t room_bytes; /* before the limit on a file's size */
    size_t used;
    char buffer[32768];
};

/* Creates or empties a regular file. Returns 0 or a negative errno. */
int memo_writer_open(struct memo_writer *writer, const char *path);

/* Returns 0, or the first error since the file was opened. */
int memo_writer_close(struct memo_writer *writer);

void memo_writer_raw(struct memo_writer *writer, const char *text);

/* For pieces of at most 127 bytes. */
__attribute__((format(printf, 2, 3))) void memo_writer_format(struct memo_writer *writer,
                                                              const char *format, ...);

/* Sixteen digits, in lower case. */
void memo_writer_hex(struct memo_writer *writer, uint64_t bits);

/* Quoted and escaped. A byte that is not part of valid UTF-8 becomes U+FFFD. */
void memo_writer_string(struct memo_writer *writer, const char *text, size_t length);

#endif
