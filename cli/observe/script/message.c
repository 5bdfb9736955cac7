/* millimon event, phase and mark */
#include "cli/observe/script/message.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>

#include "cli/terminal/arguments.h"
#include "cli/terminal/complain.h"
#include "common/decimal.h"
#include "proto/sender/identity.h"

enum { PATIENCE_S = 2, CAPTURE_PATIENCE_S = 6 };

static const char help[] =
    "For a script under millimon run. event records the CPU time and memory of the\n"
    "whole process tree as unit of work N starts. phase ends the phase before and\n"
    "starts another, or none if NAME is empty. mark labels this instant.\n\n"
    "Outside millimon run they say so and exit with 0, so that set -e does not stop\n"
    "the script. MILLIMON_DISABLE=1 makes them do and say nothing.\n\n"
    "Examples:\n"
    "  millimon phase convert\n"
    "  for i in $(seq 100); do millimon event \"$i\"; ./convert \"$i\"; done\n";

static const char *exchange(int fd, const uint8_t family[FRAME_ID_BYTES],
                            const struct message *message, uint32_t *answer)
{
    struct sockaddr_un address;
    socklen_t length = message_address(family, &address);
    struct timeval patience = {.tv_sec = message->type == MESSAGE_STACKS ? CAPTURE_PATIENCE_S
                                                                         : PATIENCE_S};
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    if (connect(fd, (struct sockaddr *)&address, length) < 0)
        return errno == ECONNREFUSED
                   ? "its millimon run has ended, or is on another machine or network namespace"
                   : "its millimon run does not answer";
    if (!message_peer_is_own(fd))
        return "its millimon run belongs to another user";
    size_t size = offsetof(struct message, name) + strnlen(message->name, sizeof message->name);
    if (send(fd, message, size, MSG_NOSIGNAL) < 0 || recv(fd, answer, sizeof *answer, 0) < 1)
        return "its millimon run does not answer";
    return NULL;
}

const char *message_tell(const uint8_t family[FRAME_ID_BYTES], const struct message *message,
                         uint32_t *answer)
{
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return strerror(errno);
    const char *cause = exchange(fd, family, message, answer);
    close(fd);
    return cause;
}

static const char *tell(const struct message *message)
{
    uint8_t family[FRAME_ID_BYTES];
    return identity_family(family) ? message_tell(family, message, &(uint32_t){0})
                                   : "this script is not under millimon run";
}

int message_command(int argc, char **argv)
{
    const char *first = argc > 1 ? argv[1] : "";
    if (strcmp(first, "--help") == 0 || strcmp(first, "-h") == 0)
        return printf("usage: millimon %s %s\n\n%s", argv[0],
                      strcmp(argv[0], "event") == 0 ? "N" : "[--] NAME", help) < 0 ||
               fflush(stdout);
    if (strcmp(first, "--version") == 0)
        return puts("millimon " MILLIMON_VERSION_STRING) < 0 || fflush(stdout);
    int operand = strcmp(first, "--") == 0 ? 2 : 1;
    if (operand == 1 && strncmp(first, "--", 2) == 0)
        return arguments_error(argv[0], "unknown option %s", first);
    if (argc != operand + 1)
        return arguments_error(argv[0], "%s takes one argument", argv[0]);
    const char *word = argv[operand];
    struct message message = {.type = strcmp(argv[0], "phase") == 0 ? FRAME_PHASE : FRAME_MARK};
    if (strcmp(argv[0], "event") == 0) {
        message.type = FRAME_EVENT;
        if (decimal_parse(word, &message.number) != 0)
            return arguments_error(argv[0], "N is a whole number below 2^64, not \"%s\"", word);
    } else {
        /* A name comes from data, so a long one is cut rather than left to fail the script. */
        memcpy(message.name, word, strnlen(word, sizeof message.name));
    }
    const char *disable = getenv("MILLIMON_DISABLE");
    const char *cause = disable && *disable && strcmp(disable, "0") != 0 ? NULL : tell(&message);
    if (cause)
        complain("%s not recorded: %s", argv[0], cause);
    return EXIT_SUCCESS;
}
