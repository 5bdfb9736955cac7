#include "daemon/model/part.h"

#include <math.h>
#include <string.h>

#include "common/numbers.h"

static void save_field(const struct field *field, const void *at, struct bytes *out)
{
    uint64_t value = 0;
    if (field->kind == FIELD_TEXT) {
        bytes_put_text(out, *(char *const *)at);
    } else if (field->kind == FIELD_BYTES) {
        bytes_append(out, at, field->size);
    } else if (field->kind == FIELD_SIGNED) {
        bytes_put_signed(out, field->size == 4 ? *(const int32_t *)at : *(const int64_t *)at);
    } else {
        memcpy(&value, at, field->size);
        /* Most reals are NaN or round. Their last bytes are zero, so reversed they are short. */
        if (field->kind == FIELD_REAL)
            value = isnan(*(const double *)at) ? 0 : __builtin_bswap64(value) + 1;
        bytes_put(out, value);
    }
}

static void load_field(const struct field *field, void *at, struct reader *in)
{
    if (field->kind == FIELD_TEXT) {
        reader_text(in, at);
        if (field->is_required && !*(char **)at)
            reader_fail(in);
    } else if (field->kind == FIELD_BYTES) {
        reader_copy(in, at, field->size);
    } else {
        uint64_t most = field->kind == FIELD_BOOL ? 1 : field->most;
        uint64_t value = reader_bounded(in, most ? most : UINT64_MAX);
        value = field->kind == FIELD_SIGNED ? unzigzag(value) : value;
        value = field->kind == FIELD_REAL ? __builtin_bswap64(value - 1) : value; /* 0 gives NaN */
        memcpy(at, &value, field->size);
    }
}

void fields_save(const void *owner, const struct field *fields, struct bytes *out)
{
    for (const struct field *field = fields; field->size; field++)
        for (size_t i = 0; i <= field->repeats; i++)
            save_field(field, (const char *)owner + field->offset + i * field->stride, out);
}

void fields_load(void *owner, const struct field *fields, struct reader *in)
{
    for (const struct field *field = fields; field->size; field++)
        for (size_t i = 0; i <= field->repeats; i++)
            load_field(field, (char *)owner + field->offset + i * field->stride, in);
}

static void save_section(void *owner, const struct part_row *row, struct saving *saving)
{
    struct bytes *out = saving->out;
    size_t start = out->size;
    bytes_append(out, (uint8_t[]){(uint8_t)row->tag, row->part->version}, 2);
    size_t body = bytes_begin_blob(out);
    if (row->part->save)
        row->part->save((char *)owner + row->offset, saving);
    else
        fields_save((char *)owner + row->offset, row->part->fields, out);
    if (out->size == body || (out->size == body + 1 && out->data[body] == 0))
        out->size = start;
    else
        bytes_end_blob(out, body);
}

void parts_save(void *owner, const struct part_row *table, struct saving *saving)
{
    size_t list = bytes_begin_blob(saving->out);
    for (const struct part_row *row = table; row->part; row++)
        if (!(saving->is_kept && row->part->is_history_only))
            save_section(owner, row, saving);
    bytes_end_blob(saving->out, list);
}

bool loading_spend(struct loading *loading, uint64_t cost)
{
    if (loading->is_kept && __builtin_sub_overflow(loading->allowance, cost, &loading->allowance))
        reader_fail(loading->in);
    return !loading->in->failed;
}

/* The table's end if there is none. */
static const struct part_row *find_row(const struct part_row *row, uint64_t tag)
{
    while (row->part && (uint8_t)row->tag != tag)
        row++;
    return row;
}

static void load_row(void *owner, const struct part_row *row, struct loading *loading)
{
    if (row->part->load)
        row->part->load((char *)owner + row->offset, loading);
    else
        fields_load((char *)owner + row->offset, row->part->fields, loading->in);
}

void parts_load_bare(void *owner, const struct part_row *table, const char *tags,
                     struct loading *loading)
{
    for (; *tags; tags++)
        load_row(owner, find_row(table, (uint8_t)*tags), loading);
}

/* `seen` has a bit for each row that this list has filled. */
static void load_section(void *owner, const struct part_row *table, struct reader *list,
                         uint64_t *seen, struct loading *loading)
{
    uint64_t tag = reader_get(list), version = reader_get(list);
    struct reader body = reader_blob(list);
    const struct part_row *row = find_row(table, tag);
    if (!row->part || version > row->part->version) {
        loading->skipped++;
        return;
    }
    if ((*seen & BIT(row - table)) || (loading->is_kept && row->part->is_history_only)) {
        reader_fail(list);
        return;
    }
    *seen |= BIT(row - table);
    loading->in = &body;
    loading->version = (unsigned)version;
    load_row(owner, row, loading);
    loading->in = NULL;
    if (body.failed || reader_more(&body))
        reader_fail(list);
}

void parts_load(void *owner, const struct part_row *table, struct loading *loading)
{
    struct reader *in = loading->in;
    unsigned version = loading->version;
    struct reader list = reader_blob(in);
    for (uint64_t seen = 0; reader_more(&list);)
        load_section(owner, table, &list, &seen, loading);
    if (list.failed)
        reader_fail(in);
    loading->in = in;
    loading->version = version;
}

void parts_merge(void *owner, void *other, const struct part_row *table)
{
    for (const struct part_row *row = table; row->part; row++)
        if (row->part->merge)
            row->part->merge((char *)owner + row->offset, (char *)other + row->offset);
}

void parts_free(void *owner, const struct part_row *table)
{
    for (const struct part_row *row = table; row->part; row++)
        if (row->part->free)
            row->part->free((char *)owner + row->offset);
}
