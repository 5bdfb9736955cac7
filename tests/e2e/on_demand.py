"""Daemons that a command has started, which are no children of the test."""

import os
import signal
import socket
import struct
from pathlib import Path

from tests.e2e.harness import wait_for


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


def has_ended(pid: int) -> bool:
    """The main thread is a zombie before the others have let go of the files."""
    try:
        status = Path(f"/proc/{pid}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return True
    return "\nState:\tZ" in status and "\nThreads:\t1\n" in status


def stop_at(path: Path | str, number: int = signal.SIGTERM) -> None:
    pid = listener(path)
    os.kill(pid, number)
    wait_for(lambda: has_ended(pid))
