"""The shared memory stays right when a program dies, forks or jumps at the worst moment."""

import re
import signal
import subprocess
from pathlib import Path

import pytest

from tests.e2e.command import prose
from tests.e2e.harness import BUILD, ROOT, wait_for

CALLS = ["regions", "events", "phases", "memo"]


@pytest.mark.parametrize("calls", CALLS)
def test_a_thread_is_recorded_again_after_a_jump_out_of_the_library(daemon, calls):
    assert daemon.spawn("interrupted", "jump", calls).wait() == 7
    report = daemon.final_report()
    regions = daemon.regions()
    assert (regions["try"]["count"], regions["after"]["count"]) == (200, 100)
    assert all(0 <= region["self_s"] <= region["total_s"] + region["open_s"]
               for region in regions.values())
    events = report["processes"][0]["events"]
    assert events["last"] == 2**32 - 1 and events["count"] > 100
    # A phase holds signals back for all that matters of it, so it may lose nothing.
    assert calls == "phases" or "calls_refused" in report["notices"]


@pytest.mark.parametrize("calls", CALLS)
def test_exit_in_a_handler_does_not_hang_the_threads_that_it_waits_for(daemon, calls):
    programs = [daemon.spawn("interrupted", "exit", calls) for _ in range(30)]
    assert [program.wait() for program in programs] == [7] * 30
    wait_for(lambda: [job["exit_code"] for job in daemon.jobs()] == [7] * 30)


def test_a_child_that_ran_no_fork_handler_has_a_board_of_its_own(daemon):
    program = daemon.spawn("bare_fork")
    program.read_line()
    program.kill()
    processes = daemon.final_report()["processes"]
    seen = {process["events"]["last"]: [entry["stack"] for entry in process["open_regions"]]
            for process in processes}
    assert seen == {1: [["main"]], 2: [["child"]]}
    assert daemon.regions()["span"]["count"] == 100030


def test_the_first_thread_in_a_new_segment_is_seen_however_soon_it_dies(daemon):
    for run in range(10):
        program = daemon.spawn("newcomer", 0, MILLIMON_JOB=f"run{run}")
        program.read_line()
        assert program.finish() == -signal.SIGKILL
        report = daemon.final_report(job=f"run{run}")
        assert ["newcomer"] in [entry["stack"] for entry in report["processes"][0]["open_regions"]]
        assert daemon.regions(job=f"run{run}")["newcomer"]["count"] == 1
        assert "missing_threads" not in report["notices"]


@pytest.mark.parametrize("observed", [True, False])
def test_the_report_lists_the_thread_that_crashed_among_many(ordinary, observed):
    run = [BUILD / "bin" / "millimon", "run", "--quiet"] * observed
    program = ordinary.spawn(*run, BUILD / "bin" / "crew", "crash", 60, 20)
    assert program.wait() in (-signal.SIGABRT, 128 + signal.SIGABRT)
    ordinary.final_report()
    report = prose(ordinary, "report")
    assert "(crew) in: culprit" in report and report.count("(crew) and 2 more in: region") == 20


def test_a_segment_that_a_full_socket_held_back_is_reported_missing(daemon):
    program = daemon.spawn("newcomer", 200000)
    program.read_line()
    wait_for(daemon.jobs)
    with daemon.process.paused():
        assert program.finish() == -signal.SIGKILL
    assert "missing_threads" in daemon.final_report()["notices"]


@pytest.mark.skipif(not Path("/usr/aarch64-linux-gnu/include").is_dir(),
                    reason="needs libc6-dev-arm64-cross")
def test_a_barrier_follows_the_move_of_the_journals_tail_on_aarch64():
    """No x86 run can show the reordering, so this reads the code for a machine that can."""
    assembly = subprocess.check_output(
        ["clang-14", "--target=aarch64-linux-gnu", "-isystem", "/usr/aarch64-linux-gnu/include",
         "-D_GNU_SOURCE", "-I.", "-O2", "-fno-inline", "-S", "-o-",
         "client-lib/src/boards/journal.c"], cwd=ROOT, text=True)
    body = assembly.split("\npublish_tail:")[1].split(".Lfunc_end")[0]
    assert re.findall(r"^\t(st\w+|bl|dmb)\t", body, re.MULTILINE)[-2:] == ["stlr", "dmb"]
