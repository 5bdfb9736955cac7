/* The input is the set of parameters that a route accepts, then a request's target, which is also
 * tried as a token. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "daemon/http/encode/query.h"
#include "daemon/http/server/tokens.h"
#include "daemon/model/jobs/queries/summary.h"
#include "daemon/peer.h"
#include "tests/fuzz/fuzz.h"

static void check_message(const struct bytes *error)
{
    REQUIRE(error->size > 0);
    char *clean = text_clean((const char *)error->data, error->size);
    REQUIRE(strlen(clean) == error->size && memcmp(clean, error->data, error->size) == 0);
    free(clean);
}

static bool is_time(int64_t time_ms)
{
    return time_ms == SUMMARY_UNSET || (time_ms >= -SUMMARY_MAX_MS && time_ms <= SUMMARY_MAX_MS);
}

static void check_query(struct query *query, uint64_t accepted)
{
    REQUIRE((query->given & ~(accepted | BIT(PARAMETER_TOKEN))) == 0);
    REQUIRE(query->format <= FORMAT_UCHAR && query->encoding <= ENCODING_RAW);
    REQUIRE(query->source <= SOURCE_AUTO && query->bin_ms <= SUMMARY_MAX_MS);
    REQUIRE(query->wait_ms <= QUERY_MAX_WAIT_MS && query->limit <= QUERY_MAX_EVENTS);
    REQUIRE(query->cull_percent >= 0 && query->cull_percent <= 100);
    REQUIRE(query_has(query, PARAMETER_BASE) == (query->base != NULL));
    query_anchor(query, FUZZ_START_MS);
    REQUIRE(is_time(query->since_ms) && is_time(query->until_ms));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint64_t accepted = 0;
    if (size < sizeof accepted)
        return 0;
    memcpy(&accepted, data, sizeof accepted);
    accepted &= BIT(PARAMETER_COUNT) - 1;
    char *text = strndup((const char *)data + sizeof accepted, size - sizeof accepted);
    struct target target;
    struct query query;
    struct bytes error = {0};
    REQUIRE(tokens_identify(&(struct tokens){.own = "a secret"}, text) ==
            (strcmp(text, "a secret") == 0 ? 0 : PEER_UNKNOWN));
    target_split(text, &target);
    int status = query_parse(&target, accepted, &query, &error);
    REQUIRE(status == 0 || status == -EINVAL);
    if (status == 0)
        check_query(&query, accepted);
    else
        check_message(&error);
    bytes_free(&error);
    free(text);
    return 0;
}
