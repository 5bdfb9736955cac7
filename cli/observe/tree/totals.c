#include "cli/observe/tree/totals.h"

#include "common/numbers.h"

static int64_t cpu_ns(const struct totals *totals)
{
    return totals->values[TOTAL_USER] + totals->values[TOTAL_SYSTEM];
}

static void add(struct totals *sum, const struct totals *part)
{
    for (int i = 0; i < TOTAL_FIELDS; i++)
        sum->values[i] += part->values[i];
}

void totals_raise(struct totals *totals, const struct totals *reading)
{
    int64_t *values = totals->values;
    int64_t gain_ns = max_i64(cpu_ns(reading) - cpu_ns(totals), 0);
    int64_t system_ns =
        min_i64(max_i64(reading->values[TOTAL_SYSTEM] - values[TOTAL_SYSTEM], 0), gain_ns);
    values[TOTAL_SYSTEM] += system_ns;
    values[TOTAL_USER] += gain_ns - system_ns;
    for (int i = TOTAL_IO; i < TOTAL_FIELDS; i++)
        values[i] = max_i64(values[i], reading->values[i]);
}

void account_add_to(const struct account *account, struct totals *sum)
{
    struct totals children = account->waited;
    totals_raise(&children, &account->seen);
    add(sum, &children);
    add(sum, &account->own);
}

void account_settle(struct account *account, const struct totals *final)
{
    struct totals whole = account->own;
    totals_raise(&whole, final);
    for (int i = 0; i < TOTAL_FIELDS; i++)
        whole.values[i] -= account->own.values[i];
    totals_raise(&account->waited, &whole);
}

void totals_close(struct tree_totals *totals, const struct account *account, struct account *parent)
{
    account_add_to(account, parent && !parent->discards ? &parent->seen : &totals->departed);
}

void totals_report(struct tree_totals *totals, const struct totals *open)
{
    struct totals sum = totals->departed;
    add(&sum, open);
    totals_raise(&totals->reported, &sum);
}
