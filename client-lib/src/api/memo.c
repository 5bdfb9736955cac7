/* The calls that make and use memoization profiles. */
#include "client-lib/src/memo/memo.h"

#include <errno.h>

#include "client-lib/src/api/lifetime.h"

int millimon_memo_create(const millimon_memo_options *options, millimon_memo **out)
{
    if (!out)
        return -EINVAL;
    *out = NULL;
    if (!millimon_inline_on())
        return 0;
    if (!lifetime_guard(STACK_PLACE))
        return -EDEADLK;
    int error = memo_create(options, out);
    session_leave();
    return error;
}

void millimon_memo_record(millimon_memo *memo, const void *const *values)
{
    if (!memo || !sampler_keeps(&memo->sampler) || !lifetime_enter(STACK_PLACE))
        return;
    memo_add(memo, values);
    session_leave();
}

static int report(millimon_memo *memo, bool is_last)
{
    if (lifetime_enter(STACK_PLACE))
        memo_send(memo, is_last ? MEMO_FINAL : 0);
    else if (!lifetime_guard(STACK_PLACE))
        return -EDEADLK;
    int error = memo_write(memo);
    if (is_last)
        memo_destroy(memo);
    session_leave();
    return error;
}

int millimon_memo_report(millimon_memo *memo)
{
    return memo ? report(memo, false) : 0;
}

int millimon_memo_destroy(millimon_memo *memo)
{
    return memo ? report(memo, true) : 0;
}
