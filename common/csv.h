#ifndef COMMON_CSV_H
#define COMMON_CSV_H

#include "common/bytes.h"

/* Appends one field, quoted if need be. Text that a spreadsheet would run gets a leading '. */
void csv_append_text(struct bytes *out, const char *text);

#endif
