"""A step of the daemon's wall clock neither bends the timeline nor ages the history."""

import time

import pytest
from pytest import approx

from tests.e2e import wire
from tests.e2e.harness import total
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
