"""The harness must not be the cause of a failure."""

import resource


def test_a_child_inherits_its_limits_and_is_then_left_alone(unstarted):
    shell = unstarted.spawn("/bin/sh", "-c", "ulimit -c; read end")
    assert shell.read_line() == "0"
    assert resource.prlimit(shell.pid, resource.RLIMIT_CORE) == resource.getrlimit(
        resource.RLIMIT_CORE)
