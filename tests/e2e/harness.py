"""Runs the real daemon, and programs that report to it, in a scratch folder."""

import contextlib
import http.client
import json
import os
import resource
import select
import signal
import subprocess
import tempfile
import time
import urllib.parse
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, TypeVar

from tests.e2e import wire

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("MILLIMON_BUILD", ROOT / "build" / "release")).resolve()
# Only a failing test waits this long, so it can be generous to a loaded machine. Under a
# sanitizer, starting thousands of threads takes several times as long.
TIMEOUT_S = 60.0 if BUILD.name in ("asan", "tsan") else 20.0

T = TypeVar("T")

# Some programs crash on purpose. They inherit this, because to change a child's limits while it
# starts would race with a sanitizer's own change.
resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))


def wait_for(condition: Callable[[], T | None], timeout_s: float = TIMEOUT_S) -> T:
    """Polls until the condition gives something true, and returns that."""
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"after {timeout_s} s, {condition} still gives {result!r}")
        time.sleep(0.01)
    return result


def parse_json(text: bytes) -> Any:
    """Stricter than json.loads, which lets NaN and encoded surrogates through."""
    def refuse(constant: str) -> NoReturn:
        raise ValueError(f"{constant} is not JSON")
    return json.loads(text.decode(), parse_constant=refuse)


class Process:
    """A child whose standard output is read by line. `launch` is from Daemon.launch."""

    def __init__(self, launch: Mapping[str, Any]) -> None:
        self._errors = tempfile.TemporaryFile()
        self._output = b""
        self._popen = subprocess.Popen(
            **launch, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._errors)
        self.pid = self._popen.pid
        self.may_print_errors = False

    def errors(self) -> str:
        """Standard error so far."""
        return os.pread(self._errors.fileno(), 1 << 20, 0).decode(errors="replace")

    def write_line(self, line: str) -> None:
        assert self._popen.stdin
        self._popen.stdin.write(line.encode() + b"\n")

    def prints_more(self) -> bool:
        """Waits for more output. False if it has ended instead."""
        assert self._popen.stdout
        poller = select.poll()
        poller.register(self._popen.stdout, select.POLLIN)
        assert poller.poll(TIMEOUT_S * 1000), f"{self._popen.args!r} hangs\n{self.errors()}"
        piece = self._popen.stdout.read(65536)
        self._output += piece
        return bool(piece)

    def has_line(self) -> bool:
        """Waits for a whole line. False if the output ends instead."""
        while b"\n" not in self._output:
            if not self.prints_more():
                return False
        return True

    def read_line(self) -> str:
        assert self.has_line(), f"{self._popen.args!r} ended with {self.wait()}\n{self.errors()}"
        line, self._output = self._output.split(b"\n", 1)
        return line.decode()

    def running(self) -> bool:
        return self._popen.poll() is None

    def send_signal(self, number: int) -> None:
        self._popen.send_signal(number)

    def wait(self, timeout_s: float = TIMEOUT_S) -> int:
        """Returns the exit code, or minus the signal."""
        return self._popen.wait(timeout_s)

    def close_input(self) -> None:
        assert self._popen.stdin
        self._popen.stdin.close()

    def finish(self, timeout_s: float = TIMEOUT_S) -> int:
        self.close_input()
        return self.wait(timeout_s)

    def kill(self) -> None:
        self._popen.kill()
        self.wait()

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        self.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        try:
            yield
        finally:
            self.send_signal(signal.SIGCONT)

    def close(self) -> None:
        """Kills it if need be, and fails on a sanitizer's report or any unexpected complaint."""
        self.kill()
        errors = self.errors()
        for file in (self._popen.stdin, self._popen.stdout, self._errors):
            assert file
            file.close()
        assert "Sanitizer" not in errors and "runtime error" not in errors, errors
        assert self.may_print_errors or not errors, errors


class Call(NamedTuple):
    """A call's result, and the monotonic times between which it ran."""

    result: int
    before_ns: int
    after_ns: int


class Puppet(Process):
    """Makes library calls on request; programs/puppet.c lists them."""

    def __init__(self, launch: Mapping[str, Any]) -> None:
        super().__init__(launch)
        self.read_line()

    def call(self, command: str, *arguments: wire.Text | int) -> Call:
        """Takes at most one name, then numbers."""
        words = [command]
        for argument in arguments:
            value = argument.encode() if isinstance(argument, str) else argument
            words.append("x" + value.hex() if isinstance(value, bytes) else str(value))
        self.write_line(" ".join(words))
        return Call(*map(int, self.read_line().split()))

    def flush(self) -> None:
        assert self.call("flush", int(TIMEOUT_S * 1000 / 2)).result == 0


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes


class Daemon:
    """A millimond with its own socket, state folder and port, and the clients started for it.

    It starts on start(), so that clients can come first. Leaving a `with` block ends them all.
    """

    def __init__(self, *flags: object, env: Mapping[str, str] | None = None) -> None:
        self._cleanup = contextlib.ExitStack()
        # Not pytest's tmp_path, which can be too long for a socket's address.
        self.folder = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="mm-")))
        self.socket = self.folder / "ingest.sock"
        self.program: object = "millimond"
        self.wrapped: Sequence[object] = ()  # what follows a program that starts the daemon
        self.flags = flags
        self.env = dict(env or {})
        self.port = 0
        self._process: Process | None = None

    def __enter__(self) -> "Daemon":
        return self

    def __exit__(self, *exception: object) -> None:
        with self._cleanup:
            if self._process:
                self.stop()

    @property
    def process(self) -> Process:
        assert self._process, "the daemon is not running"
        return self._process

    @property
    def is_running(self) -> bool:
        return self._process is not None

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def environment(self, **extra: str) -> dict[str, str]:
        """Leads to this daemon and no other, and leaves out whatever would name or join a job."""
        foreign = ("MILLIMON_", "SLURM_", "PMI", "OMPI_")
        env = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
        env.update(MILLIMON_SOCKET=str(self.socket), XDG_RUNTIME_DIR=str(self.folder),
                   MILLIMON_STATE_DIR=str(self.folder / "state"))
        # Some programs crash on purpose, and must die of the signal as they would in use.
        env["ASAN_OPTIONS"] = "handle_segv=0:" + env.get("ASAN_OPTIONS", "")
        return env | extra

    def start(self, *flags: object) -> "Daemon":
        self._process = self.spawn(
            self.program, *self.wrapped, "--listen", "127.0.0.1:0", *self.flags, *flags, **self.env)
        self._process.may_print_errors = True
        address, _, port = self._process.read_line().rpartition(":")
        assert address in ("listening on http://127.0.0.1", "listening on http://[::1]")
        self.port = int(port)
        return self

    def stop(self) -> None:
        process, self._process = self.process, None
        process.send_signal(signal.SIGTERM)
        status = process.wait()
        assert status == 0, f"millimond ended with {status}\n{process.errors()}"

    def kill(self) -> None:
        process, self._process = self.process, None
        assert process.running(), process.errors()
        process.kill()

    def restart(self, *flags: object) -> None:
        """Starts again on the same socket and state folder. The port changes."""
        if self._process:
            self.stop()
        self.start(*flags)

    def launch(self, command: Sequence[object], env: Mapping[str, str]) -> dict[str, Any]:
        """Arguments for subprocess. A bare name means a program of the build."""
        return {"args": [str(BUILD / "bin" / str(command[0])), *map(str, command[1:])], "env": env}

    def spawn(self, *command: object, **env: str) -> Process:
        process = Process(self.launch(command, self.environment(**env)))
        self._cleanup.callback(process.close)
        return process

    def puppet(self, program: object = "puppet", /, **env: str) -> Puppet:
        puppet = Puppet(self.launch([program], self.environment(**env)))
        self._cleanup.callback(puppet.close)
        return puppet

    def connect(self, *frames: bytes) -> wire.Client:
        client = wire.Client(self.socket, TIMEOUT_S)
        self._cleanup.callback(client.close)
        client.send(*frames)
        return client

    @contextlib.contextmanager
    def request(self, path: str, method: str = "GET", headers: Mapping[str, str] | None = None,
                **query: object) -> Iterator[http.client.HTTPResponse]:
        """For replies that are read bit by bit. A keyword loses its last underscore: from_=3."""
        if query:
            path += "?" + urllib.parse.urlencode({k.rstrip("_"): v for k, v in query.items()})
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT_S)
        with contextlib.closing(connection):
            connection.request(method, path, headers=headers or {})
            with connection.getresponse() as response:
                yield response

    def get(self, path: str, **options: Any) -> Reply:
        with self.request(path, **options) as response:
            return Reply(response.status, response.headers, response.read())

    def json(self, path: str, **query: object) -> Any:
        reply = self.get(path, **query)
        assert reply.status == 200, f"{path} {query}: {reply.status} {reply.body!r}"
        assert reply.headers.get_content_type() == "application/json"
        return parse_json(reply.body)

    def counter(self, name: str) -> int:
        return int(self.json("/status")["counters"][name])

    def jobs(self) -> Any:
        return self.json("/jobs")["jobs"]

    def regions(self, **query: object) -> dict[str, Any]:
        """By name."""
        return {region["name"]: region for region in self.json("/regions", **query)["regions"]}

    def only_process(self, **query: object) -> Any:
        """The entry in /report of a job's one process."""
        (process,) = self.json("/report", **query)["processes"]
        return process

    def final_report(self, **query: object) -> Any:
        """Waits for a job to appear and end."""
        self.get("/healthz")  # or the first question can overtake a connection that came before it

        def ended() -> Any:
            reply = self.get("/report", **query)
            if reply.status == 404:
                return None
            report = parse_json(reply.body)
            return report if report["job"]["state"] != "running" else None
        return wait_for(ended)

    def follow(self, job: object, **query: object) -> list[Any]:
        """Polls /summary from a job's start until it has ended. Returns the replies with bins."""
        since = self.json("/report", job=job)["job"]["start_ms"]
        deadline = time.monotonic() + TIMEOUT_S
        replies = []
        while time.monotonic() < deadline:
            reply = self.json("/summary", job=job, since=since, wait_ms=1000, **query)
            if reply["values"]:
                replies.append(reply)
            if reply["ended"]:
                return replies
            since = reply["next_ms"]
        raise TimeoutError(f"the summary of {job} does not end")

    def send_history(self, job: str, bins: Sequence[wire.Bin], *, bin_ms: int = 1,
                     source: wire.Source = wire.Source.REGIONS, key: str = "",
                     start_ms: int | None = None) -> int:
        """Makes a finished job that lived for just these bins, by default from a whole second a
        moment ago. Returns its start on the timeline."""
        offset_ms: int = self.json("/status")["timeline_offset_ms"]
        if start_ms is None:
            start_ms = (wire.now_ms() + offset_ms - len(bins) * bin_ms) // 1000 * 1000 - 1000
        first_ms = start_ms - offset_ms
        client = self.connect(
            wire.hello(job, key=key, start_ns=first_ms * wire.MS, sources=[source]))
        for at in range(0, len(bins), 4000):
            client.send(wire.busy(first_ms + at * bin_ms, bins[at:at + 4000], bin_ms, source))
        client.flush(wire.exited(time_ns=(first_ms + len(bins) * bin_ms) * wire.MS))
        return start_ms


def join_bins(replies: Sequence[Any]) -> dict[int, Any]:
    """Maps each bin's start to its value, and checks that the replies leave no gap or overlap."""
    bins = {}
    next_ms = replies[0]["start_ms"]
    for reply in replies:
        assert reply["start_ms"] == next_ms
        for value in reply["values"]:
            bins[next_ms] = value
            next_ms += reply["bin_ms"]
        assert reply["next_ms"] == next_ms
    return bins


def total(replies: Sequence[Any]) -> float:
    return sum(value or 0.0 for value in join_bins(replies).values())


def server_sent(response: http.client.HTTPResponse) -> Iterator[Any]:
    """The objects of a /stream, as they arrive."""
    for line in response:
        if line.startswith(b"data:"):
            yield parse_json(line.removeprefix(b"data:"))
