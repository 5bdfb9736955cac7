"""`run --output` leaves the job's whole report whatever becomes of daemons and folders, or says why
not."""

import contextlib
import fcntl
import os
import re
import select
import shutil
import signal
import socket
import socketserver
import sqlite3
import subprocess
import threading
import time
from pathlib import Path

import pytest

from tests.e2e import wire
from tests.e2e.command import PROGRAM, millimon, prose
from tests.e2e.harness import BUILD, TIMEOUT_S, parse_json, wait_for
from tests.e2e.history import sql
from tests.e2e.on_demand import listener, stop_at
from tests.e2e.test_output import jobs, kept

# It holds 64 MiB and frees it, waits for a line, and prints the CPU time that it has used.
JOB = """
import os, sys, time
def work():
    start = time.process_time()
    while time.process_time() < start + 0.15: pass
held = b"1" * (64 << 20); work(); print(flush=True); sys.stdin.readline()
del held; print(flush=True); sys.stdin.readline()
work(); print(time.process_time(), flush=True); os._exit(3)
"""


class Job:
    """One under `run --quiet --output`, which is past its peak and has been kept once."""

    def __init__(self, place, name="out", **env):
        self.folder = place.folder / name
        self.run = place.spawn("millimon", "run", "--quiet", "--interval", 0.05, "--output",
                               self.folder, "/usr/bin/python3", "-c", JOB, **env)
        self.run.read_line()
        wait_for(lambda: self.peak_kb() > 64 << 10)
        self.run.write_line("")
        self.run.read_line()

    def peak_kb(self):
        return max((file["report"]["peak"]["rss_kb"] or 0 for file in kept(self.folder)), default=0)

    def saved_again(self):
        saved_ms = kept(self.folder)[0]["saved_ms"]
        wait_for(lambda: kept(self.folder)[0]["saved_ms"] > saved_ms + 100)

    def finish(self):
        self.run.close_input()
        cpu_s = float(self.run.read_line())
        assert self.run.wait() == 3
        (job,) = jobs(self.folder)
        assert job["job"]["exit_code"] == 3 and job["peak"]["rss_kb"] > 64 << 10
        assert job["cpu_s"] == pytest.approx(cpu_s, abs=0.03)
        assert len(job["processes"]) == 1
        return job

    def finish_whole(self):
        job = self.finish()
        assert not {"history_lost", "frames_dropped"} & set(job["notices"])
        assert max(filter(None, job["usage"]["rss_kb"])) > 64 << 10
        return job


@pytest.fixture
def place(unstarted):
    """Whatever daemons come to listen under its folder are stopped."""
    unstarted.environment = lambda real=unstarted.environment, **extra: real(**{
        "MILLIMON_LISTEN": "127.0.0.1:0", "TMPDIR": str(unstarted.folder), **extra})
    yield unstarted
    if unstarted.is_running:
        unstarted.stop()
    for path in list(unstarted.folder.rglob("*.sock*")):
        if path.is_socket() and path.suffix != ".http":
            with contextlib.suppress(FileNotFoundError, ConnectionRefusedError):
                stop_at(path)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("at_the_end", [False, True])
def test_the_daemon_is_killed_with_another_job(place, number, at_the_end):
    job = Job(place)
    with job.run.paused():
        stop_at(place.socket, number)
        if at_the_end:
            job.run.write_line("")
    if not at_the_end:
        job.saved_again()
    job.finish_whole()
    assert len(parse_json(millimon(place, "jobs", "--json").stdout.encode())["jobs"]) == 1


def test_a_program_with_the_library_goes_on_with_the_next_daemon(place):
    folder = place.folder / "out"
    run = place.spawn("millimon", "run", "--quiet", "--output", folder, BUILD / "bin" / "puppet")
    run.read_line()
    for number in (1, 2):
        first = listener(place.socket)
        run.write_line(f"event {number}")
        run.read_line()
        stop_at(place.socket, signal.SIGKILL)
        wait_for(lambda: listener(place.socket, absent=first) != first)
    run.write_line("flush 10000")
    assert run.read_line().startswith("0 ") and run.finish() == 0
    (job,) = jobs(folder)
    assert job["processes"][0]["events"]["count"] == 2 and "outage" in job["notices"]


@contextlib.contextmanager
def relayed(daemon, suffix, intercept):
    """Another path to the daemon, where one of its sockets passes what is sent through a
    function."""
    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.socket(socket.AF_UNIX) as real, contextlib.suppress(ConnectionError):
                real.connect(f"{daemon.socket}{suffix}")
                other = {real: self.request, self.request: real}
                while data := (source := select.select(other, [], [])[0][0]).recv(1 << 20):
                    other[source].sendall(data if source is real else intercept(data))

    path = daemon.folder / "relay"
    direct = "" if suffix else ".http"
    Path(f"{path}{direct}").symlink_to(f"{daemon.socket}{direct}")
    with socketserver.ThreadingUnixStreamServer(f"{path}{suffix}", Relay) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield str(path)
        finally:
            server.shutdown()


def test_a_file_is_dated_no_later_than_its_view_of_the_job(daemon, tmp_path):
    """Or of several ranks' files, one that missed the job's end could count as the newest."""
    asked_ms = []

    def delay(data):
        if data.startswith(b"GET /kept"):
            asked_ms.append(time.time() * 1000)
            time.sleep(0.02)
        return data

    with relayed(daemon, ".http", delay) as path:
        millimon(daemon, "run", "--quiet", "--output", tmp_path, "true", MILLIMON_SOCKET=path)
    assert kept(tmp_path)[0]["saved_ms"] <= asked_ms[-1]


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_daemon_goes_between_the_end_of_a_job_and_its_flush(daemon, tmp_path, is_killed):
    """It has stored all, and the next daemon must not be told of the job as a new one."""
    flush, has_ended = wire.frame(wire.Type.FLUSH, (1).to_bytes(8, "little")), threading.Event()

    def withhold(data):
        if data[4:6] == wire.Type.HELLO.to_bytes(2, "little"):
            # Without pidfds the daemon checks the sender's start, and its peer is the relay.
            ticks = int.from_bytes(data[:4], "little") + 8
            return data[:ticks] + bytes(8) + data[ticks + 8:]
        if has_ended.is_set() or not data.endswith(flush):
            return data
        has_ended.set()
        return data.removesuffix(flush)

    with relayed(daemon, "", withhold) as path:
        run = daemon.spawn("millimon", "run", "--quiet", "--output", tmp_path, "grep", "absent",
                           MILLIMON_SOCKET=path)
        wait_for(lambda: kept(tmp_path))
        run.close_input()
        assert has_ended.wait(TIMEOUT_S)
        with run.paused():
            wait_for(lambda: sql(daemon, "SELECT id FROM jobs WHERE end_ms IS NOT NULL"))
            daemon.kill() if is_killed else daemon.stop()
            daemon.start()
        assert run.wait() == 1
    assert [job["exit_code"] for job in daemon.jobs()] == [1]
    assert jobs(tmp_path)[0]["job"]["exit_code"] == 1


def test_a_daemon_started_by_hand_is_replaced_on_its_own_history(place):
    place.start("--state-dir", place.folder / "elsewhere")
    job = Job(place)
    place.kill()
    job.finish_whole()


def test_without_a_report_to_keep_such_a_daemon_is_left_to_its_owner(place):
    place.start()
    run = place.spawn("millimon", "run", "--quiet", "cat")
    wait_for(place.jobs)
    place.stop()
    assert run.finish() == 0 and not place.socket.exists()


def test_a_history_that_dies_with_its_daemon_is_said_to_be_missing(place):
    job = Job(place)
    job.run.may_print_errors = True
    client = place.connect(wire.hello("for a commit"))
    client.flush()
    for _ in range(25):  # until `run` has heard that the peak is stored
        job.saved_again()
    with job.run.paused():
        stop_at(place.socket, signal.SIGKILL)
        shutil.rmtree(place.folder / "state")
    assert "history_lost" in job.finish()["notices"]
    earlier = re.fullmatch("millimon: the report .* may not be whole: .* is in (.*)\n",
                           job.run.errors())[1]
    assert max(filter(None, jobs(job.folder / earlier)[0]["usage"]["rss_kb"])) > 64 << 10


@pytest.mark.parametrize("names", ["ingest.sock*", "ingest.sock.http", "state", "state/*-wal",
                                   "[is]*"])
@pytest.mark.parametrize("by_hand", [False, True])
def test_files_are_deleted_under_the_daemon(place, names, by_hand):
    if by_hand:
        place.start()
    millimon(place, "run", "--name", "before", "true")
    job = Job(place)
    pid = listener(place.socket)
    for path in list(place.folder.glob(names)):
        # A folder is moved first, or the daemon could refill it before it is gone.
        shutil.rmtree(path.rename(place.folder / "gone")) if path.is_dir() else path.unlink()
    job.finish_whole()
    # A moment later the daemon has made both sockets again, or has left if it was not needed.
    wait_for(lambda: [listener(f"{place.socket}{end}", absent=0) > 0 for end in ("", ".http")]
             in ([True, True], [by_hand, by_hand]))
    if by_hand:
        assert listener(place.socket) == pid
        assert "ok history" in prose(place, "doctor")
        place.kill()
    assert re.search("python3.* before", prose(place, "jobs"))


def test_a_socket_is_deleted_while_the_daemon_starts(place):
    place.start().stop()
    with contextlib.closing(sqlite3.connect(place.folder / "state" / "history.db")) as holder:
        holder.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE")
        daemon = place.spawn(BUILD / "bin" / "millimond")
        daemon.may_print_errors = True
        wait_for(place.socket.exists)
        place.socket.unlink()
    wait_for(lambda: listener(place.socket, absent=0) == daemon.pid)


def test_a_file_in_the_place_of_the_history_is_not_overwritten(daemon):
    history = daemon.folder / "state" / "history.db"
    history.unlink()
    history.write_text("a backup")
    daemon.connect(wire.hello())
    wait_for(lambda: not daemon.json("/status")["store"]["ok"])
    assert "another file has taken its place" in prose(daemon, "doctor", status=1)
    assert history.read_text() == "a backup"
    history.unlink()
    wait_for(lambda: daemon.json("/status")["store"]["ok"])


def test_two_socket_paths_lead_to_the_daemon_of_one_history(place):
    login, batch = ({"MILLIMON_SOCKET": "", "XDG_RUNTIME_DIR": str(place.folder / name)}
                    for name in ("login", "batch"))
    for name in ("login", "batch"):
        (place.folder / name).mkdir()
    first, second = Job(place, "first", **login), Job(place, "second", **batch)
    place.puppet(MILLIMON_JOB="linked", **batch).flush()
    assert "linked" in prose(place, "jobs", **login)
    stop_at(place.folder / "login/millimon/millimon.sock", signal.SIGKILL)
    second.finish_whole()
    first.finish_whole()


def in_own_tmp(place, script, **env):
    """With a /tmp of its own, in which the place's folder is /mnt. Its daemons end with it."""
    isolate = ["unshare", "--map-root-user", "--mount", "--pid", "--kill-child", "--mount-proc"]
    if subprocess.run([*isolate, "true"]).returncode != 0:
        pytest.skip("no user namespaces")
    setup = ('mkdir "$1/build"; mount --bind "$2" "$1/build"; mount --rbind "$1" /mnt; cd /mnt; '
             'mount -t tmpfs none /tmp; mkdir -p "$2"; mount --bind build "$2"; '
             "PATH=$2/bin:$PATH; ")
    variables = {"MILLIMON_SOCKET": "", "MILLIMON_STATE_DIR": "", "XDG_STATE_HOME": "",
                 "TMPDIR": "", "HOME": "/mnt/home"}
    result = subprocess.run(
        [*isolate, "sh", "-ec", setup + script, "sh", place.folder, BUILD], text=True,
        env=place.environment(**variables | env), capture_output=True, timeout=TIMEOUT_S)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def test_a_runtime_folder_from_another_machine_and_a_read_only_home(place):
    script = """mkdir home; mount -t tmpfs -o ro none home
                echo event 7 | millimon run --quiet --output out puppet; millimon jobs"""
    assert "puppet" in in_own_tmp(place, script, XDG_RUNTIME_DIR="/run/user/none")
    assert jobs(place.folder / "out")[0]["processes"][0]["events"]["last"] == 7


def test_a_logout_removes_the_runtime_folder_under_a_job(place):
    job = """rm -r /mnt/login; until [ -S /tmp/millimon-0/millimon.sock ]; do sleep 0.05; done
             echo event 7 | puppet"""
    in_own_tmp(place, f"mkdir login; millimon run --quiet --output out sh -c '{job}'",
               XDG_RUNTIME_DIR="/mnt/login")
    (job,) = jobs(place.folder / "out")
    assert job["job"]["exit_code"] == 0
    assert 7 in [process["events"]["last"] for process in job["processes"]]


@contextlib.contextmanager
def unusable(place, how):
    state = place.folder / "state"
    with contextlib.ExitStack() as stack:
        if how == "no folder":
            state.touch()
        elif how == "damaged":
            state.mkdir()
            (state / "history.db").write_text("precious" * 1000)
        elif how == "held from out of reach":
            state.mkdir()
            fcntl.flock(stack.enter_context(open(state / "lock", "w")), fcntl.LOCK_EX)
        else:
            for suffix in ("", ".http"):
                holder = stack.enter_context(socket.socket(socket.AF_UNIX))
                holder.bind(f"{place.socket}{suffix}")
                holder.listen()
        yield


@pytest.mark.parametrize("how", ["no folder", "damaged", "held from out of reach", "never answers"])
def test_a_spare_daemon_stands_in(place, how):
    with unusable(place, how):
        job = Job(place)
        stop_at(f"{place.socket}.spare", signal.SIGKILL)
        job.finish_whole()
        said = millimon(place, "run", "--name", "next", "--output", place.folder / "next",
                        "true").stderr
    assert "using a spare daemon: " in said
    found = re.search(r"MILLIMON_SOCKET=(\S+) millimon report (\d+)", said)
    assert "next" in prose(place, "report", found[2], MILLIMON_SOCKET=found[1])


def test_a_spare_is_started_elsewhere_if_the_sockets_folder_is_of_no_use(place):
    Job(place, MILLIMON_SOCKET="/dev/null/none").finish_whole()


def test_a_daemon_that_stops_answering_for_good_is_left_for_a_spare(place):
    place.start()
    job = Job(place)
    job.run.may_print_errors = True
    with place.process.paused():
        notices = job.finish()["notices"]
    assert ("history_lost" in notices) == ("may not be whole" in job.run.errors())


def test_with_no_daemon_to_be_had_it_says_why_even_if_quiet(place):
    alone = shutil.copy(PROGRAM, place.folder)
    isolate = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*isolate, "true"]).returncode != 0:
        pytest.skip("no user namespaces")
    script = 'mount -t tmpfs none /dev/shm; PATH=/none "$0" run --quiet --output "$1" /bin/false'
    result = subprocess.run([*isolate, "sh", "-c", script, alone, place.folder / "out"], text=True,
                            env=place.environment(), capture_output=True, timeout=TIMEOUT_S)
    assert result.returncode == 1
    assert re.search("cannot run millimond.*\n.*cannot keep the report", result.stderr)


def test_the_daemon_takes_over_no_binding_or_soft_limit(place):
    script = 'ulimit -S -v 1000000000000; ulimit -S -t 1000; exec taskset -c "$1" "$0" run true'
    cpu = min(os.sched_getaffinity(0))
    subprocess.run(["sh", "-c", script, PROGRAM, str(cpu)], env=place.environment(), check=True,
                   capture_output=True, timeout=TIMEOUT_S)
    pid = listener(place.socket)
    assert os.sched_getaffinity(pid) >= os.sched_getaffinity(0)
    limits = Path(f"/proc/{pid}/limits").read_text()
    assert len(re.findall("Max (address space|cpu time) +unlimited", limits)) == 2


def test_a_ranks_hard_limit_gets_a_daemon_that_serves_no_other_job(place):
    script = """ulimit -v 1000000000000; millimon run --quiet --output out true
                ls /tmp/millimon-0/*.http"""
    assert in_own_tmp(place, script, XDG_RUNTIME_DIR="", SLURM_PROCID="0").split() == [
        "/tmp/millimon-0/millimon.sock.spare.http"]
    assert jobs(place.folder / "out")[0]["job"]["exit_code"] == 0


def test_a_job_with_a_hard_limit_lets_others_restart_the_daemon_first(place):
    prose(place, "url")
    script = 'ulimit -v 1000000000000; exec "$0" run --quiet sh -c "echo; read line"'
    run = place.spawn("/bin/sh", "-c", script, PROGRAM)
    run.read_line()
    first, killed_s = listener(place.socket), time.monotonic()
    os.kill(first, signal.SIGKILL)
    wait_for(lambda: listener(place.socket, absent=first) != first)
    assert time.monotonic() - killed_s >= 2
    run.write_line("")
    assert run.wait() == 0


def test_what_the_last_commit_stored_is_acknowledged(daemon):
    client = daemon.connect(wire.hello())
    client.flush()
    with daemon.process.paused():
        client.send(wire.numbered(wire.exited()))
        daemon.process.send_signal(signal.SIGTERM)
    assert client.next_ack()[0] == 1


def test_peaks_only_ever_rise(daemon):
    daemon.connect(wire.hello(), wire.usage(vmem_kb=50, rss_kb=5), wire.peaks(40, 9)).flush()
    peak = daemon.json("/report")["peak"]
    assert (peak["vmem_kb"], peak["rss_kb"], peak["pss_kb"]) == (50, 9, None)


def test_a_service_records_though_its_port_is_busy(unstarted):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        unstarted.env["NOTIFY_SOCKET"] = str(unstarted.folder / "notify")
        unstarted.start("--listen", f"127.0.0.1:{holder.getsockname()[1]}")
        assert unstarted.port != holder.getsockname()[1]
    unstarted.connect(wire.hello("heard")).flush()
    assert unstarted.jobs()[0]["name"] == "heard" and "free port" in unstarted.process.errors()


def test_doctor_does_not_advise_ending_whoever_holds_a_services_socket(place):
    holder = f"""
import socket, subprocess
held = [socket.socket(socket.AF_UNIX) for _ in range(2)]
for each, suffix in zip(held, ("", ".http")):
    each.bind("/mnt/held" + suffix); each.listen()
subprocess.run(["{PROGRAM}", "doctor"])"""
    said = in_own_tmp(place, 'exec /usr/bin/python3 -c "$HOLDER"', HOLDER=holder,
                      MILLIMON_SOCKET="/mnt/held")
    assert "systemctl status millimon" in " ".join(said.split()) and "kill" not in said
