/* What the CSV tables share. */
#ifndef CLI_EXPORT_CSV_H
#define CLI_EXPORT_CSV_H

#include <stdio.h>

/* csv_append_text, for a stream. */
void csv_put_text(FILE *out, const char *text);

#endif
