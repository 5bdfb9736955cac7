"""Without the service, a user's daemon belongs to whichever login or job started it."""

from tests.cluster.machine import wait_for
from tests.cluster.node import assert_right

SCRIPT = "millimon run --quiet --output kept -- ./solver"


def daemon_cgroup(node, user):
    """Of the user's one daemon."""
    return node.run(f"cat /proc/$(pgrep --exact --uid {user.name} millimond)/cgroup")


def test_job_starts_after_logout(node, user):
    runtime = f"/run/user/{user.run('id -u')}"
    job = user.submit(f'echo "inherited $XDG_RUNTIME_DIR"\n{SCRIPT}', "--hold", login=True)
    wait_for(lambda: node.attempt(f"test -e {runtime}").status == 1)

    user.run(f"scontrol release {job.id}")

    assert job.wait() == "COMPLETED"
    assert f"inherited {runtime}\n" in job.output()
    assert_right(user.report("kept"), job.used())


def test_job_beside_the_daemon_of_a_login(node, user):
    """The job has no XDG_RUNTIME_DIR, so the two have different sockets and one state folder."""
    user.run("millimon run -- true", login=True)
    assert "/session-" in daemon_cgroup(node, user)

    job = user.submit(SCRIPT)

    assert job.wait() == "COMPLETED"
    assert_right(user.report("kept"), job.used())


def test_overlapping_job_outlives_the_daemon(node, user):
    first = user.submit("millimon run -- ./solver pause=first")
    user.wait_at("first")
    second = user.submit(f"{SCRIPT} hold=20 burn=1 pause=second hold=60 burn=2")
    user.wait_at("second")
    assert f"/job_{first.id}/" in daemon_cgroup(node, user)

    user.resume("first")
    assert first.wait() == "COMPLETED"
    user.resume("second")

    assert second.wait() == "COMPLETED"
    assert_right(user.report("kept"), second.used())
