/* cJSON with exact 64-bit numbers, and allocation that does not return on failure.
 * Whatever takes an item owns it from then on. */
#ifndef HTTP_ENCODE_JSON_H
#define HTTP_ENCODE_JSON_H

#include <cJSON.h>

#include "common/bytes.h"

cJSON *json_object(void);
cJSON *json_array(void);
cJSON *json_null(void);
cJSON *json_bool(bool value);
cJSON *json_text(const char *text); /* null for NULL */
cJSON *json_real(double value);     /* null unless finite */
cJSON *json_unsigned(uint64_t value);
cJSON *json_signed(int64_t value);
cJSON *json_seconds(uint64_t ns);
cJSON *json_signed_seconds(int64_t ns);

/* For levels and totals: null if negative, which is UNMEASURED. */
cJSON *json_measured(int64_t value);
cJSON *json_measured_seconds(int64_t ns);

/* Takes text that is JSON already, and empties the buffer. */
cJSON *json_raw(struct bytes *text);

/* These return the item. json_set keeps the pointer to its key, json_set_copy does not. */
cJSON *json_set(cJSON *object, const char *key, cJSON *item);
cJSON *json_set_copy(cJSON *object, const char *key, cJSON *item);
cJSON *json_push(cJSON *array, cJSON *item);

/* Appends the item's text. */
void json_print(struct bytes *out, cJSON *item);

/* A long array is kept as text: as a tree it would take ten times the memory, and its size would
 * be unknown until the end. `list` starts zeroed. */
void json_list_next(struct bytes *list); /* the caller then appends one element */
void json_list_push(struct bytes *list, cJSON *item);
cJSON *json_list_finish(struct bytes *list);

#endif
