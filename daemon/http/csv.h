#ifndef HTTP_CSV_H
#define HTTP_CSV_H

#include "daemon/model/bytes.h"

/* Appends one field, quoted if need be. Text that a spreadsheet would run gets a leading '. */
void csv_append_text(struct bytes *out, const char *text);

#endif
