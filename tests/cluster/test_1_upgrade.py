"""This comes first, so that in a whole run the other scenarios meet an upgraded node."""

import pytest

from tests.cluster.machine import wait_for
from tests.cluster.node import assert_right


@pytest.fixture
def node(booted):
    booted.purge()
    booted.install("released.deb")
    booted.service.enable()
    yield booted
    booted.service.disable()


def test_upgrade_under_a_live_job(node, user):
    service = node.service
    node.run("echo MILLIMON_RETAIN_DAYS=7 >>/etc/millimon/millimon.env")
    job = user.submit("""
        MILLIMON_JOB_KEY=past millimon run -- sh -c 'exit 3'
        millimon run --output kept -- ./solver events hold=40 burn=1 pause=upgrade burn=1
    """)
    wait_for(lambda: service.events(user))
    past, live = service.jobs(user)
    old_pid = service.show("MainPID")

    node.install("new.deb")

    pid = service.show("MainPID")
    assert pid != old_pid
    assert node.run(f"readlink /proc/{pid}/exe") == "/usr/bin/millimond"
    assert service.get("/status")["store"]["retain_days"] == 7
    user.resume("upgrade")
    assert job.wait() == "COMPLETED"
    assert_right(service.final_report(user), job.used())
    assert_right(user.report("kept"), job.used())
    assert [(each["id"], each["exit_code"]) for each in service.jobs(user)] == [
        (past["id"], 3), (live["id"], 0)]
