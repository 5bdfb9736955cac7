#include "cli/bench/suite.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/bench/script.h"
#include "cli/bench/verdict.h"
#include "cli/terminal/complain.h"
#include "common/alloc.h"
#include "common/utf8.h"

/* An instance has these, and a variant may replace them. */
#define RECIPE_KEYS "sources, worker, compile, execute, check"

/* Linux passes no longer argument or variable than 128 KiB. */
enum { TEXT_MOST_BYTES = 100000, WARMUP_DEFAULT = 1 };

const char *const step_names[STEP_COUNT] = {"load",    "worker", "compile",
                                            "execute", "check",  "close"};

static const cJSON *member(const cJSON *object, const char *key)
{
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

static bool is_listed(const char *key, const char *keys)
{
    for (const char *at = keys; *at; at += strspn(at, ", ")) {
        size_t length = strcspn(at, ",");
        if (strncmp(at, key, length) == 0 && !key[length])
            return true;
        at += length;
    }
    return false;
}

/* `keys` is a list with commas, or NULL to allow any. */
static bool check_object(const struct document *file, const cJSON *object, const char *keys)
{
    if (!cJSON_IsObject(object))
        return document_complain(file, object, "must be an object, in { }");
    if (cJSON_GetArraySize(object) > LIST_MOST)
        return document_complain(file, object, "has more than %d keys", LIST_MOST);
    const cJSON *item;
    cJSON_ArrayForEach (item, object) {
        if (keys && !is_listed(item->string, keys))
            return document_complain(file, item, "unknown key; here are allowed: %s", keys);
        if (member(object, item->string) != item)
            return document_complain(file, item, "this key is given twice");
    }
    return true;
}

/* The readers of values accept NULL, for a key that is absent, and then change nothing. */
static bool check_array(const struct document *file, const cJSON *array, int least, int most)
{
    int count = cJSON_GetArraySize(array);
    if (array && !cJSON_IsArray(array))
        return document_complain(file, array, "must be a list, in [ ]");
    if (array && (count < least || count > most))
        return document_complain(file, array, "must have %d to %d items, not %d", least, most,
                                 count);
    return true;
}

static bool check_text(const struct document *file, const cJSON *item, size_t most_bytes)
{
    if (item && !cJSON_IsString(item))
        return document_complain(file, item, "must be a string, in double quotes");
    if (item && strlen(item->valuestring) > most_bytes)
        return document_complain(file, item, "is longer than %zu bytes", most_bytes);
    return true;
}

static bool read_text(const struct document *file, const cJSON *item, size_t most_bytes,
                      const char **text)
{
    if (!item || !check_text(file, item, most_bytes))
        return !item;
    *text = item->valuestring;
    return (*text)[strspn(*text, " \t\r\n")] || document_complain(file, item, "is empty");
}

static bool read_count(const struct document *file, const cJSON *item, int least, int *count)
{
    if (!item)
        return true;
    double number = cJSON_GetNumberValue(item);
    if (!(number >= least && number <= RUNS_MOST && number == floor(number)))
        return document_complain(file, item, "must be a whole number from %d to %d, without quotes",
                                 least, RUNS_MOST);
    *count = (int)number;
    return true;
}

static bool read_timeout(const struct document *file, const cJSON *item, double *timeout_s)
{
    if (!item)
        return true;
    *timeout_s = cJSON_GetNumberValue(item);
    return (*timeout_s > 0 && *timeout_s <= TIMEOUT_MOST_S) ||
           document_complain(file, item,
                             "must be a number of seconds above 0 and up to %d, without quotes",
                             TIMEOUT_MOST_S);
}

static bool read_args(const struct document *file, const cJSON *array, const cJSON **args)
{
    if (!check_array(file, array, 0, LIST_MOST))
        return false;
    const cJSON *item;
    cJSON_ArrayForEach (item, array)
        if (!check_text(file, item, TEXT_MOST_BYTES))
            return false;
    *args = array;
    return true;
}

static bool read_env(const struct document *file, const cJSON *object, const cJSON **env)
{
    if (object && !check_object(file, object, NULL))
        return false;
    const cJSON *item;
    cJSON_ArrayForEach (item, object) {
        if (!item->string[0] || strchr(item->string, '='))
            return document_complain(file, item, "a variable's name cannot be empty or hold =");
        if (!cJSON_IsNull(item) && !check_text(file, item, TEXT_MOST_BYTES))
            return false;
    }
    *env = object;
    return true;
}

static bool read_sources(const struct document *file, const cJSON *given, const cJSON **sources)
{
    const char *path = NULL;
    *sources = given ? given : *sources;
    if (!cJSON_IsArray(given))
        return read_text(file, given, PATH_MAX - 1, &path);
    if (!check_array(file, given, 1, LIST_MOST))
        return false;
    const cJSON *item;
    cJSON_ArrayForEach (item, given)
        if (!read_text(file, item, PATH_MAX - 1, &path))
            return false;
    return true;
}

static bool read_step(const struct document *file, const cJSON *item, enum step_kind kind,
                      struct step *step)
{
    if (!item)
        return true;
    *step = (struct step){.present = !cJSON_IsFalse(item)};
    if (!step->present)
        return true;
    if (cJSON_IsString(item))
        return read_text(file, item, TEXT_MOST_BYTES, &step->command);
    if (!cJSON_IsObject(item))
        return document_complain(file, item, "must be a command in a string, an object, or false");
    return check_object(file, item, "command, args, env, timeout_s") &&
           read_text(file, member(item, "command"), TEXT_MOST_BYTES, &step->command) &&
           read_args(file, member(item, "args"), &step->args) &&
           read_env(file, member(item, "env"), &step->env) &&
           read_timeout(file, member(item, "timeout_s"), &step->timeout_s) &&
           (step->command || kind == STEP_COMPILE ||
            document_complain(file, item, "needs a \"command\""));
}

static bool read_recipe(const struct document *file, const cJSON *object, struct variant *variant)
{
    for (enum step_kind kind = STEP_WORKER; kind <= STEP_CHECK; kind++)
        if (!read_step(file, member(object, step_names[kind]), kind, &variant->steps[kind]))
            return false;
    return read_sources(file, member(object, "sources"), &variant->sources);
}

/* The items before `object` in `list` have passed through here. */
static bool read_name(const struct document *file, const cJSON *list, const cJSON *object,
                      const char **name)
{
    const cJSON *item = member(object, "name");
    if (!item)
        return document_complain(file, object, "needs a \"name\"");
    if (!read_text(file, item, NAME_MOST_BYTES, name))
        return false;
    for (const cJSON *earlier = list->child; earlier != object; earlier = earlier->next)
        if (strcmp(member(earlier, "name")->valuestring, *name) == 0)
            return document_complain(file, item, "an earlier one has this name too");
    return check_text(file, member(object, "description"), TEXT_MOST_BYTES);
}

/* Each of `variants` holds what it inherits. */
static bool read_variants(const struct document *file, const cJSON *list, struct variant *variants)
{
    const cJSON *object;
    cJSON_ArrayForEach (object, list) {
        struct variant *variant = variants++;
        if (!check_object(file, object, "name, description, flags, args, env, " RECIPE_KEYS) ||
            !read_name(file, list, object, &variant->name) ||
            !check_text(file, member(object, "flags"), TEXT_MOST_BYTES) ||
            !read_args(file, member(object, "args"), &variant->args) ||
            !read_env(file, member(object, "env"), &variant->env) ||
            !read_recipe(file, object, variant))
            return false;
        variant->flags = cJSON_GetStringValue(member(object, "flags"));
    }
    return true;
}

/* Variants whose arguments got lost would compare as equal. */
static bool check_arguments(const struct document *file, const struct variant *variant)
{
    for (enum step_kind kind = STEP_WORKER; kind <= STEP_CHECK; kind++) {
        const struct step *step = &variant->steps[kind];
        const cJSON *args = step->args;
        if (kind == STEP_EXECUTE && cJSON_GetArraySize(args) == 0)
            args = variant->args;
        if (step->command && cJSON_GetArraySize(args) > 0 && !script_takes_arguments(step->command))
            return document_complain(file, args,
                                     "cannot follow the %s command, which ends in a comment or "
                                     "one of ; & |; write \"$@\" where they belong",
                                     step_names[kind]);
    }
    return true;
}

static bool check_instance(const struct document *file, const cJSON *object,
                           const struct instance *instance)
{
    for (int i = 0; i < instance->variant_count; i++) {
        const struct variant *variant = &instance->variants[i];
        const struct step *steps = variant->steps;
        bool executes = steps[STEP_EXECUTE].present;
        if (executes != instance->variants[0].steps[STEP_EXECUTE].present)
            return document_complain(file, object, "only some variants have an \"execute\"");
        if (!executes && (steps[STEP_CHECK].present || instance->kernel))
            return document_complain(file, object, "a \"%s\" needs an \"execute\"",
                                     instance->kernel ? "kernel" : "check");
        if (!executes && !steps[STEP_COMPILE].present)
            return document_complain(file, object, "has nothing to compile or execute");
        if (steps[STEP_COMPILE].present && !steps[STEP_COMPILE].command && !variant->sources &&
            !steps[STEP_WORKER].present)
            return document_complain(file, object,
                                     "needs \"sources\" for CMake, or \"compile\": false");
        if (!check_arguments(file, variant))
            return false;
    }
    return true;
}

static struct variant *allocate_variants(struct instance *instance, int count,
                                         const struct variant *model)
{
    instance->variants = alloc_zeroed((size_t)count, sizeof *instance->variants);
    while (instance->variant_count < count)
        instance->variants[instance->variant_count++] = *model;
    return instance->variants;
}

static bool read_instance(const struct document *file, const cJSON *object,
                          struct instance *instance)
{
    struct variant model = {.name = "default", .steps[STEP_COMPILE].present = true};
    const cJSON *own = member(object, "variants");
    const cJSON *variants = own ? own : member(file->root, "variants");
    int count = variants ? cJSON_GetArraySize(variants) : 1;
    return check_object(file, object, "name, description, kernel, variants, " RECIPE_KEYS) &&
           read_name(file, member(file->root, "instances"), object, &instance->name) &&
           read_text(file, member(object, "kernel"), NAME_MOST_BYTES, &instance->kernel) &&
           read_recipe(file, object, &model) && check_array(file, own, 1, VARIANTS_MOST) &&
           read_variants(file, variants, allocate_variants(instance, count, &model)) &&
           check_instance(file, object, instance);
}

static bool read_root(struct suite *suite)
{
    const struct document *file = &suite->document;
    const cJSON *root = file->root;
    const cJSON *instances = member(root, "instances");
    const char *name = suite->name;
    struct variant shared[VARIANTS_MOST] = {0}; /* checked even if no instance takes them */
    if (!check_object(file, root, "name, description, base, runs, warmup, variants, instances") ||
        !read_text(file, member(root, "name"), NAME_MOST_BYTES, &name) ||
        !check_text(file, member(root, "description"), TEXT_MOST_BYTES) ||
        !read_text(file, member(root, "base"), PATH_MAX - 1, &suite->base) ||
        !read_count(file, member(root, "runs"), 1, &suite->runs) ||
        !read_count(file, member(root, "warmup"), 0, &suite->warmup) ||
        !check_array(file, member(root, "variants"), 1, VARIANTS_MOST) ||
        !read_variants(file, member(root, "variants"), shared) ||
        !check_array(file, instances, 1, INSTANCES_MOST))
        return false;
    if (!instances)
        return document_complain(file, root, "needs \"instances\"");
    memmove(suite->name, name, strlen(name) + 1);
    const cJSON *object;
    cJSON_ArrayForEach (object, instances)
        if (!read_instance(file, object, &suite->instances[suite->instance_count++]))
            return false;
    return true;
}

int suite_read(struct suite *suite, const char *path)
{
    *suite = (struct suite){.runs = RUNS_DEFAULT, .warmup = WARMUP_DEFAULT};
    int error = document_read(&suite->document, path);
    if (error)
        return error;
    const char *name = basename(path);
    const char *dot = strrchr(name, '.');
    size_t length = dot && dot != name ? (size_t)(dot - name) : strlen(name);
    snprintf(suite->name, sizeof suite->name, "%.*s", (int)length, name);
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s.", (int)(name - path), path);
    if (!realpath(folder, suite->folder)) {
        complain("cannot find the folder of %s: %s", path, strerror(errno));
        return -EIO;
    }
    return read_root(suite) ? 0 : -EINVAL;
}

/* The start of the command, cut between characters. It belongs to `names`. */
static const char *name_command(cJSON *names, const char *command)
{
    char name[NAME_MOST_BYTES + 1];
    if (snprintf(name, sizeof name, "%s", command) > NAME_MOST_BYTES)
        memcpy(name + utf8_cut(name, sizeof name - sizeof "..."), "...", sizeof "...");
    return cJSON_GetStringValue(cJSON_AddStringToObject(names, "name", name));
}

void suite_of_commands(struct suite *suite, const char *const *commands, int count,
                       const char *kernel)
{
    *suite = (struct suite){.name = "commands",
                            .runs = RUNS_DEFAULT,
                            .warmup = WARMUP_DEFAULT,
                            .instance_count = 1,
                            .document.root = cJSON_CreateObject()};
    struct instance *instance = suite->instances;
    *instance = (struct instance){.name = suite->name, .kernel = kernel};
    allocate_variants(instance, count, &(struct variant){0});
    for (int i = 0; i < count; i++) {
        struct variant *variant = &instance->variants[i];
        variant->steps[STEP_EXECUTE] = (struct step){.present = true, .command = commands[i]};
        variant->name = name_command(suite->document.root, commands[i]);
    }
}

void suite_free(struct suite *suite)
{
    for (int i = 0; i < suite->instance_count; i++)
        free(suite->instances[i].variants);
    cJSON_Delete(suite->document.root);
}

struct suite_path suite_path(const struct suite *suite, const char *path)
{
    struct suite_path full;
    bool absolute = path[0] == '/';
    snprintf(full.text, sizeof full.text, "%s%s%s", absolute ? "" : suite->folder,
             absolute ? "" : "/", path);
    return full;
}
