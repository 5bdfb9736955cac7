/* Revoking the token of a daemon that the command started. */
#ifndef CLI_CLIENT_REVOKE_H
#define CLI_CLIENT_REVOKE_H

struct api;

/* Deletes the token of the daemon at the api's socket, and stops that daemon, which also ends what
 * was opened with the token. The next one draws another, and running jobs move on to it. Returns 0,
 * or a negative errno with the cause in api->error. */
int revoke_token(struct api *api);

#endif
