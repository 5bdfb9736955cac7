#include "daemon/store/wal_writer.h"

#include "common/bytes.h"

/* SQLite's largest page, and so the most that its own file system is made to write at once. */
enum { MOST_BYTES = 65536 };

/* Lies behind the default file, whose other methods therefore serve as they are. */
struct writer {
    sqlite3_io_methods methods;
    const sqlite3_io_methods *inner;
    struct bytes held;
    sqlite3_int64 offset; /* where that belongs */
};

static sqlite3_vfs *inner_vfs;

static struct writer *writer_of(sqlite3_file *file)
{
    return (struct writer *)((char *)file + inner_vfs->szOsFile);
}

/* What fails is dropped, as is the transaction that it belongs to. */
static int release(sqlite3_file *file)
{
    struct writer *writer = writer_of(file);
    int size = (int)writer->held.size;
    writer->held.size = 0;
    return size ? writer->inner->xWrite(file, writer->held.data, size, writer->offset) : SQLITE_OK;
}

static int write_file(sqlite3_file *file, const void *data, int size, sqlite3_int64 offset)
{
    struct writer *writer = writer_of(file);
    int held = (int)writer->held.size;
    if (offset != writer->offset + held || held + size > MOST_BYTES) {
        int code = release(file);
        if (code != SQLITE_OK)
            return code;
        writer->offset = offset;
    }
    bytes_append(&writer->held, data, (size_t)size);
    return SQLITE_OK;
}

static int read_file(sqlite3_file *file, void *data, int size, sqlite3_int64 offset)
{
    /* Not SQLITE_FULL: from a read, that may undo one statement and leave the rest to commit. */
    if (release(file) != SQLITE_OK)
        return SQLITE_IOERR_WRITE;
    return writer_of(file)->inner->xRead(file, data, size, offset);
}

static int truncate_file(sqlite3_file *file, sqlite3_int64 size)
{
    int code = release(file);
    return code == SQLITE_OK ? writer_of(file)->inner->xTruncate(file, size) : code;
}

static int measure_file(sqlite3_file *file, sqlite3_int64 *size)
{
    int code = release(file);
    return code == SQLITE_OK ? writer_of(file)->inner->xFileSize(file, size) : code;
}

static int sync_file(sqlite3_file *file, int flags)
{
    int code = release(file);
    bytes_free(&writer_of(file)->held);
    return code == SQLITE_OK ? writer_of(file)->inner->xSync(file, flags) : code;
}

static int close_file(sqlite3_file *file)
{
    bytes_free(&writer_of(file)->held);
    return writer_of(file)->inner->xClose(file);
}

static int open_file(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags,
                     int *opened_flags)
{
    (void)vfs;
    int code = inner_vfs->xOpen(inner_vfs, name, file, flags, opened_flags);
    /* The default, and too late to set once SQLite has the file. Without it a commit is padded,
     * partly after its sync. */
    if (code == SQLITE_OK && (unsigned)flags & SQLITE_OPEN_MAIN_DB)
        file->pMethods->xFileControl(file, SQLITE_FCNTL_POWERSAFE_OVERWRITE, &(int){1});
    if (code != SQLITE_OK || !((unsigned)flags & SQLITE_OPEN_WAL))
        return code;
    struct writer *writer = writer_of(file);
    *writer = (struct writer){.methods = *file->pMethods, .inner = file->pMethods};
    writer->methods.xWrite = write_file;
    writer->methods.xRead = read_file;
    writer->methods.xTruncate = truncate_file;
    writer->methods.xFileSize = measure_file;
    writer->methods.xSync = sync_file;
    writer->methods.xClose = close_file;
    file->pMethods = &writer->methods;
    return SQLITE_OK;
}

/* Written later, without the lock, it could land on what another process has committed. */
static void drop_held(void *sqlite)
{
    sqlite3_file *file = NULL;
    sqlite3_file_control(sqlite, "main", SQLITE_FCNTL_JOURNAL_POINTER, &file);
    if (file && file->pMethods && file->pMethods->xWrite == write_file)
        bytes_free(&writer_of(file)->held);
}

int wal_writer_open(const char *path, sqlite3 **sqlite)
{
    static sqlite3_vfs vfs;
    if (!inner_vfs) {
        inner_vfs = sqlite3_vfs_find(NULL);
        vfs = *inner_vfs;
        vfs.zName = "millimon";
        vfs.szOsFile += sizeof(struct writer);
        vfs.xOpen = open_file;
        sqlite3_vfs_register(&vfs, 0);
    }
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    int code = sqlite3_open_v2(path, sqlite, flags, vfs.zName);
    if (code == SQLITE_OK)
        sqlite3_rollback_hook(*sqlite, drop_held, *sqlite);
    return code;
}
