"""One cut ends two jobs: one that reports to the service, and one that started its own daemon."""

import types

import pytest

from tests.cluster.machine import wait_for
from tests.cluster.node import count_events

SCRIPT = "millimon run --output kept -- ./solver events hold=40 burn=1 pause=forever"


@pytest.fixture(scope="module")
def cut(node):
    alone, served = node.new_user(), node.new_user()
    # On another port, since the service is still to come.
    alone.submit(f"MILLIMON_LISTEN=127.0.0.1:0 {SCRIPT}")
    alone.wait_at("forever")
    node.service.enable()
    # An operator's changes would long have reached the disk. The second job's data must by itself.
    node.run("sync")
    served.submit(SCRIPT)
    events = wait_for(lambda: node.service.events(served))
    (job,) = node.service.jobs(served)
    commits = node.service.get("/status")["store"]["commits"]
    # One commit may have begun before these events arrived.
    wait_for(lambda: node.service.get("/status")["store"]["commits"] >= commits + 2)

    node.cut_power()
    node.boot()

    yield types.SimpleNamespace(alone=alone, served=served, job=job, events=events)
    alone.leave()
    served.leave()
    node.service.disable()


def test_service_has_the_job_and_names_the_reboot(node, cut):
    report = node.service.final_report(cut.served)
    assert (report["job"]["id"], report["job"]["state"]) == (cut.job["id"], "vanished")
    assert count_events(report) >= cut.events
    assert report["peak"]["rss_kb"] > 40 * 1024
    cut.served.wait_for_word("reboot")


def test_kept_report_names_the_reboot(cut):
    assert cut.alone.report("kept")["peak"]["rss_kb"] > 40 * 1024
    cut.alone.wait_for_word("reboot", "./kept")


def test_node_records_again(node, cut, user):
    job = user.submit("millimon run -- true")

    assert job.wait() == "COMPLETED"
    assert node.service.final_report(user)["job"]["id"] > cut.job["id"]
    assert node.service.get("/status")["store"]["ok"]
