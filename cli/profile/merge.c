/* millimon profile merge. Only the sum and one input are in memory at a time. */
#include "cli/profile/profile.h"

#include <errno.h>
#include <stdlib.h>

#include "cli/terminal/complain.h"
#include "cli/terminal/text.h"

enum { MOST_WARNINGS = 20, NAME_COLUMNS = 200 };

struct warnings {
    const char *path;
    size_t count;
};

static void warn(void *context, const char *function, int cause)
{
    struct warnings *warnings = context;
    if (++warnings->count <= MOST_WARNINGS)
        complain("warning: %s: %s: %s", warnings->path, text_safe(function, NAME_COLUMNS).text,
                 cause == -EOVERFLOW
                     ? "a count saturated at 2^64-1"
                     : "a checksum differs from an earlier input's, so that code is left out");
}

static int refuse_kind(const struct profile *sum, const struct profile *part, const char *path)
{
    bool contexts = sum->has_contexts != part->has_contexts;
    bool has = contexts ? part->has_contexts : part->has_checksums;
    return complain("cannot merge %s: it has %s%s, unlike the other inputs so far", path,
                    has ? "" : "no ", contexts ? "contexts" : "checksums");
}

static int add_input(struct profile **sum, const struct merge_input *input)
{
    struct profile *part = profile_file_load(input->path);
    if (!part)
        return EXIT_FAILURE;
    if (!*sum && input->weight == 1) {
        *sum = part;
        return EXIT_SUCCESS;
    }
    if (!*sum)
        *sum = profile_create();
    struct warnings warnings = {.path = input->path};
    int result = profile_merge(*sum, part, input->weight, warn, &warnings);
    if (warnings.count > MOST_WARNINGS)
        complain("warning: %s: and %zu more", input->path, warnings.count - MOST_WARNINGS);
    int status = result == -EINVAL ? refuse_kind(*sum, part, input->path) : EXIT_SUCCESS;
    profile_free(part);
    return status;
}

int merge_profiles(const struct merge_input *inputs, size_t count, const char *output)
{
    struct profile *sum = NULL;
    int status = EXIT_SUCCESS;
    for (size_t i = 0; i < count && status == EXIT_SUCCESS; i++)
        status = add_input(&sum, &inputs[i]);
    if (status == EXIT_SUCCESS)
        status = profile_file_save(sum, output);
    profile_free(sum);
    return status;
}
