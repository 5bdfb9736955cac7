"""The memory limit and OOM kills, from a made-up cgroup tree."""

import re
from pathlib import Path

import pytest

from tests.e2e.harness import Daemon, wait_for
from tests.e2e.observing import MILLIMON, live_report, run
from tests.e2e.test_output import kept, prose

MB = 1 << 20
V2 = {
    "proc/self/cgroup": "0::/job/step/task",
    "proc/self/mountinfo": r"4 3 0:2 / /c\040g rw shared:1 - cgroup2 cgroup2 rw",
    "c g/job/memory.max": 100 * MB,
    "c g/job/memory.current": 50 * MB,
    "c g/job/memory.stat": f"anon 1\ninactive_file {8 * MB}\nactive_file {2 * MB}",
    "c g/job/step/memory.max": 200 * MB,
    "c g/job/step/task/memory.max": "max",
    "c g/job/step/memory.events": "oom 9\noom_kill 3",
}
V1 = {
    "proc/self/cgroup": "5:cpu:/other\n4:blkio,memory:/box/step\n0::/",
    "proc/self/mountinfo": "3 1 0:1 / /u rw - cgroup2 cgroup2 rw\n"
                           "4 1 0:2 /box /m rw - cgroup cgroup rw,blkio,memory",
    "m/memory.limit_in_bytes": 100 * MB,
    "m/memory.usage_in_bytes": 50 * MB,
    "m/memory.stat": f"active_file 1\ntotal_inactive_file {8 * MB}\ntotal_active_file {2 * MB}",
    "m/step/memory.limit_in_bytes": 9223372036854771712,
    "m/step/memory.oom_control": "oom_kill_disable 0\noom_kill 3",
}


def plant(root: Path, files: dict[str, object]) -> None:
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")


@pytest.mark.parametrize("files", [V1, V2])
def test_limit_and_oom_kill(daemon: Daemon, tmp_path: Path, files: dict[str, object]) -> None:
    plant(tmp_path, files)
    process = daemon.spawn("millimon", "run", "--interval", 3600, "--output", tmp_path / "out",
                           "sh", "-c", "read x; kill -9 $$", MILLIMON_CGROUP_ROOT=str(tmp_path))
    process.may_print_errors = True
    wait_for(lambda: live_report(daemon)["cgroup"]["limit_kb"])
    assert live_report(daemon)["cgroup"] == {
        "limit_kb": 100 * 1024, "used_kb": 40 * 1024, "oom_kills": 0, "limit_in_s": None}
    plant(tmp_path, {list(files)[-1]: "oom_kill 4"})
    assert process.finish() == 137
    assert re.search("ran out.* 1 process.*memory limit 100 MiB", process.errors(), re.DOTALL)
    assert re.search("OOM killer struck.* 1 process .* limit 100 MiB", prose(tmp_path / "out"))


@pytest.mark.parametrize("files, peak, used_mb", [
    (V2, {}, 40), (V2, {"c g/job/memory.peak": 70 * MB}, 40),
    (V2, {"c g/job/memory.peak": 100 * MB}, 100),
    (V1, {"m/memory.max_usage_in_bytes": 100 * MB}, 100)])
def test_the_use_before_an_oom_kill_is_shown(daemon, tmp_path, files, peak, used_mb):
    plant(tmp_path, files)
    process = run(daemon, "--interval", 0.05, "--output", tmp_path / "out", "sh", "-c",
                  "read x; exit 137", MILLIMON_CGROUP_ROOT=str(tmp_path))
    wait_for(lambda: live_report(daemon)["cgroup"]["used_kb"])
    (use,) = (name for name in files if name.endswith(("current", "usage_in_bytes")))
    with process.paused():
        plant(tmp_path, peak | {list(files)[-1]: "oom_kill 4"})
    wait_for(lambda: live_report(daemon)["cgroup"]["oom_kills"])
    with process.paused():
        plant(tmp_path, {use: 11 * MB})
    wait_for(lambda: live_report(daemon)["cgroup"]["used_kb"] == 1024)
    assert process.finish() == 137
    report = daemon.final_report()
    assert report["cgroup"]["used_kb"] == report["findings"][0]["evidence"]["used_kb"] \
        == used_mb * 1024
    assert f"before the kill its cgroup used {used_mb} MiB of" in prose(tmp_path / "out")


def test_without_a_cgroup_nothing_is_made_up(daemon: Daemon, tmp_path: Path) -> None:
    assert run(daemon, "true", MILLIMON_CGROUP_ROOT=str(tmp_path)).wait() == 0
    assert set(daemon.final_report()["cgroup"].values()) == {None}


def test_a_leak_gets_its_time_to_the_limit(daemon: Daemon, tmp_path: Path) -> None:
    plant(tmp_path, V2)
    script = """printf -v piece '%1048576s' ''
        for i in {25..36}; do "$0" event $i; hoard[i]=$piece; done; echo; read x; true"""
    process = run(daemon, "--interval", 0.2, "--output", tmp_path / "out", "bash", "-c", script,
                  MILLIMON, MILLIMON_CGROUP_ROOT=str(tmp_path))
    process.read_line()
    wait_for(lambda: any(file["report"]["cgroup"]["limit_in_s"] for file in kept(tmp_path / "out")))
    assert "reaches the memory limit of 100 MiB about" in prose(tmp_path / "out")
    assert process.finish() == 0
