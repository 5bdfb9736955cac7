/* What the CSV tables share. */
#ifndef CLI_EXPORT_CSV_H
#define CLI_EXPORT_CSV_H

#include <stdio.h>

/* One cell, by the daemon's rule: quoted if need be, and with a ' before what a spreadsheet would
 * run as a formula. */
void csv_put_text(FILE *out, const char *text);

#endif
