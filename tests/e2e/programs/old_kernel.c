/* old_kernel COMMAND [ARGUMENT...]
 * Runs a command, and all that it starts, with the system calls of Linux 4.18. Later ones fail
 * with ENOSYS, and later options of madvise and getsockopt as an unknown option does. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Each kind is numbered in the order of its arrival, and these were the last in Linux 4.18. */
enum { LAST_CALL = SYS_rseq, LAST_ADVICE = MADV_KEEPONFORK, LAST_SOCKET_OPTION = SO_ZEROCOPY };

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define UNLESS_EQUAL_SKIP(value, count) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, count)
#define FAIL_ABOVE(value, error)                                                                   \
    BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, value, 0, 1),                                              \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (error))
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

int main(int argc, char **argv)
{
    struct sock_filter rules[] = {
        LOAD(nr),
        FAIL_ABOVE(LAST_CALL, ENOSYS),

        UNLESS_EQUAL_SKIP(SYS_madvise, 4),
        LOAD(args[2]),
        FAIL_ABOVE(LAST_ADVICE, EINVAL),
        ALLOW,

        UNLESS_EQUAL_SKIP(SYS_getsockopt, 5),
        LOAD(args[1]),
        UNLESS_EQUAL_SKIP(SOL_SOCKET, 3),
        LOAD(args[2]),
        FAIL_ABOVE(LAST_SOCKET_OPTION, ENOPROTOOPT),
        ALLOW,
    };
    struct sock_fprog program = {sizeof rules / sizeof rules[0], rules};
    if (argc < 2) {
        fputs("usage: old_kernel COMMAND [ARGUMENT...]\n", stderr);
        return 2;
    }
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0) {
        perror("old_kernel: seccomp");
        return 125;
    }
    execvp(argv[1], argv + 1);
    perror(argv[1]);
    return 127;
}
