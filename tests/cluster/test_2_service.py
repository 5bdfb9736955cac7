"""The system's service, under systemd as PID 1."""

import json
import re
import shlex
import urllib.parse

import pytest

from tests.cluster.machine import wait_for
from tests.cluster.node import assert_right

PORT = "127.0.0.1:6455"


@pytest.fixture
def reconfigured(service):
    """For a scenario that changes the settings."""
    yield
    assert service.restart().status == 0


def test_sandbox(node, service, user):
    pid = service.show("MainPID")
    status = dict(line.split(":\t") for line in node.read(f"/proc/{pid}/status").splitlines())
    assert "0" not in status["Uid"].split()
    assert (int(status["CapBnd"], 16), status["NoNewPrivs"], status["Seccomp"]) == (0, "1", "2")
    # Even root can do no more than this among the daemon's mounts.
    assert node.attempt(f"test -e /proc/{pid}/root{user.home}").status == 1
    assert "Read-only" in node.attempt(f"touch /proc/{pid}/root/etc/new").errors
    assert "Permission denied" in user.attempt("ls /var/lib/millimon/").errors

    user.run("millimon run -- true; millimon doctor")
    assert service.final_report(user)["job"]["exit_code"] == 0


def test_killed_service_is_restarted_and_loses_nothing(node, service, user):
    job = user.submit("millimon run -- ./solver events hold=40 burn=0.5 pause=kill burn=0.5")
    wait_for(lambda: service.events(user))
    (before,) = service.jobs(user)

    node.run(f"kill -KILL {service.show('MainPID')}")

    events = service.events(user)  # the request waits in the socket that systemd holds
    assert service.show("NRestarts") == "1"
    wait_for(lambda: service.events(user) > events)
    user.resume("kill")
    assert job.wait() == "COMPLETED"
    assert_right(service.final_report(user), job.used())
    assert [after["id"] for after in service.jobs(user)] == [before["id"]]


def test_two_users_with_one_key_stay_apart(service, new_user):
    small, large = new_user(), new_user()
    script = "MILLIMON_JOB_KEY=same millimon run --output kept -- ./solver hold={} pause=both"
    jobs = small.submit(script.format(30)), large.submit(script.format(60))
    for job in jobs:
        job.user.wait_at("both")
    for job in jobs:
        job.user.resume("both")

    for job in jobs:
        assert job.wait() == "COMPLETED"
        assert_right(job.user.report("kept"), job.used())
        newest = json.loads(job.user.run("millimon report --json"))
        assert newest["job"]["user"] == job.user.name
        assert_right(newest, job.used())


@pytest.fixture
def busy_port(node, service, reconfigured):
    node.run(f"""systemctl stop millimon.service
                 systemd-run --unit other --socket-property ListenStream={PORT} true""")
    yield
    node.run("systemctl stop other.socket")


def test_busy_port_stops_no_recording(service, busy_port, user):
    assert service.restart().status == 0

    job = user.submit("millimon run -- ./solver")

    assert job.wait() == "COMPLETED"
    assert_right(service.final_report(user), job.used())
    assert (service.show("ActiveState"), service.show("NRestarts")) == ("active", "0")


def test_service_that_cannot_start_while_systemd_holds_its_socket(
        node, service, reconfigured, user):
    assert service.restart(MILLIMON_TOKEN_FILE="/missing").status != 0
    node.run(f"systemctl is-active millimon.socket; test -S {service.SOCKET}")

    doctor = user.attempt("millimon doctor")
    job = user.submit("millimon run --quiet --output kept -- ./solver")

    assert job.wait() == "COMPLETED"
    assert_right(user.report("kept"), job.used())
    assert doctor.status == 1
    assert not re.search(r"kill( -\w+)? 1\b", " ".join(doctor.output.split()))


def test_token_and_each_users_url(node, service, reconfigured, new_user):
    node.run("umask 077; echo the-operators-secret >/etc/millimon/token")
    restart = service.restart(MILLIMON_TOKEN_FILE="/run/credentials/millimon.service/token")
    assert restart.status == 0
    first, second, stranger = new_user(), new_user(), new_user()
    jobs = [user.submit("millimon run -- true") for user in (first, second)]
    for job in jobs:
        assert job.wait() == "COMPLETED"
        assert "token=" not in job.output()

    def owners(query):
        """A stranger asks, as through a tunnel, so only the address can say whose jobs to show."""
        reply = stranger.run(f"curl -sS --fail {shlex.quote(f'{PORT}/jobs?{query}')}")
        return {job["user"] for job in json.loads(reply)["jobs"]}

    assert "401" in stranger.attempt(f"curl -sS --fail {PORT}/jobs").errors
    assert owners("token=the-operators-secret") >= {first.name, second.name}
    for user in first, second:
        address = urllib.parse.urlsplit(user.run("millimon url"))
        assert address.netloc == PORT
        assert owners(address.query) == {user.name}
