"""Job control at a real terminal. Each test runs without `millimon run` too, to show that what it
expects is the shell's own behaviour."""

import contextlib
import fcntl
import os
import re
import select
import signal
import struct
import subprocess
import termios
from pathlib import Path

import pytest

from tests.e2e.harness import TIMEOUT_S, wait_for
from tests.e2e.observing import MILLIMON, WORKLOAD, children, state

CTRL_C, CTRL_Z = "\x03", "\x1a"
# It tells its pid, and then answers each line.
ECHO = "sh -c 'echo pid=$$. >&2; exec sed -u s/^/got-/'"
IDLE = "sh -c 'echo pid=$$. >&2; exec sleep 60'"

each_wrapper = pytest.mark.parametrize(
    "wrapper", ["", "timeout 60", "$WORKLOAD own-group", "$WORKLOAD own-session"])


class Terminal:
    """An interactive bash whose prompt shows the last status. `$RUN` is the command's prefix."""

    def __init__(self, env):
        self.master, slave = os.openpty()
        self.shell = subprocess.Popen(
            ["setsid", "--ctty", "env", "--default-signal", "bash", "--norc", "--noediting", "-i"],
            stdin=slave, stdout=slave, stderr=slave,
            env=env | {"PS1": "status=$?.", "PROMPT_COMMAND": "", "HISTFILE": "", "LC_ALL": "C"})
        os.close(slave)
        self.unread = ""
        self.status()

    def type(self, keys):
        os.write(self.master, keys.encode())

    def expect(self, pattern):
        while not (found := re.search(pattern, self.unread)):
            assert select.select([self.master], [], [], TIMEOUT_S)[0], (pattern, self.unread)
            self.unread += os.read(self.master, 4096).decode()
        self.unread = self.unread[:found.start()] + self.unread[found.end():]
        return found

    def number(self, name):
        return int(self.expect(rf"{name}=(\d+)\.")[1])

    def status(self, keys=""):
        self.type(keys)
        return self.number("status")

    def start(self, line):
        self.type(line + "\n")
        return self.number("pid")

    def converse(self, word):
        self.type(word + "\n")
        self.expect("got-" + word)

    def close(self):
        """Ends what is left of its session."""
        for folder in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(ProcessLookupError):
                if os.getsid(int(folder.name)) == self.shell.pid:
                    os.kill(int(folder.name), signal.SIGKILL)
        self.shell.wait()
        os.close(self.master)


@pytest.fixture(params=["", f"{MILLIMON} run --quiet --"], ids=["alone", "run"])
def terminal(request, daemon):
    with contextlib.closing(
            Terminal(daemon.environment(RUN=request.param, WORKLOAD=WORKLOAD))) as terminal:
        yield terminal


def await_state(letter, *pids):
    wait_for(lambda: all(state(pid) == letter for pid in pids))


@each_wrapper
def test_reading_stopping_and_interrupting(terminal, wrapper):
    pid = terminal.start(f"$RUN {wrapper} {ECHO}")
    for word in "one", "two":
        terminal.converse(word)
        assert terminal.status(CTRL_Z) == 128 + signal.SIGTSTP
        await_state("T", pid)
        terminal.type("fg\n")
        await_state("S", pid)
    terminal.converse("three")
    assert terminal.status(CTRL_C) == 128 + signal.SIGINT
    await_state("Z", pid)


@each_wrapper
@pytest.mark.parametrize("ending", ["TERM", "KILL"])
def test_a_job_in_the_background(terminal, wrapper, ending):
    pid = terminal.start(f"$RUN {wrapper} {IDLE}")
    assert terminal.status(CTRL_Z) == 128 + signal.SIGTSTP
    await_state("T", pid)
    assert terminal.status("bg\n") == 0
    await_state("S", pid)
    assert terminal.status(f"kill -{ending} %1\n") == 0
    await_state("Z", pid)


@pytest.mark.parametrize("wrapper", ["", "$WORKLOAD own-group"])
def test_reading_in_the_background_stops_the_job(terminal, wrapper):
    pid = terminal.start(f"$RUN {wrapper} {ECHO} & wait $!")
    assert terminal.status() == 128 + signal.SIGTTIN
    terminal.type("fg\n")
    await_state("S", pid)
    terminal.converse("one")
    assert terminal.status("\x04") == 0


@each_wrapper
def test_the_terminals_signals_arrive_once(terminal, wrapper):
    terminal.type(f"$RUN {wrapper} $WORKLOAD signals\n")
    terminal.expect(r"\n\d+\r")
    for columns in 81, 82:
        fcntl.ioctl(terminal.master, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        terminal.expect(rf"\b{signal.SIGWINCH:d} \d+\r")
    # By way of run, this comes after any copies.
    os.kill(*children(terminal.shell.pid), signal.SIGTERM)
    assert terminal.status() == 5
    assert not re.search(rf"\b{signal.SIGWINCH:d} \d+\r", terminal.unread)


@each_wrapper
def test_a_pipeline_shares_the_terminal(terminal, wrapper):
    """The command and a pager take turns at reading it."""
    pager = ("sh -c 'echo pager=$$.; while read a; do echo got-$a; read b </dev/tty;"
             "echo got-$b; echo >&3; done' 3<>$turn")
    command = "sh -c 'echo pid=$$. >&2; while read a; do echo $a; read b <&3; done' 3<>$turn"
    assert terminal.status("turn=$XDG_RUNTIME_DIR/turn; mkfifo $turn\n") == 0
    pids = terminal.start(f"$RUN {wrapper} {command} | {pager}"), terminal.number("pager")
    for word in "one", "two", "three", "four":
        terminal.converse(word)
    # The SIGCONT of a handover would cancel a Ctrl-Z of the same instant.
    await_state("S", *reversed(pids))
    assert terminal.status(CTRL_Z) == 128 + signal.SIGTSTP
    await_state("T", *pids)
    terminal.type("fg\n")
    await_state("S", *pids)
    for word in "five", "six":
        terminal.converse(word)
    terminal.status(CTRL_C)
    await_state("Z", *pids)


@each_wrapper
def test_ctrl_c_reaches_a_filter_before_its_input_ends(terminal, wrapper):
    pid = terminal.start(f"$RUN {wrapper} {IDLE} | sh -c 'echo filter=$$.; exec cat'")
    pids = pid, terminal.number("filter")
    assert terminal.status(CTRL_Z) == 128 + signal.SIGTSTP
    await_state("T", *pids)
    terminal.type("fg\n")
    await_state("S", *pids)
    assert os.tcgetpgrp(terminal.master) == os.getpgid(pids[1])
    assert terminal.status(CTRL_C) == 128 + signal.SIGINT
    await_state("Z", *pids)


def test_what_timeout_starts_has_the_terminal_at_once(terminal):
    """top gives up if it has not."""
    for _ in range(5):
        assert terminal.status("$RUN timeout 60 sh -c 'trap \"\" TTIN; read a'\nword\n") == 0


def test_a_command_that_does_not_use_the_terminal_is_in_the_foreground(terminal):
    pid = terminal.start(f"$RUN timeout 60 {IDLE}")
    wait_for(lambda: os.tcgetpgrp(terminal.master) == os.getpgid(pid))


@each_wrapper
def test_ctrl_c_reaches_the_rest_of_a_pipeline(terminal, wrapper):
    terminal.start(f"$RUN {wrapper} {ECHO} >&2 | sh -c 'echo rest=$$.; exec sleep 60'")
    terminal.number("rest")
    terminal.converse("one")
    assert terminal.status(CTRL_C) == 128 + signal.SIGINT


@each_wrapper
def test_a_pager_has_the_terminal_after_the_command(terminal, wrapper):
    terminal.start(f"$RUN {wrapper} sh -c 'echo pid=$$. >&2; read a' | "
                   "sh -c 'cat; read b </dev/tty; echo got-$b'")
    terminal.type("one\n")
    terminal.converse("two")
    assert terminal.status() == 0


def test_ctrl_c_ends_a_loop(terminal):
    terminal.start(f"for i in 1 2; do $RUN $WORKLOAD own-group {ECHO}; done")
    terminal.converse("one")
    assert terminal.status(CTRL_C) == 128 + signal.SIGINT


@pytest.mark.parametrize("wrapper", ["timeout 60", "$WORKLOAD own-session"])
def test_in_a_script_the_command_leaves_the_foreground_and_leads_a_group(terminal, daemon, wrapper):
    script = daemon.folder / "script"
    script.write_text(f"$RUN {wrapper} $WORKLOAD signals & echo pid=$!.; exec sleep 60")
    leader = terminal.start(f"sh {script}")
    terminal.expect(r"\n\d+\r")
    wait_for(lambda: os.getpgid(leader) == leader)
    assert terminal.status(CTRL_C) == 128 + signal.SIGINT
    os.killpg(leader, signal.SIGTERM)
    terminal.expect(rf"{signal.SIGTERM:d} \d+\r")
    assert not re.search(rf"(?<!\d){signal.SIGINT:d} \d+\r", terminal.unread)
    await_state("Z", leader)


def test_in_a_script_ctrl_c_ends_command_and_script(terminal, daemon):
    script = daemon.folder / "script"
    script.write_text(f"$RUN timeout --foreground 60 {ECHO}; sleep 60")
    terminal.start(f"sh {script}")
    terminal.converse("one")
    assert terminal.status(CTRL_C) == 128 + signal.SIGINT


@pytest.mark.parametrize("wrapper", ["", "timeout 60", "$WORKLOAD own-group"])
def test_a_command_that_suspends_its_group_gives_the_terminal_back(terminal, wrapper):
    """As nano does, and a shell's `suspend`."""
    pid = terminal.start(
        f"$RUN {wrapper} sh -c 'echo pid=$$.; while read a; do kill -STOP 0; done'")
    for _ in range(2):
        assert terminal.status("\n") == 128 + signal.SIGSTOP
        terminal.type("fg\n")
        await_state("S", pid)
    assert terminal.status("\x04") == 0


def test_a_shell_as_the_command(terminal):
    assert terminal.status("PS1='status=$?.' $RUN bash --norc --noediting\n") == 0
    terminal.start(ECHO)
    terminal.converse("one")
    assert terminal.status(CTRL_C) == 128 + signal.SIGINT
    assert terminal.status("exit 7\n") == 7


@each_wrapper
def test_ctrl_z_does_nothing_where_no_shell_could_continue(terminal, wrapper):
    terminal.start(f"exec $RUN {wrapper} {ECHO}")
    terminal.converse("one")
    terminal.type(CTRL_Z)
    terminal.expect(r"\^Z")
    terminal.converse("two")
    terminal.type("\x04")
    assert terminal.shell.wait(TIMEOUT_S) == 0
