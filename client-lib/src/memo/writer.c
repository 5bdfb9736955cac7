#include "client-lib/src/memo/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/utf8.h"

/* A pipe could block the program, or kill it with SIGPIPE. */
int memo_writer_open(struct memo_writer *writer, const char *path)
{
    int flags = O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
    int error = descriptor_adopt(&writer->file, open(path, flags, 0666));
    if (error)
        return error;
    struct stat status;
    if (fstat(LOAD(writer->file.fd), &status) != 0 || !S_ISREG(status.st_mode)) {
        descriptor_close(&writer->file);
        return -EINVAL;
    }
    struct rlimit limit;
    writer->room_bytes = getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : UINT64_MAX;
    writer->error = 0;
    writer->used = 0;
    return 0;
}

static int write_buffer(struct memo_writer *writer)
{
    if (writer->used > writer->room_bytes)
        return -EFBIG; /* the kernel would answer with SIGXFSZ */
    if (!descriptor_valid(&writer->file))
        return -EBADF;
    writer->room_bytes -= writer->used;
    for (size_t done = 0; done < writer->used;) {
        ssize_t written = write(LOAD(writer->file.fd), writer->buffer + done, writer->used - done);
        if (written > 0)
            done += (size_t)written;
        else if (written == 0 || errno != EINTR)
            return written ? -errno : -EIO;
    }
    return 0;
}

static void flush(struct memo_writer *writer)
{
    if (!writer->error)
        writer->error = write_buffer(writer);
    writer->used = 0;
}

int memo_writer_close(struct memo_writer *writer)
{
    flush(writer);
    descriptor_close(&writer->file);
    return writer->error;
}

/* Every piece is far shorter than the buffer. */
static void put(struct memo_writer *writer, const char *piece, size_t length)
{
    if (length > sizeof writer->buffer - writer->used)
        flush(writer);
    memcpy(writer->buffer + writer->used, piece, length);
    writer->used += length;
}

void memo_writer_raw(struct memo_writer *writer, const char *text)
{
    put(writer, text, strlen(text));
}

void memo_writer_format(struct memo_writer *writer, const char *format, ...)
{
    char piece[128];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(piece, sizeof piece, format, arguments);
    va_end(arguments);
    memo_writer_raw(writer, piece);
}

void memo_writer_hex(struct memo_writer *writer, uint64_t bits)
{
    char digits[16];
    for (size_t i = sizeof digits; i-- > 0; bits >>= 4U)
        digits[i] = "0123456789abcdef"[bits & 15U];
    put(writer, digits, sizeof digits);
}

void memo_writer_string(struct memo_writer *writer, const char *text, size_t length)
{
    memo_writer_raw(writer, "\"");
    for (size_t at = 0; at < length;) {
        uint8_t byte = (uint8_t)text[at];
        size_t bytes = utf8_decode(text + at, length - at, &(uint32_t){0});
        if (!bytes) {
            memo_writer_raw(writer, "\\ufffd");
        } else if (byte < ' ') {
            memo_writer_format(writer, "\\u%04x", byte);
        } else {
            if (byte == '"' || byte == '\\')
                memo_writer_raw(writer, "\\");
            put(writer, text + at, bytes);
        }
        at += bytes ? bytes : 1;
    }
    memo_writer_raw(writer, "\"");
}
