"""How the daemon tells that a process lives, where a pidfd is missing or says too little."""

import os
import shlex
import signal
import sys
from pathlib import Path

import pytest

from tests.e2e.harness import BUILD, ROOT, wait_for
from tests.e2e.history import Faults, all_events
from tests.e2e.observing import WORKLOAD, in_namespace, run

OLD_KERNEL = [BUILD / "bin" / "old_kernel"]
HIDDEN = {"FAULTS_HIDE_PROC": "1"}
KERNELS = {
    "this": ([], {}),
    "6.1": ([], {"FAULTS_NO_PIDFS": "1"}),
    "6.1 hidden": ([], {"FAULTS_NO_PIDFS": "1"} | HIDDEN),
    "4.18": (OLD_KERNEL, {}),
    "4.18 hidden": (OLD_KERNEL, HIDDEN),
    "seccomp": ([WORKLOAD, "without-pidfd"], {}),
}
without_pidfd = pytest.mark.parametrize("kernel", ["4.18", "4.18 hidden", "seccomp"])


@pytest.fixture
def prepared(unstarted, kernel):
    """A daemon that will start as if on that kernel."""
    wrapper, env = KERNELS[kernel]
    Faults(unstarted)
    unstarted.env |= env
    unstarted.program = script = unstarted.folder / "millimond"
    command = shlex.join(map(str, [*wrapper, BUILD / "bin" / "millimond"]))
    script.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    script.chmod(0o700)
    return unstarted


def outlast(daemon, milliseconds):
    """Waits until the daemon has scanned its clients that far from now."""
    since = daemon.json("/status")["now_ms"] + milliseconds
    wait_for(lambda: daemon.json("/summary", job=1, since=since)["values"] or not runs(daemon))


def runs(daemon):
    return [job["state"] for job in daemon.jobs()] == ["running"]


def begin(daemon):
    puppet = daemon.puppet()
    puppet.call("begin", "outer")
    puppet.call("event", 1)
    puppet.flush()
    return puppet


def speak(daemon, source):
    """A client without the library. It prints a line, and ends with its input."""
    program = daemon.spawn(sys.executable, "-c", f"""
import os, sys
from tests.e2e import wire
client = wire.Client(os.environ["MILLIMON_SOCKET"])
client.flush(wire.hello(), wire.busy(wire.now_ms(), [(0, 1)]))
{source}
print(flush=True)
sys.stdin.read()
""", PYTHONPATH=str(ROOT))
    program.read_line()
    return program


@without_pidfd
def test_an_exit_is_told_before_the_parent_waits(prepared):
    begin(prepared.start()).write_line("exit 3")
    job = prepared.final_report()["job"]
    assert (job["state"], job["exit_code"]) == ("finished", 3)


@without_pidfd
def test_a_kill_is_told(prepared, kernel):
    puppet = begin(prepared.start())
    os.kill(puppet.pid, signal.SIGKILL)
    if "hidden" in kernel:  # only /proc shows a zombie
        puppet.wait()
    (process,) = prepared.final_report()["processes"]
    assert (process["state"], process["open_regions"][0]["stack"]) == ("vanished", ["outer"])


@without_pidfd
def test_an_exec_is_no_death_however_long_the_new_program_is_silent(prepared):
    puppet = begin(prepared.start())
    puppet.call("exec")
    outlast(prepared, 1500)
    assert runs(prepared)
    puppet.call("event", 2)
    assert puppet.finish() == 0
    wait_for(lambda: prepared.get("/events/2").status == 200)
    assert prepared.final_report()["job"]["exit_code"] == 0 and len(prepared.jobs()) == 1
    assert [event["event"] for event in all_events(prepared)] == [1, 2]


@without_pidfd
def test_a_child_that_holds_the_socket_hides_no_death(prepared):
    program = speak(prepared.start(), "if not os.fork(): sys.stdin.read(); os._exit(0)")
    outlast(prepared, 600)
    assert runs(prepared)
    program.kill()
    assert prepared.final_report()["job"]["state"] == "vanished"


@without_pidfd
def test_a_run_that_is_killed_is_told(prepared):
    process = run(prepared.start(), "cat")
    wait_for(prepared.jobs)
    process.kill()
    assert prepared.final_report()["job"]["state"] == "vanished"


@without_pidfd
def test_a_death_during_a_restart_is_told(prepared):
    puppet = begin(prepared.start())
    prepared.kill()
    puppet.kill()
    assert prepared.start().final_report()["job"]["state"] == "vanished"


@pytest.mark.parametrize("kernel", ["4.18", "6.1 hidden", "4.18 hidden"])
def test_a_process_that_is_stopped_during_a_restart_is_waited_for(prepared):
    puppet = begin(prepared.start())
    prepared.kill()
    puppet.call("spin", 20 * 10**6)
    with puppet.paused():
        outlast(prepared.start(), 5500)
        assert runs(prepared)
    puppet.call("event", 2)
    puppet.flush()
    assert puppet.finish() == 0
    assert prepared.final_report()["job"]["exit_code"] == 0 and len(prepared.jobs()) == 1


OLDER = "import time\nwhile time.process_time() < 0.2: pass\nprint(flush=True)\n"
STRANGERS = {
    "young": ["/bin/sh", "-c", "echo; exec cat"],
    "asleep": [sys.executable, "-c", OLDER + "input()"],
    "awake": [sys.executable, "-c", OLDER + "while True: time.sleep(0.05)"],
}


@pytest.mark.parametrize("kernel, stranger", [
    ("this", "asleep"), ("6.1", "asleep"), ("4.18", "asleep"), ("6.1 hidden", "young"),
    ("6.1 hidden", "awake"), ("4.18 hidden", "young"), ("4.18 hidden", "awake")])
def test_a_pid_that_is_used_again_keeps_no_job_running(prepared, stranger):
    output = prepared.folder / "output"

    def start_beside(*program):
        """In each new namespace the daemon is pid 1, and the program pid 2."""
        output.write_text("")
        script = f"""exec 3<&0; "$@" <&3 >{output} &
                     until [ -s {output} ]; do sleep 0.02; done; exec "$0" --listen 127.0.0.1:0"""
        both = prepared.spawn(*in_namespace(), "sh", "-c", script, prepared.program, *program,
                              **prepared.env)
        both.may_print_errors = True
        prepared.port = int(both.read_line().rpartition(":")[2])
        return both

    def call(*lines):
        count = output.read_text().count("\n") + len(lines)
        first.write_line("\n".join(lines))
        wait_for(lambda: output.read_text().count("\n") == count)

    first = start_beside(BUILD / "bin" / "puppet")
    call("begin x61", f"spin {60 * 10**6}", "flush 10000")
    outlast(prepared, 400)
    call("event 1", "flush 10000")
    assert prepared.only_process()["pid"] == 2
    os.kill(int(Path(f"/proc/{first.pid}/task/{first.pid}/children").read_text()), signal.SIGKILL)
    first.wait()
    start_beside(*STRANGERS[stranger])
    assert prepared.final_report()["job"]["state"] == "vanished"
