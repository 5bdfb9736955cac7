/* /diff */
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "common/alloc.h"
#include "common/demangle.h"
#include "daemon/http/routes/fields.h"
#include "daemon/model/calltree/calltree_view.h"
#include "daemon/model/findings/comparison.h"

enum { DEFAULT_LIMIT = 100, TREE_MAX_NODES = 4000, HEAP_SAMPLE_BYTES = 512 << 10 };

static cJSON *change_json(const char *name, const double values[SIDES])
{
    cJSON *object = json_object();
    json_set(object, "name", json_text(name));
    json_set(object, "base", json_real(values[BASE]));
    json_set(object, "value", json_real(values[VALUE]));
    json_set(object, "change", json_real(values[VALUE] - values[BASE]));
    json_set(object, "percent", json_real(100 * (values[VALUE] - values[BASE]) / values[BASE]));
    return object;
}

static cJSON *totals_json(const struct side *const sides[SIDES], const double scale[SIDES],
                          size_t count)
{
    cJSON *object = json_object();
    for (size_t i = 0; i < count; i++)
        json_set(object, total_keys[i],
                 change_json(total_keys[i], (double[]){sides[BASE]->totals[i] * scale[BASE],
                                                       sides[VALUE]->totals[i] * scale[VALUE]}));
    return object;
}

static cJSON *changes_json(struct contrast *contrast, size_t limit)
{
    cJSON *array = json_array();
    contrast_list(contrast, false);
    for (const struct change *change = contrast->list;
         change < contrast->list + contrast->count && limit-- > 0; change++) {
        cJSON *object = json_push(array, change_json(change->name, change->self));
        if (contrast->quantum == 0)
            continue;
        char *brief = demangle_shorten(change->name);
        if (brief)
            json_set(object, "short_name", json_text(brief));
        free(brief);
        json_set(object, "within_noise",
                 json_bool(contrast_is_noise(contrast, change->self[VALUE] - change->self[BASE],
                                             change->error)));
    }
    return array;
}

static cJSON *node_json(const struct contrast *contrast, const struct change *change)
{
    cJSON *object = json_object();
    json_set(object, "name", json_text(change->name));
    json_set(object, "total", json_real(change->total[VALUE]));
    json_set(object, "self", json_real(change->self[VALUE]));
    json_set(object, "base", json_real(change->total[BASE]));
    json_set(object, "within_noise",
             json_bool(contrast_is_noise(contrast, change->total[VALUE] - change->total[BASE],
                                         change->total_error)));
    json_set(object, "children", json_array());
    return object;
}

static cJSON *tree_json(struct contrast *contrast)
{
    contrast_list(contrast, true);
    pace_give_way(contrast->pace);
    cJSON **objects = alloc_zeroed(contrast->tree.places.count, sizeof(cJSON *));
    cJSON *root = node_json(contrast, &(struct change){"all", .total = {contrast->total[BASE],
                                                                        contrast->total[VALUE]}});
    for (const struct change *path = contrast->list;
         path < contrast->list + contrast->count && path < contrast->list + TREE_MAX_NODES;
         path++) {
        const cJSON *caller = path->owner == INTERN_NONE ? root : objects[path->owner];
        objects[path->number] = json_push(cJSON_GetObjectItemCaseSensitive(caller, "children"),
                                          node_json(contrast, path));
    }
    free(objects);
    return root;
}

static double amount_of(const struct calltree *tree, unsigned kind)
{
    struct calltree_view view;
    calltree_view_build(&view, tree, (struct calltree_selection){.kind = kind});
    calltree_view_free(&view);
    return (double)view.total;
}

/* Whether both have some. If only one has, a note says so. */
static bool both_have(const double amounts[SIDES], const char *note, cJSON *notes)
{
    if ((amounts[BASE] > 0) != (amounts[VALUE] > 0))
        json_push(notes, json_text(note));
    return amounts[BASE] > 0 && amounts[VALUE] > 0;
}

/* The rates of sampling may differ, so samples become their share of the CPU time. */
static struct contrast contrast_samples(struct pace pace, const struct side *const sides[SIDES],
                                        const double scale[SIDES], cJSON *notes)
{
    struct contrast contrast = {pace, .kind = WEIGHT_CPU, .quantum = 1};
    double samples[SIDES];
    for (unsigned side = 0; side < SIDES; side++) {
        samples[side] = amount_of(&sides[side]->profile, WEIGHT_CPU);
        contrast.unit[side] = sides[side]->totals[TOTAL_CPU_S] / samples[side] * scale[side];
    }
    if (!both_have(samples, "Only one job has samples, so functions are not compared.", notes))
        return (struct contrast){0};
    if (contrast.unit[BASE] > 0 && contrast.unit[VALUE] > 0)
        contrast_open(&contrast, &sides[BASE]->profile, &sides[VALUE]->profile);
    else
        json_push(notes,
                  json_text("A job's CPU time is not known, so functions are not compared."));
    return contrast;
}

static void set_details(cJSON *object, struct pace pace, const struct side *const sides[SIDES],
                        const double scale[SIDES], size_t limit, cJSON *notes)
{
    struct contrast regions = {pace, .unit = {scale[BASE] / NS_PER_S, scale[VALUE] / NS_PER_S}};
    struct contrast paths = regions, functions = contrast_samples(pace, sides, scale, notes);
    struct contrast heap = {pace, .kind = CALLTREE_HEAP_PEAK, .unit = {1, 1}, HEAP_SAMPLE_BYTES};
    if (both_have((double[]){sides[BASE]->regions.places.count, sides[VALUE]->regions.places.count},
                  "Only one job has regions, so they are not compared.", notes))
        contrast_open(&regions, &sides[BASE]->regions, &sides[VALUE]->regions);
    if (sides[BASE]->is_diagnosed && sides[VALUE]->is_diagnosed)
        contrast_open(&heap, &sides[BASE]->profile, &sides[VALUE]->profile);
    else if (sides[BASE]->is_diagnosed || sides[VALUE]->is_diagnosed)
        json_push(notes,
                  json_text("Only one job ran under --diagnose, so heaps are not compared."));
    json_set(object, "regions", changes_json(&regions, limit));
    json_set(object, "functions", changes_json(&functions, limit));
    json_set(object, "heap", changes_json(&heap, limit));
    bool has_paths = sides[BASE]->paths.weight_count > 0 && sides[VALUE]->paths.weight_count > 0;
    if (functions.count == 0 && has_paths)
        contrast_open(&paths, &sides[BASE]->paths, &sides[VALUE]->paths);
    json_set(object, "tree_of",
             json_text(functions.count ? "functions"
                       : has_paths     ? "regions"
                                       : NULL));
    json_set(object, "tree",
             functions.count ? tree_json(&functions)
             : has_paths     ? tree_json(&paths)
                             : json_null());
    contrast_free(&regions);
    contrast_free(&paths);
    contrast_free(&functions);
    contrast_free(&heap);
}

static bool ended_badly(const struct life *life)
{
    return life->state == STATE_FINISHED ? life->exit_code > 0 : life->state != STATE_RUNNING;
}

int answer_diff(const struct question *question, struct reply *reply)
{
    struct side own;
    if (!question->base)
        return reply_error(reply, STATUS_BAD_REQUEST,
                           "base is missing; it takes a job's id or name");
    int error = side_make(&own, question->job, question->now_ms);
    if (error)
        return error;
    const struct side *const sides[SIDES] = {question->base, &own};
    cJSON *object = json_object(), *notes = json_array();
    json_push(notes, json_text("One run of each proves little: millimon bench repeats them, and "
                               "says whether a difference is real."));
    if (own.info.life.state == STATE_RUNNING || sides[BASE]->info.life.state == STATE_RUNNING)
        json_push(notes, json_text("A job that has not ended counts as far as it has got."));
    if (ended_badly(&own.info.life) || ended_badly(&sides[BASE]->info.life))
        json_push(notes, json_text("A job did not succeed, and may have done less work."));
    if (own.has_losses || sides[BASE]->has_losses)
        json_push(notes, json_text("A job is incomplete; its report says what it lacks."));
    double events[] = {sides[BASE]->totals[TOTAL_EVENTS], own.totals[TOTAL_EVENTS]};
    bool per_event = both_have(events, "Only one job has events, so nothing is per event.", notes);
    if (per_event && events[BASE] != events[VALUE])
        json_push(notes, json_text("The numbers of events differ: figures per event include "
                                   "start-up, and count the events of every process."));
    double scale[] = {per_event ? 1 / events[BASE] : 1, per_event ? 1 / events[VALUE] : 1};
    json_set(object, "base", job_json(&sides[BASE]->info));
    json_set(object, "job", job_json(&own.info));
    json_set(object, "totals", totals_json(sides, (double[]){1, 1}, TOTALS));
    json_set(object, "per_event",
             per_event ? totals_json(sides, scale, TOTALS_OF_WORK) : json_null());
    set_details(object, job_pace(question->job), sides, scale,
                question->query->limit ? question->query->limit : DEFAULT_LIMIT, notes);
    json_set(object, "notes", notes);
    side_free(&own);
    return reply_json(reply, object);
}
