/* Gets a library into the programs to come, and makes the mailbox that it posts to. */
#ifndef CLI_OBSERVE_PRELOADED_PRELOAD_H
#define CLI_OBSERVE_PRELOADED_PRELOAD_H

#include "proto/shared/mailbox.h"

/* Sets the environment, for libmillimon_diagnose or else libmillimon_sampler. Returns why it
 * failed, or NULL. The mailbox has no period yet. */
const char *preload_open(bool diagnoses, struct mailbox **out);

#endif
