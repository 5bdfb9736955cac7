"""The manual's way to back up a running daemon."""

import contextlib
import sqlite3
from concurrent.futures import ThreadPoolExecutor

from tests.e2e.harness import Daemon
from tests.e2e.history import all_events, database_path, sql

BATCH = 20_000


def test_a_backup_amid_large_commits_has_all_that_was_flushed_before(daemon):
    puppet, flushed = daemon.puppet(), [0]

    def record(batches):
        for _ in range(batches):
            puppet.call("record_range", flushed[0], flushed[0] + BATCH)
            puppet.flush()
            flushed[0] += BATCH

    def back_up(path):
        promised = flushed[0]
        path.unlink(missing_ok=True)
        sql(daemon, "VACUUM INTO ?", str(path))
        with contextlib.closing(sqlite3.connect(path)) as copy:
            assert copy.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return promised

    record(1)
    with Daemon() as restored, ThreadPoolExecutor() as pool:
        database_path(restored).parent.mkdir()
        recording = pool.submit(record, 9)
        while (promised := back_up(database_path(restored))) < 4 * BATCH and not recording.done():
            pass
        recording.result()
        numbers = [event["event"] for event in all_events(restored.start(), to=promised - 1)]
        assert numbers == list(range(promised))
