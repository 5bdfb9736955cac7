/* Text from programs and servers, made safe for a terminal. */
#ifndef CLI_TERMINAL_TEXT_H
#define CLI_TERMINAL_TEXT_H

#include <stddef.h>
#include <stdint.h>

/* Takes the character set from the environment. Until then, all but ASCII is escaped. */
void text_use_locale(void);

/* Copies UTF-8 text. Control codes, bidirectional controls, invalid bytes and what the locale
 * cannot show are spelled as \x1b or \u202e. Text that needs more than `columns` or `size` ends in
 * "...". Returns the width in columns. */
int text_fit(char *out, size_t size, const char *text, int columns);

/* The same as a value, for use as an argument: printf("%s", text_safe(name, 40).text). */
struct text {
    char text[1024];
};
struct text text_safe(const char *text, int columns);

/* Whether a terminal would act on the character, or reorder the text around it. */
int text_is_control(uint32_t code);

#endif
