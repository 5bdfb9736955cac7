"""Daemons that a command has started, which are no children of the test."""

import os
import select
import signal
import socket
import struct
from pathlib import Path

from tests.e2e.harness import TIMEOUT_S


def listener(path: Path | str, absent: int | None = None) -> int:
    """The pid of the daemon there. If there is none it is `absent`, or without that an error."""
    with socket.socket(socket.AF_UNIX) as probe:
        try:
            probe.connect(str(path))
        except (FileNotFoundError, ConnectionRefusedError):
            if absent is None:
                raise
            return absent
        credentials = probe.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    return int(struct.unpack("3i", credentials)[0])


def stop_at(path: Path | str, number: int = signal.SIGTERM) -> None:
    pid = listener(path)
    handle = os.pidfd_open(pid)
    os.kill(pid, number)
    assert select.select([handle], [], [], TIMEOUT_S)[0]
    os.close(handle)
