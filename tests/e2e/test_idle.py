"""A daemon with nothing to do runs no timer."""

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
