"""A command behaves under `millimon run` as it does alone."""

import os
import signal
import subprocess

import pytest

from tests.e2e.harness import BUILD, TIMEOUT_S, wait_for
from tests.e2e.observing import MILLIMON, run


def shell(daemon, script, **options):
    """`$RUN` in the script is `millimon run`."""
    return subprocess.run(["bash", "-c", script], env=daemon.environment(RUN=f"{MILLIMON} run"),
                          capture_output=True, timeout=TIMEOUT_S, **options)


@pytest.mark.parametrize("command, status, ending", [
    ("sh -c 'exit 3'", 3, ("finished", 3, None)),
    ("sh -c 'kill -KILL $$'", 137, ("killed", None, 9)),
    ("/nonexistent", 127, ("finished", 127, None)),
    ("/dev/null", 126, ("finished", 126, None)),
])
def test_the_status_is_the_commands(daemon, command, status, ending):
    assert shell(daemon, f"$RUN -- {command}").returncode == status
    job = daemon.final_report()["job"]
    assert (job["state"], job["exit_code"], job["signal"]) == ending


def test_streams_pass_and_only_standard_error_gains_lines(daemon):
    result = shell(daemon, "$RUN --name $'\\e[2J' cat", input=b"\0\xff")
    assert result.stdout == b"\0\xff"
    assert daemon.url.encode() in result.stderr.splitlines()[0]
    assert b"exit 0" in result.stderr and b"\x1b" not in result.stderr
    assert b"\x1b" not in shell(daemon, "$RUN $'\\e[2J'").stderr


@pytest.mark.parametrize("probe", ["grep -E '^Sig(Blk|Ign)' /proc/self/status",
                                   "ls /proc/self/fd", "grep files /proc/self/limits"])
def test_the_command_inherits_what_it_would_have(daemon, probe):
    setup = "ulimit -Sn 200; exec 7</dev/null <&- 2>&-; env --ignore-signal=CHLD,HUP " \
            "--block-signal=USR1"
    alone, under = (shell(daemon, f"{setup} {prefix} {probe}") for prefix in ("", "$RUN"))
    assert (under.returncode, under.stdout) == (0, alone.stdout)


def test_the_first_rank_speaks_for_all(daemon):
    first, second = (shell(daemon, f"PMI_RANK={rank} MILLIMON_JOB_KEY=k $RUN true").stderr
                     for rank in (0, 1))
    assert daemon.url.encode() in first and b"exit 0" in first and second == b""


def test_the_process_behind_a_failure_is_named(daemon):
    process = daemon.spawn("/bin/sh", "-c", '"$@" 2>&1', "sh", MILLIMON, "run", "sh", "-c",
                           "sleep 60 & echo $!; exec cat")
    process.read_line()
    victim = int(process.read_line())
    wait_for(lambda: "sleep" in [p["name"] for p in daemon.json("/report")["processes"]])
    os.kill(victim, signal.SIGKILL)
    wait_for(lambda: daemon.json("/report")["processes"][1]["signal"])
    os.kill(daemon.json("/report")["processes"][0]["pid"], signal.SIGTERM)
    assert "killed by SIGTERM" in process.read_line()
    assert process.read_line() == f"millimon: sleep[{victim}] was killed by SIGKILL"
    assert process.wait() == 128 + signal.SIGTERM


@pytest.mark.parametrize("arguments, status, advice", [
    ("run 'echo hello'", 127, b"sh -c"), ("run --sample 99 true", 2, b"--sample=99"),
    ("watch 4242", 2, b"--pid 4242")])
def test_a_near_miss_is_told_what_to_type(daemon, arguments, status, advice):
    result = shell(daemon, f"{MILLIMON} {arguments}")
    assert result.returncode == status and advice in result.stderr


def test_a_broken_standard_error_is_harmless(daemon):
    reader, writer = os.pipe()
    os.close(reader)
    assert shell(daemon, f"$RUN sh -c 'exit 4' 2>&{writer}", pass_fds=[writer]).returncode == 4
    os.close(writer)


@pytest.mark.parametrize("kernel", [[], [BUILD / "bin" / "old_kernel"]], ids=["new", "old"])
def test_a_reader_sees_the_command_close_its_output(daemon, kernel):
    command = [*kernel, "sh", "-c", 'exec "$@" 3>&1 9>&1', "sh",
               MILLIMON, "run", "--quiet", "sh", "-c", "exec >&- 3>&- 9>&-; read line"]
    with subprocess.Popen(command, env=daemon.environment(), stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as process:
        os.set_blocking(process.stdout.fileno(), False)
        wait_for(lambda: process.stdout.read() == b"")


def test_the_shell_sees_the_command_stop(daemon):
    result = shell(daemon, "set -m; $RUN --quiet sh -c 'kill -TSTP $$; exit 6' & wait $!; echo $?;"
                           "kill -CONT %1; wait $!; echo $?", start_new_session=True)
    assert result.stdout.split() == [b"148", b"6"]


def test_an_interrupt_ends_the_calling_script(daemon):
    result = shell(daemon, "$RUN sh -c 'kill -INT 0; sleep 5'; echo went on",
                   start_new_session=True,
                   preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    assert (result.returncode, result.stdout) == (-signal.SIGINT, b"")
    assert b"killed by SIGINT" in result.stderr


def test_an_interrupt_of_the_command_alone_is_an_exit_status(daemon):
    process = run(daemon, "env", "--default-signal=INT", "sh", "-c", "kill -INT $$")
    assert process.wait() == 128 + signal.SIGINT


def test_ctrl_z_works_on_a_command_that_is_already_stopped(daemon):
    result = shell(daemon, "set -m; $RUN --quiet sh -c 'kill -STOP $$; exit 6' &"
                           "until read child _ </proc/$!/task/$!/children;"
                           "grep -qs '^State:.T' /proc/$child/status; do sleep 0.02; done;"
                           "sleep 0.1; kill -TSTP %1; wait $!; echo $?;"
                           "kill -CONT %1; wait $!; echo $?",
                   start_new_session=True)
    assert result.stdout.split() == [b"147", b"6"]


def test_an_orphan_does_not_hold_run_back(daemon):
    process = run(daemon, "sh", "-c", "exec 3<&0; cat <&3 &")
    assert process.wait() == 0
    assert "still ran" in daemon.final_report()["notices"]["orphans"]


def test_failures_of_monitoring_do_not_fail_the_job(daemon):
    with daemon.process.paused():
        result = shell(daemon, "$RUN --prmon /dev/null/p echo fine")
    assert (result.returncode, result.stdout) == (0, b"fine\n")
    assert b"--prmon" in result.stderr and b"does not answer" in result.stderr


@pytest.mark.parametrize("arguments", [
    "", "--interval 0 true", "--interval nan true", "--name", "--prmon %x true", "--pid 1 true",
    "-x true"])
def test_wrong_usage_runs_nothing(unstarted, arguments):
    result = shell(unstarted, f"$RUN {arguments}")
    assert result.returncode == 2 and result.stderr and not unstarted.socket.exists()
