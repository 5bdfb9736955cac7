"""Replies a second with the newest 1,000 bins of a live job, against two other servers."""

import contextlib
import http.client
import json
import random
import re
import statistics
import struct
import subprocess
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tests.bench.figures import Figure, cpu_s
from tests.e2e.harness import BUILD, ROOT, TIMEOUT_S, Daemon, wait_for

POINTS = 1000
ROUNDS = 9
CONNECTIONS = 16
PROMETHEUS = BUILD.parent / "prometheus" / "usr" / "bin"
STEP_S = 5


class Server(NamedTuple):
    pid: int
    port: int
    path: str

    def get(self) -> tuple[int, bytes]:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT_S)
        with contextlib.closing(connection):
            connection.request("GET", self.path)
            reply = connection.getresponse()
            return reply.status, reply.read()

    def body(self) -> bytes:
        status, body = self.get()
        assert status == 200, (self.path, status, body)
        return body


class Round(NamedTuple):
    per_second: float
    cpu_us: float  # the server's, for one reply


def load(server: Server) -> Round:
    """For a second. The replies must be good, and on average as long as one that is read here."""
    size = len(server.body())
    before_s = cpu_s(server.pid)
    output = subprocess.run(
        ["wrk", "--threads", "1", "--connections", str(CONNECTIONS), "--duration", "1",
         "--script", ROOT / "tests" / "bench" / "peers" / "totals.lua",
         f"http://127.0.0.1:{server.port}{server.path}"],
        stdout=subprocess.PIPE, check=True, timeout=TIMEOUT_S).stdout
    spent_s = cpu_s(server.pid) - before_s
    totals = json.loads(output.splitlines()[-1])
    replies = totals["replies"]
    # The total includes headers, and the length of a live job's JSON varies.
    assert totals["errors"] == 0 and 0.85 < totals["bytes"] / replies / size < 1.2, (size, totals)
    return Round(replies / totals["duration_us"] * 1e6, spent_s / replies * 1e6)


def typical(rounds: Sequence[Round]) -> Round:
    return Round(statistics.median(each.per_second for each in rounds),
                 statistics.median(each.cpu_us for each in rounds))


def compare(what: str, ours: Server, theirs: Server, at_least: float) -> Iterator[Figure]:
    rounds = [(load(ours), load(theirs)) for _ in range(ROUNDS)]
    own, peer = (typical(side) for side in zip(*rounds))
    ratios = sorted(a.per_second / b.per_second for a, b in rounds)
    yield Figure(what, statistics.median(ratios), "x", at_least=at_least,
                 detail=f"{own.per_second:.0f} / {peer.per_second:.0f} a second, "
                        f"rounds from {ratios[0]:.2f} to {ratios[-1]:.2f}; "
                        f"CPU {own.cpu_us:.1f} / {peer.cpu_us:.1f} us a reply")


def start_summary(daemon: Daemon, encoding: str) -> Server:
    daemon.start().spawn("bench_flicker")
    wait_for(daemon.jobs)
    job = daemon.jobs()[0]["id"]
    wait_for(lambda: len(daemon.json("/summary", job=job)["values"]) == POINTS)
    return Server(daemon.process.pid, daemon.port,
                  f"/summary?job={job}&format=double&encoding={encoding}")


def start_prometheus(daemon: Daemon) -> Server:
    """With one series and nothing to scrape. The points are in one block, and each is a sample."""
    rng = random.Random(1)
    start_s = (int(time.time()) // 7200 - 2) * 7200
    times_s = range(start_s, start_s + POINTS * STEP_S, STEP_S)
    samples, data, configuration = (daemon.folder / name for name in ("samples", "tsdb", "yml"))
    samples.write_text("".join(f"busy_s {rng.randrange(10**6) / 1e9:.9f} {time_s}\n"
                               for time_s in times_s) + "# EOF\n")
    subprocess.run([PROMETHEUS / "promtool", "tsdb", "create-blocks-from", "openmetrics", samples,
                    data], stdout=subprocess.DEVNULL, check=True, timeout=TIMEOUT_S)
    configuration.write_text("")
    process = daemon.spawn(PROMETHEUS / "prometheus", f"--config.file={configuration}",
                           "--web.listen-address=127.0.0.1:0", f"--storage.tsdb.path={data}")
    process.may_print_errors = True
    found = wait_for(lambda: re.search(r'"Listening on".* address=[\d.]+:(\d+)', process.errors()))
    server = Server(process.pid, int(found[1]), "/api/v1/query_range?query=busy_s"
                    f"&start={times_s[0]}&end={times_s[-1]}&step={STEP_S}")
    wait_for(lambda: server.get()[0] == 200)
    return server


def check_varied(values: list[object]) -> None:
    assert len(values) == POINTS and len(set(values)) > POINTS / 2, values


def bench_summary_raw() -> Iterator[Figure]:
    with Daemon() as daemon:
        ours = start_summary(daemon, "raw")
        body = ours.body()
        check_varied(list(struct.unpack(f"<{POINTS}d", body)))
        static = daemon.spawn("bench_static_http", len(body))
        theirs = Server(static.pid, int(static.read_line()), ours.path)
        assert len(theirs.body()) == len(body)
        yield from compare("raw replies / libmicrohttpd's of a static buffer", ours, theirs, 0.6)


def bench_summary_json() -> Iterator[Figure]:
    with Daemon() as daemon:
        ours, theirs = start_summary(daemon, "json"), start_prometheus(daemon)
        check_varied(json.loads(ours.body())["values"])
        (series,) = json.loads(theirs.body())["data"]["result"]
        check_varied([value for _, value in series["values"]])
        yield from compare("JSON replies / Prometheus's to query_range", ours, theirs, 8)
