"""What a job should ask its batch system for."""

import random
import signal

import pytest
from pytest import approx

from tests.e2e import wire
from tests.e2e.command import prose
from tests.e2e.exporting import join, long_ago_ms
from tests.e2e.harness import Daemon
from tests.e2e.observing import WORKLOAD, run
from tests.e2e.test_endings import slurm
from tests.e2e.test_findings import kinds
from tests.e2e.test_output import jobs
from tests.e2e.wire import MS, SECOND

GIB = 1 << 20  # in kB
KEYS = "cpus", "memory_kb", "time_s"


@pytest.fixture(scope="module")
def daemon():
    with Daemon() as daemon:
        yield daemon.start()


def send(daemon, asked, cpus, *frames, rss_kb=GIB, ending={}, name="solver", **usage):
    """`cpus` are those in use in each second of its life. Returns its report."""
    job, start = f"j{len(daemon.jobs())}", long_ago_ms(daemon, len(cpus))
    end_ns = start * MS + len(cpus) * SECOND
    usage = {"threads": int(max(cpus) + 0.99), "user_ns": int(sum(cpus) * SECOND)} | usage
    join(daemon, job, 900 + len(daemon.jobs()), start, name=name, observer=True).flush(
        *([wire.request("41", asked[2], start * MS + asked[2] * SECOND, *asked[:2])]
          if asked else []),
        wire.busy(start, [(int(n * SECOND), 64 * SECOND) for n in cpus], 1000, wire.Source.CPU),
        wire.usage(end_ns, rss_kb=rss_kb, system_ns=0, **usage), *frames,
        *([] if ending is None else [wire.exited(time_ns=end_ns, **ending)]))
    return daemon.json("/report", job=job)


def figures(report, which="suggested"):
    return tuple(report["request"][which][key] for key in KEYS)


def test_a_job_that_holds_far_too_much(daemon):
    report = send(daemon, (32, 64 * GIB, 7200), [1] * 40 + [4] * 10 + [1] * 50, rss_kb=5 * GIB)
    assert figures(report, "asked") == (32, 64 * GIB, 7200)
    assert figures(report, "used") == (4, 5 * GIB, 100) and figures(report) == (4, 6 * GIB, 180)
    assert kinds(report) == ["oversized_request"]
    assert "4.0 of its 32 CPUs and 5120 MiB of its 65536 MiB" in report["findings"][0]["summary"]
    lines = ["#SBATCH --cpus-per-task=4", "#SBATCH --mem=6144M", "#SBATCH --time=00:03:00"]
    assert report["request"]["sbatch"] == lines
    text = prose(daemon, "report", report["job"]["id"])
    assert "CPUs 32 4 4 memory 64.0 GiB 5.00 GiB 6.00 GiB" in text and " ".join(lines) in text
    assert "20% on memory and 50% on time" in text


@pytest.mark.parametrize("asked, cpus, usage, suggested_cpus", [
    ((4, 2 * GIB, 86400), [3.9] * 9, {}, 4),
    ((2, 2 * GIB, 60), [1] * 9, {}, 1),
    ((16, 2 * GIB, 60), [1] * 8 + [13], {}, 16),
    ((8, 2 * GIB, 60), [2] * 9, {"threads": 8, "cpu_wait_ns": 54 * SECOND}, 8),
    ((1, GIB, 60), [0.9] * 9, {"rss_kb": 9000}, 1),
    (None, [1.1] * 9, {}, 1),
], ids=["fits", "one spare", "a parallel part", "starved", "small", "no batch job"])
def test_a_fair_request_is_no_finding(daemon, asked, cpus, usage, suggested_cpus):
    report = send(daemon, asked, cpus, **usage)
    assert "oversized_request" not in kinds(report) and figures(report)[0] == suggested_cpus
    assert ("#SBATCH" in prose(daemon, "report", report["job"]["id"])) == bool(asked)


KILLED = {"exit_code": -1, "signal": signal.SIGKILL}


@pytest.mark.parametrize("time_s, frames, ending, expected, words", [
    (600, [wire.cgroup(8 * GIB, GIB, 1)], KILLED, (16, 16 * GIB, 600), "out of memory"),
    (600, [wire.cgroup(8 * GIB, GIB, 1)], {}, (16, 16 * GIB, 600), "out of memory"),
    (60, [], KILLED | {"signal": signal.SIGTERM}, (16, 8 * GIB, 120), "out of time"),
    (600, [], {"exit_code": 1}, (16, 8 * GIB, 600), "nothing is lowered"),
], ids=["killed for memory", "a child was", "time limit", "failed"])
def test_a_job_that_was_cut_short_never_gets_less(daemon, time_s, frames, ending, expected, words):
    report = send(daemon, (16, 8 * GIB, time_s), [1] * 60, *frames, ending=ending)
    assert figures(report) == expected and words in report["request"]["remark"]
    assert "oversized_request" not in kinds(report)


def test_any_suggestion_covers_the_peaks_and_a_failure_s_request(daemon):
    chance = random.Random(18)
    for _ in range(25):
        asked = chance.randint(1, 64), chance.randint(1, 99 * GIB), chance.randint(20, 10**6)
        cpus = [chance.uniform(0, asked[0] / 2) for _ in range(chance.randint(1, 9))]
        rss_kb, code = chance.randint(1, asked[1]), chance.randrange(2)
        report = send(daemon, asked, cpus, rss_kb=rss_kb, ending={"exit_code": code})
        least = asked if code else (max(cpus) - 0.15, 1.2 * rss_kb, 1.5 * len(cpus))
        assert all(next >= value for next, value in zip(figures(report), least)), report["request"]


def test_memory_that_the_peak_misjudges_stays_as_it_was(daemon):
    shared = send(daemon, (1, 8 * GIB, 60), [1], rss_kb=40 * GIB, pss_kb=5 * GIB)
    missed = send(daemon, (1, 8 * GIB, 60), [1], wire.notice(
        "peak", "peak rss and the other peaks of memory may be too low"))
    for report, words in (shared, "shared memory"), (missed, "between samples"):
        assert figures(report)[1] == 8 * GIB and words in report["request"]["remark"]
        assert kinds(report) == []


def test_fewer_cpus_for_many_threads_get_more_time(daemon):
    report = send(daemon, (16, GIB, 3600), [1] * 100, threads=16)
    assert figures(report)[::2] == (1, 240) and "wider margin" in report["request"]["remark"]


def test_nothing_is_advised_on_what_was_not_seen(daemon):
    asked = 64, 0, 3600
    running, under_srun = send(daemon, asked, [1], ending=None), send(daemon, asked, [0.1] * 3,
                                                                      name="srun")
    for report in running, under_srun:
        assert figures(report) == (None,) * 3 and report["request"]["sbatch"] == []
    assert "after srun" in prose(daemon, "report", under_srun["job"]["id"])
    launcher = send(daemon, asked, [0.1] * 3, name="mpirun")
    assert figures(launcher)[0] is None and kinds(launcher) == kinds(under_srun) == []


@pytest.mark.parametrize("memory", [{"SLURM_MEM_PER_NODE": "8192"}, {"SLURM_MEM_PER_CPU": "1024"}])
def test_two_nodes_of_a_real_run(tmp_path, memory):
    env = slurm(3600) | memory | {"SLURM_CPUS_ON_NODE": "8", "MILLIMON_JOB_KEY": "k"}
    with Daemon() as first, Daemon() as second:
        runs = [run(node.start(), "--interval", 0.05, "--output", tmp_path, "sh", "-c",
                    'sleep 1.1 | "$0" hold $1', WORKLOAD, size, SLURM_PROCID=str(rank), **env)
                for rank, (node, size) in enumerate([(first, 10), (second, 150)])]
        assert [each.wait() for each in runs] == [0, 0]
        assert figures(second.final_report(), "asked") == (8, 8 * GIB, 3600)
    (report,) = jobs(tmp_path)
    assert figures(report, "asked") == (16, 16 * GIB, 3600)
    assert "oversized_request" in kinds(report)
    cpus, memory, time = report["request"]["sbatch"]
    assert (cpus, time) == ("#SBATCH --cpus-per-task=1", "#SBATCH --time=00:01:00")
    assert 180 < int(memory.removeprefix("#SBATCH --mem=")[:-1]) == approx(
        1.2 * figures(report, "used")[1] / 2048, abs=1)
