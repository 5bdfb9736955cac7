"""The daemon's state folder as tests see it, and faults to inject beneath it."""

import contextlib
import os
import sqlite3
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tests.e2e import wire
from tests.e2e.harness import BUILD, Daemon, wait_for

DAY_S = 86400
STEP = wire.define(wire.Type.REGION, 1, "step")


def database_path(daemon: Daemon) -> Path:
    return daemon.folder / "state" / "history.db"


@contextlib.contextmanager
def database(daemon: Daemon) -> Iterator[sqlite3.Connection]:
    path = database_path(daemon)
    path.parent.mkdir(exist_ok=True)
    with contextlib.closing(sqlite3.connect(path, timeout=20, isolation_level=None)) as connection:
        yield connection


def sql(daemon: Daemon, statement: str, *values: object) -> list[Any]:
    with database(daemon) as connection:
        return connection.execute(statement, values).fetchall()


def assert_intact(daemon: Daemon) -> None:
    """Read-only, so that the recovery of a killed daemon's log is left to the next daemon."""
    with contextlib.closing(
            sqlite3.connect(f"file:{database_path(daemon)}?mode=ro", uri=True)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def wait_until_out_of_memory(daemon: Daemon, job_id: int) -> None:
    """/jobs prefers memory to disk, so it shows a change to the row only once the job has left."""
    def host() -> str:
        return str(daemon.json("/jobs", job=job_id)["jobs"][0]["host"])
    real = host()
    sql(daemon, "UPDATE jobs SET host = '(on disk)' WHERE id = ?", job_id)
    wait_for(lambda: host() == "(on disk)")
    sql(daemon, "UPDATE jobs SET host = ? WHERE id = ?", real, job_id)


def pretend_reboot(daemon: Daemon) -> None:
    sql(daemon, "UPDATE state SET boot_id = 'an earlier boot'")


def all_events(daemon: Daemon, **query: object) -> list[Any]:
    events, start = [], 0
    while start is not None:
        page = daemon.json("/events", from_=start, limit=10000, **query)
        events += page["events"]
        start = page["next"]
    return events


def job_names(daemon: Daemon) -> list[str]:
    """Newest first."""
    return [job["name"] for job in daemon.jobs()]


def refusal(daemon: Daemon, *flags: object, status: int = 1, **env: str) -> str:
    """Starts a further millimond, which must give up. Returns what it said."""
    process = daemon.spawn("millimond", "--listen", "127.0.0.1:0", *flags, **daemon.env | env)
    process.may_print_errors = True
    assert process.wait() == status, process.errors()
    return process.errors()


class Faults:
    """Makes a daemon load programs/shims/faults.c from its next start on."""

    def __init__(self, daemon: Daemon) -> None:
        self._path = daemon.folder / "faults"
        self._path.touch()
        self.set()
        daemon.env.update(
            LD_PRELOAD=str(BUILD / "bin" / "e2e_faults.so"), FAULTS_FILE=str(self._path),
            ASAN_OPTIONS="verify_asan_link_order=0:" + os.environ.get("ASAN_OPTIONS", ""))

    def set(self, write: int = 0, sync: int = 0, read: int = 0, bind: int = 0,
            wall_step_s: int = 0, spared_writes: int = 0) -> None:
        """Takes an errno, or minus a signal, for each call that shall fail. Earlier faults end."""
        with self._path.open("r+b") as file:
            file.write(struct.pack("=6q", write, sync, read, bind, wall_step_s, spared_writes))
