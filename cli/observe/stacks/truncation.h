/* libdw maps its files, and a build may cut one short at any moment. Reading past the new end would
 * kill this program with SIGBUS. Under the guard it gives zeros. */
#ifndef CLI_OBSERVE_STACKS_TRUNCATION_H
#define CLI_OBSERVE_STACKS_TRUNCATION_H

#include <stdbool.h>

/* For the calling thread. Lift it between tasks, so that a SIGBUS that is sent gets passed on. */
void truncation_guard(bool is_on);

/* Whether zeros have been given since the last truncation_forget. */
bool truncation_has_struck(void);
void truncation_forget(void);

#endif
