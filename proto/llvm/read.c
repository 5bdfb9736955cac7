/* Reading LLVM's text, a line at a time. */
#include "proto/llvm/profile.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "common/numbers.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define BLANKS " \t"
#define SEPARATOR " @ "

struct call {
    struct profile_name *name;
    uint64_t count;
};

struct parser {
    struct profile *profile;
    struct profile_error *error;
    size_t line_number;
    const char *line;
    struct profile_function *function; /* the innermost that is open */
    size_t depth;                      /* of that function's lines */
    size_t metadata_depth;             /* where metadata has ended a function, else 0 */
    struct call *calls;                /* the targets of the present line */
    size_t call_count;
};

/* Moves *text past the number. -EINVAL: there is none. -ERANGE: it is too large. Unlike strtoull,
 * this takes no sign or blank. */
static inline int scan_number(const char **text, uint64_t most, uint64_t *number)
{
    const char *at = *text;
    uint64_t value = 0;
    bool overflow = false;
    for (; isdigit((unsigned char)*at); at++)
        overflow |= __builtin_mul_overflow(value, 10, &value) ||
                    __builtin_add_overflow(value, *at - '0', &value);
    int status = at == *text ? -EINVAL : overflow || value > most ? -ERANGE : 0;
    *text = at;
    *number = value;
    return status;
}

/* OFFSET[.DISCRIMINATOR] */
static int scan_location(const char **text, struct profile_location *location)
{
    uint64_t offset, discriminator = 0;
    int status = scan_number(text, UINT32_MAX, &offset);
    if (status == 0 && **text == '.') {
        ++*text;
        status = scan_number(text, UINT32_MAX, &discriminator);
    }
    *location = (struct profile_location){(uint32_t)offset, (uint32_t)discriminator};
    return status;
}

/* Of a calling context, which names a function like this: "[main:3.1 @ solve:2 @ step]". */
struct frame {
    const char *name;
    size_t name_length;
    struct profile_location location;
    const char *rest; /* the next frame, or NULL */
};

static struct frame read_frame(const char *text)
{
    struct frame frame = {.name = text};
    const char *end = text, *colon = NULL;
    for (; end[1] && (*end != ' ' || strncmp(end, SEPARATOR, strlen(SEPARATOR)) != 0); end++)
        if (*end == ':')
            colon = end;
    frame.name_length = (size_t)(end - text);
    if (!end[1])
        return frame;
    frame.rest = end + strlen(SEPARATOR);
    struct profile_location location;
    const char *at = colon ? colon + 1 : NULL;
    if (at && scan_location(&at, &location) == 0 && at == end) {
        frame.name_length = (size_t)(colon - text);
        frame.location = location;
    }
    return frame;
}

/* Spells the callers' locations one way, so that equal contexts have equal names. */
static struct profile_name *context_name(struct profile *profile, const char *context)
{
    /* A frame grows by ":0" at most, which is shorter than its separator. */
    char *normal = alloc_zeroed(2 * strlen(context) + 1, 1);
    char *out = stpcpy(normal, "[");
    struct frame frame = read_frame(context + 1);
    for (; frame.rest; frame = read_frame(frame.rest)) {
        out = mempcpy(out, frame.name, frame.name_length);
        out += sprintf(out, ":%" PRIu32, frame.location.offset);
        if (frame.location.discriminator)
            out += sprintf(out, ".%" PRIu32, frame.location.discriminator);
        out = stpcpy(out, SEPARATOR);
    }
    out = stpcpy(out, frame.name);
    struct profile_name *name = profile_name(profile, normal, (size_t)(out - normal));
    free(normal);
    return name;
}

int profile_compare_contexts(const char *left, const char *right)
{
    for (left++, right++; left && right;) {
        struct frame a = read_frame(left), b = read_frame(right);
        int order =
            memcmp(a.name, b.name, a.name_length < b.name_length ? a.name_length : b.name_length);
        if (!order)
            order = COMPARE(a.name_length, b.name_length);
        if (!order)
            order = COMPARE(profile_location_rank(a.location), profile_location_rank(b.location));
        if (order)
            return order;
        left = a.rest;
        right = b.rest;
    }
    return (left != NULL) - (right != NULL);
}

static int refuse(struct parser *parser, const char *cause)
{
    enum { QUOTED = 80 };
    snprintf(parser->error->cause, sizeof parser->error->cause, "%s: \"%.*s%s\"", cause, QUOTED,
             parser->line, strlen(parser->line) > QUOTED ? "..." : "");
    return -EBADMSG;
}

/* Reads a number that ends at the character given. */
static int read_field(const char *text, char end, uint64_t most, uint64_t *number)
{
    int status = scan_number(&text, most, number);
    return *text == end ? status : -EINVAL;
}

/* Turns the status of scanning or adding a count into the parser's. */
static int check(struct parser *parser, int status, const char *expected)
{
    switch (status) {
    case -EINVAL:
        return refuse(parser, expected);
    case -ERANGE:
        return refuse(parser, "a number is too large (counts have 64 bits, the others 32)");
    case -EOVERFLOW:
        return refuse(parser, "with earlier lines for this location, a count passes 2^64-1");
    default:
        return status;
    }
}

static int check_context(struct parser *parser, const char *name)
{
    struct profile *profile = parser->profile;
    bool is_context = name[0] == '[';
    if (is_context && name[strlen(name) - 1] != ']')
        return refuse(parser, "a context lacks its closing ]");
    if (profile->functions && is_context != profile->has_contexts)
        return refuse(parser, "functions with and without a [context] are mixed");
    profile->has_contexts = is_context;
    return 0;
}

static int read_header(struct parser *parser, char *text)
{
    char *last = strrchr(text, ':'), *first = last ? memrchr(text, ':', last - text) : NULL;
    uint64_t total = 0, head = 0;
    int status = first && first > text ? read_field(first + 1, ':', UINT64_MAX, &total) : -EINVAL;
    if (status == 0)
        status = read_field(last + 1, '\0', UINT64_MAX, &head);
    if (status != 0)
        return check(parser, status, "expected NAME:TOTAL:HEAD, or an indented line");
    *first = '\0';
    if ((status = check_context(parser, text)) != 0)
        return status;
    struct profile_name *name = text[0] == '[' ? context_name(parser->profile, text)
                                               : profile_name(parser->profile, text, strlen(text));
    /* As in LLVM, a repeated function replaces the earlier one, which drop_replaced unlinks. */
    name->function = NULL;
    parser->function = profile_function(parser->profile, name);
    parser->function->total = total;
    parser->function->head = head;
    parser->depth = 1;
    parser->metadata_depth = 0;
    return 0;
}

/* Reads the number that follows the key and ends the line. */
static int read_keyed(const char *text, const char *key, uint64_t most, uint64_t *number)
{
    if (strncmp(text, key, strlen(key)) != 0)
        return -EINVAL;
    text += strlen(key);
    return read_field(text + strspn(text, BLANKS), '\0', most, number);
}

static int read_metadata(struct parser *parser, const char *text, size_t depth)
{
    uint64_t checksum = 0, attributes = 0;
    int status = read_keyed(text, "!CFGChecksum:", UINT64_MAX, &checksum);
    if (status == -EINVAL)
        status = read_keyed(text, "!Attributes:", UINT32_MAX, &attributes);
    if (status != 0)
        return check(parser, status, "expected !CFGChecksum: NUMBER or !Attributes: NUMBER");
    if (checksum)
        parser->function->checksum = checksum;
    /* As in LLVM, a checksum clears attributes that came before it. */
    parser->function->attributes = (uint32_t)attributes;
    parser->metadata_depth = depth;
    return 0;
}

static int read_inlined(struct parser *parser, struct profile_location location, const char *text)
{
    const char *colon = strrchr(text, ':');
    uint64_t total = 0;
    int status = colon && colon > text ? read_field(colon + 1, '\0', UINT64_MAX, &total) : -EINVAL;
    if (status != 0)
        return check(parser, status, "expected COUNT or CALLEE:TOTAL after the location");
    const struct profile_name *name = profile_name(parser->profile, text, colon - text);
    parser->function = profile_inlined(parser->profile, parser->function, location, name);
    parser->depth++;
    parser->metadata_depth = 0;
    return check(parser, profile_add(&parser->function->total, total, 1), "");
}

/* A name may hold colons and spaces, so it ends only at a colon that a whole number follows. */
static int scan_call(struct parser *parser, const char **text)
{
    const char *name = *text + strspn(*text, BLANKS);
    for (const char *colon = name; *name != ':' && (colon = strchr(colon, ':')); colon++) {
        uint64_t count;
        *text = colon + 1;
        int status = scan_number(text, UINT64_MAX, &count);
        if (status != -EINVAL && (**text == ' ' || **text == '\0')) {
            parser->calls = alloc_grow(parser->calls, parser->call_count, sizeof *parser->calls);
            parser->calls[parser->call_count++] =
                (struct call){profile_name(parser->profile, name, colon - name), count};
            return status;
        }
        if (status != -EINVAL && **text == '\t')
            break;
    }
    return -EINVAL;
}

/* Goes backwards, because a target that one line repeats keeps its last count. */
static int add_calls(struct parser *parser, struct profile_record *record)
{
    int status = 0;
    while (parser->call_count && status == 0) {
        struct call call = parser->calls[--parser->call_count];
        if (call.name->target_line != parser->line_number)
            status = profile_add(&profile_target(parser->profile, record, call.name)->count,
                                 call.count, 1);
        call.name->target_line = parser->line_number;
    }
    return status;
}

static int read_record(struct parser *parser, struct profile_location location, const char *text)
{
    struct profile_record *record = profile_record(parser->profile, parser->function, location);
    uint64_t count;
    int status = scan_number(&text, UINT64_MAX, &count);
    while (status == 0 && *text)
        status = *text == ' ' ? scan_call(parser, &text) : -EINVAL;
    if (status == 0)
        status = profile_add(&record->count, count, 1);
    if (status == 0)
        status = add_calls(parser, record);
    return check(parser, status, "expected a whole COUNT, then TARGET:COUNT pairs, between spaces");
}

static int read_indented(struct parser *parser, const char *text, size_t depth)
{
    if (!parser->function)
        return refuse(parser, "an indented line comes before any NAME:TOTAL:HEAD");
    for (; parser->depth > depth && parser->function->caller; parser->depth--)
        parser->function = parser->function->caller;
    if (*text == '!')
        return read_metadata(parser, text, depth);
    if (depth == parser->metadata_depth)
        return refuse(parser, "samples follow their function's metadata, which must come last");

    const char *at = text;
    struct profile_location location;
    int status = scan_location(&at, &location);
    if (status == 0 && (at[0] != ':' || at[1] != ' '))
        status = -EINVAL;
    if (status != 0)
        return check(parser, status, "expected OFFSET[.DISCRIMINATOR], a colon, a space and more");
    if (location.offset > PROFILE_MAX_OFFSET && !memchr(text, '.', at - text))
        return refuse(parser, "the line offset is above 65535");
    at += 1 + strspn(at + 1, BLANKS);
    return isdigit((unsigned char)*at) ? read_record(parser, location, at)
                                       : read_inlined(parser, location, at);
}

static int read_line(struct parser *parser, char *text, size_t length)
{
    if (strlen(text) != length) {
        snprintf(parser->error->cause, sizeof parser->error->cause,
                 "a NUL byte: save UTF-16 as UTF-8, and convert a binary profile with "
                 "llvm-profdata merge --sample --text");
        return -EBADMSG;
    }
    while (length && strchr(BLANKS "\r\n", text[length - 1]))
        text[--length] = '\0';
    /* On any line, because files may have been joined. */
    while (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        text += strlen(BYTE_ORDER_MARK);
    parser->line = text;
    if (strchr(text, '\r'))
        return refuse(parser, "a carriage return inside a line; lines end with LF or CRLF");
    size_t depth = strspn(text, BLANKS);
    if (!text[depth] || text[depth] == '#')
        return 0;
    if (memchr(text, '\t', depth))
        return refuse(parser, "a tab in the indentation, which is one space for each level");
    return depth ? read_indented(parser, text + depth, depth) : read_header(parser, text);
}

static int read_lines(struct parser *parser, FILE *in)
{
    char *text = NULL;
    size_t capacity = 0;
    int status = 0;
    for (ssize_t length; status == 0 && (length = getline(&text, &capacity, in)) >= 0;) {
        parser->line_number++;
        status = read_line(parser, text, (size_t)length);
    }
    if (status == 0 && (ferror(in) || !feof(in)))
        status = errno ? -errno : -EIO;
    free(text);
    free(parser->calls);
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
    struct parser parser = {.profile = profile_create(), .error = error};
    int status = read_lines(&parser, in);
    if (status == -EBADMSG) {
        error->line = parser.line_number;
    } else if (status != 0) {
        snprintf(error->cause, sizeof error->cause, "%s", strerror(-status));
    } else if (!parser.profile->functions) {
        snprintf(error->cause, sizeof error->cause, "the profile has no functions");
        status = -EBADMSG;
    } else {
        drop_replaced(parser.profile);
        for (const struct profile_function *f = parser.profile->functions; f; f = f->next)
            parser.profile->has_checksums |= f->checksum != 0;
        *out = parser.profile;
        return 0;
    }
    profile_free(parser.profile);
    return status;
}
