#ifndef COMMON_TEXT_H
#define COMMON_TEXT_H

#include <stddef.h>

/* Returns a malloc'ed copy that is valid UTF-8: NUL and each invalid byte become U+FFFD. Every name
 * in the model has been through this. Control characters stay, for each output to escape. */
char *text_clean(const char *text, size_t size);

#endif
