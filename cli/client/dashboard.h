/* The dashboard's address, in a form that works when pasted into a browser. */
#ifndef CLI_CLIENT_DASHBOARD_H
#define CLI_CLIENT_DASHBOARD_H

struct api;

enum { DASHBOARD_ADDRESS_BYTES = 4096 };

/* `job` is an id, or NULL for the front page. The address holds this user's token, if one is
 * needed. Returns 0, or a negative errno with the cause in api->error. */
int dashboard_address(struct api *api, const char *job, char address[DASHBOARD_ADDRESS_BYTES]);

/* Prints such an address on standard error. Others may read a job's output, so unless that is a
 * terminal it leaves the token out, and says how to get it. */
void dashboard_announce(const char *address);

#endif
