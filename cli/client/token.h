/* The token that a daemon's TCP socket asks for. Calls return 0 or a negative errno. */
#ifndef CLI_CLIENT_TOKEN_H
#define CLI_CLIENT_TOKEN_H

#include <stdbool.h>
#include <sys/types.h>

/* Appended to the path of the socket for frames: the token of a daemon that was started here. */
#define TOKEN_SUFFIX ".token"

enum { TOKEN_BYTES = 1025 };

/* Whether it is 1 to 1024 printable ASCII characters without spaces, as the daemon requires. */
bool token_is_valid(const char *token);

/* -EINVAL: the file holds something else. The token is empty after a failure. */
int token_read(const char *path, char token[TOKEN_BYTES]);

/* The token that a daemon of this user was started with, found from its command line or its
 * environment. It is empty if the daemon has none. */
int token_of_daemon(pid_t pid, char token[TOKEN_BYTES]);

/* Keeps a private token that is there, so that old addresses go on working; else draws one. */
int token_provide(const char *path);

/* Deletes the file that token_provide wrote for a daemon of this user, so that the next one draws
 * another. -EINVAL: the daemon has its token from elsewhere, or is not that process. */
int token_forget(pid_t pid);

#endif
