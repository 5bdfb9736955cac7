"""What `millimon run` measures."""

import json
import os
import shutil
import signal
import socket
import subprocess
import time

import pytest

from tests.e2e.harness import BUILD, total, wait_for
from tests.e2e.installed import sanitized
from tests.e2e.observing import (
    MILLIMON, WORKLOAD, check_pattern, live_report, prmon_rows, require_switches, run)


def finish(daemon, process, lines=1):
    """The final report, and the CPU time that the workload says it used."""
    assert process.finish() == 0
    return daemon.final_report(), sum(float(process.read_line()) for _ in range(lines))


def assert_totals_never_fall(daemon):
    usage = daemon.json("/usage")
    for name in ("user_s", "system_s", "rchar_bytes", "wchar_bytes"):
        values = [value for value in usage[name] if value is not None]
        assert values == sorted(values)


def test_a_parallel_build_adds_up(daemon, tmp_path):
    if not shutil.which("make") or not shutil.which("cc"):
        pytest.skip("needs make and cc")
    for i in range(12):
        (tmp_path / f"{i}.c").write_text("#include <stdio.h>\n" + "".join(
            f'int f{n}(int x) {{ return printf("%d", x * {n}); }}\n' for n in range(40)))
    report, used_s = finish(daemon, run(
        daemon, "--interval", 0.02, WORKLOAD, "command", "make", "-s", "-j4", "-C", tmp_path,
        "CFLAGS=-O2", *(f"{i}.o" for i in range(12)), MAKEFLAGS=""))
    assert report["cpu_s"] == pytest.approx(used_s, rel=0.02)
    assert_totals_never_fall(daemon)


@pytest.mark.parametrize("method", ["", "polling"])
def test_a_thousand_short_children_add_up(daemon, method):
    process = run(
        daemon, "--interval", 0.05, WORKLOAD, "short-children", 1000, MILLIMON_CPU_METHOD=method)
    process.finish(timeout_s=120)  # on a busy machine each child has to wait for a CPU
    report, used_s = finish(daemon, process)
    assert report["cpu_s"] == pytest.approx(used_s, rel=0.02)
    assert_totals_never_fall(daemon)
    if method:
        assert total(daemon.follow(report["job"]["id"])) == pytest.approx(used_s, rel=0.03)


@pytest.mark.parametrize("interval", [0.01, 100])
def test_orphans_count_once(daemon, interval):
    report, used_s = finish(
        daemon, run(daemon, "--interval", interval, WORKLOAD, "orphans", 10), lines=11)
    assert used_s <= report["cpu_s"] <= used_s * 1.15
    assert 10**7 <= report["io"]["wchar_bytes"] < 10**7 + 10**5
    assert (report["job"]["state"], report["job"]["exit_code"]) == ("finished", 0)


def test_children_of_a_parent_that_ignores_them_stay_counted(daemon):
    process = run(daemon, "--interval", 0.02, WORKLOAD, "ignored-child", 200)
    process.read_line()
    wait_for(lambda: (live_report(daemon)["cpu_s"] or 0) >= 0.2)
    report, used_s = finish(daemon, process, lines=2)
    assert report["cpu_s"] == pytest.approx(used_s, abs=0.02)
    assert "SIGCHLD" in report["notices"]["children"]


def test_a_threads_child_with_an_odd_name_is_listed(daemon):
    name = "a) S 1\n(\x1b[2J"
    process = run(daemon, "--interval", 0.02, WORKLOAD, "thread-child", name)
    pid = int(process.read_line())
    wait_for(lambda: any(p["name"] == name and (p["cpu_s"] or 0) >= 0.05
                         for p in live_report(daemon)["processes"]))
    report, used_s = finish(daemon, process)
    root, child = report["processes"]
    assert (child["pid"], child["parent_pid"]) == (pid, root["pid"])
    assert child["state"] == "vanished" or child["exit_code"] == 7
    assert report["cpu_s"] == pytest.approx(used_s, abs=0.01)


def test_the_last_moment_of_a_short_job_counts(daemon):
    report, used_s = finish(daemon, run(daemon, "--interval", 100, WORKLOAD, "last-moment", 64))
    assert report["cpu_s"] >= used_s
    assert 5 * 10**6 <= report["io"]["wchar_bytes"] < 5 * 10**6 + 10**4
    assert report["peak"]["rss_kb"] >= 63 * 1024


@pytest.mark.parametrize("misses", [0, 30000], ids=["quick exec", "slow exec"])
def test_the_peak_of_a_tiny_program_is_its_own(daemon, misses):
    process = run(daemon, "sh", "-c", "read x; while read x; do echo $x; done </proc/$$/status",
                  PATH="/x:" * misses + "/bin")
    wait_for(lambda: live_report(daemon)["peak"]["rss_kb"])
    process.write_line("")
    while not (line := process.read_line()).startswith("VmHWM"):
        continue
    assert process.finish() == 0
    assert daemon.final_report()["peak"]["rss_kb"] <= int(line.split()[1]) + 256


@pytest.mark.skipif(sanitized(), reason="a sanitizer makes run itself larger than that")
def test_a_brief_peak_of_a_few_megabytes_counts(daemon):
    assert run(daemon, "dd", "if=/dev/zero", "of=/dev/null", "bs=4M", "count=1",
               "status=none").wait() == 0
    assert daemon.final_report()["peak"]["rss_kb"] >= 4096


@pytest.mark.parametrize("method", ["", "polling"])
def test_a_child_that_ends_between_samples_keeps_its_figures(daemon, method):
    process = run(daemon, "--interval", 3, "sh", "-c",
                  "sleep 1.2 & timeout 1.5 sha1sum /dev/zero; sleep 0.5",
                  MILLIMON_CPU_METHOD=method)
    assert process.finish() == 0
    report = daemon.final_report()
    assert sum(p["cpu_s"] for p in report["processes"]) == pytest.approx(report["cpu_s"], abs=0.1)
    sleeper = next(p for p in report["processes"] if p["name"] == "sleep")
    assert sleeper["end_ms"] - sleeper["start_ms"] == pytest.approx(1200, abs=250)


def test_work_and_sleep_show_in_the_bins(daemon):
    process = run(daemon, WORKLOAD, "pattern")
    process.read_line()
    check_pattern(daemon, process)


@pytest.mark.parametrize("cause", ["asked", "refused"])
def test_polling_stands_in(daemon, cause):
    if cause == "asked":
        process = run(daemon, WORKLOAD, "hold", 1, MILLIMON_CPU_METHOD="polling")
    else:
        process = daemon.spawn(
            "workload", "without-perf", MILLIMON, "run", "--quiet", WORKLOAD, "hold", 1)
    process.read_line()
    wait_for(daemon.jobs)
    wait_for(lambda: sum(v or 0 for v in daemon.json(
        "/summary", job="workload", since=-20000)["values"]) >= 0.09)
    report, used_s = finish(daemon, process)
    assert ("MILLIMON_CPU_METHOD" if cause == "asked" else "refuses") in report["notices"]["cpu"]
    replies = daemon.follow(report["job"]["id"])
    assert replies[-1]["method"] == "polling"
    assert total(replies) == pytest.approx(used_s, abs=0.015)


def test_a_ping_pong_turns_the_records_off(daemon):
    process = run(daemon, WORKLOAD, "ping-pong")
    require_switches(daemon)
    wait_for(lambda: "switched" in live_report(daemon)["notices"].get("cpu", ""))
    folder = f"/proc/{process.pid}/fd"
    assert not any("perf" in os.path.realpath(f"{folder}/{fd}") for fd in os.listdir(folder))
    report, used_s = finish(daemon, process)
    assert total(daemon.follow(report["job"]["id"])) == pytest.approx(used_s, rel=0.1, abs=0.03)


def test_pss_of_a_large_process_is_rationed(daemon):
    process = run(daemon, "--interval", 0.01, WORKLOAD, "hold", 700)
    process.read_line()
    wait_for(lambda: (live_report(daemon)["peak"]["pss_kb"] or 0) >= 690 * 1024)
    finish(daemon, process)
    usage = daemon.json("/usage")
    assert any(rss and pss is None for rss, pss in zip(usage["rss_kb"], usage["pss_kb"]))


def test_an_instrumented_descendant_joins_the_job(daemon):
    process = run(daemon, "--name", "both", "sh", "-c",
                  f"{BUILD}/bin/particles --threads 1 --seconds 0.3 >/dev/null; :")
    assert process.wait() == 0
    job = daemon.final_report()["job"]["id"]
    assert [job["name"] for job in daemon.jobs()] == ["both"]
    assert all(total(daemon.follow(job, source=source)) > 0 for source in ("cpu", "regions"))


def test_a_restart_of_the_daemon_loses_nothing(daemon):
    process = run(daemon, WORKLOAD, "hold", 1, MILLIMON_CPU_METHOD="polling")
    process.read_line()
    wait_for(daemon.jobs)
    daemon.kill()
    daemon.start()
    report, used_s = finish(daemon, process)
    assert len(daemon.jobs()) == 1 and report["job"]["exit_code"] == 0
    assert report["cpu_s"] == pytest.approx(used_s, abs=0.01)
    assert total(daemon.follow(report["job"]["id"])) == pytest.approx(used_s, abs=0.015)


def test_prmon_files_need_no_daemon(unstarted, tmp_path):
    before = time.monotonic()
    process = run(unstarted, "--prmon", tmp_path / "%h-%r-%%", WORKLOAD, "last-moment", 64,
                  MILLIMON_SOCKET="/dev/null/none", SLURM_PROCID="3")
    assert process.wait() == 0
    prefix = tmp_path / f"{socket.gethostname()}-3-%"
    summary = json.loads(prefix.with_name(prefix.name + ".json").read_text())
    assert prmon_rows(prefix)[-1]["wchar"] == summary["Max"]["wchar"] >= 5 * 10**6
    assert summary["Max"]["rss"] >= 63 * 1024
    assert summary["Avg"]["wchar"] >= summary["Max"]["wchar"] / (time.monotonic() - before)
    assert summary["HW"]["mem"]["MemTotal"] > 0 and "utime" not in summary["Avg"]
    assert len(list(tmp_path.iterdir())) == 2


def test_prmon_touches_no_file_but_its_two(daemon, tmp_path):
    (tmp_path / "p.json.new").write_text("mine")
    assert run(daemon, "--prmon", tmp_path / "p", "true").wait() == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["p.json", "p.json.new", "p.txt"]
    assert (tmp_path / "p.json.new").read_text() == "mine"


def test_prmon_files_and_the_job_outlive_a_kill_of_run(daemon, tmp_path):
    process = run(daemon, "--interval", 0.05, "--prmon", tmp_path / "p", WORKLOAD, "hold", 32)
    process.read_line()
    wait_for(lambda: sum(row["pss"] >= 32 * 1024 for row in prmon_rows(tmp_path / "p")) >= 2)
    process.send_signal(signal.SIGKILL)
    process.finish()
    assert float(process.read_line()) >= 0.2
    assert json.loads((tmp_path / "p.json").read_text())["Max"]["pss"] >= 32 * 1024
    assert prmon_rows(tmp_path / "p")[-1]["nprocs"] == 1


def test_the_report_accounts_for_processes_too_short_to_list(daemon):
    script = "sleep 0.1 & for i in $(seq 200); do /bin/true; done; wait"
    assert run(daemon, "sh", "-c", script).wait() == 0
    page = subprocess.run([BUILD / "bin" / "millimon", "report"], env=daemon.environment(),
                          capture_output=True, text=True, check=True).stdout
    assert "of CPU time went to processes that ended between two samples" in " ".join(page.split())


def test_a_child_that_ends_just_before_the_job_has_its_own_end(daemon):
    process = run(daemon, "--interval", 0.2, "sh", "-c", "cat; exec sleep 0.02")
    require_switches(daemon)
    wait_for(lambda: len(live_report(daemon)["processes"]) == 2)
    assert process.finish() == 0
    root, child = daemon.final_report()["processes"]
    assert root["end_ms"] - child["end_ms"] >= 15
