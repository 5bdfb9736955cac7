"""What kept reports hold, and what they cost in bytes: in a file, and in a second."""

import ctypes
import fcntl
import json
import os
import random
import signal
import struct
import time

import pytest

from tests.e2e import wire
from tests.e2e.command import document, millimon, prose
from tests.e2e.harness import Daemon, parse_json, wait_for
from tests.e2e.history import Faults
from tests.e2e.observing import run

MOST_BYTES = 8 << 20
BYTES_PER_S = 256 << 10


def keep(daemon, folder, host="a"):
    """As `run` does."""
    path = folder / f"millimon-{host}.json"
    head = {"format": "millimon-report", "version": 1, "saved_ms": 1, "socket": host}
    path.write_bytes(json.dumps(head).encode()[:-1] + b"," + daemon.get("/kept").body[1:])
    return path


def rank(daemon, number, spans_ms):
    daemon.connect(wire.hello("job", key="k", rank=number, pid=number + 1)).flush(
        wire.define(wire.Type.REGION, 1, "step"), wire.define(wire.Type.STAT, 0, "rss_kb"),
        *[wire.span(1, ms * wire.MS) for ms in spans_ms], wire.phase(1, "solve"), wire.mark("m"),
        *[wire.event(n, {0: n}, rss_kb=9000 + 8 * n) for n in range(99)], wire.usage(rss_kb=5),
        wire.sample(wire.call("main", 1), wire.call(f"f{number}", 2), weight=10 + 20 * number),
        wire.memo("sin", calls=9), wire.exited())


def test_a_kept_report_reads_as_the_job_does(daemon, tmp_path):
    for number in range(3):
        rank(daemon, number, range(1, 20))
    daemon.final_report()
    path = keep(daemon, tmp_path)
    live, kept = document(daemon, "report"), document(daemon, "report", path)
    assert {key: kept[key] for key in live} == live
    file = parse_json(path.read_bytes())
    assert file["report"] | {"regions": file["regions"], "usage": file["usage"]} == live
    assert prose(daemon, "report", path).replace("As kept by --output. ", "") \
        == prose(daemon, "report")


def test_nodes_give_quantiles_and_a_profile_unless_a_file_has_no_sections(daemon, tmp_path):
    with Daemon() as other:
        for number, (node, spans_ms) in enumerate([(daemon, [1] * 80), (other.start(), [64] * 20)]):
            rank(node, number, spans_ms)
            path = keep(node, tmp_path, str(number))
    (step,) = document(daemon, "report", tmp_path)["regions"]["regions"]
    assert (step["p50_s"], step["p90_s"]) == pytest.approx((0.001, 0.064), rel=0.05)
    assert "75% 75% f1" in prose(daemon, "report", tmp_path)

    file = json.loads(path.read_text())
    for sections in None, file["sections"][:40] + "A" + file["sections"][40:], 7:
        path.write_text(json.dumps(file | {"sections": sections}))
        result = millimon(daemon, "report", "--json", tmp_path)
        (mixed,) = json.loads(result.stdout)["regions"]["regions"]
        assert mixed == step | dict.fromkeys(["p50_s", "p90_s", "p99_s"])
        assert ("its sections are damaged" in result.stderr) == (sections is not None)


def test_a_file_that_an_editor_saved_reads_the_same(daemon, tmp_path):
    rank(daemon, 0, [1])
    path = keep(daemon, tmp_path)
    before = millimon(daemon, "report", path)
    text = json.dumps(json.loads(path.read_text()), indent=2, sort_keys=True)
    path.write_bytes(("\ufeff" + text + "\n").replace("\n", "\r\n").encode())
    after = millimon(daemon, "report", path)
    assert (after.stdout, after.stderr) == (before.stdout, "")


@pytest.mark.parametrize("padding", ["x" * 200, "\x01" * 300], ids=["plain", "escaped"])
def test_a_huge_job_is_thinned_and_keeps_its_sums(daemon, tmp_path, padding):
    dice = random.Random(1)
    start_ms = wire.now_ms() - 20000
    clients = []
    for number in range(300):
        names = [f"{number}.{n}{padding}" for n in range(20)]
        clients.append(daemon.connect(wire.hello("job", key="k", rank=number, pid=number + 1,
                                                 start_ns=start_ms * wire.MS)))
        clients[-1].send(
            *[frame for n, name in enumerate(names, 1) for frame in (
                wire.define(wire.Type.REGION, n, name), wire.span(n, n * wire.MS),
                wire.phase(n, name), wire.sample(wire.call(name, n), weight=n))],
            wire.busy(start_ms, [(dice.randrange(10**8), 10**8) for _ in range(190)], 100),
            wire.usage(user_ns=number * wire.MS), wire.event(1), wire.exited(int(number == 299)))
    wait_for(lambda: daemon.jobs() and sum(
        each["state"] != "running" for each in daemon.json("/report")["processes"]) == 300)
    live = daemon.final_report()
    path = keep(daemon, tmp_path)
    assert len(json.dumps(live)) + len(daemon.get("/regions").body) > MOST_BYTES / 2
    assert path.stat().st_size <= MOST_BYTES
    kept = document(daemon, "report", path)

    def sums(report, regions):
        return [report["cpu_s"], report["busy_s"], report["imbalance"]["ratio"],
                *(sum(each[key] for each in regions) for key in ("count", "self_s")),
                *(sum(each.get(key, 1) for each in report["processes"])
                  for key in ("folded", "cpu_s", "busy_s")),
                sum(each["events"]["count"] for each in report["processes"])]
    assert sums(kept, kept["regions"]["regions"]) == pytest.approx(
        sums(live, daemon.regions().values()), rel=1e-12)
    assert [(each["kind"], each["pid"]) for each in kept["findings"]] \
        == [(each["kind"], each["pid"]) for each in live["findings"]] != []
    page = prose(daemon, "report", path)
    assert "Samples: 63,000." in page and "of 6000 regions and the sum of the rest" in page


class Saves:
    """Counts the files that are renamed into a folder."""

    def __init__(self, folder):
        libc = ctypes.CDLL(None)
        self.fd = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        moves = 0x40 | 0x80  # both ends, since equal events in a row would be merged
        assert libc.inotify_add_watch(self.fd, bytes(folder), moves) >= 0

    def take(self):
        count = at = 0
        try:
            data = os.read(self.fd, 1 << 20)
        except BlockingIOError:
            return 0
        while at < len(data):
            _, mask, _, size = struct.unpack_from("iIII", data, at)
            count, at = count + (mask == 0x80), at + 16 + size
        return count


def bytes_written(processes):
    """To files and pipes; what goes to a socket by send is not counted."""
    def written(process):
        with open(f"/proc/{process.pid}/io") as lines:
            return int(dict(line.split() for line in lines)["wchar:"])
    return sum(map(written, processes))


@pytest.mark.parametrize("jobs", [1, 8])
def test_a_node_keeps_to_its_rate(daemon, tmp_path, jobs):
    for job in range(jobs):
        daemon.connect(wire.hello("job", key=f"k{job}")).flush(
            *[wire.mark("x" * 200) for _ in range(30)])
    ranks = [run(daemon, "--interval", 0.02, "--output", tmp_path, "cat",
                 MILLIMON_JOB_KEY=f"k{n % jobs}") for n in range(8)]
    wait_for(lambda: len(list(tmp_path.glob("millimon-*"))) == jobs)
    began, before = time.monotonic(), bytes_written(ranks)
    wait_for(lambda: bytes_written(ranks) - before > 2 * BYTES_PER_S)
    written, took_s = bytes_written(ranks) - before, time.monotonic() - began
    files = list(tmp_path.glob("millimon-*"))
    one_save_each = sum(file.stat().st_size for file in files)
    assert len(files) == jobs and written <= BYTES_PER_S * took_s + one_save_each
    assert [each.finish() for each in ranks] == [0] * 8


def have_met(process):
    with open(f"/proc/{process.pid}/maps") as maps:
        return "millimon-turns" in maps.read()


@pytest.mark.parametrize("end", ["exit", "sigterm", "sigterm without daemon"])
def test_many_ranks_do_not_each_write_a_copy(daemon, tmp_path, end):
    saves = Saves(tmp_path)
    ranks = [run(daemon, "--interval", 0.2, "--output", tmp_path, "cat", MILLIMON_JOB_KEY="k",
                 OMPI_COMM_WORLD_RANK=str(n)) for n in range(32)]
    wait_for(lambda: all(map(have_met, ranks)) and saves.take())
    if "daemon" in end:
        daemon.stop()
    saves.take()
    began = time.monotonic()
    for each in ranks:
        each.send_signal(signal.SIGTERM) if "sigterm" in end else each.finish()
    for each in ranks:
        each.wait()
    # One under way, one for each interval; then one for the signal, a failure and the end.
    assert 1 <= saves.take() <= 1 + (time.monotonic() - began) / 0.2 + 1 + 3
    os.close(saves.fd)
    (path,) = tmp_path.iterdir()
    report = document(daemon, "report", path)
    assert report["job"]["signal"] == (signal.SIGTERM if "sigterm" in end else None)
    assert "daemon" in end or [each["state"] for each in report["processes"]] \
        == [report["job"]["state"]] * 32


def test_ranks_with_a_folder_each_keep_to_the_rate_from_the_start(daemon, tmp_path):
    daemon.connect(wire.hello("job", key="k")).flush(*[wire.mark("x" * 200) for _ in range(300)])
    began = time.monotonic()
    ranks = [run(daemon, "--interval", 0.05, "--output", tmp_path / "%r", "cat",
                 MILLIMON_JOB_KEY="k", OMPI_COMM_WORLD_RANK=str(n)) for n in range(8)]
    wait_for(lambda: len(list(tmp_path.glob("*/millimon-*"))) >= 6)
    sizes = sorted(file.stat().st_size for file in tmp_path.glob("*/millimon-*"))
    took_s = time.monotonic() - began
    # The job's first save does not wait, and a save is paid for after its turn.
    assert sum(sizes[:-2]) <= BYTES_PER_S * took_s
    assert [each.finish() for each in ranks] == [0] * 8
    assert len(list(tmp_path.glob("*/millimon-*"))) == 8


@pytest.mark.parametrize("sign", [signal.SIGSTOP, signal.SIGKILL])
def test_another_rank_takes_over_from_a_silent_writer(daemon, tmp_path, sign):
    def start():
        return run(daemon, "--interval", 0.05, "--output", tmp_path, "cat", MILLIMON_JOB_KEY="k")
    writer = start()
    (path,) = wait_for(lambda: list(tmp_path.glob("millimon-*")))
    other = start()
    wait_for(lambda: have_met(other))
    writer.send_signal(sign)
    try:
        daemon.connect(wire.hello("job", key="k")).flush(wire.mark("after the writer"))
        wait_for(lambda: b"after the writer" in path.read_bytes())
        assert other.finish() == 0
    finally:
        writer.send_signal(signal.SIGKILL)
        writer.wait()


@pytest.mark.parametrize("trouble", ["missing", "folder", "foreign", "locked"])
def test_a_report_is_kept_whatever_is_in_dev_shm(daemon, tmp_path, trouble):
    file, folder = tmp_path / "turns", tmp_path / "kept"
    with file.open("w") as holder:
        if trouble == "locked":
            fcntl.lockf(holder, fcntl.LOCK_EX)
        elif trouble == "foreign" and os.geteuid() != 0:
            pytest.skip("only root can make another user's file")
        elif trouble == "foreign":
            os.chown(file, 65534, 65534)
        place = {"missing": tmp_path / "no" / "turns", "folder": tmp_path}.get(trouble, file)
        Faults(daemon)
        process = run(daemon, "--output", folder, "true", FAULTS_TURNS=str(place), **daemon.env)
        assert process.wait() == 0
    assert (file.stat().st_size > 0) == (trouble == "locked")
    assert [each["name"] for each in document(daemon, "report", folder)["processes"]] == ["true"]
