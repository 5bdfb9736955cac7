#include "cli/observe/tree/totals.h"

#include "proto/sender/sources.h"

int64_t totals_cpu_ns(const struct totals *totals)
{
    return totals->values[USAGE_USER_NS] + totals->values[USAGE_SYSTEM_NS];
}

static void add(struct totals *sum, const struct totals *part)
{
    for (int i = 0; i < USAGE_FIELDS; i++)
        sum->values[i] += part->values[i];
}

void totals_raise(struct totals *totals, const struct totals *reading)
{
    int64_t *values = totals->values;
    int64_t gain_ns = max_i64(totals_cpu_ns(reading) - totals_cpu_ns(totals), 0);
    int64_t system_ns =
        min_i64(max_i64(reading->values[USAGE_SYSTEM_NS] - values[USAGE_SYSTEM_NS], 0), gain_ns);
    values[USAGE_SYSTEM_NS] += system_ns;
    values[USAGE_USER_NS] += gain_ns - system_ns;
    for (int i = 0; i < USAGE_FIELDS; i++)
        if (metric_is_total(i) && !(METRICS_OF_CPU & BIT(i)))
            values[i] = max_i64(values[i], reading->values[i]);
}

void totals_show(const struct totals *totals, uint64_t more, struct sample *sample)
{
    uint64_t known = more | METRICS_OF_CPU | sources_metrics(FROM_STAT);
    for (int field = 0; field < USAGE_FIELDS; field++)
        if (metric_is_total(field) && (known & BIT(field)))
            sample_set(sample, field, totals->values[field]);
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
    for (int i = 0; i < USAGE_FIELDS; i++)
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
