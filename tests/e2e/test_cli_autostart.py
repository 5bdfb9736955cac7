"""With no daemon, the command starts this user's own."""

import contextlib
import errno
import fcntl
import os
import select
import shutil
import signal
import socket
import subprocess
import urllib.parse
from pathlib import Path

import pytest

from tests.e2e.command import PROGRAM, environment, millimon, prose
from tests.e2e.harness import BUILD, TIMEOUT_S, wait_for
from tests.e2e.on_demand import listener, stop_at


@pytest.fixture
def place(unstarted):
    """A scratch socket and state folder. The daemon that comes to listen there is stopped."""
    yield unstarted
    with contextlib.suppress(FileNotFoundError, ConnectionRefusedError):
        stop_at(unstarted.socket)


def test_the_daemon_is_detached(place):
    reader, writer = os.pipe()
    env = environment(place, MILLIMON_JOB="mine", SLURM_JOB_ID="7", MILLIMON_EXIT_WHEN_IDLE="")
    subprocess.run([PROGRAM, "url"], env=env, pass_fds=[writer], capture_output=True, check=True,
                   timeout=TIMEOUT_S)
    os.close(writer)
    assert select.select([reader], [], [], TIMEOUT_S)[0] and os.read(reader, 1) == b""
    os.close(reader)

    pid = listener(place.socket)
    process = Path(f"/proc/{pid}")
    assert os.getsid(pid) != os.getsid(0)
    assert os.readlink(process / "cwd") == "/"
    assert os.readlink(process / "fd/2") == f"{place.socket}.log"
    assert b"--exit-when-idle" in (process / "cmdline").read_bytes()
    variables = (process / "environ").read_bytes()
    assert b"MILLIMON_JOB=" not in variables and b"SLURM_JOB_ID" not in variables
    assert (place.folder / "state" / "lock").exists()


def test_the_address_works_and_the_token_is_private(place):
    address = urllib.parse.urlsplit(prose(place, "url"))
    place.port = address.port
    assert place.get("/jobs?" + address.query).status == 200
    assert place.get("/jobs").status == 401
    assert os.stat(f"{place.socket}.token").st_mode & 0o777 == 0o600
    stop_at(place.socket, signal.SIGKILL)
    assert prose(place, "url").endswith(address.query)


def test_many_at_once_share_one(place):
    callers = [place.spawn("millimon", "url", MILLIMON_LISTEN="127.0.0.1:0") for _ in range(12)]
    assert len({caller.read_line() for caller in callers}) == 1
    assert [caller.wait() for caller in callers] == [0] * 12


def test_a_busy_default_port_gives_way_to_a_free_one(place):
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            holder.bind(("127.0.0.1", 6455))
            holder.listen()
        except OSError as error:
            assert error.errno == errno.EADDRINUSE
            pytest.skip("another program holds the default port")
        assert urllib.parse.urlsplit(prose(place, "url", MILLIMON_LISTEN="")).port != 6455


def test_so_does_one_that_a_variable_asks_for(place):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        listen = f"127.0.0.1:{holder.getsockname()[1]}"
        assert listen not in prose(place, "url", MILLIMON_LISTEN=listen, MILLIMON_CCS=listen)
    assert f"cannot listen on {listen}" in Path(f"{place.socket}.log").read_text()


def test_it_waits_for_a_daemon_that_is_exiting(place):
    (place.folder / "state").mkdir()
    log = Path(f"{place.socket}.log")

    def refused():
        with contextlib.suppress(FileNotFoundError):
            return "in use" in log.read_text()

    with open(place.folder / "state" / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        caller = place.spawn("millimon", "url", MILLIMON_LISTEN="127.0.0.1:0")
        wait_for(refused)
    assert caller.wait() == 0


def test_the_daemon_is_looked_for_on_the_path(place):
    def run(path):
        return subprocess.run([alone, "url"], env=environment(place, PATH=str(path)), text=True,
                              capture_output=True, timeout=TIMEOUT_S)

    alone = shutil.copy(PROGRAM, place.folder)
    assert "cannot run millimond" in run(place.folder).stderr
    assert run(BUILD / "bin").returncode == 0


def test_failures_name_their_cause(place):
    (place.folder / "file").touch()
    state = str(place.folder / "file" / "state")
    assert state in millimon(place, "jobs", status=1, MILLIMON_STATE_DIR=state).stderr
    assert "FAIL socket" in prose(place, "doctor", status=1, MILLIMON_STATE_DIR=state)
    long = str(place.folder / ("x" * 120))
    assert "too long" in millimon(place, "jobs", status=1, MILLIMON_SOCKET=long).stderr
