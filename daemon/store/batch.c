#include "daemon/store/batch.h"

#include <assert.h>

enum { MAX_VALUES = 16 };

void batch_add(struct bytes *batch, enum statement statement, struct values values)
{
    assert(values.count <= MAX_VALUES);
    bytes_put(batch, statement);
    bytes_put(batch, values.count);
    for (size_t i = 0; i < values.count; i++) {
        bytes_put(batch, (uint64_t)values.list[i].type);
        bytes_put_signed(batch, values.list[i].integer);
        bytes_put_blob(batch, values.list[i].data, values.list[i].size);
    }
}

static int run_all(struct database *database, void *context)
{
    const struct bytes *batch = context;
    int status = 0;
    for (struct reader in = reader_of(batch->data, batch->size); status == 0 && reader_more(&in);) {
        struct value list[MAX_VALUES];
        enum statement statement = (enum statement)reader_bounded(&in, STATEMENT_COUNT - 1);
        size_t count = reader_bounded(&in, MAX_VALUES);
        for (size_t i = 0; i < count; i++) {
            list[i].type = (int)reader_get(&in);
            list[i].integer = reader_signed(&in);
            struct reader data = reader_blob(&in);
            list[i].data = data.at;
            list[i].size = (size_t)(data.end - data.at);
        }
        status = database_query(database, statement, (struct values){list, count}, NULL, NULL);
    }
    return status;
}

int batch_run(struct database *database, struct bytes *batch)
{
    return database_transact(database, run_all, batch);
}
