"""`run --output`, and `report DIR` on what it keeps."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path
from typing import Any

import pytest

from tests.e2e.harness import TIMEOUT_S, Daemon, parse_json, wait_for
from tests.e2e.observing import MILLIMON, run


def report(*arguments: object, status: int = 0, cwd: Path | None = None) -> Any:
    """With a socket at which no daemon could start."""
    env = os.environ | {"MILLIMON_SOCKET": "/dev/null/none", "TZ": "UTC"}
    result = subprocess.run([MILLIMON, "report", *map(str, arguments)], env=env, cwd=cwd,
                            capture_output=True, text=True, timeout=TIMEOUT_S)
    assert result.returncode == status and "Sanitizer" not in result.stderr, result.stderr
    return result


def prose(*arguments: object) -> str:
    return " ".join(report(*arguments).stdout.split())


def jobs(*arguments: object) -> list[Any]:
    return [parse_json(line.encode()) for line in report("--json", *arguments).stdout.splitlines()]


def kept(folder: Path) -> list[Any]:
    return [parse_json(path.read_bytes()) for path in folder.glob("millimon-*.json")]


def test_the_report_outlives_job_run_and_daemon(daemon: Daemon, tmp_path: Path) -> None:
    script = f"echo $$; {MILLIMON} phase solve; {MILLIMON} event 7; exec cat"
    process = run(daemon, "--interval", 0.1, "--output", tmp_path, "sh", "-c", script)
    root = int(process.read_line())
    wait_for(lambda: any(each["events"]["last"] == 7 for file in kept(tmp_path)
                         for each in file["report"]["processes"]))
    now_ms = daemon.json("/status")["now_ms"]
    wait_for(lambda: kept(tmp_path)[0]["saved_ms"] > now_ms)
    with process.paused():
        os.kill(root, signal.SIGKILL)
        daemon.kill()
        process.send_signal(signal.SIGKILL)
    (job,) = jobs(tmp_path)
    assert job["job"]["state"] == "running" and job["nodes"][0]["last_seen_ms"] >= now_ms
    assert re.search(r"last seen running at \d{4}-.* last event: 7.* phase: solve", prose(tmp_path))


def test_sigterm_saves_at_once(daemon: Daemon, tmp_path: Path) -> None:
    script = "trap '' TERM; echo; exec cat"
    process = run(daemon, "--interval", 3600, "--output", tmp_path, "sh", "-c", script)
    process.read_line()
    seen = {file["saved_ms"] for file in kept(tmp_path)}

    def saved_often() -> bool:
        process.send_signal(signal.SIGTERM)
        seen.update(file["saved_ms"] for file in kept(tmp_path))
        return len(seen) > 12  # more than the samples of a job's start would give
    wait_for(saved_often)
    assert process.finish() == 0


def test_watch_keeps_a_report(daemon: Daemon, tmp_path: Path) -> None:
    process = daemon.spawn("/bin/sh", "-c", "echo; read x")
    process.read_line()
    watch = daemon.spawn("millimon", "watch", "--quiet", "--pid", process.pid, "--interval", 3600,
                         "--output", tmp_path)
    wait_for(daemon.jobs)
    watch.send_signal(signal.SIGTERM)
    assert watch.wait() == 0 and jobs(tmp_path)[0]["job"]["unwatched"]
    assert "watch was stopped" in prose(tmp_path)


def test_a_hung_daemon_does_not_hold_up_the_job(daemon: Daemon, tmp_path: Path) -> None:
    script = 'read x; for i in 1 2 3 4 5; do "$0" event $i; done; echo; exec cat'
    process = run(daemon, "--interval", 0.05, "--output", tmp_path, "sh", "-c", script, MILLIMON)
    wait_for(lambda: kept(tmp_path))
    with daemon.process.paused():
        process.write_line("")
        process.read_line()
    assert process.finish() == 0
    assert jobs(tmp_path)[0]["processes"][0]["events"]["count"] == 5


def test_a_failure_is_said_once_and_spares_the_job(daemon: Daemon, tmp_path: Path) -> None:
    (tmp_path / "file").touch()
    process = run(daemon, "--interval", 0.01, "--output", tmp_path / "file" / "x", "cat")
    process.may_print_errors = True
    wait_for(process.errors)
    assert process.finish() == 0
    assert re.fullmatch("millimon: cannot keep .*: Not a directory\n", process.errors())


def test_ranks_on_two_nodes_are_one_job(daemon: Daemon, tmp_path: Path) -> None:
    work = "i=0; while [ $i -lt $0 ]; do i=$((i+1)); done; exit $1"
    with Daemon() as other:
        other.start()
        ranks = [run(node, "--output", tmp_path / "%h" / "%r", "sh", "-c", work, loops, code,
                     MILLIMON_JOB_KEY="k", OMPI_COMM_WORLD_RANK=str(rank))
                 for rank, (node, loops, code) in enumerate(
                     [(daemon, 1, 0), (daemon, 1, 0), (other, 200000, 3)])]
        assert [rank.wait() for rank in ranks] == [0, 0, 3]
        cpu_s = sum(node.final_report()["cpu_s"] for node in (daemon, other))
    (job,) = jobs(tmp_path)
    assert len(job["nodes"]) == 2 and len(job["processes"]) == 3 and job["job"]["exit_code"] == 3
    assert job["cpu_s"] == pytest.approx(cpu_s)
    assert (job["imbalance"]["ranks"], job["imbalance"]["slowest"]["rank"]) == (3, 2)


def test_a_large_job_is_folded(daemon: Daemon, tmp_path: Path) -> None:
    script = "exec 3<&0; for i in $(seq 200); do cat <&3 & done; wait"
    process = run(daemon, "--interval", 0.1, "--output", tmp_path, "sh", "-c", script)
    wait_for(lambda: daemon.jobs() and len(daemon.json("/report")["processes"]) > 200)
    assert process.finish() == 0
    processes = jobs(tmp_path)[0]["processes"]
    assert len(processes) < 130 and sum(each.get("folded", 1) for each in processes) > 200


def save(folder: Path, host: str, rank: int = 0, busy_s: float = 1, saved_ms: int = 0,
         **job: object) -> Path:
    who = {"pid": 9, "rank": rank}
    end = who | {"total_s": busy_s}
    region = {"name": "step", "count": 2, "total_s": busy_s, "self_s": busy_s, "p50_s": 1,
              "processes": 1, "least": end, "most": end}
    path = folder / f"millimon-{len(list(folder.iterdir()))}.json"
    path.write_text(json.dumps({
        "format": "millimon-report", "version": 1, "saved_ms": saved_ms, "socket": "/s",
        "report": {"job": {"id": 1, "name": "sim", "key": "k", "host": host, "user": "u",
                           "state": "finished", "start_ms": 0, "exit_code": 0} | job,
                   "cpu_s": busy_s, "wall_s": 10, "peak": {"rss_kb": 100, "pss_kb": None},
                   "processes": [who | {"name": "sim", "busy_s": busy_s}]},
        "regions": {"regions": [region]}}))
    return path


def test_merging(tmp_path: Path) -> None:
    save(tmp_path, "a", 0, 0.5, saved_ms=1, state="running")
    save(tmp_path, "a", 0, 1, saved_ms=2)
    save(tmp_path, "b\x1b[2J", 1, 4, state="running")
    save(tmp_path, "c", 2, 1, state="killed", signal=9, exit_code=None)
    (job,) = jobs(tmp_path, tmp_path)
    assert (job["cpu_s"], job["peak"]["rss_kb"], job["peak"]["pss_kb"]) == (6, 300, None)
    assert job["job"]["state"] == "killed" and job["imbalance"]["ratio"] == 2
    (region,) = job["regions"]["regions"]
    assert (region["count"], region["imbalance"], region["p50_s"]) == (6, 2, None)
    page = prose(tmp_path)
    assert r"b\x1b[2J: last seen running at 1970-01-01 00:00:10" in page and "\x1b" not in page
    assert re.search(r"slowest is rank 1 on b.* step .* 2.00 rank 1 on b", page)


@pytest.mark.parametrize("host, other", [
    ("b", {"key": "l"}), ("b", {"user": "v"}), ("b", {"start_ms": 10**6}), ("a", {"id": 2})])
def test_jobs_are_told_apart(tmp_path: Path, host: str, other: Any) -> None:
    save(tmp_path, "a")
    save(tmp_path, host, name="other", **other)
    assert [job["cpu_s"] for job in jobs(tmp_path)] == [1, 1]
    assert "2 different jobs" in prose(tmp_path) and len(jobs(tmp_path, "--job", "other")) == 1


def test_bad_files_are_named_and_the_rest_is_read(tmp_path: Path) -> None:
    good = save(tmp_path, "a").read_text()
    for name, text in {"cut.json": good[:150], "foreign.json": "[1]", "empty.json": "",
                       "newer.json": good.replace('"version": 1', '"version": 2'),
                       "huge.json": "", ".millimon-1.json.tmp": "{"}.items():
        (tmp_path / name).write_text(text)
    os.truncate(tmp_path / "huge.json", 1 << 30)
    os.mkfifo(tmp_path / "pipe.json")
    result = report(tmp_path, "--json")
    assert parse_json(result.stdout.encode())["skipped_files"] == 6
    for words in ("cut.json: it is cut short", "foreign.json: it is not a report", "is empty",
                  "2, is newer", "past the limit", "not a regular file"):
        assert words in result.stderr


def test_values_of_the_wrong_type_do_no_harm(tmp_path: Path) -> None:
    save(tmp_path, "a")
    path = save(tmp_path, "b")
    document = json.loads(path.read_text())
    for junk in ([1, [2]], {"a": 1e308}, "x"):
        document["report"] |= dict.fromkeys(["peak", "imbalance", "cgroup", "notices"], junk)
        document["report"]["processes"].append(junk)
        path.write_text(json.dumps(document | {"regions": {"regions": junk}, "usage": junk}))
        assert "2 nodes" in prose(tmp_path) and len(jobs(tmp_path)) == 1


def test_a_word_is_a_folder_only_if_it_holds_reports(tmp_path: Path) -> None:
    (tmp_path / "out").mkdir()
    assert "found no report" not in report("out", cwd=tmp_path, status=1).stderr
    assert "found no report" in report("out/", cwd=tmp_path, status=1).stderr
    save(tmp_path / "out", "a")
    assert "sim" in report("out", cwd=tmp_path).stdout
    report("--job", "out", cwd=tmp_path, status=1)
