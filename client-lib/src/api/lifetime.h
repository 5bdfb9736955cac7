/* Follows the host program through loading, fork and exit. */
#ifndef CLIENT_API_LIFETIME_H
#define CLIENT_API_LIFETIME_H

/* Installs the handlers on the first call. Returns 0, or a negative errno if that failed. */
int host_prepare(void);

#endif
