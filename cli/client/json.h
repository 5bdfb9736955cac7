/* Reading JSON whose integers may need 64 bits. Every getter accepts NULL and any type, since a
 * reply may come from another version. */
#ifndef CLI_CLIENT_JSON_H
#define CLI_CLIENT_JSON_H

#include <cJSON.h>
#include <stdbool.h>
#include <stddef.h>

enum { JSON_DIGITS_BYTES = 24 };

/* `text` ends in a NUL at `size`. NULL unless it is one JSON value. Integers that a double would
 * spoil become raw items, so they print as they came. */
cJSON *json_parse(const char *text, size_t size);

/* Follows a path of keys such as "events.last". NULL if absent or null. */
const cJSON *json_at(const cJSON *item, const char *path);

/* NAN unless it is a number. */
double json_value(const cJSON *item);
double json_number(const cJSON *item, const char *path);

/* False unless it is true. */
bool json_is(const cJSON *item, const char *path);

/* "" unless it is a string. */
const char *json_string(const cJSON *item, const char *path);

/* An integer with all its digits; "" if there is none. */
struct json_digits {
    char text[JSON_DIGITS_BYTES];
};
struct json_digits json_digits(const cJSON *item, const char *path);

/* The length of an array or object. */
int json_count(const cJSON *item, const char *path);

/* Writes one line to standard output, with what a terminal would act on escaped. */
void json_show(const cJSON *item);

#endif
