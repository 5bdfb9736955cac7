"""The units, and the daemon's side of systemd's protocols. The tests play systemd's part."""

import contextlib
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.e2e import wire
from tests.e2e.harness import BUILD, ROOT, TIMEOUT_S, total, wait_for
from tests.e2e.installed import install, run, sanitized

SERVICE = ROOT / "systemd/system/millimon.service.in"
SYSTEM_UNITS, USER_UNITS = "lib/systemd/system", "share/systemd/user"

# Moves the descriptors named first to where systemd puts them, then becomes the rest.
ACTIVATE = """
import fcntl, os, sys
passed = [fcntl.fcntl(int(fd), fcntl.F_DUPFD_CLOEXEC, 100) for fd in sys.argv[1].split()]
for fd in sys.argv[1].split():
    os.close(int(fd))
for place, fd in enumerate(passed, 3):
    os.dup2(fd, place)
os.environ.update(LISTEN_FDS=str(len(passed)), LISTEN_PID=str(os.getpid()))
os.execv(sys.argv[2], sys.argv[2:])
"""


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def settings(unit, key):
    return re.findall(rf"^{key}=(.*)", unit.read_text(), re.MULTILINE)


class Manager:
    """Holds the socket unit's sockets, in a scratch folder, across runs of the daemon."""

    def __init__(self, daemon, cleanup):
        self.daemon, self.cleanup = daemon, cleanup
        self.log = daemon.folder / "journal"
        self.notices = self.bind(daemon.folder / "notify", socket.SOCK_DGRAM)
        self.notices.settimeout(TIMEOUT_S)
        paths = [daemon.folder / Path(path).name
                 for path in settings(SERVICE.with_name("millimon.socket"), "ListenStream")]
        daemon.socket, self.http_path = paths
        self.sockets = [self.bind(path, socket.SOCK_STREAM) for path in paths]
        for listener in self.sockets:
            listener.listen()

    def bind(self, path, kind):
        bound = self.cleanup.enter_context(socket.socket(socket.AF_UNIX, kind))
        bound.bind(str(path))
        return bound

    def launch(self, *wrapper, **env):
        """As the unit does: no arguments, and all settings in the environment."""
        environment = self.daemon.environment(
            NOTIFY_SOCKET=self.notices.getsockname(), JOURNAL_STREAM="0:0",
            STATE_DIRECTORY=str(self.daemon.folder / "service"), MILLIMON_LISTEN="127.0.0.1:0")
        del environment["MILLIMON_SOCKET"], environment["MILLIMON_STATE_DIR"]
        passed = [listener.fileno() for listener in self.sockets]
        with self.log.open("w") as log:
            self.process = self.cleanup.enter_context(subprocess.Popen(
                [*wrapper, sys.executable, "-Sc", ACTIVATE, " ".join(map(str, passed)),
                 BUILD / "bin/millimond"],
                env=environment | env, pass_fds=passed, stdout=log, stderr=log))
        self.cleanup.callback(self.process.kill)

    def start(self, *wrapper, **env):
        self.launch(*wrapper, **env)
        self.await_notice("READY=1")
        self.daemon.port = int(re.search(r"listening on .*:(\d+)", self.log.read_text())[1])

    def await_notice(self, notice):
        while notice not in self.notices.recv(4096).decode().split("\n"):
            pass

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        self.await_notice("STOPPING=1")
        assert self.process.wait(TIMEOUT_S) == 0, self.log.read_text()

    def get_over_unix(self, path):
        with socket.socket(socket.AF_UNIX) as client:
            client.settimeout(TIMEOUT_S)
            client.connect(str(self.http_path))
            client.sendall(f"GET {path} HTTP/1.0\r\n\r\n".encode())
            return b"".join(iter(lambda: client.recv(65536), b""))


@pytest.fixture
def manager(unstarted):
    with contextlib.ExitStack() as cleanup:
        yield Manager(unstarted, cleanup)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    if sanitized():
        pytest.skip("the release variant covers installing")
    return install(tmp_path_factory.mktemp("units") / "100% odd")


@needs("systemd-analyze")
@pytest.mark.parametrize("scope, folder", [("--system", SYSTEM_UNITS), ("--user", USER_UNITS)])
def test_the_units_verify(prefix, tmp_path, scope, folder):
    units = [prefix / folder / name for name in ("millimon.service", "millimon.socket")]
    assert run("systemd-analyze", scope, "verify", "--recursive-errors=yes", "--man=no", *units,
               XDG_RUNTIME_DIR=str(tmp_path)) == ""


@needs("systemd-analyze")
def test_the_security_score_is_at_most_two(prefix):
    run("systemd-analyze", "security", "--offline=true", "--threshold=20",
        prefix / SYSTEM_UNITS / "millimon.service")


@needs("systemctl")
def test_enabling_one_unit_enables_both(prefix, tmp_path):
    shutil.copytree(prefix / SYSTEM_UNITS, tmp_path / "usr" / SYSTEM_UNITS)
    run("systemctl", f"--root={tmp_path}", "enable", "millimon")
    assert {"/".join(link.parts[-2:]) for link in tmp_path.glob("etc/systemd/system/*/*")} == {
        "multi-user.target.wants/millimon.service", "sockets.target.wants/millimon.socket"}


def test_the_socket_units_listen_where_clients_look():
    for kind, folder in ("system", "/run"), ("user", "%t"):
        assert settings(ROOT / "systemd" / kind / "millimon.socket", "ListenStream") == [
            f"{folder}/millimon/millimon.sock", f"{folder}/millimon/millimon.sock.http"]


def test_a_client_that_came_first_is_served_on_every_socket(manager, unstarted):
    client = unstarted.connect(wire.hello("early"), wire.event(1))
    manager.start()
    client.flush()
    assert unstarted.only_process(job="early")["events"]["count"] == 1
    assert b'"early"' in manager.get_over_unix("/jobs")
    manager.stop()
    assert list((unstarted.folder / "service").glob("*.*"))


@needs("systemd-socket-activate")
def test_systemds_own_activator_starts_it(unstarted):
    process = unstarted.spawn(
        shutil.which("systemd-socket-activate"), "-l", unstarted.socket,
        "-l", f"{unstarted.socket}.http", "-E", "MILLIMON_STATE_DIR", BUILD / "bin/millimond",
        "--listen", "127.0.0.1:0")
    process.may_print_errors = True
    wait_for(lambda: process.errors().count("Listening on") == 2)
    unstarted.connect(wire.hello("first")).flush()
    process.send_signal(signal.SIGTERM)
    assert process.wait() == 0


def test_sigterm_stores_everything_and_leaves_the_sockets_for_the_next(manager, unstarted):
    manager.start()
    puppet = unstarted.puppet(MILLIMON_JOB="long")
    puppet.call("span", "step", 0)
    puppet.flush()
    unstarted.connect(wire.hello("unflushed"), wire.event(7), wire.exited())
    unstarted.final_report(job="unflushed")
    manager.stop()
    puppet.call("span", "step", 0)
    manager.start()
    puppet.flush()
    assert len(unstarted.jobs()) == 2
    assert unstarted.regions(job="long")["step"]["count"] == 2
    assert unstarted.only_process(job="unflushed")["events"]["last"] == 7
    assert b'"long"' in manager.get_over_unix("/jobs")
    manager.stop()


def test_an_idle_daemon_feeds_the_watchdog(manager):
    manager.start(WATCHDOG_USEC="150000")
    for _ in range(4):
        manager.await_notice("WATCHDOG=1")
    manager.stop()


def test_the_environment_chooses_the_address_and_the_token(manager, unstarted):
    (unstarted.folder / "token").write_text("secret\n")
    manager.start(MILLIMON_LISTEN="localhost:0",
                  MILLIMON_TOKEN_FILE=str(unstarted.folder / "token"))
    assert unstarted.port != 6455
    manager.stop()
    manager.start(MILLIMON_TOKEN_FILE=str(unstarted.folder / "token"))
    assert unstarted.get("/jobs").status == 401
    assert unstarted.get("/jobs", token="secret").status == 200
    manager.stop()


@pytest.mark.parametrize("names", [["TOKEN_FILE"], ["TLS_CERT", "TLS_KEY"]], ids="+".join)
def test_a_missing_secret_fails_before_readiness_with_a_line_for_the_journal(manager, names):
    """The unit's stand-in for a missing file must never pass for a secret."""
    example = (ROOT / "systemd/millimon.env").read_text()
    defaults = dict(line.split(":") for line in settings(SERVICE, "SetCredential"))
    env = {}
    for name in names:
        credential = re.search(rf"{name}=/run/credentials/millimon.service/(.*)", example)[1]
        path = manager.daemon.folder / credential
        path.write_text(defaults[credential].replace("\\n", "\n"))
        env[f"MILLIMON_{name}"] = str(path)
    manager.launch(**env)
    assert manager.process.wait(TIMEOUT_S) == 1
    assert re.fullmatch(r"(<[0-7]>[^\n]+\n)*<3>[^\n]+\n", manager.log.read_text())
    manager.notices.sendto(b"end", manager.notices.getsockname())
    assert b"READY=1" not in list(iter(lambda: manager.notices.recv(4096), b"end"))


def allowed_calls():
    groups = {}
    for block in run("systemd-analyze", "syscall-filter").split("\n\n"):
        names = re.findall(r"^ *([@\w-]+)$", block, re.MULTILINE)
        if names:
            groups[names[0]] = names[1:]

    def expand(names):
        return {call for name in names
                for call in (expand(groups[name]) if name.startswith("@") else [name])}

    allowed = expand(["@default"])
    for line in settings(SERVICE, "SystemCallFilter"):
        calls = expand(line.lstrip("~").split())
        allowed = allowed - calls if line.startswith("~") else allowed | calls
    return allowed


@needs("systemd-analyze")
@needs("strace")
@pytest.mark.skipif(sanitized(), reason="a sanitizer makes system calls of its own")
def test_the_main_job_stays_inside_the_sandbox(manager, unstarted):
    if subprocess.run(["strace", "-o", os.devnull, "true"]).returncode != 0:
        pytest.skip("ptrace is not allowed here")
    trace = unstarted.folder / "trace"
    # After a token, the daemon also asks the kernel who its TCP peers are.
    (unstarted.folder / "token").write_text("secret\n")
    manager.start(MILLIMON_TOKEN_FILE=str(unstarted.folder / "token"))
    manager.stop()
    # -D keeps the daemon as the direct child, which the signal and the exit status need.
    manager.start("strace", "-D", "-f", "-o", trace, WATCHDOG_USEC="1000000")
    assert unstarted.spawn("hello").wait() == 0
    assert unstarted.final_report()["processes"][0]["events"]["count"] == 1000
    assert total(unstarted.follow("hello")) >= 2
    assert b'"work"' in manager.get_over_unix("/regions")
    manager.stop()
    wait_for(lambda: re.search(rf"^{manager.process.pid} +\+\+\+", trace.read_text(), re.MULTILINE))

    text = trace.read_text().partition(f'execve("{BUILD}/bin/millimond"')[2]
    used = set(re.findall(r"^\d+ +(\w+)\(", text, re.MULTILINE))
    assert {"pidfd_open", "recvmsg"} <= used
    # SQLite sets the owner of its files only as root, which the service never is.
    assert used - allowed_calls() <= ({"fchown"} if os.geteuid() == 0 else set())
    (families,) = settings(SERVICE, "RestrictAddressFamilies")
    assert set(re.findall(r" socket\((\w+)", text)) <= set(families.split())
    assert "PROT_WRITE|PROT_EXEC" not in text and not re.search(r"mprotect\(.*PROT_EXEC", text)
