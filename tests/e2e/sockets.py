"""HTTP connections that a test keeps hold of: on either socket, and as other users."""

import contextlib
import http.client
import os
import shutil
import socket
from collections.abc import Iterator, Mapping
from pathlib import Path

import pytest

from tests.e2e.harness import BUILD, TIMEOUT_S, Daemon, Reply

UID_A, UID_B = 61001, 61002


def share(daemon: Daemon) -> None:
    """Lets other users reach the daemon's sockets, or skips a test that cannot act as them."""
    if os.geteuid() != 0:
        pytest.skip("needs root to connect as other users")
    daemon.folder.chmod(0o711)


def command_as(daemon: Daemon, uid: int, program: Path) -> list[object]:
    """Runs a copy of the program as that user, who may be unable to reach the build."""
    share(daemon)
    setpriv = shutil.which("setpriv") or pytest.skip("needs setpriv to run as other users")
    copy = daemon.folder / f"{len(list(daemon.folder.iterdir()))}-{program.name}"
    shutil.copy(program, copy)
    return [setpriv, f"--reuid={uid}", f"--regid={uid}", "--clear-groups", copy]


def start_as(daemon: Daemon, uid: int, *flags: object,
             program: Path = BUILD / "bin" / "millimond") -> Daemon:
    """Starts the daemon as that user."""
    daemon.program, *words = command_as(daemon, uid, program)
    os.chown(daemon.folder, uid, uid)
    daemon.wrapped = words
    return daemon.start(*flags)


@contextlib.contextmanager
def acting_as(uid: int) -> Iterator[None]:
    own = os.geteuid()
    os.seteuid(uid)
    try:
        yield
    finally:
        os.seteuid(own)


@contextlib.contextmanager
def connect_tcp(daemon: Daemon, uid: int | None = None,
                host: str = "127.0.0.1") -> Iterator[http.client.HTTPConnection]:
    connection = http.client.HTTPConnection(host, daemon.port, timeout=TIMEOUT_S)
    with contextlib.closing(connection):
        with acting_as(os.geteuid() if uid is None else uid):
            connection.connect()
        yield connection


@contextlib.contextmanager
def connect_unix(daemon: Daemon, uid: int | None = None) -> Iterator[http.client.HTTPConnection]:
    connection = http.client.HTTPConnection("localhost")
    connection.auto_open = 0  # It would reconnect over TCP.
    with contextlib.closing(connection):
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.settimeout(TIMEOUT_S)
        with acting_as(os.geteuid() if uid is None else uid):
            connection.sock.connect(f"{daemon.socket}.http")
        yield connection


def ask(connection: http.client.HTTPConnection, path: str, method: str = "GET",
        headers: Mapping[str, str] | None = None) -> Reply:
    connection.request(method, path, headers=headers or {})
    with connection.getresponse() as response:
        return Reply(response.status, response.headers, response.read())
