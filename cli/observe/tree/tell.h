/* The frames about one process of the tree, or with a NULL `about`, the whole of it. */
#ifndef CLI_OBSERVE_TREE_TELL_H
#define CLI_OBSERVE_TREE_TELL_H

#include "cli/observe/tree/tree.h"
#include "cli/observe/uplink.h"
#include "proto/frames/diagnosis.h"

/* In place of the wait status of a tree that is left running. */
enum { STATUS_RUNS_ON = -2 };

struct teller {
    struct uplink *uplink;
    const struct tree *tree;
    pid_t root_pid;
    bool hides_commands;
};

void tell_usage(struct uplink *uplink, const struct frame_about *about,
                const struct sample *sample);

/* Puts a peak that fell between samples just ahead of this one. `sent_kb` is the highest so far. */
void tell_missed_peak(struct uplink *uplink, const struct frame_about *about,
                      const struct sample *sample, int64_t peak_kb, int64_t *sent_kb);

/* `wait_status` is -1 if it is not known. */
void tell_exit(struct uplink *uplink, const struct frame_about *about, int wait_status,
               int64_t time_ns);

/* Words past the limit give way to "...". */
void tell_command(const struct teller *teller, struct frame_command frame, const char *words,
                  size_t size);

/* Its name and command. */
void tell_of_process(const struct teller *teller, const struct member *process);

/* Those too if need be, and all that is new of it. */
void tell_news(const struct teller *teller, struct member *process, int64_t now_ns);

/* The root of a run, whose words /proc does not have until its exec. */
void tell_of_root(const struct teller *teller, char *const *words);

#endif
