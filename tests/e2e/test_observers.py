"""The daemon's side of `millimon run`, frame by frame."""

import errno
import signal
from pathlib import Path

import pytest

from tests.e2e import wire
from tests.e2e.harness import wait_for

FAMILY = bytes(range(16))


def observe(daemon, pid=100, start_ticks=1, stream=FAMILY, **more):
    client = daemon.connect(wire.hello("tree", name="root", pid=pid, start_ticks=start_ticks,
                                       stream=stream, observer=True, **more))
    client.flush()
    return client


def ticks_of(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[19])


def processes(daemon):
    return {process["name"]: process for process in daemon.json("/report")["processes"]}


def test_the_tree_counts_once_and_each_process_keeps_its_own(daemon):
    observer = observe(daemon)
    member = daemon.connect(wire.hello(name="member", pid=102, start_ticks=1, family=FAMILY))
    member.flush(wire.usage(rss_kb=70, user_ns=wire.SECOND))
    observer.flush(
        wire.process(101, "child"), wire.about(101, wire.usage(rss_kb=20, user_ns=2 * wire.SECOND)),
        wire.about(999, wire.usage(rss_kb=5000)), wire.usage(rss_kb=100, user_ns=5 * wire.SECOND),
        wire.notice("io", "not permitted"))
    daemon.restart()
    report = daemon.json("/report")
    assert (report["cpu_s"], report["peak"]["rss_kb"]) == (5, 100)
    assert report["notices"] == {"io": "not permitted"}
    assert {name: each["cpu_s"] for name, each in processes(daemon).items()} == {
        "root": None, "member": 1, "child": 2}

    observer = observe(daemon)
    observer.flush(wire.usage(rss_kb=90, user_ns=6 * wire.SECOND),
                   wire.about(101, wire.exited(-1, signal.SIGKILL)))
    assert daemon.json("/report")["cpu_s"] == 6
    assert processes(daemon)["child"]["state"] == "killed"


def test_an_observers_event_does_not_give_the_trees_time_to_the_root(daemon):
    observe(daemon).flush(
        wire.process(101, "child"), wire.about(101, wire.usage(user_ns=4 * wire.SECOND)),
        wire.about(100, wire.usage(user_ns=wire.SECOND)), wire.usage(user_ns=5 * wire.SECOND),
        wire.event(1, cpu_ns=5 * wire.SECOND))
    assert (daemon.json("/report")["cpu_s"], processes(daemon)["root"]["cpu_s"]) == (5, 1)


def test_the_roots_exit_decides_and_ends_what_only_the_observer_knew(daemon):
    observe(daemon).flush(wire.process(101, "left"), wire.process(102, "shot"),
                          wire.about(102, wire.exited(-1, signal.SIGKILL)), wire.exited(3))
    job = daemon.json("/report")["job"]
    assert (job["state"], job["exit_code"]) == ("finished", 3)
    assert processes(daemon)["left"]["state"] == "vanished"


def test_an_instrumented_root_waits_for_the_observer_to_say_why_it_died(daemon):
    puppet = daemon.puppet(MILLIMON_FAMILY=FAMILY.hex())
    observer = observe(daemon, puppet.pid, ticks_of(puppet.pid))
    puppet.call("begin", "last words")
    puppet.kill()
    wait_for(lambda: any(not row["alive"] for row in daemon.json("/threads")["threads"]))
    assert daemon.jobs()[0]["state"] == "running"
    observer.flush(wire.exited(-1, signal.SIGKILL))
    process = daemon.only_process()
    assert (process["state"], process["signal"]) == ("killed", signal.SIGKILL)
    assert process["open_regions"][0]["stack"] == ["last words"]
    assert [job["id"] for job in daemon.json("/jobs", pid=puppet.pid)["jobs"]] == [1]
    assert daemon.json("/jobs", pid=puppet.pid + 1)["jobs"] == []


def test_an_instrumented_descendant_joins_by_its_environment(daemon):
    observe(daemon)
    daemon.puppet(MILLIMON_FAMILY=FAMILY.hex(), MILLIMON_JOB_KEY="its own").flush()
    assert set(processes(daemon)) == {"root", "puppet"}


def test_a_second_observer_of_a_tree_gets_its_own_job(daemon):
    observe(daemon, key="k")
    observe(daemon, stream=b"x" * 16, key="k")
    assert len(daemon.jobs()) == 2


def test_the_trees_bins_go_to_the_job_and_a_processs_to_its_row(daemon):
    start_ms = wire.now_ms() - 500
    observer = observe(daemon, start_ns=start_ms * wire.MS)
    half = [(50 * wire.MS, 100 * wire.MS)]
    observer.flush(
        wire.notice("cpu_method", "polling"), wire.busy(start_ms, half * 2, 100, wire.Source.CPU),
        wire.about(100, wire.busy(start_ms, half, 100, wire.Source.CPU)), wire.exited())
    summary = daemon.json("/summary", job="tree", since=0)
    assert (summary["source"], summary["method"]) == ("cpu", "polling")
    assert sum(summary["values"]) == pytest.approx(0.1)
    (row,) = daemon.json("/threads")["threads"]
    assert (row["thread"], row["name"], sum(row["values"])) == (None, "root", pytest.approx(0.05))


@pytest.mark.parametrize("codes, code", [
    ((0, -3), None), ((-3, 0), None), ((2, -3), 2), ((-3, 2), 2)])
def test_an_unwatched_tree_outweighs_success_but_not_failure(daemon, codes, code):
    observers = [daemon.connect(wire.hello(key="k", pid=pid, start_ticks=1, observer=True))
                 for pid in (100, 200)]
    for observer in observers:
        observer.flush()
    for observer, each in zip(observers, codes):
        observer.flush(wire.exited(each))
    job = daemon.final_report()["job"]
    assert (job["exit_code"], "unwatched" in job) == (code, code is None)


@pytest.mark.parametrize("pid", [100, 101])
def test_a_tree_that_is_watched_again_is_not_counted_twice(daemon, pid):
    first = daemon.connect(wire.hello("first", pid=100, start_ticks=1, observer=True))
    first.flush(wire.process(101, "child"), wire.about(101, wire.usage(user_ns=10**9)),
                wire.usage(user_ns=10**9), wire.exited(-3))
    second = daemon.connect(wire.hello("second", pid=pid, start_ticks=1, observer=True))
    second.flush(wire.process(101, "child"), wire.about(101, wire.usage(user_ns=3 * 10**9)),
                 wire.usage(user_ns=3 * 10**9))
    reports = [daemon.json("/report", job=job["id"]) for job in daemon.jobs()]
    assert [(report["job"]["name"], report["cpu_s"]) for report in reports] == [
        ("second", 3), ("first", 1)]
    assert {process["state"] for process in reports[0]["processes"]} == {"running"}


@pytest.mark.parametrize("first, second, stopped, jobs", [
    (100, 101, True, 2), (100, 102, True, 2), (101, 100, True, 2), (102, 100, True, 2),
    (102, 100, False, 2), (101, 103, True, 1), (101, 103, False, 1)])
def test_watches_of_instrumented_kin_share_a_job_only_if_no_work_is_in_both(
        daemon, first, second, stopped, jobs):
    def hello(pid, **more):
        parent = {100: 1, 101: 100, 102: 101, 103: 100}[pid]
        return wire.hello(pid=pid, start_ticks=1, parent_pid=parent, parent_start_ticks=1, **more)

    for pid in range(100, 104):
        daemon.connect(hello(pid)).flush()
    below = {100: [101, 102, 103], 101: [102], 102: []}[first]
    daemon.connect(hello(first, observer=True)).flush(
        *(wire.process(pid, "kin") for pid in below), *[wire.exited(-3)] * stopped)
    if stopped:
        daemon.restart()
    daemon.connect(hello(second, observer=True)).flush()
    assert len(daemon.jobs()) == jobs


@pytest.mark.parametrize("observer, frame", [
    (False, wire.process(1, "x")), (False, wire.about(1, wire.exited())),
    (True, wire.process(0, "x")), (True, wire.about(1, wire.event(1))),
    (True, wire.about(1, wire.exited()[:-1])), (True, wire.about(1, b"")),
    (True, wire.frame(wire.Type.NOTICE, b"no message")),
    (False, wire.exited(-3)), (True, wire.exited(-3, 9)), (True, wire.exited(-4)),
], ids=range(10))
def test_bad_frames_are_refused(daemon, observer, frame):
    assert daemon.connect(wire.hello(observer=observer), frame).refusal().code == errno.EPROTO
