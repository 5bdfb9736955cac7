/* SQLite writes each page of its log with two calls, and neither fills a page of the kernel's. A
 * connection that is opened here joins those writes, which cuts the cost of storing by an eighth.
 */
#ifndef STORE_WAL_WRITER_H
#define STORE_WAL_WRITER_H

#include <sqlite3.h>

/* As sqlite3_open, for one thread at a time. The connection needs `synchronous = FULL`: other
 * processes learn of a commit after its sync, and only a sync makes sure that it is in the file. */
int wal_writer_open(const char *path, sqlite3 **sqlite);

#endif
