#include "cli/terminal/page.h"

#include <ctype.h>
#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "cli/terminal/text.h"
#include "common/alloc.h"

enum { PARAGRAPH_COLUMNS = 80, GAP = 2, NAME_LEAST_COLUMNS = 16, NAME_MOST_COLUMNS = 60 };

/* As strsep, but a number stays with the word after it, which is mostly its unit. */
static char *next_word(char **rest)
{
    char *word = strsep(rest, " ");
    if (!word || !*rest || !isdigit((unsigned char)word[strspn(word, "(+-")]))
        return word;
    char *gap = *rest - 1;
    if (isalnum((unsigned char)gap[-1])) {
        strsep(rest, " ");
        *gap = ' ';
    }
    return word;
}

void page_paragraph(FILE *out, const char *lead, const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fputs(lead, out);
    int indent = (int)strlen(lead);
    int column = indent;
    for (char *rest = text, *word; (word = next_word(&rest));) {
        struct text safe;
        int width = text_fit(safe.text, sizeof safe.text, word, INT_MAX);
        if (column > indent && column + 1 + width > PARAGRAPH_COLUMNS)
            column = fprintf(out, "\n%*s", indent, "") - 1;
        else if (column > indent)
            column += fprintf(out, " ");
        fputs(safe.text, out);
        column += width;
    }
    fputc('\n', out);
}

void table_add(struct table *table, const char *const *cells)
{
    table->rows = alloc_grow(table->rows, table->count, sizeof *table->rows);
    for (int i = 0; table->titles[i]; i++)
        table->rows[table->count][i] = alloc_text(cells[i] && cells[i][0] ? cells[i] : "-");
    table->count++;
}

static bool holds_names(const struct table *table, int column)
{
    return table->titles[column][0] == '<';
}

/* Row 0 is the titles. */
static const char *cell(const struct table *table, size_t row, int column)
{
    return row ? table->rows[row - 1][column] : table->titles[column] + holds_names(table, column);
}

static int natural_width(const struct table *table, int column)
{
    int most = 0;
    bool filled = false;
    for (size_t row = 0; row <= table->count; row++) {
        struct text safe;
        const char *text = cell(table, row, column);
        int width = text_fit(safe.text, sizeof safe.text, text, NAME_MOST_COLUMNS);
        most = width > most ? width : most;
        filled = filled || (row > 0 && strcmp(text, "-") != 0);
    }
    return filled ? most : 0;
}

static void fit(const struct table *table, int widths[TABLE_COLUMNS], int columns)
{
    int count = 0;
    int excess = -GAP - columns;
    for (; table->titles[count]; count++) {
        widths[count] = natural_width(table, count);
        excess += widths[count] ? widths[count] + GAP : 0;
    }
    for (; excess > 0; excess--) {
        int widest = -1;
        for (int i = 0; i < count; i++)
            if (holds_names(table, i) && (widest < 0 || widths[i] > widths[widest]))
                widest = i;
        if (widest < 0 || widths[widest] <= NAME_LEAST_COLUMNS)
            break;
        widths[widest]--;
    }
    while (excess > 0 && --count > 0) {
        excess -= widths[count] ? widths[count] + GAP : 0;
        widths[count] = 0;
    }
}

static void print_row(const struct table *table, size_t row, const int *widths, FILE *out,
                      int spaces)
{
    for (int i = 0; table->titles[i]; i++) {
        if (widths[i] == 0)
            continue;
        struct text safe;
        int spare =
            widths[i] - text_fit(safe.text, sizeof safe.text, cell(table, row, i), widths[i]);
        fprintf(out, "%*s%s", spaces + (holds_names(table, i) ? 0 : spare), "", safe.text);
        spaces = GAP + (holds_names(table, i) ? spare : 0);
    }
    fputc('\n', out);
}

void table_finish(struct table *table, FILE *out, int indent, int columns)
{
    int widths[TABLE_COLUMNS] = {0};
    fit(table, widths, columns - indent);
    for (size_t row = 0; table->count > 0 && row <= table->count; row++)
        print_row(table, row, widths, out, indent);
    for (size_t row = 0; row < table->count; row++)
        for (int i = 0; table->titles[i]; i++)
            free(table->rows[row][i]);
    free(table->rows);
    table->rows = NULL;
    table->count = 0;
}
