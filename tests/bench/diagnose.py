"""What `millimon run --diagnose` costs a job, and its heap profile beside heaptrack's."""

import collections
import math
import os
import random
import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path

from tests.bench.figures import Figure
from tests.e2e.harness import BUILD, Daemon

DIAGNOSE = BUILD / "bin" / "millimon", "run", "--quiet", "--diagnose"
ROUNDS = 3
SAMPLE_BYTES = 512 << 10
LEAST_SITE_BYTES = 20e6

MELT = """lattice fcc 0.8442
region box block 0 {cells} 0 {cells} 0 {cells}
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 1.44 87287
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0
fix 1 all nve
run {steps}
"""
TABLE = """create table t as
with recursive n(i) as (values(1) union all select i + 1 from n limit 1500000)
select i, printf('%x%x', i * 2654435761 % 1000003, i) as key from n;
create index by_key on t(key); select count(distinct key) from t;"""
WORDS = """import json
for _ in range(5):
    json.loads(json.dumps([{"n": n, "words": [str(n)] * 9} for n in range(150000)]))"""


def melt(folder: Path, cells: int, steps: int) -> list[object]:
    (folder / "melt").write_text(MELT.format(cells=cells, steps=steps))
    return ["lmp", "-in", folder / "melt", "-log", "none"]


def launch(daemon: Daemon, *words: object) -> subprocess.Popen[str]:
    env = daemon.environment(OMPI_MCA_btl="self", OMPI_MCA_ess_singleton_isolated="1", LC_ALL="C")
    return subprocess.Popen(list(map(str, words)), env=env, cwd=daemon.folder, text=True,
                            stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def finish(process: subprocess.Popen[str]) -> str:
    output, errors = process.communicate()
    assert process.returncode == 0, errors
    return output


def call(daemon: Daemon, *words: object) -> None:
    finish(launch(daemon, *words))


def slowdown(daemon: Daemon, words: list[object], at_most: float) -> Figure:
    """The two take turns on one CPU, so that the machine's drift hits both alike."""
    alone = BUILD / "bin" / "bench_alone", max(os.sched_getaffinity(0)), *words
    ratios = []
    for _ in range(ROUNDS):
        both = launch(daemon, *alone), launch(daemon, *DIAGNOSE, *alone)
        plain_s, diagnosed_s = (float(finish(process)) for process in both)
        ratios.append(diagnosed_s / plain_s)
    return Figure(f"time of {Path(str(words[0])).name}, diagnosed over plain",
                  statistics.median(ratios), "x", at_most,
                  detail=f"{min(ratios):.3f} to {max(ratios):.3f}, of {plain_s:.1f} s")


def bench_diagnose_allocating() -> Iterator[Figure]:
    with Daemon() as daemon:
        yield slowdown(daemon.start(), [BUILD / "bin" / "bench_allocating"], 1.2)
        daemon.final_report()
        assert daemon.json("/profile", kind="allocated")["total"] > 1e9


def bench_diagnose_programs() -> Iterator[Figure]:
    with Daemon() as daemon:
        daemon.start()
        draw = random.Random(1)
        text = daemon.folder / "text"
        text.write_text("".join(f"{draw.gauss(0, 1e6):.3f}\n" for _ in range(400_000)))
        programs: list[list[object]] = [
            ["xz", "-T1", "-c", text], ["sort", "-g", "--parallel=1", text],
            ["sqlite3", ":memory:", TABLE], ["/usr/bin/python3", "-c", WORDS],
            melt(daemon.folder, 20, 100)]
        for words in programs:
            yield slowdown(daemon, words, 1.03)


def heaptrack_peak(daemon: Daemon, words: list[object]) -> list[tuple[list[str], int]]:
    """Stacks of named functions, outermost first, and their bytes."""
    call(daemon, "heaptrack", "-o", "track", *words)
    (data,) = daemon.folder.glob("track.*")
    call(daemon, "heaptrack_print", data, "--flamegraph-cost-type", "peak", "--shorten-templates=0",
         "-F", "stacks")
    data.unlink()
    rows = (row.rsplit(" ", 1) for row in (daemon.folder / "stacks").read_text().splitlines())
    return [([name.removesuffix(" (ailing.c)") for name in stack.split(";")
              if name and not name.startswith("0x")], int(size))
            for stack, size in rows]


def bench_diagnose_heaptrack() -> Iterator[Figure]:
    with Daemon() as daemon:
        daemon.start()
        # heaptrack names stripped code after the nearest symbol, so these have their own names.
        for words in melt(daemon.folder, 50, 0), [BUILD / "bin" / "ailing", "leak"]:
            stacks = heaptrack_peak(daemon, words)
            call(daemon, *DIAGNOSE, *words)
            daemon.final_report()
            profile = daemon.json("/profile", kind="heap_peak", limit=100000)
            ours = {each["name"]: each["total"] for each in profile["functions"]}
            sites: collections.Counter[str] = collections.Counter()
            for names, size in stacks:
                sites[names[-1] if names else ""] += size
            large = [name for name, size in sites.items() if size > LEAST_SITE_BYTES]
            assert large
            for name in large:
                theirs = sum(size for names, size in stacks if name in names)
                errors = abs(ours.get(name, 0) - theirs) / math.sqrt(theirs * SAMPLE_BYTES)
                yield Figure(f"{name:.32}, apart from heaptrack's", errors, "sigma", 3,
                             detail=f"{ours.get(name, 0) / 1e6:.1f} and {theirs / 1e6:.1f} MB")
