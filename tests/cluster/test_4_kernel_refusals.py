"""Diagnosing under settings of the kernel that only a machine of our own may change."""

import json

import pytest

from tests.cluster.node import kinds

SCOPE = "/proc/sys/kernel/yama/ptrace_scope"
# Nobody ever writes to the pipe.
HANG = "mkfifo pipe; exec 3<>pipe; "
OPTIONS = "--quiet --stall 1 --interval 0.3 --output kept"
LOOK = "sleep 8; millimon stacks >stacks.txt 2>&1 || true; "


@pytest.fixture
def yama(node):
    before = node.run(f"cat {SCOPE}")
    yield lambda scope: node.run(f"echo {scope} >{SCOPE}")
    node.run(f"echo {before} >{SCOPE}")


def test_yama_lets_run_look_into_its_own_job(node, user, yama):
    yama(1)
    user.run(f"{HANG} millimon run {OPTIONS} -- cat <&3 & {LOOK} kill $!; wait; true")
    assert kinds(user.report("kept")) == ["stalled"]
    assert "read: thread" in node.read(f"{user.home}/stacks.txt")


@pytest.mark.parametrize("scope, command, words", [
    (1, "cat <&3 & job=$!; millimon watch {} --pid $job &", "only millimon run"),
    (2, "millimon run {} -- cat <&3 & job=$!;", "no ordinary user"),
])
def test_what_yama_refuses_is_told_and_not_loosened(node, user, yama, scope, command, words):
    yama(scope)
    user.run(f"{HANG} {command.format(OPTIONS)} {LOOK} kill $job; wait; true")
    report = user.report("kept")
    assert "Yama" in report["notices"]["stall"] and words in report["notices"]["stacks"]
    assert kinds(report) == ["waiting"] and node.run(f"cat {SCOPE}") == str(scope)
    assert "no new capture" in node.read(f"{user.home}/stacks.txt")


def test_hidepid_keeps_command_lines_out(node, user):
    node.run("mount -o remount,hidepid=2 /proc")
    try:
        user.run("millimon run --quiet --diagnose --output kept -- sh -c 'sleep 1; true' secret")
    finally:
        node.run("mount -o remount,hidepid=0 /proc")
    assert [each["command"] for each in user.report("kept")["processes"]] == [None, None]


def test_a_quota_shows_as_throttling(node, user):
    node.run(f"systemd-run --quiet --wait --uid {user.name} --working-directory {user.home} "
             "--property CPUQuota=30% millimon run --output kept -- ./solver burn=2")
    report = user.report("kept")
    assert report["time"]["throttled_s"] > 2 and "by a quota" in report["findings"][0]["summary"]


def test_the_oom_killer_leaves_the_heap_profile(user):
    user.submit("millimon run --diagnose --output kept -- ./solver hold=40 burn=2 hold=400",
                "--mem 200M").wait()
    assert kinds(user.report("kept"))[0] == "out_of_memory"
    assert json.loads(user.run("millimon hot kept --kind heap --json"))["total"] >= 40 << 20
