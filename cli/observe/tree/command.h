/* A process's command line: words that each end in a NUL. */
#ifndef CLI_OBSERVE_TREE_COMMAND_H
#define CLI_OBSERVE_TREE_COMMAND_H

#include <stdbool.h>
#include <stddef.h>

/* Whether /proc keeps users from each other's command lines, which a shared daemon would undo. */
bool command_lines_are_hidden(void);

/* `millimon event`, `phase` and `mark` are no part of the job. The first goes by a process's name.
 */
bool command_may_be_messenger(const char *name);
bool command_is_messenger(const char *words, size_t size);

#endif
