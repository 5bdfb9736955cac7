#include "daemon/model/timeline/annotations.h"

#include <stdlib.h>

#include "common/alloc.h"
#include "common/numbers.h"

const struct note *notes_get(const struct notes *notes, size_t index)
{
    return &notes->ring[(notes->total - notes_count(notes) + index) % NOTES_MAX];
}

void notes_add(struct notes *notes, struct note note)
{
    if (notes->total < NOTES_MAX)
        notes->ring = alloc_grow(notes->ring, notes->total, sizeof note);
    else
        free(notes->ring[notes->total % NOTES_MAX].name);
    notes->ring[notes->total++ % NOTES_MAX] = note;
}

void notes_free(struct notes *notes)
{
    for (size_t i = 0; i < notes_count(notes); i++)
        free(notes->ring[i].name);
    free(notes->ring);
    *notes = (struct notes){0};
}

void notes_save(struct notes *notes, enum save_scope scope, struct bytes *out)
{
    size_t held = notes_count(notes);
    uint64_t unsaved = notes->total - notes->saved;
    size_t count = scope == SAVE_CHANGES && unsaved < held ? unsaved : held;
    bytes_put(out, count);
    bytes_put(out, notes->total - count);
    for (size_t i = held - count; i < held; i++) {
        const struct note *note = notes_get(notes, i);
        bytes_put_text(out, note->name);
        bytes_put_signed(out, note->start_ms);
        bytes_put_signed(out, note->end_ms - note->start_ms);
        bytes_put(out, note->pid);
        bytes_put(out, note->is_phase);
    }
    notes->saved = notes->total;
}

void notes_restore(struct notes *notes, struct reader *in)
{
    size_t count = reader_bounded(in, NOTES_MAX);
    uint64_t before = reader_get(in);
    /* Notes were missed only if the ring went all the way round, so these fill it. */
    if (before != notes->total) {
        notes_free(notes);
        notes->ring = alloc_zeroed(NOTES_MAX, sizeof *notes->ring);
        notes->total = before;
        if (count != NOTES_MAX)
            reader_fail(in);
    }
    for (size_t i = 0; i < count; i++) {
        struct note note = {0};
        reader_text(in, &note.name);
        note.start_ms = reader_signed(in);
        note.end_ms = wrapping_add(note.start_ms, reader_signed(in));
        note.pid = (uint32_t)reader_get(in);
        note.is_phase = reader_get(in);
        notes_add(notes, note);
    }
    notes->saved = notes->total;
}
