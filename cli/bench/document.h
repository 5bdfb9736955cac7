/* A JSON file that a person wrote, which can say where each of its values stands. */
#ifndef CLI_BENCH_DOCUMENT_H
#define CLI_BENCH_DOCUMENT_H

#include <cJSON.h>
#include <stdbool.h>

struct document {
    const char *path;
    cJSON *root;
};

/* Returns 0, or a negative errno after saying why on standard error: -EINVAL if the file is not
 * JSON. The caller deletes `root`. */
int document_read(struct document *document, const char *path);

/* Prints "FILE: instances[1].name: MESSAGE" on standard error. Returns false. */
__attribute__((format(printf, 3, 4))) bool
document_complain(const struct document *document, const cJSON *item, const char *format, ...);

#endif
