#include "cli/observe/tree/hardware.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cli/observe/tree/procfs.h"
#include "proto/sender/parse.h"

enum { TEXT_BYTES = 4096 };

static void describe_cpu(cJSON *cpu)
{
    static const char model_key[] = "model name\t: ";
    char text[TEXT_BYTES];
    procfs_read(AT_FDCWD, "/proc/cpuinfo", text, sizeof text);
    int64_t count = sysconf(_SC_NPROCESSORS_CONF), siblings, cores;
    cJSON_AddNumberToObject(cpu, "CPUs", (double)count);
    if (parse_keyed(text, "siblings\t:", &siblings) && parse_keyed(text, "cpu cores\t:", &cores) &&
        siblings > 0 && cores > 0) {
        int64_t sockets = (count + siblings - 1) / siblings, threads = siblings / cores;
        cJSON_AddNumberToObject(cpu, "Sockets", (double)sockets);
        cJSON_AddNumberToObject(cpu, "CoresPerSocket", (double)cores);
        cJSON_AddNumberToObject(cpu, "ThreadsPerCore", (double)threads);
    }
    char *model = strstr(text, model_key);
    if (model) {
        model[strcspn(model, "\n")] = '\0';
        cJSON_AddStringToObject(cpu, "ModelName", model + strlen(model_key));
    }
}

cJSON *hardware_describe(void)
{
    cJSON *hardware = cJSON_CreateObject();
    describe_cpu(cJSON_AddObjectToObject(hardware, "cpu"));
    char text[TEXT_BYTES];
    int64_t total_kb;
    procfs_read(AT_FDCWD, "/proc/meminfo", text, sizeof text);
    if (parse_keyed(text, "MemTotal:", &total_kb))
        cJSON_AddNumberToObject(cJSON_AddObjectToObject(hardware, "mem"), "MemTotal",
                                (double)total_kb);
    return hardware;
}
