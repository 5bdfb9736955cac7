// Goes wrong, or does something awkward, in the way that its argument names. A line that the tests
// expect ends in a comment with its name.
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "spin.h"

static int *volatile nowhere;
static void *volatile kept;
static sigjmp_buf recovery;
static constexpr size_t MIB = 1 << 20;

static void ready()
{
    puts("ready");
    fflush(stdout);
}

APART static void fault()
{
    *nowhere = 1; // fault
}

APART static int recurse(int depth) // NOLINT(misc-no-recursion)
{
    volatile char frame[200] = {};
    return depth < 0 ? 0 : recurse(depth + 1) + frame[0];
}

APART static void overflow()
{
    state = recurse(0);
}

APART static void give_up()
{
    throw std::runtime_error("no convergence"); // throw
}

static void say_and_die(int number)
{
    state = write(STDOUT_FILENO, "handled\n", strlen("handled\n"));
    signal(number, SIG_DFL);
    raise(number);
}

static void handle()
{
    if (signal(SIGSEGV, say_and_die) == SIG_DFL)
        fault();
}

static void recover()
{
    signal(SIGSEGV, [](int) { siglongjmp(recovery, 1); });
    if (sigsetjmp(recovery, 1) == 0)
        fault();
}

APART static void work(int milliseconds)
{
    for (budget left = {cpu_us(), milliseconds * INT64_C(1000), 0, 1}; has_time(&left) != 0;)
        SPIN(3);
}

// A signal would end the sleep early.
APART static void fetch()
{
    if (usleep(90000) != 0) // wait
        _exit(1);
}

static void mostly_wait()
{
    for (int i = 0; i < 30; i++) {
        fetch();
        work(10);
    }
}

APART static void spin()
{
    ready();
    for (;;)
        SPIN(5);
}

APART static void early()
{
    work(300);
    state++;
}

APART static void late()
{
    work(300);
    state--;
}

static void take_turns()
{
    early();
    sleep(2);
    std::thread([] {
        pthread_setname_np(pthread_self(), "latecomer");
        late();
        ready();
        pause();
    }).join();
}

// NOLINTBEGIN(clang-analyzer-*): they leak on purpose
static void hoard()
{
    void *block = nullptr;
    for (int i = 0; i < 40; i++) {
        kept = malloc(MIB);                        // malloc
        kept = calloc(1024, 1024);                 // calloc
        kept = realloc(malloc(16), MIB);           // realloc
        kept = aligned_alloc(64, MIB);             // aligned_alloc
        state = posix_memalign(&block, 64, MIB);   // posix_memalign
        kept = new char[MIB];                      // new
        kept = mmap(nullptr, MIB, 3, 0x22, -1, 0); // mmap
        for (int k = 0; k < 4096; k++)
            kept = malloc(256); // small
    }
    kept = malloc(100 * MIB); // freed
    free(kept);
    kept = mmap(nullptr, 50 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap(kept, 50 * MIB);
    ready();
    pause();
}
// NOLINTEND(clang-analyzer-*)

static void fork_from_threads()
{
    std::atomic<int> failures{0};
    std::vector<std::thread> threads;
    threads.reserve(4);
    for (int i = 0; i < 4; i++)
        threads.emplace_back([&failures] {
            for (int k = 0, status = 0; k < 50; k++) {
                std::vector<char> held(MIB);
                pid_t child = fork();
                if (child == 0)
                    _exit(std::vector<char>(2 * MIB, 7).back());
                failures += waitpid(child, &status, 0) != child || status != 7 << 8 ? 1 : 0;
            }
        });
    for (auto &thread : threads)
        thread.join();
    printf("%d failures\n", failures.load());
}

static void unload()
{
    printf("%s\n", dlerror() != nullptr ? "an error is pending" : "no error");
    for (int i = 0; i < 200; i++) {
        void *library = dlopen(i % 2 == 0 ? "libz.so.1" : "libsqlite3.so.0", RTLD_NOW);
        std::vector<char> held(MIB);
        if (library == nullptr || dlclose(library) != 0)
            abort();
    }
}

static void handle_with_a_large_frame()
{
    struct sigaction action = {};
    action.sa_flags = SA_ONSTACK;
    action.sa_handler = [](int) {
        volatile char frame[400 << 10] = {};
        state = frame[0];
    };
    sigaction(SIGUSR1, &action, nullptr);
    raise(SIGUSR1);
}

static void start_threads_with_few_addresses()
{
    const rlimit limit = {250 * MIB, 250 * MIB};
    pthread_attr_t small;
    pthread_t thread;
    int count = 0;
    setrlimit(RLIMIT_AS, &limit);
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 64 << 10);
    auto rest = [](void *) -> void * { return pause(), nullptr; };
    while (count < 1000 && pthread_create(&thread, &small, rest, nullptr) == 0)
        count++;
    printf("%d threads\n", count);
}

static void enter_sandbox()
{
    sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                           BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getrusage, 1, 0),
                           BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_gettid, 0, 1),
                           BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
                           BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0)
        abort();
    std::thread([] { work(std::vector<char>(40 * MIB, 50).back()); }).join();
}

static void await_alarm()
{
    signal(SIGALRM, [](int) {});
    alarm(2);
    pause();
}

int main(int argc, char **argv) // NOLINT(bugprone-exception-escape)
{
    const std::map<std::string, void (*)()> ways = {
        {"fault", fault},
        {"thread_fault", [] { std::thread(fault).join(); }},
        {"overflow", overflow},
        {"thread_overflow", [] { std::thread(overflow).join(); }},
        {"throw", give_up},
        {"handle", handle},
        {"recover", recover},
        {"wait", mostly_wait},
        {"spin", spin},
        {"turns", take_turns},
        {"hoard", hoard},
        {"fork", fork_from_threads},
        {"unload", unload},
        {"large_handler", handle_with_a_large_frame},
        {"few_addresses", start_threads_with_few_addresses},
        {"sandbox", enter_sandbox},
        {"alarm", await_alarm},
    };
    ways.at(argv[argc - 1])();
    return 0;
}
