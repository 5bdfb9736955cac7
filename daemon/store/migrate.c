#include "daemon/store/migrate.h"

#include <errno.h>

#include "daemon/log.h"
#include "daemon/model/format/format1.h"
#include "daemon/model/jobs/by_identity.h"

struct migration {
    struct store *store;
    int64_t id;        /* of the last job that was read */
    struct bytes save; /* its new one; empty if it is damaged */
};

/* One that was running is in memory, with its log applied. */
static int convert(void *context, struct database *database, sqlite3_stmt *row)
{
    struct migration *migration = context;
    struct model *model = migration->store->model;
    migration->id = sqlite3_column_int64(row, 0);
    struct job *job = migration->id ? job_by_id(model, (uint64_t)migration->id) : model->all;
    if (job) {
        job_save(job, SAVE_FINAL, &migration->save);
        stored_of(job)->save_bytes = migration->save.size;
        stored_of(job)->log_bytes = 0;
        return 0;
    }
    struct reader in;
    job = job_create(model);
    if (database_blob(database, row, 1, &in) == 0 && format1_load(job, in) == 0)
        job_save(job, SAVE_FINAL, &migration->save);
    job_destroy(job);
    return 0;
}

/* A damaged save stays as it is, and so goes on being refused without holding up the others. */
int migrate_saves(struct store *store)
{
    struct database *database = &store->database;
    if (database->version != 1)
        return 0;
    log_line(LOG_NOTICE, "converting %s to format %zu", store->path, schema_version);
    struct value next_log = integer_value(store->next_log);
    struct migration migration = {.store = store, .id = -1};
    int status = database_query(database, TRIM_LOG, VALUES(next_log), NULL, NULL);
    for (int64_t last = INT64_MIN; status == 0 && migration.id != last;) {
        last = migration.id;
        migration.save.size = 0;
        status = database_query(database, GET_NEXT_SAVE, VALUES(integer_value(last)), convert,
                                &migration);
        if (status == 0 && migration.save.size > 0)
            status = database_query(
                database, PUT_SAVE,
                VALUES(integer_value(migration.id), next_log, blob_value(&migration.save)), NULL,
                NULL);
    }
    bytes_free(&migration.save);
    return status;
}
