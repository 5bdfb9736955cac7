/* The dashboard's address, in a form that works when pasted into a browser. */
#ifndef CLI_CLIENT_DASHBOARD_H
#define CLI_CLIENT_DASHBOARD_H

struct api;

enum { DASHBOARD_ADDRESS_BYTES = 4096 };

/* `job` is an id, or NULL for the front page. The address holds the token where this user has it.
 * Returns 0, or a negative errno with the cause in api->error. */
int dashboard_address(struct api *api, const char *job, char address[DASHBOARD_ADDRESS_BYTES]);

#endif
