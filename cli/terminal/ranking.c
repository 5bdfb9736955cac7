#include "cli/terminal/ranking.h"

#include <math.h>

void ranking_offer(struct ranking *ranking, const cJSON *item, double score)
{
    int limit = ranking->limit < RANKING_MOST ? ranking->limit : RANKING_MOST;
    score = isnan(score) ? -INFINITY : score;
    ranking->offered++;
    int place = ranking->count;
    for (; place > 0 && ranking->best[place - 1].score < score; place--)
        if (place < limit)
            ranking->best[place] = ranking->best[place - 1];
    if (place < limit)
        ranking->best[place] = (struct ranked){item, score};
    ranking->count += ranking->count < limit;
}
