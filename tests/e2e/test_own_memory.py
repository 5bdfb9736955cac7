"""A job is not charged with the library's memory, nor a region with other threads'."""

import re
from pathlib import Path

import pytest
from pytest import approx

from tests.e2e.command import PROGRAM, millimon, prose
from tests.e2e.harness import BUILD, wait_for
from tests.e2e.history import all_events
from tests.e2e.installed import sanitized

CREW = BUILD / "bin" / "crew"
THREADS, REGIONS = 20, 2000
PAIRS_KB = THREADS * REGIONS * 384 // 1024
# The library's code and fixed buffers count, and some kernels count in batches.
SLACK_KB = 1500

plain_build = pytest.mark.skipif(sanitized(), reason="a sanitizer adds memory of its own")


def status_kb(pid, key):
    return int(re.search(rf"{key}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def peaks_without_the_library(daemon):
    program = daemon.spawn("crew", "pairs", THREADS, REGIONS, MILLIMON_DISABLE="1")
    program.read_line()
    return status_kb(program.pid, "VmHWM"), status_kb(program.pid, "VmSize")


@plain_build
def test_threads_that_fill_their_boards_are_no_leak(ordinary):
    millimon(ordinary, "run", CREW, "steps", 64, 250)
    (process,) = ordinary.final_report()["processes"]
    # Their checkpoints alone take 1.5 kB an event.
    assert abs(process["leak"]["rss_kb"]["per_event"]) < 0.4
    assert process["growth"]["verdict"] in ("none", "slight")


@plain_build
def test_a_memoization_profile_is_no_leak(daemon):
    assert daemon.spawn("crew", "memo", 0, 300).wait() == 0
    assert daemon.final_report()["library_kb"] > 8000
    events = all_events(daemon)
    for key in "rss_kb", "vmem_kb":
        assert max(abs(event[key] - events[0][key]) for event in events) < SLACK_KB


@plain_build
def test_events_phases_and_usage_leave_the_pairs_out_and_the_report_states_their_size(daemon):
    program = daemon.spawn("crew", "pairs", THREADS, REGIONS)
    program.read_line()
    # The daemon then maps the pairs too, which halves their part of pss.
    wait_for(lambda: daemon.jobs() and len(daemon.regions()) == REGIONS)
    resident_kb = status_kb(program.pid, "VmRSS")
    assert program.finish() == 0
    report = daemon.final_report()
    first, last = all_events(daemon)
    (phase,) = report["processes"][0]["phases"]
    for key in "rss_kb", "vmem_kb":
        assert abs(last[key] - first[key]) < SLACK_KB and abs(phase[key]) < SLACK_KB
    assert report["peak"]["rss_kb"] == approx(first["rss_kb"], abs=SLACK_KB)
    assert daemon.json("/usage")["pss_kb"][-1] == approx(first["pss_kb"], abs=SLACK_KB)
    assert report["library_kb"] == approx(resident_kb - first["rss_kb"], abs=SLACK_KB)
    assert PAIRS_KB < report["library_kb"] < THREADS * REGIONS * 600 / 1024
    assert "of libmillimon's own" in prose(daemon, "report")
    assert not report["notices"].keys() & {"old_daemon", "old_library"}


@plain_build
@pytest.mark.parametrize("script, status", [
    ('exec "$0" pairs "$@"', 0), ('"$0" pairs "$@"; exit', 0), ('exec "$0" die "$@"', 137)])
def test_the_high_water_mark_leaves_it_out_though_no_sample_saw_it(ordinary, script, status):
    rss_kb, _ = peaks_without_the_library(ordinary)
    run = ordinary.spawn(PROGRAM, "run", "--quiet", "--interval", 60, "sh", "-c",
                         f"sleep 0.05; {script}", CREW, THREADS, REGIONS)
    assert run.finish() in (status, 128 - status)
    report = ordinary.final_report()
    assert report["peak"]["rss_kb"] < 2 * rss_kb + SLACK_KB  # at first, a shell and its sleep
    assert report["library_kb"] > PAIRS_KB


@plain_build
def test_it_is_left_out_once_the_main_thread_has_ended(daemon):
    """Every process with threads is like that for a moment as it is killed."""
    rss_kb, _ = peaks_without_the_library(daemon)
    program = daemon.spawn("crew", "headless", THREADS, REGIONS)
    wait_for(lambda: "zombie" in Path(f"/proc/{program.pid}/status").read_text())
    daemon.spawn(PROGRAM, "watch", "--quiet", "--interval", 0.05, "--pid", program.pid)
    wait_for(lambda: daemon.jobs() and any(daemon.json("/usage")["cpu_wait_s"]))
    assert daemon.json("/report")["peak"]["rss_kb"] < 2 * rss_kb + SLACK_KB


@plain_build
@pytest.mark.parametrize("command", ["run", "watch"])
def test_samples_leave_it_out(ordinary, command):
    rss_kb, vmem_kb = peaks_without_the_library(ordinary)
    crew, observe = (CREW, "pairs", THREADS, REGIONS), (PROGRAM, command, "--interval", 0.05)
    program = ordinary.spawn(*(*observe, "--quiet", *crew) if command == "run" else crew,
                             LD_PRELOAD=str(BUILD / "bin" / "e2e_dawdler.so"))
    program.read_line()
    if command == "watch":
        ordinary.spawn(*observe, "--quiet", "--pid", program.pid)

    def observed():
        """Only an observer measures the network."""
        usage = ordinary.json("/usage")
        return [row for row in zip(usage["rx_bytes"], usage["library_kb"], usage["pss_kb"],
                                   usage["vmem_kb"])
                if None not in row and row[1] > PAIRS_KB]
    wait_for(ordinary.jobs)
    *_, sampled_vmem_kb = wait_for(observed)[-1]
    assert program.finish() == 0
    peak = ordinary.final_report()["peak"]
    assert peak["rss_kb"] == approx(rss_kb, abs=SLACK_KB)
    assert peak["pss_kb"] < rss_kb + SLACK_KB
    # A library that is turned off, or has yet to start, still reserves 3 MB for names.
    assert sampled_vmem_kb == approx(vmem_kb - 3200, abs=SLACK_KB)
    assert peak["vmem_kb"] < vmem_kb + SLACK_KB


def test_a_region_is_not_charged_with_another_thread_s_memory(ordinary):
    millimon(ordinary, "run", CREW, "listen", 3)
    ordinary.final_report()
    ordinary.restart()
    listen, store = (ordinary.regions()[name] for name in ("listen", "store"))
    assert (listen["rss_kb"], listen["vmem_kb"]) == (None, None)
    assert "other threads" in listen["memory_unknown"]
    assert store["rss_kb"] == approx(20000, rel=0.15)
    assert "No RSS CHANGE for listen: other threads" in prose(ordinary, "report")
