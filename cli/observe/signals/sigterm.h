/* Who has asked `run` to end. */
#ifndef CLI_OBSERVE_SIGNALS_SIGTERM_H
#define CLI_OBSERVE_SIGNALS_SIGTERM_H

enum sigterm {
    SIGTERM_NONE,
    SIGTERM_FROM_JOB, /* the command itself, or `timeout` */
    SIGTERM_FROM_OUTSIDE,
};

#endif
