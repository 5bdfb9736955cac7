/* plugin_host PLUGIN: unloads a plugin, then does all that could still run the library's code:
 * waits while its helper wakes, ends a thread that used it, forks and exits. */
#include <dlfcn.h>
#include <sys/wait.h>

#include "host.h"

static void *use_and_unload(void *path)
{
    void *plugin = dlopen(path, RTLD_NOW);
    CHECK(plugin != NULL);
    void (*work)(void) = (void (*)(void))dlsym(plugin, "plugin_work");
    CHECK(work != NULL);
    work();
    CHECK(dlclose(plugin) == 0);
    host_pause();
    return NULL;
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    pthread_join(host_thread(use_and_unload, argv[1]), NULL);
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
    return 0;
}
