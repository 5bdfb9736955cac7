"""HTTP connections that a test keeps hold of: on either socket, and as other users."""

import contextlib
import http.client
import os
import socket
from collections.abc import Iterator

import pytest

from tests.e2e.harness import TIMEOUT_S, Daemon, Reply

UID_A, UID_B = 61001, 61002


def share(daemon: Daemon) -> None:
    """Lets other users reach the daemon's sockets, or skips a test that cannot act as them."""
    if os.geteuid() != 0:
        pytest.skip("needs root to connect as other users")
    daemon.folder.chmod(0o711)


@contextlib.contextmanager
def acting_as(uid: int) -> Iterator[None]:
    own = os.geteuid()
    os.seteuid(uid)
    try:
        yield
    finally:
        os.seteuid(own)


@contextlib.contextmanager
def connect_tcp(daemon: Daemon) -> Iterator[http.client.HTTPConnection]:
    connection = http.client.HTTPConnection("127.0.0.1", daemon.port, timeout=TIMEOUT_S)
    with contextlib.closing(connection):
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


def ask(connection: http.client.HTTPConnection, path: str, method: str = "GET") -> Reply:
    connection.request(method, path)
    with connection.getresponse() as response:
        return Reply(response.status, response.headers, response.read())
