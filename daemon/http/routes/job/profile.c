/* /profile, as JSON and as folded stacks. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "common/decimal.h"
#include "common/demangle.h"
#include "daemon/http/routes/job/profile_llvm.h"
#include "daemon/http/routes/routes.h"
#include "daemon/model/jobs/queries/summary.h"

#define TYPE_TEXT "text/plain; charset=utf-8"

enum { DEFAULT_LIMIT = 100, TREE_MAX_NODES = 4000 };

static const struct {
    const char *name, *unit;
    unsigned of_tree;
} kinds[] = {[PROFILE_CPU] = {"cpu", "samples", WEIGHT_CPU},
             [PROFILE_WAIT] = {"wait", "ms", WEIGHT_WAIT},
             [PROFILE_HEAP] = {"heap", "bytes", CALLTREE_HEAP},
             [PROFILE_HEAP_PEAK] = {"heap_peak", "bytes", CALLTREE_HEAP_PEAK},
             [PROFILE_ALLOCATED] = {"allocated", "bytes", WEIGHT_ALLOCATED}};

/* On a tie a caller comes before its callees, so any prefix of this order is a tree. */
static int by_total_then_age(const void *left, const void *right)
{
    const struct calltree_group *a = left, *b = right;
    return a->total != b->total ? COMPARE(b->total, a->total) : COMPARE(a->number, b->number);
}

static int by_total(const void *left, const void *right)
{
    const struct calltree_group *a = left, *b = right;
    int order = a->total == b->total ? strcmp(a->function, b->function) : 0;
    return order ? order : by_total_then_age(a, b);
}

static int by_self(const void *left, const void *right)
{
    const struct calltree_group *a = left, *b = right;
    return a->self != b->self ? COMPARE(b->self, a->self) : by_total(a, b);
}

/* Cuts the list down to its first `limit` groups in an order, without sorting all the rest. */
static void keep_first(struct calltree_groups *groups, size_t limit,
                       int (*compare)(const void *, const void *))
{
    struct calltree_group *list = groups->list;
    size_t kept = 0;
    bool is_cut = false;
    for (size_t i = 0; i < groups->count; i++) {
        if (is_cut && compare(&list[i], &list[limit - 1]) > 0)
            continue;
        list[kept++] = list[i];
        if (kept / 2 == limit) {
            qsort(list, kept, sizeof *list, compare);
            kept = limit;
            is_cut = true;
        }
    }
    qsort(list, kept, sizeof *list, compare);
    groups->count = kept < limit ? kept : limit;
}

/* The tree also has the nodes of other kinds, times and owners. */
static void drop_unused(struct calltree_groups *groups)
{
    size_t kept = 0;
    for (size_t i = 0; i < groups->count; i++)
        if (groups->list[i].total > 0 || groups->list[i].calls > 0)
            groups->list[kept++] = groups->list[i];
    groups->count = kept;
}

static cJSON *node_json(const char *name, uint64_t total, uint64_t self)
{
    cJSON *object = json_object();
    json_set(object, "name", json_text(name));
    json_set(object, "total", json_unsigned(total));
    json_set(object, "self", json_unsigned(self));
    json_set(object, "children", json_array());
    return object;
}

static cJSON *tree_json(const struct calltree_view *view)
{
    struct calltree_groups paths;
    calltree_groups_build(&paths, view, GROUP_PATHS, NULL);
    cJSON **objects = alloc_zeroed(paths.count, sizeof(cJSON *));
    keep_first(&paths, TREE_MAX_NODES, by_total_then_age);
    size_t kept = 0;
    for (; kept < paths.count && paths.list[kept].total > 0; kept++) {
        const struct calltree_group *path = &paths.list[kept];
        objects[path->number] = node_json(path->function, path->total, path->self);
    }
    qsort(paths.list, kept, sizeof *paths.list, by_total);
    cJSON *root = node_json("all", view->total, view->unplaced);
    for (const struct calltree_group *path = paths.list; path < paths.list + kept; path++) {
        const cJSON *caller = path->owner == INTERN_NONE ? root : objects[path->owner];
        json_push(cJSON_GetObjectItemCaseSensitive(caller, "children"), objects[path->number]);
    }
    free(objects);
    calltree_groups_free(&paths);
    return root;
}

static const char *file_of(const struct calltree_view *view, uint32_t node)
{
    const char *file = intern_text(&view->tree->names, view->tree->nodes[node].place.file);
    return file[0] ? file : NULL;
}

static void set_function(cJSON *object, const char *key, const char *name)
{
    json_set(object, key, json_text(name));
    char *brief = demangle_shorten(name);
    if (brief)
        json_set(object, "short_name", json_text(brief));
    free(brief);
}

static void list_functions(const struct calltree_view *view, size_t limit, size_t max_bytes,
                           struct bytes *list)
{
    struct calltree_groups functions;
    calltree_groups_build(&functions, view, GROUP_FUNCTIONS, NULL);
    /* The callee of a counted call has no file, so take the first node that has one. */
    for (uint32_t node = view->tree->places.count; node-- > 0;)
        if (file_of(view, node))
            functions.list[functions.of_node[node]].node = node;
    drop_unused(&functions);
    keep_first(&functions, limit, by_self);
    for (size_t i = 0; i < functions.count && list->size <= max_bytes; i++) {
        const struct calltree_group *function = &functions.list[i];
        cJSON *object = json_object();
        set_function(object, "name", function->function);
        json_set(object, "file", json_text(file_of(view, function->node)));
        json_set(object, "self", json_unsigned(function->self));
        json_set(object, "total", json_unsigned(function->total));
        json_list_push(list, object);
    }
    calltree_groups_free(&functions);
}

static int by_owner_then_total(const void *left, const void *right)
{
    const struct calltree_group *a = left, *b = right;
    return a->owner != b->owner ? COMPARE(a->owner, b->owner) : by_total(a, b);
}

/* Takes the targets of one line from those that start at `next`. */
static cJSON *targets_json(const struct calltree_groups *targets, size_t *next, uint32_t line,
                           size_t limit)
{
    cJSON *array = json_array();
    for (size_t first = *next; *next < targets->count && targets->list[*next].owner == line;
         ++*next) {
        if (*next - first >= limit)
            continue;
        cJSON *object = json_push(array, json_object());
        set_function(object, "name", targets->list[*next].function);
        json_set(object, "count", json_unsigned(targets->list[*next].total));
    }
    return array;
}

/* Returns true if a count saturated. */
static bool list_lines(const struct calltree_view *view, size_t limit, size_t max_bytes,
                       struct bytes *list)
{
    struct calltree_groups lines, targets;
    calltree_groups_build(&lines, view, GROUP_LINES, NULL);
    drop_unused(&lines);
    keep_first(&lines, limit, by_self);
    calltree_groups_narrow(&lines, view);
    calltree_groups_build(&targets, view, GROUP_TARGETS, &lines);
    bool saturated = false;
    for (size_t i = 0; i < targets.count; i++)
        saturated |= count_add(&targets.list[i].total, targets.list[i].calls);
    drop_unused(&targets);
    qsort(targets.list, targets.count, sizeof *targets.list, by_owner_then_total);
    for (size_t i = 0, next = 0; i < lines.count && list->size <= max_bytes; i++) {
        const struct calltree_group *line = &lines.list[i];
        cJSON *object = json_object();
        set_function(object, "function", line->function);
        json_set(object, "file", json_text(file_of(view, line->node)));
        json_set(object, "line", json_unsigned(view->tree->nodes[line->node].place.line));
        json_set(object, "self", json_unsigned(line->self));
        json_set(object, "total", json_unsigned(line->total));
        if (view->tree->nodes[line->node].place.flags & CALL_RUNTIME)
            json_set(object, "runtime", json_bool(true));
        json_set(object, "targets", targets_json(&targets, &next, line->number, limit));
        json_list_push(list, object);
    }
    calltree_groups_free(&targets);
    calltree_groups_free(&lines);
    return saturated;
}

static int reply_as_json(const struct question *question, const struct calltree_view *view,
                         struct reply *reply)
{
    const struct job *job = question->job;
    size_t limit = question->query->limit ? question->query->limit : DEFAULT_LIMIT;
    struct bytes functions = {0}, *lines = &reply->body;
    list_functions(view, limit, question->max_bytes, &functions);
    job_give_way(job);
    bool saturated = list_lines(view, limit, question->max_bytes, lines);
    if (functions.size + lines->size > question->max_bytes) {
        bytes_free(&functions);
        return -EMSGSIZE;
    }
    job_give_way(job);
    cJSON *object = json_object();
    int64_t start_ms = job->info.life.start_ms,
            end_ms = job_until(job, &job->info.life, question->now_ms);
    json_set(object, "kind", json_text(kinds[question->query->kind].name));
    json_set(object, "unit", json_text(kinds[question->query->kind].unit));
    json_set(object, "since_ms", json_signed(clamp_i64(view->since_ms, start_ms, end_ms)));
    json_set(object, "until_ms", json_signed(clamp_i64(view->until_ms, start_ms, end_ms)));
    json_set(object, "total", json_unsigned(view->total));
    json_set(object, "unattributed", json_unsigned(view->unattributed));
    json_set(object, "method", json_text(diagnostics_get(&job->diagnostics, NOTICE_SAMPLE_METHOD)));
    json_set(object, "saturated", json_bool(view->saturated || saturated));
    json_set(object, "truncated", json_unsigned(view->truncated));
    json_set(object, "tree", tree_json(view));
    json_set(object, "functions", json_list_finish(&functions));
    json_set(object, "lines", json_list_finish(lines));
    return reply_json(reply, object);
}

/* Readers allow spaces in names, but take a number after one for a column of counts. */
static void append_name(struct bytes *out, const char *name)
{
    size_t start = out->size;
    append_text(out, name);
    for (size_t i = 0; name[i]; i++) {
        bool starts_count = name[i] == ' ' && isdigit((unsigned char)name[i + 1]);
        if (name[i] == ';' || iscntrl((unsigned char)name[i]) || starts_count)
            out->data[start + i] = '_';
    }
}

/* `names` has each function's name as it is written, by its number, from its first use on. */
static void append_path(struct bytes *out, const struct calltree_view *view,
                        const struct calltree_groups *paths, uint32_t innermost,
                        struct bytes *names)
{
    const struct calltree_group *levels[FRAME_MAX_CALLS];
    size_t depth = 0;
    for (uint32_t path = innermost; path != INTERN_NONE; path = paths->list[path].owner)
        levels[depth++] = &paths->list[path];
    while (depth-- > 0) {
        struct bytes *name = &names[view->tree->nodes[levels[depth]->node].place.function];
        if (name->size == 0)
            append_name(name, levels[depth]->function);
        bytes_append(out, name->data, name->size);
        append_text(out, depth > 0 ? ";" : " ");
    }
    append_unsigned(out, paths->list[innermost].self);
    append_text(out, "\n");
}

static int write_folded(const struct question *question, const struct calltree_view *view,
                        struct bytes *out)
{
    size_t max_bytes = question->max_bytes;
    struct calltree_groups paths;
    struct bytes *names = alloc_zeroed(view->tree->names.count, sizeof *names);
    calltree_groups_build(&paths, view, GROUP_PATHS, NULL);
    for (uint32_t i = 0; i < paths.count && out->size <= max_bytes; i++) {
        if (paths.list[i].self == 0)
            continue;
        job_give_way(question->job);
        append_path(out, view, &paths, i, names);
    }
    calltree_groups_free(&paths);
    for (uint32_t i = 0; i < view->tree->names.count; i++)
        bytes_free(&names[i]);
    free(names);
    if (view->unplaced > 0)
        append_format(out, "(truncated) %" PRIu64 "\n", view->unplaced);
    return out->size > max_bytes ? -EMSGSIZE : 0;
}

/* A rank is shared with wrappers and children, and they all count. The caller frees the list. */
static uint32_t *select_rank(const struct question *question, struct calltree_selection *selection)
{
    const struct job *job = question->job;
    uint32_t *fellows = alloc_zeroed(job->process_count, sizeof *fellows);
    for (size_t i = 0; i < job->process_count && !query_has(question->query, PARAMETER_PID); i++)
        if (question->process && job->processes[i]->rank == question->process->rank)
            fellows[selection->fellow_count++] = (uint32_t)job->processes[i]->index + 1;
    selection->fellows = fellows;
    return fellows;
}

static bool select_thread(const struct question *question, struct calltree_selection *selection)
{
    const struct query *query = question->query;
    for (size_t i = question->job->process_count; i-- > 0;) {
        const struct process *process = question->job->processes[i];
        const struct kernel_task *task = tasks_find(&process->tasks, (uint32_t)query->thread);
        const struct process *chosen = question->process ? question->process : process;
        if (task && (query_has(query, PARAMETER_PID) ? process->index == chosen->index
                                                     : process->rank == chosen->rank)) {
            selection->process = (uint32_t)process->index + 1;
            selection->thread = (uint16_t)(task - process->tasks.list + 1);
            selection->fellow_count = 0;
            return true;
        }
    }
    return false;
}

int answer_profile(const struct question *question, struct reply *reply)
{
    const struct query *query = question->query;
    unsigned format = query->format;
    struct calltree_selection selection = {
        .kind = kinds[query->kind].of_tree,
        .since_ms = query->since_ms == SUMMARY_UNSET ? 0 : query->since_ms,
        .until_ms = query->until_ms == SUMMARY_UNSET ? 0 : max_i64(query->until_ms, 1),
        .process = question->process ? (uint32_t)question->process->index + 1 : 0,
        .keeps_abandoned = query_has(query, PARAMETER_PID) && query->until_ms == SUMMARY_UNSET};
    uint32_t *fellows = select_rank(question, &selection);
    if (query->thread && !select_thread(question, &selection)) {
        free(fellows);
        return reply_error(reply, STATUS_NOT_FOUND,
                           "there is no such thread; /threads lists them as states");
    }
    struct calltree_view view;
    calltree_view_build(&view, &question->job->calltree, selection);
    free(fellows);
    job_give_way(question->job);
    int status = 0;
    if (format == FORMAT_JSON)
        status = reply_as_json(question, &view, reply);
    else if (format == FORMAT_LLVM)
        status = profile_llvm_write(&view, question->max_bytes, &reply->body);
    else
        status = write_folded(question, &view, &reply->body);
    calltree_view_free(&view);
    return status < 0 || format == FORMAT_JSON ? status : reply_body(reply, TYPE_TEXT);
}
