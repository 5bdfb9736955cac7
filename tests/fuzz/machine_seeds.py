"""First inputs for the targets that read what a machine and its programs say."""

import struct
from collections.abc import Iterator

from tests.e2e.wire import Type

STAT = ("42 (a) b) S 1 42 42 0 -1 4194304 90 7 0 0 5 3 1 1 20 0 2 0 777 5611520 224 "
        "18446744073709551615 1 2 140737 0 0 0 0 65536 0 0 0 0 17 1 0 0 0 0 0 1 2 3 4 5 6 7 0\n")
PERF_MAP = "7000 100 py::main:/a.py\n7080 10 LazyCompile:*f b.js:3\n7200 8 py::g\n7300 1 unfinis"


def machine(reader: int, *variables: str, **files: str) -> list[bytes]:
    """The names of files have "__" for "."."""
    texts = [*variables, *(text for name, content in files.items()
                           for text in (name.replace("__", "."), content))]
    return [bytes([reader]), "\0".join(texts).encode()]


def host() -> Iterator[list[bytes]]:
    for text in [
        STAT, "1370 224 200 5 0 89 0\n", "7 8 4194303 ", "running\n", "-1 0x7ffc 0x55d0\n",
        "232 0x3 0x7ffc 0x10 0xffffffff 0x0 0x0 0x7ffc 0x7f10\ntfd: 5 events: 19\n",
        "Name:\ta\nNSpid:\t42\t1\nVmPeak:\t 9 kB\nVmSize:\t 8 kB\nVmHWM:\t 7 kB\nVmRSS:\t 6 kB\n"
        "VmSwap:\t 0 kB\nvoluntary_ctxt_switches:\t3\nnonvoluntary_ctxt_switches:\t1\n",
        "rchar: 1\nwchar: 2\nsyscr: 3\nsyscw: 4\nread_bytes: 5\nwrite_bytes: 6\n",
        "1-2 ---p 0 00:00 0 [rollup]\nRss: 9 kB\nPss: 8 kB\nPss_Shmem: 1 kB\nSwap: 0 kB\n",
        "Inter-|\n face |\n lo: 1 2 0 0 0 0 0 0 3 4 0 0\n eth0: 5 6 0 0 0 0 0 0 7 8 0 0\n",
    ]:
        yield machine(0, children=text)
    yield machine(
        1, cgroup="0::/slurm/job 1\n",
        mountinfo="30 24 0:26 /slurm /sys/fs/c\\040g rw shared:4 - cgroup2 cgroup2 rw\n",
        memory__max="1048576\n", memory__current="900000\n", memory__peak="1048576\n",
        memory__events="oom 1\noom_kill 2\n", memory__stat="active_file 9\ninactive_file 4096\n",
        cpu__max="50000 100000\n", cpu__stat="throttled_usec 77\n", cpus__effective="0-3,8\n")
    yield machine(
        1, cgroup="5:cpu,cpuacct:/a\n4:memory:/a/b\n3:cpuset:/\n",
        mountinfo="".join(f"1 2 0:3 / /c/{name} rw - cgroup cgroup rw,{name}\n"
                          for name in ("memory", "cpu", "cpuset")),
        limit_in_bytes="9223372036854771712\n", usage_in_bytes="8192\n",
        oom_control="oom_kill 1\n", memory__stat="total_active_file 0\ntotal_inactive_file 0\n",
        quota_us="5000\n", cpu__stat="throttled_time 9\n", effective_cpus="1,5-6\n")
    job = "SLURM_JOB_ID=41", "SLURM_CPUS_ON_NODE=4", "XDG_RUNTIME_DIR=/run/user/1"
    yield machine(2, *job, "SLURM_STEP_ID=0", "SLURM_PROCID=3", "SLURM_MEM_PER_NODE=100",
                  "SLURM_STEP_NUM_TASKS=1", "SLURM_JOB_START_TIME=4000000000",
                  "SLURM_JOB_END_TIME=4000000060", "MILLIMON_FAMILY=" + "0a" * 16,
                  "MILLIMON_FAMILY_JOB=41", "MILLIMON_FAMILY_STEP=1", "MILLIMON_FOUNDER=1")
    yield machine(2, *job, "SLURM_MEM_PER_CPU=9", "SLURM_RESTART_COUNT=1",
                  **{"-1": "40 UNLIMITED 1:00\n41 1-02:03:04 59:59\n"})
    yield machine(2, "MPI_LOCALRANKID=0", "PMI_RANK=2", stat=STAT, cmdline="hydra_pmi_proxy")
    yield machine(2, *job, "PMIX_RANK=1", "PMIX_NAMESPACE=prterun-1@1", "OMPI_COMM_WORLD_RANK=1")
    yield machine(3, __map=PERF_MAP)
    for name in ["_ZNSt6vectorIiSaIiEE9push_backERKi", "__solver_MOD_step", "solver_mp_step_",
                 "_ZN4core3fmt5write17h0123456789abcdefE", "_RNvCs1234_7mycrate3foo",
                 "void f<" + "std::pair<int, long>, " * 9 + "int>(int (*)(char)) [clone .cold]"]:
        yield machine(4, name=name)


MAPS, STACK, SAMPLE, ALLOCATION, CRASH, RELEASE, MOVE, START, END, CONSTRUCT = range(10)
CODE_START = 1 << 28


def letter(kind: int, news: tuple[int, ...] = (), text: bytes = b"", flags: int = 0) -> bytes:
    return struct.pack("<BIHHiiq4Q", flags, 0, kind, len(text), 42, 43, 10**9,
                       *news, *[0] * (4 - len(news))) + text


def mailbox() -> Iterator[list[bytes]]:
    def capture(ip: int, stack_bytes: int = 0, fp: int = 0x9010) -> bytes:
        callers = [CODE_START + 0x160000, 0x7010, 0x5100] if fp else []
        return struct.pack(f"<4QII{len(callers)}Q", ip, 0x9000, fp, 0, len(callers), stack_bytes,
                           *callers)

    maps = letter(MAPS, text=b"5000-6000 r-xp 00001000 fe:01 77 /lib/libc.so.6 (deleted)\n"
                             b"7000-8000 rwxp 00000000 00:00 0 \n")
    stack = struct.pack("<8Q", CODE_START + 0x150000, 0, 0x9020, 0x7010, 0x9030, 0x5100, 0, 0)
    for ip in range(CODE_START + 0x100000, CODE_START + 0x200000, 0x40001):
        yield [maps, letter(99, text=PERF_MAP.encode(), flags=16),
               letter(STACK, text=stack), letter(SAMPLE, (1,), capture(ip, len(stack))),
               letter(STACK, text=stack), letter(CRASH, (11,), capture(ip, len(stack), fp=0)),
               letter(CONSTRUCT, (ip, 0x5100), b"omp a+0x1")]
    origin = struct.pack("<IIq", 42, 43, 10**9)

    def record(kind: int, body: bytes, misc: int = 0) -> bytes:
        return struct.pack("<IHH", kind, misc, 8 + len(body)) + body

    yield [letter(99, flags=32, text=b"".join([
        record(10, struct.pack("<II7Q8s", 42, 43, 0x5000, 0x1000, 0, 1, 77, 0, 5, b"/lib/c")
               + origin),
        record(9, struct.pack("<Q16s8Q", 0x5100, origin, 2, 0x5100, 0x5200, 2, 0, 0x9010, 0x9000,
                              len(stack)) + stack + struct.pack("<Q", len(stack))),
        record(7, struct.pack("<4IQ", 44, 42, 44, 43, 0) + origin),
        record(3, struct.pack("<II8s", 44, 44, b"gzip") + origin, misc=1 << 13),
        record(2, struct.pack("<QQ", 1, 9) + origin)]))]
    start = STAT.encode() + b"\0gzip\0gzip\0-9\0"
    yield [maps, letter(START, (1, 2, 3), start),
           letter(ALLOCATION, (0x10000, 0x8000, 0), capture(0x5100)),
           letter(ALLOCATION, (0x20000, 64, 1 << 19), capture(0x5200), flags=1),
           letter(RELEASE, (0x12000, 0x1000)), letter(MOVE, (0x10000, 0x2000, 0x40000, 0x4000)),
           letter(RELEASE, (0x20000,), flags=3),
           letter(END, (5, 6, 42)), letter(END, (0, 0, 42, 1))]
    yield [letter(START, (0, 0, 0), start), letter(SAMPLE, flags=9),
           letter(ALLOCATION, (0x10000, 9, 0), capture(1), flags=5),
           letter(CRASH, (6,), capture(1))]


def messages() -> Iterator[list[bytes]]:
    for kind in Type.EVENT, Type.PHASE, Type.MARK, 45, 46:
        yield [b"\0", struct.pack("<QQ", kind, 7), "étape".encode()]
    for handler in b"ccs_getinfo", b"CkPerfSummaryCcsClientCB", b"CkPerfSummaryCcsClientCB uchar":
        yield [b"\1", struct.pack(">II32s", 3, 0, handler), b"abc"]
    yield [b"\2", struct.pack("<IHHQQ", 24, Type.ACK, 0, 5, 1),
           struct.pack("<IHHiI", 20, Type.ERROR, 0, 71, 0), b"why?"]
