/* Uses each plugin named and unloads it, then gives the library's leftovers every chance to run:
 * a thread's exit, a fork, the helpers' next turns, and an exit by the last of those helpers. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void *use_and_unload(void *path)
{
    void *plugin = dlopen(path, RTLD_NOW);
    void (*work)(void) = plugin ? (void (*)(void))dlsym(plugin, "plugin_work") : NULL;
    if (!work) {
        fprintf(stderr, "%s\n", dlerror());
        exit(1);
    }
    work();
    dlclose(plugin);
    return NULL;
}

int main(int count, char **arguments)
{
    for (int i = 1; i < count; i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, use_and_unload, arguments[i]) != 0)
            return 1;
        pthread_join(thread, NULL);
    }
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    int status;
    if (waitpid(child, &status, 0) != child || status != 0)
        return 1;
    if (EMULATED) /* its /proc never shows that the main thread has ended */
        return 0;
    pthread_exit(NULL);
}
