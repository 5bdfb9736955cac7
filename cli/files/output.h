/* A set of files that appear whole and together, or not at all. A process has one such set: until
 * output_finish they have hidden names, and a signal removes them. */
#ifndef CLI_FILES_OUTPUT_H
#define CLI_FILES_OUTPUT_H

#include <stdbool.h>
#include <stdio.h>

/* Whether the path means standard output. */
bool output_is_standard(const char *path);

/* Ends the file before, and starts `path` followed by `suffix`. "-", a pipe or a device is written
 * to as it is. After a failure the stream discards what it gets, and output_finish explains. */
FILE *output_next(const char *path, const char *suffix);

/* Puts the files in place if `status` is success and all were written; else removes them.
 * Returns the exit status, and has said what could not be written. */
int output_finish(int status);

#endif
