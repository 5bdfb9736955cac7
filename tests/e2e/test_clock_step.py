"""A step of the daemon's wall clock neither bends the timeline nor ages the history."""

import time

import pytest
from pytest import approx

from tests.e2e import wire
from tests.e2e.harness import total, wait_for
from tests.e2e.history import DAY_S, Faults, job_names, pretend_reboot


@pytest.fixture
def faults(unstarted):
    return Faults(unstarted)


@pytest.mark.parametrize("step_s", [400 * DAY_S, -400 * DAY_S, -5])
def test_a_step_changes_nothing(faults, daemon, step_s):
    daemon.send_history("earlier", [(wire.MS, wire.MS)] * 100)
    earlier = daemon.json("/report")
    offset_ms = daemon.json("/status")["timeline_offset_ms"]
    puppet = daemon.puppet()
    puppet.call("begin", "outer")
    puppet.flush()

    faults.set(wall_step_s=step_s)
    for end in daemon.kill, daemon.stop:
        puppet.call("span", "step", 5 * wire.MS)
        puppet.flush()
        assert daemon.json("/status")["timeline_offset_ms"] == offset_ms
        end()
        daemon.start()
    puppet.call("end", "outer")
    puppet.flush()
    assert puppet.finish() == 0

    daemon.final_report(job="puppet")
    assert total(daemon.follow("puppet")) == approx(daemon.regions()["outer"]["total_s"], abs=1e-4)
    assert daemon.json("/status")["timeline_offset_ms"] == offset_ms
    assert job_names(daemon) == ["puppet", "earlier"]
    assert daemon.json("/report", job="earlier") == earlier


def test_a_reboot_into_the_past_does_not_turn_the_timeline_back(faults, daemon):
    daemon.connect(wire.hello("before")).flush(wire.exited())
    daemon.stop()
    pretend_reboot(daemon)
    faults.set(wall_step_s=-400 * DAY_S)
    daemon.start().connect(wire.hello("after")).flush()
    after, before = daemon.jobs()
    assert after["start_ms"] >= before["end_ms"]


def test_a_reboot_takes_up_the_wall_clock_again(faults, daemon):
    daemon.connect(wire.hello("before")).flush(wire.exited())
    daemon.stop()
    pretend_reboot(daemon)
    faults.set(wall_step_s=10 * DAY_S)
    now_s = daemon.start().json("/status")["now_ms"] / 1000
    assert now_s == approx(time.time() + 10 * DAY_S, abs=60)
    assert job_names(daemon) == ["before"]


def run_job(daemon, name, key=""):
    """Of 100 ms, all busy. Returns by how many seconds its date is off."""
    start_ms = wire.now_ms() - 100
    daemon.connect(wire.hello(name, key=key, start_ns=start_ms * wire.MS)).flush(
        wire.busy(start_ms, [(wire.MS, wire.MS)] * 100),
        wire.exited(time_ns=(start_ms + 100) * wire.MS))
    report = daemon.json("/report", job=name)
    assert report["wall_s"] == 0.1 and "clock" not in report["notices"]
    return report["job"]["start_ms"] / 1000 - time.time()


def reboot(daemon):
    daemon.stop()
    pretend_reboot(daemon)
    daemon.start()


def after_retention(daemon):
    """Has a job expire that is older than any clock here was wrong, and returns the others."""
    long_ago_ns = (wire.now_ms() - 390 * DAY_S * 1000) * wire.MS
    daemon.connect(wire.hello("ancient", start_ns=long_ago_ns)).flush(
        wire.exited(time_ns=long_ago_ns))
    daemon.restart()
    wait_for(lambda: "ancient" not in job_names(daemon))
    return job_names(daemon)


@pytest.mark.parametrize("wrong_s", [-100 * DAY_S, 100 * DAY_S, -600, 600])
def test_a_clock_that_is_wrong_at_the_start_and_then_corrected(faults, unstarted, wrong_s):
    faults.set(wall_step_s=wrong_s)
    daemon = unstarted.start()
    assert run_job(daemon, "misdated", key="k") == approx(wrong_s, abs=30)
    faults.set()
    assert run_job(daemon, "right", key="k") == approx(0, abs=30)
    assert daemon.json("/report", job="misdated")["wall_s"] == 0.1
    assert b'job_name="misdated"' not in daemon.get("/metrics").body
    since = daemon.json("/report", job="right")["job"]["start_ms"]
    for _ in range(2):
        wait_for(lambda: sum(filter(None, daemon.json("/summary", since=since - 1000)["values"]))
                 == approx(0.1))
        reboot(daemon)
    assert after_retention(daemon) == ["right", "misdated"]


@pytest.mark.parametrize("is_corrected_by_a_reboot", [False, True])
def test_a_reboot_into_the_future_expires_nothing(faults, daemon, is_corrected_by_a_reboot):
    run_job(daemon, "before")
    faults.set(wall_step_s=100 * DAY_S)
    reboot(daemon)
    assert after_retention(daemon) == ["before"]
    faults.set()
    if is_corrected_by_a_reboot:
        reboot(daemon)
    assert run_job(daemon, "after") == approx(0, abs=30)
    assert after_retention(daemon) == ["after", "before"]


def test_a_job_that_starts_beside_another_says_that_its_dates_are_off(faults, daemon):
    daemon.connect(wire.hello("first")).flush()
    faults.set(wall_step_s=100 * DAY_S)
    daemon.connect(wire.hello("second")).flush()
    assert "100 days behind" in daemon.json("/report", job="second")["notices"]["clock"]
    assert daemon.json("/report", job="first")["wall_s"] < 60
