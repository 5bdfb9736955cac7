#include "daemon/http/encode/json.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "common/decimal.h"

enum { PRINT_FIRST_BYTES = 1024 };

static cJSON *digits(const char *text, char *end)
{
    *end = '\0';
    return alloc_checked(cJSON_CreateRaw(text));
}

cJSON *json_object(void)
{
    return alloc_checked(cJSON_CreateObject());
}

cJSON *json_array(void)
{
    return alloc_checked(cJSON_CreateArray());
}

cJSON *json_null(void)
{
    return alloc_checked(cJSON_CreateNull());
}

cJSON *json_bool(bool value)
{
    return alloc_checked(cJSON_CreateBool(value));
}

cJSON *json_text(const char *text)
{
    return text ? alloc_checked(cJSON_CreateString(text)) : json_null();
}

cJSON *json_real(double value)
{
    /* cJSON would print it, read it back and print it again, for two digits that mean nothing. */
    char text[DECIMAL_MAX_BYTES];
    if (!__builtin_isfinite(value))
        return json_null();
    return digits(text, text + snprintf(text, sizeof text, "%.15g", value));
}

cJSON *json_unsigned(uint64_t value)
{
    char text[DECIMAL_MAX_BYTES];
    return digits(text, decimal_unsigned(text, value));
}

cJSON *json_signed(int64_t value)
{
    char text[DECIMAL_MAX_BYTES];
    return digits(text, decimal_signed(text, value));
}

cJSON *json_seconds(uint64_t ns)
{
    char text[DECIMAL_MAX_BYTES];
    return digits(text, decimal_seconds(text, ns));
}

cJSON *json_signed_seconds(int64_t ns)
{
    char text[DECIMAL_MAX_BYTES];
    return digits(text, decimal_signed_seconds(text, ns));
}

cJSON *json_measured(int64_t value)
{
    return value < 0 ? json_null() : json_signed(value);
}

cJSON *json_measured_seconds(int64_t ns)
{
    return ns < 0 ? json_null() : json_signed_seconds(ns);
}

cJSON *json_raw(struct bytes *text)
{
    bytes_append(text, "", 1);
    cJSON *item = alloc_checked(cJSON_CreateRaw((const char *)text->data));
    bytes_free(text);
    return item;
}

cJSON *json_set(cJSON *object, const char *key, cJSON *item)
{
    cJSON_AddItemToObjectCS(object, key, item);
    return item;
}

cJSON *json_set_copy(cJSON *object, const char *key, cJSON *item)
{
    /* cJSON would leave the item out and carry on, which makes a wrong reply look right. */
    return alloc_checked(cJSON_AddItemToObject(object, key, item) ? item : NULL);
}

cJSON *json_push(cJSON *array, cJSON *item)
{
    cJSON_AddItemToArray(array, item);
    return item;
}

void json_print(struct bytes *out, cJSON *item)
{
    char *text = alloc_checked(cJSON_PrintBuffered(item, PRINT_FIRST_BYTES, false));
    cJSON_Delete(item);
    size_t size = strlen(text);
    if (out->data) {
        bytes_append(out, text, size);
        free(text);
    } else {
        *out = (struct bytes){.data = (uint8_t *)text, .size = size, .capacity = size + 1};
    }
}

void json_list_next(struct bytes *list)
{
    append_text(list, list->size == 0 ? "[" : ",");
}

void json_list_push(struct bytes *list, cJSON *item)
{
    json_list_next(list);
    json_print(list, item);
}

cJSON *json_list_finish(struct bytes *list)
{
    append_text(list, list->size == 0 ? "[]" : "]");
    return json_raw(list);
}
