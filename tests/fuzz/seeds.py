"""Writes the fuzzers' first inputs: python3 -m tests.fuzz.seeds FOLDER.

Some are made from what other targets have left in FOLDER/saves and FOLDER/replies.
"""

import json
import random
import sqlite3
import struct
import subprocess
import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from tests.e2e import wire
from tests.e2e.benchmark_results import WITH_CAUSES
from tests.e2e.profile_text import Shape, random_profile
from tests.e2e.wire import MS, Source, Type
from tests.fuzz.machine_seeds import host, mailbox, messages

ROOT = Path(__file__).parents[2]
START_MS = 100_000_000  # FUZZ_START_MS
START_NS = START_MS * MS

# From proto/shared/layout.h.
DEFINITIONS, JOURNAL, ARENA = 64 << 10, 2 << 20, 10 << 20
HEARTBEAT, SKIPPED, JOURNAL_HEAD, BOARDS = 24, 64, 128, 192
BOARD_GROUP_COUNT, BOARD_GROUPS, BOARD_STACK, BOARD_CHECKPOINTS = 56, 576, 1600, 5696
GROUP = ARENA + (64 << 10)

DEFINED = [wire.define(Type.REGION, 1, "step", 3), wire.define(Type.STAT, 0, "tracks"),
           wire.define(Type.THREAD, 0, "main", 42)]
MEASURED = [wire.numbered(frame) for frame in [
    wire.phase(1, "load", START_NS, 5, (9, 8, 7, 0)),
    wire.event(1, {0: -3}, time_ns=START_NS, cpu_ns=7, rss_kb=100),
    wire.event(30, time_ns=START_NS + MS, wall_ns=MS, vmem_kb=900, rss_kb=300, pss_kb=9),
    wire.usage(START_NS, rss_kb=300, threads=2, user_ns=MS, system_ns=5, rchar_bytes=10),
    wire.mark("checkpoint", START_NS),
    wire.span(1, 5000, 4000, 3),
    wire.busy(START_MS - 4, [(MS // 2, MS)] * 3, thread=0),
    wire.busy(START_MS - 4000, [(MS, 900 * MS)] * 2, 1000, Source.CPU),
    wire.phase(2, "", START_NS + MS, 9, (9, 9, 9, 0)),
]]


def hello(number: int, key: str = "", family: int = 0, observer: bool = False) -> bytes:
    return wire.hello(
        "job", key=key, stream=bytes([number]) * 16, family=bytes([family or number]) * 16,
        start_ns=START_NS - 5000 * MS, pid=number, start_ticks=number, parent_pid=family,
        parent_start_ticks=family, sources=list(Source), observer=observer)


def pause(duration_ms: int) -> bytes:
    return wire.frame(Type.FLUSH, struct.pack("<Q", duration_ms))


def frames() -> Iterator[list[bytes]]:
    leave = wire.exited(time_ns=START_NS + 5 * MS)
    hang_up = wire.frame(Type.HELLO)
    yield [hello(1), *DEFINED, *MEASURED, pause(50), leave]
    yield [hello(1), *MEASURED, hang_up, hello(1), wire.resume(20, 9), wire.segment(0), *MEASURED]
    yield [hello(1), *MEASURED, pause(7_200_000),
           wire.busy(START_MS + 7_000_000, [(MS, MS)] * 4, 100, thread=1)]
    outer, inner = wire.call("main", 3, file="a.c"), wire.call("f", 9, discriminator=1)
    stacks = [wire.sample(outer, inner, inner, weight=2**63),
              wire.sample(outer, wire.call("_Z1gv", 2, inlined=True, label="g()"),
                          wire.call("lib", no_lines=True)),
              wire.sample(outer, inner, is_call=True)]
    memo = wire.memo("f", signature="int f(float)", inputs=[0], outputs=[2], calls=9, hits=8,
                     rows=[(9, 0, 1, 2)])
    yield [hello(1), *stacks, memo, pause(50), *stacks, memo, wire.memo("g", 1), leave]
    yield [hello(1), wire.sample(*[inner] * 256), *stacks]
    weights = [wire.weight(kind, 7, 1, 2, START_NS) for kind in (*range(8), 64, 65, 66)]
    about = struct.pack("<QII", 1, 1, 0)
    yield [hello(1, observer=True), wire.stack(weights, outer, inner), pause(20_000),
           wire.frame(Type.TASK, about + struct.pack("<qqII", 5, 6, 2, ord("S")) + b"worker"),
           wire.frame(Type.COMMAND, about + struct.pack("<QQ", 3, 4) + b"gzip\0-9\0"),
           wire.stall(START_NS),
           wire.frame(Type.THROTTLED, struct.pack("<q", MS)), wire.exited(-1, 11, START_NS)]
    yield [hello(1), *DEFINED, wire.define(Type.REGION, 2, "omp a+0x1"),
           wire.trace([1, 2], 900, 500, start_ns=START_NS, thread=0), wire.trace([1] * 90, 7, 7, 3),
           wire.region_slice(2, START_MS - 300, MS), wire.amount(2, wire.BARRIER_NS, 10**9),
           wire.amount(2, wire.UNUSED_NS, 10**9), wire.amount(2, wire.SERIAL_NS, 10**9),
           wire.place("omp a+0x1", "main", "a.c", 3),
           *(wire.on_track(1, wire.event(n, time_ns=START_NS + n * n)) for n in range(24)),
           wire.event_end(1, START_NS + 400 * MS, [(300 * MS, [1, 2])]), pause(50), leave]
    yield wire.benchmark(WITH_CAUSES)
    yield [hello(1), wire.request("41", 60, START_NS, 2, 9), wire.cgroup(9, 8, 0),
           wire.warning(wire.TERMINATED, START_NS), wire.cgroup(9, 1, 1),
           wire.exited(-1, 9, START_NS)]
    # Enough processes to be folded, and enough events to be thinned.
    yield [hello(1, "key"), hang_up] + [
        frame for number in range(2, 7)
        for frame in [hello(number, "key", 1), *DEFINED, *MEASURED[:6], leave]]
    yield [hello(1)] + [wire.event(number * 7 % 1200, time_ns=START_NS, rss_kb=number)
                        for number in range(1200)]


def write(offset: int, data: bytes) -> bytes:
    """The steps of fuzz_boards.c that put the data there."""
    return b"".join(struct.pack("<I8s", offset + at, data[at:at + 8])
                    for at in range(0, len(data), 8))


def put(offset: int, layout: str, *values: object) -> bytes:
    return write(offset, struct.pack("<" + layout, *values))


def scan(after_ms: int) -> bytes:
    return struct.pack("<IQ", 1 << 31, after_ms)


def boards() -> Iterator[list[bytes]]:
    definitions, journal = b"".join(DEFINED), b"".join(MEASURED)
    running = START_NS << 1 | 1
    board = [
        put(0, "4sIIiq", wire.MAGIC, wire.VERSION, 0, 0, 0),
        put(HEARTBEAT, "qIIQQ", START_NS, 1, len(definitions), 0, 0),
        put(SKIPPED, "QQ", 2, 40), put(BOARDS, "I", ARENA // 64), write(DEFINITIONS, definitions),
        put(ARENA, "QQQIIQ16s", running, running, 1, 1, 42, 0, b"main"),
        put(ARENA + BOARD_GROUP_COUNT, "QQ", 1, 1 << 52 | 1001),
        put(ARENA + BOARD_GROUPS, "I", GROUP // 64), put(ARENA + BOARD_STACK, "qI", START_NS, 1),
        put(ARENA + BOARD_CHECKPOINTS, "qQQ", START_NS, 0, 0),
        put(GROUP + 64, "QQQqQ", 2, 1000, 1000, ~1000, 1000), put(GROUP + 1048, "qqq", 9, 4, -4),
    ]
    later = [
        put(ARENA + BOARD_CHECKPOINTS + 24, "qQQ", START_NS + 70 * MS, running, running),
        put(ARENA, "QQQ", 70 * MS << 1, running, 2),
        put(GROUP + 64, "QQQqQ", 4, 70 * MS, 70 * MS, ~1000, 70 * MS),
    ]
    yield [*board, scan(50), *later, scan(51)]
    # Region 1 as a pair, with a span in its first table and one in a later one.
    yield [*board, put(ARENA + BOARD_GROUP_COUNT, "II", 0, GROUP // 64),
           put(GROUP, "QQQqQ", 4, 61, 61, ~30, 31),
           put(GROUP + 64, "5q6IQ", 9, 4, -4, 0, 900, 1, 0, GROUP // 64 + 6, 0, 0, 0, 1024 + 30),
           put(GROUP + 384, "Q", 1024 + 31), scan(51)]
    yield [*board, scan(50), put(ARENA + 16, "Q", 5000), scan(2501)]
    yield [*board, write(JOURNAL, journal), put(JOURNAL_HEAD, "8Q", len(journal), *[0] * 7)]
    # A journal that has wrapped, and lost frames.
    tail = (8 << 20) - 16
    yield [*board, write(JOURNAL + tail, journal[:16]), write(JOURNAL, journal[16:]),
           put(JOURNAL_HEAD, "5Q", tail + len(journal), 0, tail, 100, 50)]


def query() -> Iterator[list[bytes]]:
    for target in [
        b"/summary?job=a%20b&format=uchar&encoding=raw&since=-1000&until=1700000000000",
        b"/stream?key=k+1&user=%C3%A9&bin_ms=100&source=cpu&wait_ms=5&token=t",
        b"/events/7?pid=1&from=0&to=18446744073709551615&limit=10&encoding=csv",
        b"/regions?rank=3&cull=0.5&points=9&leak_from=25&before=2",
        b"/diff?job=2&base=a%20b&limit=5",
        b"/benchmarks?suite=a&host=b&label=c",
        b"1000.0123456789abcdef0123456789abcdef",
        b"/%00?%ff=%&&=&job",
    ]:
        yield [b"\xff" * 8, target]
        yield [b"\x1f" + bytes(7), target]


def profile() -> Iterator[list[bytes]]:
    for seed in range(12):
        shape = Shape(contexts=seed % 3 == 1, checksums=seed % 3 == 2, huge=seed > 8)
        yield [random_profile(random.Random(seed), shape, functions=3).encode()]
    yield [b"\xef\xbb\xbff:1:1 \r\n", *(b" %d: 1 t%d:2\r\n" % (n % 60, n) for n in range(120))]


def history() -> Iterator[list[bytes]]:
    """Each job of each fixture by itself, as the rows of fuzz_history.c."""
    selects = [
        "SELECT id, state, exit_code, NULL FROM jobs WHERE id = :job",
        "SELECT job, next_log, 0, data FROM saves WHERE job IN (0, :job)",
        "SELECT 0, 0, 0, data FROM log WHERE :job IN (SELECT id FROM jobs WHERE end_ms IS NULL)",
        "SELECT job, process, id, digest FROM chunks WHERE job = :job ORDER BY process, place",
        "SELECT job, process, id, data FROM chunks WHERE job = :job",
        "SELECT 0, next_log, 0, {} FROM state"]
    yield [b"\1", row(6, 0, 0, 0, blob=bytes([100, 0, 20, 5, 1, 8, 10, 4, 0, 2]))]  # a shelf
    for version, jumps in (1, "NULL"), (2, "jumps"):
        database = sqlite3.connect(":memory:")
        database.executescript((ROOT / f"tests/e2e/fixtures/history-v{version}.sql").read_text())
        for job, in database.execute("SELECT id FROM jobs").fetchall():
            yield [bytes([version - 1])] + [
                row(statement, *keys, blob=unseal(sealed, version == 2 and statement in (1, 2)))
                for statement, select in enumerate(selects)
                for *keys, sealed in database.execute(select.format(jumps), {"job": job})]


def unseal(blob: bytes | None, is_compressed: bool) -> bytes:
    body = (blob or b"")[:-8]
    return subprocess.check_output(["zstd", "-d"], input=body) if is_compressed else body


def row(*keys: int, blob: bytes = b"") -> bytes:
    return struct.pack("<BBbbH", *keys, len(blob)) + blob


def saves(folder: Path) -> Iterator[list[bytes]]:
    """The fixtures lack the newer parts, which the jobs of fuzz_frames have."""
    for path in sorted(folder.glob("saves/*")):
        if path.stat().st_size < 1 << 14:
            yield [b"\1", row(0, 1, 0, 0), row(1, 1, 0, 0, blob=path.read_bytes())]


def documents(folder: Path) -> Iterator[list[bytes]]:
    yield [b"\0", (ROOT / "examples/profile-guided/suite.json").read_bytes()]
    step = {"command": "make", "args": ["-j"], "env": {"A": "b"}, "timeout_s": 1.5}
    yield [b"\0\xef\xbb\xbf", json.dumps({
        "name": "é", "base": "src", "runs": 3, "warmup": 0,
        "variants": [{"name": "a", "flags": "-O2"}, {"name": "b", "env": {"N": "2"}}],
        "instances": [{"name": "i", "kernel": "k", "sources": ["a.c"], "worker": step,
                       "compile": step, "execute": step, "check": step}]}).encode()]
    head = {"format": "millimon-report", "version": 1, "saved_ms": 1700100000000, "socket": "/s",
            "writer": {"boot_id": "b", "pid_namespace": 1, "pid": 7, "period_ms": 1000}}
    for number, path in enumerate(sorted(folder.glob("replies/*"))):
        report = head | json.loads(path.read_text())
        if number % 4:
            report.pop("sections", None)
        yield [b"\1", json.dumps(report, separators=(",", ":")).encode()]


def main(folder: Path) -> None:
    seeds = {target.__name__: target()
             for target in (frames, boards, query, profile, host, mailbox, messages)}
    seeds |= {"history": chain(history(), saves(folder)), "documents": documents(folder)}
    for name, inputs in seeds.items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        for number, pieces in enumerate(inputs):
            (folder / name / f"seed-{number}").write_bytes(b"".join(pieces))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
