/* The formats that the daemon writes itself. */
#include <stdlib.h>
#include <string.h>

#include "cli/export/export.h"
#include "cli/export/indent.h"
#include "cli/files/output.h"
#include "cli/terminal/complain.h"

/* Takes the text. */
static int save(char *text, const char *path)
{
    FILE *out = output_next(path, "");
    if (out) {
        fputs(text, out);
        if (text[0] && text[strlen(text) - 1] != '\n')
            fputc('\n', out);
    }
    free(text);
    return output_finish(EXIT_SUCCESS);
}

static void note_other_processes(const struct source *source)
{
    const cJSON *process = NULL, *first = NULL;
    int count = 0;
    cJSON_ArrayForEach (process, json_at(source->document, "report.processes"))
        if (source_lists_events(process) && count++ == 0)
            first = process;
    if (count > 1)
        export_note("%d processes have events, and this is %s; --pid or --rank picks another",
                    count, job_process_label(first).text);
}

int export_perfmonmt(struct source *source, const char *path)
{
    cJSON *document = NULL;
    int status = source_get(
        source, "/report",
        API_QUERY("job", source->job.text, "pid", source_pid(source), "format", "perfmonmt"),
        &document);
    if (status != EXIT_SUCCESS)
        return status;
    note_other_processes(source);
    FILE *out = output_next(path, "");
    if (out)
        indent_write(out, document);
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
        return save(text, path);
    free(text);
    return explain_empty_profile(source);
}

int export_llvm(struct source *source, const char *path)
{
    return export_profile(source, "llvm", path);
}

int export_folded(struct source *source, const char *path)
{
    return export_profile(source, "folded", path);
}
