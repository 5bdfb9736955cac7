"""`millimon watch`, on processes that were there first."""

import re
import signal

import pytest

from tests.e2e.command import prose
from tests.e2e.harness import wait_for
from tests.e2e.observing import MILLIMON, check_pattern, live_report, prmon_rows


def watch(daemon, workload, *options):
    workload.read_line()
    watcher = daemon.spawn("millimon", "watch", "--quiet", "--pid", workload.pid, *options)
    wait_for(lambda: live_report(daemon)["peak"]["rss_kb"])
    return watcher


def test_a_thread_that_was_there_first_shows_in_the_bins(daemon):
    workload = daemon.spawn("workload", "pattern")
    watcher = watch(daemon, workload)
    check_pattern(daemon, workload)
    assert watcher.wait() == 0


def test_totals_cover_the_whole_life_of_the_tree(daemon, tmp_path):
    workload = daemon.spawn("workload", "thread-child", "child")
    watcher = watch(daemon, workload, "--prmon", tmp_path / "p")
    assert [p["name"] for p in live_report(daemon)["processes"]] == ["workload", "child"]
    workload.write_line("end")
    # Not yet waited for, it keeps its last figures and its status for the watcher.
    assert watcher.wait() == 0
    report = daemon.final_report()
    assert report["cpu_s"] == pytest.approx(float(workload.read_line()), abs=0.025)
    assert (report["job"]["name"], report["job"]["exit_code"]) == ("workload", 0)
    first = prmon_rows(tmp_path / "p")[0]
    assert (first["nprocs"], first["nthreads"]) == (2, 3)


def test_a_kill_is_reported(daemon):
    workload = daemon.spawn("workload", "hold", 1)
    watcher = watch(daemon, workload)
    workload.send_signal(signal.SIGKILL)
    assert watcher.wait() == 0
    assert daemon.final_report()["job"]["signal"] == signal.SIGKILL


@pytest.mark.parametrize("method", ["", "polling"])
@pytest.mark.parametrize("waited_for", [False, True])
def test_the_end_is_seen_between_samples_without_a_pidfd(daemon, method, waited_for):
    workload = daemon.spawn("workload", "hold", 1)
    workload.read_line()
    watcher = daemon.spawn("old_kernel", MILLIMON, "watch", "--quiet", "--interval", 3600,
                           "--pid", workload.pid, MILLIMON_CPU_METHOD=method)
    wait_for(lambda: live_report(daemon)["peak"]["rss_kb"])
    workload.write_line("end")
    if waited_for:
        assert workload.wait() == 0
    assert watcher.wait() == 0
    assert "unwatched" not in daemon.final_report()["job"]


def test_ending_the_watch_is_no_death(daemon, tmp_path):
    workload = daemon.spawn("workload", "thread-child", "child")
    watcher = watch(daemon, workload, "--output", tmp_path / "kept")
    watcher.send_signal(signal.SIGTERM)
    assert watcher.wait() == 0
    assert [p.get("unwatched") for p in daemon.final_report()["processes"]] == [True, True]
    assert b'state="finished"} 1' in daemon.get("/metrics").body
    daemon.restart()
    job, = daemon.jobs()
    assert (job["state"], job["exit_code"], job["unwatched"]) == ("finished", None, True)
    for page in prose(daemon, "report"), prose(daemon, "report", tmp_path / "kept"):
        assert "not known: millimon watch was stopped" in page
        assert not re.search("vanished|finished|ended", page), page
    assert "unwatched" in prose(daemon, "jobs")
    assert workload.running() and workload.finish() == 0


def watch_on_an_old_kernel(daemon, pid):
    """Which tells nobody but the parent how a process ended."""
    watcher = daemon.spawn("old_kernel", MILLIMON, "watch", "--quiet", "--pid", pid)
    wait_for(lambda: "watch" in live_report(daemon)["notices"])
    return watcher


def test_an_unknown_status_is_no_death(daemon):
    process = daemon.spawn("/bin/cat")
    watcher = watch_on_an_old_kernel(daemon, process.pid)
    with watcher.paused():
        assert process.finish() == 0
    assert watcher.wait() == 0
    report = daemon.final_report()
    assert (report["job"]["state"], report["job"]["exit_code"]) == ("finished", None)
    assert not report["findings"] and b'state="finished"} 1' in daemon.get("/metrics").body
    assert "whether it succeeded is not known" in prose(daemon, "report")


@pytest.mark.parametrize("end, state, code", [
    ("finish", "finished", 0), ("kill", "vanished", None)])
def test_the_library_knows_what_the_watch_does_not(daemon, end, state, code):
    puppet = daemon.puppet()
    puppet.flush()
    watcher = watch_on_an_old_kernel(daemon, puppet.pid)
    with watcher.paused():
        getattr(puppet, end)()
    assert watcher.wait() == 0
    job = daemon.final_report()["job"]
    assert (job["state"], job["exit_code"]) == (state, code)


def once_watched(daemon):
    puppet = daemon.puppet()
    puppet.flush()
    watcher = daemon.spawn("millimon", "watch", "--quiet", "--pid", puppet.pid)
    wait_for(lambda: "watch" in live_report(daemon)["notices"])
    watcher.send_signal(signal.SIGTERM)
    assert watcher.wait() == 0
    return puppet


def test_a_death_after_the_watch_is_one(daemon):
    puppet = once_watched(daemon)
    puppet.send_signal(signal.SIGKILL)
    assert daemon.final_report()["job"]["state"] == "vanished"
    assert "It vanished" in prose(daemon, "report")


def test_the_end_of_the_watch_is_stored_once_it_is_acknowledged(daemon):
    once_watched(daemon)
    notice = live_report(daemon)["notices"]["watch"]
    daemon.kill()
    assert live_report(daemon.start())["notices"].get("watch") == notice


def test_an_instrumented_program_is_recorded_after_the_watch(daemon):
    puppet = once_watched(daemon)
    puppet.call("event", 7)
    assert puppet.finish() == 0
    report = daemon.final_report()
    assert (report["job"]["exit_code"], report["processes"][0]["events"]["last"]) == (0, 7)


@pytest.mark.parametrize("arguments, status", [
    (["--pid", 2**31 - 1], 1), ([], 2), (["--pid", 0], 2), (["--pid", "1x"], 2)])
def test_a_bad_target_is_refused(unstarted, arguments, status):
    watcher = unstarted.spawn("millimon", "watch", *arguments)
    watcher.may_print_errors = True
    assert watcher.wait() == status and watcher.errors()
