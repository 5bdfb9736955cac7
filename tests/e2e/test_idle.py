"""A daemon with nothing to do runs no timer, and lets go of what it does not need."""

from tests.e2e import wire
from tests.e2e.harness import wait_for
from tests.e2e.idling import waits_without_timeout


def test_an_idle_daemon_waits_without_a_timeout(daemon):
    pid = daemon.process.pid
    wait_for(lambda: waits_without_timeout(pid))

    puppet = daemon.puppet(MILLIMON_JOB="brief")
    puppet.call("event", 1)
    puppet.flush()
    assert not waits_without_timeout(pid)
    daemon.json("/summary", job="brief", since=-1, wait_ms=100)
    assert puppet.finish() == 0
    client = daemon.connect(wire.hello("hung up"))
    client.flush(wire.exited())
    client.close()
    wait_for(lambda: waits_without_timeout(pid))

    assert daemon.only_process(job="brief")["events"]["count"] == 1  # from the disk, by now
    wait_for(lambda: waits_without_timeout(pid))


def test_resting_changes_no_reply(daemon):
    pid = daemon.process.pid

    def bins(start_ms, end_ms):
        return [daemon.json("/summary", since=start_ms, until=end_ms, bin_ms=bin_ms)["values"]
                for bin_ms in (1, 100)]

    daemon.spawn("particles", "--threads", 2, "--seconds", 0.5).finish()
    wait_for(lambda: daemon.jobs()[0]["end_ms"])
    job = daemon.jobs()[0]
    span = job["start_ms"], job["end_ms"] // 100 * 100
    wait_for(lambda: daemon.json("/summary", since=-1)["next_ms"] >= job["end_ms"])
    before = bins(*span)
    assert sum(before[0]) > 0

    wait_for(lambda: waits_without_timeout(pid))
    assert bins(*span) == before
    assert daemon.jobs() == [job]
