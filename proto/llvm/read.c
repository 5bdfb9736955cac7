/* Reading LLVM's text, a line at a time. */
#include "proto/llvm/internal.h"

#include <stdlib.h>

#include "proto/llvm/context.h"
#include "proto/llvm/number.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define BLANKS " \t"

struct call {
    struct profile_name *name;
    uint64_t count;
};

struct reader {
    struct profile *profile;
    struct profile_error *error;
    size_t line_number;
    const char *line;
    struct profile_function *function; /* the innermost that is open */
    size_t depth;                      /* of that function's lines */
    size_t metadata_depth;             /* where metadata has ended a function, else 0 */
    struct call *calls;                /* the targets of the present line */
    size_t call_count, call_capacity;
};

static int refuse(struct reader *reader, const char *cause)
{
    enum { QUOTED = 80 };
    snprintf(reader->error->cause, sizeof reader->error->cause, "%s: \"%.*s%s\"", cause, QUOTED,
             reader->line, strlen(reader->line) > QUOTED ? "..." : "");
    return -EBADMSG;
}

/* Reads a number that ends at the character given. */
static int read_field(const char *text, char end, uint64_t most, uint64_t *number)
{
    int status = profile_scan_number(&text, most, number);
    return *text == end ? status : -EINVAL;
}

/* Turns the status of scanning or adding a count into the reader's. */
static int check(struct reader *reader, int status, const char *expected)
{
    switch (status) {
    case -EINVAL:
        return refuse(reader, expected);
    case -ERANGE:
        return refuse(reader, "a number is too large (counts have 64 bits, the others 32)");
    case -EOVERFLOW:
        return refuse(reader, "with earlier lines for this location, a count passes 2^64-1");
    default:
        return status;
    }
}

static int check_context(struct reader *reader, const char *name)
{
    struct profile *profile = reader->profile;
    bool is_context = name[0] == '[';
    if (is_context && name[strlen(name) - 1] != ']')
        return refuse(reader, "a context lacks its closing ]");
    if (profile->functions && is_context != profile->has_contexts)
        return refuse(reader, "functions with and without a [context] are mixed");
    profile->has_contexts = is_context;
    return 0;
}

static struct profile_name *function_name(struct profile *profile, const char *text)
{
    if (!profile->has_contexts)
        return profile_name(profile, text, strlen(text));
    char *normal = profile_context_normalize(text);
    struct profile_name *name = normal ? profile_name(profile, normal, strlen(normal)) : NULL;
    free(normal);
    return name;
}

static int read_header(struct reader *reader, char *text)
{
    char *last = strrchr(text, ':'), *first = last ? memrchr(text, ':', last - text) : NULL;
    uint64_t total = 0, head = 0;
    int status = first && first > text ? read_field(first + 1, ':', UINT64_MAX, &total) : -EINVAL;
    if (status == 0)
        status = read_field(last + 1, '\0', UINT64_MAX, &head);
    if (status != 0)
        return check(reader, status, "expected NAME:TOTAL:HEAD, or an indented line");
    *first = '\0';
    if ((status = check_context(reader, text)) != 0)
        return status;
    struct profile_name *name = function_name(reader->profile, text);
    if (!name)
        return -ENOMEM;
    /* As in LLVM, a repeated function replaces the earlier one, which drop_replaced unlinks. */
    name->function = NULL;
    reader->function = profile_named_function(reader->profile, name);
    if (!reader->function)
        return -ENOMEM;
    reader->function->total = total;
    reader->function->head = head;
    reader->depth = 1;
    reader->metadata_depth = 0;
    return 0;
}

/* Gives the value that follows the key, or NULL. */
static const char *value_of(const char *text, const char *key)
{
    size_t length = strlen(key);
    return strncmp(text, key, length) == 0 ? text + length + strspn(text + length, BLANKS) : NULL;
}

static int read_metadata(struct reader *reader, const char *text, size_t depth)
{
    uint64_t checksum = 0, attributes = 0;
    const char *value;
    int status = -EINVAL;
    if ((value = value_of(text, "!CFGChecksum:")))
        status = read_field(value, '\0', UINT64_MAX, &checksum);
    else if ((value = value_of(text, "!Attributes:")))
        status = read_field(value, '\0', UINT32_MAX, &attributes);
    if (status != 0)
        return check(reader, status, "expected !CFGChecksum: NUMBER or !Attributes: NUMBER");
    if (checksum)
        reader->function->checksum = checksum;
    /* As in LLVM, a checksum clears attributes that came before it. */
    reader->function->attributes = (uint32_t)attributes;
    reader->metadata_depth = depth;
    return 0;
}

static int read_inlined(struct reader *reader, struct profile_location location, const char *text)
{
    const char *colon = strrchr(text, ':');
    uint64_t total = 0;
    int status = colon && colon > text ? read_field(colon + 1, '\0', UINT64_MAX, &total) : -EINVAL;
    if (status != 0)
        return check(reader, status, "expected COUNT or CALLEE:TOTAL after the location");
    const struct profile_name *name = profile_name(reader->profile, text, colon - text);
    if (!name)
        return -ENOMEM;
    reader->function = profile_named_inlined(reader->profile, reader->function, location, name);
    if (!reader->function)
        return -ENOMEM;
    reader->depth++;
    reader->metadata_depth = 0;
    return check(reader, profile_add_total(reader->function, total, 1), "");
}

static int keep_call(struct reader *reader, const char *name, size_t length, uint64_t count)
{
    if (reader->call_count == reader->call_capacity) {
        size_t capacity = 2 * reader->call_capacity + 16;
        struct call *calls = reallocarray(reader->calls, capacity, sizeof *calls);
        if (!calls)
            return -ENOMEM;
        reader->calls = calls;
        reader->call_capacity = capacity;
    }
    struct call call = {profile_name(reader->profile, name, length), count};
    if (!call.name)
        return -ENOMEM;
    reader->calls[reader->call_count++] = call;
    return 0;
}

/* A name may hold colons and spaces, so it ends only at a colon that a whole number follows. */
static int scan_call(struct reader *reader, const char **text)
{
    const char *name = *text + strspn(*text, BLANKS);
    for (const char *colon = name; *name != ':' && (colon = strchr(colon, ':')); colon++) {
        uint64_t count;
        *text = colon + 1;
        int status = profile_scan_number(text, UINT64_MAX, &count);
        if (status != -EINVAL && (**text == ' ' || **text == '\0'))
            return status < 0 ? status : keep_call(reader, name, colon - name, count);
        if (status != -EINVAL && **text == '\t')
            break;
    }
    return -EINVAL;
}

/* Goes backwards, because a target that one line repeats keeps its last count. */
static int add_calls(struct reader *reader, struct profile_record *record)
{
    int status = 0;
    while (reader->call_count && status == 0) {
        struct call call = reader->calls[--reader->call_count];
        if (call.name->target_line != reader->line_number)
            status = profile_add_named_target(reader->profile, record, call.name, call.count, 1);
        call.name->target_line = reader->line_number;
    }
    return status;
}

static int read_record(struct reader *reader, struct profile_location location, const char *text)
{
    struct profile_record *record = profile_record(reader->profile, reader->function, location);
    if (!record)
        return -ENOMEM;
    uint64_t count;
    int status = profile_scan_number(&text, UINT64_MAX, &count);
    while (status == 0 && *text)
        status = *text == ' ' ? scan_call(reader, &text) : -EINVAL;
    if (status == 0)
        status = profile_add_samples(record, count, 1);
    if (status == 0)
        status = add_calls(reader, record);
    return check(reader, status, "expected a whole COUNT, then TARGET:COUNT pairs, between spaces");
}

static int read_indented(struct reader *reader, const char *text, size_t depth)
{
    if (!reader->function)
        return refuse(reader, "an indented line comes before any NAME:TOTAL:HEAD");
    for (; reader->depth > depth && reader->function->caller; reader->depth--)
        reader->function = reader->function->caller;
    if (*text == '!')
        return read_metadata(reader, text, depth);
    if (depth == reader->metadata_depth)
        return refuse(reader, "samples follow their function's metadata, which must come last");

    const char *at = text;
    struct profile_location location;
    int status = profile_scan_location(&at, &location);
    if (status == 0 && (at[0] != ':' || at[1] != ' '))
        status = -EINVAL;
    if (status != 0)
        return check(reader, status, "expected OFFSET[.DISCRIMINATOR], a colon, a space and more");
    if (location.offset > PROFILE_MAX_OFFSET && !memchr(text, '.', at - text))
        return refuse(reader, "the line offset is above 65535");
    at += 1 + strspn(at + 1, BLANKS);
    return profile_is_digit(*at) ? read_record(reader, location, at)
                                 : read_inlined(reader, location, at);
}

static int read_line(struct reader *reader, char *text, size_t length)
{
    if (strlen(text) != length) {
        snprintf(reader->error->cause, sizeof reader->error->cause,
                 "a NUL byte: save UTF-16 as UTF-8, and convert a binary profile with "
                 "llvm-profdata merge --sample --text");
        return -EBADMSG;
    }
    while (length && strchr(BLANKS "\r\n", text[length - 1]))
        text[--length] = '\0';
    /* On any line, because files may have been joined. */
    while (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        text += strlen(BYTE_ORDER_MARK);
    reader->line = text;
    if (strchr(text, '\r'))
        return refuse(reader, "a carriage return inside a line; lines end with LF or CRLF");
    size_t depth = strspn(text, BLANKS);
    if (!text[depth] || text[depth] == '#')
        return 0;
    if (memchr(text, '\t', depth))
        return refuse(reader, "a tab in the indentation, which is one space for each level");
    return depth ? read_indented(reader, text + depth, depth) : read_header(reader, text);
}

static int read_lines(struct reader *reader, FILE *in)
{
    char *text = NULL;
    size_t capacity = 0;
    int status = 0;
    for (ssize_t length; status == 0 && (length = getline(&text, &capacity, in)) >= 0;) {
        reader->line_number++;
        status = read_line(reader, text, (size_t)length);
    }
    if (status == 0 && (ferror(in) || !feof(in)))
        status = errno ? -errno : -EIO;
    free(text);
    free(reader->calls);
    return status;
}

static void drop_replaced(struct profile *profile)
{
    for (struct profile_function **link = &profile->functions; *link;) {
        const struct profile_name *name =
            (const void *)((*link)->name - offsetof(struct profile_name, text));
        if (name->function == *link)
            link = &(*link)->next;
        else
            *link = (*link)->next;
    }
}

int profile_read(FILE *in, struct profile **out, struct profile_error *error)
{
    *error = (struct profile_error){0};
    struct reader reader = {.profile = profile_create(), .error = error};
    int status = reader.profile ? read_lines(&reader, in) : -ENOMEM;
    if (status == -EBADMSG) {
        error->line = reader.line_number;
    } else if (status != 0) {
        snprintf(error->cause, sizeof error->cause, "%s", strerror(-status));
    } else if (!reader.profile->functions) {
        snprintf(error->cause, sizeof error->cause, "the profile has no functions");
        status = -EBADMSG;
    } else {
        drop_replaced(reader.profile);
        for (const struct profile_function *f = reader.profile->functions; f; f = f->next)
            reader.profile->has_checksums |= f->checksum != 0;
        *out = reader.profile;
        return 0;
    }
    profile_free(reader.profile);
    return status;
}
