#include "cli/terminal/complain.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/terminal/text.h"

int complain(const char *format, ...)
{
    struct text message;
    va_list values;
    va_start(values, format);
    vsnprintf(message.text, sizeof message.text, format, values);
    va_end(values);
    text_use_locale();
    fprintf(stderr, "millimon: %s\n", text_safe(message.text, INT_MAX).text);
    return EXIT_FAILURE;
}

int fail(char cause[CAUSE_BYTES], int error, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    vsnprintf(cause, CAUSE_BYTES, format, values);
    va_end(values);
    return error;
}
