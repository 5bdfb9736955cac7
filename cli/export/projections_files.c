#include "cli/export/projections.h"

#include <math.h>

#include "cli/terminal/text.h"
#include "common/utf8.h"

/* There is no escaping. So out goes whatever a reader might take for a quote, an escape or
 * the end of a line. */
static void put_name(FILE *out, const char *name)
{
    fputs(*name ? "\"" : "\"_", out);
    while (*name) {
        uint32_t code = 0;
        size_t size = utf8_decode(name, SIZE_MAX, &code);
        if (code == '"')
            fputc('\'', out);
        else if (size == 0 || code == '\\' || code == 0x2028 || code == 0x2029 ||
                 text_is_control(code))
            fputc('_', out);
        else
            fwrite(name, 1, size, out);
        name += size ? size : 1;
    }
    fputc('"', out);
}

void projections_write_index(FILE *out, const struct summary_set *set)
{
    fprintf(out,
            "MACHINE \"linux\"\nPROCESSORS %zu\nTOTAL_CHARES %d\nTOTAL_EPS %zu\nTOTAL_MSGS 1\n"
            "TOTAL_PSEUDOS 0\nTOTAL_EVENTS 0\nCHARE %d \"Regions\" -1\nCHARE %d \"Programs\" -1\n",
            set->processor_count, CHARE_COUNT, set->entry_count, CHARE_REGIONS, CHARE_PROGRAMS);
    for (size_t i = 0; i < set->entry_count; i++) {
        fprintf(out, "ENTRY CHARE %zu ", i);
        put_name(out, set->entries[i].name);
        fprintf(out, " %d 0\n", (int)set->entries[i].chare);
    }
    fputs("MESSAGE 0 0\nEND\n", out);
}

/* V+N is N bins in all. */
static void put_runs(FILE *out, const uint8_t *busy, size_t count, bool idle)
{
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && busy[end] == busy[start])
            end++;
        fprintf(out, "%4d", idle ? 100 - busy[start] : busy[start]);
        if (end - start > 1)
            fprintf(out, "+%zu", end - start);
    }
    fputc('\n', out);
}

static bool put_total(FILE *out, double value)
{
    fprintf(out, "%ld ", lround(fmin(fmax(value, 0), INT32_MAX)));
    return !(value > INT32_MAX);
}

bool projections_write_processor(FILE *out, const struct summary_set *set, size_t number,
                                 const uint8_t *busy, const struct entry_totals *totals)
{
    fprintf(out, "ver:7.1 %zu/%zu count:%zu ep:%zu interval:", number, set->processor_count,
            set->bin_count, set->entry_count);
    /* One reader needs an exponent, and another refuses a plus in it. */
    fprintf(out, set->bin_s < 1 ? "%e phases:0\n" : "%fe-00 phases:0\n", set->bin_s);
    put_runs(out, busy, set->bin_count, false);
    bool fits = true;
    fputs("EPExeTime: ", out);
    for (size_t i = 0; i < set->entry_count; i++)
        fits &= put_total(out, totals[i].time_s * 1e6);
    fputs("\nEPCallTime: ", out);
    for (size_t i = 0; i < set->entry_count; i++)
        fits &= put_total(out, totals[i].calls);
    fputs("\nMaxEPTime: ", out);
    for (size_t i = 0; i < set->entry_count; i++)
        fits &= put_total(out, totals[i].longest_s * 1e6);
    fputs("\nNumMarks: 0 \nIdlePercent: ", out);
    put_runs(out, busy, set->bin_count, true);
    return fits;
}
