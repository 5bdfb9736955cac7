"""The memory and the members of a tree, where one reading of each process would mislead."""

import subprocess

import pytest

from tests.e2e.command import prose
from tests.e2e.harness import BUILD, wait_for
from tests.e2e.observing import MILLIMON, WORKLOAD, in_namespace, run
from tests.e2e.troupe import Troupe

both = pytest.mark.parametrize("command", ["run", "watch"])


def look_at_pss(troupe):
    return wait_for(lambda: troupe.look()["pss"])


def peaks_mb(report):
    """Of the job, then of each process."""
    return [(each["peak"]["rss_kb"] or 0) / 1024 for each in [report, *report["processes"]]]


@both
@pytest.mark.parametrize("wrapper", [[], [WORKLOAD, "without-kcmp"]], ids=["kcmp", "no kcmp"])
def test_an_address_space_counts_once_and_a_copy_counts_again(ordinary, command, wrapper):
    with Troupe(ordinary, command, wrapper) as troupe:
        troupe.do(troupe.root, "take", 30)
        troupe.start(troupe.root, "fork")
        child = troupe.start(troupe.root, "vfork")
        assert troupe.holds(troupe.look()["rss"], 60) and troupe.holds(look_at_pss(troupe), 30)
        troupe.do(child, "take", 20)
        found = troupe.look()
        assert troupe.holds(found["rss"], 80) and found["processes"] == 3
        report = ordinary.json("/report")
        job, parent, *others = peaks_mb(report)
        # One that is still starting at a sample is listed after younger ones.
        borrower = others[[each["pid"] for each in report["processes"][1:]].index(child.pid)]
        assert troupe.holds(job, 80) and troupe.holds(parent, 50) and len(others) == 2
        assert not borrower


@both
@pytest.mark.parametrize("step", ["write", "drop", "exec"])
def test_pss_follows_what_another_does_to_shared_pages(ordinary, command, step):
    with Troupe(ordinary, command) as troupe:
        troupe.do(troupe.root, "take", 40)
        child = troupe.start(troupe.root, "fork")
        assert troupe.holds(look_at_pss(troupe), 40)
        troupe.do(child, step)
        assert troupe.holds(look_at_pss(troupe), 80 if step == "write" else 40)


@both
def test_a_peak_between_samples_counts_for_its_process_and_on_top_of_the_others(ordinary, command):
    with Troupe(ordinary, command) as troupe:
        troupe.do(troupe.root, "take", 50)
        child = troupe.start(troupe.root, "spawn")
        troupe.look()
        with troupe.observer.paused():
            troupe.do(child, "take", 30)
            troupe.do(child, "drop")
        troupe.look()
        report = troupe.finish()
    assert all(map(troupe.holds, peaks_mb(report), [80, 50, 30])), peaks_mb(report)
    assert "peaks of pss" in report["notices"]["peak"]


@both
def test_peaks_that_may_have_coincided_get_a_notice(ordinary, command):
    with Troupe(ordinary, command) as troupe:
        child = troupe.start(troupe.root, "spawn")
        troupe.look()
        with troupe.observer.paused():
            for actor in troupe.root, child:
                troupe.do(actor, "take", 30)
                troupe.do(actor, "drop")
        troupe.look()
        assert troupe.holds(peaks_mb(troupe.finish())[0], 30)
    assert "peak rss and the other peaks of memory may be too low" in prose(ordinary, "report")


@both
def test_a_job_that_hides_nothing_gets_no_notice(ordinary, command):
    with Troupe(ordinary, command) as troupe:
        for actor in troupe.root, troupe.start(troupe.root, "spawn"):
            troupe.do(actor, "take", 30)
        troupe.look()
        assert not {"peak", "end", "hidden"} & set(troupe.finish()["notices"])


def test_watch_says_when_it_has_missed_the_end(ordinary):
    with Troupe(ordinary, "watch") as troupe:
        troupe.look()
        with troupe.observer.paused():
            troupe.do(troupe.root, "take", 30)
            troupe.do(troupe.root, "exit")
            troupe.stage.wait()
        assert "peaks of memory lack" in troupe.finish()["notices"]["end"]


@both
@pytest.mark.parametrize("way", ["orphan", "sibling"])
def test_a_child_that_a_sleeper_gains_is_found(ordinary, command, way):
    with Troupe(ordinary, command) as troupe:
        troupe.do(troupe.root, "adopt")
        child = troupe.start(troupe.root, "spawn")
        troupe.look()
        with troupe.observer.paused():
            if way == "orphan":
                between = troupe.start(child, "fork")
                troupe.do(troupe.start(between, "fork"), "take", 30)
                troupe.do(between, "exit")
            else:
                troupe.do(troupe.start(child, "sibling"), "take", 30)
        found = troupe.look()
        assert found["processes"] == 3 and troupe.holds(found["rss"], 30)


def with_hidepid(daemon, level):
    """Runs a command without capabilities, in namespaces with a /proc of their own."""
    script = (f"mount -t proc -o hidepid={level} proc /proc && "
              'exec setpriv --bounding-set -all --inh-caps -all "$@"')
    wrapper = [*in_namespace(), "sh", "-c", script, "sh"]
    if subprocess.run(**daemon.launch([*wrapper, "true"], daemon.environment())).returncode:
        pytest.skip("this user cannot mount a /proc")
    return wrapper


@pytest.mark.parametrize("level", [1, 2])
@pytest.mark.parametrize("who", ["new", "known"])
def test_a_hidden_process_gets_a_notice(ordinary, level, who):
    with Troupe(ordinary, "run", with_hidepid(ordinary, level)) as troupe:
        child = troupe.start(troupe.root, "spawn")
        troupe.look()
        assert "hidden" not in ordinary.json("/report")["notices"]
        troupe.do(child, "hide")
        troupe.do(troupe.start(child, "fork") if who == "new" else child, "take", 30)
        found = troupe.look()
        assert found["pss"] is None and (who == "new" or troupe.holds(found["rss"], 30))
        assert "/proc hides some of the job's processes" in prose(ordinary, "report")


def test_watch_does_not_deny_a_hidden_process(ordinary):
    # 4 is PR_SET_DUMPABLE.
    hide = "import ctypes, os; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0); print(os.getpid()); input()"
    script = f"/usr/bin/python3 -uc '{hide}' | (read pid; {MILLIMON} watch --pid $pid 2>&1)"
    shell = ordinary.spawn(*with_hidepid(ordinary, 2), "sh", "-c", script)
    assert "/proc hides it" in shell.read_line()


@pytest.mark.parametrize("words", [
    ["/usr/bin/python3", "-c", "import mmap\nfor _ in range(20): mmap.mmap(-1, 8 << 20)[::4096]"],
    ["env", "ASAN_OPTIONS=detect_leaks=0", BUILD / "bin" / "crew", "pairs", 20, 2000]])
def test_faults_after_the_last_sample_leave_a_lone_process_s_peak_in_no_doubt(daemon, words):
    assert run(daemon, "--interval", 60, *words).finish() == 0
    assert "peak rss" not in daemon.final_report()["notices"].get("peak", "")


def test_the_library_s_own_pages_after_an_exec_leave_the_peak_in_no_doubt(daemon):
    script = f"read -t 0.3; ASAN_OPTIONS=detect_leaks=0 exec {BUILD}/bin/crew pairs 20 2000"
    process = run(daemon, "--interval", 60, "bash", "-c", script)
    assert process.read_line() == "paused"
    wait_for(lambda: max(kb or 0 for kb in daemon.json("/usage")["library_kb"]) > 15_000)
    assert process.finish() == 0
    assert "peak rss" not in daemon.final_report()["notices"].get("peak", "")
