"""A job outlives the daemon that first heard of it."""

import time

import pytest
from pytest import approx

from tests.e2e import wire
from tests.e2e.harness import total, wait_for
from tests.e2e.history import STEP, all_events, pretend_reboot

both_ways = pytest.mark.parametrize("end", ["stop", "kill"])


@both_ways
def test_a_program_stays_the_same_job(daemon, end):
    puppet = daemon.puppet()
    puppet.call("begin", "outer")
    for part in range(3):
        puppet.call("phase", f"part {part}")
        puppet.call("record_range", part * 1000, part * 1000 + 400)
        puppet.flush()
        puppet.call("span", "step", wire.MS)
        puppet.call("record_range", part * 1000 + 400, part * 1000 + 700)
        getattr(daemon, end)()
        puppet.call("span", "step", wire.MS)
        puppet.call("record_range", part * 1000 + 700, part * 1000 + 1000)
        daemon.start()
    puppet.call("end", "outer")
    puppet.flush()
    assert puppet.finish() == 0

    report = daemon.final_report()
    assert [(job["id"], job["state"]) for job in daemon.jobs()] == [(1, "finished")]
    (process,) = report["processes"]
    assert [(p["name"], p["count"]) for p in process["phases"]] == [
        (f"part {part}", 1) for part in range(3)]
    assert [event["event"] for event in all_events(daemon)] == list(range(3000))
    regions = daemon.regions()
    assert (regions["outer"]["count"], regions["step"]["count"]) == (1, 6)
    assert total(daemon.follow(1)) == approx(regions["outer"]["total_s"], abs=1e-4)


def test_a_stretch_that_lost_its_detail_keeps_its_sum(daemon):
    puppet = daemon.puppet()
    puppet.call("span", "step", 0)
    puppet.flush()
    daemon.kill()
    # A board has room for 2048 milliseconds in which its thread began or ended a region.
    for _ in range(1200):
        puppet.call("span", "step", wire.MS)
        time.sleep(0.001)
    daemon.start()
    puppet.flush()
    assert puppet.finish() == 0
    daemon.final_report()
    step = daemon.regions()["step"]
    assert step["count"] == 1201 and daemon.counter("boards_overrun") > 0
    assert total(daemon.follow(1)) == approx(step["total_s"], abs=1e-4)


@both_ways
def test_a_process_that_dies_meanwhile_ends_where_its_data_does(daemon, end):
    puppet = daemon.puppet()
    puppet.call("begin", "open")
    puppet.call("event", 5)
    puppet.flush()
    getattr(daemon, end)()
    puppet.kill()
    died_ms = wire.now_ms()
    daemon.start()
    report = daemon.final_report()
    assert report["job"]["state"] == "vanished"
    assert report["job"]["end_ms"] <= died_ms + daemon.json("/status")["timeline_offset_ms"] + 1
    (process,) = report["processes"]
    assert (process["events"]["last"], process["open_regions"][0]["stack"]) == (5, ["open"])


def test_a_flush_stores_the_bins_of_what_it_follows(daemon):
    puppet = daemon.puppet()
    puppet.call("span", "step", 5 * wire.MS)
    puppet.call("spin", wire.MS)
    puppet.flush()
    daemon.kill()
    puppet.kill()
    daemon.start().final_report()
    assert total(daemon.follow(1)) == approx(daemon.regions()["step"]["total_s"], abs=1e-4)


def test_a_flush_that_is_read_after_its_senders_death_adds_no_time(daemon):
    puppet = daemon.puppet()
    puppet.call("begin", "open")
    puppet.flush()
    with daemon.process.paused():
        assert puppet.call("flush", 20).result < 0
        puppet.kill()
        died_ms = wire.now_ms()
        wait_for(lambda: wire.now_ms() > died_ms + 300)
    end_ms = daemon.final_report()["job"]["end_ms"]
    assert end_ms <= died_ms + daemon.json("/status")["timeline_offset_ms"] + 1


def test_a_process_that_is_stopped_meanwhile_carries_on(daemon):
    puppet = daemon.puppet()
    puppet.call("begin", "outer")
    puppet.flush()
    puppet.call("event", 1)
    with puppet.paused():
        daemon.kill()
        daemon.start()
        # Bins are served again only when the daemon has stopped waiting for the process.
        now_ms = daemon.json("/status")["now_ms"]
        wait_for(lambda: daemon.json("/summary", job=1, since=now_ms)["values"])
        assert [job["state"] for job in daemon.jobs()] == ["running"]
    puppet.call("end", "outer")
    puppet.call("event", 2)
    puppet.flush()
    assert puppet.finish() == 0
    assert daemon.final_report()["job"]["state"] == "finished" and len(daemon.jobs()) == 1
    assert [event["event"] for event in all_events(daemon)] == [1, 2]
    assert total(daemon.follow(1)) == approx(daemon.regions()["outer"]["total_s"], abs=1e-4)


def test_no_process_survives_a_reboot(daemon):
    daemon.connect(wire.hello()).flush(wire.event(1))  # its pid, this test's, stays in use
    daemon.kill()
    pretend_reboot(daemon)
    assert daemon.start().final_report()["job"]["state"] == "vanished"
    assert len(all_events(daemon)) == 1


def test_stopping_stores_what_nobody_flushed(daemon):
    client = daemon.connect(wire.hello(), STEP)
    client.flush()
    client.send(wire.span(1, wire.MS, count=3), wire.event(9))
    daemon.restart()
    assert (daemon.regions()["step"]["count"], len(all_events(daemon))) == (3, 1)


@pytest.mark.parametrize("bystanders", [0, 40])
def test_the_sum_of_all_jobs_counts_nothing_twice(daemon, bystanders):
    for _ in range(bystanders):
        daemon.connect(wire.hello()).flush()
    start_ms = wire.now_ms() - 5000
    opening = wire.hello("busy", stream=b"b" * 16, start_ns=start_ms * wire.MS)
    work = wire.numbered(wire.busy(start_ms, [(wire.MS, wire.MS)] * 100))
    client = daemon.connect(opening)
    client.flush()
    client.flush()  # finds nothing to store, and must not leave the job urgent
    client.send(work)
    wait_for(lambda: any(daemon.json("/summary", job="busy", since=0)["values"]))
    daemon.connect(wire.hello("other")).flush()
    daemon.kill()

    daemon.start().connect(opening, wire.resume(0, 0)).flush(work)
    for query in {"job": "busy"}, {}:
        assert total([daemon.json("/summary", since=0, bin_ms=100, **query)]) == approx(0.1)


@pytest.mark.parametrize("is_root", [False, True])
def test_a_programs_last_words_count_though_its_observer_is_ahead_in_the_queue(daemon, is_root):
    pid = 4001 if is_root else 4002
    observer = wire.hello("job", stream=b"o" * 16, pid=4001, start_ticks=1, observer=True)
    program = wire.hello("job", stream=b"p" * 16, family=b"o" * 16, pid=pid, start_ticks=1)
    daemon.connect(observer, wire.process(pid, "program")).flush()
    daemon.connect(program, wire.event(1)).flush()
    daemon.restart()
    with daemon.process.paused():
        first = daemon.connect(observer, wire.about(pid, wire.exited()), wire.exited())
        daemon.connect(program, wire.event(2))
    first.flush()
    assert [each["events"]["count"] for each in daemon.final_report()["processes"]][-1] == 2
