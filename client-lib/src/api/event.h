/* Events, and the stats and wall offset that they carry. The functions are in millimon.h. */
#ifndef CLIENT_API_EVENT_H
#define CLIENT_API_EVENT_H

void event_after_fork(void);

#endif
