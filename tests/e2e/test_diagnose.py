"""From one run of an unchanged program to the line of its crash, leak or wait."""

import os
import signal
import subprocess

import pytest
from pytest import approx

from tests.e2e import wire
from tests.e2e.command import document, millimon, prose
from tests.e2e.diagnosing import (AILING, AILING_SOURCE, FAULTS_SOURCE, findings, line_of, place,
                                  start)
from tests.e2e.harness import wait_for
from tests.e2e.observing import live_report
from tests.e2e.sampling import build, needs_sampler
from tests.e2e.test_cgroup import V2, plant

pytestmark = needs_sampler
MIB = 1 << 20


def diagnose(daemon, *words, **env):
    return start(daemon, "--diagnose", *words, **env)


@pytest.mark.parametrize("way, number, mark, words", [
    ("fault", signal.SIGSEGV, "fault", "SIGSEGV in fault()"),
    ("thread_fault", signal.SIGSEGV, "fault", "SIGSEGV in fault()"),
    ("handle", signal.SIGSEGV, "fault", "SIGSEGV in fault()"),
    ("throw", signal.SIGABRT, "throw", "nothing caught the exception from give_up()"),
    ("overflow", signal.SIGSEGV, None, "its stack overflowed in recurse(int)"),
    ("thread_overflow", signal.SIGSEGV, None, "its stack overflowed in recurse(int)"),
])
def test_a_crash_has_its_line_and_its_own_status(ordinary, faults, way, number, mark, words):
    process = diagnose(ordinary, faults, way)
    assert process.wait() == 128 + number
    (crash,) = findings(ordinary).values()
    assert crash["kind"] == "crash" and words in crash["summary"]
    assert not mark or place(crash) == ("faults.cpp", line_of(FAULTS_SOURCE, mark))
    assert ordinary.json("/stacks")["captures"][0]["reason"] == "crash"
    assert way != "handle" or process.read_line() == "handled"


def test_a_fault_that_the_program_gets_over_is_no_crash(ordinary, faults):
    assert diagnose(ordinary, faults, "recover").wait() == 0
    assert findings(ordinary) == {} and ordinary.json("/stacks")["captures"] == []


def test_the_report_and_the_last_lines_open_with_the_finding(daemon):
    process = daemon.spawn("millimon", "run", "--diagnose", AILING, "crash")
    process.may_print_errors = True
    assert process.wait() == 139
    where = f"first_hit (ailing.c:{line_of(AILING_SOURCE, 'follows a null pointer')})"
    assert where in process.errors()
    page = prose(daemon, "report")
    assert where in page.partition("How did it end?")[0].partition("What is wrong?")[2]
    assert "Is it leaking?" not in page
    assert 'kind="crash"} 1' in daemon.get("/metrics").body.decode()


def test_the_leak_is_the_line_that_grows(ordinary):
    assert diagnose(ordinary, AILING, "leak").wait(60) == 0
    leak = findings(ordinary)["leak"]
    assert place(leak) == ("ailing.c", line_of(AILING_SOURCE, "leaks"))


def heap_bytes(daemon):
    return daemon.json("/profile", kind="heap")["total"] if daemon.jobs() else 0


def bytes_by_line(profile):
    return {row["line"]: row["total"] for row in profile["lines"]
            if (row["file"] or "").endswith("faults.cpp")}


def test_each_way_to_allocate_counts_even_after_sigkill(ordinary, faults):
    process = diagnose(ordinary, faults, "hoard")
    process.read_line()
    wait_for(lambda: heap_bytes(ordinary) > 200 * MIB)
    os.kill(ordinary.only_process()["pid"], signal.SIGKILL)
    assert process.wait() == 137
    ordinary.final_report()
    freed = line_of(FAULTS_SOURCE, "freed")
    for kind, freed_mib in ("heap", 0), ("heap_peak", 100), ("allocated", 100):
        profile = ordinary.json("/profile", kind=kind)
        held = bytes_by_line(profile)
        assert profile["unit"] == "bytes" and held.get(freed, 0) == freed_mib * MIB
        assert bytes_by_line(document(ordinary, "hot", ordinary.folder / "kept", "--kind", kind)) \
            == held
        # 80 samples have an error of 11%.
        for way in "malloc calloc realloc aligned_alloc posix_memalign new mmap small".split():
            assert held[line_of(FAULTS_SOURCE, way)] == approx(40 * MIB, rel=0.55), (kind, way)
    assert ordinary.json("/profile", kind="heap")["total"] == approx(320 * MIB, rel=0.12)


def test_running_out_of_memory_names_the_holder(daemon, tmp_path):
    plant(tmp_path, V2)
    process = diagnose(daemon, AILING, "leak", MILLIMON_CGROUP_ROOT=str(tmp_path))
    wait_for(lambda: heap_bytes(daemon) > 60 * MIB)
    plant(tmp_path, {list(V2)[-1]: "oom_kill 4"})
    os.kill(daemon.only_process()["pid"], signal.SIGKILL)
    assert process.wait() == 137
    assert place(findings(daemon)["out_of_memory"]) == \
        ("ailing.c", line_of(AILING_SOURCE, "holds most, and never grows"))


def test_a_wait_has_its_line_and_is_not_cut_short(ordinary, faults):
    assert diagnose(ordinary, faults, "wait").wait() == 0
    waiting = findings(ordinary)["waiting"]
    assert place(waiting) == ("faults.cpp", line_of(FAULTS_SOURCE, "wait"))
    assert ordinary.final_report()["time"]["asleep_s"] == approx(2.7, rel=0.1)
    assert ordinary.json("/profile", kind="wait")["unit"] == "ms"


def test_time_in_the_kernel_has_its_caller(ordinary):
    assert diagnose(ordinary, build(ordinary, "awkward"), *["kernel"] * 4).wait() == 0
    assert findings(ordinary)["kernel_time"]["at"][0]["function"] == "in_kernel"


def test_a_profile_is_split_by_time_and_thread(ordinary, faults):
    def functions(**query):
        return {row["name"] for row in ordinary.json("/profile", **query)["functions"]} & \
            {"early()", "late()"}

    process = start(ordinary, "--sample", faults, "turns")
    process.read_line()
    wait_for(lambda: len(functions()) == 2)
    late = wait_for(lambda: [each for each in ordinary.json("/threads")["states"]
                             if each["name"] == "latecomer" and each["state"] == "sleeping"])[0]
    assert functions(thread=late["thread"]) == {"late()"}
    assert functions(thread=late["pid"]) == {"early()"}
    assert len(functions(pid=late["pid"])) == 2
    slices = [functions(since=ms, until=ms + 1) for ms in
              range(live_report(ordinary)["job"]["start_ms"], ordinary.json("/profile")["until_ms"],
                    500)]
    found = [names for names in slices if names]
    assert (found[0], found[-1]) == ({"early()"}, {"late()"}) and all(len(x) < 2 for x in found)
    process.send_signal(signal.SIGTERM)  # or samples may arrive between the next two questions
    process.wait()
    page = prose(ordinary, "hot", "--thread", late["thread"], "--since", -60)
    samples = ordinary.json("/profile", thread=late["thread"])["total"]
    assert "work(int)" in page and f"Samples: {samples}." in page
    assert "no such thread" in millimon(ordinary, "hot", "--thread", 1, status=1).stderr


@pytest.mark.parametrize("script, status, culprit", [
    ("yes | gzip -d | cat", 0, ["gzip", "-d"]),
    ("set -o pipefail; yes | gzip -d | cat", 1, ["gzip", "-d"]),
    ("set -e; ls / >/dev/null; ls /nowhere; echo unreached", 2, ["ls", "/nowhere"]),
    ("ls /nowhere; sh -c 'ls -l /nowhere; exit'; exit", 2, ["ls", "-l", "/nowhere"]),
    ("sleep 9 & sh -c 'sleep 0.1; exit 3'; kill $!; wait; exit 3", 3,
     ["sh", "-c", "sleep 0.1; exit 3"]),
    (r"printf 'a:\n\t-ls /nowhere\n\tsleep 0.1\n\tcat /nowhere' >m; make -f m", 2,
     ["cat", "/nowhere"]),
    ("perl -e 'system q(false); select $_, $_, $_, 1.3; exit 1'; exit", 1,
     ["perl", "-e", "system q(false); select $_, $_, $_, 1.3; exit 1"]),
    ("sh -c 'sleep 9 & a=$!; sleep 9 & sleep 0.1; kill -9 $a $!; wait; exit 7'; exit", 7,
     ["sh", "-c", "sleep 9 & a=$!; sleep 9 & sleep 0.1; kill -9 $a $!; wait; exit 7"]),
    ("yes | head -1", 0, None),
    ("trap '' PIPE; (seq 100000; code=$?; sleep 0.05; exit $code) | head -1", 0, None),
    ("echo a | grep b | cat", 0, None),
    ("ls /nowhere; sleep 0.1; sleep 0", 0, None),
])
def test_the_failed_stage_is_named(ordinary, script, status, culprit):
    assert diagnose(ordinary, "bash", "-c", script).wait() == status
    found = findings(ordinary)
    commands = {each["pid"]: each["command"] for each in ordinary.final_report()["processes"]}
    assert [(kind, commands[each["pid"]]) for kind, each in found.items()] == \
        ([("failed", culprit)] if culprit else [])


def test_every_child_is_listed_however_short(ordinary):
    assert diagnose(ordinary, "sh", "-c", "for n in $(seq 200); do expr $n - 7; done").wait() == 0
    codes = {each["command"][1]: each["exit_code"] for each in ordinary.final_report()["processes"]
             if each["name"] == "expr"}
    assert codes == {str(n): int(n == 7) for n in range(1, 201)}


def test_code_made_at_run_time_has_the_names_of_its_perf_map(ordinary):
    process = start(ordinary, "--sample=997", build(ordinary, "jit"))
    path = process.read_line()
    try:
        assert process.wait() == 0
        ordinary.final_report()
        assert ordinary.json("/profile")["functions"][0]["name"] == "made at run time"
    finally:
        os.unlink(path)


def test_a_core_dump_shows_the_fault(daemon, faults):
    if not open("/proc/sys/kernel/core_pattern").read().startswith("core"):
        pytest.skip("core dumps go elsewhere")
    script = f'cd {daemon.folder} && ulimit -c unlimited && exec "$0" fault'
    assert diagnose(daemon, "sh", "-c", script, faults).wait() == 139
    (core,) = daemon.folder.glob("core*")
    notes = subprocess.check_output(["eu-readelf", "--notes", core], text=True)
    assert "si_signo: 11, si_errno: 0, si_code: 1" in notes and "fault address: 0\n" in notes


def test_an_empty_heap_is_an_answer(daemon):
    daemon.connect(wire.hello("tidy")).flush(wire.notice("diagnose", "on"), wire.exited())
    assert "No sampled block was still allocated" in prose(daemon, "hot", "--kind", "heap")
