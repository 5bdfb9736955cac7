"""`millimon top` on a pseudo-terminal."""

import fcntl
import os
import re
import select
import signal
import struct
import subprocess
import termios

import pytest

from tests.e2e.command import PROGRAM, environment, millimon
from tests.e2e.harness import TIMEOUT_S, wait_for

CONTROL_SEQUENCE = re.compile(r"\x1b(\[[0-9;?]*[A-Za-z]|[()].|[=>])|[\x0e\x0f]")


class Top:
    def __init__(self, daemon, *arguments, **env):
        self.master, self.slave = os.openpty()
        self.set_size(24, 100)
        env = environment(daemon, **{"TERM": "vt100", **env})
        env = {name: value for name, value in env.items() if name not in ("LINES", "COLUMNS")}
        self.process = subprocess.Popen([PROGRAM, "top", "--interval", "0.05", *arguments], env=env,
                                        stdin=self.slave, stdout=self.slave, stderr=self.slave)

    def set_size(self, rows, columns):
        fcntl.ioctl(self.slave, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def resize(self, rows, columns):
        self.set_size(rows, columns)
        self.process.send_signal(signal.SIGWINCH)

    def read(self):
        data = b""
        while select.select([self.master], [], [], 0.01)[0]:
            data += os.read(self.master, 65536)
        return data.decode(errors="replace")

    def shows(self, pattern):
        """Ctrl-L repaints everything, so that no terminal has to be emulated."""
        def found():
            os.write(self.master, b"\x0c")
            text = " ".join(CONTROL_SEQUENCE.sub(" ", self.read()).split())
            return re.search(pattern, text)
        wait_for(found)

    def wait(self):
        wait_for(lambda: self.read() is not None and self.process.poll() is not None)
        return self.process.returncode

    def quit(self):
        os.write(self.master, b"q")
        assert self.wait() == 0
        assert termios.tcgetattr(self.slave)[3] & termios.ECHO


@pytest.fixture
def top(daemon):
    started = []

    def start(*arguments, **env):
        started.append(Top(daemon, *arguments, **env))
        return started[-1]

    yield start
    for each in started:
        each.process.kill()
        each.process.wait()
        os.close(each.master)
        os.close(each.slave)


def working(daemon, name="solver"):
    puppet = daemon.puppet(MILLIMON_JOB=name)
    puppet.call("event", 41)
    puppet.call("begin", "step")
    puppet.flush()
    return puppet


def test_it_follows_a_job_and_then_the_next(daemon, top):
    screen = top()
    screen.shows("Waiting for a job")
    puppet = working(daemon)
    screen.shows(r"solver running.* last event 41, .* ago.*█.* Threads.* step.* Regions.* step")
    puppet.call("event", 42)
    screen.shows("last event 42")
    puppet.finish()
    screen.shows("solver (exit 0|finished)")
    working(daemon, "second")
    screen.shows("second running")
    screen.quit()


def test_any_size_and_ascii(daemon, top):
    working(daemon)
    screen = top("solver", LC_ALL="C")
    screen.shows("# .*Threads")
    for rows, columns, pattern in ((5, 12, r"Job 1 so\.\.\."), (1, 9, "^q quits"),
                                   (60, 400, "Regions")):
        screen.resize(rows, columns)
        screen.shows(pattern)
    screen.quit()


def test_a_lost_daemon_is_shown_and_found_again(daemon, top):
    puppet = working(daemon)
    screen = top()
    screen.shows("last event 41")
    daemon.stop()
    screen.shows("last event 41.* Not live")
    daemon.start()
    puppet.call("event", 42)
    screen.shows("last event 42.* q quits")
    screen.quit()


def test_it_ends_with_its_terminal(daemon, top):
    screen = top()
    screen.shows("Waiting")
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), screen.master)
    assert screen.process.wait(TIMEOUT_S) == 0


def test_errors(daemon, top):
    assert "needs a terminal" in millimon(daemon, "top", status=1).stderr
    assert top("absent").wait() == 1
    assert top(TERM="dumb").wait() == 1
    assert top(TERM="no-such-terminal").wait() == 1
