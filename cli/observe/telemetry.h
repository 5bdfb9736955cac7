/* An observer's frames; docs/protocol.md describes them. */
#ifndef CLI_OBSERVE_TELEMETRY_H
#define CLI_OBSERVE_TELEMETRY_H

#include "cli/observe/cpu/bins.h"
#include "cli/observe/tree/member.h"
#include "cli/observe/uplink.h"

/* The name of the root is given apart, since under `run` it has yet to exec. */
void telemetry_hello(struct uplink *uplink, const uint8_t id[FRAME_ID_BYTES], const char *job,
                     const struct member *root, const char *root_name);

void telemetry_process(struct uplink *uplink, const struct member *process);

/* These are about the whole tree if `about` is NULL. */
void telemetry_usage(struct uplink *uplink, const struct member *about,
                     const struct sample *sample);
/* `wait_status` is negative if it is not known. */
void telemetry_exit(struct uplink *uplink, const struct member *about, int wait_status,
                    int64_t time_ns);

/* In place of the tree's exit, if it runs on. */
void telemetry_leave(struct uplink *uplink, int64_t time_ns);

struct bin_sink telemetry_tree_bins(struct uplink *uplink);

/* The process's USAGE, and one bin since its last. */
void telemetry_process_usage(struct uplink *uplink, struct member *process, int64_t now_ns);

#endif
