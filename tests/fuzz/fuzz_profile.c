/* Any text is refused with a cause, or gives a profile that survives being written and merged. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "proto/llvm/profile.h"
#include "tests/fuzz/fuzz.h"

static struct profile *parse(const void *data, size_t size)
{
    struct profile *profile = NULL;
    struct profile_error error;
    FILE *in = fmemopen((void *)data, size, "r");
    REQUIRE(in);
    int status = profile_read(in, &profile, &error);
    fclose(in);
    REQUIRE(status == 0 || (status == -EBADMSG && error.cause[0] && error.line <= size));
    return profile;
}

static char *text_of(struct profile *profile)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    REQUIRE(out && profile_write(profile, out) == 0);
    fclose(out);
    return text;
}

static void require_text(struct profile *profile, const char *expected)
{
    char *text = text_of(profile);
    REQUIRE(strcmp(text, expected) == 0);
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct profile *profile = size ? parse(data, size) : NULL;
    if (!profile)
        return 0;
    char *text = text_of(profile);
    struct profile *again = parse(text, strlen(text)), *tripled = profile_create();
    REQUIRE(again && tripled);
    require_text(again, text);
    free(text);

    /* x + 2x is 3x, saturated or not. */
    int status = profile_merge(tripled, profile, 3, NULL, NULL);
    REQUIRE(status == 0 || status == -EOVERFLOW);
    REQUIRE(profile_merge(again, profile, 2, NULL, NULL) == status);
    text = text_of(tripled);
    require_text(again, text);
    free(text);
    profile_free(tripled);
    profile_free(again);
    profile_free(profile);
    return 0;
}
