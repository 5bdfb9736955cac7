#include "cli/bench/suite.h"

#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/bench/script.h"
#include "cli/client/json.h"
#include "cli/terminal/complain.h"
#include "common/alloc.h"
#include "common/utf8.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* An instance has these, and a variant may replace them. */
#define RECIPE_KEYS "sources, worker, compile, execute, check"

/* Linux passes no longer argument or variable than 128 KiB. */
enum { TEXT_MOST_BYTES = 100000, WARMUP_DEFAULT = 1 };
enum { FILE_MOST_MIB = 4, PATH_BYTES = 256 };

/* Columns count characters, as editors do. */
static int refuse_text(const char *path, const char *text, const char *place, const char *cause)
{
    int line = 1, column = 1;
    for (const char *at = text; at < place; at++) {
        line += *at == '\n';
        column = *at == '\n' ? 1 : column + !utf8_continues(*at);
    }
    complain("%s:%d:%d: %s", path, line, column, cause);
    return -EINVAL;
}

static int parse(struct suite *suite, const char *text, const char *end)
{
    /* cJSON lets any bytes through, and would cut a command short at a NUL. */
    bool escaped = false;
    for (const char *at = text; at < end;) {
        size_t size = utf8_decode(at, SIZE_MAX, &(uint32_t){0});
        if (size == 0 || !*at)
            return refuse_text(suite->path, text, at,
                               "this is not UTF-8 text; save the file as UTF-8");
        if (!escaped && strncmp(at, "\\u0000", 6) == 0)
            return refuse_text(suite->path, text, at, "a string cannot hold \\u0000");
        escaped = !escaped && *at == '\\';
        at += size;
    }
    const char *stop = text;
    suite->root = cJSON_ParseWithOpts(text, &stop, true);
    return suite->root ? 0 : refuse_text(suite->path, text, stop, "this is not valid JSON");
}

static int read_file(struct suite *suite, const char *path)
{
    const size_t most = (size_t)FILE_MOST_MIB << 20U;
    char *text = alloc_zeroed(most + 2, 1);
    FILE *file = fopen(path, "re");
    size_t size = file ? fread(text, 1, most + 1, file) : 0;
    int error = !file || ferror(file) ? -EIO : size > most ? -EINVAL : 0;
    if (error == -EIO)
        complain("cannot read %s: %s", path, strerror(errno));
    else if (error)
        complain("%s: a suite file has at most %d MiB", path, FILE_MOST_MIB);
    else
        error = parse(suite, text + (strncmp(text, BYTE_ORDER_MARK, 3) ? 0 : 3), text + size);
    if (file)
        fclose(file);
    free(text);
    return error;
}

/* Extends `path` from `item` to the wanted one. cJSON bounds the depth. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static bool locate(const cJSON *item, const cJSON *wanted, char path[PATH_BYTES])
{
    size_t length = strlen(path);
    int index = 0;
    for (const cJSON *child = item->child; child && item != wanted; child = child->next) {
        if (child->string)
            snprintf(path + length, PATH_BYTES - length, "%s%s", length ? "." : "", child->string);
        else
            snprintf(path + length, PATH_BYTES - length, "[%d]", index++);
        if (locate(child, wanted, path))
            return true;
    }
    return item == wanted;
}

/* Prints "FILE: instances[1].name: MESSAGE", for the first mistake only. Reading goes on after it,
 * with NULL in place of what was refused. */
__attribute__((format(printf, 3, 4))) static void *refuse(struct suite *suite, const cJSON *item,
                                                          const char *format, ...)
{
    if (suite->is_refused)
        return NULL;
    suite->is_refused = true;
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    char path[PATH_BYTES] = "";
    locate(suite->root, item, path);
    complain("%s: %s: %s", suite->path, path[0] ? path : "the suite", message);
    return NULL;
}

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

/* The readers give NULL for NULL, a key that is absent. `keys` is a list with commas, or NULL to
 * allow any. */
static const cJSON *read_object(struct suite *suite, const cJSON *object, const char *keys)
{
    if (object && !cJSON_IsObject(object))
        return refuse(suite, object, "must be an object, in { }");
    if (cJSON_GetArraySize(object) > LIST_MOST)
        return refuse(suite, object, "has more than %d keys", LIST_MOST);
    const cJSON *item;
    cJSON_ArrayForEach (item, object) {
        if (keys && !is_listed(item->string, keys))
            return refuse(suite, item, "unknown key; here are allowed: %s", keys);
        if (member(object, item->string) != item)
            return refuse(suite, item, "this key is given twice");
    }
    return object;
}

static const cJSON *read_array(struct suite *suite, const cJSON *array, int least, int most)
{
    int count = cJSON_GetArraySize(array);
    if (array && !cJSON_IsArray(array))
        return refuse(suite, array, "must be a list, in [ ]");
    if (array && (count < least || count > most))
        return refuse(suite, array, "must have %d to %d items, not %d", least, most, count);
    return array;
}

static const char *read_string(struct suite *suite, const cJSON *item, size_t most_bytes)
{
    const char *text = cJSON_GetStringValue(item);
    if (item && !text)
        return refuse(suite, item, "must be a string, in double quotes");
    if (text && strlen(text) > most_bytes)
        return refuse(suite, item, "is longer than %zu bytes", most_bytes);
    return text;
}

static const char *read_text(struct suite *suite, const cJSON *item, size_t most_bytes)
{
    const char *text = read_string(suite, item, most_bytes);
    return text && !text[strspn(text, " \t\r\n")] ? refuse(suite, item, "is empty") : text;
}

static void read_count(struct suite *suite, const cJSON *item, int least, int *count)
{
    double number = cJSON_GetNumberValue(item);
    if (number >= least && number <= RUNS_MOST && number == floor(number))
        *count = (int)number;
    else if (item)
        refuse(suite, item, "must be a whole number from %d to %d, without quotes", least,
               RUNS_MOST);
}

static double read_timeout(struct suite *suite, const cJSON *item)
{
    double timeout_s = item ? cJSON_GetNumberValue(item) : 0;
    if (item && !(timeout_s > 0 && timeout_s <= TIMEOUT_MOST_S))
        refuse(suite, item, "must be a number of seconds above 0 and up to %d, without quotes",
               TIMEOUT_MOST_S);
    return timeout_s;
}

static const cJSON *read_args(struct suite *suite, const cJSON *given)
{
    const cJSON *item, *args = read_array(suite, given, 0, LIST_MOST);
    cJSON_ArrayForEach (item, args)
        read_string(suite, item, TEXT_MOST_BYTES);
    return args;
}

static const cJSON *read_env(struct suite *suite, const cJSON *given)
{
    const cJSON *item, *env = read_object(suite, given, NULL);
    cJSON_ArrayForEach (item, env) {
        if (!item->string[0] || strchr(item->string, '='))
            refuse(suite, item, "a variable's name cannot be empty or hold =");
        if (!cJSON_IsNull(item))
            read_string(suite, item, TEXT_MOST_BYTES);
    }
    return env;
}

static const cJSON *read_sources(struct suite *suite, const cJSON *given)
{
    if (!cJSON_IsArray(given))
        return read_text(suite, given, PATH_MAX - 1) ? given : NULL;
    const cJSON *item, *sources = read_array(suite, given, 1, LIST_MOST);
    cJSON_ArrayForEach (item, sources)
        read_text(suite, item, PATH_MAX - 1);
    return sources;
}

static struct step read_step(struct suite *suite, const cJSON *item, enum instance_step kind)
{
    struct step step = {.present = !cJSON_IsFalse(item)};
    if (cJSON_IsString(item)) {
        step.command = read_text(suite, item, TEXT_MOST_BYTES);
    } else if (cJSON_IsObject(item)) {
        read_object(suite, item, "command, args, env, timeout_s");
        step.command = read_text(suite, member(item, "command"), TEXT_MOST_BYTES);
        step.args = read_args(suite, member(item, "args"));
        step.env = read_env(suite, member(item, "env"));
        step.timeout_s = read_timeout(suite, member(item, "timeout_s"));
        if (!step.command && kind != STEP_COMPILE)
            refuse(suite, item, "needs a \"command\"");
    } else if (step.present) {
        refuse(suite, item, "must be a command in a string, an object, or false");
    }
    return step;
}

/* Changes only what the object gives. */
static void read_recipe(struct suite *suite, const cJSON *object, struct variant *variant)
{
    const cJSON *item;
    for (enum instance_step kind = STEP_WORKER; kind <= STEP_CHECK; kind++)
        if ((item = member(object, instance_step_names[kind])))
            variant->steps[kind] = read_step(suite, item, kind);
    if ((item = member(object, "sources")))
        variant->sources = read_sources(suite, item);
}

static const char *read_name(struct suite *suite, const cJSON *list, const cJSON *object)
{
    const char *name = read_text(suite, member(object, "name"), NAME_MOST_BYTES);
    if (!name)
        return refuse(suite, object, "needs a \"name\"");
    for (const cJSON *earlier = list->child; earlier != object; earlier = earlier->next)
        if (strcmp(json_string(earlier, "name"), name) == 0)
            refuse(suite, member(object, "name"), "an earlier one has this name too");
    read_string(suite, member(object, "description"), TEXT_MOST_BYTES);
    return name;
}

/* `variant` is the first of an array, where each holds what it inherits. */
static void read_variants(struct suite *suite, const cJSON *list, struct variant *variant)
{
    for (const cJSON *object = list ? list->child : NULL; object && !suite->is_refused;
         object = object->next, variant++) {
        read_object(suite, object, "name, description, flags, args, env, " RECIPE_KEYS);
        variant->name = read_name(suite, list, object);
        variant->flags = read_string(suite, member(object, "flags"), TEXT_MOST_BYTES);
        variant->args = read_args(suite, member(object, "args"));
        variant->env = read_env(suite, member(object, "env"));
        read_recipe(suite, object, variant);
    }
}

/* Variants whose arguments got lost would compare as equal. */
static void check_arguments(struct suite *suite, const struct variant *variant)
{
    for (enum instance_step kind = STEP_WORKER; kind <= STEP_CHECK; kind++) {
        const struct step *step = &variant->steps[kind];
        const cJSON *args = step->args;
        if (kind == STEP_EXECUTE && cJSON_GetArraySize(args) == 0)
            args = variant->args;
        if (step->command && cJSON_GetArraySize(args) > 0 && !script_takes_arguments(step->command))
            refuse(suite, args,
                   "cannot follow the %s command, which ends in a comment or "
                   "one of ; & |; write \"$@\" where they belong",
                   instance_step_names[kind]);
    }
}

static void check_instance(struct suite *suite, const cJSON *object,
                           const struct instance *instance)
{
    for (int i = 0; i < instance->variant_count; i++) {
        const struct variant *variant = &instance->variants[i];
        const struct step *steps = variant->steps;
        bool executes = steps[STEP_EXECUTE].present;
        if (executes != instance->variants[0].steps[STEP_EXECUTE].present)
            refuse(suite, object, "only some variants have an \"execute\"");
        if (!executes && (steps[STEP_CHECK].present || instance->kernel))
            refuse(suite, object, "a \"%s\" needs an \"execute\"",
                   instance->kernel ? "kernel" : "check");
        if (!executes && !steps[STEP_COMPILE].present)
            refuse(suite, object, "has nothing to compile or execute");
        if (steps[STEP_COMPILE].present && !steps[STEP_COMPILE].command && !variant->sources &&
            !steps[STEP_WORKER].present)
            refuse(suite, object, "needs \"sources\" for CMake, or \"compile\": false");
        check_arguments(suite, variant);
    }
}

static struct variant *allocate_variants(struct instance *instance, int count,
                                         const struct variant *model)
{
    instance->variants = alloc_zeroed((size_t)count, sizeof *instance->variants);
    while (instance->variant_count < count)
        instance->variants[instance->variant_count++] = *model;
    return instance->variants;
}

static void read_instance(struct suite *suite, const cJSON *object, struct instance *instance)
{
    struct variant model = {.name = "default", .steps[STEP_COMPILE].present = true};
    read_object(suite, object, "name, description, kernel, variants, " RECIPE_KEYS);
    instance->name = read_name(suite, member(suite->root, "instances"), object);
    instance->kernel = read_text(suite, member(object, "kernel"), NAME_MOST_BYTES);
    read_recipe(suite, object, &model);
    const cJSON *own = read_array(suite, member(object, "variants"), 1, BENCHMARK_MAX_VARIANTS);
    const cJSON *variants = own ? own : member(suite->root, "variants");
    int count = variants ? cJSON_GetArraySize(variants) : 1;
    read_variants(suite, variants, allocate_variants(instance, count, &model));
    check_instance(suite, object, instance);
}

static void read_root(struct suite *suite, const cJSON *root)
{
    read_object(suite, root, "name, description, base, runs, warmup, variants, instances");
    const char *name = read_text(suite, member(root, "name"), NAME_MOST_BYTES);
    if (name)
        snprintf(suite->name, sizeof suite->name, "%s", name);
    read_string(suite, member(root, "description"), TEXT_MOST_BYTES);
    const char *base = read_text(suite, member(root, "base"), PATH_MAX - 1);
    if (base)
        suite->base = suite_path(suite, base);
    read_count(suite, member(root, "runs"), 1, &suite->runs);
    read_count(suite, member(root, "warmup"), 0, &suite->warmup);
    /* They are checked even if no instance takes them. */
    read_variants(suite, read_array(suite, member(root, "variants"), 1, BENCHMARK_MAX_VARIANTS),
                  (struct variant[BENCHMARK_MAX_VARIANTS]){0});
    const cJSON *object, *instances = member(root, "instances");
    if (!read_array(suite, instances, 1, BENCHMARK_MAX_INSTANCES))
        refuse(suite, root, "needs \"instances\"");
    cJSON_ArrayForEach (object, instances)
        if (!suite->is_refused)
            read_instance(suite, object, &suite->instances[suite->instance_count++]);
}

int suite_read(struct suite *suite, const char *path)
{
    *suite = (struct suite){.path = path, .runs = RUNS_DEFAULT, .warmup = WARMUP_DEFAULT};
    int error = read_file(suite, path);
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
    read_root(suite, suite->root);
    return suite->is_refused ? -EINVAL : 0;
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
                            .root = cJSON_CreateObject()};
    struct instance *instance = suite->instances;
    *instance = (struct instance){.name = suite->name, .kernel = kernel};
    struct variant *variants = allocate_variants(instance, count, &(struct variant){0});
    for (int i = 0; i < count; i++) {
        variants[i].name = name_command(suite->root, commands[i]);
        variants[i].steps[STEP_EXECUTE] = (struct step){.present = true, .command = commands[i]};
    }
}

void suite_free(struct suite *suite)
{
    for (int i = 0; i < suite->instance_count; i++)
        free(suite->instances[i].variants);
    cJSON_Delete(suite->root);
}

struct suite_path suite_path(const struct suite *suite, const char *path)
{
    struct suite_path full;
    bool absolute = path[0] == '/';
    snprintf(full.text, sizeof full.text, "%s%s%s", absolute ? "" : suite->folder,
             absolute ? "" : "/", path);
    return full;
}
