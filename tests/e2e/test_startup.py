"""What the daemon refuses to start with, and when it leaves by itself."""

import errno
import os
import signal
import socket
import time

import pytest

from tests.e2e import wire
from tests.e2e.history import Faults, database, database_path, job_names, refusal, sql


def overwrite(daemon, offset, data):
    with database_path(daemon).open("r+b") as file:
        file.seek(offset)
        file.write(data)


def replace_with(daemon, script):
    database_path(daemon).unlink()
    with database(daemon) as connection:
        connection.executescript(script)


def damage_a_backup(daemon):
    """A copy by VACUUM INTO has no write-ahead log, and giving it one would change the file."""
    sql(daemon, "PRAGMA journal_mode = DELETE")
    sql(daemon, "UPDATE saves SET data = zeroblob(100)")


SPOILERS = {
    "newer": (lambda d: sql(d, "PRAGMA user_version = 999"), "version 999, is newer"),
    "foreign": (lambda d: replace_with(d, "CREATE TABLE t (x)"), "not a Millimon history"),
    "foreign with a version": (
        lambda d: replace_with(d, "CREATE TABLE t (x); PRAGMA user_version = 999"),
        "not a Millimon history"),
    "foreign and empty": (
        lambda d: replace_with(d, "PRAGMA application_id = 7"), "not a Millimon history"),
    "text": (lambda d: database_path(d).write_text("notes\n" * 1000), "damaged"),
    "cut short": (
        lambda d: database_path(d).write_bytes(database_path(d).read_bytes()[:20000]), "damaged"),
    "a page overwritten": (lambda d: overwrite(d, 3 * 4096, b"\xff" * 4096), "damaged"),
    "a record changed": (lambda d: sql(d, "UPDATE saves SET data = zeroblob(100)"), "damaged"),
    "a record of a backup changed": (damage_a_backup, "damaged"),
    "a record missing": (lambda d: sql(d, "DELETE FROM saves WHERE job = 1"), "damaged"),
    "the next id missing": (lambda d: sql(d, "DELETE FROM state"), "damaged"),
    "a table missing": (lambda d: sql(d, "DROP TABLE log"), "damaged"),
}


def contents(daemon):
    """The -shm file is only an index of the log, which any reader rebuilds."""
    return {path.name: path.read_bytes() for path in database_path(daemon).parent.iterdir()
            if not path.name.endswith("-shm")}


@pytest.mark.parametrize("case", SPOILERS)
def test_an_unusable_history_is_refused_and_left_untouched(daemon, case):
    spoil, cause = SPOILERS[case]
    daemon.connect(wire.hello()).flush(wire.event(1))
    daemon.stop()
    spoil(daemon)
    before = contents(daemon)
    message = refusal(daemon)
    assert str(database_path(daemon)) in message and cause in message
    assert contents(daemon) == before
    assert not daemon.socket.exists()


def test_the_log_of_a_crashed_newer_daemon_is_left_untouched(daemon):
    sql(daemon, "PRAGMA user_version = 999")
    daemon.kill()
    before = contents(daemon)
    assert before["history.db-wal"] and "newer" in refusal(daemon)
    assert contents(daemon) == before


def test_of_a_large_history_only_the_job_list_is_checked_at_the_start(daemon):
    daemon.connect(wire.hello("ended")).flush(wire.event(1), wire.exited())
    daemon.stop()
    roots = dict(sql(daemon, "SELECT name, rootpage FROM sqlite_master"))
    os.truncate(database_path(daemon), 257 << 20)
    overwrite(daemon, (roots["chunks"] - 1) * 4096, b"\xff" * 4096)
    assert job_names(daemon.start()) == ["ended"]
    daemon.stop()
    os.truncate(database_path(daemon), 257 << 20)
    overwrite(daemon, (roots["jobs"] - 1) * 4096, b"\xff" * 4096)
    assert "damaged" in refusal(daemon)


def test_a_damaged_ended_job_spoils_no_other(daemon):
    for name in "bad save", "bad events", "good":
        daemon.connect(wire.hello(name)).flush(wire.event(1), wire.exited())
    daemon.stop()
    sql(daemon, "UPDATE saves SET data = zeroblob(100) WHERE job = 1")
    sql(daemon, "UPDATE chunks SET data = zeroblob(100) WHERE job = 2")
    daemon.start()
    assert [daemon.get("/events", job=job).status for job in (1, 2, 3)] == [503, 503, 200]
    assert daemon.counter("store_errors") == 2


def test_two_daemons_share_neither_state_nor_socket_nor_port(daemon):
    other_socket = "--socket", daemon.folder / "other.sock"
    other_state = "--state-dir", daemon.folder / "other"
    assert f"{daemon.folder}/state is in use" in refusal(daemon, *other_socket)
    assert f"{daemon.socket} is in use" in refusal(daemon, *other_state)
    assert f"cannot listen on 127.0.0.1:{daemon.port}" in refusal(
        daemon, *other_socket, *other_state, "--listen", f"127.0.0.1:{daemon.port}")
    daemon.connect(wire.hello("heard")).flush()
    assert job_names(daemon) == ["heard"]


def test_only_a_stale_socket_is_taken_over(unstarted):
    unstarted.socket.write_text("precious")
    assert "not a socket" in refusal(unstarted)
    assert unstarted.socket.read_text() == "precious"
    unstarted.socket.unlink()
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(unstarted.socket))
        listener.listen()
        assert "in use" in refusal(unstarted)
    assert unstarted.socket.exists()
    unstarted.start().connect(wire.hello()).flush()
    unstarted.stop()
    assert not unstarted.socket.exists()


@pytest.mark.parametrize("flags, cause", [
    (["--nonsense"], "--help"),
    (["stray"], "stray"),
    (["--retain-days"], "--retain-days"),
    (["--retain-days", "-1"], "--retain-days takes a whole number"),
    (["--max-events", "1e6"], '"1e6"'),
    (["--max-events", "0"], "from 1"),
    (["--max-disk-mb", "9" * 30], "--max-disk-mb"),
    (["--state-dir", ""], "--state-dir is empty"),
    (["--tls-key", "key.pem"], "go together"),
    (["--listen", "6455"], "HOST:PORT"),
    (["--listen", "127.0.0.1:65536"], "HOST:PORT"),
])
def test_wrong_usage_is_named_before_anything_is_made(unstarted, flags, cause):
    Faults(unstarted).set(bind=errno.EPERM)
    assert cause in refusal(unstarted, *flags, status=2)
    assert not database_path(unstarted).parent.exists()


def test_a_variable_is_checked_unless_a_flag_overrides_it(unstarted):
    assert "MILLIMON_MAX_EVENTS" in refusal(unstarted, status=2, MILLIMON_MAX_EVENTS="many")
    unstarted.env.update(MILLIMON_MAX_EVENTS="many", MILLIMON_RETAIN_DAYS="3")
    status = unstarted.start("--max-events", 5).json("/status")
    assert (status["limits"]["events"], status["store"]["retain_days"]) == (5, 3)


def test_unusable_paths_are_named(unstarted):
    file = unstarted.folder / "file"
    file.write_text("two words\n")
    assert str(file) in refusal(unstarted, "--state-dir", file)
    assert "too long" in refusal(unstarted, "--socket", unstarted.folder / ("s" * 120))
    assert "one token" in refusal(unstarted, "--token-file", file)
    assert f"{file}.absent" in refusal(unstarted, "--token-file", f"{file}.absent")


@pytest.mark.parametrize("text", [b"secret", b"secret\r\n", b"\xef\xbb\xbf secret\n\n"])
def test_a_token_file_may_come_from_any_editor(unstarted, text):
    (unstarted.folder / "token").write_bytes(text)
    daemon = unstarted.start("--token-file", unstarted.folder / "token")
    assert daemon.get("/jobs", headers={"Authorization": "Bearer secret"}).status == 200


@pytest.mark.parametrize("address", ["0.0.0.0:0", "[::]:0"])
def test_other_addresses_need_a_token(unstarted, address):
    # Even if the check broke, nothing would listen, and the message would be about the bind.
    Faults(unstarted).set(bind=errno.EPERM)
    assert "needs --token-file" in refusal(unstarted, "--listen", address)


def test_exit_when_idle_waits_for_jobs_and_requests(unstarted):
    puppet = unstarted.puppet()
    puppet.call("event", 1)
    daemon = unstarted.start("--exit-when-idle", 1)
    with daemon.request("/stream"):
        puppet.flush()
    time.sleep(1.3)
    with daemon.request("/stream"):
        assert puppet.finish() == 0
        time.sleep(1.3)
        assert daemon.process.running()
    assert daemon.process.wait() == 0 and not daemon.socket.exists()
    daemon.restart()
    assert daemon.jobs()[0]["state"] == "finished"


def test_a_second_signal_does_not_spoil_the_exit(daemon):
    daemon.connect(wire.hello()).flush()
    while daemon.process.running():
        daemon.process.send_signal(signal.SIGINT)
    assert daemon.process.wait() == 0
