"""What plain `run` and `watch` tell of a job's threads: stalls, stacks, waits and commands."""

import os
import pty
import signal
import struct
import subprocess
import time
from pathlib import Path

import pytest

from tests.e2e import wire
from tests.e2e.command import PROGRAM, document, environment, millimon, prose
from tests.e2e.diagnosing import AILING, AILING_SOURCE, findings, line_of, place, start
from tests.e2e.harness import wait_for
from tests.e2e.observing import live_report, state
from tests.e2e.sampling import needs_sampler

pytestmark = needs_sampler
QUICK = "--stall", 0.3, "--interval", 0.1
LOCKS = {line_of(AILING_SOURCE, f"waits for {other}") for other in ("refine", "write_results")}


def is_stalled(daemon):
    return any(each["kind"] == "stalled" for each in live_report(daemon)["findings"])


def own_lines(capture):
    return {next(frame["line"] for frame in group["frames"] if "runtime" not in frame)
            for group in capture["groups"] if group["state"] == "lock"}


def wait_for_capture(daemon):
    return wait_for(lambda: daemon.jobs() and daemon.json("/stacks")["captures"])[0]


def test_a_deadlock_has_both_lines_and_they_survive_a_kill_of_everything(ordinary):
    process = start(ordinary, *QUICK, AILING, "hang")
    assert own_lines(wait_for_capture(ordinary)) == LOCKS and is_stalled(ordinary)
    kept = ordinary.folder / "kept"
    wait_for(lambda: any(kept.glob("*.json")))
    wait_for(lambda: any(each["at"] for each in document(ordinary, "report", kept)["findings"]))
    pid = ordinary.only_process()["pid"]
    process.kill()
    os.kill(pid, signal.SIGKILL)
    ordinary.final_report()
    ordinary.restart()
    stalled = findings(ordinary)["stalled"]
    assert place(stalled)[1] in LOCKS
    assert all(f"ailing.c:{line}" in stalled["summary"] for line in LOCKS)
    assert own_lines(document(ordinary, "stacks", kept)["captures"][0]) == LOCKS
    assert "write_results at" in prose(ordinary, "report", kept).partition("its threads?")[2]


def test_a_watch_finds_it_too(ordinary):
    yama = Path("/proc/sys/kernel/yama/ptrace_scope")
    if yama.exists() and int(yama.read_text()):
        pytest.skip("Yama lets no watch look into a process")
    target = ordinary.spawn(AILING, "hang")
    ordinary.spawn("millimon", "watch", "--quiet", *QUICK, "--pid", target.pid)
    assert own_lines(wait_for_capture(ordinary)) == LOCKS
    target.kill()


def test_being_told_to_end_takes_the_stacks(ordinary):
    process = start(ordinary, AILING, "hang")
    wait_for(lambda: ordinary.jobs() and ["S", "S"] == [
        state(each["thread"]) for each in ordinary.json("/threads")["states"]])
    process.send_signal(signal.SIGTERM)
    assert process.wait() == 143
    (capture,) = ordinary.json("/stacks")["captures"]
    assert (capture["reason"], own_lines(capture)) == ("signal", LOCKS)


def test_equal_stacks_are_merged_and_a_stall_can_end(ordinary):
    process = start(ordinary, *QUICK, "sh", "-c", "cat | cat | cat; sleep 60")
    capture = wait_for_capture(ordinary)
    assert sorted((each["state"], len(each["threads"])) for each in capture["groups"]) == \
        [("child", 1), ("read", 3)]
    process.write_line("moves")
    process.read_line()
    process.close_input()
    wait_for(lambda: not is_stalled(ordinary))
    time.sleep(0.01)
    process.send_signal(signal.SIGTERM)
    process.wait()
    assert "stalled" not in findings(ordinary)


@pytest.mark.parametrize("script", ["exec sleep 1.5", "sleep 1.5; true", "read -t 1.5 x; true",
                                    "sleep 1.5 | cat"])
def test_a_timed_wait_is_no_stall(ordinary, script):
    assert start(ordinary, *QUICK, "bash", "-c", script).wait() == 0
    assert findings(ordinary) == {} and ordinary.json("/stacks")["captures"] == []


def test_waiting_for_an_alarm_is_no_stall(daemon, faults):
    assert start(daemon, *QUICK, faults, "alarm").wait() == 0
    assert daemon.json("/stacks")["captures"] == []


def test_threads_that_wait_at_one_line_are_told_together(daemon):
    lock, line = wire.call("lock", 1, flags=8), wire.call("step", 4, file="a.c")
    daemon.connect(wire.hello(observer=True)).flush(wire.stall(), *(
        wire.stack([wire.weight(64, 7, tid=tid)], wire.call(outer), line, lock)
        for tid, outer in enumerate(["main", "worker"], 1)))
    assert "2 threads wait for a lock or condition in step (a.c:4)." in \
        daemon.json("/report")["findings"][0]["summary"]


def test_waiting_for_the_terminal_is_no_stall(daemon):
    master, terminal = pty.openpty()
    with subprocess.Popen([PROGRAM, "run", "--quiet", *map(str, QUICK), "head", "-1"],
                          stdin=terminal, stdout=terminal, env=environment(daemon)):
        live_report(daemon)
        time.sleep(1.5)
        stalled = is_stalled(daemon)
        os.write(master, b"\n")
    os.close(master)
    os.close(terminal)
    assert not stalled and daemon.json("/stacks")["captures"] == []


def test_stacks_shows_a_spinning_thread_and_lets_it_go_on(ordinary, faults):
    process = start(ordinary, faults, "spin")
    process.read_line()
    live_report(ordinary)
    assert "no captured stacks" not in (page := prose(ordinary, "stacks"))
    assert "running: thread" in page and "spin() at" in page and "on request" in page
    cpu_s = live_report(ordinary)["cpu_s"] or 0
    wait_for(lambda: (live_report(ordinary)["cpu_s"] or 0) > cpu_s + 0.1)
    os.kill(ordinary.only_process()["pid"], signal.SIGKILL)
    assert process.wait() == 137
    assert prose(ordinary, "stacks") == page


def test_only_the_owner_can_ask_for_stacks(ordinary, faults):
    if os.geteuid() != 0:
        pytest.skip("needs a second user")
    process = start(ordinary, faults, "spin")
    process.read_line()
    job = live_report(ordinary)["job"]["id"]
    stranger = ordinary.launch([PROGRAM, "stacks", job, "--url", ordinary.url],
                               environment(ordinary))
    result = subprocess.run(**stranger | {"user": 61001, "group": 61001, "cwd": "/"}, text=True,
                            capture_output=True)
    assert result.returncode == 1 and "no new capture" in result.stderr
    assert ordinary.json("/stacks")["captures"] == []
    process.send_signal(signal.SIGTERM)
    process.wait()


def test_the_longest_command_is_stored(daemon):
    words = b"\xff" * 2048
    daemon.connect(wire.hello(observer=True, pid=9, start_ticks=1)).flush(
        wire.frame(wire.Type.COMMAND, struct.pack("<QIIQQ", 1, 9, 0, 0, 0) + words))
    daemon.restart()
    assert daemon.only_process()["command"] == ["\ufffd" * 2048]


def test_a_job_without_a_capture_says_so(daemon):
    daemon.connect(wire.hello()).flush()
    assert "no captured stacks" in millimon(daemon, "stacks", status=1).stderr


def test_threads_that_share_a_cpu_are_starved(ordinary):
    cpu = min(os.sched_getaffinity(0))
    script = 'for n in 1 2 3; do timeout 3 sh -c "while :; do :; done" & done; wait'
    assert start(ordinary, "--interval", 0.1, "taskset", "-c", cpu, "sh", "-c", script).wait() == 0
    spent = ordinary.final_report()["time"]
    assert spent["cpu_wait_s"] > 1.7 * (spent["user_s"] + spent["system_s"])
    assert list(findings(ordinary)) == ["cpu_starved"]


@pytest.mark.parametrize("flags", [[], ["--diagnose"]])
@pytest.mark.parametrize("hides", [False, True])
def test_command_lines_are_kept_unless_unwanted_and_never_in_metrics(ordinary, flags, hides):
    words = ["sh", "-c", "sh -c 'read x' inner-secret; true", "outer \x1b[31m<secret>\n", ""]
    process = start(ordinary, *flags, *["--no-command-lines"] * hides, "--interval", 0.05, *words)
    wait_for(lambda: len(live_report(ordinary)["processes"]) == 2)
    assert b"secret" not in ordinary.get("/metrics").body
    assert process.finish() == 0
    commands = [each["command"] for each in ordinary.final_report()["processes"]]
    assert commands == ([None] * 2 if hides else [words, ["sh", "-c", "read x", "inner-secret"]])
    assert "\x1b" not in millimon(ordinary, "report").stdout
    stored = b"".join(path.read_bytes() for path in ordinary.folder.rglob("*") if path.is_file())
    assert (b"secret" in stored) != hides
