/* JSON as PerfMonMT lays it out: four spaces a level, and keys in the order of their bytes. */
#ifndef CLI_EXPORT_INDENT_H
#define CLI_EXPORT_INDENT_H

#include <cJSON.h>
#include <stdio.h>

/* Ends with a newline. */
void indent_write(FILE *out, const cJSON *document);

#endif
