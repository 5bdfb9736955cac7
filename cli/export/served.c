/* The formats that the daemon writes itself. */
#include <stdlib.h>
#include <string.h>

#include "cli/export/export.h"
#include "common/alloc.h"

enum { LEVEL_SPACES = 4 };

static void write_plain(FILE *out, const cJSON *item)
{
    char *text = cJSON_PrintUnformatted(item);
    fputs(text, out);
    free(text);
}

static int compare_keys(const void *left, const void *right)
{
    return strcmp((*(const cJSON *const *)left)->string, (*(const cJSON *const *)right)->string);
}

/* As PerfMonMT lays it out: keys in the order of their bytes, and no arrays. cJSON bounds the
 * depth. */
static void write_value(FILE *out, const cJSON *item, int spaces) /* NOLINT(misc-no-recursion) */
{
    if (!cJSON_IsObject(item) || !item->child) {
        write_plain(out, item);
        return;
    }
    const cJSON **members = alloc_zeroed((size_t)cJSON_GetArraySize(item), sizeof(const cJSON *));
    size_t count = 0;
    for (const cJSON *member = item->child; member; member = member->next)
        members[count++] = member;
    qsort(members, count, sizeof(const cJSON *), compare_keys);
    for (size_t i = 0; i < count; i++) {
        fprintf(out, "%c\n%*s", i ? ',' : '{', spaces + LEVEL_SPACES, "");
        write_plain(out, &(cJSON){.type = cJSON_String, .valuestring = members[i]->string});
        fputs(": ", out);
        write_value(out, members[i], spaces + LEVEL_SPACES);
    }
    fprintf(out, "\n%*s}", spaces, "");
    free(members);
}

static void note_other_processes(const struct source *source)
{
    const cJSON *process = NULL, *first = NULL;
    int count = 0;
    cJSON_ArrayForEach (process, json_at(source->document, "report.processes"))
        if (source_lists_events(process) && count++ == 0)
            first = process;
    if (count > 1)
        complain("%d processes have events, and this is %s; --pid or --rank picks another", count,
                 job_process_label(first).text);
}

int export_perfmonmt(struct source *source, const char *path)
{
    cJSON *document = NULL;
    int status = source_get(
        source, "/report",
        API_QUERY("job", source->job.text, "pid", source->pid, "format", "perfmonmt"), &document);
    if (status != EXIT_SUCCESS)
        return status;
    note_other_processes(source);
    FILE *out = output_next(path, "");
    write_value(out, document, 0);
    fputc('\n', out);
    cJSON_Delete(document);
    return output_finish(status);
}

static int explain_empty_profile(struct source *source)
{
    cJSON *profile = NULL;
    int status =
        source_get(source, "/profile", API_QUERY("job", source->job.text, "limit", "1"), &profile);
    bool sampled = json_number(profile, "total") > 0;
    cJSON_Delete(profile);
    if (status != EXIT_SUCCESS)
        return status;
    return complain(sampled ? "no sample of %s has a line number, which LLVM's format needs; "
                              "build with -g, or use --format folded"
                            : "%s has no profile; millimon run --sample takes one",
                    source->title.text);
}

static int export_profile(struct source *source, const char *format, const char *path)
{
    char *text = NULL;
    int status = source_get_text(source, "/profile",
                                 API_QUERY("job", source->job.text, "format", format), &text);
    if (status != EXIT_SUCCESS)
        return status;
    if (text[0])
        fprintf(output_next(path, ""), "%s%s", text, text[strlen(text) - 1] == '\n' ? "" : "\n");
    status = text[0] ? output_finish(status) : explain_empty_profile(source);
    free(text);
    return status;
}

int export_llvm(struct source *source, const char *path)
{
    return export_profile(source, "llvm", path);
}

int export_folded(struct source *source, const char *path)
{
    return export_profile(source, "folded", path);
}
