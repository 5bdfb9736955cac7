"""A failing disk delays history. Live data is still served, and nothing false is acknowledged."""

import errno
import resource
import signal

import pytest

from tests.e2e import wire
from tests.e2e.harness import wait_for
from tests.e2e.history import (
    Faults, all_events, assert_intact, job_names, refusal, wait_until_out_of_memory)


@pytest.fixture
def faults(unstarted):
    return Faults(unstarted)


def wait_for_failure(daemon):
    wait_for(lambda: not daemon.json("/status")["store"]["ok"])
    return daemon.json("/status")["store"]["error"]


@pytest.mark.parametrize("fault, cause", [
    ({"write": errno.ENOSPC}, "full"),
    ({"write": errno.EIO}, "I/O error"),
    ({"sync": errno.EIO}, "I/O error"),
])
def test_nothing_is_lost_once_the_disk_recovers(faults, daemon, fault, cause):
    puppet = daemon.puppet()
    puppet.call("record_range", 0, 2000)
    puppet.flush()

    faults.set(**fault)
    puppet.call("record_range", 2000, 4000)
    puppet.call("span", "step", 0)
    assert puppet.call("flush", 50).result < 0
    assert cause in wait_for_failure(daemon)
    daemon.connect(wire.hello("brief"), wire.event(7), wire.exited())
    assert daemon.final_report(job="brief")["processes"][0]["events"]["last"] == 7
    puppet.call("record_range", 4000, 6000)
    assert puppet.call("flush", 50).result < 0
    wait_for(lambda: len(all_events(daemon, job="puppet")) == 6000)
    assert daemon.json("/summary", job="puppet", wait_ms=5000)["values"]
    assert job_names(daemon) == ["brief", "puppet"] and daemon.counter("store_errors") > 0

    faults.set()
    puppet.flush()
    assert daemon.json("/status")["store"]["ok"]
    assert daemon.process.errors().count("cannot write") == 1
    daemon.kill()
    puppet.kill()
    assert_intact(daemon)
    daemon.start()
    assert [event["event"] for event in all_events(daemon, job="puppet")] == list(range(6000))
    assert daemon.regions(job="puppet")["step"]["count"] == 1
    assert len(all_events(daemon, job="brief")) == 1


def test_the_limit_on_events_holds_meanwhile(faults, daemon):
    """Though the oldest have to be read before they can be thinned."""
    def events(first):
        return (wire.event(first + n, rss_kb=n) for n in range(20_000))

    greeting = wire.hello("job")
    daemon.connect(greeting).flush(*events(0))
    daemon.restart("--max-events", 20_000)
    faults.set(write=errno.ENOSPC)
    client = daemon.connect(greeting)
    wait_for_failure(daemon)
    client.send(*events(20_000))
    wait_for(lambda: daemon.counter("events_thinned") > 19_000)
    faults.set()
    client.flush()


def test_a_file_size_limit_is_an_error_and_not_the_end(daemon):
    client = daemon.connect(wire.hello())
    client.flush()
    limits = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (4096, limits[1]))
    client.send(wire.event(1))
    wait_for_failure(daemon)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, limits)
    client.flush()
    daemon.kill()
    assert len(all_events(daemon.start())) == 1


def test_stopping_on_a_full_disk_fails_and_the_program_resends(faults, unstarted):
    first = unstarted.spawn("millimond", "--listen", "127.0.0.1:0", **unstarted.env)
    first.may_print_errors = True
    first.read_line()
    puppet = unstarted.puppet()
    puppet.call("event", 1)
    puppet.flush()
    faults.set(write=errno.ENOSPC)
    puppet.call("event", 2)
    first.send_signal(signal.SIGTERM)
    assert first.wait() == 1 and "full" in first.errors()

    faults.set()
    daemon = unstarted.start()
    puppet.flush()
    assert [event["event"] for event in all_events(daemon)] == [1, 2]


def test_jobs_that_are_read_meanwhile_leave_memory_again(faults, daemon):
    daemon.connect(wire.hello("stored")).flush(wire.event(1), wire.exited())
    daemon.restart()
    faults.set(write=errno.ENOSPC)
    daemon.connect(wire.hello("unstored"), wire.event(1), wire.exited())
    assert len(all_events(daemon, job="stored")) == 1
    wait_for_failure(daemon)
    wait_until_out_of_memory(daemon, 1)
    assert len(all_events(daemon, job="unstored")) == 1
    faults.set()


def test_failing_reads_spare_live_jobs(faults, daemon):
    daemon.connect(wire.hello("stored")).flush(*map(wire.event, range(3000)), wire.exited())
    daemon.restart()
    daemon.connect(wire.hello("live")).flush(wire.event(1))
    faults.set(read=errno.EIO)
    # SQLite may still have some pages in its cache.
    assert daemon.get("/events", job="stored").status in (200, 503)
    assert len(all_events(daemon, job="live")) == 1 and "live" in job_names(daemon)
    faults.set()
    assert len(all_events(daemon, job="stored")) == 3000


def test_a_full_disk_at_the_start_is_not_blamed_on_the_history(faults, daemon):
    daemon.connect(wire.hello("stored")).flush(wire.exited())
    daemon.stop()
    faults.set(write=errno.ENOSPC)
    message = refusal(daemon)
    assert "history.db" in message and "move it away" not in message
    faults.set()
    assert job_names(daemon.start()) == ["stored"]
