#include "daemon/socket_watch.h"

enum { DELETING_MS = 200 }; /* for whoever deleted a socket to finish with its folder */

static void on_timer(uv_timer_t *timer);

static void on_file(uv_fs_event_t *file, const char *name, int events, int status)
{
    (void)name, (void)events, (void)status;
    struct socket_watch *watch = file->data;
    uv_timer_start(&watch->timer, on_timer, DELETING_MS, DELETING_MS);
}

static void watch_files(struct socket_watch *watch)
{
    const char *paths[] = {watch->listeners->ingest.path, watch->listeners->http.path};
    for (size_t i = 0; i < 2; i++) {
        uv_fs_event_stop(&watch->files[i]);
        uv_fs_event_start(&watch->files[i], on_file, paths[i], 0);
    }
}

static void on_timer(uv_timer_t *timer)
{
    struct socket_watch *watch = timer->data;
    if (!listeners_are_in_place(watch->listeners))
        watch->mend(watch->context);
    watch_files(watch); /* before the look, so that no deletion falls between the two */
    if (listeners_are_in_place(watch->listeners))
        uv_timer_stop(timer);
}

void socket_watch_start(struct socket_watch *watch, uv_loop_t *loop)
{
    uv_timer_init(loop, &watch->timer);
    uv_fs_event_init(loop, &watch->files[0]);
    uv_fs_event_init(loop, &watch->files[1]);
    watch->timer.data = watch->files[0].data = watch->files[1].data = watch;
    /* They were made before the history was opened, and may be gone already. */
    uv_timer_start(&watch->timer, on_timer, DELETING_MS, DELETING_MS);
    watch_files(watch);
}
