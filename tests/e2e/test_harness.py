"""The harness must not be the cause of a failure."""

import resource

from tests.e2e.command import document
from tests.e2e.harness import BUILD
from tests.e2e.observing import run


def test_a_child_inherits_its_limits_and_is_then_left_alone(unstarted):
    shell = unstarted.spawn("/bin/sh", "-c", "ulimit -c; read end")
    assert shell.read_line() == "0"
    assert resource.prlimit(shell.pid, resource.RLIMIT_CORE) == resource.getrlimit(
        resource.RLIMIT_CORE)


def test_an_ordinary_user_has_no_privileges_and_can_use_the_build(ordinary):
    script = f"id -u; grep CapEff /proc/self/status; echo event 1 | {BUILD}/bin/puppet"
    job = run(ordinary, "sh", "-c", script)
    assert int(job.read_line()) == ordinary.uid != 0
    assert int(job.read_line().split()[1], 16) == 0
    assert job.wait() == 0
    report = document(ordinary, "report")
    assert "puppet" in [process["name"] for process in report["processes"]]
    assert ordinary.has_perf or "refuses" in report["notices"]["cpu"]
    assert ordinary.socket.stat().st_uid == ordinary.uid
