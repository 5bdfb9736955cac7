"""What is known of a process after it ends, however it ends."""

import signal
import time
import sys

import pytest

from tests.e2e import wire
from tests.e2e.harness import ROOT, total, wait_for


def stacks(process):
    return sorted(entry["stack"] for entry in process["open_regions"])


@pytest.mark.parametrize("code", [0, 3])
def test_exit_is_finished_with_its_code(daemon, code):
    puppet = daemon.puppet()
    puppet.call("event", 1)
    puppet.write_line(f"exit {code}")
    assert puppet.wait() == code
    job = daemon.final_report()["job"]
    assert (job["state"], job["exit_code"], job["signal"]) == ("finished", code, None)
    assert job["start_ms"] <= job["end_ms"]


def test_exit_without_handlers_is_vanished(daemon):
    puppet = daemon.puppet()
    puppet.call("event", 1)
    puppet.write_line("_exit 0")
    report = daemon.final_report()
    assert (report["job"]["state"], report["job"]["exit_code"]) == ("vanished", None)
    assert report["processes"][0]["events"]["last"] == 1


def test_sigkill_leaves_the_last_event_and_the_open_regions(daemon):
    puppet = daemon.puppet()
    puppet.call("begin", "outer")
    puppet.flush()
    # More than the socket holds, so the end can only come from the dead process's journal.
    with daemon.process.paused():
        puppet.call("record_range", 0, 20_000)
        puppet.call("span", "closed", 0)
        puppet.call("begin", "inner")
        puppet.kill()
    (process,) = daemon.final_report()["processes"]
    events = process["events"]
    assert (events["count"], events["last"], events["dropped"]) == (20_000, 19_999, 0)
    assert (process["state"], stacks(process)) == ("vanished", [["outer", "inner"]])


def test_a_segfault_leaves_the_last_event_and_the_open_regions_of_each_thread(daemon):
    program = daemon.spawn("crash", 500)
    program.read_line()
    wait_for(daemon.jobs)
    assert program.finish() == -signal.SIGSEGV
    (process,) = daemon.final_report()["processes"]
    assert (process["events"]["count"], process["events"]["last"]) == (1000, 999)
    assert stacks(process) == [["outer", "inner"], ["waiting"]]


def test_a_process_that_died_before_the_daemon_accepted_it_is_still_read(daemon):
    with daemon.process.paused():
        assert daemon.spawn("crash", 5).finish() == -signal.SIGSEGV
    (process,) = daemon.final_report()["processes"]
    assert (process["events"]["last"], stacks(process)) == (9, [["outer", "inner"], ["waiting"]])


def test_sigkill_in_the_middle_of_updates_leaves_consistent_figures(daemon):
    for attempt in range(5):
        job = f"attempt-{attempt}"
        program = daemon.spawn("hammer", 1, 2, 10**9, 0, MILLIMON_JOB=job)
        wait_for(lambda: len(daemon.jobs()) > attempt
                 and daemon.regions(job=job).get("outer", {}).get("count"))
        program.kill()
        (process,) = daemon.final_report(job=job)["processes"]
        regions = daemon.regions(job=job)
        assert 0 <= regions["inner"]["count"] - regions["outer"]["count"] <= 2
        assert all(stack in (["outer"], ["outer", "inner"]) for stack in stacks(process))
        assert total(daemon.follow(job)) >= 0.99 * regions["outer"]["total_s"]
    assert daemon.counter("boards_invalid") == 0


def test_an_exit_frame_with_a_signal_is_killed(daemon):
    daemon.connect(wire.hello()).flush(wire.exited(-1, signal.SIGKILL))
    job = daemon.final_report()["job"]
    assert (job["state"], job["exit_code"], job["signal"]) == ("killed", None, signal.SIGKILL)


def test_a_closed_socket_is_no_death_but_the_death_of_its_peer_is(daemon):
    program = daemon.spawn(sys.executable, "-c", """
import os
from tests.e2e import wire
client = wire.Client(os.environ["MILLIMON_SOCKET"])
client.flush(wire.hello("peer"))
client.close()
print("closed", flush=True)
input()
""", PYTHONPATH=str(ROOT))
    program.read_line()
    daemon.connect(wire.hello("later")).flush()
    assert daemon.only_process(job="peer")["state"] == "running"
    program.kill()
    assert daemon.final_report(job="peer")["job"]["state"] == "vanished"


def test_a_kill_after_stop_is_no_finish(daemon):
    puppet = daemon.puppet()
    puppet.call("event", 1)
    puppet.call("stop")
    puppet.kill()
    assert daemon.final_report()["job"]["state"] == "vanished"


def test_no_time_is_invented_for_a_death_that_the_daemon_missed(daemon):
    offset_ms = daemon.json("/status")["timeline_offset_ms"]
    with daemon.process.paused():
        puppet = daemon.puppet()
        puppet.call("begin", "open")
        puppet.kill()
        dead_ms = time.monotonic_ns() // 10**6 + offset_ms
        time.sleep(0.6)
    assert daemon.final_report()["job"]["end_ms"] <= dead_ms + 1
