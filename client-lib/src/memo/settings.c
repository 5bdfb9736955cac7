#include "client-lib/src/memo/settings.h"

#include <errno.h>
#include <string.h>

#include "client-lib/src/host/settings.h"
#include "client-lib/src/memo/float.h"

static_assert((int)MILLIMON_FLOAT == MEMO_FLOAT && (int)MILLIMON_DOUBLE == MEMO_DOUBLE &&
                  (int)MILLIMON_INT == MEMO_INT && (int)MILLIMON_INT64 == MEMO_INT64 &&
                  (int)MILLIMON_MEMO_MAX_VALUES == MEMO_MAX_VALUES,
              "the public numbers are those on the wire");

static int load_shape(struct memo_shape *shape, const millimon_memo_options *options)
{
    if (options->inputs > MEMO_MAX_VALUES || options->outputs > MEMO_MAX_VALUES)
        return -E2BIG;
    shape->inputs = options->inputs;
    shape->outputs = options->outputs;
    for (unsigned i = 0; i < shape->inputs + shape->outputs; i++) {
        if (!options->types || (unsigned)options->types[i] >= MEMO_TYPES)
            return -EINVAL;
        shape->types[i] = (uint8_t)options->types[i];
    }
    return 0;
}

static int load_call_sites(struct memo_settings *settings, const millimon_memo_options *options)
{
    size_t used = 0;
    for (uint32_t i = 0; i < options->call_site_count; i++) {
        if (!options->call_sites || !options->call_sites[i])
            return -EINVAL;
        size_t size = strlen(options->call_sites[i]) + 1;
        if (size > sizeof settings->call_sites - used)
            return -E2BIG;
        memcpy(settings->call_sites + used, options->call_sites[i], size);
        used += size;
    }
    settings->call_site_count = options->call_site_count;
    return 0;
}

int memo_settings_load(struct memo_settings *settings, const millimon_memo_options *options)
{
    if (!options || options->size < sizeof *options || !options->name || !*options->name ||
        options->sampling > MILLIMON_SAMPLING_RANDOM || options->approximation_bits > 64 ||
        options->max_distinct > MEMO_TABLE_MAX_ENTRIES)
        return -EINVAL;
    bool sampling = options->sampling != MILLIMON_SAMPLING_OFF && options->sampling_one_in > 1;
    settings->sampling = sampling ? options->sampling : MILLIMON_SAMPLING_OFF;
    settings->sampling_one_in = sampling ? options->sampling_one_in : 1;
    settings->approximation_bits = options->approximation_bits;
    settings->period_calls = options->period_calls;
    settings->max_distinct =
        options->max_distinct ? options->max_distinct : MEMO_DEFAULT_MAX_DISTINCT;
    name_from_string(&settings->name, options->name);
    name_from_string(&settings->signature, options->signature);
    int error = memo_float_ppb(&options->cull_percent, &settings->cull_ppb);
    if (!error)
        error = load_shape(&settings->shape, options);
    if (!error)
        error = settings_absolute_path(settings->path, sizeof settings->path, options->path);
    return error ? error : load_call_sites(settings, options);
}
