#include "daemon/model/jobs/joining/farewells.h"

#include <string.h>

#include "common/alloc.h"

struct key {
    uint32_t uid;
    uint8_t id[FRAME_ID_BYTES];
};

static struct key key_of(uint32_t uid, const uint8_t id[FRAME_ID_BYTES])
{
    struct key key = {.uid = uid};
    memcpy(key.id, id, sizeof key.id);
    return key;
}

static void note(struct farewells *farewells, struct key key, uint64_t sequence)
{
    size_t count = farewells->streams.count;
    size_t place = intern_add(&farewells->streams, &key, sizeof key);
    farewells->sequences = alloc_extend(farewells->sequences, &count, place + 1, sizeof sequence);
    farewells->sequences[place] = sequence;
}

void farewells_note(const struct job *job)
{
    for (size_t p = 0; p < job->process_count; p++) {
        const struct process *process = job->processes[p];
        /* One that was only taken for gone may have more to say, and looks like one that told
         * of an end without a status. */
        bool has_told =
            process->life.state != STATE_RUNNING && process->life.state != STATE_VANISHED;
        for (size_t s = 0; has_told && s < process->stream_count; s++) {
            const struct stream *stream = process->streams[s];
            if (stream->is_observer)
                note(&job->model->farewells, key_of(job->info.uid, stream->id), stream->sequence);
        }
    }
}

uint64_t farewells_sequence(const struct model *model, uint32_t uid,
                            const uint8_t id[FRAME_ID_BYTES])
{
    struct key key = key_of(uid, id);
    uint32_t place = intern_find(&model->farewells.streams, &key, sizeof key);
    return place == INTERN_NONE ? 0 : model->farewells.sequences[place];
}
