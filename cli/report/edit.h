/* Changing a document. Every call accepts NULL and any type, since it may come from any file. */
#ifndef CLI_REPORT_EDIT_H
#define CLI_REPORT_EDIT_H

#include <math.h>

#include "cli/client/json.h"

/* json_at, for a tree that the caller owns. */
static inline cJSON *edit_at(cJSON *item, const char *path)
{
    return (cJSON *)json_at(item, path);
}

/* Adds or replaces a member, and takes `value`. Returns it, or NULL if it had to be deleted. */
static inline cJSON *edit_set(cJSON *object, const char *key, cJSON *value)
{
    if (cJSON_IsObject(object)) {
        cJSON_DeleteItemFromObjectCaseSensitive(object, key);
        if (cJSON_AddItemToObject(object, key, value))
            return value;
    }
    cJSON_Delete(value);
    return NULL;
}

static inline void edit_number(cJSON *object, const char *key, double value)
{
    edit_set(object, key, isfinite(value) ? cJSON_CreateNumber(value) : cJSON_CreateNull());
}

static inline void edit_text(cJSON *object, const char *key, const char *text)
{
    edit_set(object, key, cJSON_CreateString(text));
}

static inline cJSON *edit_copy(cJSON *object, const char *key, const cJSON *value)
{
    return edit_set(object, key, value ? cJSON_Duplicate(value, 1) : cJSON_CreateNull());
}

/* A sum that is unmeasured only if both parts are. */
static inline double add_measured(double sum, double value)
{
    return isnan(sum) ? value : isnan(value) ? sum : sum + value;
}

static inline void edit_add(cJSON *object, const char *key, double value)
{
    if (!isnan(value))
        edit_number(object, key, add_measured(json_number(object, key), value));
}

#endif
