/* The few highest of many items, so that a list for people stays short. */
#ifndef CLI_TERMINAL_RANKING_H
#define CLI_TERMINAL_RANKING_H

#include <cJSON.h>

enum { RANKING_MOST = 128 };

/* Set `limit` and zero the rest. */
struct ranking {
    int limit;
    int count, offered;
    struct ranked {
        const cJSON *item;
        double score;
    } best[RANKING_MOST];
};

/* Of equal scores the earlier comes first. NAN comes last. */
void ranking_offer(struct ranking *ranking, const cJSON *item, double score);

#endif
